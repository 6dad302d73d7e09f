//! Reads the request log.
//!
//! Writing a row must stay cheap, so the log has only indexes that grow at their end. They answer the filters on
//! ecosystem, result and a package's whole name. Any other filter reads the rows, and only the latest ones.

use super::paging::{Paging, Select, containing, rows_by_id};
use super::{App, audit};
use crate::clock::{Time, rfc3339};
use crate::database::Sql;
use crate::ecosystems::{self, Ecosystem};
use crate::http::RequestId;
use crate::json::json;
use crate::problem::{Problem, Result};
use crate::sorting::Arrange;
use rusqlite::{Connection, Row};
use serde::Serialize;
use serde_json::Value;

/// How many of the latest rows a filter with no index reads.
const SEARCHED_ROWS: i64 = 50_000;
pub const EXPORTED_ROWS: i64 = 10_000;

/// Which values of the log's `result` column to show.
#[derive(Clone, Copy, PartialEq)]
pub enum Results {
    Hits,
    /// Whatever the cache did not answer, failures included.
    Misses,
    /// Errors other than a 404, refusals and cut replies.
    Failures,
    /// Every request here has a known result.
    Unknown,
}

impl std::str::FromStr for Results {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text {
            "hit" | "true" | "1" => Ok(Self::Hits),
            "miss" | "false" | "0" => Ok(Self::Misses),
            "failed" | "failure" | "error" => Ok(Self::Failures),
            "unknown" => Ok(Self::Unknown),
            _ => Err(()),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    /// Part of a package's name or of a path, in any case; or a whole request id.
    pub search: Option<&'a str>,
    pub ecosystem: Option<Ecosystem>,
    pub results: Option<Results>,
    pub address: Option<&'a str>,
    pub status: Option<u16>,
    /// Only what gave a client a file of a release.
    pub only_downloads: bool,
    pub after_id: Option<i64>,
    pub before_id: Option<i64>,
}

#[derive(Serialize)]
pub struct Logged {
    pub id: i64,
    pub request_id: String,
    pub created_at: String,
    pub adapter_type: String,
    pub repository: String,
    pub method: String,
    pub cache_key: String,
    pub package_name: String,
    pub version: String,
    pub hit: bool,
    /// `hit`, `miss`, `stale` or `revalidated`.
    pub cache_result: String,
    pub upstream: String,
    pub latency_ms: f64,
    pub status_code: u16,
    pub bytes_sent: i64,
    /// False when the reply was cut short.
    pub delivered: bool,
    pub client_ip: String,
    pub token_id: Option<i64>,
    pub project_id: Option<i64>,
    /// The code and message of what went wrong, behind a stale reply too.
    pub code: Option<String>,
    pub cause: Option<String>,
    #[serde(skip)]
    time: Time,
}

impl Logged {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let (outcome, time): (String, _) = (row.get("outcome")?, row.get("time")?);
        Ok(Self {
            id: row.get("id")?,
            request_id: RequestId(row.get::<_, i64>("request_id")? as u64).to_string(),
            created_at: rfc3339(time),
            adapter_type: row.get("ecosystem")?,
            repository: row.get("repository")?,
            method: row.get("method")?,
            cache_key: row.get("key")?,
            package_name: row.get("package")?,
            version: row.get("version")?,
            hit: outcome != "miss",
            cache_result: outcome,
            upstream: row.get("upstream")?,
            latency_ms: row.get::<_, f64>("microseconds")? / 1000.0,
            status_code: row.get("status")?,
            bytes_sent: row.get("bytes")?,
            delivered: row.get("delivered")?,
            client_ip: row.get("address")?,
            token_id: row.get("token")?,
            project_id: row.get("project")?,
            code: row.get("code")?,
            cause: row.get("cause")?,
            time,
        })
    }
}

