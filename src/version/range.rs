//! Ranges of versions as rules state them: `*`, an exact version, or comparisons that must all hold.
//!
//! A range is an interval of the order, so unlike an installer's it includes the prereleases inside it.

use std::cmp::Ordering;

use super::scan::{Number, number};
use super::{Order, Parsed};

const MAX_COMPARISONS: usize = 16;

/// Each operator with the outcomes that satisfy it, longer spellings first.
const OPERATORS: &[(&str, &[Ordering])] = &[
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("!=", UNEQUAL),
    ("==", EQUAL),
    ("<", &[Ordering::Less]),
    (">", &[Ordering::Greater]),
    ("=", EQUAL),
];
const EQUAL: &[Ordering] = &[Ordering::Equal];
const UNEQUAL: &[Ordering] = &[Ordering::Less, Ordering::Greater];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    order: Order,
    comparisons: Vec<Comparison>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Comparison {
    accepts: &'static [Ordering],
    bound: Bound,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Bound {
    Version(String),
    /// A partial semantic version stands for its whole series, as in npm and Cargo: `<=1.2` includes 1.2.9.
    Series(Vec<Number>),
}

impl Range {
    /// Blank text is `*`.
    pub fn parse(text: &str, order: Order) -> Result<Range, String> {
        let mut comparisons = Vec::new();
        if matches!(text.trim(), "" | "*") {
            return Ok(Range { order, comparisons });
        }
        let mut words = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty());
        while let Some(word) = words.next() {
            let operator = OPERATORS.iter().find_map(|(sign, accepts)| Some((*accepts, word.strip_prefix(sign)?)));
            let (accepts, bound) = match operator {
                Some((accepts, "")) => (accepts, words.next().ok_or(format!("{word:?} needs a version after it"))?),
                Some(found) => found,
                None => (EQUAL, word),
            };
            if order == Order::Opaque && accepts != EQUAL && accepts != UNEQUAL {
                return Err("these versions have no order; use *, an exact version or !=".to_owned());
            }
            if comparisons.len() == MAX_COMPARISONS {
                return Err(format!("a range holds at most {MAX_COMPARISONS} comparisons"));
            }
            comparisons.push(Comparison { accepts, bound: Bound::parse(bound, order)? });
        }
        match comparisons.len() {
            0 => Err("the range names no version; use * for all of them".to_owned()),
            // Someone who writes `1.0, 2.0` means either, and a rule that can never match would fail silently.
            2.. if comparisons.iter().any(Comparison::is_exact) => {
                Err("an exact version must stand alone; write one range for each version".to_owned())
            }
            _ => Ok(Range { order, comparisons }),
        }
    }

    /// Text that is not a version of the order is unequal to every bound, and neither above nor below it.
    pub fn contains(&self, version: &str) -> bool {
        self.comparisons.iter().all(|Comparison { accepts, bound }| match bound.place(version, self.order) {
            Some(outcome) => accepts.contains(&outcome),
            None => *accepts == UNEQUAL,
        })
    }

    /// 0 for `*`, 1 for comparisons and 2 for an exact version.
    pub fn specificity(&self) -> u8 {
        match self.comparisons.as_slice() {
            [] => 0,
            [only] if only.is_exact() => 2,
            _ => 1,
        }
    }
}

impl Comparison {
    fn is_exact(&self) -> bool {
        self.accepts == EQUAL && matches!(self.bound, Bound::Version(_))
    }
}

impl Bound {
    fn parse(text: &str, order: Order) -> Result<Bound, String> {
        // Some orders take nearly any text, and would read another tool's range syntax as a version.
        let is_foreign_syntax = text.starts_with(['^', '~', '=', '!']) || text.contains(['*', '|', '<', '>']);
        let is_branch = order == Order::Composer && super::composer::is_branch(text);
        if !is_foreign_syntax && (order.is_valid(text) || is_branch) {
            return Ok(Bound::Version(text.to_owned()));
        }
        let series: Option<Vec<Number>> = text.strip_prefix('v').unwrap_or(text).split('.').map(number).collect();
        match (order, series) {
            (Order::Semver | Order::Go, Some(series)) if series.len() < 3 => Ok(Bound::Series(series)),
            _ => Err(format!(
                "{text:.64?} is not a version; use *, an exact version, or comparisons such as \">=1.2.0, <2.0.0\""
            )),
        }
    }

    /// Where `version` stands against this bound.
    fn place(&self, version: &str, order: Order) -> Option<Ordering> {
        match self {
            Bound::Series(series) => match order.parse(version)? {
                Parsed::Semver(version) => Some(version.release.0.iter().take(series.len()).cmp(series)),
                _ => None,
            },
            Bound::Version(bound) if bound == version => Some(Ordering::Equal),
            Bound::Version(bound) => {
                // A bound with no local part or release covers them all: `2.1.0` includes `2.1.0+cpu`.
                let build = match order {
                    Order::Pep440 if !bound.contains('+') => version.split_once('+'),
                    Order::Rpm if !bound.contains('-') => version.split_once('-'),
                    _ => None,
                };
                order.compare(build.map_or(version, |(public, _)| public), bound)
            }
        }
    }
}
