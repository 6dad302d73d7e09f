//! Upstreams as an administrator sees and changes them. A change applies to the next request.

use super::{apply, stored};
use crate::clock::{self, Time, rfc3339};
use crate::config::{Secret, UpstreamConfig, UpstreamSource};
use crate::database::Sql;
use crate::ecosystems;
use crate::http::Headers;
use crate::json::json;
use crate::ops::App;
use crate::problem::{Problem, Result};
use crate::upstream::{Call, Target, Upstream};
use rusqlite::{Connection, params};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use std::sync::Arc;
use std::time::Instant;
use url::Url;

const MAX_NAME: usize = 128;

/// An upstream as the API takes it. A credential that is left out stays as it is; an empty one is removed.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UpstreamFields {
    #[serde(default)]
    pub adapter_type: String,
    /// One of the ecosystem's further repositories.
    #[serde(default)]
    repository: String,
    #[serde(default)]
    name: String,
    url: String,
    #[serde(default)]
    priority: i64,
    #[serde(default)]
    proxy: String,
    #[serde(default, deserialize_with = "never_null")]
    username: Option<String>,
    #[serde(default, deserialize_with = "never_null")]
    password: Option<String>,
    #[serde(default, deserialize_with = "never_null")]
    token: Option<String>,
    #[serde(default)]
    allowed_hosts: Vec<String>,
    /// Health comes from real requests, so these two are accepted and have no effect.
    #[serde(default, rename = "probe_mode", deserialize_with = "never_null")]
    _probe_mode: Option<String>,
    #[serde(default, rename = "probe_interval")]
    _probe_interval: IgnoredAny,
}

fn never_null<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    String::deserialize(from).map(Some)
}

impl UpstreamFields {
    /// `old` is what this replaces.
    pub fn settle(self, old: Option<&UpstreamConfig>) -> Result<UpstreamConfig> {
        let invalid = |rule: String| Problem::new(422, "INVALID_UPSTREAM", rule);
        let ecosystem =
            ecosystems::named(&self.adapter_type).map_err(|problem| invalid(problem.to_string()))?.about().name;
        let repository = format!("{ecosystem}/{}", self.repository.trim().trim_matches('/'));
        let mut new =
            UpstreamConfig::new(repository.trim_end_matches('/'), self.name.trim(), &self.url).map_err(invalid)?;
        if new.name.chars().count() > MAX_NAME || new.name.contains(char::is_control) {
            return Err(invalid(format!("the name may have up to {MAX_NAME} printable characters")));
        }
        if self.allowed_hosts.iter().any(|host| host.is_empty() || host.contains(char::is_whitespace)) {
            return Err(invalid("each of `allowed_hosts` must be one host".into()));
        }
        (new.priority, new.allowed_hosts) = (self.priority, self.allowed_hosts);

        // Stored credentials never follow an upstream to another host.
        let kept = old.filter(|old| old.origin() == new.origin());
        let secret = |given: Option<String>, in_url: Option<Secret>, kept: Option<&Secret>| match given {
            Some(text) => Some(text).filter(|text| !text.is_empty()).map(Secret::new),
            None => in_url.or(kept.cloned()),
        };
        new.password = secret(self.password, new.password.take(), kept.and_then(|old| old.password.as_ref()));
        new.token = secret(self.token, None, kept.and_then(|old| old.token.as_ref()));
        let username = self.username.or(new.username.take()).or(kept.and_then(|old| old.username.clone()));
        new.username = username.filter(|name| !name.is_empty());
        let shown_proxy =
            old.and_then(|old| old.proxy.clone()).filter(|old| without_secrets(old.expose()) == self.proxy);
        new.set_proxy(shown_proxy.or(Some(Secret::new(self.proxy.trim())))).map_err(invalid)?;
        Ok(new)
    }
}

/// Those in force, and under `missing` the ecosystems that have none. With `is_masked`, addresses end at their host.
pub fn list(app: &App, is_masked: bool) -> Result<Value> {
    let repositories = app.engine.repositories();
    let items: Vec<_> =
        repositories.upstreams().map(|upstream| describe(app, upstream, is_masked)).collect::<Result<_>>()?;
    let missing: Vec<_> = ecosystems::names().into_iter().filter(|name| repositories.lacks_upstream(name)).collect();
    Ok(json!({ "total": items.len(), "items": items, "missing": missing }))
}

pub fn add(app: &App, fields: UpstreamFields) -> Result<Value> {
    let new = fields.settle(None)?;
    let id = app.database.write(|sql| store(app, sql, &new, None))?;
    apply(app)?;
    describe(app, &*find(app, id)?, false)
}

/// An adopted upstream becomes an added one.
pub fn change(app: &App, id: i64, fields: UpstreamFields) -> Result<Value> {
    let old = editable(app, id)?;
    let new = fields.settle(Some(&old.config))?;
    if new.repository != old.config.repository {
        let message = format_args!("this upstream belongs to {}; add a new one instead", old.config.repository);
        return Err(Problem::new(422, "IMMUTABLE_ECOSYSTEM", message));
    }
    app.database.write(|sql| store(app, sql, &new, Some(id)))?;
    apply(app)?;
    describe(app, &*find(app, id)?, false)
}

/// Leaving an ecosystem with no upstream takes `is_forced`.
pub fn remove(app: &App, id: i64, is_forced: bool) -> Result<UpstreamConfig> {
    let old = editable(app, id)?.config.clone();
    let others = stored(app)?.into_iter().filter(|other| other.id() != id).collect();
    let left = super::in_force(app, others)?;
    if !is_forced && old.repository == old.ecosystem() && left.iter().all(|other| other.repository != old.repository) {
        let message =
            format_args!("{} is the only upstream of {}; change it, or add ?force=true", old.name, old.repository);
        return Err(Problem::new(409, "LAST_UPSTREAM", message));
    }
    app.database.write(|sql| sql.run("DELETE FROM upstreams WHERE id = ?", [id]))?;
    apply(app).map(|()| old)
}

