//! `/metrics`, in Prometheus's text format.

use crate::activity::LATENCY_BUCKETS;
use crate::http::Reply;
use crate::ops::App;
use crate::problem::Result;
use std::fmt::{Display, Write};

#[derive(Default)]
struct Exposition {
    text: String,
    family: &'static str,
}

impl Exposition {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        self.family = name;
        let _ = writeln!(self.text, "# HELP depsilo_{name} {help}\n# TYPE depsilo_{name} {kind}");
        self
    }

    fn sample(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        let labels: Vec<_> = labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escape(text))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        let _ = writeln!(self.text, "depsilo_{}{suffix}{labels} {value}", self.family);
    }
}

pub fn prometheus(app: &App) -> Result<Reply> {
    let (mut out, counters) = (Exposition::default(), app.activity.counters());
    out.family("requests_total", "counter", "Package requests.");
    for (ecosystem, counted) in &counters {
        for (hit, count) in [("true", counted.totals.hits), ("false", counted.totals.requests - counted.totals.hits)] {
            out.sample("", &[("adapter_type", ecosystem), ("hit", hit)], count);
        }
    }
    out.family("request_failures_total", "counter", "Package requests that ended in a server error or a cut reply.");
    for (ecosystem, counted) in &counters {
        out.sample("", &[("adapter_type", ecosystem)], counted.totals.failures);
    }
    out.family("served_bytes_total", "counter", "Bytes of content sent to clients.");
    for (ecosystem, counted) in &counters {
        out.sample("", &[("adapter_type", ecosystem)], counted.totals.bytes_served);
    }
    out.family("request_duration_seconds", "histogram", "From a request's arrival to the last byte of its reply.");
    for (ecosystem, counted) in &counters {
        let (label, totals) = (("adapter_type", *ecosystem), counted.totals);
        for (bound, count) in LATENCY_BUCKETS.iter().zip(counted.at_most) {
            out.sample("_bucket", &[label, ("le", &bound.to_string())], count);
        }
        out.sample("_bucket", &[label, ("le", "+Inf")], totals.requests);
        out.sample("_sum", &[label], totals.microseconds as f64 / 1e6);
        out.sample("_count", &[label], totals.requests);
    }
    out.family("upstream_requests_total", "counter", "Requests made to upstreams.");
    for upstream in app.engine.repositories().upstreams() {
        let health = upstream.health();
        for (success, count) in [("true", health.successes), ("false", health.failures)] {
            out.sample(
                "",
                &[("repository", &upstream.config.repository), ("upstream", upstream.name()), ("success", success)],
                count,
            );
        }
    }
    out.family("cache_size_bytes", "gauge", "Disk used by the cache.").sample("", &[], app.store.usage()?.bytes);
    let files: u64 = app.store.holdings()?.iter().map(|holding| holding.entries).sum();
    out.family("cache_files_total", "gauge", "Indexes and files in the cache.").sample("", &[], files);
    out.family("policy_decisions_total", "counter", "Requests that policy refused, warned of or let past an override.");
    for (action, count) in app.policy.counts() {
        out.sample("", &[("action", action)], count);
    }
    out.family("policy_rules", "gauge", "Allow and deny rules.").sample("", &[], app.policy.book().rules().count());
    let feeds = app.policy.advisories.feeds().unwrap_or_default();
    out.family("malware_records", "gauge", "Packages on the malware list.");
    feeds.iter().for_each(|feed| out.sample("", &[("adapter_type", &feed.ecosystem)], feed.malware));
    out.family("malware_list_updated_seconds", "gauge", "The Unix time of the last sync or import that succeeded.");
    feeds.iter().for_each(|feed| out.sample("", &[("adapter_type", &feed.ecosystem)], feed.updated_at));
    out.family("log_rows_dropped_total", "counter", "Requests that were counted but not logged.").sample(
        "",
        &[],
        app.activity.dropped_rows(),
    );
    Ok(Reply::bytes(200, "text/plain; version=0.0.4; charset=utf-8", out.text))
}
