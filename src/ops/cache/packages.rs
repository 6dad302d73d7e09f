//! The cache by package, from the running totals in `packages`.

use super::{Cached, Filter, index_ttl};
use crate::clock::rfc3339;
use crate::database::Sql;
use crate::ecosystems::Ecosystem;
use crate::http::Headers;
use crate::json::json;
use crate::ops::paging::{Paging, Select, rows_by_id};
use crate::ops::{App, advisories};
use crate::problem::{Problem, Result};
use crate::sorting::Arrange;
use rusqlite::Row;
use serde_json::Value;

const TOP_PACKAGES: i64 = 10;
/// A package's detail lists its newest files up to this many.
const MAX_FILES: i64 = 1000;

pub fn list(app: &App, filter: Filter, sort: Option<&str>, paging: Paging) -> Result<Value> {
    let order = match sort.unwrap_or("hits").to_lowercase().as_str() {
        "hits" | "total_hits" => "hits DESC",
        "size" | "total_size" => "bytes DESC",
        "recent" | "last_accessed" => "used_at DESC",
        "name" | "package_name" => "name",
        _ => return Err(Problem::bad_request("`sort` must be hits, size, recent or name")),
    };
    let select = Select::new("SELECT id FROM packages", order).only("name != ''");
    let select =
        select.with("ecosystem = ?", filter.ecosystem_name()).with(r"name LIKE ? ESCAPE '\'", filter.pattern());
    let query = "SELECT *, (SELECT count(DISTINCT version) FROM entries WHERE ecosystem = packages.ecosystem
                     AND package = name AND version != '' AND digest IS NOT NULL) AS versions FROM packages WHERE id = ?";
    let read = |row: &Row| {
        Ok(json!({
            "package_name": row.get::<_, String>("name")?,
            "adapter_type": row.get::<_, String>("ecosystem")?,
            "version_count": row.get::<_, i64>("versions")?,
            "file_count": row.get::<_, i64>("entries")?,
            "total_size": row.get::<_, i64>("bytes")?,
            "total_hits": row.get::<_, i64>("hits")?,
            "last_accessed": rfc3339(row.get("used_at")?),
        }))
    };
    app.store.catalogue.read(|sql| {
        let window = paging.window(sql, &select, None)?;
        let mut page = paging.page_at(&window, rows_by_id(sql, query, &window.ids, read)?);
        page["per_page"] = paging.size.into();
        page["total_pages"] = ((window.total + paging.size - 1) / paging.size).into();
        Ok(page)
    })
}

/// `versions` has a row for each file, the newest version first, and the indexes last.
pub fn detail(app: &App, ecosystem: Ecosystem, name: &str) -> Result<Value> {
    let (about, name, ttl) = (ecosystem.about(), ecosystem.normalize(name), index_ttl(app));
    let totals = "SELECT entries, bytes, hits FROM packages WHERE name = ? AND ecosystem = ?";
    let files = "SELECT * FROM entries WHERE id IN (SELECT id FROM entries INDEXED BY entries_by_package
                     WHERE package = ? AND ecosystem = ? AND digest IS NOT NULL ORDER BY id DESC LIMIT ?)";
    let read = |row: &Row| {
        let entry = Cached::from_row(row, ttl)?.with_advisories(app);
        let mut file = json!(entry);
        file["file_name"] = entry.key.trim_end_matches('/').rsplit('/').next().into();
        file["content_type"] = Headers::parse(row.get("headers")?).get("Content-Type").unwrap_or_default().into();
        Ok((entry.version, file))
    };
    let (totals, mut files) = app.store.catalogue.read(|sql| {
        let totals = sql.row(totals, (&name, about.name), |row| <(i64, i64, i64)>::try_from(row))?;
        Ok((totals, sql.rows(files, (&name, about.name, MAX_FILES), read)?))
    })?;
    let (file_count, bytes, hits) = totals.ok_or_else(|| not_held(ecosystem, &name))?;
    let is_ordered = |version: &str| !version.is_empty() && about.order.compare(version, version).is_some();
    files.arrange_by(|(a, _), (b, _)| match (is_ordered(a), is_ordered(b)) {
        (true, true) => about.order.compare(b, a).unwrap_or(std::cmp::Ordering::Equal),
        (a_is_ordered, b_is_ordered) => (b_is_ordered, b).cmp(&(a_is_ordered, a)),
    });
    let mut versions: Vec<_> = files.iter().map(|(version, _)| &**version).filter(|it| !it.is_empty()).collect();
    versions.dedup();
    let advisories = advisories::among(app, ecosystem, &name, &versions)?;
    Ok(json!({
        "name": name,
        "adapter_type": about.name,
        "advisories": advisories,
        "total_hits": hits,
        "total_size": bytes,
        "file_count": file_count,
        "versions": files.into_iter().map(|(_, file)| file).collect::<Vec<_>>(),
    }))
}

/// Removes every entry of a package, pinned or not. Returns how many went, and the bytes that this freed.
pub fn remove(app: &App, ecosystem: Ecosystem, name: &str) -> Result<(u64, u64)> {
    let name = ecosystem.normalize(name);
    let query = "SELECT id FROM entries WHERE package = ? AND ecosystem = ? AND package != ''";
    let ids = app.store.catalogue.read(|sql| sql.rows(query, (&name, ecosystem.about().name), |row| row.get(0)))?;
    if ids.is_empty() {
        return Err(not_held(ecosystem, &name));
    }
    app.store.withdraw(&ids)?;
    app.store.remove(&ids).map(|removed| (removed.entries, removed.bytes))
}

fn not_held(ecosystem: Ecosystem, name: &str) -> Problem {
    Problem::not_found(format_args!("the cache has nothing of the {} package {name:?}", ecosystem.about().title))
}

pub fn distribution(app: &App) -> Result<Value> {
    let mut holdings = app.store.holdings()?;
    holdings.arrange_by_key(|holding| std::cmp::Reverse(holding.bytes));
    let by_type =
        holdings.iter().map(|held| json!({ "type": held.ecosystem, "size": held.bytes, "file_count": held.entries }));
    let (used, limit) = (app.store.usage()?.bytes, app.config.get().cache.max_bytes());
    Ok(json!({
        "total_size": used,
        "max_size": limit,
        "usage_percent": usage_percent(app)?,
        "by_type": by_type.collect::<Vec<_>>(),
        "top_packages": top(app, Measure::Size)?,
    }))
}

pub fn usage_percent(app: &App) -> Result<f64> {
    Ok(100.0 * app.store.usage()?.bytes as f64 / app.config.get().cache.max_bytes().max(1) as f64)
}

#[derive(Clone, Copy)]
pub enum Measure {
    Size,
    Hits,
    /// The size of each entry times its hits.
    Saved,
}

/// Of the packages now in the cache, over all the time that they have been there.
pub fn top(app: &App, measure: Measure) -> Result<Vec<Value>> {
    let column = match measure {
        Measure::Size => "bytes",
        Measure::Hits => "hits",
        Measure::Saved => "saved",
    };
    let query = format!(
        "SELECT name, ecosystem, bytes, hits, saved FROM packages WHERE name != '' ORDER BY {column} DESC LIMIT ?"
    );
    let read = |row: &Row| {
        let (name, ecosystem, bytes, hits, saved): (String, String, i64, i64, i64) = row.try_into()?;
        Ok(json!({ "name": name, "type": ecosystem, "size": bytes, "hit_count": hits, "bytes_saved": saved }))
    };
    app.store.catalogue.read(|sql| sql.rows(&query, [TOP_PACKAGES], read))
}
