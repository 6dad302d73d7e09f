//! Bundles, the wanted list and the check of the store. Routes that name a file are for commands on the box only.

use super::Access::{OnBox, Read, Write};
use super::{Call, Route, ok, warmup::MAX_BODY};
use crate::clock;
use crate::http::Reply;
use crate::json::json;
use crate::ops::bundles::{self, Export, keys};
use crate::ops::warmup::{self, wanted};
use crate::problem::Result;
use crate::store::Wanted;
use serde::Deserialize;
use serde_json::Value;
use std::path::PathBuf;

pub const ROUTES: &[Route] = &[
    Route::post("admin/bundles/export", OnBox, export),
    Route::post("admin/bundles/verify", OnBox, verify),
    Route::post("admin/bundles/import", OnBox, import),
    Route::get("admin/bundles/imports", Read, |call| ok(json!({ "items": bundles::imports(call.app)? }))),
    Route::get("admin/bundles/keys", Read, |call| ok(keys::list(call.app)?)),
    Route::delete("admin/bundles/keys/{fingerprint}", Write, distrust),
    Route::get("admin/wanted", Read, list_wanted),
    Route::get("admin/wanted/export", Read, export_wanted),
    Route::delete("admin/wanted", Write, |call| ok(json!({ "deleted": call.app.store.clear_wanted()? }))),
    Route::post("admin/cache/verify", OnBox, |call| {
        ok(call.app.store.inspect(call.query_as("repair")?.unwrap_or(false))?)
    }),
];

#[derive(Deserialize)]
struct Order {
    bundle: Export,
    /// Only what installs from these lockfiles need.
    needs: Option<warmup::Request>,
}

fn export(call: &mut Call) -> Result<Reply> {
    let Order { bundle, needs } = call.json_within(MAX_BODY)?;
    let needed = needs.map(|needs| warmup::entries_for(call.app, needs)).transpose()?;
    let report = bundles::export(call.app, &bundle, needed)?;
    audited(call, report)
}

fn verify(call: &mut Call) -> Result<Reply> {
    #[derive(Deserialize)]
    struct Named {
        file: PathBuf,
    }
    let report = bundles::verify(call.app, &call.json::<Named>()?.file)?;
    audited(call, report)
}

fn import(call: &mut Call) -> Result<Reply> {
    let report = bundles::import(call.app, &call.json()?)?;
    audited(call, report)
}

fn audited(call: &mut Call, report: Value) -> Result<Reply> {
    let [id, key] = ["id", "fingerprint"].map(|field| report[field].as_str().unwrap_or_default());
    call.record.reason = format!("bundle: {id}, key: {key}");
    ok(report)
}

fn distrust(call: &mut Call) -> Result<Reply> {
    keys::distrust(call.app, call.parameter("fingerprint"))?;
    ok(json!({ "message": "bundles signed by that key are no longer accepted" }))
}

fn list_wanted(call: &mut Call) -> Result<Reply> {
    let (wanted, paging) = (call.app.store.wanted()?, call.paging()?);
    let describe = |wanted: &Wanted| {
        json!({
            "ecosystem": wanted.repository.split('/').next(),
            "repository": wanted.repository,
            "key": wanted.key,
            "package": wanted.package,
            "version": wanted.version,
            "requests": wanted.requests,
            "first_at": clock::rfc3339(wanted.first_at),
            "last_at": clock::rfc3339(wanted.last_at),
        })
    };
    let items: Vec<_> = wanted.iter().skip(paging.offset() as usize).take(paging.size as usize).map(describe).collect();
    let mut page = paging.page_of(items, wanted.len() as i64);
    page["offline"] = call.app.config.get().server.offline.into();
    ok(page)
}

fn export_wanted(call: &mut Call) -> Result<Reply> {
    let reply = Reply::text(200, wanted::write(&call.app.store.wanted()?));
    Ok(reply.header("Content-Disposition", "attachment; filename=\"wanted.txt\""))
}
