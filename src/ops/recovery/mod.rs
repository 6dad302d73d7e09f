//! A damaged or deleted database is set aside and reported, and the server goes on: with the last good copy of what
//! people decided, or with a new catalogue or activity log. It never goes on with an empty policy in place of a lost one.

mod files;

pub(super) use files::{Files, forget_loss};

use super::App;
use super::doctor::{Check, Level};
use crate::database::{self, Database, Depth, inspect, write_checked};
use crate::problem::{DB_DAMAGED, Problem, Result};
use crate::store::Store;
use crate::sync::{self, Lock};
use files::{PARTS, Part};
use rusqlite::Connection;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// Looking and copying in the background take no more than this share of the time.
const REST: u32 = 30;
/// A larger copy takes too long for a reply to wait for it.
const PROMPT_COPY_BYTES: u64 = 64 << 20;

/// A count of changes for each copy, as it stood when the copy was made. Held while any file is copied or swapped.
#[derive(Default)]
pub(super) struct Copies(Lock<Stamps>);

#[derive(Default)]
struct Stamps {
    decisions: Option<i64>,
    pins: Option<i64>,
}

#[derive(Clone, Copy)]
enum Haste {
    /// Someone waits.
    Prompt,
    Unhurried,
}

impl App {
    /// Finishes what mending the files has begun.
    pub(super) fn settle_recovery(&self) -> Result<()> {
        let files = Files::of(&self.config.get());
        let fault = inspect(&files.pins, Depth::Thorough);
        self.store.restore_pins(fault.is_none().then_some(&files.pins))?;
        self.review_halt()
    }

    pub fn start_recovery(self: &Arc<Self>) -> Result<()> {
        // Copies that exist are refreshed in the first round, which takes as long as the audit log is.
        let files = Files::of(&self.config.get());
        if !(files.last_good.exists() && files.pins.exists()) {
            self.keep_copies()?;
        }
        let (app, mut rest, mut last_failure) = (self.clone(), Duration::ZERO, None);
        Ok(sync::repeat("recovery", move || {
            database::wait_for_alarm(rest);
            let started = Instant::now();
            let failure = app.look_after_databases().err().map(|problem| problem.to_string());
            if let Some(failure) = failure.as_ref().filter(|_| failure != last_failure) {
                log::error!("cannot look after the databases: {failure}");
            }
            rest = (started.elapsed() * REST).clamp(LOOK_EVERY, LOOK_EVERY * REST);
            // An alarm that mending did not end must not make this spin.
            std::thread::sleep(if failure.is_some() { LOOK_EVERY } else { LOOK_EVERY / 20 });
            last_failure = failure;
        })?)
    }

    /// Call it before a change is acknowledged. It fails only if the change went into a damaged database.
    pub fn keep_copies(&self) -> Result<()> {
        match self.refresh_copies(&mut self.copies.0.lock(), Haste::Prompt) {
            Err(problem) if problem.code == DB_DAMAGED => return Err(problem),
            Err(problem) => log::warn!("cannot refresh the databases' last good copies: {problem}"),
            Ok(()) => {}
        }
        Ok(())
    }

    fn look_after_databases(&self) -> Result<()> {
        let (files, mut stamps) = (Files::of(&self.config.get()), self.copies.0.lock());
        for part in PARTS {
            let Some(fault) = self.database_of(part).damage(part.depth()) else { continue };
            // The writer can still read a file that has been deleted. A copy that is not sound is not kept.
            let _ = self.refresh_copies(&mut stamps, Haste::Unhurried);
            self.database_of(part).reopen(|| files.mend(part, &fault))?;
            *stamps = Stamps::default();
            self.settle_recovery()?;
            if part == Part::Decisions {
                self.reload_decisions()?;
            }
            self.engine.forget_replies();
        }
        let remedy = "the malware list is empty until it is synced or imported again";
        self.policy.advisories.mend(|path, fault| files.set_aside(path, fault, remedy))?;
        self.review_halt()?;
        self.store.restore_pins(Some(files.pins.as_path()).filter(|file| file.exists()))?;
        self.refresh_copies(&mut stamps, Haste::Unhurried)?;
        drop(stamps);
        self.store.clear_strays()
    }

