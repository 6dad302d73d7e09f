//! `depsilo token`: API tokens, from the box itself.

use super::{Arguments, Command, local, print};
use crate::json::{items, json};
use crate::problem::{Problem, Result};
use serde_json::Value;
use std::process::ExitCode;

pub const COMMAND: Command = Command {
    name: "token",
    summary: "Create, list or revoke API tokens, on the server's own machine",
    usage: "create NAME | list | revoke ID [OPTIONS]

      --permissions KIND   readonly (default), readwrite, or follow for another server
      --ttl SPAN           How long a new token lasts, such as 30d, or never (default 90d)
  -c, --config FILE        Config file (default: config.toml in the state directory)
  -j, --json               Print JSON

`create` prints only the token to standard output, so TOKEN=$(depsilo token create ci) works.",
    run,
};

fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let (wants_json, config) = (arguments.json, arguments.config(&[])?);
    let permissions = arguments.value("--permissions")?.unwrap_or("readonly".into()).to_lowercase();
    let (ttl, name) = (arguments.value("--ttl")?, arguments.value("--name")?);
    let words = [arguments.words()?, name.into_iter().collect()].concat();
    let (answer, show): (_, fn(&Value) -> String) = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["create", name] => {
            let new = json!({ "name": name, "permissions": permissions, "ttl": ttl });
            (local::call(&config, "POST", "admin/tokens", &new)?, created)
        }
        ["list"] => (local::call(&config, "GET", "admin/tokens", &Value::Null)?, table),
        ["revoke", id] => {
            let id: i64 =
                id.parse().map_err(|_| Problem::bad_request("give the id that `depsilo token list` shows"))?;
            let answer = local::call(&config, "DELETE", &format!("admin/tokens/{id}"), &Value::Null)?;
            (answer, |answer| text(answer, "message").into())
        }
        _ => return Err(Problem::bad_request("use `token create NAME`, `token list` or `token revoke ID`")),
    };
    Ok(if wants_json { print(answer) } else { print(show(&answer)) })
}

fn created(token: &Value) -> String {
    let [permissions, expiry, warning] = ["permissions", "expires_at", "warning"].map(|field| text(token, field));
    eprintln!("Token {} is {permissions}; expires: {expiry}. {warning}", token["id"]);
    text(token, "token").into()
}

fn table(tokens: &Value) -> String {
    let line = |[id, permissions, expiry, used, name]: [&str; 5]| {
        format!("{id:<6}{permissions:<13}{expiry:<22}{used:<22}{name}")
    };
    let rows = items(tokens).map(|token| {
        let [permissions, expiry, used, name] =
            ["permissions", "expires_at", "last_used_at", "name"].map(|field| text(token, field));
        line([&token["id"].to_string(), permissions, expiry, used, name])
    });
    rows.fold(line(["ID", "PERMISSIONS", "EXPIRES", "LAST USED", "NAME"]), |table, row| table + "\n" + &row)
}

/// Only times are ever null.
fn text<'a>(answer: &'a Value, field: &str) -> &'a str {
    answer[field].as_str().unwrap_or("never")
}
