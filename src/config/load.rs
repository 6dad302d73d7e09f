//! Builds the settings from the file, the environment and flags, with errors that name the place and the key.

use super::registries::{Docker, place_registries};
use super::upstreams::{Entry, Section};
use super::{Config, UpstreamConfig};
use crate::json::from_text;
use crate::problem::{Context, Problem, Result};
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde_json::Value;
use std::ops::Range;
use std::path::{Path, PathBuf};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// Keys of the original Depsilo that have no meaning here. `*` stands for any section.
const UNUSED_KEYS: &[&str] = &[
    "cache.ttl_blob",
    "auth.enabled",
    "auth.jwt_secret",
    "policy",
    "access_log.rollup_enabled",
    "access_log.batch_size",
    "access_log.batch_interval",
    "access_log.backfill_on_start",
    "upstream_updates",
    "security",
    "compile_cache",
    "supply_chain.tamper_detection.immutable_threshold_seconds",
    "extra_indexes.kind",
    "*.upstreams.probe_mode",
    "*.upstreams.probe_interval",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    File,
    /// Changed through the admin API. Its text is JSON.
    Stored,
    /// With the variable's name.
    Environment(String),
    /// With the flag's name.
    Flag(&'static str),
}

/// A setting given outside the file.
#[derive(Clone)]
pub struct Override {
    pub key: String,
    pub text: String,
    pub source: Source,
}

pub fn state_directory() -> Result<PathBuf> {
    let named = std::env::var_os("DEPSILO_STATE_DIR").filter(|path| !path.is_empty()).map(PathBuf::from);
    let directory = named.or_else(|| Some(std::env::home_dir()?.join(".depsilo")));
    Ok(std::path::absolute(
        directory.ok_or(Problem::bad_request("there is no home directory; set DEPSILO_STATE_DIR"))?,
    )?)
}

impl Config {
    /// Reads `file`, which must exist, else `DEPSILO_CONFIG` or the state directory's `config.toml`, which need not.
    pub fn load(file: Option<PathBuf>, flags: &[Override], ecosystems: &[&str]) -> Result<Self> {
        let state_directory = state_directory()?;
        let must_exist = file.is_some();
        let path =
            file.or_else(|| std::env::var_os("DEPSILO_CONFIG").filter(|path| !path.is_empty()).map(PathBuf::from));
        let path = path.unwrap_or_else(|| state_directory.join("config.toml"));
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound && !must_exist => String::new(),
            read => read.context(format_args!("cannot read {}", path.display()))?,
        };
        let overrides = [from_environment(ecosystems), flags.to_vec()].concat();
        let mut config = Self { state_directory, ..Self::parse(&path, &text, &overrides, ecosystems)? };
        let listed = std::env::var("DEPSILO_UPSTREAMS").unwrap_or_default();
        config.replace_upstreams("DEPSILO_UPSTREAMS", listed.split([',', '\n']), ecosystems)?;
        Ok(config)
    }

    /// Takes `NAME=URL` pairs, which replace the upstreams configured so far for the repositories that they name.
    pub fn replace_upstreams<'a>(
        &mut self,
        source: &str,
        pairs: impl Iterator<Item = &'a str>,
        ecosystems: &[&str],
    ) -> Result<()> {
        let pairs = pairs.filter(|pair| !pair.trim().is_empty());
        let named: Result<Vec<_>, _> = pairs.map(|pair| UpstreamConfig::parse(pair, ecosystems)).collect();
        let named = named.map_err(Problem::bad_request).context(source)?;
        self.upstreams.retain(|old| named.iter().all(|new| new.repository != old.repository));
        self.upstreams.extend(named);
        Ok(())
    }

    pub fn parse(path: &Path, text: &str, overrides: &[Override], ecosystems: &[&str]) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let mut file = File { path, text, keys: Vec::new(), ecosystems };
        let mut table = DeTable::parse(text).map_err(|error| file.problem(error.span(), error.message()))?.into_inner();
        table.remove("custom");
        let unused = file.take_stock("", &mut table);
        let sections: Vec<_> = ecosystems.iter().filter_map(|name| Some((*name, table.remove(*name)?))).collect();

        let lines: Vec<String> = overrides.iter().map(Override::as_toml).collect::<Result<_>>()?;
        for line in &lines {
            merge(&mut table, DeTable::parse(line).expect("the line has been parsed before").into_inner());
        }
        let mut config: Self = file.read(Spanned::new(0..0, DeValue::Table(table)))?;
        (config.path, config.text, config.overrides) = (path.into(), text.into(), overrides.into());
        config.sources.extend(file.keys.iter().map(|(key, _)| (key.clone(), Source::File)));
        config.sources.extend(overrides.iter().map(|given| (given.key.clone(), given.source.clone())));
        config.warnings = unused.iter().map(|key| format!("{}: `{key}` has no effect here", path.display())).collect();
        config.check().map_err(|(key, rule)| {
            file.problem(file.keys.iter().find(|(known, _)| known == key).map(|(_, span)| span.clone()), rule)
        })?;

        for (ecosystem, section) in sections {
            config.upstreams.extend(file.section(ecosystem, section)?);
        }
        for index in std::mem::take(&mut config.extra_indexes) {
            config.upstreams.extend(file.upstreams(index.upstreams.clone(), |entry| index.upstream(entry))?);
        }
        Ok(config)
    }

    /// Every single-valued setting, by dotted key. Secrets are masked.
    pub fn settings(&self) -> Vec<(String, Value)> {
        flatten_settings(serde_json::to_value(self).unwrap_or_default())
    }

    /// The same file and upstreams, under other overrides.
    pub fn with_overrides(&self, overrides: &[Override], ecosystems: &[&str]) -> Result<Self> {
        let Self { upstreams, state_directory, overrides: own, .. } = self.clone();
        Ok(Self {
            upstreams,
            state_directory,
            overrides: own,
            ..Self::parse(&self.path, &self.text, overrides, ecosystems)?
        })
    }
}

