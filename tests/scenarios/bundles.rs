//! Bundles between a connected box and an offline one, the wanted list, and bundles that must change nothing.

use crate::harness::*;
use crate::warmup::package_lock;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};
use std::io::Read;

const KETTLE_1: &str = "/npm/kettle/-/kettle-1.0.0.tgz";
const KETTLE_2: &str = "/npm/kettle/-/kettle-2.0.0.tgz";

/// It holds kettle 1.0.0 and not 2.0.0.
fn connected() -> World {
    let world = World::start();
    world.upstream.publish_npm("kettle", &["1.0.0", "2.0.0"]);
    world.get(KETTLE_1).is(200, "miss");
    world
}

fn offline() -> World {
    World::new().configured("[server]\noffline = true").started()
}

/// Returns the bundle's path.
#[track_caller]
fn export(world: &World, name: &str, flags: &str) -> String {
    world.exits(0, format!("bundle export --out {name} {flags}").trim_end());
    world.path(name).display().to_string()
}

#[track_caller]
fn import(world: &World, code: i32, bundle: &str) -> String {
    world.exits(code, &format!("bundle import --trust {bundle}"))
}

fn members(bundle: &str) -> Vec<(String, Vec<u8>)> {
    let read = |mut member: tar::Entry<_>| {
        let mut content = Vec::new();
        member.read_to_end(&mut content).unwrap();
        (member.path().unwrap().display().to_string(), content)
    };
    tar::Archive::new(std::fs::File::open(bundle).unwrap()).entries().unwrap().flatten().map(read).collect()
}

fn blobs_in(bundle: &str) -> Vec<Vec<u8>> {
    members(bundle).into_iter().filter(|(name, _)| name.starts_with("blobs/")).map(|(_, content)| content).collect()
}

/// Takes any name, as a careful writer would not. The content `link` makes a symbolic link.
fn pack(members: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(if content == b"link" { tar::EntryType::Symlink } else { tar::EntryType::Regular });
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, content.as_slice()).unwrap();
    }
    archive.into_inner().unwrap()
}

/// The bundle with a change to its manifest, signed again as docs/air-gap.md says.
fn forged(members: &[(String, Vec<u8>)], old: &str, new: &str) -> Vec<u8> {
    let manifest = String::from_utf8(members[1].1.clone()).unwrap();
    assert!(manifest.contains(old), "no {old} in {manifest}");
    let (manifest, key) = (manifest.replace(old, new), Ed25519KeyPair::from_seed_unchecked(&[1; 32]).unwrap());
    let (digest, hex) = (sha256(manifest.as_bytes()), |bytes: &[u8]| {
        bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()
    });
    let seal = json!({
        "format": "depsilo-bundle",
        "version": 1,
        "key": hex(key.public_key().as_ref()),
        "manifest_sha256": digest,
        "signature": hex(key.sign(format!("depsilo-bundle 1 {digest}").as_bytes()).as_ref()),
    });
    let head = [("bundle.json".into(), seal.to_string().into()), ("manifest.jsonl".into(), manifest.into())];
    pack(&[&head, &members[2..]].concat())
}

