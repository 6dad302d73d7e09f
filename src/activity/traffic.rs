//! Reads back how much was asked, and what went wrong lately.

use super::{Activity, PERIOD, Totals};
use crate::clock::Time;
use crate::database::Sql;
use crate::problem::Result;
use std::ops::Range;

/// How far back in the log a failure is looked for, so that the search takes the same time in any log.
const SEARCHED_ROWS: i64 = 20_000;

impl Activity {
    /// Over the five-minute periods that `span` touches.
    pub fn totals(&self, span: Range<Time>) -> Result<Totals> {
        let query = format!("SELECT {} FROM traffic WHERE period > ? AND period < ?", Totals::SUMS);
        Ok(self
            .database
            .read(|sql| sql.row(&query, (span.start - PERIOD, span.end), Totals::from_row))?
            .unwrap_or_default())
    }

    /// The repository and the cause of the latest failed request, cut short because it may quote a client's path.
    pub fn last_failure(&self) -> Result<Option<(String, String)>> {
        let query = "SELECT repository, substr(coalesce(cause, 'status ' || status), 1, 400) FROM requests
                     WHERE id > (SELECT max(id) FROM requests) - ? AND (status >= 500 OR status = 429 OR NOT delivered)
                     ORDER BY id DESC LIMIT 1";
        self.database.read(|sql| sql.row(query, [SEARCHED_ROWS], |row| row.try_into()))
    }
}

impl Totals {
    /// The columns that `from_row` reads, over `traffic` or `daily_traffic`.
    pub const SUMS: &str =
        "sum(requests), sum(hits), sum(failures), sum(bytes_served), sum(bytes_saved), sum(microseconds)";

    pub fn from_row(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        let sum = |column| row.get::<_, Option<i64>>(column).map(|sum| sum.unwrap_or(0) as u64);
        Ok(Self {
            requests: sum(0)?,
            hits: sum(1)?,
            failures: sum(2)?,
            bytes_served: sum(3)?,
            bytes_saved: sum(4)?,
            microseconds: sum(5)?,
        })
    }

    pub fn average_ms(&self) -> f64 {
        (self.microseconds / self.requests.max(1)) as f64 / 1000.0
    }

    pub fn misses(&self) -> u64 {
        self.requests - self.hits
    }

    /// From 0 to 1; 0 with no requests.
    pub fn hit_rate(&self) -> f64 {
        self.hits as f64 / self.requests.max(1) as f64
    }
}