/// The values in nested tables, by dotted key.
pub fn flatten_settings(tables: Value) -> Vec<(String, Value)> {
    fn flatten(key: String, value: Value, settings: &mut Vec<(String, Value)>) {
        match value {
            Value::Object(table) => {
                table.into_iter().for_each(|(name, value)| flatten(join(&key, &name), value, settings))
            }
            value => settings.push((key, value)),
        }
    }
    let mut settings = Vec::new();
    flatten(String::new(), tables, &mut settings);
    settings
}

/// `DEPSILO_SERVER_PORT` for `server.port`, and so on.
fn from_environment(ecosystems: &[&str]) -> Vec<Override> {
    let read = |key: String| {
        let variable = format!("DEPSILO_{}", key.replace('.', "_").to_uppercase());
        let text = std::env::var(&variable).ok().filter(|text| !text.is_empty())?;
        Some(Override { key, text, source: Source::Environment(variable) })
    };
    // These have no default, and so are not among the default settings.
    let ages = ecosystems.iter().map(|name| format!("supply_chain.min_release_age.{name}"));
    Config::default().settings().into_iter().map(|(key, _)| key).chain(ages).filter_map(read).collect()
}

impl Override {
    /// The setting as a line of TOML, checked by itself so that an error names its source.
    fn as_toml(&self) -> Result<String> {
        let default = Config::default().settings().into_iter().find(|(key, _)| *key == self.key);
        let text = self.text.trim();
        let literal = || from_text(&text.to_lowercase()).unwrap_or_else(|_| Value::from(text));
        let value = match default.map(|(_, value)| value) {
            _ if self.source == Source::Stored => from_text(text).unwrap_or_default(),
            Some(Value::Bool(_)) if matches!(text, "0" | "1") => Value::from(text == "1"),
            Some(Value::Bool(_) | Value::Number(_)) => literal(),
            Some(Value::Array(_)) => text.split(',').map(str::trim).collect(),
            _ => text.into(),
        };
        let line = format!("{} = {value}", self.key);
        let fault = match toml::from_str::<Config>(&line) {
            Ok(alone) => alone.check().err().map(|(_, rule)| rule.to_string()),
            Err(error) => Some(without_value(error.message())),
        };
        fault.map_or(Ok(line), |fault| Err(Problem::bad_request(format_args!("{}: {fault}", self.source_name()))))
    }

