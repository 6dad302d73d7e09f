//! One SQLite file: a single writer, readers that never wait for it, and migrations.
//!
//! Each module owns its tables and brings its own numbered migrations.

mod damage;

pub use damage::{Depth, NO_TABLES, inspect, move_files, wait_for_alarm, with_suffix, write_checked};

use crate::problem::{Context, Problem, Result};
use crate::sync::Lock;
use rusqlite::{CachedStatement, Connection, OpenFlags, OptionalExtension, Params, Row, Rows, TransactionBehavior};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

const IDLE_READERS: usize = 6;
const READER_CACHE_KB: i32 = 256;
const WRITER_CACHE_KB: i32 = 1024;
/// About a tenth of a millisecond.
const STEPS_BETWEEN_YIELDS: i32 = 4000;
const PAGES_WORTH_A_CHECKPOINT: i64 = 1000;

/// Whether a commit waits for the disk. Either way a crash leaves the file consistent.
#[derive(Clone, Copy)]
pub enum Durability {
    /// For what people decided: an acknowledged change survives a power cut.
    Synced,
    /// For what can be fetched or counted again: a power cut may undo the last changes.
    Lazy,
}

pub struct Database {
    path: PathBuf,
    durability: Durability,
    /// Pragmas for the writer.
    tuning: &'static str,
    writer: Lock<Connection>,
    readers: Lock<Readers>,
    /// Every part's migrations, for a file that takes this one's place.
    schema: Lock<Vec<(&'static str, Vec<&'static str>)>>,
    sighting: Lock<Option<damage::Sighting>>,
    is_suspect: AtomicBool,
}

#[derive(Default)]
struct Readers {
    idle: Vec<Connection>,
    /// Counts the files that have been at the path, so that a reader of an earlier one is not used again.
    generation: u32,
}

type Work<'a> = &'a mut dyn FnMut(&Connection) -> Result<()>;

/// Passes any closure off as `Work`, so that the code around a query is compiled once and not once per query.
struct Once<F, T> {
    work: Option<F>,
    outcome: Option<T>,
}

impl<F: FnOnce(&Connection) -> Result<T>, T> Once<F, T> {
    fn new(work: F) -> Self {
        Self { work: Some(work), outcome: None }
    }

    fn run(&mut self, sql: &Connection) -> Result<()> {
        self.outcome = self.work.take().map(|work| work(sql)).transpose()?;
        Ok(())
    }

    fn outcome(self) -> T {
        self.outcome.expect("the work ran and succeeded")
    }
}

impl Database {
    pub fn open(path: &Path, durability: Durability) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            durability,
            tuning: "",
            writer: Lock::new(open_writer(path, durability)?),
            readers: Lock::default(),
            schema: Lock::default(),
            sighting: Lock::new(damage::Sighting::of(path)),
            is_suspect: false.into(),
        })
    }

    /// For a database that clients wait on. Its owner calls `checkpoint` in the background, and writes in small
    /// statements: their undo logs stay in memory, where a file would take dozens of writes for each.
    pub fn for_quick_writes(self) -> Result<Self> {
        let tuning = "PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 8000";
        self.writer.lock().execute_batch(tuning)?;
        Ok(Self { tuning, ..self })
    }

    /// Brings the tables of `part` up to date. `steps[0]` makes version 1; a released step is never edited.
    pub fn migrate(&self, part: &'static str, steps: &[&'static str]) -> Result<()> {
        self.write(|sql| self.apply_steps(sql, part, steps))?;
        self.schema.lock().push((part, steps.into()));
        Ok(())
    }

    fn apply_steps(&self, sql: &Connection, part: &str, steps: &[&str]) -> Result<()> {
        let version: u32 = sql.value("SELECT version FROM migrations WHERE part = ?", [part])?.unwrap_or(0);
        let Some(pending) = steps.get(version as usize..) else {
            return Err(Problem::internal(format_args!(
                "{} was written by a newer Depsilo ({part} is at version {version}, this one knows {}); upgrade",
                self.path.display(),
                steps.len()
            )));
        };
        for (step, version) in pending.iter().zip(version + 1..) {
            sql.execute_batch(step).context(format_args!("cannot migrate {part} to version {version}"))?;
            sql.run("INSERT OR REPLACE INTO migrations VALUES (?, ?)", (part, version))?;
        }
        Ok(())
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut query = Once::new(query);
        self.with_reader(&mut |sql| query.run(sql)).map(|()| query.outcome())
    }

    #[inline(never)]
    fn with_reader(&self, query: Work) -> Result<()> {
        let (reader, generation) = self.watching(self.reader())?;
        let result = query(&reader);
        let mut readers = self.readers.lock();
        if readers.idle.len() < IDLE_READERS && readers.generation == generation {
            readers.idle.push(reader);
        }
        self.watching(result)
    }

    fn reader(&self) -> Result<(Connection, u32)> {
        let mut readers = self.readers.lock();
        Ok((readers.idle.pop().map_or_else(|| open_reader(&self.path), Ok)?, readers.generation))
    }

    /// Runs `change` as one transaction. It must not wait on the network.
    pub fn write<T>(&self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut change = Once::new(change);
        self.with_writer(&mut |sql| change.run(sql)).map(|()| change.outcome())
    }

    #[inline(never)]
    fn with_writer(&self, change: Work) -> Result<()> {
        self.exclusively(|writer| transact(writer, change))
    }

    /// Like `write`, but waits for the disk even in a `Lazy` database.
    pub fn write_synced<T>(&self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut writer = self.writer.lock();
        set_durability(&writer, Durability::Synced)?;
        let result = transact(&mut writer, change);
        set_durability(&writer, self.durability)?;
        self.watching(result)
    }

    /// Moves a long journal into the file while writers go on. Left to them, it would make one wait for the disk.
    pub fn checkpoint(&self) -> Result<()> {
        self.read(|sql| {
            let waiting = |row: &Row| Ok(row.get::<_, i64>(1)? - row.get::<_, i64>(2)?);
            if sql.query_row("PRAGMA wal_checkpoint(NOOP)", [], waiting)? >= PAGES_WORTH_A_CHECKPOINT {
                sql.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], waiting)?;
            }
            Ok(())
        })
    }

    /// Gives back the memory of idle connections.
    pub fn shrink(&self) {
        self.readers.lock().idle.clear();
        let writer = self.writer.lock();
        writer.flush_prepared_statement_cache();
        let _ = writer.execute_batch("PRAGMA shrink_memory");
    }
}

