//! The command line: the table of commands, and what they share.

mod activate;
mod arguments;
mod backup;
mod blocklist;
mod bundle;
mod doctor;
mod flush;
mod healthcheck;
mod init_agent;
mod local;
mod prompt;
mod remote;
mod reset_password;
mod serve;
mod status;
mod token;
mod verify;
mod version;
mod warmup;
mod why;

use crate::problem::{Problem, Result};
use arguments::Arguments;
use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

struct Command {
    name: &'static str,
    summary: &'static str,
    /// What follows `depsilo NAME` in the command's help.
    usage: &'static str,
    run: fn(Arguments) -> Result<ExitCode>,
}

const COMMANDS: &[Command] = &[
    serve::COMMAND,
    token::COMMAND,
    reset_password::COMMAND,
    status::COMMAND,
    doctor::COMMAND,
    why::COMMAND,
    blocklist::COMMAND,
    activate::COMMAND,
    init_agent::COMMAND,
    prompt::COMMAND,
    warmup::COMMAND,
    bundle::COMMAND,
    flush::COMMAND,
    verify::COMMAND,
    backup::BACKUP,
    backup::RESTORE,
    healthcheck::COMMAND,
    version::COMMAND,
];

pub fn main() -> ExitCode {
    let mut words: Vec<_> = std::env::args_os().skip(1).collect();
    let mut name = if words.is_empty() { "help".into() } else { words.remove(0).to_string_lossy().into_owned() };
    if name == "help" && !words.is_empty() {
        name = std::mem::replace(&mut words[0], "--help".into()).to_string_lossy().into_owned();
    }
    let arguments = Arguments::new(words);
    let wants_json = arguments.json;
    run(&name, arguments).unwrap_or_else(|problem| {
        if wants_json {
            print(serde_json::json!({ "ok": false, "error": problem.message }));
        } else {
            complain(&problem);
        }
        ExitCode::FAILURE
    })
}

fn run(name: &str, mut arguments: Arguments) -> Result<ExitCode> {
    let name = match name {
        "help" | "--help" | "-h" => return Ok(print(overview())),
        "--version" | "-V" => "version",
        "server" => "serve",
        other => other,
    };
    let Some(command) = COMMANDS.iter().find(|command| command.name == name) else {
        return Err(Problem::bad_request(format_args!("{name:?} is not a command; see `depsilo --help`")));
    };
    if arguments.flag(["-h", "--help"]) {
        return Ok(print(format_args!("{}.\n\nUsage: depsilo {name} {}", command.summary, command.usage)));
    }
    (command.run)(arguments)
}

fn overview() -> String {
    let commands: String =
        COMMANDS.iter().map(|command| format!("  {:<16}{}\n", command.name, command.summary)).collect();
    format!(
        "{}.\n\nUsage: depsilo COMMAND [OPTIONS]\n\n{commands}\nEach command explains itself with --help.",
        env!("CARGO_PKG_DESCRIPTION")
    )
}

/// Prints a command's result.
fn print(text: impl Display) -> ExitCode {
    print_with_escapes(&without_escapes(&text))
}

/// A reader that has left, as `head` does, is no failure.
fn print_with_escapes(text: &str) -> ExitCode {
    let _ = writeln!(std::io::stdout(), "{text}");
    ExitCode::SUCCESS
}

fn complain(text: &dyn Display) {
    eprintln!("depsilo: {}", without_escapes(text));
}

/// Output quotes upstreams, bundles and lockfiles, none of which may steer the terminal.
fn without_escapes(text: &dyn Display) -> String {
    text.to_string().replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}

/// For a command that has printed its own account of a failure.
fn exit_code(ok: bool) -> ExitCode {
    if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