    /// The variable or flag that gave it, or else its key.
    pub fn source_name(&self) -> &str {
        match &self.source {
            Source::Environment(variable) => variable,
            Source::Flag(flag) => flag,
            Source::File | Source::Stored => &self.key,
        }
    }
}

fn merge<'a>(table: &mut DeTable<'a>, more: DeTable<'a>) {
    for (key, value) in more {
        match (table.get_mut(&key).map(Spanned::get_mut), value.span(), value.into_inner()) {
            (Some(DeValue::Table(old)), _, DeValue::Table(new)) => merge(old, new),
            (_, span, value) => drop(table.insert(key, Spanned::new(span, value))),
        }
    }
}

fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.into() } else { format!("{parent}.{name}") }
}

/// serde repeats a value of the wrong type, and that value may be a secret.
fn without_value(message: &str) -> String {
    match message.rsplit_once(", expected ") {
        Some((_, expected)) if message.starts_with("invalid ") => {
            let plain = [
                ("u8", "a small whole number"),
                ("u16", "a number up to 65535"),
                ("u32", "a whole number"),
                ("f64", "a number"),
            ];
            format!("must be {}", plain.iter().find(|(name, _)| *name == expected).map_or(expected, |(_, words)| words))
        }
        _ => message.into(),
    }
}

struct File<'a> {
    path: &'a Path,
    text: &'a str,
    /// Each dotted key, with the text from its name to the end of its value.
    keys: Vec<(String, Range<usize>)>,
    ecosystems: &'a [&'a str],
}

