//! The releases that are being held back for their age, and the decisions that policy has made.

use super::paging::rows_by_id;
use super::{App, audit};
use crate::clock;
use crate::config::{Moment, Undated};
use crate::database::Sql;
use crate::json::json;
use crate::policy::{Cause, Dating};
use crate::problem::Result;
use crate::proxy::{Reach, Visit};
use crate::sorting::Arrange;
use rusqlite::Row;
use serde::Serialize;
use serde_json::Value;
use std::collections::HashSet;
use std::sync::OnceLock;

#[derive(Serialize)]
pub struct HeldRelease {
    pub ecosystem: &'static str,
    pub repository: String,
    pub package: String,
    pub version: String,
    pub cause: &'static str,
    pub reason: String,
    /// `None` where the upstream gives none.
    pub published_at: Option<Moment>,
    /// `None` where only an approval ends it.
    pub until: Option<Moment>,
    /// How often clients have asked for its files and been refused or warned.
    pub attempts: i64,
}

/// Among the releases that indexes have listed. What clients have asked for comes first, and then the youngest.
pub fn held(app: &App) -> Result<Vec<HeldRelease>> {
    app.activity.write_decisions()?;
    let (now, settings, mut held) = (clock::now(), app.policy.settings(), Vec::new());
    for repository in app.engine.repositories().all() {
        let ecosystem = repository.ecosystem.about().name;
        let Some(rule) = settings.age_rule(ecosystem) else { continue };
        let young = app.store.facts_since(&repository.name, rule.horizon(now), rule.undated == Undated::Refuse)?;
        let visit = Visit::new(&app.engine, repository, String::new());
        for facts in visit.admitted(young).chunk_by(|a, b| a.release.package == b.release.package) {
            let package = &facts[0].release.package;
            let (standing, dates) = (app.policy.standing(repository.ecosystem, package, now)?, OnceLock::new());
            let mut listed = HashSet::new();
            for release in facts.iter().map(|fact| &fact.release) {
                let dating = visit.date(release, &dates, Reach::Stored);
                let verdict = standing.judge(&release.version, now, || dating.clone());
                let objection =
                    verdict.0.iter().find(|objection| matches!(objection.cause, Cause::Age | Cause::Freeze));
                let Some(objection) = objection.filter(|_| listed.insert(&release.version)) else { continue };
                held.push(HeldRelease {
                    ecosystem,
                    repository: repository.name.clone(),
                    cause: objection.cause.name(),
                    reason: objection.reason(&format!("{package} {}", release.version)),
                    published_at: if let Dating::Published(time) = dating { Some(Moment(time)) } else { None },
                    until: objection.until.map(Moment),
                    attempts: attempts(app, ecosystem, package, &release.version)?,
                    package: package.clone(),
                    version: release.version.clone(),
                });
            }
        }
    }
    held.arrange_by_key(|release| std::cmp::Reverse((release.attempts, release.published_at.map(|moment| moment.0))));
    Ok(held)
}

fn attempts(app: &App, ecosystem: &str, package: &str, version: &str) -> Result<i64> {
    let query = "SELECT coalesce(sum(count), 0) FROM audit
                 WHERE package = ? AND ecosystem = ? AND version = ? AND action GLOB 'quarantine_*'";
    Ok(app.database.read(|sql| sql.value(query, [package, ecosystem, version]))?.unwrap_or(0))
}

/// An empty field lets every event through.
pub struct EventFilter<'a> {
    pub ecosystem: &'a str,
    pub action: &'a str,
    /// A part of the name.
    pub package: &'a str,
}

/// The latest first, and how many there are in all.
pub fn events(app: &App, filter: &EventFilter, limit: i64, offset: i64) -> Result<(Vec<Value>, i64)> {
    app.activity.write_decisions()?;
    let [ecosystem, action, package] =
        [filter.ecosystem, filter.action, filter.package].map(|text| Some(text).filter(|text| !text.is_empty()));
    let select = audit::Filter { ecosystem, action, package, ..Default::default() }.select().only("+kind = 'policy'");
    let read = |row: &Row| {
        let text = |column| row.get::<_, String>(column);
        let number = |column| row.get::<_, Option<i64>>(column);
        Ok(json!({
            "id": number("id")?,
            "action": text("action")?,
            "ecosystem": text("ecosystem")?,
            "package": text("package")?,
            "version": text("version")?,
            "reason": text("reason")?,
            "client_ip": text("address")?,
            "token_id": number("token")?,
            "project_id": number("project")?,
            "count": number("count")?,
            "created_at": Moment(row.get("first_at")?),
            "last_at": Moment(row.get("last_at")?),
        }))
    };
    app.database.read(|sql| {
        let ids = select.ids(sql, i64::MAX, 0)?;
        let page = ids.get(offset as usize..).unwrap_or_default();
        let page = &page[..page.len().min(limit as usize)];
        Ok((rows_by_id(sql, "SELECT * FROM audit WHERE id = ?", page, read)?, ids.len() as i64))
    })
}
