//! The cached indexes: how fresh they are, and asking the upstream for one now.

use super::{Cached, ENTRY_BY_ID, Filter, index_ttl, no_such_entry};
use crate::clock::{self, Time, rfc3339};
use crate::database::Sql;
use crate::http::{Headers, encode_path};
use crate::json::json;
use crate::ops::App;
use crate::ops::paging::{Paging, Select, rows_by_id};
use crate::problem::{Problem, Result};
use crate::proxy::Visit;
use crate::store::{Class, Entry};
use rusqlite::Row;
use serde_json::Value;

/// The most recently confirmed first. `status` is `fresh` or `stale`.
pub fn list(app: &App, filter: Filter, status: Option<&str>, paging: Paging) -> Result<Value> {
    let ttl = index_ttl(app);
    let expired_at = clock::now() - ttl;
    let select = Select::new("SELECT id FROM entries", "checked_at DESC")
        .only("class = 'index'")
        .only("digest IS NOT NULL")
        .with("ecosystem = ?", filter.ecosystem_name())
        .with(r"CASE package WHEN '' THEN key ELSE package END LIKE ? ESCAPE '\'", filter.pattern());
    let select = match status.map(str::to_lowercase).as_deref() {
        None => select,
        Some("fresh") => select.with("checked_at > ?", Some(expired_at)),
        Some("stale") => select.with("checked_at <= ?", Some(expired_at)),
        Some(_) => return Err(Problem::bad_request("`status` must be fresh or stale")),
    };
    let read = |row: &Row| {
        let (mut index, headers) = (json!(Cached::from_row(row, ttl)?), Headers::parse(row.get("headers")?));
        let checked_at: Time = row.get("checked_at")?;
        index["etag"] = headers.get("ETag").unwrap_or_default().into();
        index["last_modified"] = headers.get("Last-Modified").unwrap_or_default().into();
        index["updated_at"] = rfc3339(checked_at).into();
        index["status"] = if checked_at > expired_at { "fresh" } else { "stale" }.into();
        Ok(index)
    };
    let own = "FROM entries WHERE ecosystem = usage.ecosystem AND class = 'index' AND digest IS NOT NULL";
    let summary = format!(
        "SELECT ecosystem, entries, (SELECT count(*) {own} AND checked_at > ?), (SELECT max(checked_at) {own})
         FROM ecosystem_usage AS usage WHERE class = 'index' AND entries > 0"
    );
    let read_summary = |row: &Row| {
        let (ecosystem, total, fresh, updated): (String, i64, i64, Time) = row.try_into()?;
        let (stale, updated) = (total - fresh, rfc3339(updated));
        Ok(
            json!({ "adapter_type": ecosystem, "total": total, "fresh": fresh, "stale": stale, "last_updated": updated }),
        )
    };
    app.store.catalogue.read(|sql| {
        let window = paging.window(sql, &select, None)?;
        let mut page = paging.page_at(&window, rows_by_id(sql, ENTRY_BY_ID, &window.ids, read)?);
        page["summary"] = sql.rows(&summary, [expired_at], read_summary)?.into();
        Ok(page)
    })
}

/// Asks the upstream, however fresh the copy. A failure leaves the copy in place. Returns the entry as it was.
pub fn refresh(app: &App, id: i64, server_url: &str) -> Result<Entry> {
    let query = format!("SELECT {} FROM entries WHERE id = ?", Entry::COLUMNS);
    let entry = app.store.catalogue.read(|sql| sql.row(&query, [id], Entry::from_row))?;
    let entry = entry.ok_or_else(|| no_such_entry(id))?;
    let refusal = |why| Problem::new(422, "NOT_REFRESHABLE", format_args!("{} cannot be refreshed: {why}", entry.key));
    let failure = |problem| Problem::new(502, "INDEX_REFRESH_FAILED", problem);
    if entry.class == Class::Immutable {
        return Err(refusal("it is a file that never changes"));
    }
    if app.config.get().server.offline {
        return Err(refusal("this server is offline"));
    }
    let repositories = app.engine.repositories();
    let repository = repositories.named(&entry.repository).map_err(|_| refusal("its repository has no upstream"))?;
    let visit = Visit::new(&app.engine, repository, format!("{server_url}/{}", repository.mounts[0]));
    let (path, query) = entry.key.split_once('?').unwrap_or((&entry.key, ""));
    let is_this = |resource: &crate::ecosystems::Resource| resource.key == entry.key;
    let resource = repository.ecosystem.index_of(&repository.place, &entry.package).filter(is_this);
    let resource = resource.or_else(|| visit.resource_at(&format!("/{}?{query}", encode_path(path))).ok()?);
    let resource = resource.filter(is_this).ok_or_else(|| refusal("no client path leads to it; delete it instead"))?;
    visit.revalidate(&resource).map_err(failure)?;
    Ok(entry)
}