fn open_writer(path: &Path, durability: Durability) -> Result<Connection> {
    let prepare = || -> Result<Connection> {
        let writer = tuned(Connection::open(path)?, WRITER_CACHE_KB)?;
        writer.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216; PRAGMA foreign_keys = ON;",
        )?;
        set_durability(&writer, durability)?;
        writer.execute_batch(
            "CREATE TABLE IF NOT EXISTS migrations (part TEXT PRIMARY KEY, version INTEGER NOT NULL) WITHOUT ROWID",
        )?;
        Ok(writer)
    };
    prepare().context(format_args!("cannot open {}", path.display()))
}

fn open_reader(path: &Path) -> rusqlite::Result<Connection> {
    let mut reader = connect(path, READER_CACHE_KB)?;
    // A long query lets the threads that serve downloads go first. Unlike a low priority, this holds up no lock.
    let give_way = || {
        std::thread::yield_now();
        false
    };
    reader.progress_handler(STEPS_BETWEEN_YIELDS, Some(give_way)).map(|()| reader)
}

/// Never creates the file: an empty one would pass for a database with no rules in it.
fn connect(path: &Path, cache_kb: i32) -> rusqlite::Result<Connection> {
    tuned(Connection::open_with_flags(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?, cache_kb)
}

fn tuned(connection: Connection, cache_kb: i32) -> rusqlite::Result<Connection> {
    connection.busy_timeout(Duration::from_secs(5))?;
    connection.set_prepared_statement_cache_capacity(32);
    connection.pragma_update(None, "cache_size", -cache_kb)?;
    Ok(connection)
}

fn set_durability(connection: &Connection, durability: Durability) -> rusqlite::Result<()> {
    connection.execute_batch(match durability {
        Durability::Synced => "PRAGMA synchronous = FULL",
        Durability::Lazy => "PRAGMA synchronous = NORMAL",
    })
}

fn transact<T>(connection: &mut Connection, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let result = change(&transaction)?;
    transaction.commit()?;
    Ok(result)
}

/// The id for a row that is copied from a primary: below zero, where no row of this server's own can be.
pub fn followed_id(id: i64) -> i64 {
    // A primary that was once a follower has ids of both signs.
    if id > 0 { -id } else { id.saturating_sub(1 << 32) }
}

/// The few shapes of statement that the product uses, each prepared once per connection.
pub trait Sql {
    /// Returns the number of rows changed.
    fn run(&self, statement: &str, values: impl Params) -> Result<usize>;
    fn row<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>>;
    fn rows<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>>;

    /// The first column of the first row.
    fn value<T: rusqlite::types::FromSql>(&self, query: &str, values: impl Params) -> Result<Option<T>> {
        self.row(query, values, |row| row.get(0))
    }
}

impl Sql for Connection {
    fn run(&self, statement: &str, values: impl Params) -> Result<usize> {
        Ok(prepared(self, statement)?.execute(values)?)
    }

    fn row<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(prepared(self, query)?.query_row(values, read).optional()?)
    }

    fn rows<T>(
        &self,
        query: &str,
        values: impl Params,
        mut read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        each_row(prepared(self, query)?.query(values)?, &mut |row| read(row).map(|item| found.push(item)))?;
        Ok(found)
    }
}

#[inline(never)]
fn prepared<'a>(sql: &'a Connection, statement: &str) -> Result<CachedStatement<'a>> {
    Ok(sql.prepare_cached(statement)?)
}

#[inline(never)]
fn each_row(mut rows: Rows, visit: &mut dyn FnMut(&Row) -> rusqlite::Result<()>) -> Result<()> {
    while let Some(row) = rows.next()? {
        visit(row)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('kept')";
    const SECOND: &str = "ALTER TABLE notes ADD COLUMN stars INTEGER DEFAULT 3";

    #[test]
    fn migrations_run_once_in_order_and_all_or_nothing() {
        let directory = tempfile::tempdir().unwrap();
        let database = Database::open(&directory.path().join("a.db"), Durability::Lazy).unwrap();
        database.migrate("notes", &[FIRST]).unwrap();
        assert!(database.migrate("notes", &[FIRST, SECOND, "NOT SQL"]).is_err());
        database.migrate("notes", &[FIRST, SECOND]).unwrap();
        let notes = database.read(|sql| sql.rows("SELECT * FROM notes", [], |row| <(String, i64)>::try_from(row)));
        assert_eq!(notes.unwrap(), [("kept".to_string(), 3)]);

        let downgrade = database.migrate("notes", &[FIRST]).unwrap_err();
        assert!(downgrade.message.contains("written by a newer Depsilo"), "{downgrade}");
    }
}
