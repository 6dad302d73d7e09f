//! The one place that decides what a client may have and be told of. It applies to hits, misses and indexes alike.

use super::Visit;
use crate::ecosystems::{Release, Resource, View};
use crate::problem::Result;

impl Visit {
    /// Settles what a described resource is, and whether this client may have it.
    pub(super) fn settle(&self, resource: Resource) -> Result<Resource> {
        self.repository.ecosystem.resolve(resource, self)
    }

    /// Stands for every verdict that `offers` could give on an index, so that a rendered form can be kept under it.
    pub(super) fn verdicts_on(&self, index: &Resource) -> Result<String> {
        self.supplies_for(index)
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
        self.can_supply(release)
    }
}
