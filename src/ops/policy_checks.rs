//! Doctor's checks on supply-chain policy.

use super::doctor::{Check, Level};
use super::{App, advisories, blocklist};
use crate::clock::{self, DAY};
use crate::config::Mode;
use crate::ecosystems;
use crate::problem::Result;

/// A list that has had no sync or import for this long, or for two intervals if that is longer, is stale.
const STALE_AFTER: i64 = 2 * DAY;

pub fn policy(app: &App) -> Result<Vec<Check>> {
    let (book, repositories) = (app.policy.book(), app.engine.repositories());
    let (settings, given) = (&book.settings, &book.settings.given);
    let minimum = |name| {
        Some(format!("{name} {}", clock::span(settings.age_rule(name).filter(|rule| rule.minimum > 0)?.minimum)))
    };
    let ages: Vec<_> = ecosystems::names().into_iter().filter_map(minimum).collect();
    let parts = [
        Some(format!("rules: {}", book.rules().count())),
        Some(format!("minimum release age: {}", if ages.is_empty() { "off".into() } else { ages.join(", ") })),
        given.freeze_date.map(|moment| format!("frozen at {}", clock::rfc3339(moment.0))),
        (given.mode == Mode::Warn).then(|| "young releases are only recorded".into()),
    ];
    let mut checks = vec![Check::new("Policy", Level::Ok, parts.into_iter().flatten().collect::<Vec<_>>().join("; "))];
    for reserved in &given.reserved {
        let mut own = repositories
            .upstreams()
            .filter(|upstream| upstream.config.ecosystem().eq_ignore_ascii_case(&reserved.ecosystem));
        if !own.any(|upstream| upstream.name() == reserved.upstream) {
            let message = format!("{} has no upstream named {}", reserved.ecosystem, reserved.upstream);
            let hint = format!("add it; until then {} cannot be installed", reserved.names.join(", "));
            checks.push(Check::new("Reserved names", Level::Fail, message).hint(hint));
        }
    }
    Ok(checks)
}

pub fn malware_list(app: &App) -> Result<Vec<Check>> {
    let settings = &app.policy.settings().given.blocklist;
    if !settings.enabled {
        return Ok(vec![
            Check::new("Malware list", Level::Info, "switched off").hint("set `supply_chain.blocklist.enabled`"),
        ]);
    }
    let obstacle = blocklist::source(app).err();
    let hint =
        obstacle.as_ref().map_or("run `depsilo blocklist sync`, or import the feed's zip", |problem| &problem.message);
    let mut checks = Vec::new();
    for about in blocklist::in_use(app)?.iter().map(|ecosystem| ecosystem.about()) {
        let feed = app.policy.advisories.feed(about.name)?;
        let ago = |time| clock::roughly(clock::now() - time);
        let is_stale = clock::now() - feed.updated_at > STALE_AFTER.max(settings.sync_interval.0.saturating_mul(2));
        let (level, state) = match feed.updated_at {
            0 => {
                (if obstacle.is_some() { Level::Info } else { Level::Warn }, "not loaded, so nothing is blocked".into())
            }
            time => {
                let state = format!(
                    "records: {}, updated {} ago, the newest {} old",
                    feed.malware,
                    ago(time),
                    ago(feed.newest)
                );
                (if is_stale || !feed.error.is_empty() { Level::Warn } else { Level::Ok }, state)
            }
        };
        let failure =
            if feed.error.is_empty() { String::new() } else { format!("; the last sync failed: {}", feed.error) };
        checks.push(Check::new(format!("Malware list: {}", about.name), level, state + &failure).hint(hint));
    }
    Ok(checks)
}

/// Only counts: doctor's answer may be public, and who fetched what is not.
pub fn alerts(app: &App) -> Result<Vec<Check>> {
    let alert = |name, count: usize, what: &str, hint: &str| {
        (count > 0).then(|| Check::new(name, Level::Warn, format_args!("{what}: {count}")).hint(hint))
    };
    let (exposed, changed) = (advisories::fetched_malware(app)?.len(), app.store.changed_files()?.len());
    let alerts = [
        alert(
            "Exposure",
            exposed,
            "releases that were fetched and are known as malware",
            "`depsilo blocklist exposure` says by whom",
        ),
        alert(
            "Tampering",
            changed,
            "immutable files that changed upstream",
            "review them at /api/v1/admin/tamper/alerts",
        ),
    ];
    Ok(alerts.into_iter().flatten().collect())
}
