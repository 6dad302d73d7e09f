//! Why a package or release is allowed or not: the one answer behind `depsilo why`, the API and MCP.

use super::App;
use super::advisories::{self, Finding};
use crate::clock::{self, Time};
use crate::config::Moment;
use crate::ecosystems::{self, Ecosystem, Release};
use crate::policy::{Cause, Dates, Dating, Effect, Objection, Standing, Verdict, is_same_version};
use crate::problem::{IfFound, Problem, Result};
pub use crate::proxy::Reach;
use crate::proxy::Visit;
use crate::sorting::Arrange;
use crate::text::one_line;
use serde::Serialize;
use std::collections::HashSet;
use std::sync::OnceLock;

const MAX_TEXT: usize = 512;
/// How many undated versions the upstream is asked about in search of the newest allowed.
const MAX_LOOK_UPS: usize = 32;

#[derive(Serialize)]
pub struct Explanation {
    pub ecosystem: &'static str,
    pub package: String,
    /// The one asked about, else the newest known.
    pub version: Option<String>,
    pub verdict: Outcome,
    /// `rule`, `reserved`, `malware`, `age`, `freeze` or `tamper`.
    pub cause: Option<&'static str>,
    /// The code that a refused client gets.
    pub code: Option<&'static str>,
    pub reason: String,
    /// When the verdict ends by itself.
    pub until: Option<Moment>,
    pub newest_allowed: Option<String>,
    pub notes: Vec<String>,
    pub advisories: Vec<Finding>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Allowed,
    /// Served, and recorded.
    Warned,
    Blocked,
    Unknown,
}

/// `repository` is an ecosystem, or `ecosystem/name`. `Reach::Stored` asks no upstream, and may answer `Unknown`.
pub fn explain(app: &App, repository: &str, package: &str, version: Option<&str>, reach: Reach) -> Result<Explanation> {
    let ecosystem = ecosystems::named(repository.split('/').next().unwrap_or_default())?;
    let repositories = app.engine.repositories();
    let repository = repositories.named(&repository.trim().to_ascii_lowercase())?;
    let (package, version) = (package.trim(), version.map(str::trim).filter(|version| !version.is_empty()));
    let is_word = |text: &str| (1..=MAX_TEXT).contains(&text.len()) && one_line(text) == text && !text.contains(' ');
    if !is_word(package) || !version.is_none_or(is_word) {
        return Err(Problem::bad_request(format_args!("a package or version is one word of up to {MAX_TEXT} bytes")));
    }
    let (name, now) = (ecosystem.normalize(package), clock::now());
    let standing = app.policy.standing(ecosystem, &name, now)?;
    let visit = Visit::new(&app.engine, repository, String::new());
    let mut notes = Vec::new();
    let misplaced = standing.judge_source(repository.upstream_names());
    if reach == Reach::Upstream && misplaced.is_none() && standing.judge_package().refusal().is_none() {
        let index = ecosystem.index_of(&repository.place, package).filter(|index| !index.is_vast);
        let failure = index.and_then(|index| visit.fetch(&index).if_found().err());
        notes.extend(failure.map(|problem| format!("This is from stored facts alone: {problem}.")));
    }
    notes.extend(standing.reserved_for.iter().map(|private| format!("It may come only from upstream {private}.")));
    let releases = visit.facts_of(&name)?.into_iter().map(|fact| fact.release).collect();
    let case = Case { ecosystem, visit, standing, releases, dates: OnceLock::new(), now, reach };

    let newest_known = ecosystem.about().order.newest(case.on_offer().map(|release| &*release.version));
    let version = version.or(newest_known);
    let subject = format!("{name} {}", version.unwrap_or_default()).trim_end().to_owned();
    let (mut verdict, is_certain) = match (misplaced, version) {
        (Some(objection), _) => (Verdict(vec![objection]), true),
        (None, Some(version)) => case.judge_version(version, &mut notes),
        (None, None) => (case.standing.judge_package(), false),
    };
    if let Some(version) = version {
        verdict.0.extend(tampering(app, ecosystem, &repository.name, &name, version)?);
    }
    let objection = verdict.refusal().or(verdict.0.first());
    let (outcome, reason) = match objection {
        Some(objection) if objection.effect == Effect::Refuse => (Outcome::Blocked, objection.reason(&subject)),
        Some(objection) => (Outcome::Warned, objection.reason(&subject)),
        None if is_certain => (Outcome::Allowed, format!("{subject} is allowed")),
        None => {
            let lack = if version.is_some() { "when it was published" } else { "any version of it" };
            (Outcome::Unknown, format!("nothing is known against {subject}, but this server does not know {lack}"))
        }
    };
    Ok(Explanation {
        ecosystem: ecosystem.about().name,
        version: version.map(Into::into),
        verdict: outcome,
        cause: objection.map(|objection| objection.cause.name()),
        code: verdict.refusal().map(|refusal| refusal.cause.status_and_code().1),
        reason,
        until: objection.and_then(|objection| objection.until).map(Moment),
        newest_allowed: case.newest_allowed().filter(|_| objection.is_none_or(|why| why.cause != Cause::Reserved)),
        notes,
        advisories: version.map_or(Ok(Vec::new()), |version| advisories::affecting(app, ecosystem, &name, version))?,
        package: name,
    })
}

