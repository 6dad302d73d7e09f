//! Entries on their way to and from another box: reading all of them, staging their blobs, and merging them in.

use super::{Blob, Class, Entry, Fact, Store};
use crate::clock::{self, Time};
use crate::config::Mode;
use crate::database::Sql;
use crate::digest::Digest;
use crate::problem::{Result, contain};
use crate::sync::{Lock, pipeline};
use crate::sys;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

/// Marks an index that was never scanned on this box, so that its first revalidation fetches it whole.
pub const IMPORTED: &str = "X-Depsilo-Imported";
const PAUSE_BETWEEN_SYNCS: Duration = Duration::from_millis(250);
/// Holds the pages that one batch changes, so that each is written once.
const MERGE_CACHE_KB: i64 = 12 * 1024;
const MOVES_PER_BATCH: usize = 32;

/// Has a staged blob put in place on another thread, before the transaction ends.
type Adopt<'a> = &'a mut dyn FnMut(Digest) -> Result<()>;

pub(super) const MIGRATIONS: &[&str] = &["CREATE TABLE imported_repositories (
    name        TEXT PRIMARY KEY,
    mounts      TEXT NOT NULL, -- separated by spaces
    simple_path TEXT,
    as_of       INTEGER NOT NULL
) WITHOUT ROWID"];

/// What it takes to serve a repository's entries without knowing its upstreams.
#[derive(Clone, Deserialize, Serialize)]
pub struct Layout {
    pub name: String,
    pub mounts: Vec<String>,
    pub simple_path: Option<String>,
}

impl Layout {
    pub fn check(&self) -> Result<(), String> {
        if self.mounts.is_empty() {
            return Err(format!("the repository {:?} has no path", self.name));
        }
        let check = |path: &String| crate::config::check_path(path).map_err(|rule| format!("{path:?} {rule}"));
        self.mounts.iter().chain([&self.name]).try_for_each(check)
    }
}

/// A private directory beside the blobs. While it lasts, no blob leaves the store.
pub struct Staging<'a> {
    store: &'a Store,
    directory: tempfile::TempDir,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Merged {
    Added,
    Updated,
    /// This box has the same, or something newer.
    Kept,
    /// Its blob is neither staged nor held.
    Lacking,
    /// This box knows other bytes under the name of a file that never changes.
    Conflict,
}

#[derive(Clone, Copy)]
pub struct MergeRules {
    /// Whether the newcomer counts as the later of two that were checked in the same second.
    pub wins_ties: bool,
    pub pins: bool,
    /// `None` when tamper detection is off.
    pub on_tamper: Option<Mode>,
}

impl Store {
    pub fn staging(&self) -> Result<Staging<'_>> {
        let directory = self.blobs.draft_directory()?;
        // Inside a transaction, so that no sweep is half done.
        self.catalogue.write(|_| {
            *self.stagings.lock() += 1;
            Ok(())
        })?;
        Ok(Staging { store: self, directory })
    }

    pub(super) fn is_staging(&self) -> bool {
        *self.stagings.lock() > 0
    }

    /// Every entry that `is_chosen`, with what its index said of it, all as of one moment.
    pub fn each_entry(
        &self,
        is_chosen: impl Fn(&Entry) -> bool,
        mut visit: impl FnMut(Entry, Option<Fact>) -> Result<()>,
    ) -> Result<()> {
        self.catalogue.read(|sql| {
            let mut entries = sql.prepare(&format!("SELECT {} FROM entries ORDER BY id", Entry::COLUMNS))?;
            let listing =
                format!("SELECT {} FROM facts WHERE repository = ? AND package = ? AND key = ?", Fact::COLUMNS);
            for entry in entries.query_map([], Entry::from_row)? {
                let entry = entry?;
                if is_chosen(&entry) {
                    let fact = sql.row(&listing, [&entry.repository, &entry.package, &entry.key], Fact::from_row)?;
                    visit(entry, fact)?;
                }
            }
            Ok(())
        })
    }

    pub fn has_entries(&self, repository: &str) -> Result<bool> {
        let query = "SELECT 1 FROM entries WHERE repository = ? LIMIT 1";
        Ok(self.catalogue.read(|sql| sql.value::<i64>(query, [repository]))?.is_some())
    }

    pub fn imported_layouts(&self) -> Result<Vec<Layout>> {
        self.catalogue.read(|sql| {
            sql.rows("SELECT name, mounts, simple_path FROM imported_repositories", [], |row| {
                let (name, mounts, simple_path): (_, String, _) = row.try_into()?;
                Ok(Layout { name, mounts: mounts.split(' ').map(Into::into).collect(), simple_path })
            })
        })
    }

    pub fn put_layouts(&self, layouts: &[Layout], as_of: Time) -> Result<()> {
        let upsert = "INSERT INTO imported_repositories VALUES (?1, ?2, ?3, ?4)
                      ON CONFLICT DO UPDATE SET mounts = ?2, simple_path = ?3, as_of = ?4 WHERE as_of <= ?4";
        self.catalogue.write(|sql| {
            let put =
                |layout: &Layout| sql.run(upsert, (&layout.name, layout.mounts.join(" "), &layout.simple_path, as_of));
            layouts.iter().try_for_each(|layout| put(layout).map(drop))
        })
    }
}

