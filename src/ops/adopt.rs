//! Finds the registries that this machine's own tools use, which also picks up a company or regional mirror.

use crate::config::{Config, UpstreamConfig};
use crate::sync::{Lock, in_parallel};
use std::io::{Read, Seek};
use std::net::UdpSocket;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const TOOL_TIMEOUT: Duration = Duration::from_secs(10);

/// Gives repositories and their addresses.
type Finder = fn() -> Vec<(String, String)>;

const FINDERS: &[(&str, Finder)] =
    &[("pypi", pip), ("npm", npm), ("cargo", cargo), ("conda", conda), ("apt", super::apt_sources::archives)];

/// The results hold no credentials, and none is this server itself.
pub(super) fn find(is_missing: impl Fn(&str) -> bool, config: &Config, port: u16) -> Vec<UpstreamConfig> {
    let found = Lock::new(Vec::new());
    let finders = FINDERS.iter().filter(|(ecosystem, _)| is_missing(ecosystem)).collect();
    in_parallel(FINDERS.len(), finders, |(_, finder)| {
        let upstreams =
            finder().into_iter().filter_map(|(repository, url)| UpstreamConfig::new(&repository, "", &url).ok());
        let upstreams: Vec<_> = upstreams.filter(|upstream| !is_this_server(upstream, config, port)).collect();
        found.lock().extend(upstreams);
    });
    std::mem::take(&mut found.lock())
}

fn is_this_server(upstream: &UpstreamConfig, config: &Config, port: u16) -> bool {
    let url = &upstream.url;
    // Only an address of this machine can be bound.
    let is_here = || {
        url.socket_addrs(|| None).unwrap_or_default().iter().any(|address| UdpSocket::bind((address.ip(), 0)).is_ok())
    };
    config.server.external_url.as_ref().is_some_and(|own| url.as_str().starts_with(&format!("{}/", own.as_str())))
        || (url.port_or_known_default() == Some(port) && is_here())
}

fn npm() -> Vec<(String, String)> {
    output("npm", &["config", "get", "registry"]).map(|url| ("npm".into(), url)).into_iter().collect()
}

fn pip() -> Vec<(String, String)> {
    let of = |pip| {
        let configured =
            ["install.index-url", "global.index-url"].into_iter().find_map(|key| output(pip, &["config", "get", key]));
        // With nothing configured, only the help text names pip's own default.
        let default = || {
            let help = output(pip, &["install", "--help"])?;
            let (_, after) = help.split_once("--index-url")?.1.split_once("(default")?;
            Some(after.split(')').next()?.split_whitespace().collect())
        };
        configured.or_else(default)
    };
    let from_environment = std::env::var("PIP_INDEX_URL").ok().filter(|url| !url.is_empty());
    from_environment
        .or_else(|| ["pip", "pip3"].into_iter().find_map(of))
        .map(|url| ("pypi".into(), url))
        .into_iter()
        .collect()
}

fn cargo() -> Vec<(String, String)> {
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let Some(home) = home else { return Vec::new() };
    let replacement = |file| {
        let config: serde_json::Value = toml::from_str(&std::fs::read_to_string(home.join(file)).ok()?).ok()?;
        let name = config["source"]["crates-io"]["replace-with"].as_str()?;
        let index = config["source"][name]["registry"].as_str().or(config["registries"][name]["index"].as_str())?;
        index.strip_prefix("sparse+").map(String::from)
    };
    // cargo keeps a sparse index in a folder named HOST-HASH. The default registry's is the one that says `crates`.
    let used_before = || {
        let folders = std::fs::read_dir(home.join("registry/index")).ok()?.flatten();
        let sparse =
            folders.filter(|folder| folder.path().join("config.json").exists() && !folder.path().join(".git").exists());
        let hosts = sparse.filter_map(|folder| Some(folder.file_name().to_str()?.rsplit_once('-')?.0.to_owned()));
        hosts.max_by_key(|host| host.contains("crates")).map(|host| format!("https://{host}/"))
    };
    let url = ["config.toml", "config"].into_iter().find_map(replacement).or_else(used_before);
    url.map(|url| ("cargo".into(), url)).into_iter().collect()
}

/// Named channels lie below the alias. Those that `defaults` stands for lie elsewhere, and only some may use them.
fn conda() -> Vec<(String, String)> {
    let of = |(tool, verb): (&str, &[&str])| {
        let setting = |name| output(tool, &[&["config"], verb, &[name]].concat());
        // `/t/` stands before a token.
        let urls = |text: String| -> Vec<_> {
            text.split_whitespace()
                .filter(|word| word.contains("://") && !word.contains("/t/"))
                .map(String::from)
                .collect()
        };
        let mut found = vec![("conda".to_owned(), urls(setting("channel_alias")?).pop()?)];
        if setting("channels").is_some_and(|channels| channels.split_whitespace().any(|name| name == "defaults")) {
            let named =
                |url: String| Some((format!("conda/pkgs/{}", url.trim_end_matches('/').rsplit('/').next()?), url));
            found.extend(setting("default_channels").into_iter().flat_map(urls).filter_map(named));
        }
        Some(found)
    };
    let tools: [(_, &[_]); 3] =
        [("micromamba", &["list", "--all"]), ("mamba", &["list", "--all"]), ("conda", &["--show"])];
    tools.into_iter().find_map(of).unwrap_or_default()
}

/// What a tool prints, if it is installed and succeeds in time.
pub(super) fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let mut printed = tempfile::tempfile().ok()?;
    // From the root, no project's own settings apply.
    let mut command = Command::new(program);
    command.args(arguments).current_dir("/").env("COLUMNS", "400").stdin(Stdio::null()).stderr(Stdio::null());
    let mut child = command.stdout(printed.try_clone().ok()?).spawn().ok()?;
    let started = Instant::now();
    while child.try_wait().ok()?.is_none() {
        if started.elapsed() > TOOL_TIMEOUT {
            child.kill().ok()?;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let mut text = String::new();
    printed.rewind().and_then(|()| printed.read_to_string(&mut text)).ok()?;
    child.wait().ok()?.success().then(|| text.trim().into())
}
