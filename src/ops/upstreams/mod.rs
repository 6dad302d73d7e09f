//! Which upstreams are in force: those configured, those stored, and the defaults that fill the gaps.

mod editing;

pub use editing::{UpstreamFields, add, change, check, list, remove, store};

use super::{App, adopt};
use crate::clock;
use crate::config::{Config, Secret, UpstreamConfig, UpstreamSource};
use crate::database::Sql;
use crate::ecosystems::{self, Place};
use crate::problem::Result;
use crate::sync::Lock;
use rusqlite::Row;

pub(super) const MIGRATIONS: &[&str] = &["CREATE TABLE upstreams (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    repository    TEXT NOT NULL,
    name          TEXT NOT NULL,
    url           TEXT NOT NULL,
    priority      INTEGER NOT NULL DEFAULT 0,
    proxy         TEXT,
    username      TEXT,
    password      TEXT,
    token         TEXT,
    allowed_hosts TEXT NOT NULL DEFAULT '', -- separated by spaces
    adopted       INTEGER NOT NULL,
    created_at    INTEGER NOT NULL,
    updated_at    INTEGER NOT NULL,
    UNIQUE (repository, name)
)"];

const PYTORCH_PRESET: &str = "pytorch";

/// Hands the engine the upstreams that are in force now.
pub fn apply(app: &App) -> Result<()> {
    // Of two changes at once, the one applied last must have been read last.
    static APPLYING: Lock<()> = Lock::new(());
    let _turn = APPLYING.lock();
    app.engine.set_upstreams(in_force(app, stored(app)?)?, &app.store.imported_layouts()?);
    Ok(())
}

fn in_force(app: &App, stored: Vec<UpstreamConfig>) -> Result<Vec<UpstreamConfig>> {
    let config = app.config.get();
    let (adopted, added): (Vec<_>, Vec<_>) =
        stored.into_iter().partition(|upstream| matches!(upstream.source, UpstreamSource::Adopted(_)));
    let mut upstreams = [config.upstreams.clone(), added].concat();
    let mut inherited = super::parent::upstreams(app)?;
    inherited.retain(|parent| upstreams.iter().all(|chosen| chosen.repository != parent.repository));
    upstreams.extend(inherited);
    if config.server.default_upstreams && !config.parent.is_set() {
        let is_set = |default: &UpstreamConfig| {
            upstreams.iter().any(|chosen| chosen.repository == default.repository || is_main_of(chosen, default))
        };
        let defaults: Vec<_> =
            adopted.into_iter().chain(built_in(&config)).filter(|default| !is_set(default)).collect();
        upstreams.extend(defaults);
    }
    Ok(upstreams)
}

/// Someone who has set an ecosystem's upstream does not expect defaults under paths of their own beside it.
/// A companion, such as Go's checksum database, stays: it supplies no packages, and without it clients go past this
/// server to the same host.
fn is_main_of(chosen: &UpstreamConfig, default: &UpstreamConfig) -> bool {
    let place = Place { name: default.repository.split_once('/').unwrap_or_default().1.into(), ..Place::default() };
    let is_companion = ecosystems::named(default.ecosystem()).is_ok_and(|ecosystem| ecosystem.is_companion(&place));
    chosen.repository == default.ecosystem() && default.mounts.is_empty() && !is_companion
}

/// Stores what this machine's own tools use, for each ecosystem that has no upstream. `port` is this server's.
pub fn adopt_missing(app: &App, port: u16) -> Result<()> {
    let config = app.config.get();
    if !config.server.default_upstreams || config.server.offline || config.parent.is_set() {
        return Ok(());
    }
    let repositories = app.engine.repositories();
    let found = adopt::find(|ecosystem| repositories.lacks_upstream(ecosystem), &config, port);
    app.database.write(|sql| {
        let insert = "INSERT OR IGNORE INTO upstreams (repository, name, url, adopted, created_at, updated_at) VALUES (?1, ?2, ?3, 1, ?4, ?4)";
        found.iter().try_for_each(|found| sql.run(insert, (&found.repository, &found.name, found.url.as_str(), clock::now())).map(drop))
    })?;
    apply(app)
}

fn stored(app: &App) -> Result<Vec<UpstreamConfig>> {
    let read = |row: &Row| {
        let (id, repository, name, url): (i64, String, String, String) =
            (row.get("id")?, row.get("repository")?, row.get("name")?, row.get("url")?);
        let Ok(upstream) = UpstreamConfig::new(&repository, &name, &url) else { return Ok(None) };
        let secret = |column| row.get::<_, Option<String>>(column).map(|text| text.map(Secret::new));
        Ok(Some(UpstreamConfig {
            priority: row.get("priority")?,
            proxy: secret("proxy")?,
            username: row.get("username")?,
            password: secret("password")?,
            token: secret("token")?,
            allowed_hosts: row.get::<_, String>("allowed_hosts")?.split_whitespace().map(Into::into).collect(),
            source: if row.get("adopted")? { UpstreamSource::Adopted(id) } else { UpstreamSource::Api(id) },
            ..upstream
        }))
    };
    Ok(app
        .database
        .read(|sql| sql.rows("SELECT * FROM upstreams ORDER BY id", [], read))?
        .into_iter()
        .flatten()
        .collect())
}

fn built_in(config: &Config) -> Vec<UpstreamConfig> {
    let at = |repository: &str, url: &str| {
        let upstream = UpstreamConfig::new(repository, "", url).expect("built-in addresses are URLs");
        UpstreamConfig { source: UpstreamSource::BuiltIn, ..upstream }
    };
    let public = ecosystems::ALL.iter().flat_map(|ecosystem| ecosystem.about().default_upstreams);
    let mut upstreams: Vec<_> = public.map(|(repository, url)| at(repository, url)).collect();
    let presets = &config.extra_index_presets;
    if presets.enabled && !presets.disabled.iter().any(|name| name == PYTORCH_PRESET) {
        let pytorch = at(&format!("pypi/{PYTORCH_PRESET}"), "https://download.pytorch.org/whl");
        upstreams.push(UpstreamConfig {
            mounts: vec!["pypi-torch".into()],
            simple_path: Some("{channel}".into()),
            ..pytorch
        });
    }
    upstreams
}
