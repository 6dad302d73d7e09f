//! Composer's order: its normal form of four numbers and a stability, compared as PHP's `version_compare` does.

use super::scan::{Cursor, Number, Padded};

#[derive(PartialEq, PartialOrd)]
pub struct Version {
    release: Padded<Number>,
    suffix: Vec<Token>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Token {
    Dev,
    Alpha,
    Beta,
    Candidate,
    End,
    Number(Number),
    Patch,
}

const STABILITIES: &[(&str, Token)] = &[
    ("alpha", Token::Alpha),
    ("a", Token::Alpha),
    ("beta", Token::Beta),
    ("b", Token::Beta),
    ("rc", Token::Candidate),
    ("stable", Token::End),
    ("patch", Token::Patch),
    ("pl", Token::Patch),
    ("p", Token::Patch),
];

/// What Composer puts for the `x` of `2.x-dev`.
const WILDCARD: Number = 9_999_999;

/// A named branch has no place in the order, but it is never stable.
pub fn is_branch(text: &str) -> bool {
    text.starts_with("dev-")
}

impl Version {
    pub fn parse(text: &str) -> Option<Version> {
        let text = text.to_ascii_lowercase();
        let mut cursor = Cursor(text.split('+').next()?);
        cursor.eat("v");
        let mut release = cursor.dotted_numbers().filter(|numbers| numbers.len() <= 4)?;
        if cursor.0.ends_with(".x-dev") {
            while cursor.eat(".x") {
                release.resize(4, WILDCARD);
            }
        }
        let mut suffix = Vec::new();
        if let Some(stability) = cursor.separated(|cursor| cursor.word(STABILITIES)) {
            suffix.push(stability);
            suffix.extend(std::iter::from_fn(|| cursor.separated(Cursor::number)).map(Token::Number));
        }
        suffix.extend(cursor.separated(|cursor| cursor.word(&[("dev", Token::Dev)])));
        if suffix.first() == Some(&Token::End) {
            suffix.clear();
        }
        suffix.push(Token::End);
        cursor.is_done().then_some(Version { release: Padded(release), suffix })
    }

    pub fn is_prerelease(&self) -> bool {
        self.suffix.iter().any(|token| *token < Token::End)
    }
}