#[test]
fn a_box_with_no_settings_serves_what_was_carried_and_no_secret_travels() {
    let near = World::with_config(
        "[[extra_indexes]]\nname = 'own'\npath = 'wheels/own'\n\
         [[extra_indexes.upstreams]]\nname = 'own'\nurl = 'UPSTREAM/pypi'\ntoken = 'SECRET-token'\n\
         [[apt.upstreams]]\nrepository = 'debian-security'\nname = 'apt'\nurl = 'UPSTREAM/SECRET-path'",
    );
    near.upstream.publish_npm("kettle", &["1.0.0", "2.0.0"]);
    near.upstream.serve("/SECRET-path/pool/a_1_all.deb", Answer::file("a deb"));
    near.upstream.serve("/lid.whl?signature=SECRET", Answer::file("a wheel"));
    let wheel = near.upstream.list_wheel("lid", "/lid.whl?signature=SECRET", json!({})).replace("/pypi", "/wheels/own");
    let files = [KETTLE_1, "/apt/debian-security/pool/a_1_all.deb", &wheel];
    let contents = files.map(|path| near.get(path).is(200, "miss").body.clone());
    near.get("/npm/nothing").has_status(404);
    let bundle = export(&near, "all.tar", "");
    let manifest = String::from_utf8(members(&bundle).remove(1).1).unwrap();
    assert!(!manifest.contains("SECRET") && !manifest.contains(&near.upstream.url), "{manifest}");
    mentions(manifest, "\"published\":1577836800");

    let mut far = offline();
    far.get(KETTLE_1).has_status(404);
    mentions(import(&far, 0, &bundle), "6 added, 0 updated, 0 here already");
    for _ in ["at once", "after a crash"] {
        for (path, content) in files.iter().zip(&contents) {
            far.get(path).is(200, "hit").has_body(content);
        }
        far.get("/npm/kettle").lists(&["1.0.0"]).says(&far.url(KETTLE_1));
        far.get("/npm/nothing").has_status(404).says("NOT_FOUND");
        far.crash();
        far.restart(&[]);
    }
    far.stop();
    mentions(import(&far, 0, &bundle), "0 added, 0 updated, 6 here already");
}

#[test]
fn only_a_trusted_key_is_accepted() {
    let (near, far) = (connected(), offline());
    let bundle = export(&near, "a.tar", "");
    let fingerprint = near.admin_get("admin/bundles/keys")["fingerprint"].as_str().unwrap().to_owned();
    mentions(far.exits(0, &format!("bundle verify {bundle}")), "which this box does not trust yet");
    mentions(far.exits(1, &format!("bundle import {bundle}")), &format!("unknown key {fingerprint}"));
    far.get(KETTLE_1).has_status(404);

    import(&far, 0, &bundle);
    mentions(far.exits(0, "bundle keys"), &format!("Trusted   {fingerprint}"));
    far.exits(0, &format!("bundle import {bundle}"));
    assert_eq!(far.admin_get("admin/bundles/imports")["items"][0]["fingerprint"], fingerprint);

    far.exits(0, &format!("bundle keys --remove {fingerprint}"));
    far.exits(1, &format!("bundle import {bundle}"));
    far.admin("POST", "admin/bundles/import", json!({ "file": bundle, "trust": true, "pin": false })).has_status(403);
}

#[test]
fn a_later_bundle_holds_only_new_files_and_says_when_an_earlier_one_is_missing() {
    let (near, far) = (connected(), offline());
    let first = export(&near, "1.tar", "");
    near.get(KETTLE_2).is(200, "miss");
    near.write("1.jsonl", &members(&first)[1].1);
    let second = export(&near, "2.tar", "--since 1.jsonl");
    assert_eq!(blobs_in(&second), [tarball("kettle", "2.0.0")]);
    assert!(blobs_in(&export(&near, "3.tar", "--since 2.tar")).is_empty());

    let early = import(&far, 1, &second);
    mentions(early.clone(), &format!("It builds on bundle {:.16}", sha256(&members(&first)[1].1)));
    mentions(early, "2 left out");
    assert_eq!(far.admin_get("admin/bundles/imports")["items"][0]["earlier_missing"], true);
    far.admin("GET", "admin/doctor", Value::Null).says("which was never imported");
    import(&far, 0, &first);
    far.get("/npm/kettle").lists(&["1.0.0", "2.0.0"]);
    assert!(!import(&far, 0, &second).contains("missing"));
}

#[test]
fn an_older_bundle_rolls_nothing_back() {
    let (near, far) = (connected(), offline());
    near.get("/npm/lid").has_status(404);
    let older = export(&near, "older.tar", "");
    near.upstream.publish_npm("kettle", &["1.0.0", "2.0.0", "3.0.0"]);
    near.upstream.publish_npm("lid", &["1.0.0"]);
    near.advance_clock(INDEX_TTL + 1);
    near.exits(0, "warmup npm kettle lid");
    let newer = export(&near, "newer.tar", "");

    for bundle in [&older, &newer, &older] {
        import(&far, 0, bundle);
    }
    far.get("/npm/kettle").lists(&["1.0.0", "3.0.0"]);
    far.get("/npm/lid").lists(&["1.0.0"]);
}

