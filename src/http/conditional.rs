//! Validators and ranges (RFC 9110, sections 13 and 14), applied to a whole 200 reply.

use super::{Body, Headers, Reply, Request};
use crate::clock::parse_http_date;

impl Reply {
    /// Narrows a 200 to the 304, 206 or 416 that the request asks for.
    pub fn conditional(mut self, request: &Request) -> Self {
        if self.status != 200 {
            return self;
        }
        if is_unchanged(request, &self.headers) {
            self.status = 304;
            return self;
        }
        let (Some(range), Some(total)) = (request.header("Range"), self.body.length()) else { return self };
        if !request.header("If-Range").is_none_or(|validator| is_same_content(validator, &self.headers)) {
            return self;
        }
        match parse_range(range, total) {
            Range::Whole => {}
            Range::Part { first, last } => {
                self.status = 206;
                self.headers.add("Content-Range", format_args!("bytes {first}-{last}/{total}"));
                self.body = self.body.slice(first, last - first + 1);
            }
            // Bundler asks for what follows its own, older copy. If the file has shrunk, a 416 breaks it.
            Range::PastTheEnd if request.header("If-None-Match").is_some() => {}
            Range::PastTheEnd => {
                self.status = 416;
                self.headers.remove("Content-Encoding");
                self.headers.add("Content-Range", format_args!("bytes */{total}"));
                self.body = Body::from(Vec::new());
            }
        }
        self
    }
}

fn is_unchanged(request: &Request, headers: &Headers) -> bool {
    if let Some(tags) = request.header("If-None-Match") {
        let own = headers.get("ETag").map(weak);
        return tags.split(',').any(|tag| tag.trim() == "*" || Some(weak(tag)) == own);
    }
    // Only the same date will do: content can go back to an earlier state, as when an exception to policy ends.
    let since = request.header("If-Modified-Since").and_then(parse_http_date);
    since.is_some() && since == headers.get("Last-Modified").and_then(parse_http_date)
}

fn weak(tag: &str) -> &str {
    tag.trim().trim_start_matches("W/")
}

fn is_same_content(validator: &str, headers: &Headers) -> bool {
    !validator.starts_with("W/") && [headers.get("ETag"), headers.get("Last-Modified")].contains(&Some(validator))
}

#[derive(Debug, PartialEq)]
enum Range {
    Whole,
    Part { first: u64, last: u64 },
    PastTheEnd,
}

/// Several ranges, or one that cannot be read, get the whole content.
fn parse_range(header: &str, total: u64) -> Range {
    let number = |text: &str| {
        let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        is_number.then(|| text.parse().unwrap_or(u64::MAX))
    };
    let bounds = || match header.trim().strip_prefix("bytes=")?.trim().split_once('-')? {
        ("", suffix) => Some((total.saturating_sub(number(suffix)?), u64::MAX)),
        (first, "") => Some((number(first)?, u64::MAX)),
        (first, last) => Some((number(first)?, number(last)?)).filter(|(first, last)| first <= last),
    };
    match bounds() {
        None => Range::Whole,
        Some((first, _)) if first >= total => Range::PastTheEnd,
        Some((first, last)) => Range::Part { first, last: last.min(total - 1) },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_clamped_or_ignored() {
        let part = |first, last| Range::Part { first, last };
        for (header, range) in [
            ("bytes=0-0", part(0, 0)),
            ("bytes=4-", part(4, 9)),
            ("bytes=-3", part(7, 9)),
            ("bytes=-30", part(0, 9)),
            ("bytes=2-99999999999999999999999", part(2, 9)),
            ("bytes=10-", Range::PastTheEnd),
            ("bytes=-0", Range::PastTheEnd),
            ("bytes=0-1,4-5", Range::Whole),
            ("bytes=5-2", Range::Whole),
            ("lines=1-2", Range::Whole),
        ] {
            assert_eq!(parse_range(header, 10), range, "{header}");
        }
    }

    #[test]
    fn a_part_always_lies_inside_the_content() {
        crate::fuzz::mutations(&[&b"bytes=12-345"[..], b"bytes=-7", b"bytes=0-"], 2000, |bytes| {
            for total in [0, 1, 100] {
                if let Range::Part { first, last } = parse_range(&String::from_utf8_lossy(bytes), total) {
                    assert!(first <= last && last < total);
                }
            }
        });
    }
}
