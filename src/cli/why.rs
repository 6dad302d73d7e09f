//! `depsilo why`

use super::remote::{Remote, variable};
use super::{Arguments, Command, local, print};
use crate::json::{items, text};
use crate::problem::{Problem, Result};
use serde_json::Value;
use std::process::ExitCode;

pub const COMMAND: Command = Command {
    name: "why",
    summary: "Say whether policy allows a package, why, and until when",
    usage: "ECOSYSTEM PACKAGE [VERSION] [OPTIONS]

      --stored       Answer from what the server has stored, without asking an upstream
  -c, --config FILE  Config file, when run on the server's own machine
  -j, --json         Print JSON

With no version, it speaks of the newest. It asks the server at DEPSILO_URL with DEPSILO_TOKEN, which may be
readonly. On the server's own machine it needs neither.",
    run,
};

fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let (wants_json, is_stored, config) = (arguments.json, arguments.flag("--stored"), arguments.config(&[])?);
    let words = arguments.words()?;
    if !matches!(words.len(), 2 | 3) {
        return Err(Problem::bad_request("use `depsilo why ECOSYSTEM PACKAGE [VERSION]`"));
    }
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(["ecosystem", "package", "version"].into_iter().zip(&words));
    let target = format!("admin/policy/explain?{}&stored={is_stored}", query.finish());
    let server = Remote::for_reading()?;
    // `depsilo activate` exports this machine's own address.
    let is_own = variable("DEPSILO_URL").is_none() || server.is_loopback_at(config.server.port);
    let is_on_box = !server.has_token() && is_own && config.database_path().exists();
    let answer = if is_on_box {
        local::call(&config, "GET", &target, &Value::Null)?
    } else {
        server.get(&format!("/api/v1/{target}"))?
    };
    Ok(if wants_json { print(answer) } else { print(describe(&answer)) })
}

fn describe(answer: &Value) -> String {
    let list = |field: &str| items(&answer[field]);
    let mut lines = vec![text(&answer["reason"]).to_owned()];
    lines.extend(answer["until"].as_str().map(|until| format!("Until: {until}")));
    lines.push(format!("Newest allowed: {}", answer["newest_allowed"].as_str().unwrap_or("none known")));
    lines.extend(list("notes").map(|note| text(note).into()));
    let advisories = list("advisories").filter(|record| record["is_malware"] == false);
    lines.extend(advisories.map(|record| format!("Advisory {}: {}", text(&record["id"]), text(&record["summary"]))));
    lines.join("\n")
}
