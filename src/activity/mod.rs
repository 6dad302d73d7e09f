//! What has been asked of the proxy: exact counters, the request log, and who fetched which release.
//!
//! Recording a request takes one lock and no I/O. One thread writes what has gathered.

mod audit;
mod counters;
mod traffic;
mod writer;

pub use audit::AuditRecord;
pub use counters::{Counters, LATENCY_BUCKETS, Totals};
pub use writer::PERIOD;

use crate::clock::Time;
use crate::config::Config;
use crate::database::{Database, Durability};
use crate::http::RequestId;
use crate::problem::Result;
use crate::sync::{Current, Lock};
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

const MIGRATIONS: &[&str] = &[include_str!("schema-1.sql"), include_str!("schema-2.sql"), include_str!("schema-3.sql")];
/// Rows that may wait to be written. Hits give way first, so that a flood of them cannot hide a failure.
const WAITING_HITS: usize = 1024;
const WAITING_ROWS: usize = 8192;

/// Where a reply came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Hit,
    Miss,
    /// An expired copy, because the upstream failed or was slow.
    Stale,
    /// An expired copy that the upstream confirmed.
    Revalidated,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hit => "hit",
            Self::Miss => "miss",
            Self::Stale => "stale",
            Self::Revalidated => "revalidated",
        }
    }

    /// Whether a download from the upstream was saved.
    pub fn is_hit(self) -> bool {
        self != Self::Miss
    }
}

/// Who asked.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Client {
    pub address: IpAddr,
    pub token: Option<i64>,
    pub project: Option<i64>,
}

/// What was asked for. Hits on one URL share one.
#[derive(Clone, Default)]
pub struct Subject {
    pub ecosystem: &'static str,
    pub repository: String,
    pub key: String,
    pub package: String,
    pub version: String,
    /// A file of a release, as opposed to an index.
    pub is_file: bool,
    /// The catalogue entry that answered, if one did.
    pub entry: Option<i64>,
    /// The upstream that the content came from.
    pub upstream: String,
}

pub struct Event {
    pub id: RequestId,
    pub time: Time,
    pub method: &'static str,
    pub client: Client,
    pub subject: Arc<Subject>,
    pub outcome: Outcome,
    pub status: u16,
    pub bytes: u64,
    pub duration: Duration,
    /// The code and message of what went wrong, behind a stale reply too.
    pub cause: Option<(String, String)>,
    /// False when the reply was cut short.
    pub is_delivered: bool,
}

impl Event {
    fn is_failure(&self) -> bool {
        self.status >= 500 || self.status == 429 || !self.is_delivered
    }
}

pub struct Activity {
    pub database: Database,
    /// The synced database, which holds the audit log.
    audit_database: Arc<Database>,
    config: Arc<Current<Config>>,
    gathered: Lock<Gathered>,
}

#[derive(Default)]
struct Gathered {
    /// Since the process started, by ecosystem.
    counters: Vec<(&'static str, Counters)>,
    rows: Vec<Event>,
    dropped_rows: u64,
    /// Never dropped: the totals and the record of who fetched what are made from these.
    tallies: HashMap<(SameSubject, Client), Tally>,
    decisions: audit::Decisions,
}

/// Compares by address, which spares hashing the text on every hit.
struct SameSubject(Arc<Subject>);

impl PartialEq for SameSubject {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SameSubject {}

impl Hash for SameSubject {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Arc::as_ptr(&self.0).hash(hasher);
    }
}

#[derive(Default)]
struct Tally {
    totals: counters::Totals,
    /// Replies that gave the client the content.
    downloads: u64,
    first: Time,
    last: Time,
}

impl Activity {
    pub fn open(config: Arc<Current<Config>>, audit_database: Arc<Database>) -> Result<Self> {
        let database = Database::open(&config.get().database_path().with_file_name("activity.db"), Durability::Lazy)?;
        database.migrate("activity", MIGRATIONS)?;
        audit_database.migrate("audit", audit::MIGRATIONS)?;
        Ok(Self { database, audit_database, config, gathered: Lock::default() })
    }

    pub fn record(&self, event: Event) {
        let mut gathered = self.gathered.lock();
        let ecosystem = event.subject.ecosystem;
        let position = gathered.counters.iter().position(|(name, _)| *name == ecosystem).unwrap_or_else(|| {
            gathered.counters.push((ecosystem, Counters::default()));
            gathered.counters.len() - 1
        });
        gathered.counters[position].1.count(&event);

        let key = (SameSubject(event.subject.clone()), event.client);
        let tally = gathered.tallies.entry(key).or_insert_with(|| Tally { first: event.time, ..Tally::default() });
        tally.totals.count(&event);
        tally.downloads += u64::from(event.method == "GET" && matches!(event.status, 200 | 206 | 304));
        tally.last = event.time;

        let waiting = gathered.rows.len();
        let is_routine = event.outcome == Outcome::Hit && event.cause.is_none();
        if waiting < if is_routine { WAITING_HITS } else { WAITING_ROWS } {
            gathered.rows.push(event);
        } else {
            gathered.dropped_rows += 1;
        }
        drop(gathered);
        if waiting == 0 {
            self.gathered.update(|_| ());
        }
    }

    /// Since the process started, by ecosystem.
    pub fn counters(&self) -> Vec<(&'static str, Counters)> {
        self.gathered.lock().counters.clone()
    }

    /// Requests that were counted but got no row in the log.
    pub fn dropped_rows(&self) -> u64 {
        self.gathered.lock().dropped_rows
    }
}
