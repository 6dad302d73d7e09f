//! Cleanup on request: expired indexes go, and then, from a cache over its threshold, what was used least recently.
//!
//! Pinned entries stay. So does everything on an offline server, which could fetch nothing again, and an expired
//! index of a repository with no upstream.

use super::{cached, index_ttl};
use crate::clock::{self, MINUTE, Time, rfc3339};
use crate::database::Sql;
use crate::digest;
use crate::json::json;
use crate::ops::App;
use crate::ops::paging::Paging;
use crate::problem::{Problem, Result};
use crate::sync::Lock;
use rusqlite::{Row, params};
use serde_json::Value;
use std::collections::HashSet;

const MAX_PLANNED: i64 = 5000;
const PLAN_LIFE: i64 = 5 * MINUTE;
const KEPT_PLANS: usize = 8;

/// The previews that can still be carried out, oldest first.
#[derive(Default)]
pub struct Plans(Lock<Vec<Plan>>);

struct Plan {
    id: String,
    expires_at: Time,
    victims: Vec<Victim>,
}

#[derive(Clone, Copy)]
struct Victim {
    id: i64,
    size: u64,
    /// An entry that has been used or confirmed since the preview is spared.
    times: (Time, Time),
    is_expired: bool,
}

#[derive(Default)]
struct Tally {
    examined: u64,
    expired: u64,
    least_used: u64,
    bytes: u64,
}

pub fn preview(app: &App, paging: Paging) -> Result<Value> {
    app.write_activity()?;
    let (usage, now) = (app.store.usage()?, clock::now());
    let victims = choose(app, usage.bytes > usage.threshold)?;
    let shown: Vec<_> = victims.iter().skip(paging.offset() as usize).take(paging.size as usize).collect();
    let ids: Vec<_> = shown.iter().map(|victim| victim.id).collect();
    let items = app.store.catalogue.read(|sql| cached(app, sql, &ids))?.into_iter().map(|entry| {
        let is_expired = shown.iter().any(|victim| victim.id == entry.id && victim.is_expired);
        let mut item = json!(entry);
        item["reason"] = if is_expired { "expired" } else { "lru" }.into();
        item
    });
    let (id, expires_at) = (digest::hex(&digest::random::<12>()), now + PLAN_LIFE);
    let preview = json!({
        "plan_id": id,
        "plan_expires_at": rfc3339(expires_at),
        "generated_at": rfc3339(now),
        "usage_bytes": usage.bytes,
        "threshold_bytes": usage.threshold,
        "target_bytes": usage.target,
        "logical_bytes": app.store.holdings()?.iter().map(|holding| holding.bytes).sum::<u64>(),
        "candidate_count": victims.len(),
        "planned_count": victims.len(),
        "planned_bytes": victims.iter().map(|victim| victim.size).sum::<u64>(),
        "plan_is_capped": victims.len() as i64 == MAX_PLANNED,
        "physical_usage_known": true,
        "items": items.collect::<Vec<_>>(),
        "page": paging.page,
        "page_size": paging.size,
    });
    let mut plans = app.cleanup_plans.0.lock();
    if plans.len() == KEPT_PLANS {
        plans.remove(0);
    }
    plans.push(Plan { id, expires_at, victims });
    Ok(preview)
}

