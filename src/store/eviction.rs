//! Keeps the store under its size and the disk from filling, by removing what was used least recently.

use super::Store;
use crate::database::Sql;
use crate::digest::Digest;
use crate::problem::Result;
use crate::sys;
use std::time::Duration;

/// Entries removed in one transaction, so that fetches never wait long for the catalogue.
const BATCH: usize = 256;
/// Eviction frees this share of the limit beyond what it must, so that it does not run at every fetch.
const SLACK: f64 = 0.05;

#[derive(Clone, Copy)]
pub struct Usage {
    /// Of all blobs, rendered forms included.
    pub bytes: u64,
    /// Above this, eviction starts.
    pub threshold: u64,
    /// Eviction goes down to this.
    pub target: u64,
    pub disk: sys::DiskSpace,
}

#[derive(Clone, Copy, Default)]
pub struct Removed {
    pub entries: u64,
    pub bytes: u64,
}

impl std::ops::AddAssign for Removed {
    fn add_assign(&mut self, more: Self) {
        (self.entries, self.bytes) = (self.entries + more.entries, self.bytes + more.bytes);
    }
}

/// What is held of one ecosystem. Entries that share a blob each count its size.
pub struct Holding {
    pub ecosystem: String,
    pub entries: u64,
    pub bytes: u64,
}

impl Store {
    pub fn holdings(&self) -> Result<Vec<Holding>> {
        let query = "SELECT ecosystem, sum(entries), sum(bytes) FROM ecosystem_usage GROUP BY ecosystem HAVING sum(entries) > 0";
        let read = |row: &rusqlite::Row| {
            let (ecosystem, entries, bytes): (_, i64, i64) = row.try_into()?;
            Ok(Holding { ecosystem, entries: entries as u64, bytes: bytes as u64 })
        };
        self.catalogue.read(|sql| sql.rows(query, [], read))
    }

    pub fn usage(&self) -> Result<Usage> {
        let cache = &self.config.get().cache;
        let bytes =
            self.catalogue.read(|sql| sql.value::<i64>("SELECT bytes FROM disk_usage", []))?.unwrap_or(0) as u64;
        let disk = sys::disk_space(self.blobs.root())?;
        let by_size = cache.max_bytes() / 100 * u64::from(cache.lru_threshold);
        let by_disk = (bytes + disk.free).saturating_sub(cache.min_free_bytes().min(disk.total / 10));
        let threshold = by_size.min(by_disk);
        Ok(Usage { bytes, threshold, target: (threshold as f64 * (1.0 - SLACK)) as u64, disk })
    }

    /// Waits until something has been added, or for `limit`.
    pub fn wait_for_growth(&self, limit: Duration) {
        *self.has_grown.wait_at_most(limit, |has_grown| *has_grown) = false;
    }

    /// Makes eviction look now, as after a change of the limits.
    pub fn wake_eviction(&self) {
        self.has_grown.update(|has_grown| *has_grown = true);
    }

    /// Evicts if the store is over its threshold, or would be with `incoming` more bytes.
    pub fn make_room(&self, incoming: u64) -> Result<Removed> {
        let mut removed = Removed { entries: 0, bytes: self.sweep()? };
        // An offline box could not fetch anything again.
        if self.config.get().server.offline {
            return Ok(removed);
        }
        let usage = self.usage()?;
        // Emptying the store for one file that can never fit would help nobody.
        let incoming = if incoming > usage.threshold { 0 } else { incoming };
        if usage.bytes + incoming <= usage.threshold {
            return Ok(removed);
        }
        // For the same reason such a file goes first, once it has been served.
        let oversized = "SELECT id FROM (SELECT id, size FROM entries WHERE NOT pinned ORDER BY used_at DESC LIMIT ?) WHERE size > ?";
        let limits = [BATCH as i64, usage.target as i64];
        let first = self.remove(&self.catalogue.read(|sql| sql.rows(oversized, limits, |row| row.get(0)))?)?;
        let mut excess = (usage.bytes + incoming).saturating_sub(usage.target + first.bytes);
        removed += first;
        while excess > 0 && !self.is_staging() {
            let oldest = "SELECT id, size FROM entries WHERE NOT pinned ORDER BY used_at, id LIMIT ?";
            let oldest =
                self.catalogue.read(|sql| sql.rows(oldest, [BATCH as i64], |row| <(i64, i64)>::try_from(row)))?;
            let mut planned = 0;
            let enough = oldest.into_iter().map_while(|(id, size)| {
                let is_needed = planned < excess;
                planned += size as u64;
                is_needed.then_some(id)
            });
            let batch = self.remove(&enough.collect::<Vec<_>>())?;
            if batch.entries == 0 {
                break;
            }
            excess = excess.saturating_sub(batch.bytes);
            removed += batch;
        }
        Ok(removed)
    }

    /// Removes entries by id, pinned or not, with their forms and any blob that nothing else uses.
    pub fn remove(&self, ids: &[i64]) -> Result<Removed> {
        let mut entries = 0;
        for batch in ids.chunks(BATCH) {
            let delete = "DELETE FROM entries WHERE id = ? RETURNING repository, key";
            let gone: Vec<Option<(String, String)>> = self
                .catalogue
                .write(|sql| batch.iter().map(|id| sql.row(delete, [id], |row| row.try_into())).collect())?;
            for (repository, key) in gone.iter().flatten() {
                self.changed(repository, key);
                entries += 1;
            }
        }
        Ok(Removed { entries, bytes: self.sweep()? })
    }

    /// Deletes the blobs that nothing uses, and returns their size.
    fn sweep(&self) -> Result<u64> {
        let mut bytes = 0;
        let unused = "SELECT 1 FROM blobs WHERE uses = 0 LIMIT 1";
        while !self.is_staging() && self.catalogue.read(|sql| sql.value::<i64>(unused, []))?.is_some() {
            self.catalogue.write(|sql| {
                if self.is_staging() {
                    return Ok(());
                }
                let delete = "DELETE FROM blobs WHERE digest IN (SELECT digest FROM blobs WHERE uses = 0 LIMIT ?) RETURNING digest, size";
                for (digest, size) in sql.rows(delete, [BATCH as i64], |row| <(Digest, i64)>::try_from(row))? {
                    self.blobs.remove(digest)?;
                    bytes += size as u64;
                }
                Ok(())
            })?;
        }
        Ok(bytes)
    }
}
