//! OSV's records set beside what this server holds and has handed out.

use super::App;
use crate::config::Moment;
use crate::database::{Database, Sql};
use crate::ecosystems::{self, Ecosystem};
use crate::policy::fold;
use crate::policy::osv::Advisory;
use crate::problem::Result;
use rusqlite::Row;
use serde::Serialize;
use std::collections::HashMap;

/// A record that affects a release.
#[derive(Clone, Serialize)]
pub struct Finding {
    pub id: String,
    pub summary: String,
    pub severity: String,
    pub is_malware: bool,
    pub fixed_in: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct AffectedRelease {
    pub ecosystem: &'static str,
    pub package: String,
    pub version: String,
    #[serde(flatten)]
    pub finding: Finding,
}

/// A release that is now known as malware, and everyone who fetched it.
#[derive(Serialize)]
pub struct Exposure {
    #[serde(flatten)]
    pub release: AffectedRelease,
    pub fetches: Vec<Fetcher>,
}

#[derive(Serialize)]
pub struct Fetcher {
    pub address: String,
    pub token_id: Option<i64>,
    /// `None` also once the token has been revoked.
    pub token_name: Option<String>,
    pub project_id: Option<i64>,
    pub project_name: Option<String>,
    pub first_at: Moment,
    pub last_at: Moment,
    pub downloads: i64,
}

/// One ecosystem or all, and a part of the package's name.
#[derive(Clone, Copy, Default)]
pub struct Choice<'a>(pub Option<Ecosystem>, pub &'a str);

pub fn affecting(app: &App, ecosystem: Ecosystem, package: &str, version: &str) -> Result<Vec<Finding>> {
    let records = app.policy.advisories.advisories_in(ecosystem.about().name, &fold(ecosystem, package))?;
    Ok(findings(&records, ecosystem, version).collect())
}

/// One item for each of a package's `versions` and record.
pub fn among(app: &App, ecosystem: Ecosystem, package: &str, versions: &[&str]) -> Result<Vec<AffectedRelease>> {
    let name = ecosystem.about().name;
    let records = app.policy.advisories.advisories_in(name, &fold(ecosystem, package))?;
    let mut affected = Vec::new();
    for version in versions {
        let release = |finding| AffectedRelease {
            ecosystem: name,
            package: package.into(),
            version: version.to_string(),
            finding,
        };
        affected.extend(findings(&records, ecosystem, version).map(release));
    }
    Ok(affected)
}

/// One item for each cached release and record.
pub fn in_cache(app: &App, choice: Choice) -> Result<Vec<AffectedRelease>> {
    affected_among(app, &app.store.catalogue, "entries", "class != 'index' AND digest IS NOT NULL", choice)
}

pub fn exposure(app: &App, choice: Choice) -> Result<Vec<Exposure>> {
    app.write_activity()?;
    let names: HashMap<_, _> = app.accounts.tokens()?.into_iter().map(|token| (token.id, token.name)).collect();
    let projects: HashMap<_, _> = app.projects.all()?.into_iter().map(|project| (project.id, project.name)).collect();
    let read = |row: &Row| {
        let (address, token_id, project_id, first, last, downloads): (_, Option<i64>, Option<i64>, _, _, _) =
            row.try_into()?;
        let token_name = token_id.and_then(|id| names.get(&id).cloned());
        Ok(Fetcher {
            address,
            token_id,
            token_name,
            project_id,
            project_name: project_id.and_then(|id| projects.get(&id).cloned()),
            first_at: Moment(first),
            last_at: Moment(last),
            downloads,
        })
    };
    let query = "SELECT address, nullif(token, 0), nullif(project, 0), first_at, last_at, downloads FROM fetches
                 WHERE ecosystem = ? AND package = ? AND version = ? AND downloads > 0 ORDER BY last_at DESC";
    let with_fetches = |release: AffectedRelease| {
        let which = [release.ecosystem, &release.package, &release.version];
        let fetches = app.activity.database.read(|sql| sql.rows(query, which, read))?;
        Ok(Exposure { release, fetches })
    };
    malware_among(app, choice)?.into_iter().map(with_fetches).collect()
}

/// One item a release.
pub fn fetched_malware(app: &App) -> Result<Vec<AffectedRelease>> {
    malware_among(app, Choice::default())
}

fn malware_among(app: &App, choice: Choice) -> Result<Vec<AffectedRelease>> {
    let mut releases = affected_among(app, &app.activity.database, "fetches", "downloads > 0", choice)?;
    releases.retain(|release| release.finding.is_malware);
    releases.dedup_by(|a, b| (a.ecosystem, &a.package, &a.version) == (b.ecosystem, &b.package, &b.version));
    Ok(releases)
}

/// `table` has an ecosystem, package and version, and the database's `packages` has each of those names once.
fn affected_among(
    app: &App,
    database: &Database,
    table: &str,
    condition: &str,
    Choice(chosen, part): Choice,
) -> Result<Vec<AffectedRelease>> {
    let versions = format!(
        "SELECT DISTINCT version FROM {table} WHERE {condition} AND ecosystem = ? AND package = ? ORDER BY version"
    );
    let mut feeds = app.policy.advisories.feeds()?;
    feeds.retain(|feed| feed.malware + feed.advisories > 0);
    let suspects = if feeds.is_empty() { Vec::new() } else { suspects_in(app, database)? };
    let mut affected = Vec::new();
    for feed in feeds {
        let Ok(ecosystem) = ecosystems::named(&feed.ecosystem) else { continue };
        let (name, part) = (ecosystem.about().name, fold(ecosystem, part));
        if chosen.is_some_and(|chosen| chosen.about().name != name) {
            continue;
        }
        for (package, _) in
            suspects.iter().filter(|(package, own)| own == name && fold(ecosystem, package).contains(&part))
        {
            let held = database.read(|sql| sql.rows(&versions, [name, package], |row| row.get::<_, String>(0)))?;
            affected.extend(among(app, ecosystem, package, &held.iter().map(String::as_str).collect::<Vec<_>>())?);
        }
    }
    Ok(affected)
}

/// The packages that some record may name, each with its ecosystem. Nothing is allocated for the others.
fn suspects_in(app: &App, database: &Database) -> Result<Vec<(String, String)>> {
    let (filter, mut suspects) = (app.policy.advisories.name_filter()?, Vec::new());
    let sift = |row: &Row| {
        if filter.may_have(row.get_ref(0)?.as_bytes()?) {
            suspects.push(row.try_into()?);
        }
        Ok(())
    };
    database.read(|sql| sql.rows("SELECT name, ecosystem FROM packages ORDER BY name", [], sift))?;
    Ok(suspects)
}

fn findings(records: &[Advisory], ecosystem: Ecosystem, version: &str) -> impl Iterator<Item = Finding> {
    records.iter().filter(move |record| record.affected.includes(version, ecosystem.about().order)).map(|record| {
        Finding {
            id: record.id.clone(),
            summary: record.summary.clone(),
            severity: record.severity.clone(),
            is_malware: record.is_malware(),
            fixed_in: record.affected.fixed_in().into_iter().map(Into::into).collect(),
        }
    })
}
