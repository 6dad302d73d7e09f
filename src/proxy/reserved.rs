//! Keeps reserved names to their private upstream, and that upstream to its reserved names.

use super::{Repository, Visit};
use crate::ecosystems::Resource;
use crate::policy::Standing;
use crate::problem::{Problem, Result};
use crate::upstream::Upstream;
use std::sync::Arc;

impl Visit {
    /// Whether what an upstream gave, now or in the past, may be used for a package.
    pub(super) fn admits(&self, package: &str, upstream: &str) -> bool {
        self.engine.policy.settings().admits(self.repository.ecosystem, package, upstream)
    }

    /// The upstreams to ask about a package, in order. The package is empty for what concerns no single one.
    pub(super) fn mirrors(&self, package: &str) -> Result<Vec<&Arc<Upstream>>> {
        let (settings, ecosystem) = (self.engine.policy.settings(), self.repository.ecosystem);
        let mut mirrors = self.repository.mirrors()?;
        if let Some(private) = settings.reserved_for(ecosystem, package) {
            mirrors.retain(|upstream| upstream.name() == private);
            let lacking = || Problem::not_found(format_args!("{package} is reserved for upstream {private}"));
            return Some(mirrors).filter(|mirrors| !mirrors.is_empty()).ok_or_else(lacking);
        }
        let reservations = settings.reservations_in(ecosystem.about().name);
        let is_public =
            |upstream: &&Arc<Upstream>| reservations.iter().all(|reserved| reserved.upstream != upstream.name());
        // A repository of private upstreams alone serves whatever they have.
        if mirrors.iter().any(is_public) {
            mirrors.retain(is_public);
        }
        Ok(mirrors)
    }

    /// Whether an index of many packages may list this one. Such an index comes from the public upstreams.
    pub(super) fn can_share_index(&self, standing: &Standing) -> bool {
        standing
            .reserved_for
            .as_ref()
            .is_none_or(|private| self.repository.upstream_names().all(|name| name == private))
    }

    /// From now on, the work is for this package.
    pub(super) fn confine_to_source_of(&self, package: &str) {
        let settings = self.engine.policy.settings();
        *self.private_source.lock() = settings.reserved_for(self.repository.ecosystem, package).map(Into::into);
    }

    /// Where to read a document that all packages share, such as the one that says where files are, on behalf of a
    /// reserved name. The private upstream's copy is kept apart from the public one's.
    pub(super) fn private_visit(&self, resource: &Resource) -> Option<Visit> {
        let name = self.private_source.lock().clone().filter(|_| resource.package.is_empty())?;
        let Repository { ecosystem, place, mounts, upstreams, .. } = &*self.repository;
        let private = upstreams.iter().find(|upstream| upstream.name() == name && upstreams.len() > 1)?;
        let repository = Repository {
            name: format!("{}/~{name}", self.repository.name),
            ecosystem: *ecosystem,
            place: place.clone(),
            mounts: mounts.clone(),
            upstreams: vec![private.clone()],
        };
        let mut visit = Visit::new(&self.engine, &repository.into(), self.base.clone());
        visit.chain = self.chain.clone();
        Some(visit)
    }
}