#[test]
fn a_bundle_from_the_future_is_refused_so_that_it_cannot_hold_back_later_ones() {
    let (near, far) = (connected(), offline());
    near.advance_clock(400 * 24 * 60 * MINUTE);
    let said = import(&far, 1, &export(&near, "a.tar", ""));
    mentions(said, "this box's clock says");
    mentions(far.exits(0, "verify"), "Checked 0 files");
}

#[test]
fn hundreds_of_files_that_share_their_bytes_all_arrive() {
    let (near, far) = (World::start(), offline());
    let content = |number: usize| noise((number % 70) as u8, 1 + number % 70 * 1500);
    let versions: Vec<_> = (0..200).map(|number| format!("1.0.{number}")).collect();
    let releases =
        versions.iter().enumerate().map(|(n, version)| (version.as_str(), "2020-01-01T00:00:00Z", content(n)));
    near.upstream.publish_npm_releases("kettle", &releases.collect::<Vec<_>>());
    let path = |number| format!("/npm/kettle/-/kettle-1.0.{number}.tgz");
    for number in 0..200 {
        near.get(&path(number)).has_status(200);
    }
    import(&far, 0, &export(&near, "a.tar", ""));
    for number in 0..200 {
        far.get(&path(number)).is(200, "hit").has_body(content(number));
    }
    mentions(far.exits(0, "verify"), "0 damaged, 0 missing, 0 stray");
}

#[test]
fn other_bytes_under_the_name_of_an_immutable_file_are_refused() {
    let (near, other, far) = (connected(), World::start(), offline());
    other.upstream.publish_npm_releases("kettle", &[("1.0.0", LONG_AGO, b"other bytes".into())]);
    other.advance_clock(MINUTE);
    other.get(KETTLE_1).is(200, "miss");
    import(&far, 0, &export(&near, "a.tar", ""));

    mentions(import(&far, 1, &export(&other, "b.tar", "")), "must never change\n  npm kettle/-/kettle-1.0.0.tgz");
    far.get(KETTLE_1).has_body(tarball("kettle", "1.0.0"));

    // The first hash outlives the file.
    let id = far.admin_get("packages/npm/kettle")["versions"][0]["id"].clone();
    far.admin("DELETE", &format!("admin/cache/{id}"), Value::Null).has_status(200);
    let bundle = other.path("b.tar").display().to_string();
    mentions(import(&far, 1, &bundle), "must never change");
    far.get(KETTLE_1).has_status(404);

    let mut far = far.configured("[server]\noffline = true\n[supply_chain.tamper_detection]\nenabled = false");
    far.restart(&[]);
    import(&far, 0, &bundle);
    far.get(KETTLE_1).has_body("other bytes");
}

/// Makes this the whole truth about one record, which condemns kettle unless it is withdrawn.
fn learn_of_malware(world: &World, modified: &str, is_withdrawn: bool) {
    let affected = json!([{ "package": { "ecosystem": "npm", "name": "kettle" }, "versions": ["1.0.0"] }]);
    let record = json!({ "id": "MAL-2025-1", "modified": modified, "withdrawn": is_withdrawn.then_some(modified), "affected": affected });
    let mut zip = Vec::new();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut zip);
    let (mut entry, config) = archive.new_file("MAL-2025-1.json").start().unwrap();
    let mut writer = config.wrap(&mut entry);
    serde_json::to_writer(&mut writer, &record).unwrap();
    let (_, descriptor) = writer.finish().unwrap();
    entry.finish(descriptor).unwrap();
    archive.finish().unwrap();
    world.write("list.zip", zip);
    world.exits(0, "blocklist import list.zip");
}

