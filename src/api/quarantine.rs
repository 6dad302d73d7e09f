//! Held releases, policy's decisions, approvals, and overrides of the malware list.

use super::Access::{Read, Write};
use super::listing::{listing, window};
use super::tamper::Justification;
use super::{Call, Route, ok, reply};
use crate::clock;
use crate::ecosystems;
use crate::http::Reply;
use crate::json::{json, text};
use crate::ops::advisories;
use crate::ops::quarantine::{self, EventFilter};
use crate::policy::Exception;
use crate::policy::ExceptionKind::{self, Approval, Override};
use crate::problem::{Problem, Result};
use serde::Deserialize;
use serde_json::Value;

pub const ROUTES: &[Route] = &[
    Route::get("admin/quarantine/held", Read, held),
    Route::get("admin/quarantine/events", Read, events),
    Route::get("admin/quarantine/approvals", Read, |call| exceptions(call, Approval)),
    Route::post("admin/quarantine/approve", Write, approve),
    Route::delete("admin/quarantine/approvals/{id}", Write, |call| revoke(call, Approval)),
    Route::get("admin/blocklist/overrides", Read, |call| exceptions(call, Override)),
    Route::post("admin/blocklist/overrides", Write, add_override),
    Route::delete("admin/blocklist/overrides/{id}", Write, |call| revoke(call, Override)),
];

/// A misspelt `version` must not let every version through.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Grant {
    ecosystem: String,
    #[serde(alias = "package_name")]
    package: String,
    #[serde(default)]
    version: Option<String>,
    #[serde(default)]
    reason: String,
}

fn held(call: &mut Call) -> Result<Reply> {
    listing(call, quarantine::held(call.app)?, |release| (release.ecosystem, &release.package))
}

fn events(call: &mut Call) -> Result<Reply> {
    let ecosystem = call.query("ecosystem").map(ecosystems::named).transpose()?.map_or("", |own| own.about().name);
    let [action, package] = ["action", "package"].map(|name| call.query(name).unwrap_or_default());
    let (limit, offset) = window(call)?;
    let (items, total) = quarantine::events(call.app, &EventFilter { ecosystem, action, package }, limit, offset)?;
    ok(json!({ "items": items, "total": total }))
}

fn exceptions(call: &mut Call, kind: ExceptionKind) -> Result<Reply> {
    let (book, now) = (call.app.policy.book(), clock::now());
    let in_force = book.exceptions.iter().rev().filter(|exception| exception.kind == kind && now < exception.end());
    listing(call, in_force.map(shown).collect(), |item| (text(&item["ecosystem"]), text(&item["package"])))
}

/// Each kind has its own name for the author.
fn shown(exception: &Exception) -> Value {
    let mut item = json!(exception);
    item[if exception.kind == Approval { "approved_by" } else { "actor_id" }] = json!(exception.created_by);
    item
}

fn read_grant(call: &mut Call, kind: ExceptionKind) -> Result<Exception> {
    let Grant { ecosystem, package, version, reason } = call.json()?;
    let release = (ecosystems::named(&ecosystem)?, &*package, version.as_deref().unwrap_or_default());
    Exception::new(kind, release, &reason, &call.caller.name)
}

fn approve(call: &mut Call) -> Result<Reply> {
    let approval = read_grant(call, Approval)?;
    if call.app.policy.settings().age_rule(&approval.ecosystem).is_none() {
        let message = format_args!("{} has no minimum release age or freeze date to approve past", approval.ecosystem);
        return Err(Problem::new(409, "MINIMUM_RELEASE_AGE_UNAVAILABLE", message));
    }
    ok(shown(&call.app.policy.grant(approval)?))
}

fn add_override(call: &mut Call) -> Result<Reply> {
    let granted = call.app.policy.grant(read_grant(call, Override)?)?;
    let ecosystem = ecosystems::named(&granted.ecosystem)?;
    let matches = match granted.version.as_str() {
        "" => !call.app.policy.advisories.malware_in(&granted.ecosystem, &granted.package)?.is_empty(),
        version => {
            advisories::affecting(call.app, ecosystem, &granted.package, version)?.iter().any(|found| found.is_malware)
        }
    };
    let mut body = shown(&granted);
    body["matches_blocklist"] = matches.into();
    reply(201, body)
}

fn revoke(call: &mut Call, kind: ExceptionKind) -> Result<Reply> {
    let reason = Exception::checked_reason(&call.json::<Justification>()?.reason)?;
    let Exception { ecosystem, package, version, .. } = call.app.policy.revoke(kind, call.id()?)?;
    let body = json!({
        "revoked": true,
        "ecosystem": ecosystem,
        "package": package,
        "version": version,
        "revoked_by": call.caller.name,
        "reason": reason,
    });
    (call.record.ecosystem, call.record.package, call.record.version) = (ecosystem, package, version);
    ok(body)
}
