//! Wall-clock time as Unix seconds, and the text forms of times and spans.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Seconds since the Unix epoch.
pub type Time = i64;

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
pub const NEVER: Time = Time::MAX;

pub fn now() -> Time {
    let real = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs() as Time);
    if cfg!(debug_assertions) { real + test_offset() } else { real }
}

/// Scenarios move the clock of a debug build by writing seconds to the file named in `DEPSILO_TEST_CLOCK`.
fn test_offset() -> i64 {
    let file = std::env::var_os("DEPSILO_TEST_CLOCK");
    file.and_then(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok()).unwrap_or(0)
}

pub fn rfc3339(time: Time) -> String {
    jiff::Timestamp::from_second(time).unwrap_or(jiff::Timestamp::MAX).to_string()
}

/// Reads RFC 3339. A time with no offset, or a bare date, is taken as UTC.
pub fn parse_time(text: &str) -> Option<Time> {
    let as_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse::<jiff::Timestamp>().ok().or_else(as_utc).map(|time| time.as_second())
}

pub fn http_date(time: Time) -> String {
    const END_OF_YEAR_9999: Time = 253_402_300_799;
    httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(time.clamp(0, END_OF_YEAR_9999) as u64))
}

pub fn parse_http_date(text: &str) -> Option<Time> {
    Some(httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs() as Time)
}

/// Reads a span such as `90s`, `72h`, `7d` or `1h30m` as seconds.
pub fn parse_span(text: &str) -> Option<i64> {
    let text = text.trim().to_ascii_lowercase();
    if text == "0" {
        return Some(0);
    }
    let span: jiff::Span = text.parse().ok()?;
    let days_are_24_hours = jiff::SpanRelativeTo::days_are_24_hours();
    Some(span.to_duration(days_are_24_hours).ok()?.as_secs()).filter(|seconds| *seconds >= 0)
}

/// Writes seconds as `parse_span` reads them, with hours as the largest unit: `72h`, `1h5m3s`.
pub fn span(mut seconds: i64) -> String {
    let mut text = String::new();
    for (unit, size) in [('h', HOUR), ('m', MINUTE), ('s', 1)] {
        if seconds >= size {
            text += &format!("{}{unit}", seconds / size);
            seconds %= size;
        }
    }
    if text.is_empty() { "0s".into() } else { text }
}

/// A span for people, in its largest whole unit: `5 days`, `1 minute`.
pub fn roughly(seconds: i64) -> String {
    let units = [("day", DAY), ("hour", HOUR), ("minute", MINUTE)];
    let (name, size) = units.into_iter().find(|(_, size)| seconds >= *size).unwrap_or(("second", 1));
    let count = seconds.max(0) / size;
    format!("{count} {name}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_read_and_write() {
        for (text, seconds, written) in [
            ("5m", 300, "5m"),
            ("72H", 3 * DAY, "72h"),
            ("7d", 7 * DAY, "168h"),
            ("1h30m5s", 5405, "1h30m5s"),
            ("0", 0, "0s"),
        ] {
            assert_eq!(parse_span(text), Some(seconds), "{text}");
            assert_eq!(span(seconds), written);
        }
        for text in ["", "5", "-5m", "soon", "1 month"] {
            assert_eq!(parse_span(text), None, "{text}");
        }
    }

    #[test]
    fn times_read_with_or_without_an_offset() {
        for text in ["2025-01-01T00:00:00.123456Z", "2025-01-01T02:00:00+02:00", "2025-01-01T00:00:00", "2025-01-01"] {
            assert_eq!(parse_time(text).map(rfc3339).as_deref(), Some("2025-01-01T00:00:00Z"), "{text}");
        }
    }
}
