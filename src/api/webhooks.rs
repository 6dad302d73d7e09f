//! Webhooks.

use super::Access::{Read, Write};
use super::{Call, Route, ok, reply};
use crate::http::Reply;
use crate::json::json;
use crate::ops::alerts;
use crate::problem::Result;

pub const ROUTES: &[Route] = &[
    Route::get("admin/webhooks", Read, list),
    Route::post("admin/webhooks", Write, create),
    Route::put("admin/webhooks/{id}", Write, change),
    Route::delete("admin/webhooks/{id}", Write, remove),
    Route::post("admin/webhooks/{id}/test", Write, test),
];

fn list(call: &mut Call) -> Result<Reply> {
    ok(call.app.webhooks.all()?.iter().map(|webhook| webhook.to_json(call.caller.can_write())).collect::<Vec<_>>())
}

fn create(call: &mut Call) -> Result<Reply> {
    let webhook = call.app.webhooks.add(&call.json()?)?;
    alerts::watch(call.app)?;
    reply(201, webhook.to_json(true))
}

fn change(call: &mut Call) -> Result<Reply> {
    call.app.webhooks.update(call.id()?, &call.json()?)?;
    ok(json!({ "status": "updated" }))
}

fn remove(call: &mut Call) -> Result<Reply> {
    call.record.reason = format!("name: {}", call.app.webhooks.remove(call.id()?)?.name);
    ok(json!({ "status": "deleted" }))
}

fn test(call: &mut Call) -> Result<Reply> {
    call.app.webhooks.test(call.id()?)?;
    reply(202, json!({ "status": "queued" }))
}
