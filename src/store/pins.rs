//! Pins: entries that eviction leaves alone.

use super::Store;
use crate::database::Sql;
use crate::problem::Result;

impl Store {
    /// Pins or unpins entries by id, and returns how many of them there are.
    pub fn pin_entries(&self, ids: &[i64], is_pinned: bool) -> Result<usize> {
        let update = "UPDATE entries SET pinned = ? WHERE id = ?";
        self.catalogue.write_synced(|sql| ids.iter().map(|id| sql.run(update, (is_pinned, id))).sum())
    }

    /// Whether any of these entries is gone.
    pub fn lacks_any(&self, ids: &[i64]) -> Result<bool> {
        self.catalogue.read(|sql| {
            let lacks = |id| sql.value::<i64>("SELECT 1 FROM entries WHERE id = ?", [id]).map(|row| row.is_none());
            ids.iter().try_fold(false, |any, id| Ok(any || lacks(id)?))
        })
    }

    /// Pins or unpins what is held of a package, or of one version. A version is pinned with its index, without which
    /// no client finds it, and unpinned without, since other versions may need it.
    pub fn pin_package(&self, ecosystem: &str, package: &str, version: Option<&str>, is_pinned: bool) -> Result<usize> {
        let update = "UPDATE entries SET pinned = ?4 WHERE ecosystem = ?1 AND package = ?2 AND digest IS NOT NULL
                      AND (?3 IS NULL OR version = ?3 OR (?4 AND version = '' AND EXISTS (
                          SELECT 1 FROM entries WHERE ecosystem = ?1 AND package = ?2 AND version = ?3)))";
        self.catalogue.write_synced(|sql| sql.run(update, (ecosystem, package, version, is_pinned)))
    }
}
