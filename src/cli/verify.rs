//! `depsilo verify`: hashes the store and compares it with the catalogue.

use super::{Arguments, Command, exit_code, local, print};
use crate::json::{items, number, text};
use crate::problem::Result;
use crate::text::size;
use serde_json::Value;
use std::process::ExitCode;

pub const COMMAND: Command = Command {
    name: "verify",
    summary: "Hash every cached file and compare the disk with the catalogue",
    usage: "[OPTIONS]

      --repair             Remove what is wrong, so that it is fetched again or put on the wanted list
  -c, --config FILE        Config file (default: config.toml in the state directory)
  -j, --json               Print JSON

Runs on the server's own machine, with the server running or not. Exits 1 if a fault remains.",
    run,
};

fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let (wants_json, config, repair) = (arguments.json, arguments.config(&[])?, arguments.flag("--repair"));
    arguments.finish()?;
    let mut report = local::call(&config, "POST", &format!("admin/cache/verify?repair={repair}"), &Value::Null)?;
    let [files, bytes, damaged, missing, stray, entries] =
        ["files", "bytes", "damaged", "missing", "stray", "entries"].map(|field| number(&report[field]));
    let is_sound = damaged + missing + stray == 0;

    let mut words =
        format!("Checked {files} files, {}: {damaged} damaged, {missing} missing, {stray} stray", size(bytes));
    items(&report["examples"]).for_each(|name| words += &format!("\n  {}", text(name)));
    if !is_sound {
        words += &if repair {
            format!("\nRepaired; {entries} entries removed")
        } else {
            "\nRun `depsilo verify --repair`".into()
        };
    }
    report["ok"] = (is_sound || repair).into();
    print(if wants_json { report.to_string() } else { words });
    Ok(exit_code(is_sound || repair))
}
