//! The order of `Gem::Version`: any letter makes a prerelease, and a hyphen stands for `.pre.`.

use super::scan::{Padded, Segment, number};

#[derive(PartialEq, PartialOrd)]
pub struct Version(Padded<Segment>);

impl Version {
    pub fn parse(text: &str) -> Option<Version> {
        number(text.split(['.', '-']).next()?)?;
        let mut segments = Vec::new();
        for part in text.replace('-', ".pre.").split('.') {
            if part.is_empty() || !part.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                return None;
            }
            segments.extend(Segment::runs(part)?);
        }
        // Zeros before the first word do not count: `1.0.a` equals `1.a`.
        let mut prerelease = segments.split_off(segments.iter().position(is_word).unwrap_or(segments.len()));
        while segments.pop_if(|segment| *segment == Segment::Number(0)).is_some() {}
        segments.append(&mut prerelease);
        Some(Version(Padded(segments)))
    }

    pub fn is_prerelease(&self) -> bool {
        self.0.0.iter().any(is_word)
    }
}

fn is_word(segment: &Segment) -> bool {
    matches!(segment, Segment::Word(_))
}
