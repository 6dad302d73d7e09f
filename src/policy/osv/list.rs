//! The records on disk, in a database of their own that is opened when first needed.
//!
//! Records are only ever replaced by later copies, so a merge that stops halfway leaves the list no worse than it was.

use super::name_filter::{self, NameFilter};
use super::record::{Advisory, Package, Record, is_id, is_malware};
use crate::clock::{self, Time};
use crate::database::{Database, Depth, Durability, Sql, inspect};
use crate::problem::{DB_DAMAGED, Problem, Result};
use crate::sync::{Epoch, Lock};
use rusqlite::{Connection, Row, params};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The most text that waits for one transaction.
const BATCH_BYTES: usize = 4 << 20;
const RECORD_OVERHEAD: usize = 160;
pub(super) const MICROSECONDS: i64 = 1_000_000;

pub struct List {
    path: PathBuf,
    state: Lock<State>,
    epoch: Arc<Epoch>,
    has_met_damage: AtomicBool,
}

enum State {
    Absent,
    Closed,
    Open(Arc<Database>),
}

/// How the list stands for one ecosystem. A time of 0 is never.
#[derive(Clone, Default)]
pub struct Feed {
    pub ecosystem: String,
    pub malware: i64,
    pub advisories: i64,
    pub newest: Time,
    pub updated_at: Time,
    pub attempted_at: Time,
    /// Why the last sync failed, if it did.
    pub error: String,
    pub(super) cursor: i64,
}

#[derive(Clone, Default, Serialize)]
pub struct Merged {
    pub read: u64,
    /// Those that were new, or later than the copy held.
    pub changed: u64,
    /// Files that were no record.
    pub skipped: u64,
    /// The latest `modified` among those read.
    #[serde(skip)]
    pub(super) newest: i64,
}

impl List {
    pub fn new(path: PathBuf, epoch: Arc<Epoch>) -> Self {
        Self {
            state: Lock::new(if path.exists() { State::Closed } else { State::Absent }),
            path,
            epoch,
            has_met_damage: false.into(),
        }
    }

    /// `name` is folded.
    pub fn malware_in(&self, ecosystem: &str, name: &str) -> Result<Vec<Advisory>> {
        self.select(ecosystem, name, true)
    }

    /// Malware and ordinary advisories alike.
    pub fn advisories_in(&self, ecosystem: &str, name: &str) -> Result<Vec<Advisory>> {
        self.select(ecosystem, name, false)
    }

    pub fn name_filter(&self) -> Result<NameFilter> {
        self.read(NameFilter::load)
    }

    fn select(&self, ecosystem: &str, name: &str, only_malware: bool) -> Result<Vec<Advisory>> {
        let query = "SELECT id, summary, severity, affected FROM packages JOIN records ON number = record
                     WHERE ecosystem = ? AND name = ? AND is_malware >= ? ORDER BY id";
        let read = |row: &Row| {
            Ok(Advisory { id: row.get(0)?, summary: row.get(1)?, severity: row.get(2)?, affected: json(row, 3)? })
        };
        self.read(|sql| sql.rows(query, (ecosystem, name, only_malware), read))
    }

    pub fn feeds(&self) -> Result<Vec<Feed>> {
        let read = |row: &Row| {
            let (ecosystem, malware, advisories, newest, updated_at, attempted_at, error, cursor) = row.try_into()?;
            Ok(Feed { ecosystem, malware, advisories, newest, updated_at, attempted_at, error, cursor })
        };
        self.read(|sql| sql.rows("SELECT * FROM feeds", [], read))
    }

    pub fn feed(&self, ecosystem: &str) -> Result<Feed> {
        Ok(self.feeds()?.into_iter().find(|feed| feed.ecosystem == ecosystem).unwrap_or_default())
    }

    /// Visits every record that changed after `since`, and returns the next `since`. 0 gives them all.
    pub fn export(&self, since: i64, mut visit: impl FnMut(Record) -> Result<()>) -> Result<i64> {
        let packages = "SELECT ecosystem, name, affected FROM packages WHERE record = ?";
        let package = |row: &Row| Ok(Package { ecosystem: row.get(0)?, name: row.get(1)?, affected: json(row, 2)? });
        self.read(|sql| {
            let mut statement = sql.prepare("SELECT * FROM records WHERE number > ? ORDER BY number")?;
            let (mut rows, mut last) = (statement.query([since])?, since);
            while let Some(row) = rows.next()? {
                let (number, id, modified, summary, severity) = row.try_into()?;
                visit(Record { id, modified, summary, severity, packages: sql.rows(packages, [number], package)? })?;
                last = number;
            }
            Ok(last)
        })
    }

