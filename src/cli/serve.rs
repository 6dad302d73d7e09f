//! `depsilo serve`: builds the parts, joins them, and drains on a signal.

use super::{Arguments, Command};
use crate::config::{Config, Override, Source, UpstreamSource};
use crate::http::{Certificate, Https, Listener};
use crate::ops::{self, App};
use crate::problem::{Context, Problem, Result};
use crate::server::Server;
use crate::{VERSION, api, ecosystems, sys};
use std::net::{SocketAddr, ToSocketAddrs};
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
      --parent URL         Another Depsilo, as the upstream of every repository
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
    let config = app.config.get();
    let listener = listen(&config.server.host, config.server.port)?;
    let address = listener.address;
    ops::upstreams::adopt_missing(&app, address.port())?;
    let first_run = ops::first_run::prepare(&app)?;
    api::on_box::listen(&app, address.port())?;
    app.start_upkeep()?;
    app.start_recovery()?;
    app.store.start_uploads()?;
    ops::peer::start(&app)?;
    let https = listen_for_https(&config, address)?;
    let serving = listener.serve(Arc::new(Server(app.clone())))?;
    let secure = https.as_ref().map(|https| format!("Listening on https://{}\n", https.address)).unwrap_or_default();
    eprintln!("{}{first_run}{secure}Listening on http://{address}", summary(&app));

    sys::wait_for_stop_signal();
    log::info!("stopping once the requests in progress are answered");
    let deadline = Instant::now() + DRAIN_TIME;
    serving.drain(deadline);
    https.inspect(|https| https.drain(&serving, deadline));
    app.engine.drain(deadline);
    app.store.drain_uploads(deadline);
    app.write_activity()?;
    app.keep_copies()?;
    Ok(ExitCode::SUCCESS)
}

fn read_config(mut arguments: Arguments) -> Result<Config> {
    let offline = Override { key: "server.offline".into(), text: "true".into(), source: Source::Flag("--offline") };
    let flags = [
        arguments.setting(["-p", "--port"], "--port", "server.port")?,
        arguments.setting("--host", "--host", "server.host")?,
        arguments.setting("--log-level", "--log-level", "server.log_level")?,
        arguments.setting("--parent", "--parent", "parent.url")?,
        arguments.flag("--offline").then_some(offline),
    ];
    let upstreams = arguments.values("--upstream")?;
    let mut config = arguments.config(&flags.into_iter().flatten().collect::<Vec<_>>())?;
    config.replace_upstreams("--upstream", upstreams.iter().map(String::as_str), &ecosystems::names())?;
    arguments.finish().map(|()| config)
}

fn listen_for_https(config: &Config, plain: SocketAddr) -> Result<Option<Https>> {
    let files = match (config.tls.cert_file.clone(), config.tls.key_file.clone()) {
        (Some(chain), Some(key)) => [chain, key],
        (None, None) => return Ok(None),
        _ => return Err(Problem::bad_request("HTTPS needs both `tls.cert_file` and `tls.key_file`")),
    };
    let certificate = Certificate::read(files, crate::upstream::crypto_provider())?;
    let listener = listen(config.tls.host.as_ref().unwrap_or(&config.server.host), config.tls.port)?;
    Ok(Some(listener.serve_https(certificate, plain)?))
}

fn listen(host: &str, port: u16) -> Result<Listener> {
    let host = host.trim_matches(['[', ']']);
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
            text += &format!("  {:<23} {}{source}\n", format!("/{}", repository.mounts[0]), upstream.root);
        }
        if repositories.lacks_upstream(&repository.name) && repository.place.name.is_empty() {
            text += &format!("  {:<23} no upstream: {}\n", format!("/{}", repository.mounts[0]), repository.remedy());
        }
    }
    text
}
