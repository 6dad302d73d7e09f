//! The one place that decides what a client may have and be told of. It applies to hits, misses and indexes alike.

use super::Visit;
use crate::database::Sql;
use crate::ecosystems::{Release, Resource, View};
use crate::problem::{Problem, Result};

impl Visit {
    /// Settles what a described resource is, and whether this client may have it.
    pub(super) fn settle(&self, resource: Resource) -> Result<Resource> {
        self.repository.ecosystem.resolve(resource, self)
    }

    /// Stands for every verdict that `offers` could give on an index, so that a rendered form can be kept under it.
    pub(super) fn verdicts_on(&self, index: &Resource) -> Result<String> {
        if !self.is_offline() {
            return Ok(String::new());
        }
        self.rely_on(self.engine.store.contents.mark());
        let held = "SELECT count(*) || ' ' || total(id) FROM entries WHERE ecosystem = ?1 AND digest IS NOT NULL";
        let held = format!("{held} AND {}", if index.package.is_empty() { "?2 = ''" } else { "package = ?2" });
        let ecosystem = self.repository.ecosystem.about().name;
        Ok(self.engine.store.catalogue.read(|sql| sql.value(&held, [ecosystem, &index.package]))?.unwrap_or_default())
    }

    pub(super) fn offline_miss(&self, resource: &Resource) -> Problem {
        Problem::new(404, "OFFLINE_MISS", format_args!("{} is not held, and this server is offline", resource.label()))
    }

    fn is_offline(&self) -> bool {
        self.engine.config.get().server.offline
    }

    fn holds(&self, release: &Release) -> bool {
        matches!(self.engine.store.entry(&self.repository.name, &release.key), Ok(Some(entry)) if entry.blob.is_some())
    }
}

impl View for Visit {
    fn base(&self) -> &str {
        &self.base
    }

    fn restricts(&self) -> bool {
        self.is_offline()
    }

    fn offers(&self, release: &Release) -> bool {
        !self.is_offline() || self.holds(release)
    }
}
