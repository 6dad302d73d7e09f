//! The checks that MCP, the command line and the web UI all show.
//!
//! To add one, write an `Examination` and list it in `EXAMINATIONS`. It reads what is known already: it asks no
//! upstream and changes nothing.

use super::{App, policy_checks, readiness, status};
use crate::VERSION;
use crate::clock::{self, HOUR, Time};
use crate::config::Cache;
use crate::json::json;
use crate::problem::Result;
use crate::sys::DiskSpace;
use crate::text::size;
use crate::upstream::Upstream;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fmt::Display;

type Examination = fn(&App) -> Result<Vec<Check>>;

/// Each with the name of the check that fails if it cannot be made.
const EXAMINATIONS: &[(&str, Examination)] = &[
    ("Service", service),
    ("Database", database),
    ("Database damage", super::recovery::examine),
    ("Disk", |app| readiness::check_storage(app).and_then(|()| space(app))),
    ("Bucket", super::bucket::examine),
    ("Other servers", super::peer::examine),
    ("Ecosystems", ecosystems),
    ("Upstreams", upstreams),
    ("Policy", policy_checks::policy),
    ("Malware list", policy_checks::malware_list),
    ("Policy alerts", policy_checks::alerts),
    ("Air gap", super::bundles::examine),
    ("Recent traffic", hit_rate),
    ("Recent failures", failures),
];

/// A hit rate under this deserves a look.
const LOW_HIT_RATE: f64 = 0.3;
const FILLING: f64 = 0.8;
const FULL: f64 = 0.95;
/// A large disk with this much free is not short of room, whatever share that is.
const AMPLE_BYTES: u64 = 20 << 30;

#[derive(Deserialize, Serialize)]
pub struct Check {
    pub name: String,
    pub level: Level,
    pub message: String,
    /// What to do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Info,
    Warn,
    Fail,
}

impl Check {
    pub fn new(name: impl Into<String>, level: Level, message: impl Display) -> Self {
        Self { name: name.into(), level, message: message.to_string(), hint: None }
    }

    /// A check that passes keeps no hint.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: (self.level != Level::Ok).then(|| hint.into()), ..self }
    }
}

pub fn examine(app: &App) -> Vec<Check> {
    let hint = "check the state directory's disk and permissions, and read the server's log";
    let run = |(name, examination): &(&str, Examination)| {
        examination(app).unwrap_or_else(|problem| vec![Check::new(*name, Level::Fail, problem).hint(hint)])
    };
    EXAMINATIONS.iter().flat_map(run).collect()
}

pub fn report(checks: &[Check]) -> Value {
    let count = |level| checks.iter().filter(|check| check.level == level).count();
    let [ok, warn, fail, info] = [Level::Ok, Level::Warn, Level::Fail, Level::Info].map(count);
    json!({ "ok": fail == 0, "checks": checks, "summary": { "ok": ok, "warn": warn, "fail": fail, "info": info } })
}

fn service(app: &App) -> Result<Vec<Check>> {
    let mode = if app.config.get().server.offline { ", offline" } else { "" };
    let message = format!("Depsilo {VERSION}, up for {}{mode}", clock::roughly(app.uptime_seconds()));
    Ok(vec![Check::new("Service", Level::Ok, message)])
}

fn database(app: &App) -> Result<Vec<Check>> {
    readiness::check_databases(app)?;
    Ok(vec![Check::new("Database", Level::Ok, "answers queries")])
}

/// How full the disk and the cache are.
pub(super) fn space(app: &App) -> Result<Vec<Check>> {
    let usage = app.store.usage()?;
    Ok(vec![disk(usage.disk), cache_size(usage.bytes, &app.config.get().cache)])
}

fn disk(disk: DiskSpace) -> Check {
    let used = if disk.free >= AMPLE_BYTES { 0.0 } else { 1.0 - disk.free as f64 / disk.total.max(1) as f64 };
    let check = Check::new("Disk", fullness(used), format_args!("{} free of {}", size(disk.free), size(disk.total)));
    check.hint("free some space, lower `cache.max_size_gb`, or move `storage.path` to a larger disk")
}

