//! `depsilo doctor`: the server's own checks, after those that only a client can make.

use super::remote::Remote;
use super::{Arguments, Command, exit_code, print, print_with_escapes};
use crate::VERSION;
use crate::ops::doctor::{self, Check, Level};
use crate::problem::{Problem, Result};
use crate::text::printable;
use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

pub const COMMAND: Command = Command {
    name: "doctor",
    summary: "Check the server, and say what to do about each fault",
    usage: "[--json]

Asks the server at DEPSILO_URL, with DEPSILO_TOKEN (read-only is enough). Exits 1 if a check fails.",
    run,
};

const PATIENCE: Duration = Duration::from_secs(10);

fn run(arguments: Arguments) -> Result<ExitCode> {
    let (wants_json, remote) = (arguments.json, Remote::for_reading()?.within(PATIENCE));
    arguments.finish()?;
    let checks = examine(&remote);
    let mut report = doctor::report(&checks);
    report["url"] = remote.url.as_str().into();
    if wants_json {
        print(&report);
    } else {
        let in_colour = std::io::stdout().is_terminal() && super::remote::variable("NO_COLOR").is_none();
        print_with_escapes(&checks.iter().map(|check| describe(check, in_colour)).collect::<Vec<_>>().join("\n"));
    }
    Ok(exit_code(report["ok"] == true))
}

fn examine(remote: &Remote) -> Vec<Check> {
    let version = match remote.get("/health") {
        Ok(health) => health["version"].as_str().unwrap_or("unknown").to_owned(),
        Err(problem) => {
            let hint = "start it with `depsilo serve`, or set DEPSILO_URL";
            return vec![Check::new("Reachable", Level::Fail, problem).hint(hint)];
        }
    };
    let is_ready = remote.get("/ready").is_ok();
    let (readiness, state) = if is_ready { (Level::Ok, "ready") } else { (Level::Fail, "not ready") };
    let agreement = if version == VERSION { Level::Ok } else { Level::Warn };
    let mut checks = vec![
        Check::new("Reachable", Level::Ok, remote.url.as_str()),
        Check::new("Ready", readiness, state).hint("its database or storage is unusable; read the server's log"),
        Check::new("Version", agreement, format_args!("server {version}, this command {VERSION}"))
            .hint("install the same version on both"),
    ];
    let servers_own = remote.get("/api/v1/admin/doctor").and_then(|mut report| {
        serde_json::from_value::<Vec<Check>>(report.get_mut("checks").map(std::mem::take).unwrap_or_default())
            .map_err(Problem::malformed)
    });
    let unseen = if remote.has_token() { Level::Fail } else { Level::Warn };
    checks.extend(servers_own.unwrap_or_else(|problem| {
        let hint = "the database, disk, upstreams and traffic were not checked; a read-only token is enough";
        vec![Check::new("Server checks", unseen, problem).hint(hint)]
    }));
    checks
}

fn describe(check: &Check, in_colour: bool) -> String {
    let (word, colour) = match check.level {
        Level::Ok => ("ok  ", 32),
        Level::Info => ("info", 36),
        Level::Warn => ("warn", 33),
        Level::Fail => ("FAIL", 31),
    };
    let word = if in_colour { format!("\x1b[{colour}m{word}\x1b[0m") } else { word.into() };
    let hint = check.hint.as_ref().map(|hint| format!("\n      -> {}", printable(hint))).unwrap_or_default();
    format!("{word}  {}: {}{hint}", printable(&check.name), printable(&check.message))
}
