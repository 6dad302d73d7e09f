//! Why a lockfile was refused, and where, in words that are safe to print.

use crate::json::from_text;
use serde::de::DeserializeOwned;
use url::Url;

const MAX_MESSAGE_CHARS: usize = 300;

pub struct Fault {
    cause: String,
    place: Place,
}

enum Place {
    Unknown,
    Line(usize),
    /// Decoded JSON, TOML and YAML keep no positions, so the line is found by looking for the faulty value.
    Value(String),
}

impl Fault {
    pub fn new(cause: impl Into<String>) -> Fault {
        Fault { cause: cause.into(), place: Place::Unknown }
    }

    pub fn about(value: &str, cause: impl Into<String>) -> Fault {
        Fault { cause: cause.into(), place: Place::Value(value.to_owned()) }
    }

    pub fn invalid(field: &str, value: &str) -> Fault {
        Fault::about(value, format!("\"{value:.100}\" is not a valid {field}"))
    }

    pub fn on_line(self, line: usize) -> Fault {
        Fault { place: Place::Line(line), ..self }
    }

    pub fn describe(self, file_name: &str, text: &str) -> String {
        let line = match self.place {
            Place::Line(line) => Some(line),
            Place::Value(value) if !value.is_empty() => text.find(&value).map(|offset| line_at(text, offset)),
            _ => None,
        };
        let place = line.map(|line| format!(", line {line}")).unwrap_or_default();
        format!("{file_name}{place}: {}", redacted(&self.cause))
    }
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
    from_text(text).map_err(|error| {
        let message = error.to_string();
        Fault::new(message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause)).on_line(error.line())
    })
}

pub fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
    toml::from_str(text)
        .map_err(|error| Fault::new(error.message()).on_line(line_at(text, error.span().unwrap_or_default().start)))
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// One short line, with no control characters and no URL's user, password or query.
pub fn redacted(text: &str) -> String {
    let words: Vec<String> = text.split_whitespace().take(MAX_MESSAGE_CHARS).map(without_credentials).collect();
    words.join(" ").chars().filter(|c| !c.is_control()).take(MAX_MESSAGE_CHARS).collect()
}

fn without_credentials(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else { return word.to_owned() };
    match Url::parse(&format!("any://{rest}")) {
        // Some hosts take a token as a part of the path, so only the last part is shown.
        Ok(url) => {
            let file = url.path().rsplit('/').next().unwrap_or_default();
            format!("{scheme}://{}/.../{file}", url.host_str().unwrap_or_default())
        }
        Err(_) => format!("{scheme}://..."),
    }
}
