//! Debian's order (Policy 5.6.12): `[epoch:]upstream[-revision]`, where `~` sorts before even the end.

use super::scan::{Cursor, Number, Padded, number, split_epoch};

#[derive(PartialEq, PartialOrd)]
pub struct Version {
    epoch: Number,
    upstream: Runs,
    revision: Runs,
}

/// Pairs of the weights of some non-digits and the number that follows them.
type Runs = Padded<(Padded<i16>, Number)>;

const TILDE: i16 = -1;

impl Version {
    pub fn parse(text: &str) -> Option<Version> {
        let (epoch, text) = split_epoch(text, ':')?;
        let (upstream, revision) = text.rsplit_once('-').unwrap_or((text, "0"));
        if !upstream.starts_with(|c: char| c.is_ascii_digit()) || revision.is_empty() {
            return None;
        }
        Some(Version { epoch, upstream: runs(upstream, ".+~-:")?, revision: runs(revision, ".+~")? })
    }

    /// A tilde in the revision marks a backport, which is not a prerelease.
    pub fn is_prerelease(&self) -> bool {
        self.upstream.0.iter().any(|(weights, _)| weights.0.contains(&TILDE))
    }
}

fn runs(text: &str, punctuation: &str) -> Option<Runs> {
    let weight = |byte: u8| match byte {
        b'~' => Some(TILDE),
        _ if byte.is_ascii_alphabetic() => Some(i16::from(byte)),
        _ => punctuation.contains(char::from(byte)).then_some(i16::from(byte) + 256),
    };
    let mut cursor = Cursor(text);
    let mut runs = Vec::new();
    while !cursor.is_done() {
        let weights = cursor.take_while(|c| !c.is_ascii_digit()).bytes().map(weight).collect::<Option<_>>()?;
        let digits = cursor.take_while(|c| c.is_ascii_digit());
        runs.push((weights, if digits.is_empty() { 0 } else { number(digits)? }));
    }
    Some(Padded(runs))
}
