//! Bounds the catalogue, which eviction by size does not see: the number of entries, and facts that can be had again.

use super::Store;
use crate::clock::Time;
use crate::database::Sql;
use crate::problem::Result;
use rusqlite::params;

/// Clients can ask for any number of things that do not exist, and with any number of queries.
const MAX_INVENTED_ENTRIES: i64 = 50_000;
/// The cache may have an entry for each block of its size, which is the least that a file of its own would take.
const BLOCK: u64 = 4096;
/// So that memory and the wait for the next eviction do not grow with the surplus.
const ENTRIES_PER_ROUND: i64 = 5000;
const PACKAGES_PER_ROUND: usize = 10_000;

pub(super) const MIGRATIONS: &[&str] = &["
    CREATE INDEX queries_by_use ON entries (used_at) WHERE instr(key, '?') AND NOT pinned;
    -- The last package whose facts were looked at.
    CREATE TABLE pruning (repository TEXT NOT NULL, package TEXT NOT NULL);
    INSERT INTO pruning VALUES ('', '');
"];

/// Each finds up to `?2` entries that are beyond a limit of `?1`.
const ABSENT: &str =
    "SELECT id FROM entries WHERE digest IS NULL AND NOT pinned ORDER BY checked_at DESC LIMIT ?2 OFFSET ?1";
const QUERIES: &str = "SELECT id FROM entries INDEXED BY queries_by_use WHERE instr(key, '?') AND NOT pinned
                       ORDER BY used_at DESC LIMIT ?2 OFFSET ?1";
const ANY: &str = "SELECT id FROM entries WHERE NOT pinned AND digest IS NOT NULL ORDER BY used_at, id
                   LIMIT max(0, min(?2, (SELECT coalesce(sum(entries), 0) FROM ecosystem_usage) - ?1))";

/// An undated file takes its version's date, or else its first sight. The earliest row tells when the package was first
/// read: without it, the next reading would be the first, and everything undated in it would count as old.
const FORGET: &str = "DELETE FROM facts WHERE repository = ?1 AND package = ?2 AND published < ?3
    AND version NOT IN (SELECT version FROM facts WHERE repository = ?1 AND package = ?2 AND published IS NULL)
    AND key NOT IN (SELECT key FROM (SELECT key, min(first_seen) FROM facts WHERE repository = ?1 AND package = ?2
                                     GROUP BY upstream))";

/// Which of a package's facts may go.
pub struct Prunable {
    pub ecosystem: &'static str,
    /// The package of the index that lists it, which is empty for an index of many. A held index is not scanned again.
    pub listed_under: String,
    pub published_before: Time,
}

impl Store {
    /// Removes the oldest of the entries that there are too many of, however little room their content takes.
    pub fn trim_entries(&self) -> Result<()> {
        let config = self.config.get();
        if config.server.offline || self.is_staging() {
            return Ok(());
        }
        let most = MAX_INVENTED_ENTRIES.max((config.cache.max_bytes() / BLOCK) as i64);
        for (query, limit) in [(ABSENT, MAX_INVENTED_ENTRIES), (QUERIES, MAX_INVENTED_ENTRIES), (ANY, most)] {
            let surplus = self.catalogue.read(|sql| sql.rows(query, [limit, ENTRIES_PER_ROUND], |row| row.get(0)))?;
            if self.remove(&surplus)?.entries > 0 {
                self.wake_eviction();
            }
        }
        Ok(())
    }

    /// Goes through the next packages, and forgets facts of those that have no entry left.
    ///
    /// `ask` is given a repository and a package. It runs inside the transaction, so no fact is saved meanwhile.
    pub fn prune_facts(&self, ask: &dyn Fn(&str, &str) -> Option<Prunable>) -> Result<()> {
        if self.config.get().server.offline {
            return Ok(());
        }
        let find = |query: &str, values: &[&dyn rusqlite::ToSql]| {
            let found = self.catalogue.read(|sql| sql.row(query, values, |row| <(String, String)>::try_from(row)));
            found.map(Option::unwrap_or_default)
        };
        // With a plain `>`, SQLite would step through the last package's rows.
        let next = "SELECT repository, package FROM facts WHERE (repository, package) >= (?, ? || char(1))
                    ORDER BY 1, 2 LIMIT 1";
        let (mut repository, mut package) = find("SELECT * FROM pruning", &[])?;
        for _ in 0..PACKAGES_PER_ROUND {
            (repository, package) = find(next, params![repository, package])?;
            if repository.is_empty() {
                break;
            }
            self.catalogue.write(|sql| {
                let Some(prunable) = ask(&repository, &package).filter(|_| !self.is_staging()) else { return Ok(0) };
                let held = "SELECT 1 FROM entries WHERE ecosystem = ? AND package IN (?, ?) LIMIT 1";
                match sql.value::<i64>(held, [prunable.ecosystem, &package, &prunable.listed_under])? {
                    Some(_) => Ok(0),
                    None => sql.run(FORGET, params![repository, package, prunable.published_before]),
                }
            })?;
        }
        self.catalogue
            .write(|sql| sql.run("UPDATE pruning SET repository = ?, package = ?", [&repository, &package]))?;
        Ok(())
    }
}
