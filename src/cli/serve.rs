//! `depsilo serve`: builds the parts, joins them, and drains on a signal.

use super::{Arguments, Command};
use crate::config::{Config, Override, Source, UpstreamSource};
use crate::http::Listener;
use crate::ops::{self, App};
use crate::problem::{Context, Problem, Result};
use crate::server::Server;
use crate::{VERSION, api, ecosystems, sys};
use std::net::ToSocketAddrs;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub const COMMAND: Command = Command {
    name: "serve",
    summary: "Run the server",
    usage: "[OPTIONS]

  -p, --port PORT          Port to listen on (default 23333)
      --host HOST          Address to listen on (default 127.0.0.1; 0.0.0.0 for the whole network)
  -c, --config FILE        Config file (default: config.toml in the state directory)
      --log-level LEVEL    debug, info, warn or error (default info)
      --upstream NAME=URL  An upstream for an ecosystem, or for ECOSYSTEM/REPOSITORY; repeatable
      --offline            Make no outbound connection, and serve only what is held

State is kept in DEPSILO_STATE_DIR (default ~/.depsilo).",
    run,
};

const DRAIN_TIME: Duration = Duration::from_secs(10);

fn run(arguments: Arguments) -> Result<ExitCode> {
    sys::reserve_signals();
    sys::tune_allocator();
    let config = read_config(arguments)?;
    // Libraries stay silent: their debug lines can hold credentials.
    let logger = simple_logger::SimpleLogger::new()
        .with_level(log::LevelFilter::Off)
        .with_module_level("depsilo", log::LevelFilter::Debug);
    logger.init().map_err(Problem::internal)?;
    config.server.log_level.apply();
    config.warnings.iter().for_each(|warning| log::warn!("{warning}"));

    let app = App::open(config)?;
    let listener = listen(&app.config.get())?;
    let address = listener.address;
    ops::upstreams::adopt_missing(&app, address.port())?;
    let first_run = ops::first_run::prepare(&app)?;
    api::on_box::listen(&app, address.port())?;
    app.start_upkeep()?;
    app.release_memory();
    let serving = listener.serve(Arc::new(Server(app.clone())))?;
    eprintln!("{}{first_run}Listening on http://{address}", summary(&app));

    sys::wait_for_stop_signal();
    log::info!("stopping once the requests in progress are answered");
    let deadline = Instant::now() + DRAIN_TIME;
    serving.drain(deadline);
    app.engine.drain(deadline);
    app.write_activity()?;
    Ok(ExitCode::SUCCESS)
}

fn read_config(mut arguments: Arguments) -> Result<Config> {
    let offline = Override { key: "server.offline".into(), text: "true".into(), source: Source::Flag("--offline") };
    let flags = [
        arguments.setting(["-p", "--port"], "--port", "server.port")?,
        arguments.setting("--host", "--host", "server.host")?,
        arguments.setting("--log-level", "--log-level", "server.log_level")?,
        arguments.flag("--offline").then_some(offline),
    ];
    let upstreams = arguments.values("--upstream")?;
    let mut config = arguments.config(&flags.into_iter().flatten().collect::<Vec<_>>())?;
    config.replace_upstreams("--upstream", upstreams.iter().map(String::as_str), &ecosystems::names())?;
    arguments.finish().map(|()| config)
}

fn listen(config: &Config) -> Result<Listener> {
    let (host, port) = (config.server.host.trim_matches(['[', ']']), config.server.port);
    let bind = || Listener::bind((host, port).to_socket_addrs()?.min().ok_or(std::io::ErrorKind::AddrNotAvailable)?);
    bind().context(format_args!("cannot listen on {host}:{port}"))
}

fn summary(app: &App) -> String {
    let config = app.config.get();
    let mut text = format!("Depsilo {VERSION}, with its state in {}\n", config.state_directory.display());
    if config.server.offline {
        return text + "Offline: only what is held is served\n";
    }
    let repositories = app.engine.repositories();
    for repository in repositories.all() {
        for upstream in &repository.upstreams {
            let source = match upstream.config.source {
                UpstreamSource::Adopted(_) => " (adopted from this machine)",
                UpstreamSource::BuiltIn => " (built in)",
                UpstreamSource::Config | UpstreamSource::Api(_) => "",
            };
            text += &format!("  {:<24}{}{source}\n", format!("/{}", repository.mounts[0]), upstream.root);
        }
        if repositories.lacks_upstream(&repository.name) && repository.place.name.is_empty() {
            text += &format!("  {:<24}no upstream: {}\n", format!("/{}", repository.mounts[0]), repository.remedy());
        }
    }
    text
}
