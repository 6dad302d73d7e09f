//! Warmup jobs, and pins.

use super::Access::{Read, Write};
use super::{Call, Route, ok, reply};
use crate::ecosystems;
use crate::http::Reply;
use crate::json::json;
use crate::ops::warmup::jobs::{self, Job};
use crate::problem::{Problem, Result};
use crate::sync::Lock;
use serde::Deserialize;
use std::sync::Arc;

/// For a body with lockfiles in it.
pub(super) const MAX_BODY: u64 = 32 << 20;

pub const ROUTES: &[Route] = &[
    Route::get("admin/cache/warmup", Read, |call| ok(json!({ "items": jobs::list(call.app)? }))),
    Route::post("admin/cache/warmup", Write, start),
    Route::get("admin/cache/warmup/{id}", Read, show),
    Route::delete("admin/cache/warmup/{id}", Write, |call| reply(202, own_job(call)?.lock().cancel())),
    Route::post("admin/cache/warmup/{id}/retry", Write, |call| {
        reply(202, jobs::retry(call.app, &*own_job(call)?, call.caller.user)?)
    }),
    Route::post("admin/cache/pin", Write, |call| pin(call, true)),
    Route::post("admin/cache/unpin", Write, |call| pin(call, false)),
];

fn start(call: &mut Call) -> Result<Reply> {
    let started = jobs::start(call.app, call.json_within(MAX_BODY)?, call.caller.user)?;
    call.record.reason = format!("packages: {}", started["packages"]);
    reply(202, started)
}

fn show(call: &mut Call) -> Result<Reply> {
    let job = jobs::find(call.app, call.parameter("id"))?;
    let job = job.lock();
    ok(if call.query_as("items")? == Some(false) { job.summary() } else { job.report() })
}

/// Anyone may look at a job, as at the cache that it fills, but one user does not steer another's.
fn own_job(call: &Call) -> Result<Arc<Lock<Job>>> {
    let job = jobs::find(call.app, call.parameter("id"))?;
    let is_anothers = job.lock().owner.zip(call.caller.user).is_some_and(|(owner, caller)| owner != caller);
    if is_anothers { Err(Problem::new(403, "FORBIDDEN", "this job is another user's")) } else { Ok(job) }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Choice {
    ids: Option<Vec<i64>>,
    ecosystem: Option<String>,
    package: Option<String>,
    version: Option<String>,
}

fn pin(call: &mut Call, is_pinned: bool) -> Result<Reply> {
    let store = &call.app.store;
    let entries = match call.json()? {
        Choice { ids: Some(ids), ecosystem: None, package: None, version: None } => {
            store.pin_entries(&ids, is_pinned)?
        }
        Choice { ids: None, ecosystem: Some(ecosystem), package: Some(package), version }
            if !package.trim().is_empty() =>
        {
            let adapter = ecosystems::named(&ecosystem)?;
            let version = version.as_deref().map(str::trim).filter(|version| !version.is_empty());
            store.pin_package(adapter.about().name, &adapter.normalize(package.trim()), version, is_pinned)?
        }
        _ => return Err(Problem::bad_request("give either `ids`, or `ecosystem` and `package` and perhaps `version`")),
    };
    if entries == 0 {
        return Err(Problem::not_found("nothing of that is held"));
    }
    ok(json!({ "pinned": is_pinned, "entries": entries }))
}
