//! Keeping the malware list current: imports, syncs and their schedule. A sync has a thread only while it runs.

use super::{App, advisories};
use crate::activity::AuditRecord;
use crate::clock::{self, MINUTE, Time};
use crate::config::Moment;
use crate::ecosystems::{self, Ecosystem};
use crate::json::json;
use crate::policy::osv::{Feed, Merged, Source};
use crate::problem::{Context, Problem, Result};
use crate::sync::{Budget, Share};
use serde_json::{Map, Value};
use std::collections::HashSet;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

const RETRY_AFTER: i64 = 15 * MINUTE;

/// One sync runs at a time.
static TURN: Budget = Budget::new(1);
static LAST_DURATION_MS: AtomicU64 = AtomicU64::new(0);

pub fn import(app: &App, path: &Path) -> Result<Merged> {
    let import = || app.policy.advisories.import(File::open(path)?);
    updating(app, || import().context(format_args!("cannot import {}", path.display())))
}

/// Runs a change to the list, and raises an alert for each release that it shows to have been handed out as malware.
pub fn updating<T>(app: &App, change: impl FnOnce() -> Result<T>) -> Result<T> {
    let exposed = || app.write_activity().and_then(|()| advisories::fetched_malware(app));
    let known: HashSet<_> = exposed()?.into_iter().map(|old| (old.ecosystem, old.package, old.version)).collect();
    let outcome = change();
    for new in exposed()? {
        let reason =
            format!("{} {} was fetched before it was known as malware ({})", new.package, new.version, new.finding.id);
        let release = (new.ecosystem, new.package, new.version);
        if !known.contains(&release) {
            let (action, ecosystem) = ("malware_exposed".into(), release.0.into());
            let record =
                AuditRecord { action, ecosystem, package: release.1, version: release.2, reason, client: None };
            app.activity.audit_decision(record);
        }
    }
    app.release_memory();
    outcome
}

/// A sync that holds the turn and has yet to run.
pub struct Sync {
    source: Source,
    ecosystems: Vec<Ecosystem>,
    _turn: Share<'static>,
}

impl Sync {
    /// With no ecosystem chosen, those in use.
    pub fn prepare(app: &App, chosen: Vec<Ecosystem>) -> Result<Self> {
        if let Some(ecosystem) = chosen.iter().find(|ecosystem| ecosystem.about().osv.is_none()) {
            let message = format_args!("the feed has no malware list for {}", ecosystem.about().name);
            return Err(Problem::new(400, "BAD_ECOSYSTEM", message));
        }
        let source = source(app)?;
        let turn = TURN.try_take(1).ok_or(Problem::new(409, "SYNC_RUNNING", "a sync is running already"))?;
        Ok(Self { source, ecosystems: if chosen.is_empty() { in_use(app)? } else { chosen }, _turn: turn })
    }

    pub fn start(self, app: &Arc<App>) -> Result<()> {
        let app = app.clone();
        let work = move || drop(self.run(&app).inspect_err(|problem| log::warn!("{problem}")));
        Ok(crate::sync::spawn("blocklist", work)?)
    }

    /// Returns the number of records that changed. One ecosystem's failure does not stop the others.
    pub fn run(self, app: &App) -> Result<u64> {
        let started = Instant::now();
        let sync = |ecosystem: &Ecosystem| {
            let outcome = self.source.sync(&app.policy.advisories, *ecosystem);
            outcome.context(format_args!("cannot sync the malware list for {}", ecosystem.about().name))
        };
        let outcome = updating(app, || self.ecosystems.iter().map(sync).collect::<Vec<_>>().into_iter().sum());
        LAST_DURATION_MS.store(started.elapsed().as_millis() as u64, Relaxed);
        outcome
    }
}

/// Called every so often, and when the cache has grown, which is how an ecosystem comes into use.
pub(super) fn sync_if_due(app: &Arc<App>) -> Result<()> {
    if source(app).is_err() {
        return Ok(());
    }
    let mut due = Vec::new();
    for ecosystem in in_use(app)? {
        let next = next_sync(app, &app.policy.advisories.feed(ecosystem.about().name)?);
        due.extend(next.filter(|time| *time <= clock::now()).map(|_| ecosystem));
    }
    match (!due.is_empty()).then(|| Sync::prepare(app, due)) {
        Some(Ok(sync)) => sync.start(app),
        _ => Ok(()),
    }
}

