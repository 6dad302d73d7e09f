//! `depsilo activate`: the variables that point one shell's package managers at the server.

use super::remote::Remote;
use super::{Arguments, Command, print};
use crate::config::BaseUrl;
use crate::ecosystems::{self, Ecosystem};
use crate::json::json;
use crate::ops::prompts::{main_setup, main_url};
use crate::problem::{Problem, Result};
use serde_json::{Map, Value};
use std::process::ExitCode;

pub const COMMAND: Command = Command {
    name: "activate",
    summary: "Print the variables that point this shell's package managers at Depsilo",
    usage: "[OPTIONS]

  -s, --shell SHELL  bash (default), zsh, sh or fish
  -e, --eco NAMES    Only these ecosystems, separated by commas
  -j, --json         Print JSON

Use it as: eval \"$(depsilo activate)\"   or   depsilo activate --shell fish | source",
    run,
};

/// Addresses for scripts to use, where a client has no variable that replaces its registry: ecosystem, name, value.
const ADDRESSES: &[(&str, &str, &str)] = &[
    ("cargo", "CARGO_REGISTRIES_DEPSILO_INDEX", "sparse+URL/"),
    ("apt", "DEPSILO_APT_MIRROR", "URL"),
    ("maven", "MAVEN_MIRROR_URL", "URL/"),
    ("conda", "CONDA_CHANNEL_DEPSILO", "URL/"),
];

fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let shell = arguments.value(["-s", "--shell"])?.unwrap_or("bash".into());
    let (command, separator) = match shell.rsplit('/').next().unwrap_or_default().to_ascii_lowercase().as_str() {
        "bash" | "zsh" | "sh" => ("export", '='),
        "fish" => ("set -gx", ' '),
        _ => return Err(Problem::bad_request(format_args!("unknown shell {shell:?}; use bash, zsh, sh or fish"))),
    };
    let chosen = ecosystems::listed(&arguments.values(["-e", "--eco"])?.join(","))?;
    let (wants_json, url) = (arguments.json, Remote::anonymous(None)?.url);
    arguments.finish()?;

    let mut variables = vec![("DEPSILO_URL".to_owned(), url.as_str().to_owned())];
    variables.extend(chosen.iter().flat_map(|ecosystem| variables_of(*ecosystem, &url)));
    if wants_json {
        let variables: Map<_, _> = variables.into_iter().map(|(name, value)| (name, Value::from(value))).collect();
        return Ok(print(json!({ "ok": true, "variables": variables })));
    }
    let lines: Vec<_> = variables.iter().map(|(name, value)| format!("{command} {name}{separator}'{value}'")).collect();
    Ok(print(lines.join("\n")))
}

fn variables_of(ecosystem: Ecosystem, server: &BaseUrl) -> Vec<(String, String)> {
    let exports = main_setup(ecosystem, server).env.unwrap_or_default();
    let exports = exports.lines().filter_map(|line| line.strip_prefix("export ")?.split_once('='));
    let addresses = ADDRESSES.iter().filter(|(name, ..)| *name == ecosystem.about().name);
    exports
        .map(|(name, value)| (name.into(), value.trim_matches(['"', '\'']).into()))
        .chain(addresses.map(|(_, name, value)| (name.to_string(), value.replace("URL", &main_url(ecosystem, server)))))
        .collect()
}