/// Removes what a preview showed and nothing else, or with no plan, all that there is to remove.
pub fn run(app: &App, plan_id: Option<&str>) -> Result<Value> {
    let plan = plan_id.map(|id| take_plan(app, id)).transpose()?;
    app.write_activity()?;
    let (before, mut tally) = (app.store.usage()?, Tally::default());
    match &plan {
        Some(plan) => drop(remove(app, &plan.victims, &mut tally)?),
        None => while remove(app, &choose(app, before.bytes > before.threshold)?, &mut tally)? == MAX_PLANNED as u64 {},
    }
    let deleted = tally.expired + tally.least_used;
    let mut report = json!({
        "message": format!("removed {deleted} {}", if deleted == 1 { "entry" } else { "entries" }),
        "deleted": deleted,
        "failed": 0,
        "reclaimed_bytes": tally.bytes,
        "examined": tally.examined,
        "expired_removed": tally.expired,
        "lru_removed": tally.least_used,
        "usage_before": before.bytes,
        "usage_after": app.store.usage()?.bytes,
    });
    if plan.is_some() {
        report["outcome"] = if deleted == tally.examined { "completed" } else { "partial" }.into();
        report["planned"] = tally.examined.into();
        report["skipped"] = (tally.examined - deleted).into();
    }
    Ok(report)
}

fn take_plan(app: &App, id: &str) -> Result<Plan> {
    let mut plans = app.cleanup_plans.0.lock();
    let position = plans.iter().position(|plan| plan.id == id && clock::now() < plan.expires_at);
    let expired = || Problem::new(409, "CACHE_PLAN_EXPIRED", "this plan has expired or been used; preview again");
    position.map(|position| plans.remove(position)).ok_or_else(expired)
}

fn choose(app: &App, is_full: bool) -> Result<Vec<Victim>> {
    if app.config.get().server.offline {
        return Ok(Vec::new());
    }
    let usage = app.store.usage()?;
    let select = "SELECT id, size, used_at, checked_at FROM entries WHERE NOT pinned AND digest IS NOT NULL";
    let expired = format!(
        "{select} AND class = 'index' AND checked_at <= ? AND NOT instr(?, ' ' || repository || ' ')
         ORDER BY checked_at LIMIT ?"
    );
    let mut stranded = String::new();
    for repository in app.engine.repositories().all().iter().filter(|repository| repository.upstreams.is_empty()) {
        stranded += &format!(" {} ", repository.name);
    }
    let read = |row: &Row| {
        let (id, size, used_at, checked_at): (_, i64, _, _) = row.try_into()?;
        Ok(Victim { id, size: size as u64, times: (used_at, checked_at), is_expired: true })
    };
    app.store.catalogue.read(|sql| {
        let mut victims = sql.rows(&expired, params![clock::now() - index_ttl(app), stranded, MAX_PLANNED], read)?;
        let mut left = usage.bytes.saturating_sub(victims.iter().map(|victim| victim.size).sum());
        if is_full && (victims.len() as i64) < MAX_PLANNED {
            let chosen: HashSet<_> = victims.iter().map(|victim| victim.id).collect();
            let oldest = sql.rows(&format!("{select} ORDER BY used_at, id LIMIT ?"), [MAX_PLANNED], read)?;
            for victim in oldest.into_iter().filter(|victim| !chosen.contains(&victim.id)) {
                if left <= usage.target || victims.len() as i64 == MAX_PLANNED {
                    break;
                }
                left = left.saturating_sub(victim.size);
                victims.push(Victim { is_expired: false, ..victim });
            }
        }
        Ok(victims)
    })
}

/// Returns how many went.
fn remove(app: &App, victims: &[Victim], tally: &mut Tally) -> Result<u64> {
    let untouched = "SELECT id FROM entries WHERE id = ? AND used_at = ? AND checked_at = ? AND NOT pinned";
    let mut total = 0;
    for (is_expired, count) in [(true, &mut tally.expired), (false, &mut tally.least_used)] {
        let ids: Vec<i64> = app.store.catalogue.read(|sql| {
            let id_of = |victim: &Victim| sql.value(untouched, [victim.id, victim.times.0, victim.times.1]).transpose();
            victims.iter().filter(|victim| victim.is_expired == is_expired).filter_map(id_of).collect()
        })?;
        let removed = app.store.remove(&ids)?;
        *count += removed.entries;
        total += removed.entries;
        tally.bytes += removed.bytes;
    }
    tally.examined += victims.len() as u64;
    Ok(total)
}
