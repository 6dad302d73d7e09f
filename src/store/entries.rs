//! Entries: what a repository's key leads to.

use super::{Blob, Sealed, Store};
use crate::clock::Time;
use crate::database::Sql;
use crate::digest::Checksum;
use crate::http::Headers;
use crate::problem::Result;
use rusqlite::{Connection, Row, params};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// Changes upstream, and is revalidated.
    Index,
    /// Never changes, and never expires.
    Immutable,
    /// A file that upstreams do republish under the same name. Revalidated.
    Replaceable,
}

impl Class {
    pub fn name(self) -> &'static str {
        match self {
            Self::Index => "index",
            Self::Immutable => "immutable",
            Self::Replaceable => "replaceable",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Index, Self::Immutable, Self::Replaceable].into_iter().find(|class| class.name() == name)
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// 0 until it has been stored.
    pub id: i64,
    pub repository: String,
    pub key: String,
    pub class: Class,
    pub package: String,
    pub version: String,
    /// `None` records that the upstream has no such thing.
    pub blob: Option<Blob>,
    /// What the bytes were checked against.
    pub checksum: Option<Checksum>,
    /// Those of the upstream's that are kept.
    pub headers: Headers,
    /// Where an index came from, as a `Target`.
    pub source: String,
    /// The name of the upstream that gave it.
    pub upstream: String,
    /// When these bytes arrived.
    pub fetched_at: Time,
    /// When the upstream last confirmed them.
    pub checked_at: Time,
}

impl Entry {
    /// The columns that `from_row` reads, in its order.
    pub const COLUMNS: &str = "id, repository, key, class, package, version, digest, size, checksum, headers, source, upstream, fetched_at, checked_at";

    pub fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let size: i64 = row.get(7)?;
        Ok(Self {
            id: row.get(0)?,
            repository: row.get(1)?,
            key: row.get(2)?,
            class: Class::named(row.get_ref(3)?.as_str()?).unwrap_or(Class::Index),
            package: row.get(4)?,
            version: row.get(5)?,
            blob: row.get::<_, Option<_>>(6)?.map(|digest| Blob { digest, size: size as u64 }),
            checksum: row.get(8)?,
            headers: Headers::parse(row.get(9)?),
            source: row.get(10)?,
            upstream: row.get(11)?,
            fetched_at: row.get(12)?,
            checked_at: row.get(13)?,
        })
    }

    pub fn ecosystem(&self) -> &str {
        self.repository.split('/').next().unwrap_or_default()
    }
}

impl Store {
    pub fn entry(&self, repository: &str, key: &str) -> Result<Option<Entry>> {
        let query = format!("SELECT {} FROM entries WHERE repository = ? AND key = ?", Entry::COLUMNS);
        self.catalogue.read(|sql| sql.row(&query, [repository, key], Entry::from_row))
    }

    /// Adds or replaces an entry. `content` is its blob, unless that is held already.
    pub fn put(&self, mut entry: Entry, content: Option<Sealed>) -> Result<Entry> {
        entry.id = self.catalogue.write(|sql| {
            content.map_or(Ok(()), |content| self.put_blob(sql, content))?;
            Self::put_row(sql, &entry)?;
            let id = "SELECT id FROM entries WHERE repository = ? AND key = ?";
            Ok(sql.value(id, [&entry.repository, &entry.key])?.unwrap_or_default())
        })?;
        self.changed(&entry.repository, &entry.key);
        self.wake_eviction();
        Ok(entry)
    }

    /// Part of a transaction, in which an entry or form must come to use the blob.
    pub fn put_blob(&self, sql: &Connection, content: Sealed) -> Result<()> {
        sql.run(
            "INSERT OR IGNORE INTO blobs (digest, size) VALUES (?, ?)",
            (content.blob.digest, content.blob.size as i64),
        )?;
        Ok(self.blobs.put(content)?)
    }

    /// Part of a transaction. Keeps the id, hits and pin of the entry that it replaces.
    pub fn put_row(sql: &Connection, entry: &Entry) -> Result<()> {
        sql.run(
            "INSERT INTO entries (repository, key, ecosystem, class, package, version, digest, size, checksum, headers,
                                  source, upstream, fetched_at, checked_at, used_at)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?14)
             ON CONFLICT DO UPDATE SET class = ?4, package = ?5, version = ?6, digest = ?7, size = ?8, checksum = ?9,
                 headers = ?10, source = ?11, upstream = ?12, fetched_at = ?13, checked_at = ?14, used_at = ?14",
            params![
                entry.repository,
                entry.key,
                entry.ecosystem(),
                entry.class.name(),
                entry.package,
                entry.version,
                entry.blob.map(|blob| blob.digest),
                entry.blob.map_or(0, |blob| blob.size as i64),
                entry.checksum,
                entry.headers.as_str(),
                entry.source,
                entry.upstream,
                entry.fetched_at,
                entry.checked_at
            ],
        )
        .map(drop)
    }

    /// Records that the upstream still has these bytes.
    pub fn confirm(&self, entry: &Entry) -> Result<()> {
        let update = "UPDATE entries SET checked_at = ? WHERE id = ?";
        self.catalogue.write(|sql| sql.run(update, [entry.checked_at, entry.id])).map(drop)
    }

    /// Adds to the hit counts of entries, by id, and makes them the most recently used.
    pub fn note_hits(&self, hits: &[(i64, u64)], now: Time) -> Result<()> {
        let update = "UPDATE entries SET hits = hits + ?, used_at = ? WHERE id = ?";
        self.catalogue
            .write(|sql| hits.iter().try_for_each(|(id, count)| sql.run(update, [*count as i64, now, *id]).map(drop)))
    }
}