/// Newest first. `searched_from_id`, when not null, is the oldest row that the filter read.
pub fn list(app: &App, filter: Filter, paging: Paging) -> Result<Value> {
    app.activity.write_log()?;
    app.activity.database.read(|sql| {
        let (ids, searched_from) = filter.ids(sql, paging.horizon(), SEARCHED_ROWS)?;
        let mut window = paging.window_in(ids);
        if window.is_capped && filter.is_empty() {
            let (first, last) = extent(sql)?;
            (window.total, window.is_capped) = (last - first + 1, false);
        }
        let mut page = paging.page_at(&window, logged(sql, &window.ids)?);
        page["searched_from_id"] = searched_from.into();
        Ok(page)
    })
}

/// The latest requests, newest first. Writes nothing, so it may lag a fifth of a second.
pub fn recent(app: &App, ecosystem: Option<&str>, only_misses: bool, limit: usize) -> Result<Vec<Logged>> {
    let ecosystem = ecosystem.map(ecosystems::named).transpose()?;
    latest(app, Filter { ecosystem, results: only_misses.then_some(Results::Misses), ..Filter::default() }, limit)
}

pub fn latest(app: &App, filter: Filter, limit: usize) -> Result<Vec<Logged>> {
    app.activity.database.read(|sql| logged(sql, &filter.ids(sql, limit as i64, SEARCHED_ROWS)?.0))
}

/// Gives `write` the newest rows that match, searching the whole log.
pub fn export(app: &App, filter: Filter, mut write: impl FnMut(Value)) -> Result<()> {
    app.activity.write_log()?;
    app.activity.database.read(|sql| {
        for ids in filter.ids(sql, EXPORTED_ROWS, i64::MAX)?.0.chunks(256) {
            logged(sql, ids)?.iter().for_each(|row| write(json!(row)));
        }
        Ok(())
    })
}

/// One request, with the reasons for its outcome.
pub fn detail(app: &App, id: i64) -> Result<Value> {
    let request = app.activity.database.read(|sql| logged(sql, &[id]))?.pop();
    let request = request.ok_or_else(|| Problem::not_found(format_args!("the log has no request {id}")))?;
    let cause = request.cause.as_deref().unwrap_or_default();
    let is_refused = matches!(request.status_code, 403 | 451);
    let cache_reason = match request.cache_result.as_str() {
        "hit" => "a fresh copy was held",
        "revalidated" => "the upstream confirmed the expired copy",
        "stale" => "the upstream did not confirm the expired copy in time",
        _ if is_refused => "refused before the cache was asked",
        _ => "no fresh copy was held",
    };
    let delivery = match request.status_code {
        _ if !request.delivered => "cut",
        _ if is_refused => "refused",
        404 => "not_found",
        400.. => "failed",
        _ => "delivered",
    };
    let mut detail = json!(request);
    detail["cache_reason"] = cache_reason.into();
    detail["policy_decision"] = if is_refused { "deny" } else { "allow" }.into();
    detail["policy_reason"] = if is_refused { cause } else { "" }.into();
    detail["delivery_result"] = delivery.into();
    detail["delivery_reason"] = cause.into();
    detail["audit_events"] =
        audit::decisions_at(app, &request.adapter_type, &request.package_name, &request.client_ip, request.time)?
            .into();
    Ok(detail)
}

fn logged(sql: &Connection, ids: &[i64]) -> Result<Vec<Logged>> {
    rows_by_id(sql, "SELECT * FROM requests WHERE id = ?", ids, Logged::from_row)
}

/// The first id and the last. Rows go only from the start, so none between them is missing.
fn extent(sql: &Connection) -> Result<(i64, i64)> {
    let query = "SELECT coalesce((SELECT min(id) FROM requests), 1), coalesce((SELECT max(id) FROM requests), 0)";
    Ok(sql.row(query, [], |row| row.try_into())?.unwrap_or_default())
}

