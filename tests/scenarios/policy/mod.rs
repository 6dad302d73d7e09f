//! Supply-chain policy, and what its scenarios share.

mod age;
mod explain;
mod malware;
mod pruning;
mod reserved;
mod rules;
mod tamper;

use crate::harness::*;
use serde_json::{Value, json};
use std::io::Write;

const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// Three days, for every ecosystem.
const AGE_RULE: &str = "[supply_chain]\nmin_release_age_enabled = true\n";
const OLD: &str = "/npm/kettle/-/kettle-1.0.0.tgz";
const NEW: &str = "/npm/kettle/-/kettle-2.0.0.tgz";

fn ago(seconds: i64) -> String {
    jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() - seconds).unwrap().to_string()
}

/// `kettle` 1.0.0 and 2.0.0, the second published at this time.
fn publish_kettle(world: &World, time: &str) {
    let release = |version, time| (version, time, tarball("kettle", version));
    world.upstream.publish_npm_releases("kettle", &[release("1.0.0", LONG_AGO), release("2.0.0", time)]);
}

#[track_caller]
fn add_rule(world: &World, action: &str, [ecosystem, package, version]: [&str; 3]) -> Value {
    let rule = json!({
        "ecosystem": ecosystem, "package_name": package, "version": version, "action": action, "reason": "it leaks",
    });
    world.admin("POST", "admin/rules", rule).has_status(201).json()
}

#[track_caller]
fn refused(world: &World, target: &str, status: u16, code: &str) -> Reply {
    let reply = world.get(target);
    reply.has_status(status).says(code);
    reply
}

/// These fields of each item of a list, joined by spaces.
#[track_caller]
fn listed(world: &World, path: &str, fields: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let line = |item: &Value| fields.iter().map(|field| text(&item[field])).collect::<Vec<_>>().join(" ");
    world.admin_get(path)["items"].as_array().unwrap().iter().map(line).collect()
}

/// Policy's decisions, the latest first.
#[track_caller]
fn decisions(world: &World) -> Vec<String> {
    listed(world, "admin/quarantine/events", &["action", "package", "version", "count"])
}

/// The level and message of one of doctor's checks.
#[track_caller]
fn doctor(world: &World, name: &str) -> String {
    let report = world.command().args(["doctor", "--json"]).env("DEPSILO_TOKEN", world.admin_token()).output().unwrap();
    let report: Value = serde_json::from_slice(&report.stdout).unwrap();
    let check = report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name);
    check.map_or("absent".into(), |check| ["level", "message"].map(|field| check[field].as_str().unwrap()).join(": "))
}

/// An OSV record. `affected` has its `versions` or `ranges`.
fn record(id: &str, ecosystem: &str, name: &str, mut affected: Value) -> Value {
    affected["package"] = json!({ "ecosystem": ecosystem, "name": name });
    json!({ "id": id, "modified": "2025-01-01T00:00:00Z", "summary": "Steals tokens", "affected": [affected] })
}

fn zip_of(records: &[Value]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
    for record in records {
        let name = format!("{}.json", record["id"].as_str().unwrap());
        let file = archive.new_file(name.as_str()).compression_method(rawzip::CompressionMethod::DEFLATE);
        let (mut entry, config) = file.start().unwrap();
        let mut writer = config.wrap(flate2::write::DeflateEncoder::new(&mut entry, flate2::Compression::fast()));
        writer.write_all(record.to_string().as_bytes()).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap();
    bytes
}

/// Returns what the command prints.
#[track_caller]
fn import(world: &World, records: &[Value]) -> String {
    std::fs::write(world.path("all.zip"), zip_of(records)).unwrap();
    let (code, output, errors) = world.run(&["blocklist", "import", "all.zip"]);
    assert_eq!(code, 0, "{errors}");
    output
}

#[test]
fn settings_that_cannot_be_enforced_stop_the_start() {
    for (settings, complaint) in [
        ("[supply_chain.min_release_age]\nnmp = '3d'", "`supply_chain.min_release_age`: \"nmp\" is not an ecosystem"),
        ("[supply_chain.min_release_age]\ndocker = '3d'", "`supply_chain.min_release_age.docker`: cannot be enforced"),
        ("[supply_chain]\nallow = ['kettle']", "`supply_chain.allow`, \"kettle\": must start with `ECOSYSTEM:`"),
        ("[supply_chain]\nfreeze_date = 'soon'", "line 2: `supply_chain.freeze_date`: must be a date"),
        ("[[supply_chain.reserved]]\necosystem = 'npm'\nnames = ['*-corp']\nupstream = 'a'", "not at its end"),
        ("[supply_chain.blocklist]\nmirror_url = 'feed'", "`supply_chain.blocklist`: the URL cannot be read"),
    ] {
        let (code, _, errors) = World::new().configured(settings).run(&["blocklist", "status"]);
        assert!(code == 1 && errors.contains(complaint), "{errors}");
    }
}
