//! `depsilo init-agent`

use super::remote::Remote;
use super::{Arguments, Command, complain, exit_code, print};
use crate::agent_files::{self, Action, Format, Outcome};
use crate::ops::prompts;
use crate::problem::{Problem, Result};
use std::process::ExitCode;
use std::time::Duration;

pub const COMMAND: Command = Command {
    name: "init-agent",
    summary: "Tell a project's coding agents to use Depsilo",
    usage: "[OPTIONS]

      --format FORMAT  auto (default), claudemd, agentsmd, cursorrules or all
      --out DIRECTORY  The project (default: the current directory)
      --endpoint URL   The server (default: DEPSILO_URL)
      --dry-run        Write nothing, and show the diff
  -j, --json           Print JSON

Only the block between <!-- depsilo:start --> and <!-- depsilo:end --> is changed.",
    run,
};

/// The built-in prompt is as good as an old server's, so a slow server is not worth a wait.
const PATIENCE: Duration = Duration::from_secs(2);

fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let format = arguments.value("--format")?.map_or(Ok(Format::Auto), |name| name.parse());
    let format = format.map_err(Problem::bad_request)?;
    let directory = arguments.value("--out")?.unwrap_or(".".into());
    let remote = Remote::anonymous(arguments.value("--endpoint")?)?.within(PATIENCE);
    let (wants_json, dry_run, endpoint) = (arguments.json, arguments.flag("--dry-run"), remote.url.as_str());
    arguments.finish()?;

    let (source, prompt) = match servers_prompt(&remote) {
        Ok(prompt) => ("server", prompt),
        Err(problem) => {
            complain(&format_args!("using the built-in prompt: {problem}"));
            ("embedded", prompts::agent(&remote.url))
        }
    };
    let results =
        agent_files::install(directory.as_ref(), format, endpoint, &prompt, dry_run).map_err(Problem::bad_request)?;
    let ok = results.iter().all(|outcome| outcome.action != Action::Error);
    if wants_json {
        print(serde_json::json!({
            "ok": ok, "endpoint": endpoint, "dry_run": dry_run, "source": source, "results": results,
        }));
    } else {
        print(results.iter().map(describe).collect::<Vec<_>>().join("\n"));
    }
    Ok(exit_code(ok))
}

fn servers_prompt(remote: &Remote) -> Result<String> {
    match remote.exchange("GET", "/api/v1/agent-prompt", None)? {
        (200, text) => agent_files::check_prompt(&text).map(String::from).map_err(Problem::malformed),
        (status, _) => Err(Problem::malformed(format_args!("the server answered {status}"))),
    }
}

fn describe(outcome: &Outcome) -> String {
    let note = outcome.message.as_ref().map(|message| format!(" ({message})")).unwrap_or_default();
    let diff = outcome.diff.as_ref().map(|diff| format!("\n{diff}")).unwrap_or_default();
    format!("{:<13}{}{note}{diff}", <&str>::from(outcome.action), outcome.path)
}
