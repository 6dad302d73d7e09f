//! A server with no network: it tells clients only of what it holds, and remembers what it lacked.

use super::Visit;
use crate::clock;
use crate::database::Sql;
use crate::ecosystems::{Release, Resource};
use crate::problem::{Problem, Result};

impl Visit {
    pub(super) fn is_offline(&self) -> bool {
        self.engine.config.get().server.offline
    }

    /// Whether a client that is told of this file could then have it.
    pub(super) fn can_supply(&self, release: &Release) -> bool {
        let is_held = || matches!(self.engine.store.entry(&self.repository.name, &release.key), Ok(Some(entry)) if entry.blob.is_some());
        !self.is_offline() || is_held()
    }

    /// Stands for every answer that `can_supply` could give on an index. Empty when online.
    pub(super) fn supplies_for(&self, index: &Resource) -> Result<String> {
        if !self.is_offline() {
            return Ok(String::new());
        }
        self.rely_on(self.engine.store.contents.mark());
        let held = "SELECT count(*) || ' ' || total(id) FROM entries WHERE ecosystem = ?1 AND digest IS NOT NULL";
        let held = format!("{held} AND {}", if index.package.is_empty() { "?2 = ''" } else { "package = ?2" });
        let ecosystem = self.repository.ecosystem.about().name;
        Ok(self.engine.store.catalogue.read(|sql| sql.value(&held, [ecosystem, &index.package]))?.unwrap_or_default())
    }

    /// Puts the resource on the wanted list, and says why it cannot be had.
    pub(super) fn offline_miss(&self, resource: &Resource) -> Problem {
        let Resource { key, package, version, .. } = resource;
        if let Err(problem) = self.engine.store.want(&self.repository.name, key, package, version, clock::now()) {
            log::warn!("cannot add {key} to the wanted list: {problem}");
        }
        miss(format_args!("{} is not held, and this server is offline", resource.label()))
    }

    /// For what is never kept, such as an audit or a search.
    pub(super) fn require_network(&self) -> Result<()> {
        if self.is_offline() {
            Err(miss("only the upstream can answer this, and this server is offline"))
        } else {
            Ok(())
        }
    }
}

/// 404, because clients retry a 503 for minutes.
fn miss(message: impl std::fmt::Display) -> Problem {
    Problem::new(404, "OFFLINE_MISS", message)
}
