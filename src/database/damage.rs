//! Telling a damaged database from a sound one, copying a sound one, and putting another file in a damaged one's place.

use super::{Database, Sql, connect, open_writer};
use crate::problem::{DB_DAMAGED, Problem, Result};
use crate::sync::Lock;
use rusqlite::Connection;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub const NO_TABLES: &str = "its tables are gone";

/// Set when any database has given cause for a closer look.
static ALARM: Lock<bool> = Lock::new(false);

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// The header and the schema.
    Glance,
    /// The pages of every table but this one.
    AllBut(&'static str),
    /// Every page.
    Thorough,
}

/// What is wrong with a file that should be a database. Failing to read it, as with no permission, is not damage.
pub fn inspect(path: &Path, depth: Depth) -> Option<String> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Some("it was deleted".into()),
        Ok(metadata) if metadata.len() == 0 => return Some("it was emptied".into()),
        _ => {}
    }
    let check = || -> Result<Option<String>> {
        let sql = connect(path, super::READER_CACHE_KB)?;
        if sql.value::<i64>("SELECT 1 FROM sqlite_schema WHERE name = 'migrations'", [])?.is_none() {
            return Ok(Some(NO_TABLES.into()));
        }
        let faults_beside = "SELECT 1 FROM sqlite_schema AS own, pragma_quick_check(own.name)
                             WHERE own.type = 'table' AND own.name != ? AND quick_check != 'ok'";
        let is_sound = match depth {
            Depth::Glance => true,
            Depth::AllBut(table) => sql.value::<i64>(faults_beside, [table])?.is_none(),
            Depth::Thorough => sql.value::<String>("PRAGMA quick_check(1)", [])?.is_some_and(|verdict| verdict == "ok"),
        };
        Ok((!is_sound).then(|| "some of its pages are corrupt".into()))
    };
    check()
        .unwrap_or_else(|problem| (problem.code == DB_DAMAGED).then(|| problem.message.replacen("database: ", "", 1)))
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Renames a database's files, as far as they exist. False when there was no main file.
pub fn move_files(from: &Path, to: &Path) -> Result<bool> {
    let rename = |suffix| match fs::rename(with_suffix(from, suffix), with_suffix(to, suffix)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        renamed => renamed.map(|()| true),
    };
    // The main file comes last, so that a crash here leaves the damage to be found again.
    rename("-wal")?;
    rename("-shm")?;
    Ok(rename("")?)
}

/// Has `fill` write a file, which replaces `path` only if it is a sound database, and only once it is on the disk.
pub fn write_checked(path: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let draft = with_suffix(path, ".new");
    let clear = || ["", "-journal", "-wal", "-shm"].map(|suffix| fs::remove_file(with_suffix(&draft, suffix)).is_ok());
    let write = || {
        fill(&draft)?;
        if let Some(fault) = inspect(&draft, Depth::Thorough) {
            return Err(Problem::new(500, DB_DAMAGED, fault));
        }
        File::open(&draft)?.sync_all()?;
        fs::rename(&draft, path)?;
        Ok(File::open(path.parent().unwrap_or(path))?.sync_all()?)
    };
    clear();
    let result = write();
    clear();
    result
}

/// Waits until some database has failed in a way that may be damage, or for `limit`.
pub fn wait_for_alarm(limit: Duration) {
    *ALARM.wait_at_most(limit, |is_raised| *is_raised) = false;
}

/// What was last seen of a database's file.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Sighting {
    inode: u64,
    modified: (i64, i64),
}

impl Sighting {
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(|file| Self { inode: file.ino(), modified: (file.mtime(), file.mtime_nsec()) })
    }
}

impl Database {
    /// Raises the alarm over a result that may mean damage.
    pub fn watching<T>(&self, result: Result<T>) -> Result<T> {
        if result.as_ref().is_err_and(|problem| problem.code == DB_DAMAGED) {
            self.is_suspect.store(true, Relaxed);
            ALARM.update(|is_raised| *is_raised = true);
        }
        result
    }

    /// What is wrong with the file. It is read only after an alarm, or to `depth` when it has changed.
    pub fn damage(&self, depth: Depth) -> Option<String> {
        let (now, mut before) = (Sighting::of(&self.path), self.sighting.lock());
        if now.zip(*before).is_some_and(|(now, before)| now.inode != before.inode) {
            return Some("it was replaced while in use".into());
        }
        let is_suspect = self.is_suspect.swap(false, Relaxed);
        if !is_suspect && now == *before {
            return None;
        }
        let fault = inspect(&self.path, if is_suspect { Depth::Thorough } else { depth });
        *before = now.filter(|_| fault.is_none()).or(*before);
        self.is_suspect.fetch_or(fault.is_some(), Relaxed);
        fault
    }

    /// Lends the writer, outside any transaction.
    pub fn exclusively<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        self.watching(work(&mut self.writer.lock()))
    }

    /// Lets `swap` change the files while nothing uses them, then opens what is there and makes the tables it lacks.
    pub fn reopen<T>(&self, swap: impl FnOnce() -> Result<T>) -> Result<T> {
        let (mut writer, mut readers) = (self.writer.lock(), self.readers.lock());
        // The old connections close only after the swap. SQLite then leaves the files at their old path alone.
        let result = swap()?;
        let mut fresh = open_writer(&self.path, self.durability)?;
        for (part, steps) in self.schema.lock().iter() {
            super::transact(&mut fresh, |sql| self.apply_steps(sql, part, steps))?;
        }
        fresh.execute_batch(self.tuning)?;
        *writer = fresh;
        readers.idle.clear();
        readers.generation += 1;
        *self.sighting.lock() = Sighting::of(&self.path);
        self.is_suspect.store(false, Relaxed);
        Ok(result)
    }
}