/// Asks for the upstream's root. Many have no page there, so a 403 or 404 shows that it is up.
pub fn check(app: &App, id: i64) -> Result<Value> {
    let (upstream, started) = (find(app, id)?, Instant::now());
    let error = match upstream.call(Call::get(&Target::Path(String::new()), &Headers::default())) {
        Ok(response) if matches!(response.status, 401 | 407 | 500..) => Some(upstream.refusal(&response).to_string()),
        Ok(_) => None,
        Err(problem) => Some(problem.to_string()),
    };
    let check = json!({
        "healthy": error.is_none(),
        "latency_ms": started.elapsed().as_millis() as u64,
        "checked_at": rfc3339(clock::now()),
        "error": error,
    });
    Ok(json!({ "upstream": describe(app, &upstream, false)?, "check": check }))
}

/// Part of a transaction, which `apply` must follow. Replaces the row `id`, or adds one.
pub fn store(app: &App, sql: &Connection, new: &UpstreamConfig, id: Option<i64>) -> Result<i64> {
    // What was adopted gives way to what is chosen.
    let (repository, name) = (&new.repository, &new.name);
    let rivals = "FROM upstreams WHERE repository = ? AND name = ? AND id IS NOT ?";
    sql.run(&format!("DELETE {rivals} AND adopted"), (repository, name, id))?;
    let is_configured = app.config.get().upstreams.iter().any(|old| old.repository == *repository && old.name == *name);
    if is_configured || sql.value::<i64>(&format!("SELECT id {rivals}"), (repository, name, id))?.is_some() {
        return Err(Problem::conflict(format_args!("{repository} already has an upstream named {name:?}")));
    }
    let [proxy, password, token] =
        [&new.proxy, &new.password, &new.token].map(|text| text.as_ref().map(Secret::expose));
    let (url, hosts) = (new.url.as_str(), new.allowed_hosts.join(" "));
    let id = sql.value(
        "INSERT INTO upstreams VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, 0, ?11, ?11)
         ON CONFLICT (id) DO UPDATE SET name = ?3, url = ?4, priority = ?5, proxy = ?6, username = ?7, password = ?8,
             token = ?9, allowed_hosts = ?10, adopted = 0, updated_at = ?11
         RETURNING id",
        params![id, repository, name, url, new.priority, proxy, new.username, password, token, hosts, clock::now()],
    )?;
    Ok(id.unwrap_or_default())
}

fn find(app: &App, id: i64) -> Result<Arc<Upstream>> {
    let found = app.engine.repositories().upstreams().find(|upstream| upstream.config.id() == id).cloned();
    found.ok_or_else(|| Problem::not_found(format_args!("there is no upstream {id}")))
}

fn editable(app: &App, id: i64) -> Result<Arc<Upstream>> {
    let upstream = find(app, id)?;
    let why = match upstream.config.source {
        UpstreamSource::Api(_) | UpstreamSource::Adopted(_) => return Ok(upstream),
        UpstreamSource::Config => "comes from the config file, a variable or a flag; change it there",
        UpstreamSource::BuiltIn => "is built in; add an upstream, which takes its place",
    };
    Err(Problem::new(409, "CONFIG_READ_ONLY", format_args!("{} {why}", upstream.name())))
}

fn describe(app: &App, upstream: &Upstream, is_masked: bool) -> Result<Value> {
    let (config, health) = (&upstream.config, upstream.health());
    let query = "SELECT created_at, updated_at FROM upstreams WHERE id = ?";
    let times = app.database.read(|sql| sql.row(query, [config.id()], |row| <(Time, Time)>::try_from(row)))?;
    let show = if is_masked { masked } else { without_secrets };
    Ok(json!({
        "id": config.id(),
        "adapter_type": config.ecosystem(),
        "repository": config.repository.split_once('/').map_or("", |(_, own)| own),
        "name": config.name,
        "url": show(config.url.as_str()),
        "proxy": config.proxy.as_ref().map(|proxy| show(proxy.expose())).unwrap_or_default(),
        "priority": config.priority,
        "username": config.username.as_deref().filter(|_| !is_masked && config.password.is_some()).unwrap_or_default(),
        "has_credentials": config.username.is_some() || config.token.is_some(),
        "allowed_hosts": config.allowed_hosts,
        "source": match config.source {
            UpstreamSource::Config => "config",
            UpstreamSource::Api(_) => "api",
            UpstreamSource::Adopted(_) => "adopted",
            UpstreamSource::BuiltIn => "built_in",
        },
        "editable": times.is_some(),
        "probe_mode": "passive",
        "probe_interval": "0s",
        "worker_running": false,
        "healthy": health.is_healthy(),
        "avg_latency_ms": health.latency_ms.round() as u64,
        "success_rate": health.success_rate(),
        "last_checked_at": health.checked_at.map(rfc3339),
        "last_error": health.error,
        "created_at": times.map(|(created, _)| rfc3339(created)),
        "updated_at": times.map(|(_, updated)| rfc3339(updated)),
    }))
}

fn masked(url: &str) -> String {
    Url::parse(url).map_or("***".into(), |url| format!("{}/***", url.origin().ascii_serialization()))
}

fn without_secrets(url: &str) -> String {
    let Ok(mut url) = Url::parse(url) else { return "***".into() };
    url.set_query(None);
    if !url.username().is_empty() || url.password().is_some() {
        let _ = (url.set_username("***"), url.set_password(None));
    }
    url.into()
}
