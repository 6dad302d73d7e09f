//! Verdicts, and the words, codes and audit actions that go with each cause.

use crate::clock::{self, Time};
use crate::config::Mode;
use crate::digest::Digest;
use crate::problem::Problem;
use crate::store::Sighting;

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// With the rule's id.
    Rule(i64),
    /// The name is reserved, and asked for where its upstream is not.
    Reserved,
    /// With the record's id.
    Malware(String),
    Age,
    Freeze,
    /// The age is not known for now.
    Unevaluable,
    Tamper,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Refuse,
    /// Served, because the mode is `warn`.
    Warn,
    /// Served, because an administrator said so.
    Overridden,
}

impl From<Mode> for Effect {
    fn from(mode: Mode) -> Self {
        if mode == Mode::Block { Self::Refuse } else { Self::Warn }
    }
}

/// One thing that policy has against a release.
#[derive(Clone, Debug)]
pub struct Objection {
    pub cause: Cause,
    pub effect: Effect,
    pub detail: String,
    /// When its effect ends by itself.
    pub until: Option<Time>,
}

/// Every objection to a release, the weightiest first.
#[derive(Debug, Default)]
pub struct Verdict(pub Vec<Objection>);

impl Verdict {
    pub fn refusal(&self) -> Option<&Objection> {
        self.0.iter().find(|objection| objection.effect == Effect::Refuse)
    }
}

impl Cause {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Rule(_) => "rule",
            Self::Reserved => "reserved",
            Self::Malware(_) => "malware",
            Self::Age | Self::Unevaluable => "age",
            Self::Freeze => "freeze",
            Self::Tamper => "tamper",
        }
    }

    pub fn status_and_code(&self) -> (u16, &'static str) {
        match self {
            Self::Rule(_) => (403, "PACKAGE_DENIED"),
            // A client with several indexes goes on to the next only after a 404.
            Self::Reserved => (404, "NAME_RESERVED"),
            Self::Malware(_) => (451, "MALICIOUS_BLOCKED"),
            Self::Age | Self::Freeze => (451, "QUARANTINED"),
            Self::Unevaluable => (503, "PACKAGE_POLICY_UNEVALUABLE"),
            Self::Tamper => (451, "TAMPER_DETECTED"),
        }
    }
}

impl Objection {
    /// `now` is the hash of what the upstream gives in place of the first bytes.
    pub fn tamper(first: &Sighting, now: Digest, mode: Mode) -> Self {
        let (name, then) = (first.key.rsplit('/').next().unwrap_or_default(), clock::rfc3339(first.seen_at));
        let detail = format!("{name} had sha256 {} on {then}, and now has {now}", first.digest);
        Self { cause: Cause::Tamper, effect: mode.into(), detail, until: None }
    }

    /// `subject` is a package, or a package and a version.
    pub fn reason(&self, subject: &str) -> String {
        let outcome = match self.effect {
            Effect::Refuse => "is blocked",
            Effect::Warn => "is served in warn mode, but would be blocked",
            Effect::Overridden => "is served under an override, but would be blocked",
        };
        let cause = match &self.cause {
            Cause::Rule(id) => &format!("by rule {id}"),
            Cause::Reserved => "as a reserved name",
            Cause::Malware(id) => &format!("as malware ({id})"),
            Cause::Age | Cause::Unevaluable => "by the minimum release age",
            Cause::Freeze => "by the freeze date",
            Cause::Tamper => "by tamper detection",
        };
        format!("{subject} {outcome} {cause}{}{}", if self.detail.is_empty() { "" } else { ": " }, self.detail)
    }

    pub fn audit_action(&self) -> &'static str {
        match (&self.cause, self.effect) {
            (Cause::Rule(_), _) => "rule_blocked",
            (Cause::Reserved, _) => "reserved_blocked",
            (Cause::Malware(_), Effect::Refuse) => "malware_blocked",
            (Cause::Malware(_), Effect::Warn) => "malware_warned",
            (Cause::Malware(_), Effect::Overridden) => "malware_bypassed",
            (Cause::Tamper, _) => "tamper_detected",
            (Cause::Age | Cause::Freeze | Cause::Unevaluable, Effect::Refuse) => "quarantine_blocked",
            (Cause::Age | Cause::Freeze | Cause::Unevaluable, _) => "quarantine_warned",
        }
    }

    pub fn to_problem(&self, ecosystem: &str, package: &str, version: &str, subject: &str) -> Problem {
        let (status, code) = self.cause.status_and_code();
        let problem = Problem::new(status, code, self.reason(subject));
        let problem = problem.field("ecosystem", ecosystem).field("package", package).field("version", version);
        self.until.into_iter().fold(problem, |problem, until| problem.field("until", clock::rfc3339(until)))
    }
}
