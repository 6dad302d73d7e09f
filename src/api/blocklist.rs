//! The malware list, exposure to it, and advisories on cached packages.

use super::Access::{OnBox, Read, Write};
use super::listing::listing;
use super::{Call, Route, ok, reply};
use crate::ecosystems;
use crate::http::Reply;
use crate::json::json;
use crate::ops::advisories::{self, Choice};
use crate::ops::blocklist::{self, Sync};
use crate::problem::Result;
use serde::Deserialize;
use std::path::PathBuf;

pub const ROUTES: &[Route] = &[
    Route::get("admin/blocklist/status", Read, |call| ok(blocklist::status(call.app)?)),
    Route::post("admin/blocklist/sync", Write, sync),
    Route::post("admin/blocklist/import", OnBox, import),
    Route::get("admin/blocklist/exposure", Read, exposure),
    Route::get("admin/security/vulnerabilities", Read, vulnerabilities),
];

fn sync(call: &mut Call) -> Result<Reply> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Order {
        ecosystems: Vec<String>,
        wait: bool,
    }
    let order: Order = call.json()?;
    let chosen = order.ecosystems.iter().map(|name| ecosystems::named(name)).collect::<Result<_>>()?;
    let sync = Sync::prepare(call.app, chosen)?;
    if order.wait {
        return ok(json!({ "status": "finished", "changed": sync.run(call.app)? }));
    }
    sync.start(call.app)?;
    reply(202, json!({ "status": "started" }))
}

fn import(call: &mut Call) -> Result<Reply> {
    #[derive(Deserialize)]
    struct Archive {
        path: PathBuf,
    }
    let merged = blocklist::import(call.app, &call.json::<Archive>()?.path)?;
    call.record.reason = format!("read: {}, changed: {}", merged.read, merged.changed);
    ok(merged)
}

fn choice<'a>(call: &'a Call) -> Result<Choice<'a>> {
    Ok(Choice(call.ecosystem()?, call.query("package").unwrap_or_default()))
}

fn exposure(call: &mut Call) -> Result<Reply> {
    listing(call, advisories::exposure(call.app, choice(call)?)?, |exposure| {
        (exposure.release.ecosystem, &exposure.release.package)
    })
}

fn vulnerabilities(call: &mut Call) -> Result<Reply> {
    let (paging, mut items) = (call.paging()?, advisories::in_cache(call.app, choice(call)?)?);
    items.retain(|release| {
        call.query("severity").is_none_or(|wanted| wanted.eq_ignore_ascii_case(&release.finding.severity))
    });
    let page: Vec<_> = items.iter().skip(paging.offset() as usize).take(paging.size as usize).collect();
    ok(paging.page_of(page, items.len() as i64))
}
