//! The one place that decides what a client may have and be told of. It applies to hits, misses and indexes alike.

use super::Visit;
use super::dating::Reach;
use crate::activity::AuditRecord;
use crate::clock::{self, Time};
use crate::ecosystems::{Release, Resource, View};
use crate::policy::{Dates, Objection, Standing};
use crate::problem::{Problem, Result};
use crate::sync::Mark;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

/// An index of many packages lists each one's releases together, so a few at a time are enough.
const REMEMBERED_PACKAGES: usize = 64;

/// What a visit has loaded in order to go through one index.
pub(super) struct Sieve {
    /// Of the policy that all this was read from.
    mark: Mark,
    now: Time,
    restricts: bool,
    extent: Extent,
    packages: HashMap<String, Arc<(Standing, OnceLock<Dates>)>>,
}

/// How much an index lists.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    OnePackage,
    Many,
    /// So many that no facts are kept of them.
    Vast,
}

impl Visit {
    /// Settles what a described resource is, and whether this client may have it.
    pub(super) fn settle(&self, resource: Resource) -> Result<Resource> {
        self.confine_to_source_of(&resource.package);
        let resource = self.repository.ecosystem.resolve(resource, self)?;
        if resource.package.is_empty() {
            return Ok(resource);
        }
        self.rely_on(self.engine.policy.mark());
        let now = clock::now();
        let standing = self.engine.policy.standing(self.repository.ecosystem, &resource.package, now)?;
        if let Some(objection) = standing.judge_source(self.repository.upstream_names()) {
            return Err(self.record(&objection, &resource));
        }
        let verdict = match resource.version.as_str() {
            "" => standing.judge_package(),
            version => standing.judge(version, now, || self.date_file(&resource)),
        };
        if let Some(refusal) = verdict.refusal() {
            return Err(self.record(refusal, &resource));
        }
        for objection in &verdict.0 {
            self.record(objection, &resource);
            // A remembered reply would hide the next client from the audit log.
            self.expire_at(now);
        }
        Ok(resource)
    }

    /// Audits an objection, and returns it as the client would be told.
    pub(super) fn record(&self, objection: &Objection, resource: &Resource) -> Problem {
        let (ecosystem, Resource { package, version, .. }) = (self.repository.ecosystem.about().name, resource);
        let problem = objection.to_problem(ecosystem, package, version, &resource.label());
        self.audit(objection.audit_action(), resource, &problem.message);
        problem
    }

    pub(super) fn audit(&self, action: &'static str, resource: &Resource, reason: &str) {
        self.engine.policy.count(action);
        self.engine.activity.audit_decision(AuditRecord {
            action: action.into(),
            ecosystem: self.repository.ecosystem.about().name.into(),
            package: if resource.package.is_empty() { &resource.key } else { &resource.package }.clone(),
            version: resource.version.clone(),
            reason: reason.into(),
            client: self.client,
        });
    }

    /// Stands for every verdict that `offers` could give on an index, so that a rendered form can be kept under it.
    pub(super) fn verdicts_on(&self, index: &Resource) -> Result<String> {
        let policy = &self.engine.policy;
        self.rely_on(policy.mark());
        let sieve = self.new_sieve();
        let restriction = policy.restriction(self.repository.ecosystem, &index.package, sieve.now)?;
        let extent = match (index.is_vast, index.package.is_empty()) {
            (true, _) => Extent::Vast,
            (false, true) => Extent::Many,
            (false, false) => Extent::OnePackage,
        };
        *self.sieve.lock() = Some(Sieve { restricts: restriction.is_some(), extent, ..sieve });
        let supplies = self.supplies_for(index)?;
        let Some(restriction) = restriction else { return Ok(supplies) };
        self.expire_at(restriction.until);
        let upstreams: Vec<_> = self.repository.upstream_names().collect();
        Ok(format!("{supplies} {} {upstreams:?}", restriction.fingerprint))
    }

    fn new_sieve(&self) -> Sieve {
        let mark = self.engine.policy.mark();
        Sieve { mark, now: clock::now(), restricts: true, extent: Extent::OnePackage, packages: HashMap::new() }
    }

    fn is_allowed(&self, release: &Release) -> Result<bool> {
        let mut slot = self.sieve.lock();
        if slot.as_ref().is_some_and(|sieve| !sieve.mark.is_current()) {
            // What is being rendered no longer matches the fingerprint that it would be kept under.
            self.expire_at(0);
            *slot = slot.take().map(|old| Sieve { extent: old.extent, ..self.new_sieve() });
        }
        let Sieve { restricts, now, extent, packages, .. } = slot.get_or_insert_with(|| self.new_sieve());
        if !*restricts {
            return Ok(true);
        }
        if !packages.contains_key(&release.package) {
            if packages.len() == REMEMBERED_PACKAGES {
                packages.clear();
            }
            let standing = self.engine.policy.standing(self.repository.ecosystem, &release.package, *now)?;
            packages.insert(release.package.clone(), Arc::new((standing, OnceLock::new())));
        }
        let (known, now, extent) = (packages[&release.package].clone(), *now, *extent);
        drop(slot);

        let (standing, dates) = &*known;
        if extent != Extent::OnePackage && !self.can_share_index(standing) {
            return Ok(false);
        }
        let reach = if extent == Extent::Vast || !standing.hides_by_age() { Reach::Release } else { Reach::Upstream };
        let verdict = standing.judge(&release.version, now, || self.date(release, dates, reach));
        verdict.refusal().and_then(|refusal| refusal.until).inspect(|until| self.expire_at(*until));
        Ok(verdict.refusal().is_none())
    }
}

impl View for Visit {
    fn base(&self) -> &str {
        &self.base
    }

    fn restricts(&self) -> bool {
        self.is_offline() || self.sieve.lock().as_ref().is_none_or(|sieve| sieve.restricts)
    }

    fn offers(&self, release: &Release) -> bool {
        let unjudged = |problem| {
            log::error!("cannot judge {}: {problem}", release.key);
            self.expire_at(0);
            false
        };
        self.can_supply(release) && self.is_allowed(release).unwrap_or_else(unjudged)
    }
}
