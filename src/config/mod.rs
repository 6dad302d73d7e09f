//! Settings and their defaults. A flag beats the environment, which beats the config file.

mod load;
mod nodes;
mod registries;
mod supply_chain;
mod upstreams;
mod values;
mod webhooks;

pub use load::{Override, Source, flatten_settings, state_directory};
pub use nodes::{Peer, Storage, StorageType, Tls};
pub use supply_chain::{Blocklist, Mode, Moment, SupplyChain, Undated};
pub use upstreams::{UpstreamConfig, UpstreamSource, check_path};
pub use values::{BaseUrl, Network, Secret, Span};
pub use webhooks::{Events, WebhookSettings};

use crate::clock::{DAY, MINUTE};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

pub const DEFAULT_PORT: u16 = 23333;
const GIB: f64 = (1u64 << 30) as f64;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(skip_serializing)]
    config_version: Option<u32>,
    pub server: Server,
    pub database: Database,
    pub storage: Storage,
    pub tls: Tls,
    pub parent: Peer,
    pub follow: Peer,
    pub cache: Cache,
    pub auth: Auth,
    pub access_log: AccessLog,
    pub supply_chain: SupplyChain,
    pub extra_index_presets: ExtraIndexPresets,
    #[serde(skip_serializing)]
    extra_indexes: Vec<upstreams::ExtraIndex>,
    #[serde(skip_serializing)]
    pub webhooks: Vec<WebhookSettings>,

    /// From every section, variable and flag that names one.
    #[serde(skip)]
    pub upstreams: Vec<UpstreamConfig>,
    #[serde(skip)]
    pub state_directory: PathBuf,
    /// The config file, which need not exist.
    #[serde(skip)]
    pub path: PathBuf,
    /// Where each setting that is not at its default came from, by dotted key.
    #[serde(skip)]
    pub sources: BTreeMap<String, Source>,
    /// What the environment and flags set.
    #[serde(skip)]
    pub overrides: Vec<Override>,
    /// The config file as it was read.
    #[serde(skip)]
    text: String,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub host: String,
    pub port: u16,
    pub log_level: LogLevel,
    /// The address that clients use, where it differs from the `Host` that they send.
    pub external_url: Option<BaseUrl>,
    /// Front ends whose `X-Forwarded-*` headers are believed.
    pub trusted_proxies: Vec<Network>,
    /// Whether an ecosystem with no configured upstream gets one.
    pub default_upstreams: bool,
    /// No outbound connection at all.
    pub offline: bool,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            host: "127.0.0.1".into(),
            port: DEFAULT_PORT,
            log_level: LogLevel::Info,
            external_url: None,
            trusted_proxies: Vec::new(),
            default_upstreams: true,
            offline: false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    #[serde(alias = "DEBUG")]
    Debug,
    #[serde(alias = "INFO")]
    Info,
    #[serde(alias = "WARN", alias = "warning")]
    Warn,
    #[serde(alias = "ERROR")]
    Error,
}

impl LogLevel {
    pub fn apply(self) {
        log::set_max_level(match self {
            Self::Debug => log::LevelFilter::Debug,
            Self::Info => log::LevelFilter::Info,
            Self::Warn => log::LevelFilter::Warn,
            Self::Error => log::LevelFilter::Error,
        });
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Database {
    driver: Driver,
    dsn: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Driver {
    #[default]
    Sqlite,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cache {
    pub max_size_gb: f64,
    /// Eviction starts at this percentage of the maximum size.
    pub lru_threshold: u8,
    /// Eviction also keeps this much of the disk free.
    pub min_free_gb: f64,
    /// How long an index or a replaceable file is served before the upstream is asked again.
    pub ttl_index: Span,
}

impl Default for Cache {
    fn default() -> Self {
        Self { max_size_gb: 20.0, lru_threshold: 90, min_free_gb: 1.0, ttl_index: Span(5 * MINUTE) }
    }
}

impl Cache {
    pub fn max_bytes(&self) -> u64 {
        (self.max_size_gb * GIB) as u64
    }

    pub fn min_free_bytes(&self) -> u64 {
        (self.min_free_gb * GIB) as u64
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Auth {
    /// How long a login lasts.
    pub token_ttl: Span,
    /// Whether package requests need a token.
    pub require_for_proxy: bool,
}

impl Default for Auth {
    fn default() -> Self {
        Self { token_ttl: Span(7 * DAY), require_for_proxy: false }
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct AccessLog {
    /// 0 keeps rows until `max_rows` is reached.
    pub retention_days: u32,
    /// 0 keeps the five-minute totals for ever.
    pub rollup_retention_days: u32,
    pub max_rows: u32,
}

impl Default for AccessLog {
    fn default() -> Self {
        Self { retention_days: 7, rollup_retention_days: 365, max_rows: 1_000_000 }
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExtraIndexPresets {
    pub enabled: bool,
    pub disabled: Vec<String>,
}

impl Default for ExtraIndexPresets {
    fn default() -> Self {
        Self { enabled: true, disabled: Vec::new() }
    }
}

impl Config {
    /// The database of what people decided. The others lie beside it.
    pub fn database_path(&self) -> PathBuf {
        self.database.dsn.clone().unwrap_or_else(|| self.state_directory.join("data/depsilo.db"))
    }

    pub fn cache_path(&self) -> PathBuf {
        self.storage.path.clone().unwrap_or_else(|| self.state_directory.join("data/cache"))
    }

    /// The limits that types do not express, as the dotted key at fault and what it must be.
    fn check(&self) -> Result<(), (&'static str, &'static str)> {
        let rules = [
            (self.config_version.unwrap_or(1) <= 1, "config_version", "must be 1; this file is for a newer Depsilo"),
            (self.cache.max_size_gb > 0.0, "cache.max_size_gb", "must be above 0"),
            (self.auth.token_ttl.0 >= MINUTE, "auth.token_ttl", "must be a minute or more"),
            (self.parent.interval.0 > 0, "parent.interval", "must be a second or more"),
            (self.follow.interval.0 > 0, "follow.interval", "must be a second or more"),
            (self.cache.min_free_gb >= 0.0, "cache.min_free_gb", "must be 0 or more"),
            ((1..=100).contains(&self.cache.lru_threshold), "cache.lru_threshold", "must be from 1 to 100"),
        ];
        rules.into_iter().try_for_each(|(holds, key, rule)| if holds { Ok(()) } else { Err((key, rule)) })
    }
}
