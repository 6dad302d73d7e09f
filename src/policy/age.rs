//! How old a release is, and whether that is old enough.

use super::names::is_same_version;
use super::{Cause, Effect, Objection};
use crate::clock::{self, Time};
use crate::config::{Mode, Undated};
use crate::store::Fact;
use crate::version::Order;
use std::collections::HashMap;

/// What is known of when a release appeared.
#[derive(Clone, Debug, PartialEq)]
pub enum Dating {
    Published(Time),
    /// Undated, and added to an index that this server had read before.
    FirstSeen(Time),
    /// Undated, and there when this server first read of the package. It counts as old, or a new server would hold
    /// everything back.
    AlreadyThere(Time),
    /// Undated, and in no index.
    Unlisted,
    /// The upstream could not be asked.
    Failed {
        cause: String,
        first_seen: Option<Time>,
    },
}

impl Dating {
    pub fn first_seen(&self) -> Option<Time> {
        match self {
            Self::FirstSeen(time) | Self::AlreadyThere(time) => Some(*time),
            _ => None,
        }
    }
}

/// The times in one package's facts.
pub struct Dates {
    order: Order,
    /// Each file's first sight, by key.
    files: HashMap<String, Time>,
    /// The earliest publish time and first sight of each version.
    versions: HashMap<String, (Option<Time>, Time)>,
    first_read: Time,
}

impl Dates {
    pub fn new<'a>(order: Order, facts: impl IntoIterator<Item = &'a Fact>) -> Self {
        let mut dates = Self { order, files: HashMap::new(), versions: HashMap::new(), first_read: clock::NEVER };
        for Fact { release, first_seen, .. } in facts {
            dates.files.insert(release.key.clone(), *first_seen);
            let (published, seen) = dates.versions.entry(release.version.clone()).or_insert((None, *first_seen));
            (*published, *seen) = (published.iter().chain(&release.published).min().copied(), *first_seen.min(seen));
            dates.first_read = dates.first_read.min(*first_seen);
        }
        dates
    }

    /// For a file that carries no publish time itself.
    pub fn of(&self, key: &str, version: &str) -> Dating {
        let respelled = || self.versions.iter().find(|(known, _)| is_same_version(self.order, known, version));
        match self.versions.get(version).or_else(|| Some(respelled()?.1)) {
            Some((Some(published), _)) => Dating::Published(*published),
            Some((None, seen)) => match *self.files.get(key).unwrap_or(seen) {
                seen if seen == self.first_read => Dating::AlreadyThere(seen),
                seen => Dating::FirstSeen(seen),
            },
            None => Dating::Unlisted,
        }
    }
}

/// One ecosystem's minimum age and freeze date.
#[derive(Clone, Copy, Debug)]
pub struct AgeRule {
    /// In seconds.
    pub minimum: i64,
    pub freeze: Option<Time>,
    pub mode: Mode,
    pub undated: Undated,
    pub fail_closed: bool,
}

impl AgeRule {
    pub(super) fn judge(&self, dating: Dating, now: Time) -> Option<Objection> {
        match dating {
            Dating::Published(time) => self.judge_time("published", time, now),
            // It cannot have been published after it was seen.
            Dating::Failed { first_seen: Some(seen), .. } if self.judge_time("", seen, now).is_none() => None,
            Dating::Failed { cause, .. } if self.fail_closed => {
                Some(self.objection(Cause::Unevaluable, format!("its publish time cannot be had ({cause})")))
            }
            Dating::Failed { .. } => None,
            _ if self.undated == Undated::Refuse => {
                Some(self.objection(Cause::Age, "its upstream gives no publish time".into()))
            }
            Dating::FirstSeen(time) if self.undated == Undated::FirstSeen => self.judge_time("first seen", time, now),
            Dating::FirstSeen(_) | Dating::AlreadyThere(_) | Dating::Unlisted => None,
        }
    }

    /// Releases from this time on may be held.
    pub fn horizon(&self, now: Time) -> Time {
        (now - self.minimum).min(self.freeze.unwrap_or(now))
    }

    fn judge_time(&self, event: &str, time: Time, now: Time) -> Option<Objection> {
        if let Some(freeze) = self.freeze.filter(|freeze| time > *freeze) {
            let detail = format!("{event} {}, after {}", clock::rfc3339(time), clock::rfc3339(freeze));
            return Some(self.objection(Cause::Freeze, detail));
        }
        let until = Some(time.saturating_add(self.minimum)).filter(|until| self.minimum > 0 && now < *until)?;
        let (age, wait) = (clock::roughly(now - time), clock::roughly(until - now));
        let detail = format!("{event} {age} ago, allowed in {wait} ({})", clock::rfc3339(until));
        Some(Objection { until: Some(until), ..self.objection(Cause::Age, detail) })
    }

    fn objection(&self, cause: Cause, detail: String) -> Objection {
        Objection { cause, effect: Effect::from(self.mode), detail, until: None }
    }
}
