//! The server's background work: writing activity, evicting, trimming, and giving memory back when idle.

use super::App;
use crate::clock::{self, DAY, HOUR};
use crate::problem::Result;
use crate::store::Prunable;
use crate::{sync, sys};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Requests gather for this long before they are written.
const BATCH_TIME: Duration = Duration::from_millis(200);
/// Tallies cost a write for each distinct file and client, so under load they get about 3% of one core.
const TALLY_REST: u32 = 30;
const LONGEST_TALLY_REST: Duration = Duration::from_secs(10);
const MAX_WAITING_TALLIES: usize = 24_000;
const IDLE_AFTER: Duration = Duration::from_secs(20);
/// Starting up, and the first round of eviction, are over by then.
const SETTLED_AFTER: Duration = Duration::from_millis(500);
/// A young release may be taken out of its index, and a minimum age may be set later, so its date is kept this long.
const DATES_KEPT_FOR: i64 = 30 * DAY;

impl App {
    pub fn start_upkeep(self: &Arc<Self>) -> Result<()> {
        super::alerts::start(self)?;
        let (app, mut tallies_due, mut idle_after) = (self.clone(), Instant::now(), SETTLED_AFTER);
        sync::repeat("activity", move || {
            if !app.activity.wait_for_requests(std::mem::replace(&mut idle_after, IDLE_AFTER)) {
                return if app.has_worked.swap(false, Relaxed) {
                    app.release_memory()
                };
            }
            app.note_work();
            std::thread::sleep(BATCH_TIME);
            report("write the request log", app.activity.write_log());
            report("write the audit log", app.activity.write_decisions());
            report("note the use of tokens", app.accounts.write_uses());
            let started = Instant::now();
            if started >= tallies_due || app.activity.waiting_tallies() > MAX_WAITING_TALLIES {
                report("write the request totals", app.write_tallies());
                let took = started.elapsed();
                tallies_due = if took < BATCH_TIME / 10 {
                    started
                } else {
                    started + (took * TALLY_REST).min(LONGEST_TALLY_REST)
                };
            }
        })?;

        let (app, mut trimmed_at) = (self.clone(), clock::now());
        Ok(sync::repeat("eviction", move || {
            app.store.wait_for_growth(Duration::from_secs(60));
            std::thread::sleep(BATCH_TIME);
            report("write out the catalogue", app.store.catalogue.checkpoint());
            // Eviction must know of the latest hits.
            let is_full = app.store.usage().is_ok_and(|usage| usage.bytes > usage.threshold);
            report("write the request totals", if is_full { app.write_tallies() } else { Ok(()) });
            report("evict", app.store.make_room(0).and_then(|_| app.store.trim_entries()));
            report("start a sync of the malware list", super::blocklist::sync_if_due(&app));
            if (clock::now() - trimmed_at).abs() >= HOUR {
                trimmed_at = clock::now();
                report("trim the request log", app.activity.trim());
                report("prune the catalogue", app.store.prune_facts(&|name, package| app.prunable(name, package)));
                app.note_work();
            }
        })?)
    }

    fn prunable(&self, repository: &str, package: &str) -> Option<Prunable> {
        // A fetch saves an index's facts before its entry.
        if self.engine.is_fetching_for(repository) {
            return None;
        }
        let (repositories, now) = (self.engine.repositories(), clock::now());
        let repository = repositories.named(repository).ok()?;
        let ecosystem = repository.ecosystem.about().name;
        let index = repository.ecosystem.index_of(&repository.place, package);
        let horizon = self.policy.settings().age_rule(ecosystem).map_or(now, |rule| rule.horizon(now));
        Some(Prunable {
            ecosystem,
            listed_under: index.map(|index| index.package).unwrap_or_default(),
            published_before: horizon.min(now - DATES_KEPT_FOR),
        })
    }

    /// Writes everything that has gathered in memory.
    pub fn write_activity(&self) -> Result<()> {
        let decisions = self.activity.write_decisions();
        decisions.and(self.activity.write_log()).and(self.write_tallies()).and(self.accounts.write_uses())
    }

    fn write_tallies(&self) -> Result<()> {
        let hits = self.activity.write_tallies()?;
        // Short transactions let fetches in between.
        hits.chunks(1024).try_for_each(|hits| self.store.note_hits(hits, clock::now()))
    }

    /// Has memory given back at the next pause in package traffic. This wakes no thread and puts nothing off, so a
    /// follower or a dashboard that keeps asking does not keep the memory.
    pub fn note_work(&self) {
        self.has_worked.store(true, Relaxed);
    }

    pub(super) fn release_memory(&self) {
        self.engine.forget_replies();
        for database in [&self.database, &self.store.catalogue, &self.activity.database] {
            database.shrink();
        }
        self.policy.advisories.shrink();
        sys::release_memory();
    }
}

fn report<T>(task: &str, result: Result<T>) {
    if let Err(problem) = result {
        log::error!("cannot {task}: {problem}");
        std::thread::sleep(Duration::from_secs(1));
    }
}