impl Staging<'_> {
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn path(&self, digest: Digest) -> PathBuf {
        self.directory().join(digest.to_string())
    }

    /// `fill` must fail unless it wrote exactly `blob`.
    pub fn stage(&self, blob: Blob, fill: &mut dyn FnMut(&mut File) -> Result<()>) -> Result<()> {
        let mut file = File::create(self.path(blob.digest))?;
        fill(&mut file)?;
        Ok(self.store.blobs.seal_unsynced(&file, blob)?)
    }

    /// Waits until all that has been staged or put in place is on the disk.
    pub fn sync(&self) -> io::Result<()> {
        sys::sync_file_system(&File::open(self.directory())?)
    }

    /// Has the disk take what `work` writes as it goes, so that a `sync` afterwards has little to wait for.
    pub fn while_writing_out(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let is_done = Lock::new(false);
        let keep_up = || {
            while !*is_done.wait_at_most(PAUSE_BETWEEN_SYNCS, |is_done| *is_done) {
                self.sync()?;
            }
            io::Result::Ok(())
        };
        thread::scope(|scope| {
            let syncing = thread::Builder::new().spawn_scoped(scope, keep_up)?;
            let worked = contain(work);
            is_done.update(|is_done| *is_done = true);
            // The system reports a failed write only once.
            worked?.and(Ok(syncing.join().unwrap_or(Ok(()))?))
        })
    }

    /// One transaction. Says what became of each entry.
    pub fn merge(&self, batch: &mut [(Entry, Option<Fact>)], rules: MergeRules) -> Result<Vec<Merged>> {
        let store = self.store;
        let outcomes = store.catalogue.write(|sql| {
            let usual: i64 = sql.pragma_query_value(None, "cache_size", |row| row.get(0))?;
            sql.pragma_update(None, "cache_size", -MERGE_CACHE_KB)?;
            let merge_all = |adopt: Adopt| {
                batch.iter_mut().map(|(entry, fact)| self.merge_one(sql, entry, fact.as_ref(), rules, adopt)).collect()
            };
            let adopt = |digest| store.blobs.adopt(&self.path(digest), digest);
            let outcomes =
                pipeline(MOVES_PER_BATCH, merge_all, |digests| Ok(digests.into_iter().try_for_each(adopt)?));
            sql.pragma_update(None, "cache_size", usual)?;
            outcomes
        });
        batch.iter().for_each(|(entry, _)| store.changed(&entry.repository, &entry.key));
        outcomes
    }

    fn merge_one(
        &self,
        sql: &Connection,
        new: &mut Entry,
        fact: Option<&Fact>,
        rules: MergeRules,
        adopt: Adopt,
    ) -> Result<Merged> {
        let query = format!("SELECT {} FROM entries WHERE repository = ? AND key = ?", Entry::COLUMNS);
        let old = sql.row(&query, [&new.repository, &new.key], Entry::from_row)?;
        let is_same = old.as_ref().is_some_and(|old| old.blob == new.blob);
        let sighting =
            if is_same { Sighting::Agrees } else { compare_with_first_sight(sql, new, old.as_ref(), rules)? };
        if sighting == Sighting::Tampered && rules.on_tamper == Some(Mode::Block) {
            return Ok(Merged::Conflict);
        }
        let outcome = old.as_ref().map_or(Merged::Added, |old| judge(old, new, sighting, rules));
        if outcome != Merged::Kept || is_same {
            // The staged copy of a blob that is held already is there to mend it.
            if !new.blob.map_or(Ok(true), |blob| self.put_blob(sql, blob, adopt))? {
                return Ok(Merged::Lacking);
            }
            fact.map_or(Ok(()), |fact| put_fact(sql, &new.repository, fact, !is_same))?;
        }
        match old.filter(|_| outcome == Merged::Kept) {
            Some(old) if is_same && old.checked_at < new.checked_at => {
                sql.run("UPDATE entries SET checked_at = ? WHERE id = ?", [new.checked_at, old.id])?;
            }
            Some(_) => {}
            None => {
                if new.class == Class::Index {
                    new.headers.set(IMPORTED, 1);
                }
                if let Some(blob) = new.blob.filter(|_| sighting == Sighting::Replaced) {
                    let update = "UPDATE sightings SET digest = ?, upstream = ?, seen_at = ?, changed_digest = NULL
                                  WHERE repository = ? AND key = ?";
                    sql.run(update, (blob.digest, &new.upstream, new.fetched_at, &new.repository, &new.key))?;
                }
                Store::put_row(sql, new)?;
            }
        }
        if rules.pins {
            sql.run("UPDATE entries SET pinned = 1 WHERE repository = ? AND key = ?", [&new.repository, &new.key])?;
        }
        Ok(outcome)
    }

    /// False when the blob is neither staged nor held.
    fn put_blob(&self, sql: &Connection, blob: Blob, adopt: Adopt) -> Result<bool> {
        let holds_it = |path| std::fs::metadata(path).is_ok_and(|file| file.len() == blob.size);
        // In this order, since the file may be moving from the one place to the other.
        let is_staged = holds_it(self.path(blob.digest));
        let is_there = is_staged || holds_it(self.store.blobs.path(blob.digest));
        if is_staged {
            adopt(blob.digest)?;
        }
        if is_there {
            sql.run("INSERT OR IGNORE INTO blobs (digest, size) VALUES (?, ?)", (blob.digest, blob.size as i64))?;
        }
        Ok(is_there)
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        *self.store.stagings.lock() -= 1;
        self.store.has_grown.update(|has_grown| *has_grown = true);
    }
}

