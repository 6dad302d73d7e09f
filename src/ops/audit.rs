//! Reads the audit log.

use super::App;
use super::logs::EXPORTED_ROWS;
use super::paging::{Paging, Select, containing, rows_by_id};
use crate::clock::{Time, rfc3339};
use crate::json::json;
use crate::problem::Result;
use rusqlite::{Connection, Row};
use serde_json::Value;

#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    /// `admin` or `policy`.
    pub kind: Option<&'a str>,
    pub action: Option<&'a str>,
    pub ecosystem: Option<&'a str>,
    /// Part of the package's name, in any case.
    pub package: Option<&'a str>,
    /// Part of the package, action, reason or actor.
    pub search: Option<&'a str>,
    pub address: Option<&'a str>,
    pub start: Option<Time>,
    pub end: Option<Time>,
}

impl Filter<'_> {
    pub(super) fn select(&self) -> Select {
        Select::new("SELECT id FROM audit", "id DESC")
            .with("kind = ?", self.kind.map(str::to_lowercase))
            .with("action = ?", self.action.map(String::from))
            .with("ecosystem = ? COLLATE NOCASE", self.ecosystem.map(String::from))
            .with(r"package LIKE ? ESCAPE '\'", self.package.map(containing))
            .with(r"concat_ws(' ', package, action, reason, actor) LIKE ? ESCAPE '\'", self.search.map(containing))
            .with("address = ?", self.address.map(String::from))
            .with("last_at >= ?", self.start)
            .with("first_at <= ?", self.end)
    }
}

/// Newest first.
pub fn list(app: &App, filter: Filter, paging: Paging) -> Result<Value> {
    app.activity.write_decisions()?;
    app.database.read(|sql| {
        let window = paging.window(sql, &filter.select(), None)?;
        Ok(paging.page_at(&window, records(sql, &window.ids)?))
    })
}

/// Gives `write` the newest records that match.
pub fn export(app: &App, filter: Filter, mut write: impl FnMut(Value)) -> Result<()> {
    app.activity.write_decisions()?;
    app.database.read(|sql| {
        for ids in filter.select().ids(sql, EXPORTED_ROWS, 0)?.chunks(256) {
            records(sql, ids)?.into_iter().for_each(&mut write);
        }
        Ok(())
    })
}

/// What policy decided about a package for one client, around one time.
pub(super) fn decisions_at(app: &App, ecosystem: &str, package: &str, address: &str, time: Time) -> Result<Vec<Value>> {
    // A request is logged when its reply ends, a little after the decision.
    const LAG: i64 = 5;
    let (ecosystem, address) = (Some(ecosystem), Some(address));
    let filter = Filter { ecosystem, address, start: Some(time - LAG), end: Some(time), ..Filter::default() };
    let select = filter.select().only("+kind = 'policy'").with("package = ?", Some(package.to_owned()));
    app.activity.write_decisions()?;
    app.database.read(|sql| records(sql, &select.ids(sql, 20, 0)?))
}

fn records(sql: &Connection, ids: &[i64]) -> Result<Vec<Value>> {
    let read = |row: &Row| {
        let (text, number) = (|column| row.get::<_, String>(column), |column| row.get::<_, Option<i64>>(column));
        Ok(json!({
            "id": number("id")?,
            "created_at": rfc3339(row.get("first_at")?),
            "last_at": rfc3339(row.get("last_at")?),
            "count": number("count")?,
            "kind": text("kind")?,
            "action": text("action")?,
            "actor": text("actor")?,
            "ecosystem": text("ecosystem")?,
            "package_name": text("package")?,
            "version": text("version")?,
            "reason": text("reason")?,
            "client_ip": text("address")?,
            "token_id": number("token")?,
            "project_id": number("project")?,
        }))
    };
    rows_by_id(sql, "SELECT * FROM audit WHERE id = ?", ids, read)
}
