//! The hash that each file had when it was first stored. It outlives eviction.

use super::Store;
use crate::clock::{self, Time};
use crate::database::Sql;
use crate::digest::Digest;
use crate::problem::Result;
use rusqlite::Row;

pub(super) const MIGRATIONS: &[&str] = &[include_str!("sightings-1.sql")];

pub struct Sighting {
    pub id: i64,
    pub repository: String,
    pub key: String,
    pub package: String,
    pub version: String,
    pub digest: Digest,
    pub upstream: String,
    pub seen_at: Time,
    /// Other bytes that have come since, and that nobody has accepted.
    pub change: Option<Change>,
}

pub struct Change {
    pub digest: Digest,
    pub upstream: String,
    pub seen_at: Time,
}

impl Sighting {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let (id, repository, key, package, version, digest, upstream, seen_at, changed, changed_by, changed_at) =
            row.try_into()?;
        let change = Option::map(changed, |digest| Change { digest, upstream: changed_by, seen_at: changed_at });
        Ok(Self { id, repository, key, package, version, digest, upstream, seen_at, change })
    }

    pub fn ecosystem(&self) -> &str {
        self.repository.split('/').next().unwrap_or_default()
    }
}

impl Store {
    pub fn sighting(&self, repository: &str, key: &str) -> Result<Option<Sighting>> {
        let query = "SELECT * FROM sightings WHERE repository = ? AND key = ?";
        self.catalogue.read(|sql| sql.row(query, [repository, key], Sighting::from_row))
    }

    /// The latest first.
    pub fn changed_files(&self) -> Result<Vec<Sighting>> {
        let query = "SELECT * FROM sightings WHERE changed_digest IS NOT NULL ORDER BY changed_at DESC";
        self.catalogue.read(|sql| sql.rows(query, [], Sighting::from_row))
    }

    /// For a file that another server has stored. An earlier sighting stays.
    pub fn note_first_sight(&self, entry: &super::Entry) -> Result<()> {
        let insert = "INSERT OR IGNORE INTO sightings (repository, key, package, version, digest, upstream, seen_at)
                      VALUES (?, ?, ?, ?, ?, ?, ?)";
        let super::Entry { repository, key, package, version, blob, upstream, fetched_at, .. } = entry;
        let values = (repository, key, package, version, blob.map(|blob| blob.digest), upstream, fetched_at);
        self.catalogue.write(|sql| sql.run(insert, values)).map(drop)
    }

    pub fn note_change(&self, id: i64, digest: Digest, upstream: &str) -> Result<()> {
        let update = "UPDATE sightings SET changed_digest = ?2, changed_upstream = ?3, changed_at = ?4
                      WHERE id = ?1 AND changed_digest IS NOT ?2";
        self.catalogue.write_synced(|sql| sql.run(update, (id, digest, upstream, clock::now()))).map(drop)
    }

    /// Makes these the bytes that later ones are compared with.
    pub fn replace_sighting(&self, id: i64, digest: Digest, upstream: &str) -> Result<()> {
        let update = "UPDATE sightings SET digest = ?, upstream = ?, seen_at = ?, changed_digest = NULL WHERE id = ?";
        self.catalogue.write_synced(|sql| sql.run(update, (digest, upstream, clock::now(), id))).map(drop)
    }

    /// Forgets a change, and goes on comparing with the first bytes.
    pub fn dismiss_change(&self, id: i64) -> Result<()> {
        let update = "UPDATE sightings SET changed_digest = NULL WHERE id = ?";
        self.catalogue.write_synced(|sql| sql.run(update, [id])).map(drop)
    }
}