fn next_sync(app: &App, feed: &Feed) -> Option<Time> {
    let interval = Some(app.policy.settings().given.blocklist.sync_interval.0).filter(|interval| *interval > 0)?;
    let wait = if feed.error.is_empty() { interval } else { interval.min(RETRY_AFTER) };
    Some(feed.attempted_at.saturating_add(wait))
}

/// Fails with the reason why this server does not sync.
pub fn source(app: &App) -> Result<Source> {
    let (server, settings) = (&app.config.get().server, &app.policy.settings().given.blocklist);
    let refusal = |why: &str| Problem::new(409, "BLOCKLIST_DISABLED", why);
    if !settings.enabled {
        return Err(refusal("the malware list is switched off by `supply_chain.blocklist.enabled`"));
    }
    if server.offline {
        return Err(refusal("this server is offline; use `depsilo blocklist import FILE.zip`"));
    }
    Source::new(settings, server.default_upstreams)?
        .ok_or(refusal("default upstreams are off, so the feed needs `supply_chain.blocklist.mirror_url`"))
}

/// Those that the feed covers and the cache holds something of.
pub fn in_use(app: &App) -> Result<Vec<Ecosystem>> {
    let held = app.store.holdings()?.into_iter().filter_map(|holding| ecosystems::named(&holding.ecosystem).ok());
    Ok(held.filter(|ecosystem| ecosystem.about().osv.is_some()).collect())
}

pub fn status(app: &App) -> Result<Value> {
    let (feeds, settings) = (app.policy.advisories.feeds()?, &app.policy.settings().given.blocklist);
    let moment = |time: Time| (time > 0).then_some(Moment(time));
    let latest = |time: fn(&Feed) -> Time| feeds.iter().map(time).max().and_then(moment);
    let used: Vec<_> = in_use(app)?.iter().map(|ecosystem| ecosystem.about().name).collect();
    let feed_of = |name: &&str| feeds.iter().find(|feed| feed.ecosystem == *name).cloned().unwrap_or_default();
    let next = used.iter().filter_map(|name| next_sync(app, &feed_of(name))).min().filter(|_| source(app).is_ok());
    let covered = ecosystems::ALL.iter().map(|ecosystem| ecosystem.about()).filter(|about| about.osv.is_some());
    let error = |feed: &Feed| Some(feed.error.clone()).filter(|error| !error.is_empty());
    let describe = |feed: &Feed| {
        json!({
            "ecosystem": feed.ecosystem,
            "malware": feed.malware,
            "advisories": feed.advisories,
            "newest_record_at": moment(feed.newest),
            "last_sync_at": moment(feed.attempted_at),
            "last_success_at": moment(feed.updated_at),
            "last_error": error(feed),
        })
    };
    Ok(json!({
        "enabled": settings.enabled,
        "mode": settings.mode,
        "last_sync_at": latest(|feed| feed.attempted_at),
        "last_success_at": latest(|feed| feed.updated_at),
        "last_error": feeds.iter().find_map(error).unwrap_or_default(),
        "duration_ms": LAST_DURATION_MS.load(Relaxed),
        "entry_count": feeds.iter().map(|feed| feed.malware).sum::<i64>(),
        "per_ecosystem": feeds.iter().map(|feed| (feed.ecosystem.clone(), feed.malware.into())).collect::<Map<_, _>>(),
        "ecosystems": covered.map(|about| about.name).collect::<Vec<_>>(),
        "in_use": used,
        "feeds": feeds.iter().map(describe).collect::<Vec<_>>(),
        "running": TURN.is_in_use(),
        "sync_interval_seconds": settings.sync_interval.0,
        "next_sync_at": next.map(|time| Moment(time.max(clock::now()))),
        "cannot_sync": source(app).err().map(|problem| problem.to_string()),
    }))
}