#[test]
fn the_malware_list_travels_once_and_is_never_rolled_back() {
    let (near, far) = (connected(), offline());
    learn_of_malware(&near, "2025-01-01T00:00:00Z", false);
    let older = export(&near, "1.tar", "");
    mentions(import(&far, 0, &older), "1 records of the malware list");
    far.get(KETTLE_1).has_status(451).says("MAL-2025-1");
    assert!(blobs_in(&export(&near, "2.tar", "--since 1.tar")).is_empty());

    learn_of_malware(&near, "2025-02-01T00:00:00Z", true);
    import(&far, 0, &export(&near, "3.tar", "--since 2.tar"));
    import(&far, 0, &older);
    far.get(KETTLE_1).has_status(200);

    let mut parts = members(&older);
    let (name, list) = parts.pop().unwrap();
    let nonsense = vec![b'?'; list.len()];
    parts.push((format!("blobs/{}", sha256(&nonsense)), nonsense.clone()));
    far.write("bad.tar", forged(&parts, &name["blobs/".len()..], &sha256(&nonsense)));
    mentions(import(&far, 1, "bad.tar"), "nothing was imported");
    mentions(import(&far, 1, "bad.tar"), "its malware list cannot be read");
}

#[test]
fn policy_applies_to_warmup_and_publish_times_count_offline() {
    let young = "[supply_chain]\nmin_release_age_enabled = true\n[supply_chain.min_release_age]\ndefault = '876000h'\n";
    let (near, strict) = (connected(), World::with_config(young));
    strict.upstream.publish_npm("kettle", &["1.0.0"]);
    mentions(strict.exits(1, "warmup npm kettle@1.0.0"), "published");
    assert!(strict.upstream.asked(KETTLE_1).is_empty());

    let far = World::new().configured(&format!("[server]\noffline = true\n{young}")).started();
    import(&far, 0, &export(&near, "a.tar", ""));
    far.get(KETTLE_1).has_status(451).says("published");
}

#[test]
fn a_damaged_or_hostile_bundle_changes_nothing() {
    let (near, far) = (connected(), offline());
    let bundle = export(&near, "a.tar", "");
    let (whole, sound) = (std::fs::read(&bundle).unwrap(), members(&bundle));
    let with = |position: usize, name: &str, content: &[u8]| {
        let mut members = sound.clone();
        members.splice(position..sound.len().min(position + 1), [(name.into(), content.into())]);
        pack(&members)
    };
    let edited = |position: usize, old: &str, new: &str| {
        let (name, content) = &sound[position];
        with(position, name, String::from_utf8_lossy(content).replace(old, new).as_bytes())
    };
    let (last, manifest_hash) = (sound.len() - 1, sha256(&sound[1].1));
    for (bytes, cause) in [
        (Vec::new(), "not a Depsilo bundle"),
        (b"<html>".repeat(200), "not a Depsilo bundle"),
        (whole[..whole.len() - 1530].into(), "cut short in blobs/"),
        (whole[..whole.len() - 1].into(), "its end is damaged or cut short"),
        (pack(&sound[..last]), "cut short before blobs/"),
        (edited(last, "tarball", "tarbal!"), "its hash is wrong"),
        (edited(1, "kettle", "kittle"), "manifest.jsonl is damaged"),
        (edited(0, &manifest_hash, &sha256(b"")), "its signature is wrong"),
        (edited(0, "\"version\": 1", "\"version\": 2"), "upgrade Depsilo"),
        (with(last, "../escaped", b"x"), "it holds \"../escaped\" where"),
        (with(last + 1, "../escaped", b"x"), "which its manifest does not list"),
        (with(last, &sound[last].0, b"link"), "a link or other special file"),
        (forged(&sound, "kettle/-/", "../"), "holds `..`"),
        (forged(&sound, "\"mounts\":[\"npm\"]", "\"mounts\":[\"pypi/simple\"]"), "another ecosystem's"),
        (forged(&sound, "\"mounts\":[\"npm\"]", "\"mounts\":[\"$(id)\"]"), "may hold only letters"),
        (forged(&sound, "\"npm\"", "\"bower\""), "is not an ecosystem"),
        (forged(&sound, "\"size\":27,", "\"size\":900000000000000,"), "MiB are free"),
        (forged(&sound, "\"size\":27,", "\"size\":26,"), "does not have the size"),
    ] {
        far.write("bad.tar", bytes);
        let said = import(&far, 1, "bad.tar");
        mentions(said.clone(), "nothing was imported");
        mentions(said, cause);
    }
    mentions(far.exits(1, "bundle verify bad.tar"), "is not sound");
    mentions(import(&far, 1, "nowhere.tar"), "No such file");
    mentions(far.exits(0, "verify"), "Checked 0 files, 0 B: 0 damaged, 0 missing, 0 stray");
    assert_eq!(far.admin_get("admin/bundles/keys")["trusted"], json!([]));
    assert_eq!(std::fs::read_dir(far.state().join("data/cache/drafts")).unwrap().count(), 0);

    far.write("good.tar", forged(&sound, "main", "elsewhere"));
    import(&far, 0, "good.tar");
}