/// A cache that evicts is meant to be nearly full, so only one that eviction cannot keep down fails.
fn cache_size(bytes: u64, settings: &Cache) -> Check {
    let limit = settings.max_bytes();
    let level = match fullness(bytes as f64 / limit.max(1) as f64) {
        Level::Fail if bytes <= limit / 100 * u64::from(settings.lru_threshold) => Level::Warn,
        level => level,
    };
    let check = Check::new("Cache size", level, format_args!("{} of {}", size(bytes), size(limit)));
    check.hint("raise `cache.max_size_gb` to keep more, or run `depsilo flush` to evict now")
}

fn fullness(share: f64) -> Level {
    match share {
        FULL.. => Level::Fail,
        FILLING.. => Level::Warn,
        _ => Level::Ok,
    }
}

fn ecosystems(app: &App) -> Result<Vec<Check>> {
    let active: Vec<_> = status::active_ecosystems(app)?.iter().map(|ecosystem| ecosystem.about().name).collect();
    let is_offline = app.config.get().server.offline;
    let hint = if is_offline { "import a bundle" } else { "start the server with --upstream NAME=URL" };
    if active.is_empty() {
        return Ok(vec![Check::new("Ecosystems", Level::Fail, "none has an upstream or a package").hint(hint)]);
    }
    let mut checks = vec![Check::new("Ecosystems", Level::Ok, active.join(", "))];
    let repositories = app.engine.repositories();
    let mut lacking = crate::ecosystems::names();
    lacking.retain(|name| !is_offline && repositories.lacks_upstream(name));
    if !lacking.is_empty() {
        checks.push(Check::new("No upstream", Level::Info, lacking.join(", ")).hint(hint));
    }
    Ok(checks)
}

fn upstreams(app: &App) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for repository in app.engine.repositories().all().iter().filter(|_| !app.config.get().server.offline) {
        let has_a_way = repository.upstreams.iter().any(|upstream| upstream.health().is_healthy());
        checks.extend(repository.upstreams.iter().map(|mirror| upstream(mirror, has_a_way)));
    }
    Ok(checks)
}

fn upstream(upstream: &Upstream, has_a_way: bool) -> Check {
    let (health, origin) = (upstream.health(), upstream.config.origin());
    let name = format!("Upstream {}: {}", upstream.config.repository, upstream.name());
    let Some(asked_at) = health.checked_at else {
        return Check::new(name, Level::Info, format_args!("{origin} has not been asked yet"));
    };
    let Some(error) = health.error else {
        let level = if health.latency_ms < status::SLOW_MS { Level::Ok } else { Level::Info };
        return Check::new(name, level, format_args!("{origin} answers in {:.0} ms", health.latency_ms))
            .hint("misses are slow; a nearer mirror would help");
    };
    let (level, meanwhile) =
        if has_a_way { (Level::Warn, "its mirrors are used") } else { (Level::Fail, "only what is cached is served") };
    let message = format!("{origin} failed {} ago: {error}", clock::roughly(clock::now() - asked_at));
    Check::new(name, level, message).hint(format!("{meanwhile}; check its URL, and this server's network and proxy"))
}

fn hit_rate(app: &App) -> Result<Vec<Check>> {
    let hour = app.activity.totals(clock::now() - HOUR..Time::MAX)?;
    let check = if hour.requests == 0 {
        Check::new("Recent traffic", Level::Info, "no requests in the last hour")
            .hint("to point a client here, run `depsilo activate` or call `depsilo_configure`")
    } else {
        let level = if hour.hit_rate() < LOW_HIT_RATE { Level::Warn } else { Level::Ok };
        let message = format!("{} of {} requests in the last hour were hits", hour.hits, hour.requests);
        Check::new("Recent traffic", level, message)
            .hint("usual for a new cache; `depsilo warmup` fetches packages before they are needed")
    };
    Ok(vec![check])
}

fn failures(app: &App) -> Result<Vec<Check>> {
    let hour = app.activity.totals(clock::now() - HOUR..Time::MAX)?;
    if hour.failures == 0 {
        return Ok(vec![Check::new("Recent failures", Level::Ok, "none in the last hour")]);
    }
    let last = app.activity.last_failure()?.map(|(repository, cause)| format!("; the last, in {repository}: {cause}"));
    let message =
        format!("{} of {} requests in the last hour failed{}", hour.failures, hour.requests, last.unwrap_or_default());
    let hint = "the request log, or `depsilo_recent` with `only_miss`, gives the cause of each";
    Ok(vec![Check::new("Recent failures", Level::Warn, message).hint(hint)])
}