/// One package, with all that is known of it.
struct Case {
    ecosystem: Ecosystem,
    visit: Visit,
    standing: Standing,
    releases: Vec<Release>,
    dates: OnceLock<Dates>,
    now: Time,
    reach: Reach,
}

impl Case {
    fn on_offer(&self) -> impl Iterator<Item = &Release> {
        self.releases.iter().filter(|release| !release.yanked)
    }

    fn judge(&self, release: &Release, reach: Reach) -> Verdict {
        self.standing.judge(&release.version, self.now, || self.visit.date(release, &self.dates, reach))
    }

    /// The verdict on a version's oldest file, and whether the lack of an objection would be certain.
    fn judge_version(&self, version: &str, notes: &mut Vec<String>) -> (Verdict, bool) {
        let is_wanted = |release: &&Release| is_same_version(self.ecosystem.about().order, &release.version, version);
        let files: Vec<_> = self.releases.iter().filter(is_wanted).collect();
        let unlisted = Release::new("", &self.standing.package, version);
        let oldest = files.iter().copied().min_by_key(|file| file.published.unwrap_or(Time::MAX)).unwrap_or(&unlisted);
        let verdict = self.judge(oldest, self.reach);
        if verdict.refusal().is_none() {
            let reason = |file: &&Release| {
                Some(self.judge(file, Reach::Stored).refusal()?.reason(file.key.rsplit('/').next()?) + ".")
            };
            let mut reasons: Vec<_> = files.iter().filter_map(reason).collect();
            reasons.arrange();
            reasons.dedup();
            notes.append(&mut reasons);
        }
        let approval = self.standing.approval_of(version);
        notes.extend(approval.map(|approval| format!("Approved by {}: {}", approval.created_by, approval.reason)));
        if files.is_empty() {
            notes.push(format!("No index that this server has read lists version {version}."));
        }
        let is_dated = || !files.is_empty() || self.visit.date(oldest, &self.dates, self.reach) != Dating::Unlisted;
        (verdict, !self.standing.minds_age_of(version) || is_dated())
    }

    fn newest_allowed(&self) -> Option<String> {
        let passes = |release: &Release, reach| self.judge(release, reach).refusal().is_none();
        let allowed: Vec<_> = self.on_offer().filter(|release| passes(release, Reach::Stored)).collect();
        let mut too_young = HashSet::new();
        for _ in 0..MAX_LOOK_UPS {
            let versions =
                allowed.iter().map(|release| &*release.version).filter(|version| !too_young.contains(version));
            let newest = self.ecosystem.about().order.newest(versions)?;
            if allowed.iter().any(|release| release.version == newest && passes(release, self.reach)) {
                return Some(newest.into());
            }
            too_young.insert(newest);
        }
        None
    }
}

fn tampering(
    app: &App,
    ecosystem: Ecosystem,
    repository: &str,
    name: &str,
    version: &str,
) -> Result<Option<Objection>> {
    let detection = app.policy.settings().given.tamper_detection;
    let changed = app.store.changed_files()?.into_iter().find(|file| {
        (&*file.repository, &*file.package) == (repository, name)
            && is_same_version(ecosystem.about().order, &file.version, version)
    });
    let objection =
        changed.and_then(|file| Some(Objection::tamper(&file, file.change.as_ref()?.digest, detection.mode)));
    Ok(objection.filter(|_| detection.enabled))
}