#[test]
fn a_split_bundle_is_read_from_its_parts() {
    let (near, far) = (connected(), offline());
    near.upstream.publish_npm_releases("big", &[("1.0.0", LONG_AGO, noise(1, 3_000_000))]);
    export(&near, "a.tar", "");
    near.exits(0, "warmup npm big");
    let bundle = export(&near, "a.tar", "--split 1MB");
    assert_eq!(std::fs::metadata(near.path("a.tar.000")).unwrap().len(), 1_000_000);

    std::fs::rename(near.path("a.tar.002"), near.path("aside")).unwrap();
    mentions(import(&far, 1, &bundle), "a.tar.002 is missing");
    std::fs::rename(near.path("aside"), near.path("a.tar.002")).unwrap();
    import(&far, 0, &format!("{bundle}.000"));
    far.get("/npm/big/-/big-1.0.0.tgz").has_body(noise(1, 3_000_000));
}

#[test]
fn an_export_can_be_narrowed() {
    let near = connected();
    near.upstream.publish_npm("lid", &["1.0.0"]);
    let (wheel, _) = near.upstream.publish_wheel("spout", b"a wheel");
    near.get(&wheel).is(200, "miss");
    let files = |flags: &str| {
        let blobs = blobs_in(&export(&near, "a.tar", flags));
        (blobs.len(), blobs.into_iter().filter(|blob| !blob.starts_with(b"{")).collect::<Vec<_>>())
    };
    assert_eq!(files("--ecosystem PyPI"), (2, vec![b"a wheel".into()]));
    near.write("package-lock.json", package_lock(&[("kettle", "2.0.0")]));
    assert_eq!(files("--from package-lock.json"), (2, vec![tarball("kettle", "2.0.0")]));

    near.admin("POST", "admin/projects", json!({ "name": "shop" })).has_status(201);
    near.get("/p/shop/npm/lid/-/lid-1.0.0.tgz").has_status(200);
    assert_eq!(files("--project shop"), (2, vec![tarball("lid", "1.0.0")]));

    near.write("package-lock.json", package_lock(&[("kettle", "9.0.0")]));
    for (flags, cause) in [
        ("--out b.tar --from package-lock.json", "kettle has no version 9.0.0"),
        ("--out b.tar --ecosystem bower", "is not an ecosystem"),
        ("--out b.tar --project none", "project"),
        ("--out b.tar --since package-lock.json", "not a Depsilo bundle"),
        ("--out b.tar --split 12", "--split takes a size"),
        ("--out state", "not a plain file"),
        ("--out nowhere/b.tar", "No such file"),
    ] {
        mentions(near.exits(1, &format!("bundle export {flags}")), cause);
    }
    assert!(!near.path("b.tar").exists());
}

