//! Checks a bundle to its last byte, and only then merges it with what is held.
//!
//! The merge is many short transactions, each of which leaves a sound store, so an import that is interrupted can
//! simply be run again. It counts as done once everything is on the disk.

use super::{check_room, keys, malware, with_parts};
use crate::activity::AuditRecord;
use crate::bundle::{self, Manifest, PublicKey, Reader, Record, Totals};
use crate::config::Mode;
use crate::database::Sql;
use crate::json::json;
use crate::ops::{App, upstreams};
use crate::policy::Objection;
use crate::problem::{Context, Problem, Result};
use crate::store::{Blob, Entry, Layout, MergeRules, Merged, Staging, Store};
use crate::sync::{Lock, pipeline};
use crate::{clock, ecosystems};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const ENTRIES_PER_TRANSACTION: usize = 4096;
/// Creating a file of this size takes as long as reading and checking it, so the two are done side by side.
const SMALL_FILE: u64 = 64 * 1024;
const SMALL_FILES_PER_BATCH: usize = 32;
/// Allows for a clock that is set to local time.
const MAX_CLOCK_SKEW: i64 = clock::DAY;
const MAX_NAMED: usize = 100;
/// What a file takes besides its bytes, at most.
const DISK_BLOCK: u64 = 4096;

static ONE_AT_A_TIME: Lock<()> = Lock::new(());

#[derive(Deserialize)]
pub struct Import {
    file: PathBuf,
    /// Remember the bundle's key.
    trust: bool,
    pin: bool,
}

/// A bundle that has been read to its end, and whose blobs are staged.
struct Checked {
    manifest: Manifest,
    key: PublicKey,
    totals: Totals,
    malware: Vec<Blob>,
}

#[derive(Default, Serialize)]
struct Tally {
    added: u64,
    updated: u64,
    kept: u64,
    lacking: u64,
    conflicts: u64,
    /// Records of the malware list that changed.
    advisories: u64,
    /// The first few.
    conflicting: Vec<String>,
}

/// Changes nothing.
pub fn verify(app: &App, file: &Path) -> Result<Value> {
    let staging = app.store.staging()?;
    let check = |reader: &mut Reader| {
        let (manifest, mut totals) = (reader.manifest(staging.directory())?, Totals::default());
        manifest.each(|record| {
            totals.count(&record);
            record.carried().map_or(Ok(()), |blob| reader.blob(blob, &mut io::sink()))
        })?;
        describe(app, &manifest, &reader.seal.key, totals)
    };
    with_parts(file, |parts| bundle::read(parts, check)).context(format_args!("{} is not sound", file.display()))
}

pub fn import(app: &App, request: &Import) -> Result<Value> {
    let (_turn, staging) = (ONE_AT_A_TIME.lock(), app.store.staging()?);
    let staged = with_parts(&request.file, |parts| bundle::read(parts, |reader| stage(app, request, reader, &staging)));
    let Checked { manifest, key, totals, malware } =
        staged.context(format_args!("nothing was imported from {}", request.file.display()))?;
    let finish = || {
        staging.sync()?;
        if request.trust {
            keys::trust(app, &key)?;
        }
        let tally = merge(app, &manifest, &malware, &staging, request.pin)?;
        staging.sync()?;
        record(app, &manifest, &key, totals).map(|()| tally)
    };
    let tally = finish().context(format_args!("{} was not imported in full; run it again", request.file.display()))?;
    let mut report = describe(app, &manifest, &key, totals)?;
    report["merged"] = json!(tally);
    Ok(report)
}