    /// Takes each record that is new or later than the copy held. Memory does not grow with their number.
    pub fn merge(&self, records: impl IntoIterator<Item = Result<Record>>) -> Result<Merged> {
        let (mut merged, mut ecosystems) = (Merged::default(), BTreeSet::new());
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for record in records {
            let row = Pending::new(record?)?;
            (merged.read, merged.newest) = (merged.read + 1, merged.newest.max(row.modified));
            ecosystems.extend(row.packages.iter().map(|(ecosystem, ..)| ecosystem.clone()));
            bytes += row.size();
            batch.push(row);
            if bytes >= BATCH_BYTES {
                merged.changed += self.put(std::mem::take(&mut batch))?;
                bytes = 0;
            }
        }
        merged.changed += self.put(batch)?;
        let touch =
            "INSERT INTO feeds (ecosystem, updated_at) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET updated_at = ?2";
        ecosystems.iter().try_for_each(|name| self.write(|sql| sql.run(touch, (name, clock::now()))).map(drop))?;
        Ok(merged)
    }

    fn put(&self, batch: Vec<Pending>) -> Result<u64> {
        if batch.is_empty() {
            return Ok(0);
        }
        let changed = self.write(|sql| {
            let (mut changed, mut tallies) = (0, Tallies::new());
            let mut names = NameFilter::load(sql)?;
            for record in &batch {
                changed += u64::from(record.put(sql, &mut tallies)?);
                record.packages.iter().for_each(|(_, name, _)| names.add(name.as_bytes()));
            }
            names.save(sql)?;
            for (ecosystem, Tally { counts: [advisories, malware], newest }) in tallies {
                sql.run("INSERT OR IGNORE INTO feeds (ecosystem) VALUES (?)", [&ecosystem])?;
                sql.run(
                    "UPDATE feeds SET advisories = advisories + ?, malware = malware + ?, newest = max(newest, ?)
                     WHERE ecosystem = ?",
                    (advisories, malware, newest / MICROSECONDS, &ecosystem),
                )?;
            }
            Ok(changed)
        })?;
        if changed > 0 {
            self.epoch.advance();
        }
        Ok(changed)
    }

    pub(super) fn modified(&self, id: &str) -> Result<Option<i64>> {
        self.read(|sql| sql.value("SELECT modified FROM records WHERE id = ?", [id]))
    }

    /// `outcome` is the new cursor, or why there is none.
    pub(super) fn note_sync(&self, ecosystem: &str, outcome: Result<i64, &Problem>) -> Result<()> {
        self.write(|sql| {
            sql.run("INSERT OR IGNORE INTO feeds (ecosystem) VALUES (?)", [ecosystem])?;
            sql.run(
                "UPDATE feeds SET attempted_at = ?2, error = ?3, updated_at = iif(?4 IS NULL, updated_at, ?2),
                 cursor = coalesce(?4, cursor) WHERE ecosystem = ?1",
                (ecosystem, clock::now(), outcome.err().map_or("", |problem| &problem.message), outcome.ok()),
            )
        })
        .map(drop)
    }

    /// Room for a download, on the same disk.
    pub(super) fn scratch_file(&self) -> std::io::Result<std::fs::File> {
        tempfile::tempfile_in(self.path.parent().unwrap_or(&self.path))
    }

    /// Starts afresh if the file is damaged or gone. `set_aside` is given its path and its fault.
    pub fn mend(&self, set_aside: impl FnOnce(&Path, &str) -> Result<()>) -> Result<()> {
        let is_suspect = || self.has_met_damage.swap(false, Relaxed) || !self.path.exists();
        if matches!(*self.state.lock(), State::Absent) || !is_suspect() {
            return Ok(());
        }
        let mut state = self.state.lock();
        if let Some(fault) = inspect(&self.path, Depth::Thorough) {
            set_aside(&self.path, &fault)?;
            *state = State::Absent;
            self.epoch.advance();
        }
        Ok(())
    }

    fn watching<T>(&self, result: Result<T>) -> Result<T> {
        self.has_met_damage.fetch_or(result.as_ref().is_err_and(|problem| problem.code == DB_DAMAGED), Relaxed);
        result
    }

    /// Gives back the memory of idle connections.
    pub fn shrink(&self) {
        let mut state = self.state.lock();
        if matches!(&*state, State::Open(database) if Arc::strong_count(database) == 1) {
            *state = State::Closed;
        }
    }

