//! RPM's order: `[epoch:]version[-release]`, each part compared as `rpmvercmp` does.

use super::scan::{Cursor, Number, split_epoch};

#[derive(PartialEq, PartialOrd)]
pub struct Version {
    epoch: Number,
    version: Vec<Token>,
    release: Option<Vec<Token>>,
}

#[derive(PartialEq, PartialOrd)]
enum Token {
    Tilde,
    End,
    Caret,
    Word(String),
    Number(Number),
}

impl Version {
    pub fn parse(text: &str) -> Option<Version> {
        let (epoch, text) = split_epoch(text, ':')?;
        Some(match text.split_once('-') {
            Some((version, release)) => Version { epoch, version: tokens(version)?, release: Some(tokens(release)?) },
            None => Version { epoch, version: tokens(text)?, release: None },
        })
    }

    pub fn is_prerelease(&self) -> bool {
        self.version.contains(&Token::Tilde)
    }
}

fn tokens(text: &str) -> Option<Vec<Token>> {
    let mut cursor = Cursor(text);
    let mut tokens = Vec::new();
    loop {
        cursor.take_while(|c| matches!(c, '.' | '_' | '+'));
        tokens.push(match cursor.take_while(|c| c.is_ascii_alphabetic()) {
            "" if cursor.is_done() => break,
            "" if cursor.eat("~") => Token::Tilde,
            "" if cursor.eat("^") => Token::Caret,
            "" => Token::Number(cursor.number()?),
            word => Token::Word(word.to_owned()),
        });
    }
    tokens.push(Token::End);
    (tokens.len() > 1).then_some(tokens)
}
