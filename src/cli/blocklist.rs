//! `depsilo blocklist`: the malware list, from the box itself.

use super::{Arguments, Command, local, print};
use crate::json::{items, json};
use crate::problem::{Problem, Result};
use serde_json::Value;
use std::process::ExitCode;

pub const COMMAND: Command = Command {
    name: "blocklist",
    summary: "Load or inspect the malware list, on the server's own machine",
    usage: "import FILE.zip | sync [ECOSYSTEM...] | status | exposure [OPTIONS]

  import             Merge a zip of OSV records, such as the feed's all.zip. Needs no network
  sync               Fetch what has changed, for the named ecosystems or for those in use
  status             Say how many records there are, and how fresh
  exposure           Say who fetched releases that are now known as malware

  -c, --config FILE  Config file (default: config.toml in the state directory)
  -j, --json         Print JSON",
    run,
};

fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let (wants_json, config) = (arguments.json, arguments.config(&[])?);
    let call = |method, action: &str, body| local::call(&config, method, &format!("admin/blocklist/{action}"), &body);
    let words = arguments.words()?;
    let (answer, show): (_, fn(&Value) -> String) = match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["import", file] => {
            let path = std::path::absolute(file)?;
            (call("POST", "import", json!({ "path": path.to_string_lossy() }))?, imported)
        }
        ["sync", ecosystems @ ..] => {
            call("POST", "sync", json!({ "ecosystems": ecosystems, "wait": true }))?;
            (call("GET", "status", Value::Null)?, status)
        }
        ["status"] => (call("GET", "status", Value::Null)?, status),
        ["exposure"] => (call("GET", "exposure?limit=500", Value::Null)?, exposure),
        _ => return Err(Problem::bad_request("use `blocklist import FILE.zip`, `sync`, `status` or `exposure`")),
    };
    Ok(if wants_json { print(answer) } else { print(show(&answer)) })
}

fn imported(merged: &Value) -> String {
    format!(
        "Records read: {}; new or changed: {}; files skipped: {}",
        merged["read"], merged["changed"], merged["skipped"]
    )
}

fn status(status: &Value) -> String {
    let line = |[name, malware, advisories, updated, error]: [String; 5]| {
        format!("{name:<11}{malware:>9}{advisories:>12}  {updated:<22}{error}").trim_end().to_owned()
    };
    let mut lines = vec![line(["ECOSYSTEM", "MALWARE", "ADVISORIES", "UPDATED", "LAST FAILURE"].map(String::from))];
    let fields = ["ecosystem", "malware", "advisories", "last_success_at", "last_error"];
    lines.extend(items(&status["feeds"]).map(|feed| line(fields.map(|field| cell(&feed[field])))));
    if lines.len() == 1 {
        lines =
            vec!["The list is empty. Each ecosystem's is fetched once it is in use, or by `sync ECOSYSTEM`.".into()];
    }
    lines.extend(status["cannot_sync"].as_str().map(|why| format!("No sync: {why}")));
    lines.join("\n")
}

fn exposure(exposure: &Value) -> String {
    let mut lines = Vec::new();
    for release in items(&exposure["items"]) {
        lines.push(["ecosystem", "package", "version", "id"].map(|field| cell(&release[field])).join(" "));
        lines.extend(items(&release["fetches"]).map(|fetch| {
            let fields = ["address", "token_id", "project_id", "first_at", "last_at", "downloads"];
            let [address, token, project, first, last, count] = fields.map(|field| cell(&fetch[field]));
            format!("  {address}  token {token}  project {project}  {first} to {last}  downloads {count}")
        }));
    }
    if lines.is_empty() { "Nothing that was fetched is known as malware.".into() } else { lines.join("\n") }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
