//! Upstreams as they are configured, and the sections of the file that name them.

use super::Secret;
use crate::digest::Digest;
use crate::text::is_made_of;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use std::path::PathBuf;
use url::Url;

/// One mirror of one repository.
#[derive(Clone, Debug, PartialEq)]
pub struct UpstreamConfig {
    /// An ecosystem, or `ecosystem/name` for a further repository of it.
    pub repository: String,
    pub name: String,
    /// Holds no credentials.
    pub url: Url,
    /// The lowest number is asked first.
    pub priority: i64,
    pub proxy: Option<Secret>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub token: Option<Secret>,
    /// Private hosts, besides its own, that this upstream may name in links and redirects.
    pub allowed_hosts: Vec<String>,
    /// The paths that the repository is served at, where they are not the usual one.
    pub mounts: Vec<String>,
    /// Where a Python index keeps its project pages, if not under `/simple`.
    pub simple_path: Option<String>,
    pub source: UpstreamSource,
    /// It is the same repository of the Depsilo that `[parent]` names.
    pub is_parent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UpstreamSource {
    /// The config file, the environment or a flag.
    Config,
    /// Added through the admin API, with the id of its row.
    Api(i64),
    /// Taken from this machine's own tools, with the id of its row.
    Adopted(i64),
    BuiltIn,
}

impl UpstreamConfig {
    /// Credentials inside `url` are moved out of it. No error repeats the URL, which may hold them.
    pub fn new(repository: &str, name: &str, url: &str) -> Result<Self, String> {
        let mut url = Url::parse(url.trim()).map_err(|error| format!("the URL cannot be read: {error}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("the URL must start with http:// or https://".into());
        }
        check_path(repository).map_err(|rule| format!("the repository name {rule}"))?;
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let username = Some(decode(url.username())).filter(|name| !name.is_empty());
        let password = url.password().map(decode).map(Secret::new);
        let _ = (url.set_username(""), url.set_password(None));
        Ok(Self {
            repository: repository.into(),
            name: if name.is_empty() { url.authority() } else { name }.into(),
            url,
            priority: 0,
            proxy: None,
            username,
            password,
            token: None,
            allowed_hosts: Vec::new(),
            mounts: Vec::new(),
            simple_path: None,
            source: UpstreamSource::Config,
            is_parent: false,
        })
    }

    /// Reads `NAME=URL`, as `--upstream` and `DEPSILO_UPSTREAMS` give it.
    pub fn parse(text: &str, ecosystems: &[&str]) -> Result<Self, String> {
        let (repository, url) =
            text.split_once('=').filter(|(name, _)| !name.contains("://")).ok_or("must be NAME=URL")?;
        let upstream = Self::new(&repository.trim().trim_end_matches('/').to_ascii_lowercase(), "", url)?;
        if !ecosystems.contains(&upstream.ecosystem()) {
            return Err(format!(
                "`{}` is not an ecosystem; use one of {}",
                upstream.ecosystem(),
                ecosystems.join(", ")
            ));
        }
        Ok(upstream)
    }

    pub fn ecosystem(&self) -> &str {
        self.repository.split_once('/').map_or(&self.repository, |(ecosystem, _)| ecosystem)
    }

    /// That of its row; one with no row has a large number that is the same at every start.
    pub fn id(&self) -> i64 {
        match self.source {
            UpstreamSource::Api(id) | UpstreamSource::Adopted(id) => id,
            UpstreamSource::Config | UpstreamSource::BuiltIn => {
                let name = Digest::of(format!("{} {} {} {}", self.repository, self.name, self.origin(), self.priority));
                ((1 << 40) | (name.short() >> 24)) as i64
            }
        }
    }

    /// Scheme, host and port: what may be shown to anyone.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub fn set_proxy(&mut self, proxy: Option<Secret>) -> Result<(), String> {
        self.proxy = proxy.filter(|proxy| !proxy.expose().is_empty());
        let is_usable = |url: Url| matches!(url.scheme(), "http" | "https");
        if self.proxy.as_ref().is_some_and(|proxy| !Url::parse(proxy.expose()).is_ok_and(is_usable)) {
            return Err("`proxy` must be an http:// or https:// URL".into());
        }
        Ok(())
    }
}

/// Repository names and paths end up in URLs and shell snippets.
pub fn check_path(path: &str) -> Result<(), &'static str> {
    let is_plain =
        |segment: &str| segment.starts_with(|c: char| c.is_ascii_alphanumeric()) && is_made_of(segment, "-._:");
    path.split('/').all(is_plain).then_some(()).ok_or("may hold only letters, digits, `-`, `.` and `_`")
}