fn stage(app: &App, request: &Import, reader: &mut Reader, staging: &Staging) -> Result<Checked> {
    let key = reader.seal.key.clone();
    if !request.trust && !keys::is_trusted(app, &key)? {
        let message = format!(
            "it is signed by the unknown key {}. If `depsilo bundle keys` prints that fingerprint on the exporting \
             box, import it with --trust",
            key.fingerprint()
        );
        return Err(Problem::new(403, "UNTRUSTED_KEY", message));
    }
    let manifest = reader.manifest(staging.directory())?;
    check_date(&manifest)?;
    check_layouts(&manifest)?;
    // The catalogue grows by about the manifest's size, and its journal may too.
    let (mut totals, mut needed) = (Totals::default(), 2 * manifest.blob.size);
    let mut malware = Vec::new();
    manifest.each(|record| {
        totals.count(&record);
        malware.extend(record.carried().filter(|_| matches!(record, Record::Malware { .. })));
        let new = record.carried().filter(|blob| !app.store.blobs.path(blob.digest).exists());
        needed = needed.saturating_add(new.map_or(0, |blob| blob.size + DISK_BLOCK));
        Ok(())
    })?;
    check_room(app.store.blobs.root(), needed)?;
    staging.while_writing_out(&mut || stage_blobs(app, &manifest, reader, staging))?;
    Ok(Checked { manifest, key, totals, malware })
}

fn stage_blobs(app: &App, manifest: &Manifest, reader: &mut Reader, staging: &Staging) -> Result<()> {
    let read = |write_later: &mut dyn FnMut(_) -> Result<()>| {
        manifest.each(|record| match record.carried() {
            Some(blob) if matches!(record, Record::Malware { .. }) => {
                staging.stage(blob, &mut |file| reader.blob(blob, file)).and_then(|()| malware::check(staging, blob))
            }
            Some(blob) if app.store.blobs.is_sound(blob) => reader.blob(blob, &mut io::sink()),
            Some(blob) if blob.size > SMALL_FILE => staging.stage(blob, &mut |file| reader.blob(blob, file)),
            Some(blob) => {
                let mut bytes = Vec::with_capacity(blob.size as usize);
                reader.blob(blob, &mut bytes).and_then(|()| write_later((blob, bytes)))
            }
            None => Ok(()),
        })
    };
    let write = |(blob, bytes): (Blob, Vec<u8>)| staging.stage(blob, &mut |file| Ok(file.write_all(&bytes)?));
    pipeline(SMALL_FILES_PER_BATCH, read, |files| files.into_iter().try_for_each(write))
}

/// What a bundle from the future holds would count as newer than all that is exported until then.
fn check_date(manifest: &Manifest) -> Result<()> {
    let (made, now) = (manifest.head.created_at, clock::now());
    if made > now + MAX_CLOCK_SKEW {
        let [made, now] = [made, now].map(clock::rfc3339);
        return Err(Problem::conflict(format_args!(
            "it is dated {made}, but this box's clock says {now}. Set this clock, or set the other box's and export again"
        )));
    }
    Ok(())
}

/// A bundle must not take the paths of one ecosystem for another.
fn check_layouts(manifest: &Manifest) -> Result<()> {
    for Layout { name, mounts, .. } in &manifest.head.repositories {
        let own =
            ecosystems::named(name.split('/').next().unwrap_or_default()).context("this Depsilo cannot serve it")?;
        let foreign =
            ecosystems::ALL.iter().map(|other| other.about().prefix).filter(|prefix| *prefix != own.about().prefix);
        if let Some(mount) =
            mounts.iter().find(|mount| foreign.clone().any(|prefix| mount.split('/').next() == Some(prefix)))
        {
            return Err(Problem::conflict(format_args!("it puts {name} at /{mount}, which is another ecosystem's")));
        }
    }
    Ok(())
}