impl Filter<'_> {
    fn reads_rows(&self) -> bool {
        self.search.is_some() || self.address.is_some() || self.status.is_some() || self.only_downloads
    }

    fn is_empty(&self) -> bool {
        !self.reads_rows()
            && self.ecosystem.is_none()
            && self.results.is_none()
            && self.after_id.or(self.before_id).is_none()
    }

    /// The newest matches, and the id at which the search stopped if it left older rows unread.
    fn ids(&self, sql: &Connection, limit: i64, depth: i64) -> Result<(Vec<i64>, Option<i64>)> {
        let results = self.results.map(|results| match results {
            Results::Hits => vec!["hit"],
            Results::Misses => vec!["miss", "failed"],
            Results::Failures => vec!["failed"],
            Results::Unknown => vec![],
        });
        let ecosystem = self.ecosystem.map(|ecosystem| ecosystem.about().name);
        let all = Select::new("SELECT id FROM requests NOT INDEXED", "id DESC");
        let all = all.with("id > ?", self.after_id).with("id < ?", self.before_id);
        if !self.reads_rows() && (results.is_some() || ecosystem.is_some()) {
            let ecosystems = ecosystem.map_or_else(ecosystems::names, |name| vec![name]);
            return Ok((
                merged(sql, all, &ecosystems, &results.unwrap_or(vec!["hit", "miss", "failed"]), limit)?,
                None,
            ));
        }
        let select = all
            .with("ecosystem = ?", ecosystem.map(String::from))
            .with("result IN (SELECT value FROM json_each(?))", results.map(|results| json!(results).to_string()))
            .with("address = ?", self.address.map(String::from))
            .with("status = ?", self.status)
            .only(if self.only_downloads { "version != '' AND method = 'GET' AND status IN (200, 206)" } else { "1" });
        let (first, last) = extent(sql)?;
        let last = self.before_id.map_or(last, |before| last.min(before.saturating_sub(1)));
        let floor = Some(last.saturating_sub(depth - 1)).filter(|floor| self.reads_rows() && *floor > first);

        let request_id =
            self.search.filter(|text| text.len() == 16).and_then(|text| u64::from_str_radix(text, 16).ok());
        let searched = match request_id {
            Some(id) => select.clone().with("request_id = ?", Some(id as i64)),
            None => {
                select.clone().with(r"package LIKE ? ESCAPE '\' OR key LIKE ? ESCAPE '\'", self.search.map(containing))
            }
        };
        let mut ids = searched.with("id >= ?", floor).ids(sql, limit, 0)?;
        let floor = floor.filter(|_| (ids.len() as i64) < limit);
        if let Some((floor, name)) = floor.zip(self.search) {
            let name = self.ecosystem.map_or(name.into(), |ecosystem| ecosystem.normalize(name));
            ids.extend(older_of_package(sql, select, name, first..floor, limit - ids.len() as i64)?);
        }
        Ok((ids, floor))
    }
}

/// The index has one run of ids for each ecosystem and result.
fn merged(sql: &Connection, mut all: Select, ecosystems: &[&str], results: &[&str], limit: i64) -> Result<Vec<i64>> {
    all.from = "SELECT id FROM requests INDEXED BY requests_by_result";
    let mut ids = Vec::new();
    for (ecosystem, result) in ecosystems.iter().flat_map(|name| results.iter().map(move |result| (name, result))) {
        let run = all.clone().with("ecosystem = ?", Some(ecosystem.to_string()));
        ids.extend(run.with("result = ?", Some(result.to_string())).ids(sql, limit, 0)?);
    }
    ids.arrange_by(|a, b| b.cmp(a));
    ids.truncate(limit as usize);
    Ok(ids)
}

/// Looks the name up in each block of the log, from the newest.
fn older_of_package(
    sql: &Connection,
    mut select: Select,
    name: String,
    rows: std::ops::Range<i64>,
    limit: i64,
) -> Result<Vec<i64>> {
    const BLOCK: i64 = 4096;
    select.from = "SELECT id FROM requests INDEXED BY requests_by_package";
    let select = select.with("package = ? COLLATE NOCASE", Some(name)).with("id < ?", Some(rows.end));
    let mut ids = Vec::new();
    for block in (rows.start / BLOCK..=rows.end / BLOCK).rev() {
        ids.extend(select.clone().with("id / 4096 = ?", Some(block)).ids(sql, limit - ids.len() as i64, 0)?);
    }
    Ok(ids)
}
