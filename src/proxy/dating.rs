//! Finds out when a release appeared: from the release, else the stored facts, else the adapter, else its first sight.

use super::Visit;
use super::visit::Need;
use crate::clock;
use crate::ecosystems::{Release, Resource, Sources};
use crate::policy::{Dates, Dating};
use crate::problem::{IfFound, Problem, Result};
use crate::store::Fact;
use std::sync::OnceLock;

/// How far to look.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// No further than the release in hand.
    Release,
    /// What is stored. No upstream is asked.
    Stored,
    Upstream,
}

impl Visit {
    /// What indexes have said of a package's files, less what came from an upstream that it may not come from.
    pub fn facts_of(&self, package: &str) -> Result<Vec<Fact>> {
        self.engine.store.facts_of(&self.repository.name, package).map(|facts| self.admitted(facts))
    }

    pub fn admitted(&self, mut facts: Vec<Fact>) -> Vec<Fact> {
        facts.retain(|fact| self.admits(&fact.release.package, &fact.upstream));
        facts
    }

    /// `dates` keeps the package's facts from one call to the next.
    pub fn date(&self, release: &Release, dates: &OnceLock<Dates>, reach: Reach) -> Dating {
        let Release { key, package, version, published, .. } = release;
        if published.is_some() || reach == Reach::Release {
            return published.map_or(Dating::Unlisted, Dating::Published);
        }
        let adapter = self.repository.ecosystem;
        let load =
            || self.facts_of(package).map(|facts| dates.get_or_init(|| Dates::new(adapter.about().order, &facts)));
        let stored = match dates.get().map_or_else(load, Ok) {
            Ok(dates) => dates.of(key, version),
            Err(problem) => return self.failed(problem, None),
        };
        if reach == Reach::Stored || matches!(stored, Dating::Published(_)) {
            return stored;
        }
        let ask = || {
            let Some(time) = adapter.published(package, version, self).if_found()?.flatten() else { return Ok(None) };
            self.engine.store.put_publish_time(&self.repository.name, package, version, time).map(|()| Some(time))
        };
        match ask() {
            Ok(time) => time.map_or(stored, Dating::Published),
            Err(problem) => self.failed(problem, stored.first_seen()),
        }
    }

    /// For a file that a client asks for, perhaps from a lockfile and before any index has been read.
    pub(super) fn date_file(&self, file: &Resource) -> Dating {
        let held_since = || self.stored(file).ok()?.filter(|entry| entry.blob.is_some()).map(|entry| entry.fetched_at);
        let find = || {
            // The file may be newer than the held copy of its index.
            let listed = self.listing(&file.needing_its_index()).if_found()?.flatten();
            // A vast index leaves facts only of what was asked for, which says nothing of when it appeared.
            let is_vast = file.listed_in.as_ref().is_some_and(|index| index.is_vast);
            let is_absent = listed.is_none() && file.listed_in.is_some() && !file.may_be_unlisted;
            let release = listed.unwrap_or_else(|| Release::new(&file.key, &file.package, &file.version));
            let reach = if is_vast || is_absent { Reach::Release } else { Reach::Upstream };
            let dating = self.date(&release, &OnceLock::new(), reach);
            let index = self.repository.ecosystem.index_of(self.place(), &file.package);
            let may_tell = |index: &Resource| dating == Dating::Unlisted && reach == Reach::Upstream && !index.is_vast;
            index
                .filter(may_tell)
                .map_or(Ok(dating), |index| self.date_by_index(&release, &index, held_since().is_some()))
        };
        match find().unwrap_or_else(|problem| self.failed(problem, None)) {
            Dating::Failed { cause, first_seen: None } => Dating::Failed { cause, first_seen: held_since() },
            dating => dating,
        }
    }

    /// When the package's index first listed a release. A file that is not held may be newer than the held index.
    fn date_by_index(&self, release: &Release, index: &Resource, is_held: bool) -> Result<Dating> {
        let stored = || self.date(release, &OnceLock::new(), Reach::Stored);
        let may_be_outdated = self.hold(index, Need::Whole).if_found()?.is_some_and(|held| held.may_be_outdated());
        match stored() {
            Dating::Unlisted if may_be_outdated && !is_held => self.hold(index, Need::Refresh).map(|_| stored()),
            dating => Ok(dating),
        }
    }

    fn failed(&self, problem: Problem, first_seen: Option<clock::Time>) -> Dating {
        // The next client may have better luck.
        self.expire_at(clock::now());
        Dating::Failed { cause: problem.to_string(), first_seen }
    }
}
