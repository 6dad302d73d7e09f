//! Traffic over time, from the exact totals and never from the log.

use super::cache::packages::{self, Measure};
use super::{App, status};
use crate::activity::{PERIOD, Totals};
use crate::clock::{self, DAY, HOUR, Time, rfc3339};
use crate::database::Sql;
use crate::json::json;
use crate::problem::{Problem, Result};
use crate::sorting::Arrange;
use rusqlite::Row;
use serde_json::Value;

const LONGEST_RANGE: i64 = 366 * DAY;

pub fn dashboard(app: &App) -> Result<Value> {
    let now = clock::now();
    // The period that holds the boundary counts as part of the later day.
    let boundary = now - now % PERIOD - DAY;
    let repositories = app.engine.repositories();
    Ok(json!({
        "last_24h": figures(app.activity.totals(boundary..Time::MAX)?),
        "prev_24h": figures(app.activity.totals(boundary - DAY..boundary)?),
        "daily_stats": series(app, 7 * DAY, DAY)?,
        "upstreams": repositories.upstreams().map(|upstream| status::public_upstream(upstream)).collect::<Vec<_>>(),
        "top_packages": packages::top(app, Measure::Hits)?,
        "cache_usage_percent": packages::usage_percent(app)?,
    }))
}

/// `range` is a length of time, 24 hours by default. The step between points follows from it.
pub fn trends(app: &App, range: Option<&str>) -> Result<Value> {
    let range = range.unwrap_or("24h");
    let span = parse_range(range)?;
    let steps = [(6 * HOUR, PERIOD), (2 * DAY, HOUR), (7 * DAY, 6 * HOUR)];
    let step = steps.into_iter().find(|(longest, _)| span <= *longest).map_or(DAY, |(_, step)| step);
    Ok(json!({ "range": range, "interval_seconds": step, "points": series(app, span, step)? }))
}

/// `range` is taken in whole UTC days up to today, 7 by default.
pub fn bandwidth(app: &App, range: Option<&str>) -> Result<Value> {
    let range = range.unwrap_or("7d");
    let span = parse_range(range)?;
    let start = first_step(span, DAY);
    let by = |column: &str| -> Result<Vec<Value>> {
        let mut groups = grouped::<String>(app, "daily_traffic", column, start)?;
        groups.retain(|(name, _)| !name.is_empty());
        groups.arrange_by_key(|(_, totals)| std::cmp::Reverse(totals.bytes_served));
        Ok(groups.into_iter().map(|(name, totals)| labelled(json!({ column: name }), totals)).collect())
    };
    let whole = grouped::<String>(app, "daily_traffic", "''", start)?.pop().unwrap_or_default().1;
    Ok(json!({
        "range": range,
        "summary": figures(whole),
        "daily": series(app, span, DAY)?,
        "by_ecosystem": by("ecosystem")?,
        "top_packages": packages::top(app, Measure::Saved)?,
        "by_upstream": by("upstream")?,
    }))
}

fn parse_range(range: &str) -> Result<i64> {
    let span = clock::parse_span(range).filter(|span| (1..=LONGEST_RANGE).contains(span));
    span.ok_or(Problem::bad_request("`range` must be a length of time up to 366 days, such as 1h, 24h or 30d"))
}

/// Where the steps that cover `span` begin, the last being the one under way.
fn first_step(span: i64, step: i64) -> Time {
    (clock::now() / step - (span - 1) / step) * step
}

/// A point for every step, idle ones too.
fn series(app: &App, span: i64, step: i64) -> Result<Vec<Value>> {
    let start = first_step(span, step);
    let table = if step == DAY { "daily_traffic" } else { "traffic" };
    let busy = grouped::<Time>(app, table, &format!("period - period % {step}"), start)?;
    let point = |time| {
        let totals = busy.iter().find(|(start, _)| *start == time).map(|(_, totals)| *totals);
        let text = rfc3339(time);
        let label = json!({ "time": text, "time_unix": time, "date": text.split('T').next() });
        labelled(label, totals.unwrap_or_default())
    };
    Ok((start..=clock::now()).step_by(step as usize).map(point).collect())
}

fn grouped<K: rusqlite::types::FromSql>(app: &App, table: &str, key: &str, start: Time) -> Result<Vec<(K, Totals)>> {
    let query = format!("SELECT {}, {key} AS key FROM {table} WHERE period >= ? GROUP BY key", Totals::SUMS);
    let read = |row: &Row| Ok((row.get("key")?, Totals::from_row(row)?));
    app.activity.database.read(|sql| sql.rows(&query, [start], read))
}

fn figures(totals: Totals) -> Value {
    labelled(json!({}), totals)
}

fn labelled(mut label: Value, totals: Totals) -> Value {
    let figures = [
        ("requests", json!(totals.requests)),
        ("hits", json!(totals.hits)),
        ("misses", json!(totals.misses())),
        ("failures", json!(totals.failures)),
        ("hit_rate", json!(totals.hit_rate())),
        ("bytes_served", json!(totals.bytes_served)),
        ("bytes_saved", json!(totals.bytes_saved)),
        ("bytes_fetched", json!(totals.bytes_served - totals.bytes_saved)),
        ("avg_latency_ms", json!(totals.average_ms())),
    ];
    figures.into_iter().for_each(|(name, figure)| label[name] = figure);
    label
}
