//! What the cache holds: lists, search and removal.

pub mod cleanup;
pub mod indexes;
pub mod packages;

use super::App;
use super::advisories::{self, Finding};
use super::paging::{Paging, Select, containing, rows_by_id};
use crate::clock::{Time, rfc3339};
use crate::database::Sql;
use crate::ecosystems::{self, Ecosystem};
use crate::problem::{Problem, Result};
use crate::store::Class;
use rusqlite::{Connection, Row};
use serde::Serialize;
use serde_json::Value;

/// A search ranks this many entries, taken from the matching packages with the most hits.
const RANKED_ENTRIES: i64 = 2000;

#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    /// Part of a package's name, in any case.
    pub search: Option<&'a str>,
    pub ecosystem: Option<Ecosystem>,
}

impl Filter<'_> {
    fn ecosystem_name(&self) -> Option<String> {
        self.ecosystem.map(|ecosystem| ecosystem.about().name.into())
    }

    /// Python's names are stored in one spelling, which a search should not have to know.
    fn pattern(&self) -> Option<String> {
        let spelled = |text: &str| self.ecosystem.map_or(text.into(), |ecosystem| ecosystem.normalize(text));
        self.search.map(|text| containing(&spelled(text)))
    }

    /// Reads the narrow list of names, and only the entries of those that match. One of no package goes by its key.
    fn matching_entries(&self) -> Select {
        let from = "SELECT entries.id FROM packages INDEXED BY packages_by_hits CROSS JOIN entries
                    INDEXED BY entries_by_package ON entries.ecosystem = packages.ecosystem AND package = name";
        let select = Select::new(from, "packages.hits DESC").only("digest IS NOT NULL");
        select
            .with("+packages.ecosystem = ?", self.ecosystem_name())
            .with(r"name = '' OR name LIKE ? ESCAPE '\'", self.pattern())
            .with(r"name != '' OR key LIKE ? ESCAPE '\'", self.search.map(containing))
    }
}

/// An index or file in the cache.
#[derive(Serialize)]
pub struct Cached {
    pub id: i64,
    pub key: String,
    pub adapter_type: String,
    pub repository: String,
    pub package_name: String,
    pub version: String,
    pub class: String,
    pub size: i64,
    pub hit_count: i64,
    pub last_accessed: String,
    pub cached_at: String,
    /// When the upstream will be asked again; `None` for an immutable file.
    pub expires_at: Option<String>,
    pub pinned: bool,
    pub upstream: String,
    /// OSV's records that affect its release.
    pub advisories: Vec<Finding>,
}

impl Cached {
    fn from_row(row: &Row, index_ttl: i64) -> rusqlite::Result<Self> {
        let (class, checked_at): (String, Time) = (row.get("class")?, row.get("checked_at")?);
        Ok(Self {
            id: row.get("id")?,
            key: row.get("key")?,
            adapter_type: row.get("ecosystem")?,
            repository: row.get("repository")?,
            package_name: row.get("package")?,
            version: row.get("version")?,
            size: row.get("size")?,
            hit_count: row.get("hits")?,
            last_accessed: rfc3339(row.get("used_at")?),
            cached_at: rfc3339(row.get("fetched_at")?),
            expires_at: (class != Class::Immutable.name()).then(|| rfc3339(checked_at + index_ttl)),
            class,
            pinned: row.get("pinned")?,
            upstream: row.get("upstream")?,
            advisories: Vec::new(),
        })
    }

    /// A list that cannot be read is doctor's to report, and no reason to hide the cache.
    fn with_advisories(self, app: &App) -> Self {
        let ecosystem = ecosystems::named(&self.adapter_type).ok().filter(|_| !self.version.is_empty());
        let found = ecosystem.and_then(|own| advisories::affecting(app, own, &self.package_name, &self.version).ok());
        Self { advisories: found.unwrap_or_default(), ..self }
    }
}

const ENTRY_BY_ID: &str = "SELECT * FROM entries WHERE id = ?";

fn index_ttl(app: &App) -> i64 {
    app.config.get().cache.ttl_index.0
}

fn cached(app: &App, sql: &Connection, ids: &[i64]) -> Result<Vec<Cached>> {
    let ttl = index_ttl(app);
    rows_by_id(sql, ENTRY_BY_ID, ids, |row| Ok(Cached::from_row(row, ttl)?.with_advisories(app)))
}

/// Newest first; with a search, by package, the most used first.
pub fn list(app: &App, filter: Filter, paging: Paging) -> Result<Value> {
    app.store.catalogue.read(|sql| {
        let window = if filter.search.is_some() {
            paging.window(sql, &filter.matching_entries(), None)?
        } else {
            let total =
                "SELECT coalesce(sum(entries), 0) FROM ecosystem_usage WHERE ecosystem = coalesce(?, ecosystem)";
            let select = Select::new("SELECT id FROM entries", "id DESC").only("digest IS NOT NULL");
            let select = select.with("ecosystem = ?", filter.ecosystem_name());
            paging.window(sql, &select, sql.value(total, [filter.ecosystem_name()])?)?
        };
        Ok(paging.page_at(&window, cached(app, sql, &window.ids)?))
    })
}

/// The entries of packages whose name holds `text` in any case, most hits first. Writes nothing.
pub fn search(app: &App, text: &str, ecosystem: Option<&str>, limit: usize) -> Result<Vec<Cached>> {
    let filter = Filter { search: Some(text.trim()), ecosystem: ecosystem.map(ecosystems::named).transpose()? };
    app.store.catalogue.read(|sql| {
        let candidates = Value::from(filter.matching_entries().ids(sql, RANKED_ENTRIES, 0)?).to_string();
        let ranked = Select::new("SELECT id FROM entries", "hits DESC, id DESC");
        let ranked = ranked.with("id IN (SELECT value FROM json_each(?))", Some(candidates));
        cached(app, sql, &ranked.ids(sql, limit as i64, 0)?)
    })
}

/// Removes an entry, pinned or not. Returns it, and the bytes freed.
pub fn remove(app: &App, id: i64) -> Result<(Cached, u64)> {
    let entry = app.store.catalogue.read(|sql| cached(app, sql, &[id]))?.pop().ok_or_else(|| no_such_entry(id))?;
    app.store.withdraw(&[id])?;
    let removed = app.store.remove(&[id]).map_err(|problem| Problem::new(500, "CACHE_REMOVE_INCOMPLETE", problem))?;
    Ok((entry, removed.bytes))
}

fn no_such_entry(id: i64) -> Problem {
    Problem::not_found(format_args!("the cache has no entry {id}"))
}
