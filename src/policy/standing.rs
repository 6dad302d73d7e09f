//! All that bears on one package, and the verdict on each of its releases.

use super::age::{AgeRule, Dating};
use super::names::is_same_version;
use super::osv::Advisory;
use super::rules::Matcher;
use super::{Cause, Effect, Exception, ExceptionKind, Objection, Restriction, Verdict};
use crate::clock::Time;
use crate::config::Mode;
use crate::ecosystems::Ecosystem;
use crate::version::Range;
use std::sync::Arc;

pub struct Standing {
    pub(super) ecosystem: Ecosystem,
    pub package: String,
    /// In order of precedence.
    pub(super) rules: Vec<Arc<Matcher>>,
    /// The name of the only upstream that it may come from.
    pub reserved_for: Option<String>,
    pub(super) malware: Vec<Advisory>,
    pub(super) malware_mode: Mode,
    pub(super) age: Option<AgeRule>,
    pub(super) exempt: Vec<Range>,
    /// Those in force.
    pub(super) exceptions: Vec<Exception>,
}

impl Standing {
    /// `dating` is called only if the age matters.
    pub fn judge(&self, version: &str, now: Time, dating: impl FnOnce() -> Dating) -> Verdict {
        let order = self.ecosystem.about().order;
        let rule = self.rules.iter().find(|matcher| matcher.range.contains(version));
        let malware = self.malware.iter().find(|record| record.affected.includes(version, order));
        let overridden = self.exception(ExceptionKind::Override, version);
        let mut verdict = self.verdict(rule, malware.map(|record| (record, overridden)));
        if let Some(age) = self.age.filter(|_| verdict.refusal().is_none() && !self.is_excused(version)) {
            verdict.0.extend(age.judge(dating(), now));
        }
        verdict
    }

    /// What holds for every version. With no version left to offer, a refusal says more than an empty index.
    pub fn judge_package(&self) -> Verdict {
        let rule = self.rules.iter().find(|matcher| matcher.is_for_every_version() || !matcher.denies());
        let malware = self.malware.iter().find(|record| record.affected.is_every_version());
        let overridden = self.exceptions.iter().find(|exception| exception.kind == ExceptionKind::Override);
        self.verdict(rule, malware.map(|record| (record, overridden)))
    }

    /// The objection to asking a repository with these upstreams.
    pub fn judge_source<'a>(&self, mut upstreams: impl Iterator<Item = &'a str>) -> Option<Objection> {
        let private = self.reserved_for.as_deref().filter(|private| !upstreams.any(|name| name == *private))?;
        let detail = format!("it may come only from upstream {private}, which this repository does not have");
        Some(Objection { cause: Cause::Reserved, effect: Effect::Refuse, detail, until: None })
    }

    /// Whether a version's age plays a part.
    pub fn minds_age_of(&self, version: &str) -> bool {
        self.age.is_some() && !self.is_excused(version)
    }

    /// Whether an index must leave out releases that are too young, and so must date them.
    pub fn hides_by_age(&self) -> bool {
        self.age.is_some_and(|age| age.mode == Mode::Block)
    }

    pub fn approval_of(&self, version: &str) -> Option<&Exception> {
        self.exception(ExceptionKind::Approval, version)
    }

    pub(super) fn restriction(&self) -> Option<Restriction> {
        let is_exempt = self.exempt.iter().any(|range| range.specificity() == 0);
        let age = self.age.filter(|_| self.hides_by_age() && !is_exempt);
        let malware = Some(&self.malware).filter(|records| !records.is_empty() && self.malware_mode == Mode::Block);
        let can_hide = age.is_some() || malware.is_some() || self.rules.iter().any(|matcher| matcher.denies());
        let grounds = (&self.rules, malware, age, &self.exempt, &self.exceptions);
        can_hide.then(|| Restriction::new(grounds, self.exceptions.iter()))
    }

    fn verdict(&self, rule: Option<&Arc<Matcher>>, malware: Option<(&Advisory, Option<&Exception>)>) -> Verdict {
        let denial = rule.filter(|matcher| matcher.denies()).map(|matcher| Objection {
            cause: Cause::Rule(matcher.rule.id),
            effect: Effect::Refuse,
            detail: matcher.rule.fields.reason.clone(),
            until: None,
        });
        let malware = malware.map(|(record, overridden)| Objection {
            cause: Cause::Malware(record.id.clone()),
            effect: overridden.map_or(self.malware_mode.into(), |_| Effect::Overridden),
            detail: record.grounds(),
            until: overridden.map(Exception::end),
        });
        Verdict(denial.into_iter().chain(malware).collect())
    }

    fn is_excused(&self, version: &str) -> bool {
        self.exempt.iter().any(|range| range.contains(version)) || self.approval_of(version).is_some()
    }

    fn exception(&self, kind: ExceptionKind, version: &str) -> Option<&Exception> {
        let order = self.ecosystem.about().order;
        let covers = |own: &str| own.is_empty() || is_same_version(order, own, version);
        self.exceptions.iter().find(|exception| exception.kind == kind && covers(&exception.version))
    }
}
