//! The order of apk: `number{.number}[letter]{_suffix[number]}[~commit][-rN]`.

use super::scan::{Cursor, Number, number};

#[derive(PartialEq, PartialOrd)]
pub struct Version(Vec<Token>);

/// Where two versions go on with different kinds of token, the kind decides.
#[derive(PartialEq, PartialOrd)]
enum Token {
    EarlySuffix(usize),
    End,
    Revision(Number),
    Commit(String),
    SuffixNumber(Number),
    LateSuffix(usize),
    Letter(String),
    /// Digits with a leading zero compare as text, like the decimals of a fraction.
    Fraction(String),
    Number(Number),
}

const EARLY_SUFFIXES: [&str; 4] = ["alpha", "beta", "pre", "rc"];
const LATE_SUFFIXES: [&str; 5] = ["cvs", "svn", "git", "hg", "p"];

impl Version {
    pub fn parse(text: &str) -> Option<Version> {
        let mut cursor = Cursor(text);
        let mut tokens = vec![Token::Number(cursor.number()?)];
        while cursor.eat(".") {
            tokens.push(match cursor.take_while(|c| c.is_ascii_digit()) {
                digits if digits.starts_with('0') => Token::Fraction(digits.to_owned()),
                digits => Token::Number(number(digits)?),
            });
        }
        match cursor.take_while(|c| c.is_ascii_lowercase()) {
            "" => {}
            letter if letter.len() == 1 => tokens.push(Token::Letter(letter.to_owned())),
            _ => return None,
        }
        while cursor.eat("_") {
            let suffix = cursor.take_while(|c| c.is_ascii_lowercase());
            let rank = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix);
            tokens.push(rank(&EARLY_SUFFIXES).map(Token::EarlySuffix).or(rank(&LATE_SUFFIXES).map(Token::LateSuffix))?);
            tokens.extend(cursor.number().map(Token::SuffixNumber));
        }
        if cursor.eat("~") {
            let commit = Some(cursor.take_while(|c| c.is_ascii_hexdigit())).filter(|commit| !commit.is_empty())?;
            tokens.push(Token::Commit(commit.to_owned()));
        }
        if cursor.eat("-r") {
            tokens.push(Token::Revision(cursor.number()?));
        }
        tokens.push(Token::End);
        cursor.is_done().then_some(Version(tokens))
    }

    pub fn is_prerelease(&self) -> bool {
        self.0.iter().any(|token| matches!(token, Token::EarlySuffix(_)))
    }
}
