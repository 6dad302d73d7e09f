//! The audit log: what administrators changed and what policy decided. No record is ever dropped.

use super::{Activity, Client};
use crate::clock::{self, HOUR, Time};
use crate::database::Sql;
use crate::digest::Digest;
use crate::problem::Result;
use crate::sorting::Arrange;
use rusqlite::{Connection, params};
use std::collections::HashMap;

pub(super) const MIGRATIONS: &[&str] = &[include_str!("audit-1.sql")];

/// Past this many distinct decisions, whoever adds one waits for them to be written.
const MAX_WAITING: usize = 4096;

/// A field that does not apply is empty. None may hold a secret.
#[derive(Clone, Default)]
pub struct AuditRecord {
    /// A decision such as `malware_blocked`, or an admin call such as `DELETE admin/tokens/7`.
    pub action: String,
    pub ecosystem: String,
    pub package: String,
    pub version: String,
    pub reason: String,
    /// `None` for what happened on the box or in the background.
    pub client: Option<Client>,
}

pub(super) struct Repeated {
    record: AuditRecord,
    first: Time,
    last: Time,
    count: i64,
}

/// By what makes one decision a repeat of another.
pub(super) type Decisions = HashMap<i64, Repeated>;

impl Activity {
    /// Notes a policy decision, with one lock and no I/O. One client's repeats within an hour share a row.
    pub fn audit_decision(&self, record: AuditRecord) {
        let now = clock::now();
        let client = record.client.map(|client| (client.address, client.token, client.project));
        // The reason is left out: it can hold an age, which changes by the minute.
        let identity = (now / HOUR, &record.action, &record.ecosystem, &record.package, &record.version, client);
        let key = Digest::of(format!("{identity:?}")).short() as i64;
        let waiting = self.gathered.update(|gathered| {
            add(&mut gathered.decisions, key, Repeated { record, first: now, last: now, count: 1 });
            gathered.decisions.len()
        });
        if waiting > MAX_WAITING {
            self.write_decisions().unwrap_or_else(|problem| log::error!("cannot write the audit log: {problem}"));
        }
    }

    /// Records an admin change, and waits for the disk.
    pub fn audit_change(&self, actor: &str, record: AuditRecord) -> Result<()> {
        let once = Repeated { record, first: clock::now(), last: clock::now(), count: 1 };
        self.audit_database.write(|sql| insert(sql, &once, actor, None))
    }

    /// Call it before reading the `audit` table, to see the latest decisions.
    pub fn write_decisions(&self) -> Result<()> {
        let mut decisions: Vec<_> = std::mem::take(&mut self.gathered.lock().decisions).into_iter().collect();
        if decisions.is_empty() {
            return Ok(());
        }
        decisions.arrange_by_key(|(_, decision)| decision.first);
        let written = self
            .audit_database
            .write(|sql| decisions.iter().try_for_each(|(key, decision)| insert(sql, decision, "", Some(*key))));
        if written.is_err() {
            let mut gathered = self.gathered.lock();
            decisions.into_iter().for_each(|(key, decision)| add(&mut gathered.decisions, key, decision));
        }
        written
    }
}

fn add(decisions: &mut Decisions, key: i64, mut more: Repeated) {
    if let Some(known) = decisions.remove(&key) {
        (more.first, more.last) = (more.first.min(known.first), more.last.max(known.last));
        more.count += known.count;
    }
    decisions.insert(key, more);
}

fn insert(sql: &Connection, repeated: &Repeated, actor: &str, repeat_key: Option<i64>) -> Result<()> {
    let Repeated { record, first, last, count } = repeated;
    sql.run(
        "INSERT INTO audit VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14)
         ON CONFLICT DO UPDATE SET last_at = max(last_at, ?2), count = count + ?3, reason = ?9",
        params![
            first,
            last,
            count,
            if repeat_key.is_some() { "policy" } else { "admin" },
            record.action,
            record.ecosystem,
            record.package,
            record.version,
            record.reason,
            actor,
            record.client.map(|client| client.address.to_string()).unwrap_or_default(),
            record.client.and_then(|client| client.token),
            record.client.and_then(|client| client.project),
            repeat_key
        ],
    )
    .map(drop)
}