impl File<'_> {
    /// Notes where each key is, and takes out and returns those that have no use.
    fn take_stock(&mut self, parent: &str, table: &mut DeTable) -> Vec<String> {
        let mut unused = Vec::new();
        for (name, mut value) in std::mem::take(table) {
            let key = join(parent, name.get_ref());
            let in_any_section = key.split_once('.').map(|(_, rest)| format!("*.{rest}")).unwrap_or_default();
            if UNUSED_KEYS.contains(&key.as_str()) || UNUSED_KEYS.contains(&in_any_section.as_str()) {
                unused.push(key);
                continue;
            }
            self.keys.push((key.clone(), name.span().start..value.span().end.max(name.span().end)));
            let children = match value.get_mut() {
                DeValue::Array(items) => items.iter_mut().map(Spanned::get_mut).collect(),
                other => vec![other],
            };
            for child in children {
                if let DeValue::Table(inner) = child {
                    unused.extend(self.take_stock(&key, inner));
                }
            }
            table.insert(name, value);
        }
        unused
    }

    fn read<T: DeserializeOwned>(&self, value: Spanned<DeValue>) -> Result<T> {
        T::deserialize(value.into_deserializer()).map_err(|error| self.problem(error.span(), error.message()))
    }

    fn section(&self, ecosystem: &str, section: Spanned<DeValue>) -> Result<Vec<UpstreamConfig>> {
        let mirrors = |entries| self.upstreams(entries, |entry| entry.into_upstream(ecosystem));
        let repositories = |entries| self.upstreams(entries, |entry| entry.into_repository(ecosystem));
        match (ecosystem, section.get_ref()) {
            ("files", DeValue::Array(_)) => repositories(self.read(section)?),
            ("docker", _) => {
                let Docker { default_registry: default, registries, upstreams } = self.read(section)?;
                let placed =
                    place_registries(repositories(registries)?, default.as_ref().map_or("", |name| name.get_ref()));
                let unknown =
                    || self.problem(default.as_ref().map(Spanned::span), "must be the name or host of a registry");
                Ok([placed.ok_or_else(unknown)?, mirrors(upstreams)?].concat())
            }
            _ => mirrors(self.read::<Section>(section)?.upstreams),
        }
    }

    fn upstreams(
        &self,
        entries: Vec<Spanned<Entry>>,
        build: impl Fn(Entry) -> Result<UpstreamConfig, String>,
    ) -> Result<Vec<UpstreamConfig>> {
        let build = |entry: Spanned<Entry>| {
            let span = entry.span();
            build(entry.into_inner()).map_err(|fault| self.problem(Some(span), &fault))
        };
        entries.into_iter().map(build).collect()
    }

    fn problem(&self, span: Option<Range<usize>>, message: &str) -> Problem {
        let span = span.unwrap_or_default();
        let line = self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1;
        let overlapping = self.keys.iter().filter(|(_, place)| place.start < span.end && span.start < place.end);
        let key = overlapping.max_by_key(|(key, place)| (place.contains(&span.start), key.len())).map(|(key, _)| key);
        let message = match message.strip_prefix("unknown field ") {
            Some(listing) => self.unknown_key(listing, key.is_some_and(|key| !key.contains('.'))),
            None => without_value(message),
        };
        let key = key.map(|key| format!("`{key}`: ")).unwrap_or_default();
        Problem::bad_request(format_args!("{}, line {line}: {key}{message}", self.path.display()))
    }

    /// `listing` has the unknown name and then the known ones, each between backticks.
    fn unknown_key(&self, listing: &str, is_section: bool) -> String {
        let mut names = listing.split('`').skip(1).step_by(2);
        let unknown = names.next().unwrap_or_default().to_lowercase();
        let known = names.chain(self.ecosystems.iter().copied().filter(|_| is_section));
        match known.min_by_key(|name| strsim::damerau_levenshtein(name, &unknown)) {
            Some(nearest) => format!("unknown key; the nearest is `{nearest}`"),
            None => "unknown key".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, overrides: &[Override]) -> Result<Config> {
        Config::parse(Path::new("c.toml"), text, overrides, &["pypi", "npm"])
    }

    #[test]
    fn errors_name_the_file_line_and_key_but_never_the_value() {
        for (text, message) in [
            ("[server]\nprot = 1", "line 2: `server.prot`: unknown key; the nearest is `port`"),
            ("\n[[pipy.upstreams]]", "line 2: `pipy`: unknown key; the nearest is `pypi`"),
            ("[server]\nport = 70000", "line 2: `server.port`: must be a number up to 65535"),
            ("[cache]\n\nlru_threshold = 0", "line 3: `cache.lru_threshold`: must be from 1 to 100"),
            (
                "[[npm.upstreams]]\nurl = 'http://a'\npassword = 271828",
                "line 3: `npm.upstreams.password`: must be a string",
            ),
            (
                "[[npm.upstreams]]\nurl = 'ftp://u:pw@a'",
                "line 1: `npm.upstreams`: the URL must start with http:// or https://",
            ),
            ("[[npm.upstreams]]\nname = 'a'", "line 1: `npm.upstreams`: missing field `url`"),
        ] {
            assert_eq!(parse(text, &[]).err().unwrap().message, format!("c.toml, {message}"));
        }
    }

    #[test]
    fn a_file_from_windows_or_from_the_original_reads_the_same() {
        let text = "\u{feff}[cache]\r\nttl_index = '1m'\r\nttl_blob = '72h'\r\nmax_size_gb = 5\r\n[custom]\r\nx = 1\r\n\
                    [[npm.upstreams]]\r\nurl = 'http://u:p%40@upstream.example/'\r\nprobe_mode = 'active'\r\n";
        let config = parse(text, &[]).unwrap();
        assert_eq!((config.cache.ttl_index.0, config.cache.max_bytes(), config.warnings.len()), (60, 5 << 30, 2));
        assert_eq!(config.upstreams[0].url.as_str(), "http://upstream.example/");
        assert_eq!(config.upstreams[0].password.as_ref().unwrap().expose(), "p@");
    }

    #[test]
    fn an_override_beats_the_file_and_names_itself_when_wrong() {
        let port =
            |text: &str| [Override { key: "server.port".into(), text: text.into(), source: Source::Flag("--port") }];
        let config = parse("[server]\nport = 1\nhost = 'h'", &port("2")).unwrap();
        assert_eq!((config.server.port, config.server.host.as_str()), (2, "h"));
        assert_eq!(parse("", &port("x")).err().unwrap().message, "--port: must be a number up to 65535");
    }

    #[test]
    fn any_text_is_read_or_refused_by_place() {
        let seed = "[server]\nport = 1\n[[npm.upstreams]]\nurl = \"http://a\"\n[[extra_indexes]]\nname = \"x\"\nupstreams = []\n";
        crate::fuzz::text_mutations(&[seed], 300, |text| {
            assert!(parse(text, &[]).err().is_none_or(|problem| problem.message.starts_with("c.toml, line ")));
        });
    }
}
