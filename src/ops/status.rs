//! How the server is doing, in figures that anyone may see: no secret and no package name.

use super::{App, readiness};
use crate::activity::{PERIOD, Totals};
use crate::clock::{self, DAY, Time};
use crate::json::json;
use crate::problem::Result;
use crate::upstream::Upstream;
use crate::{VERSION, ecosystems};
use serde_json::Value;

/// An upstream that averages this long to the head of a reply counts as slow.
pub(super) const SLOW_MS: f64 = 150.0;
const SERIES_POINTS: i64 = 12;

pub fn status(app: &App, server_url: &str) -> Result<Value> {
    let day = app.activity.totals(clock::now() - DAY..Time::MAX)?;
    let entries: u64 = app.store.holdings()?.iter().map(|holding| holding.entries).sum();
    Ok(json!({
        "service": { "version": VERSION, "url": server_url, "status": health(app) },
        "last_24h": { "requests": day.requests, "hits": day.hits, "misses": day.misses(), "hit_rate": day.hit_rate() },
        "cache": { "entries": entries, "size_bytes": app.store.usage()?.bytes },
        "ecosystems": active_ecosystems(app)?.iter().map(|ecosystem| ecosystem.about().name).collect::<Vec<_>>(),
    }))
}

pub fn stats(app: &App) -> Result<Value> {
    let now = clock::now();
    let today = app.activity.totals(now - now % DAY..Time::MAX)?;
    let week = app.activity.totals(now - 7 * DAY..Time::MAX)?;
    let holdings = app.store.holdings()?;
    let files_of = |name| holdings.iter().find(|holding| holding.ecosystem == name).map_or(0, |held| held.entries);
    let starts = (0..SERIES_POINTS).rev().map(|back| now - now % PERIOD - back * PERIOD);
    let points = starts.map(|start| Ok(point(start, app.activity.totals(start..start + PERIOD)?)));
    let repositories = app.engine.repositories();
    let further = repositories.all().iter().filter(|repository| !repository.place.name.is_empty());
    Ok(json!({
        "service": { "version": VERSION, "uptime_seconds": app.uptime_seconds(), "status": health(app) },
        "today": {
            "total_requests": today.requests,
            "hit_count": today.hits,
            "miss_count": today.misses(),
            "hit_rate": today.hit_rate(),
            "bytes_served": today.bytes_served,
            "bytes_saved": today.bytes_saved,
        },
        "week": {
            "total_requests": week.requests,
            "hit_count": week.hits,
            "hit_rate": week.hit_rate(),
            "bytes_saved": week.bytes_saved,
        },
        "cache": {
            "total_files": holdings.iter().map(|holding| holding.entries).sum::<u64>(),
            "total_size_bytes": app.store.usage()?.bytes,
            "pypi_files": files_of("pypi"),
            "apt_files": files_of("apt"),
        },
        "series": { "interval_minutes": PERIOD / clock::MINUTE, "points": points.collect::<Result<Vec<_>>>()? },
        "upstreams": repositories.upstreams().map(|upstream| public_upstream(upstream)).collect::<Vec<_>>(),
        "extra_indexes": further.map(|repository| json!({
            "name": repository.place.name,
            "kind": repository.ecosystem.about().name,
            "path": repository.mounts[0],
        })).collect::<Vec<_>>(),
    }))
}

/// `healthy`, `degraded` or `failed`. An offline server asks no upstream, so none of them counts against it.
pub fn health(app: &App) -> &'static str {
    let healths: Vec<_> = app.engine.repositories().upstreams().map(|upstream| upstream.health()).collect();
    let down = healths.iter().filter(|health| !health.is_healthy()).count();
    if readiness::check_databases(app).is_err() || (down > 0 && down == healths.len()) {
        "failed"
    } else if down > 0 || healths.iter().any(|health| health.latency_ms >= SLOW_MS) {
        "degraded"
    } else {
        "healthy"
    }
}

/// Those that can serve something: from an upstream, or from what is held.
pub fn active_ecosystems(app: &App) -> Result<Vec<ecosystems::Ecosystem>> {
    let (repositories, holdings) = (app.engine.repositories(), app.store.holdings()?);
    let is_active = |name: &str| {
        repositories.upstreams().any(|upstream| upstream.config.ecosystem() == name)
            || holdings.iter().any(|holding| holding.ecosystem == name)
    };
    Ok(ecosystems::ALL.iter().copied().filter(|ecosystem| is_active(ecosystem.about().name)).collect())
}

fn point(start: Time, totals: Totals) -> Value {
    json!({
        "time_unix": start,
        "requests": totals.requests,
        "hits": totals.hits,
        "hit_rate": totals.hit_rate(),
        "bytes_saved": totals.bytes_saved,
        "avg_latency_ms": totals.average_ms(),
    })
}

pub(super) fn public_upstream(upstream: &Upstream) -> Value {
    let health = upstream.health();
    json!({
        "id": upstream.config.id(),
        "name": upstream.name(),
        "adapter": upstream.config.ecosystem(),
        "url": upstream.config.origin(),
        "healthy": health.is_healthy(),
        "avg_latency_ms": health.latency_ms.round() as u64,
        "success_rate": health.success_rate(),
        "last_checked_at": health.checked_at.map(clock::rfc3339),
    })
}
