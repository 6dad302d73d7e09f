//! Writes gathered activity to its database in batches, and trims what has grown old.

use super::counters::Totals;
use super::{Activity, Client, Event, SameSubject, Tally};
use crate::clock::{self, DAY, MINUTE, Time};
use crate::database::Sql;
use crate::problem::Result;
use crate::sorting::Arrange;
use rusqlite::{Connection, params};
use std::collections::HashMap;
use std::time::Duration;

/// The length of one row of `traffic`.
pub const PERIOD: i64 = 5 * MINUTE;
/// Tallies that may wait for a database that cannot be written. Beyond it, memory matters more.
const MAX_UNWRITTEN_TALLIES: usize = 50_000;

type Tallies = HashMap<(SameSubject, Client), Tally>;

impl Activity {
    /// Waits until there is something to write, or for `limit`.
    pub fn wait_for_requests(&self, limit: Duration) -> bool {
        let is_waiting = |gathered: &super::Gathered| {
            !gathered.rows.is_empty() || !gathered.tallies.is_empty() || !gathered.decisions.is_empty()
        };
        is_waiting(&self.gathered.wait_at_most(limit, is_waiting))
    }

    pub fn waiting_tallies(&self) -> usize {
        self.gathered.lock().tallies.len()
    }

    pub fn write_log(&self) -> Result<()> {
        let rows = std::mem::take(&mut self.gathered.lock().rows);
        if rows.is_empty() {
            return Ok(());
        }
        let keep = self.config.get().access_log.max_rows;
        let written = self.database.write(|sql| {
            rows.iter().try_for_each(|event| insert_row(sql, event))?;
            sql.run("DELETE FROM requests WHERE id <= (SELECT max(id) FROM requests) - ?", [keep]).map(drop)
        });
        written.inspect_err(|_| self.gathered.lock().dropped_rows += rows.len() as u64)
    }

    /// Writes the totals and who fetched what. Returns the hits on each catalogue entry, by id.
    pub fn write_tallies(&self) -> Result<Vec<(i64, u64)>> {
        let tallies = std::mem::take(&mut self.gathered.lock().tallies);
        if tallies.is_empty() {
            return Ok(Vec::new());
        }
        if let Err(problem) =
            self.database.write(|sql| write_traffic(sql, &tallies).and_then(|()| write_fetches(sql, &tallies)))
        {
            self.put_back(tallies);
            return Err(problem);
        }
        let mut hits = std::collections::BTreeMap::new();
        for ((subject, _), tally) in tallies.iter().filter(|(_, tally)| tally.totals.hits > 0) {
            subject.0.entry.inspect(|entry| *hits.entry(*entry).or_default() += tally.totals.hits);
        }
        Ok(hits.into_iter().collect())
    }

    fn put_back(&self, tallies: Tallies) {
        let mut gathered = self.gathered.lock();
        for (key, old) in tallies.into_iter().take(MAX_UNWRITTEN_TALLIES) {
            let tally = gathered.tallies.entry(key).or_default();
            tally.totals.add(&old.totals);
            (tally.downloads, tally.first, tally.last) =
                (tally.downloads + old.downloads, old.first, tally.last.max(old.last));
        }
    }

    /// Applies the retention settings.
    pub fn trim(&self) -> Result<()> {
        let settings = &self.config.get().access_log;
        let cutoff = |days: u32| if days == 0 { Time::MIN } else { clock::now() - i64::from(days) * DAY };
        self.database.write(|sql| {
            let first_kept = "coalesce((SELECT id FROM requests WHERE time >= ? ORDER BY id LIMIT 1), (SELECT max(id) + 1 FROM requests))";
            sql.run(&format!("DELETE FROM requests WHERE id < {first_kept}"), [cutoff(settings.retention_days)])?;
            sql.run("DELETE FROM daily_traffic WHERE period < ?", [cutoff(settings.rollup_retention_days)])?;
            sql.run("DELETE FROM traffic WHERE period < ?", [cutoff(settings.rollup_retention_days)]).map(drop)
        })
    }
}

fn insert_row(sql: &Connection, event: &Event) -> Result<()> {
    let (subject, client) = (&event.subject, &event.client);
    let (code, cause) = event.cause.as_ref().map(|(code, cause)| (code, cause)).unzip();
    sql.run(
        "INSERT INTO requests VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            event.id.0 as i64,
            event.time,
            event.method,
            subject.ecosystem,
            subject.repository,
            subject.key,
            subject.package,
            subject.version,
            event.outcome.name(),
            event.status,
            subject.upstream,
            event.duration.as_micros() as i64,
            event.bytes as i64,
            event.is_delivered,
            client.address.to_string(),
            client.token,
            client.project,
            code,
            cause
        ],
    )
    .map(drop)
}

fn write_traffic(sql: &Connection, tallies: &Tallies) -> Result<()> {
    let mut traffic: HashMap<_, Totals> = HashMap::new();
    for ((SameSubject(subject), _), tally) in tallies {
        traffic
            .entry((tally.last - tally.last % PERIOD, subject.ecosystem, &subject.upstream))
            .or_default()
            .add(&tally.totals);
    }
    for ((period, ecosystem, upstream), totals) in traffic {
        let Totals { requests, hits, failures, bytes_served, bytes_saved, microseconds } = totals;
        let [requests, hits, failures, served, saved, time] =
            [requests, hits, failures, bytes_served, bytes_saved, microseconds].map(|count| count as i64);
        for (table, period) in [("traffic", period), ("daily_traffic", period - period % DAY)] {
            let upsert = format!(
                "INSERT INTO {table} VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE SET
                     requests = requests + ?4, hits = hits + ?5, failures = failures + ?6,
                     bytes_served = bytes_served + ?7, bytes_saved = bytes_saved + ?8, microseconds = microseconds + ?9"
            );
            sql.run(&upsert, (period, ecosystem, upstream, requests, hits, failures, served, saved, time))?;
        }
    }
    Ok(())
}

fn write_fetches(sql: &Connection, tallies: &Tallies) -> Result<()> {
    let is_release = |subject: &super::Subject| subject.is_file && !subject.package.is_empty();
    let mut fetches: Vec<_> =
        tallies.iter().filter(|((subject, _), tally)| tally.downloads > 0 && is_release(&subject.0)).collect();
    // In the table's order, each page is read and written once.
    fetches.arrange_by_key(|((subject, _), _)| (subject.0.ecosystem, &subject.0.package));
    let mut upsert = sql.prepare_cached(
        "INSERT INTO fetches VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
         ON CONFLICT DO UPDATE SET last_at = max(last_at, ?8), downloads = downloads + ?9",
    )?;
    for ((SameSubject(subject), client), tally) in fetches {
        let (address, token, project) =
            (client.address.to_string(), client.token.unwrap_or(0), client.project.unwrap_or(0));
        let downloads = tally.downloads as i64;
        upsert.execute((
            subject.ecosystem,
            &subject.package,
            &subject.version,
            address,
            token,
            project,
            tally.first,
            tally.last,
            downloads,
        ))?;
    }
    Ok(())
}