/// `[[NAME.upstreams]]`
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    #[serde(default)]
    pub upstreams: Vec<toml::Spanned<Entry>>,
}

/// One upstream as the file gives it. A secret may be written out, or named by a variable or a file.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    #[serde(default)]
    name: String,
    url: String,
    repository: Option<String>,
    #[serde(default)]
    priority: i64,
    proxy: Option<Secret>,
    username: Option<String>,
    password: Option<Secret>,
    password_env: Option<String>,
    password_file: Option<PathBuf>,
    token: Option<Secret>,
    token_env: Option<String>,
    token_file: Option<PathBuf>,
    #[serde(default)]
    allowed_hosts: Vec<String>,
}

impl Entry {
    /// For a section where an entry's name is that of its repository.
    pub fn into_repository(mut self, ecosystem: &str) -> Result<UpstreamConfig, String> {
        if self.name.is_empty() {
            return Err("missing field `name`".into());
        }
        self.repository = Some(std::mem::take(&mut self.name));
        self.into_upstream(ecosystem)
    }

    /// `parent` is the ecosystem or repository whose section holds this entry.
    pub fn into_upstream(self, parent: &str) -> Result<UpstreamConfig, String> {
        let repository = self.repository.map_or(parent.into(), |name| format!("{parent}/{}", name.trim_matches('/')));
        let mut upstream = UpstreamConfig::new(&repository, &self.name, &self.url)?;
        upstream.priority = self.priority;
        upstream.set_proxy(self.proxy)?;
        upstream.username = self.username.or(upstream.username);
        upstream.password = find_secret(self.password, self.password_env, self.password_file)?.or(upstream.password);
        upstream.token = find_secret(self.token, self.token_env, self.token_file)?;
        upstream.allowed_hosts = self.allowed_hosts;
        Ok(upstream)
    }
}

/// A secret that is written out, or else held by the named variable or file.
pub(super) fn find_secret(
    written: Option<Secret>,
    variable: Option<String>,
    file: Option<PathBuf>,
) -> Result<Option<Secret>, String> {
    let text = match (variable, file) {
        (Some(name), _) => std::env::var(&name).map_err(|_| format!("the variable {name} is not set"))?,
        (_, Some(file)) => {
            std::fs::read_to_string(&file).map_err(|error| format!("cannot read {}: {error}", file.display()))?
        }
        (None, None) => return Ok(written),
    };
    Ok(Some(Secret::new(text.trim_start_matches('\u{feff}').trim())))
}

/// `[[extra_indexes]]`: a further Python index, at a path of its own.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExtraIndex {
    name: String,
    path: Option<String>,
    simple_path: Option<String>,
    pub upstreams: Vec<toml::Spanned<Entry>>,
}

impl ExtraIndex {
    pub fn upstream(&self, entry: Entry) -> Result<UpstreamConfig, String> {
        let mut upstream = entry.into_upstream(&format!("pypi/{}", self.name))?;
        let path = self.path.as_ref().unwrap_or(&self.name).trim_matches('/');
        check_path(path).map_err(|rule| format!("`path` {rule}"))?;
        upstream.mounts = vec![path.into()];
        upstream.simple_path = self.simple_path.clone();
        Ok(upstream)
    }
}
