//! How an upstream has been doing, learnt from real requests alone.

use crate::clock::{self, MINUTE, Time};
use std::time::Duration;

/// How long a failed upstream stands behind its mirrors before it is tried first again.
const DEMOTION: i64 = 30;
const DEFAULT_PAUSE: i64 = 5;
const LONGEST_PAUSE: i64 = 5 * MINUTE;

#[derive(Clone, Default)]
pub struct Health {
    pub successes: u64,
    pub failures: u64,
    /// A moving average of the time to the reply's head.
    pub latency_ms: f64,
    /// `None` until it has been asked.
    pub checked_at: Option<Time>,
    /// Why the last request failed, if it did.
    pub error: Option<String>,
    paused_until: Time,
}

impl Health {
    pub fn is_healthy(&self) -> bool {
        self.error.is_none()
    }

    pub fn success_rate(&self) -> f64 {
        if self.failures == 0 { 1.0 } else { self.successes as f64 / (self.successes + self.failures) as f64 }
    }

    pub fn failed_lately(&self) -> bool {
        self.error.is_some() && self.checked_at.is_some_and(|time| (0..DEMOTION).contains(&(clock::now() - time)))
    }

    pub(super) fn succeeded(&mut self, latency: Duration) {
        let weight = if self.successes == 0 { 1.0 } else { 0.1 };
        self.latency_ms += (latency.as_secs_f64() * 1000.0 - self.latency_ms) * weight;
        self.successes += 1;
        (self.checked_at, self.error) = (Some(clock::now()), None);
    }

    pub(super) fn failed(&mut self, cause: &str) {
        self.failures += 1;
        (self.checked_at, self.error) = (Some(clock::now()), Some(cause.into()));
    }

    /// Notes a 429, and returns the seconds for which the upstream will be left alone.
    pub(super) fn pause(&mut self, retry_after: Option<&str>) -> i64 {
        let now = clock::now();
        let asked =
            retry_after.and_then(|text| text.parse().ok().or_else(|| Some(clock::parse_http_date(text)? - now)));
        let seconds = asked.unwrap_or(DEFAULT_PAUSE).clamp(1, LONGEST_PAUSE);
        self.failed("it answered 429");
        self.paused_until = now + seconds;
        seconds
    }

    pub(super) fn pause_left(&self) -> Option<i64> {
        Some(self.paused_until - clock::now()).filter(|left| (1..=LONGEST_PAUSE).contains(left))
    }
}
