//! `depsilo reset-password`: the way back in, from the box itself.

use super::{Arguments, Command, local, print};
use crate::json::json;
use crate::ops::first_run;
use crate::problem::{Context, Problem, Result};
use std::process::ExitCode;

pub const COMMAND: Command = Command {
    name: "reset-password",
    summary: "Give a user a new password, on the server's own machine",
    usage: "[USERNAME] [OPTIONS]

      --password-stdin     Read the password from standard input (default: make one and print it)
  -c, --config FILE        Config file (default: config.toml in the state directory)
  -j, --json               Print JSON

USERNAME defaults to admin. Their logins end, and they are enabled if they were disabled.
While there is no administrator, this creates the first.",
    run,
};

fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let (wants_json, config, is_given) = (arguments.json, arguments.config(&[])?, arguments.flag("--password-stdin"));
    let username = match &arguments.words()?[..] {
        [] => "admin".into(),
        [username] => username.clone(),
        _ => return Err(Problem::bad_request("give one username, and a password only through --password-stdin")),
    };
    let password = if is_given { read_password()? } else { first_run::random_secret() };
    let body = json!({ "username": username, "password": password });
    local::call(&config, "POST", "admin/users/reset-password", &body)?;
    Ok(match (wants_json, is_given) {
        (true, _) => print(json!({ "ok": true, "username": username, "password": (!is_given).then_some(password) })),
        (false, true) => print(format_args!("The password of {username} is set")),
        (false, false) => print(format_args!("The password of {username} is now {password}")),
    })
}

fn read_password() -> Result<String> {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line).context("cannot read the password")?;
    Ok(line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into())
}
