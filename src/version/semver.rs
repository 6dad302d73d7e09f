//! Semantic Versioning 2.0.0, as npm, Cargo, Go and Helm use it, and NuGet's variant.
//!
//! Spellings from before registries were strict (`v1.0.0`, `1.0.0beta`, `1.02.3`) are read as npm reads them.

use crate::text::is_made_of;
use std::ops::RangeInclusive;

use super::scan::{Cursor, Number, Padded, number};

#[derive(PartialEq, PartialOrd)]
pub struct Version {
    pub release: Padded<Number>,
    stage: Stage,
}

#[derive(PartialEq, PartialOrd)]
enum Stage {
    Prerelease(Vec<Identifier>),
    Release,
}

#[derive(PartialEq, PartialOrd)]
enum Identifier {
    Number(Number),
    Word(String),
}

impl Version {
    pub fn parse(text: &str) -> Option<Version> {
        Version::with_parts(text.strip_prefix('v').unwrap_or(text), 3..=3)
    }

    /// NuGet allows one to four numbers and ignores letter case.
    pub fn parse_nuget(text: &str) -> Option<Version> {
        Version::with_parts(&text.to_ascii_lowercase(), 1..=4)
    }

    pub fn is_prerelease(&self) -> bool {
        self.stage != Stage::Release
    }

    fn with_parts(text: &str, parts: RangeInclusive<usize>) -> Option<Version> {
        let mut cursor = Cursor(match text.split_once('+') {
            Some((version, build)) => identifiers(build).map(|_| version)?,
            None => text,
        });
        let release = cursor.dotted_numbers().filter(|numbers| parts.contains(&numbers.len()))?;
        let stage = if cursor.is_done() {
            Stage::Release
        } else {
            cursor.eat("-");
            Stage::Prerelease(identifiers(cursor.0)?)
        };
        Some(Version { release: Padded(release), stage })
    }
}

fn identifiers(text: &str) -> Option<Vec<Identifier>> {
    text.split('.')
        .map(|part| {
            let is_valid = !part.is_empty() && is_made_of(part, "-");
            is_valid.then(|| number(part).map_or_else(|| Identifier::Word(part.to_owned()), Identifier::Number))
        })
        .collect()
}
