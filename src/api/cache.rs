//! The cache: entries, packages, indexes and cleanup.

use super::Access::{Read, Write};
use super::{Call, Route, ok};
use crate::ecosystems;
use crate::http::Reply;
use crate::json::json;
use crate::ops::cache::{self, Filter, cleanup, indexes, packages};
use crate::problem::Result;
use serde::Deserialize;

pub const ROUTES: &[Route] = &[
    Route::get("admin/cache", Read, |call| ok(cache::list(call.app, filter(call)?, call.paging()?)?)),
    Route::delete("admin/cache/{id}", Write, remove),
    Route::get("admin/cache/distribution", Read, |call| ok(packages::distribution(call.app)?)),
    Route::get("admin/cache/indexes", Read, list_indexes),
    Route::post("admin/cache/indexes/{id}/refresh", Write, refresh_index),
    Route::get("admin/cache/cleanup/preview", Read, |call| ok(cleanup::preview(call.app, call.paging()?)?)),
    Route::post("admin/cache/cleanup", Write, clean_up),
    Route::get("packages", Read, list_packages),
    Route::get("packages/{type}/{name*}", Read, package),
    Route::delete("packages/{type}/{name*}", Write, remove_package),
];

fn filter<'a>(call: &'a Call) -> Result<Filter<'a>> {
    Ok(Filter { search: call.search()?, ecosystem: call.ecosystem()? })
}

fn remove(call: &mut Call) -> Result<Reply> {
    let (entry, bytes) = cache::remove(call.app, call.id()?)?;
    let message = format!("removed {}", entry.key);
    let record = &mut call.record;
    (record.ecosystem, record.package, record.version) = (entry.adapter_type, entry.package_name, entry.version);
    record.reason.clone_from(&message);
    ok(json!({ "message": message, "deleted": 1, "reclaimed_bytes": bytes }))
}

fn list_indexes(call: &mut Call) -> Result<Reply> {
    ok(indexes::list(call.app, filter(call)?, call.query("status"), call.paging()?)?)
}

fn refresh_index(call: &mut Call) -> Result<Reply> {
    let entry = indexes::refresh(call.app, call.id()?, call.server_url)?;
    (call.record.ecosystem, call.record.package) = (entry.ecosystem().into(), entry.package);
    ok(json!({ "message": format!("refreshed {}", entry.key), "id": entry.id }))
}

fn clean_up(call: &mut Call) -> Result<Reply> {
    // A misspelt `plan_id` must not start a cleanup with no plan.
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Cleanup {
        plan_id: Option<String>,
    }
    let Cleanup { plan_id } = call.json()?;
    let report = cleanup::run(call.app, plan_id.as_deref())?;
    call.record.reason = report["message"].as_str().unwrap_or_default().into();
    ok(report)
}

fn list_packages(call: &mut Call) -> Result<Reply> {
    ok(packages::list(call.app, filter(call)?, call.query("sort"), call.paging()?)?)
}

fn package(call: &mut Call) -> Result<Reply> {
    ok(packages::detail(call.app, ecosystems::named(call.parameter("type"))?, call.parameter("name"))?)
}

fn remove_package(call: &mut Call) -> Result<Reply> {
    let (ecosystem, name) = (ecosystems::named(call.parameter("type"))?, call.parameter("name").to_owned());
    let (entries, bytes) = packages::remove(call.app, ecosystem, &name)?;
    (call.record.ecosystem, call.record.package) = (ecosystem.about().name.into(), name);
    ok(json!({ "deleted": entries, "reclaimed_bytes": bytes }))
}
