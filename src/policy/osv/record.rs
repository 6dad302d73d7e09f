//! One OSV record, cut down to what verdicts need, and which versions it affects.

use crate::ecosystems::{self, Ecosystem};
use crate::policy::names::{fold, is_same_version};
use crate::problem::{Problem, Result};
use crate::text::{one_line, without_bom};
use crate::version::Order;
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;

pub const MAX_RECORD: u64 = 8 << 20;
const MAX_SUMMARY: usize = 200;
const MAX_ID: usize = 128;
/// In a range, stands below every version, prereleases of 0.0.0 too.
const BEGINNING: &str = "0";

/// As it is stored, and as it travels between servers.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Record {
    pub id: String,
    /// In microseconds. Of two copies of a record, the later wins.
    pub modified: i64,
    pub summary: String,
    /// In lower case, where the record has one.
    pub severity: String,
    /// Empty once it is withdrawn. The record itself stays, so that an older copy cannot bring it back.
    pub packages: Vec<Package>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Package {
    pub ecosystem: String,
    /// Folded.
    pub name: String,
    pub affected: Affected,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Affected {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    versions: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ranges: Vec<Vec<Event>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Event {
    Introduced(String),
    Fixed(String),
    LastAffected(String),
    /// Only ranges of commits have a use for it.
    Limit(String),
}

/// What one record says of one package.
#[derive(Clone, Debug)]
pub struct Advisory {
    pub id: String,
    pub summary: String,
    pub severity: String,
    pub affected: Affected,
}

pub fn is_malware(id: &str) -> bool {
    id.starts_with("MAL-")
}

/// An id becomes part of a URL and of messages.
pub fn is_id(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_:.".contains(&byte);
    (1..=MAX_ID).contains(&text.len()) && text.bytes().all(is_plain)
}

pub fn parse_modified(text: &str) -> Option<i64> {
    text.trim().parse::<jiff::Timestamp>().ok().map(|time| time.as_microsecond())
}

/// The ecosystem that the feed calls by this name.
pub fn ecosystem_called(name: &str) -> Option<Ecosystem> {
    let stem = name.trim().split('.').next()?;
    let is_called = |ecosystem: &Ecosystem| ecosystem.about().osv.is_some_and(|own| own.eq_ignore_ascii_case(stem));
    ecosystems::ALL.iter().copied().find(is_called)
}

/// The feed's own shapes. It writes `null` for much that is empty.
mod wire {
    use serde::Deserialize;

    #[derive(Deserialize)]
    pub struct Record {
        pub id: String,
        pub modified: String,
        pub withdrawn: Option<String>,
        pub summary: Option<String>,
        pub affected: Option<Vec<Affected>>,
        pub database_specific: Option<Specific>,
    }

    #[derive(Deserialize)]
    pub struct Specific {
        pub severity: Option<serde_json::Value>,
    }

    #[derive(Deserialize)]
    pub struct Affected {
        pub package: Option<Package>,
        pub versions: Option<Vec<String>>,
        pub ranges: Option<Vec<Range>>,
    }

    #[derive(Deserialize)]
    pub struct Package {
        pub ecosystem: String,
        pub name: String,
    }

    #[derive(Deserialize)]
    pub struct Range {
        pub r#type: String,
        pub(super) events: Vec<super::Event>,
    }
}

impl Record {
    /// Reads the feed's JSON.
    pub fn parse(json: &[u8]) -> Result<Self> {
        let json = without_bom(json);
        let record: wire::Record = serde_json::from_slice(json).map_err(Problem::bad_request)?;
        let modified = parse_modified(&record.modified).ok_or(Problem::bad_request("`modified` is not a time"))?;
        if !is_id(&record.id) {
            return Err(Problem::bad_request("`id` is not a record's id"));
        }
        let package = |entry: wire::Affected| {
            let package = entry.package?;
            let ecosystem = ecosystem_called(&package.ecosystem)?;
            let ranges = entry.ranges.into_iter().flatten().filter(|range| range.r#type != "GIT");
            let (versions, ranges) = (entry.versions.unwrap_or_default(), ranges.map(|range| range.events).collect());
            let (name, affected) = (fold(ecosystem, &package.name), Affected { versions, ranges });
            Some(Package { ecosystem: ecosystem.about().name.into(), name, affected })
        };
        let is_withdrawn = record.withdrawn.is_some_and(|time| !time.is_empty());
        let severity = record.database_specific.and_then(|specific| specific.severity).unwrap_or_default();
        let short = |text: &str| one_line(text).chars().take(MAX_SUMMARY).collect::<String>();
        Ok(Self {
            id: record.id,
            modified,
            summary: short(&record.summary.unwrap_or_default()),
            severity: short(severity.as_str().unwrap_or_default()).to_lowercase(),
            packages: record.affected.into_iter().flatten().filter(|_| !is_withdrawn).filter_map(package).collect(),
        })
    }
}

impl Affected {
    pub fn includes(&self, version: &str, order: Order) -> bool {
        self.ranges.iter().any(|events| is_within(events, version, order))
            || self.versions.iter().any(|listed| is_same_version(order, listed, version))
    }

    pub fn is_every_version(&self) -> bool {
        self.ranges.iter().any(|events| matches!(&events[..], [Event::Introduced(start)] if start == BEGINNING))
    }

    /// The versions that end a range.
    pub fn fixed_in(&self) -> Vec<&str> {
        let events = self.ranges.iter().flatten();
        events.filter_map(|event| if let Event::Fixed(version) = event { Some(&**version) } else { None }).collect()
    }
}

/// Events come in any order, so this finds the last start before `version` and looks for an end between the two.
fn is_within(events: &[Event], version: &str, order: Order) -> bool {
    let compare = |left: &str, right: &str| match right {
        BEGINNING => Some(if left == BEGINNING { Ordering::Equal } else { Ordering::Greater }),
        _ if left == BEGINNING => Some(Ordering::Less),
        _ => order.compare(left, right),
    };
    let holds = |left: &str, test: fn(Ordering) -> bool, right: &str| compare(left, right).is_some_and(test);
    let starts =
        events.iter().filter_map(|event| if let Event::Introduced(start) = event { Some(start) } else { None });
    let start = starts
        .filter(|start| holds(version, Ordering::is_ge, start))
        .reduce(|latest, start| if holds(start, Ordering::is_gt, latest) { start } else { latest });
    start.is_some_and(|start| {
        !events.iter().any(|event| match event {
            Event::Fixed(end) => holds(end, Ordering::is_gt, start) && holds(version, Ordering::is_ge, end),
            Event::LastAffected(end) => holds(end, Ordering::is_ge, start) && holds(version, Ordering::is_gt, end),
            Event::Introduced(_) | Event::Limit(_) => false,
        })
    })
}

impl Advisory {
    pub fn is_malware(&self) -> bool {
        is_malware(&self.id)
    }

    /// Why it applies, for a refusal.
    pub fn grounds(&self) -> String {
        let scope = match (self.affected.is_every_version(), self.affected.versions.is_empty()) {
            (true, false) => "the record lists some versions, but its range covers every version",
            (true, true) => "the record covers every version",
            (false, _) => "",
        };
        [&self.summary, scope].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz;

    const SEED: &str = r#"{"id":"MAL-2025-1","modified":"2025-01-01T00:00:00.5Z","summary":"Bad\ncode","affected":[
        {"package":{"ecosystem":"PyPI","name":"Tea_Pot"},"versions":["1.0"],"ranges":[{"type":"ECOSYSTEM",
        "events":[{"introduced":"2"},{"fixed":"3"}]},{"type":"GIT","events":[{"introduced":"0"}]}]},
        {"package":{"ecosystem":"crates.example","name":"tea_pot"},"versions":null},
        {"package":{"ecosystem":"Elsewhere","name":"x"}}]}"#;

    #[test]
    fn a_record_is_read_in_each_ecosystems_own_spelling() {
        let record = Record::parse(SEED.as_bytes()).unwrap();
        let names: Vec<_> = record.packages.iter().map(|package| (&*package.ecosystem, &*package.name)).collect();
        assert_eq!((&*record.summary, &names[..]), ("Bad code", &[("pypi", "tea-pot"), ("cargo", "tea-pot")][..]));
        let includes = |version| record.packages[0].affected.includes(version, Order::Pep440);
        assert_eq!(
            ["0.9", "1.0.0", "1.1", "2.0", "3.0rc1", "3.0"].map(includes),
            [false, true, false, true, true, false]
        );
    }

    #[test]
    fn zero_is_below_every_version() {
        let events = [Event::Introduced("0".into()), Event::Fixed("1.0.0".into())];
        assert!(is_within(&events, "0.0.0-alpha", Order::Semver));
        assert!(is_within(&events, "v0.0.0-20200101000000-abcdef123456", Order::Go));
        assert!(!is_within(&events, "v1.0.0", Order::Go));
    }

    #[test]
    fn shuffled_events_mean_the_intervals_that_they_were_made_from() {
        let (mut random, version) = (fuzz::Rng::new(), |number: usize| format!("1.{number}.0"));
        for _ in 0..fuzz::rounds(200) {
            let (mut events, mut affected, mut next) = (Vec::new(), Vec::new(), 0);
            for _ in 0..random.below(4) {
                let start = next + random.below(3);
                next = start + 1 + random.below(3);
                affected.extend(start..next);
                let end = random.pick(&[Event::Fixed(version(next)), Event::LastAffected(version(next - 1))]).clone();
                for event in [Event::Introduced(version(start)), end] {
                    events.insert(random.below(events.len() + 1), event);
                }
            }
            for number in 0..next + 2 {
                assert_eq!(
                    is_within(&events, &version(number), Order::Semver),
                    affected.contains(&number),
                    "{events:?}"
                );
            }
        }
    }

    #[test]
    fn any_record_that_is_read_survives_the_trip_to_another_server() {
        fuzz::mutations(&[SEED], 500, |bytes| {
            let Ok(record) = Record::parse(bytes) else { return };
            assert!(is_id(&record.id) && !record.summary.contains(char::is_control));
            assert_eq!(serde_json::from_str::<Record>(&serde_json::to_string(&record).unwrap()).unwrap(), record);
        });
    }
}