/// How an entry's bytes stand to those first seen under its name.
#[derive(Clone, Copy, PartialEq)]
enum Sighting {
    Agrees,
    /// They differ, as they may.
    Replaced,
    Tampered,
}

/// Notes a forbidden change as a fetch would, so that an administrator can review and accept it.
fn compare_with_first_sight(sql: &Connection, new: &Entry, old: Option<&Entry>, rules: MergeRules) -> Result<Sighting> {
    let Some(blob) = new.blob else { return Ok(Sighting::Agrees) };
    let query = "SELECT id FROM sightings WHERE repository = ? AND key = ? AND digest != ?";
    let Some(id) = sql.value::<i64>(query, (&new.repository, &new.key, blob.digest))? else {
        return Ok(Sighting::Agrees);
    };
    if rules.on_tamper.is_none() || old.into_iter().chain([new]).all(|entry| entry.class != Class::Immutable) {
        return Ok(Sighting::Replaced);
    }
    let update = "UPDATE sightings SET changed_digest = ?, changed_upstream = ?, changed_at = ? WHERE id = ?";
    sql.run(update, (blob.digest, &new.upstream, clock::now(), id)).map(|_| Sighting::Tampered)
}

/// As upstream: a file is never lost to a 404, and for anything else the later word counts.
fn judge(old: &Entry, new: &Entry, sighting: Sighting, rules: MergeRules) -> Merged {
    let is_later = new.checked_at > old.checked_at || (new.checked_at == old.checked_at && rules.wins_ties);
    match (old.blob, new.blob) {
        (old, new) if old == new => Merged::Kept,
        // An administrator has accepted these bytes.
        (Some(_), Some(_)) if old.class == Class::Immutable && sighting == Sighting::Agrees => Merged::Updated,
        (Some(_), None) if old.class != Class::Index => Merged::Kept,
        (None, Some(_)) if is_later || new.class != Class::Index => Merged::Added,
        _ if is_later => Merged::Updated,
        _ => Merged::Kept,
    }
}

/// The earlier sighting counts, and a known publish time stands.
fn put_fact(sql: &Connection, repository: &str, fact: &Fact, has_new_bytes: bool) -> Result<()> {
    let Fact { release, upstream, first_seen } = fact;
    sql.run(
        "INSERT INTO facts (repository, package, key, version, checksum, published, yanked, upstream, first_seen)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
         ON CONFLICT DO UPDATE SET published = coalesce(published, ?6), first_seen = min(first_seen, ?9),
                                   checksum = iif(?10, ?5, checksum), size = iif(?10, NULL, size)",
        params![
            repository,
            release.package,
            release.key,
            release.version,
            release.checksum,
            release.published,
            release.yanked,
            upstream,
            first_seen,
            has_new_bytes
        ],
    )
    .map(drop)
}
