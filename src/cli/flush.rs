//! `depsilo flush`

use super::remote::Remote;
use super::{Arguments, Command, print};
use crate::problem::Result;
use crate::text::size;
use std::process::ExitCode;

pub const COMMAND: Command = Command {
    name: "flush",
    summary: "Clean up the cache now",
    usage: "[--json]

Asks the server at DEPSILO_URL to run its cleanup. DEPSILO_TOKEN must be a readwrite token.
Expired indexes go, so they cannot be served in an upstream outage until they have been fetched again.
Pinned entries stay, and an offline server loses nothing.",
    run,
};

fn run(arguments: Arguments) -> Result<ExitCode> {
    let wants_json = arguments.json;
    arguments.finish()?;
    let cleanup = Remote::from_environment()?.send("POST", "/api/v1/admin/cache/cleanup", None)?;
    let (deleted, freed) = (&cleanup["deleted"], size(cleanup["reclaimed_bytes"].as_u64().unwrap_or(0)));
    let message = format!("Removed {deleted} {} and freed {freed}", if deleted == 1 { "entry" } else { "entries" });
    Ok(if wants_json {
        print(serde_json::json!({ "ok": true, "message": message, "deleted": deleted }))
    } else {
        print(message)
    })
}
