//! Watches for what webhooks announce: new decisions in the audit log, upstreams going down, and space running out.
//!
//! Nothing on a request's path knows of this. Its thread starts with the first webhook.

use super::App;
use super::doctor::{self, Level};
use crate::clock::{self, MINUTE, Time};
use crate::database::Sql;
use crate::problem::Result;
use crate::sync::{self, Lock};
use crate::webhooks::{self, Alert, Kind};
use rusqlite::Row;
use std::sync::Arc;
use std::time::Duration;

/// What happens within this time is sent as one message.
const PACE: Duration = Duration::from_secs(1);
const SPACE_PACE: i64 = MINUTE;
const ROWS_AT_ONCE: i64 = 2000;

/// One process owns one state directory, so it has one watch.
static IS_WATCHING: Lock<bool> = Lock::new(false);

/// For a server that is starting.
pub fn start(app: &Arc<App>) -> Result<()> {
    app.webhooks.apply_config(&app.config.get().webhooks)?;
    if app.webhooks.all()?.is_empty() { Ok(()) } else { watch(app) }
}

/// Starts the thread, unless it runs already.
pub fn watch(app: &Arc<App>) -> Result<()> {
    let mut is_watching = IS_WATCHING.lock();
    if !*is_watching {
        let last_record = app.database.read(|sql| sql.value("SELECT coalesce(max(id), 0) FROM audit", []))?;
        let mut watch =
            Watch { app: app.clone(), last_record: last_record.unwrap_or(0), space_seen_at: 0, standing: Vec::new() };
        sync::repeat("alerts", move || {
            std::thread::sleep(PACE);
            watch.look().unwrap_or_else(|problem| log::error!("cannot look for alerts: {problem}"));
            watch.app.webhooks.send_due();
        })?;
        *is_watching = true;
    }
    Ok(())
}

struct Watch {
    app: Arc<App>,
    last_record: i64,
    space_seen_at: Time,
    /// The conditions that held at the last look. One is announced when it begins, not for as long as it lasts.
    standing: Vec<Alert>,
}

impl Watch {
    fn look(&mut self) -> Result<()> {
        let now = clock::now();
        let (last_record, mut alerts) = self.decisions()?;
        alerts.extend(self.begun(webhooks::UPSTREAM_DOWN, upstreams_down(&self.app)));
        self.app.webhooks.announce(&alerts)?;
        self.last_record = last_record;
        if (now - self.space_seen_at).abs() >= SPACE_PACE {
            self.space_seen_at = now;
            let alerts = self.begun(webhooks::DISK_HIGH, shortages(&self.app)?);
            self.app.webhooks.announce(&alerts)?;
        }
        Ok(())
    }

    /// The id of the last audit record read, and the alerts among those that are new.
    fn decisions(&self) -> Result<(i64, Vec<Alert>)> {
        let query = "SELECT id, action, last_at, trim(ecosystem || ' ' || package || ' ' || version),
                         ecosystem || ': ' || reason || iif(address = '', '', ' (asked for by ' || address || ')')
                     FROM audit WHERE id > ? ORDER BY id LIMIT ?";
        let read = |row: &Row| {
            let (id, action, time, subject, message): (i64, String, _, _, _) = row.try_into()?;
            let kind = webhooks::AUDITED.iter().find(|kind| kind.name == action);
            Ok((id, kind.map(|kind| Alert { kind, subject, message, time })))
        };
        let rows = self.app.database.read(|sql| sql.rows(query, [self.last_record, ROWS_AT_ONCE], read))?;
        let last = rows.last().map_or(self.last_record, |(id, _)| *id);
        Ok((last, rows.into_iter().filter_map(|(_, alert)| alert).collect()))
    }

    /// Takes the subjects and messages of the conditions of one kind that hold now, and returns the new ones.
    fn begun(&mut self, kind: &'static Kind, holding: Vec<(String, String)>) -> Vec<Alert> {
        let before: Vec<_> = self.standing.extract_if(.., |alert| alert.kind == kind).collect();
        let mut alerts: Vec<_> = holding
            .into_iter()
            .map(|(subject, message)| Alert { kind, subject, message, time: clock::now() })
            .collect();
        self.standing.extend(alerts.clone());
        alerts.retain(|alert| before.iter().all(|old| old.subject != alert.subject));
        alerts
    }
}

fn upstreams_down(app: &App) -> Vec<(String, String)> {
    let repositories = app.engine.repositories();
    let down = repositories.upstreams().filter_map(|upstream| {
        let subject = format!("{} upstream {}", upstream.config.repository, upstream.name());
        let message = format!("{subject} ({}) failed: {}", upstream.config.origin(), upstream.health().error?);
        Some((subject, message))
    });
    down.collect()
}

/// The level is part of the subject, so that getting worse is news.
fn shortages(app: &App) -> Result<Vec<(String, String)>> {
    let short = doctor::space(app)?.into_iter().filter(|check| check.level != Level::Ok).map(|check| {
        let subject = format!("{} {}", check.name, if check.level == Level::Fail { "full" } else { "filling" });
        (subject, format!("{}: {}; {}", check.name, check.message, check.hint.unwrap_or_default()))
    });
    Ok(short.collect())
}
