//! Depsilo: a caching, policy-enforcing mirror for package managers. docs/architecture.md has the map.
#![deny(unsafe_code)]

mod accounts;
mod activity;
mod agent_files;
mod api;
mod bundle;
mod cli;
mod clock;
mod config;
mod database;
mod digest;
mod ecosystems;
#[cfg(test)]
mod fuzz;
mod http;
mod json;
mod lockfile;
mod mcp;
mod ops;
mod policy;
mod problem;
mod projects;
mod proxy;
mod server;
mod sorting;
mod store;
mod sync;
mod sys;
mod text;
mod upstream;
mod version;
mod web;
mod webhooks;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Set by the release script.
const COMMIT: &str = or_unknown(option_env!("DEPSILO_COMMIT"));
const BUILT: &str = or_unknown(option_env!("DEPSILO_BUILT"));

const fn or_unknown(stamp: Option<&'static str>) -> &'static str {
    if let Some(stamp) = stamp { stamp } else { "unknown" }
}

fn main() -> std::process::ExitCode {
    cli::main()
}