    fn read<T: Default>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if matches!(*self.state.lock(), State::Absent) {
            Ok(T::default())
        } else {
            self.watching(self.database().and_then(|database| database.read(query)))
        }
    }

    fn write<T>(&self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.watching(self.database().and_then(|database| database.write(change)))
    }

    fn database(&self) -> Result<Arc<Database>> {
        let mut state = self.state.lock();
        if let State::Open(database) = &*state {
            return Ok(database.clone());
        }
        let database = Arc::new(Database::open(&self.path, Durability::Lazy)?);
        database.migrate("advisories", &[include_str!("schema-1.sql"), name_filter::MIGRATION])?;
        *state = State::Open(database.clone());
        Ok(database)
    }
}

fn json<T: serde::de::DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into()))
}

/// A record with its versions as text, which takes a fraction of the memory.
struct Pending {
    id: String,
    modified: i64,
    summary: String,
    severity: String,
    /// Ecosystem, name and affected versions.
    packages: Vec<(String, String, String)>,
}

type Tallies = BTreeMap<String, Tally>;

#[derive(Default)]
struct Tally {
    /// The change in advisories, and in malware.
    counts: [i64; 2],
    newest: i64,
}

impl Pending {
    fn new(Record { id, modified, summary, severity, packages }: Record) -> Result<Self> {
        if !is_id(&id) {
            return Err(Problem::bad_request(format_args!("{id:.64?} is not a record's id")));
        }
        let flatten = |Package { ecosystem, name, affected }| {
            Ok((ecosystem, name, serde_json::to_string(&affected).map_err(Problem::internal)?))
        };
        Ok(Self {
            id,
            modified,
            summary,
            severity,
            packages: packages.into_iter().map(flatten).collect::<Result<_>>()?,
        })
    }

    fn size(&self) -> usize {
        let packages = self.packages.iter().map(|(_, name, affected)| RECORD_OVERHEAD + name.len() + affected.len());
        RECORD_OVERHEAD + self.summary.len() + packages.sum::<usize>()
    }

    /// False when the copy held is as late.
    fn put(&self, sql: &Connection, tallies: &mut Tallies) -> Result<bool> {
        let mut count = |ecosystem: String, change: i64| {
            let tally = tallies.entry(ecosystem).or_default();
            tally.counts[usize::from(is_malware(&self.id))] += change;
            tally.newest = tally.newest.max(self.modified);
        };
        let held = "SELECT number, modified FROM records WHERE id = ?";
        match sql.row(held, [&self.id], |row| <(i64, i64)>::try_from(row))? {
            Some((_, modified)) if modified >= self.modified => return Ok(false),
            Some((number, _)) => {
                sql.run("DELETE FROM records WHERE number = ?", [number])?;
                let removed = "DELETE FROM packages WHERE record = ? RETURNING ecosystem";
                sql.rows(removed, [number], |row| row.get(0))?.into_iter().for_each(|ecosystem| count(ecosystem, -1));
            }
            None => {}
        }
        let Self { id, modified, summary, severity, packages } = self;
        sql.run("INSERT INTO records VALUES (NULL, ?, ?, ?, ?)", (id, modified, summary, severity))?;
        let number = sql.last_insert_rowid();
        for (ecosystem, name, affected) in packages {
            sql.run(
                "INSERT INTO packages VALUES (?, ?, ?, ?, ?)",
                params![number, ecosystem, name, is_malware(id), affected],
            )?;
            count(ecosystem.clone(), 1);
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(day: u8, more: &str) -> Result<Record> {
        let affected = r#""affected":[{"package":{"ecosystem":"npm","name":"kettle"},"versions":["1.0.0"]}]"#;
        Record::parse(format!(r#"{{"id":"MAL-1","modified":"2025-01-0{day}T00:00:00Z",{more}{affected}}}"#).as_bytes())
    }

    #[test]
    fn a_copy_of_the_list_takes_withdrawals_and_never_rolls_back() {
        let directory = tempfile::tempdir().unwrap();
        let [near, far] = ["near.db", "far.db"].map(|name| List::new(directory.path().join(name), Arc::default()));
        let export = |since| {
            let mut records = Vec::new();
            let next = near
                .export(since, |record| {
                    records.push(record);
                    Ok(())
                })
                .unwrap();
            (records.into_iter().map(Ok), next)
        };
        let blocked = || (far.malware_in("npm", "kettle").unwrap().len(), far.feed("npm").unwrap().malware);
        near.merge([record(1, "")]).unwrap();
        let (old, since) = export(0);
        far.merge(old.clone()).unwrap();
        assert_eq!((blocked(), export(since).0.count()), ((1, 1), 0));

        near.merge([record(2, r#""withdrawn":"2025-01-02T00:00:00Z","#)]).unwrap();
        far.merge(export(since).0).unwrap();
        assert_eq!((far.merge(old).unwrap().changed, blocked()), (0, (0, 0)));
    }
}
