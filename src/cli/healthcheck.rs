//! `depsilo healthcheck`, for a container image that has no curl.

use super::remote::{self, Remote};
use super::{Arguments, Command, print};
use crate::config::Server;
use crate::problem::{Problem, Result};
use std::process::ExitCode;
use std::time::Duration;

pub const COMMAND: Command = Command {
    name: "healthcheck",
    summary: "Exit 0 if the server on this machine is ready",
    usage: "[OPTIONS]

  -p, --port PORT    The server's port (default: DEPSILO_URL, else the address in the settings)
  -c, --config FILE  Config file
  -j, --json         Print JSON",
    run,
};

const PATIENCE: Duration = Duration::from_secs(4);

fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let port = arguments.setting(["-p", "--port"], "--port", "server.port")?;
    let (wants_json, config) = (arguments.json, arguments.config(port.as_slice())?);
    arguments.finish()?;
    let url = remote::variable("DEPSILO_URL").filter(|_| port.is_none()).unwrap_or_else(|| address(&config.server));
    match Remote::anonymous(Some(url))?.within(PATIENCE).exchange("GET", "/ready", None)? {
        (200, _) => Ok(print(if wants_json { r#"{"ok":true}"# } else { "ready" })),
        (status, _) => Err(Problem::unavailable(format_args!("the server is not ready: /ready answered {status}"))),
    }
}

fn address(server: &Server) -> String {
    match server.host.trim_matches(['[', ']']) {
        "0.0.0.0" => format!("127.0.0.1:{}", server.port),
        "::" => format!("[::1]:{}", server.port),
        host if host.contains(':') => format!("[{host}]:{}", server.port),
        host => format!("{host}:{}", server.port),
    }
}
