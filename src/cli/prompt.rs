//! `depsilo prompt`

use super::remote::Remote;
use super::{Arguments, Command, print};
use crate::ops::prompts;
use crate::problem::Result;
use std::process::ExitCode;

pub const COMMAND: Command = Command {
    name: "prompt",
    summary: "Print a prompt that has a coding agent route a project's builds through Depsilo",
    usage: "[OPTIONS]

      --url URL    The server's address in the prompt (default: DEPSILO_URL)
  -e, --eco NAMES  Only these ecosystems, separated by commas
  -j, --json       Print JSON

The server is not contacted.",
    run,
};

fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let (wants_json, url) = (arguments.json, Remote::anonymous(arguments.value("--url")?)?.url);
    let chosen = crate::ecosystems::listed(&arguments.values(["-e", "--eco"])?.join(","))?;
    arguments.finish()?;
    let prompt = prompts::integration(&url, &chosen);
    Ok(if wants_json {
        print(serde_json::json!({ "ok": true, "url": url, "prompt": prompt }))
    } else {
        print(prompt.trim_end())
    })
}