#[test]
fn a_wanted_list_makes_the_round_trip() {
    let (near, far) = (connected(), offline());
    near.upstream.publish_npm("lid", &["1.0.0", "2.0.0"]);
    import(&far, 0, &export(&near, "1.tar", ""));
    for path in [KETTLE_2, "/npm/lid", "/npm/lid", "/npm/nothing"] {
        far.get(path).has_status(404).says("OFFLINE_MISS");
    }
    let listed = far.admin_get("admin/wanted");
    assert_eq!([&listed["total"], &listed["items"][1]["requests"]], [3, 2]);

    far.exits(0, "bundle wanted --out wanted.txt");
    let list = std::fs::read_to_string(far.path("wanted.txt")).unwrap();
    assert!(list.ends_with("\nnpm /kettle/-/kettle-2.0.0.tgz\nnpm /lid\nnpm /nothing\n"), "{list}");
    near.write("wanted.txt", format!("\u{feff}{}\r\n", list.replace('\n', "\r\n")));
    mentions(near.exits(0, "warmup --from wanted.txt"), "npm /nothing: the upstream does not have it either");
    import(&far, 0, &export(&near, "2.tar", "--since 1.tar"));

    far.get(KETTLE_2).is(200, "hit");
    far.get("/npm/lid").lists(&["2.0.0"]);
    assert_eq!(far.admin_get("admin/wanted")["total"], 0);
    far.get("/npm/more").has_status(404);
    assert_eq!(far.admin("DELETE", "admin/wanted", Value::Null).json()["deleted"], 1);
}

#[test]
fn an_offline_box_evicts_nothing_and_a_connected_one_spares_what_is_pinned() {
    let near = connected();
    let (bundle, tiny) = (export(&near, "a.tar", ""), "[cache]\nmax_size_gb = 0.00000001\n");
    for (settings, flag) in [("[server]\noffline = true", "--trust"), ("", "--trust --pin")] {
        let far = World::with_config(&format!("{tiny}{settings}"));
        far.exits(0, &format!("bundle import {flag} {bundle}"));
        far.admin("POST", "admin/cache/cleanup", Value::Null);
        far.get(KETTLE_1).is(200, "hit");
    }
}

#[test]
fn a_connected_box_can_fetch_the_rest_of_an_imported_index() {
    let near = World::start();
    let (wheel, _) = near.upstream.publish_wheel("lid", b"a wheel");
    near.get("/pypi/simple/lid/").is(200, "miss");
    let other = World::new()
        .configured(&format!("[[pypi.upstreams]]\nname = 'main'\nurl = '{}/pypi'", near.upstream.url))
        .started();
    import(&other, 0, &export(&near, "a.tar", ""));
    other.get(&wheel).is(200, "miss").has_body("a wheel");
}

#[test]
fn verify_finds_damage_and_repair_makes_it_wanted() {
    let (near, far) = (connected(), offline());
    near.get(KETTLE_2).is(200, "miss");
    let bundle = export(&near, "a.tar", "");
    import(&far, 0, &bundle);
    for world in [&near, &far] {
        std::fs::write(world.blob_of(&tarball("kettle", "1.0.0")), tarball("kettle", "6.6.6")).unwrap();
        std::fs::remove_file(world.blob_of(&tarball("kettle", "2.0.0"))).unwrap();
        std::fs::create_dir_all(world.blob_of(b"stray").parent().unwrap()).unwrap();
        std::fs::write(world.blob_of(b"stray"), "stray").unwrap();
    }
    mentions(near.exits(1, "bundle export --out b.tar"), "kettle-1.0.0.tgz is damaged");
    assert!(!near.path("b.tar").exists());

    for world in [&near, &far] {
        mentions(world.exits(1, "verify"), "1 damaged, 1 missing, 1 stray\n  npm kettle/-/kettle-1.0.0.tgz");
        mentions(world.exits(0, "verify --repair"), "Repaired; 2 entries removed");
        mentions(world.exits(0, "verify"), "Checked 1 files");
    }
    near.get(KETTLE_1).is(200, "miss");
    assert_eq!(far.admin_get("admin/wanted")["total"], 2);
    import(&far, 0, &bundle);

    std::fs::write(far.blob_of(&tarball("kettle", "1.0.0")), tarball("kettle", "6.6.6")).unwrap();
    import(&far, 0, &bundle);
    far.get(KETTLE_1).has_body(tarball("kettle", "1.0.0"));
}