    fn database_of(&self, part: Part) -> &Database {
        match part {
            Part::Decisions => &self.database,
            Part::Catalogue => &self.store.catalogue,
            Part::Activity => &self.activity.database,
        }
    }

    fn reload_decisions(&self) -> Result<()> {
        self.accounts.reload()?;
        self.projects.reload()?;
        self.policy.apply_settings()?;
        super::upstreams::apply(self)
    }

    fn refresh_copies(&self, stamps: &mut Stamps, haste: Haste) -> Result<()> {
        let files = Files::of(&self.config.get());
        let changes = |sql: &Connection| Ok(sql.total_changes() as i64);
        let decisions = refresh(&self.database, &files.last_good, (&mut stamps.decisions, changes), copy_whole, haste);
        let pins = (&mut stamps.pins, Store::pin_changes);
        decisions.and(refresh(&self.store.catalogue, &files.pins, pins, Store::copy_pins, haste))
    }

    /// Stops or resumes the serving of packages, by whether there is a policy to apply.
    pub(super) fn review_halt(&self) -> Result<()> {
        let message = "this server's policy and accounts were lost with a damaged database, so it serves no packages; \
                       its operator should run `depsilo doctor`";
        let loss = Files::of(&self.config.get()).lost.exists().then(|| Problem::new(503, "DECISIONS_LOST", message));
        self.engine.set_halt(if loss.is_some() { loss } else { super::follow::lack_of_policy(self)? });
        Ok(())
    }
}

/// Copies again if `count` has moved since `stamp`, or the copy has gone.
fn refresh(
    database: &Database,
    file: &Path,
    (stamp, count): (&mut Option<i64>, impl Fn(&Connection) -> Result<i64>),
    copy: fn(&mut Connection, &Path) -> Result<()>,
    haste: Haste,
) -> Result<()> {
    let size = file.metadata().ok().map(|file| file.len());
    let now = database.exclusively(|sql| count(sql))?;
    if (*stamp == Some(now) && size.is_some()) || (matches!(haste, Haste::Prompt) && size > Some(PROMPT_COPY_BYTES)) {
        return Ok(());
    }
    database.watching(write_checked(file, |draft| database.exclusively(|sql| copy(sql, draft))))?;
    *stamp = Some(now);
    Ok(())
}

fn copy_whole(sql: &mut Connection, file: &Path) -> Result<()> {
    let mut copy = Connection::open(file)?;
    copy.execute_batch("PRAGMA synchronous = OFF; PRAGMA cache_size = -256")?;
    rusqlite::backup::Backup::new(sql, &mut copy)?.step(-1)?;
    copy.execute_batch("PRAGMA journal_mode = DELETE")?;
    // A lost or damaged write-ahead log shows no fault, so it must not be the only place of what has been acknowledged.
    Ok(sql.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
}

pub(super) fn examine(app: &App) -> Result<Vec<Check>> {
    let files = Files::of(&app.config.get());
    let mut checks = Vec::new();
    if files.lost.exists() {
        let hint = format!(
            "run `depsilo restore`; or set up accounts and policy again, then delete {} to serve packages",
            files.lost.display()
        );
        checks.push(
            Check::new("Lost decisions", Level::Fail, "policy and accounts were lost, so packages are refused")
                .hint(hint),
        );
    }
    let log = std::fs::read_to_string(&files.log).unwrap_or_default();
    if let Some(last) = log.lines().last() {
        let hint = format!(
            "check the disk; {} lists all {}, and deleting it ends this warning",
            files.log.display(),
            log.lines().count()
        );
        checks.push(Check::new("Database damage", Level::Warn, last).hint(hint));
    }
    Ok(checks)
}
