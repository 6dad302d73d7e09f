//! `depsilo version`

use super::{Arguments, Command, print};
use crate::problem::Result;
use crate::{BUILT, COMMIT, VERSION};
use std::process::ExitCode;

pub const COMMAND: Command = Command { name: "version", summary: "Print the version", usage: "[--json]", run };

fn run(arguments: Arguments) -> Result<ExitCode> {
    let wants_json = arguments.json;
    arguments.finish()?;
    Ok(if wants_json {
        print(serde_json::json!({ "version": VERSION, "commit": COMMIT, "built": BUILT }))
    } else {
        print(format_args!("Depsilo {VERSION} (commit: {COMMIT}, built: {BUILT})"))
    })
}
