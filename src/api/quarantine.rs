//! Held releases, policy's decisions, approvals, overrides of the malware list, and tamper alerts.

use super::Access::{Read, Write};
use super::{Call, Route, ok, reply};
use crate::clock;
use crate::config::Moment;
use crate::ecosystems;
use crate::http::Reply;
use crate::json::{json, text};
use crate::ops::advisories;
use crate::ops::quarantine::{self, EventFilter};
use crate::policy::ExceptionKind::{self, Approval, Override};
use crate::policy::{Exception, fold};
use crate::problem::{Problem, Result};
use crate::store::Sighting;
use serde::{Deserialize, Serialize};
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
    Route::get("admin/tamper/alerts", Read, alerts),
    Route::post("admin/tamper/alerts/{id}/accept", Write, accept),
    Route::delete("admin/tamper/alerts/{id}", Write, dismiss),
];

const DEFAULT_LIMIT: i64 = 50;
const MAX_LIMIT: i64 = 500;

#[derive(Deserialize)]
struct Grant {
    ecosystem: String,
    #[serde(alias = "package_name")]
    package: String,
    #[serde(default)]
    version: Option<String>,
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize)]
struct Justification {
    #[serde(default)]
    reason: String,
    /// For accepting changed bytes: the ones that were reviewed.
    sha256: Option<String>,
}

/// `limit` and `offset`.
fn window(call: &Call) -> Result<(i64, i64)> {
    let limit = call.query_as("limit")?.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT);
    Ok((limit, call.query_as::<i64>("offset")?.unwrap_or(0).max(0)))
}

/// `{items, total, now}` for the part of a list that the query asks for.
pub(super) fn listing<T: Serialize>(call: &Call, mut items: Vec<T>, name: fn(&T) -> (&str, &str)) -> Result<Reply> {
    retain_wanted(call, &mut items, name)?;
    let (limit, offset) = window(call)?;
    let page: Vec<_> = items.iter().skip(offset as usize).take(limit as usize).collect();
    ok(json!({ "items": page, "total": items.len(), "now": Moment(clock::now()) }))
}

/// Keeps what is of the query's `ecosystem`, and has its `package` as a part of the name.
pub(super) fn retain_wanted<T>(call: &Call, items: &mut Vec<T>, name: fn(&T) -> (&str, &str)) -> Result<()> {
    let wanted = call.query("ecosystem").map(ecosystems::named).transpose()?;
    let part = call.query("package").unwrap_or_default();
    items.retain(|item| {
        let (ecosystem, package) = name(item);
        wanted.is_none_or(|wanted| wanted.about().name == ecosystem)
            && ecosystems::named(ecosystem).is_ok_and(|own| fold(own, package).contains(&fold(own, part)))
    });
    Ok(())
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

fn alerts(call: &mut Call) -> Result<Reply> {
    let describe = |file: &Sighting| {
        let change = file.change.as_ref()?;
        Some(json!({
            "id": file.id,
            "ecosystem": file.ecosystem(),
            "repository": file.repository,
            "key": file.key,
            "package": file.package,
            "version": file.version,
            "first_sha256": file.digest.to_string(),
            "first_upstream": file.upstream,
            "first_seen_at": Moment(file.seen_at),
            "sha256": change.digest.to_string(),
            "upstream": change.upstream,
            "detected_at": Moment(change.seen_at),
        }))
    };
    let items = call.app.store.changed_files()?.iter().filter_map(describe).collect();
    listing(call, items, |item| (text(&item["ecosystem"]), text(&item["package"])))
}

/// The alert that a call is about, and what the caller says of it.
fn read_alert(call: &mut Call) -> Result<(Sighting, Justification)> {
    let (id, said): (_, Justification) = (call.id()?, call.json()?);
    Exception::checked_reason(&said.reason)?;
    let file = call.app.store.changed_files()?.into_iter().find(|file| file.id == id);
    let file = file.ok_or_else(|| Problem::not_found(format_args!("there is no tamper alert {id}")))?;
    let record = &mut call.record;
    (record.ecosystem, record.package, record.version) =
        (file.ecosystem().into(), file.package.clone(), file.version.clone());
    Ok((file, said))
}

fn accept(call: &mut Call) -> Result<Reply> {
    let (file, said) = read_alert(call)?;
    let is_reviewed =
        |digest: String| said.sha256.as_ref().is_none_or(|given| given.trim().eq_ignore_ascii_case(&digest));
    let change = file.change.filter(|change| is_reviewed(change.digest.to_string()));
    let change = change.ok_or(Problem::conflict("the upstream's bytes are not those with this `sha256`"))?;
    call.app.store.withdraw_key(&file.repository, &file.key)?;
    call.app.store.replace_sighting(file.id, change.digest, &change.upstream)?;
    call.record.reason += &format!(", sha256: {}", change.digest);
    ok(json!({ "accepted": true, "key": file.key, "sha256": change.digest.to_string() }))
}

fn dismiss(call: &mut Call) -> Result<Reply> {
    let (file, _) = read_alert(call)?;
    call.app.store.dismiss_change(file.id)?;
    ok(json!({ "dismissed": true, "key": file.key }))
}
