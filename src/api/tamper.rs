//! Tamper alerts: files whose bytes have changed, and what an administrator decides about each.

use super::Access::{Read, Write};
use super::listing::listing;
use super::{Call, Route, ok};
use crate::config::Moment;
use crate::http::Reply;
use crate::json::{json, text};
use crate::policy::Exception;
use crate::problem::{Problem, Result};
use crate::store::Sighting;
use serde::Deserialize;

pub const ROUTES: &[Route] = &[
    Route::get("admin/tamper/alerts", Read, alerts),
    Route::post("admin/tamper/alerts/{id}/accept", Write, accept),
    Route::delete("admin/tamper/alerts/{id}", Write, dismiss),
];

/// A misspelt `sha256` must not accept bytes that nobody has reviewed.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Justification {
    #[serde(default)]
    pub reason: String,
    /// For accepting changed bytes: the ones that were reviewed.
    sha256: Option<String>,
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
