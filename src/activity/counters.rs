//! Sums over requests.

use super::Event;

/// The upper bounds of the latency histogram, in seconds.
pub const LATENCY_BUCKETS: [f64; 9] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub requests: u64,
    pub hits: u64,
    /// Server errors and cut replies. A 404 or a refusal is an answer.
    pub failures: u64,
    pub bytes_served: u64,
    pub bytes_saved: u64,
    pub microseconds: u64,
}

impl Totals {
    pub(super) fn count(&mut self, event: &Event) {
        let hits = u64::from(event.outcome.is_hit());
        self.add(&Self {
            requests: 1,
            hits,
            failures: event.is_failure().into(),
            bytes_served: event.bytes,
            bytes_saved: event.bytes * hits,
            microseconds: event.duration.as_micros() as u64,
        });
    }

    pub(super) fn add(&mut self, more: &Self) {
        self.requests += more.requests;
        self.hits += more.hits;
        self.failures += more.failures;
        self.bytes_served += more.bytes_served;
        self.bytes_saved += more.bytes_saved;
        self.microseconds += more.microseconds;
    }
}

#[derive(Clone, Default)]
pub struct Counters {
    pub totals: Totals,
    /// How many requests took no longer than each of `LATENCY_BUCKETS`.
    pub at_most: [u64; LATENCY_BUCKETS.len()],
}

impl Counters {
    pub(super) fn count(&mut self, event: &Event) {
        self.totals.count(event);
        let seconds = event.duration.as_secs_f64();
        for (count, bound) in self.at_most.iter_mut().zip(LATENCY_BUCKETS) {
            *count += u64::from(seconds <= bound);
        }
    }
}
