//! What a project has downloaded, read from the record of who fetched which release.

use crate::activity::Activity;
use crate::clock::{Time, rfc3339};
use crate::database::Sql;
use crate::problem::Result;
use rusqlite::Row;
use serde::Serialize;

const RELEASES: &str = "project_releases WHERE project = ?1
    AND (?2 IS NULL OR ecosystem = ?2) AND (?3 IS NULL OR instr(lower(package), lower(?3)))";

/// One release.
#[derive(Serialize)]
pub struct Used {
    pub ecosystem: String,
    pub package_name: String,
    pub version: String,
    first_seen_at: String,
    last_seen_at: String,
    download_count: i64,
}

#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    pub ecosystem: Option<&'a str>,
    /// Part of a name, in any letter case.
    pub search: Option<&'a str>,
}

pub struct Packages<'a> {
    pub activity: &'a Activity,
    pub project: i64,
    pub filter: Filter<'a>,
}

impl Packages<'_> {
    /// By ecosystem and name.
    pub fn list(&self, offset: i64, limit: i64) -> Result<Vec<Used>> {
        let read = |row: &Row| {
            let (ecosystem, package_name, version, first, last, download_count) = row.try_into()?;
            let (first_seen_at, last_seen_at) = (rfc3339(first), rfc3339(last));
            Ok(Used { ecosystem, package_name, version, first_seen_at, last_seen_at, download_count })
        };
        let values = (self.project, self.filter.ecosystem, self.filter.search, limit, offset);
        let query = format!(
            "SELECT ecosystem, package, version, first_at, last_at, downloads FROM {RELEASES}
             ORDER BY ecosystem, package, version LIMIT ?4 OFFSET ?5"
        );
        self.activity.database.read(|sql| sql.rows(&query, values, read))
    }

    /// Each ecosystem, with its number of releases and the time of its last download.
    pub fn by_ecosystem(&self) -> Result<Vec<(String, i64, Time)>> {
        let query = format!("SELECT ecosystem, count(*), max(last_at) FROM {RELEASES} GROUP BY ecosystem");
        let values = (self.project, self.filter.ecosystem, self.filter.search);
        self.activity.database.read(|sql| sql.rows(&query, values, |row| row.try_into()))
    }
}
