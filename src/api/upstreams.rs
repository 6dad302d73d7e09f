//! Upstreams.

use super::Access::{Read, Write};
use super::{Call, Route, ok, reply};
use crate::http::Reply;
use crate::json::json;
use crate::ops::upstreams;
use crate::problem::Result;

pub const ROUTES: &[Route] = &[
    Route::get("admin/upstreams", Read, |call| ok(upstreams::list(call.app, !call.caller.can_write())?)),
    Route::post("admin/upstreams", Write, |call| reply(201, upstreams::add(call.app, call.json()?)?)),
    Route::put("admin/upstreams/{id}", Write, |call| ok(upstreams::change(call.app, call.id()?, call.json()?)?)),
    Route::delete("admin/upstreams/{id}", Write, remove),
    Route::post("admin/upstreams/{id}/check", Write, |call| ok(upstreams::check(call.app, call.id()?)?)),
];

fn remove(call: &mut Call) -> Result<Reply> {
    let old = upstreams::remove(call.app, call.id()?, call.query_as("force")?.unwrap_or(false))?;
    (call.record.ecosystem, call.record.reason) = (old.ecosystem().into(), format!("name: {}", old.name));
    ok(json!({ "deleted_id": old.id(), "adapter_type": old.ecosystem() }))
}
