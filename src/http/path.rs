//! Request paths, decoded once and known to be harmless, and the way back to a URL.

use crate::problem::{Problem, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// `+` is escaped because object stores read a bare one as a space.
const ESCAPED_IN_SEGMENT: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'@').remove(b':').remove(b'!');
const ESCAPED_IN_PATH: &AsciiSet = &ESCAPED_IN_SEGMENT.remove(b'/');

/// Decoded segments, none of them empty, `.` or `..`. A segment holds a `/` only where the client sent `%2F`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CleanPath {
    segments: Vec<String>,
    pub ends_in_slash: bool,
}

impl CleanPath {
    pub fn parse(raw: &str) -> Result<Self> {
        let refuse = |why| Err(Problem::bad_request(format_args!("the path {why}")));
        let mut segments = Vec::new();
        for raw in raw.split('/') {
            let Ok(segment) = percent_decode_str(raw).decode_utf8() else { return refuse("is not UTF-8") };
            if segment.is_empty() || segment == "." {
                continue;
            }
            if segment.contains(|c: char| c.is_control() || c == '\\') {
                return refuse("holds a control character or a backslash");
            }
            if segment.split('/').any(|part| matches!(part, "" | "." | "..")) {
                return refuse("holds `..` or a stray encoded slash");
            }
            segments.push(segment.into_owned());
        }
        Ok(Self { segments, ends_in_slash: raw.ends_with('/') })
    }

    /// For matching with slice patterns.
    pub fn segments(&self) -> Vec<&str> {
        self.segments.iter().map(String::as_str).collect()
    }

    /// The segments joined by `/`, with no slash at either end.
    pub fn joined(&self) -> String {
        self.segments.join("/")
    }

    /// What follows the first `count` segments.
    pub fn skip(&self, count: usize) -> Self {
        Self { segments: self.segments.get(count..).unwrap_or_default().to_vec(), ends_in_slash: self.ends_in_slash }
    }
}

/// Escapes text for a URL path, keeping its slashes.
pub fn encode_path(path: &str) -> String {
    utf8_percent_encode(path, ESCAPED_IN_PATH).to_string()
}

/// Escapes text as one segment of a URL path.
pub fn encode_segment(segment: &str) -> String {
    utf8_percent_encode(segment, ESCAPED_IN_SEGMENT).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_decoded_once() {
        for (raw, segments) in [
            ("/a//./b+c%2Bd/", vec!["a", "b+c+d"]),
            ("/@scope%2fname", vec!["@scope/name"]),
            ("/%252e%252e/x%7e", vec!["%2e%2e", "x~"]),
        ] {
            assert_eq!(CleanPath::parse(raw).unwrap().segments(), segments);
        }
        for raw in ["/a/../b", "/%2e%2E", "/a%2f..%2fb", "/a%00", "/a%5cb", "/%ff", "/a%0d%0a", "/%2fetc"] {
            assert_eq!(CleanPath::parse(raw).unwrap_err().status, 400, "{raw}");
        }
    }

    #[test]
    fn a_clean_path_survives_encoding_and_never_climbs() {
        crate::fuzz::mutations(&[&b"/npm/@scope%2fname/-/a+b%2B.tgz"[..], b"/a/.%2e/%25/./c/"], 2000, |bytes| {
            let Ok(path) = CleanPath::parse(&String::from_utf8_lossy(bytes)) else { return };
            assert!(path.joined().split('/').all(|part| part != ".."));
            assert_eq!(CleanPath::parse(&encode_path(&path.joined())).unwrap().joined(), path.joined());
        });
    }
}