fn merge(app: &App, manifest: &Manifest, malware: &[Blob], staging: &Staging, pins: bool) -> Result<Tally> {
    let superseding = "SELECT 1 FROM imports WHERE id = ?1 OR since = ?1 OR created_at > ?2";
    let superseding =
        app.store.catalogue.read(|sql| sql.value::<i64>(superseding, (manifest.id(), manifest.head.created_at)))?;
    let detection = app.policy.settings().given.tamper_detection;
    let on_tamper = detection.enabled.then_some(detection.mode);
    let rules = MergeRules { wins_ties: superseding.is_none(), pins, on_tamper };
    app.store.put_layouts(&manifest.head.repositories, manifest.head.created_at)?;
    upstreams::apply(app)?;

    // The list comes first, so that no file is served in the moment before the record that condemns it.
    let advisories = malware::merge(app, staging, malware)?;
    let mut tally = Tally { advisories, ..Tally::default() };
    let read = |give: &mut dyn FnMut(_) -> Result<()>| {
        manifest.each(|record| match record {
            Record::Entry { entry, fact, .. } => give((*entry, fact.map(|fact| *fact))),
            Record::Malware { .. } => Ok(()),
        })
    };
    pipeline(ENTRIES_PER_TRANSACTION, read, |mut batch| {
        for (outcome, (entry, _)) in staging.merge(&mut batch, rules)?.into_iter().zip(batch) {
            tally.count(outcome, &entry);
            if outcome == Merged::Conflict {
                audit_conflict(app, &entry)?;
            }
        }
        Ok(())
    })?;
    Ok(tally)
}

fn audit_conflict(app: &App, entry: &Entry) -> Result<()> {
    let Some((first, blob)) = app.store.sighting(&entry.repository, &entry.key)?.zip(entry.blob) else { return Ok(()) };
    app.activity.audit_decision(AuditRecord {
        action: Objection::tamper(&first, blob.digest, Mode::Block).audit_action().into(),
        ecosystem: entry.ecosystem().into(),
        package: entry.package.clone(),
        version: entry.version.clone(),
        reason: format!(
            "a bundle has sha256 {} for {}, which was first seen as {}",
            blob.digest, entry.key, first.digest
        ),
        client: None,
    });
    Ok(())
}

impl Tally {
    fn count(&mut self, outcome: Merged, entry: &Entry) {
        *match outcome {
            Merged::Added => &mut self.added,
            Merged::Updated => &mut self.updated,
            Merged::Kept => &mut self.kept,
            Merged::Lacking => &mut self.lacking,
            Merged::Conflict => &mut self.conflicts,
        } += 1;
        if outcome == Merged::Conflict && self.conflicting.len() < MAX_NAMED {
            self.conflicting.push(format!("{} {}", entry.repository, entry.key));
        }
    }
}

fn record(app: &App, manifest: &Manifest, key: &PublicKey, totals: Totals) -> Result<()> {
    let (head, [entries, files, bytes]) =
        (&manifest.head, [totals.entries, totals.files, totals.bytes].map(|n| n as i64));
    let since = head.since.as_ref().map(|earlier| &earlier.id);
    app.store.catalogue.write_synced(|sql| {
        Store::drop_held_from_wanted(sql)?;
        let row = (manifest.id(), key.fingerprint(), since, head.created_at, clock::now(), entries, files, bytes);
        sql.run("INSERT OR REPLACE INTO imports VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row).map(drop)
    })
}

fn describe(app: &App, manifest: &Manifest, key: &PublicKey, totals: Totals) -> Result<Value> {
    let since = manifest.head.since.as_ref().map(|earlier| {
        let query = "SELECT 1 FROM imports WHERE id = ?";
        let is_imported = app.store.catalogue.read(|sql| sql.value::<i64>(query, [&earlier.id]))?.is_some();
        let created_at = clock::rfc3339(earlier.created_at);
        Result::<_>::Ok(json!({ "id": earlier.id, "created_at": created_at, "imported": is_imported }))
    });
    Ok(json!({
        "id": manifest.id(),
        "created_at": clock::rfc3339(manifest.head.created_at),
        "fingerprint": key.fingerprint(),
        "trusted": keys::is_trusted(app, key)?,
        "since": since.transpose()?,
        "entries": totals.entries,
        "files": totals.files,
        "bytes": totals.bytes,
    }))
}
