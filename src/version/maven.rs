//! Maven's order, as its `ComparableVersion` has it since 3.8.7.
//!
//! A version is a list of items. A hyphen, or a change between digits and letters, opens a list nested in the last.

use std::cmp::Ordering;

use super::scan::{Number, Segment};

pub struct Version(Vec<Item>);

enum Item {
    Number(Number),
    Qualifier(Qualifier),
    List(Vec<Item>),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Qualifier {
    Alpha,
    Beta,
    Milestone,
    Candidate,
    Snapshot,
    Release,
    ServicePack,
    Other(String),
}

impl Version {
    pub fn parse(text: &str) -> Option<Version> {
        // Maven orders any text, but refuses these characters in a version that it deploys, or reads them as a range.
        if text.contains(['\\', '/', ':', '"', '<', '>', '|', '?', '*', '[', ']', '(', ')', ',', '=']) {
            return None;
        }
        let mut outer = Vec::new();
        let mut list = Vec::new();
        for part in text.to_ascii_lowercase().split_inclusive(['.', '-']) {
            let body = part.trim_end_matches(['.', '-']);
            if body.is_empty() {
                list.push(Item::Number(0));
            }
            let mut runs = Segment::runs(body)?.into_iter().enumerate().peekable();
            while let Some((at, run)) = runs.next() {
                let has_next = runs.peek().is_some();
                // `1.0.rc1` and `1.0.rc` are read as `1.0-rc1` and `1.0-rc`.
                let stands_apart = matches!(run, Segment::Word(_)) && !list.is_empty() && (has_next || body == part);
                if at > 0 || stands_apart {
                    outer.push(std::mem::take(&mut list));
                }
                list.push(match run {
                    Segment::Number(number) => Item::Number(number),
                    Segment::Word(word) => Item::Qualifier(Qualifier::new(word, has_next)),
                });
            }
            if part.ends_with('-') {
                outer.push(std::mem::take(&mut list));
            }
        }
        outer.push(list);
        Some(Version(outer.into_iter().rfold(Vec::new(), nest)))
    }

    pub fn is_prerelease(&self) -> bool {
        has_early_qualifier(&self.0)
    }
}

impl Qualifier {
    fn new(word: String, is_before_digit: bool) -> Qualifier {
        match (word.as_str(), is_before_digit) {
            ("alpha", _) | ("a", true) => Qualifier::Alpha,
            ("beta", _) | ("b", true) => Qualifier::Beta,
            ("milestone", _) | ("m", true) => Qualifier::Milestone,
            ("rc" | "cr", _) => Qualifier::Candidate,
            ("snapshot", _) => Qualifier::Snapshot,
            ("ga" | "final" | "release", _) => Qualifier::Release,
            ("sp", _) => Qualifier::ServicePack,
            _ => Qualifier::Other(word),
        }
    }
}

/// Ends `list` with `inner`, leaving out the trailing items that mean nothing.
fn nest(inner: Vec<Item>, mut list: Vec<Item>) -> Vec<Item> {
    while list.pop_if(|item| against_nothing(item).is_eq()).is_some() {}
    if !inner.is_empty() {
        list.push(Item::List(inner));
    }
    list
}

fn has_early_qualifier(items: &[Item]) -> bool {
    items.iter().any(|item| match item {
        Item::List(inner) => has_early_qualifier(inner),
        _ => against_nothing(item).is_lt(),
    })
}

fn against_nothing(item: &Item) -> Ordering {
    match item {
        Item::Number(number) => number.cmp(&0),
        Item::Qualifier(qualifier) => qualifier.cmp(&Qualifier::Release),
        Item::List(items) => compare_lists(items, &[]),
    }
}

fn compare_lists(left: &[Item], right: &[Item]) -> Ordering {
    (0..left.len().max(right.len()))
        .map(|at| match (left.get(at), right.get(at)) {
            (Some(Item::Number(left)), Some(Item::Number(right))) => left.cmp(right),
            (Some(Item::Qualifier(left)), Some(Item::Qualifier(right))) => left.cmp(right),
            (Some(Item::List(left)), Some(Item::List(right))) => compare_lists(left, right),
            (Some(Item::Number(_)), Some(_)) | (Some(_), Some(Item::Qualifier(_))) => Ordering::Greater,
            (Some(_), Some(_)) => Ordering::Less,
            (Some(left), None) => against_nothing(left),
            (None, right) => right.map_or(Ordering::Equal, against_nothing).reverse(),
        })
        .find(|order| order.is_ne())
        .unwrap_or(Ordering::Equal)
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(compare_lists(&self.0, &other.0))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        compare_lists(&self.0, &other.0).is_eq()
    }
}
