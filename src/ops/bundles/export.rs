//! Writes what is held, or a part of it, as a bundle.
//!
//! The manifest always lists every chosen entry. Only blobs are left out for being in an earlier bundle, so each
//! manifest can stand for all that came before it.

use super::{check_room, keys, malware, with_parts};
use crate::bundle::{self, Earlier, Manifest, ManifestWriter, PartsWriter, Record, Totals};
use crate::database::Sql;
use crate::digest::Digest;
use crate::json::json;
use crate::ops::App;
use crate::problem::{Context, Problem, Result};
use crate::store::{Entry, Layout, Staging};
use crate::{clock, ecosystems};
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::Value;
use std::collections::HashSet;
use std::fs::File;
use std::path::PathBuf;

/// A tar member's header, and the most padding that it can have.
const MEMBER_OVERHEAD: u64 = 1024;

#[derive(Deserialize)]
pub struct Export {
    out: PathBuf,
    since: Option<PathBuf>,
    split: Option<u64>,
    /// Separated by commas; all, if there are none.
    ecosystems: String,
    /// A slug.
    project: Option<String>,
}

/// `only` narrows the choice to the entries of these ids.
pub fn export(app: &App, request: &Export, only: Option<HashSet<i64>>) -> Result<Value> {
    write(app, request, only.as_ref()).context(format_args!("cannot export to {}", request.out.display()))
}

fn write(app: &App, request: &Export, only: Option<&HashSet<i64>>) -> Result<Value> {
    if request.out.exists() && !request.out.is_file() {
        return Err(Problem::bad_request("it is not a plain file"));
    }
    let (staging, key) = (app.store.staging()?, keys::own(app)?);
    let (manifest, totals) = list(app, request, only, &staging)?;
    let mut parts = PartsWriter::new(&request.out, request.split);
    check_room(parts.directory(), manifest.blob.size + totals.bytes + (totals.files + 4) * MEMBER_OVERHEAD)?;
    bundle::write(&mut parts, &key, &manifest, |blob| {
        File::open(app.store.blobs.path(blob.digest)).or_else(|_| File::open(staging.path(blob.digest)))
    })?;
    Ok(json!({
        "id": manifest.id(),
        "fingerprint": key.public().fingerprint(),
        "since": manifest.head.since.as_ref().map(|earlier| &earlier.id),
        "entries": totals.entries,
        "files": totals.files,
        "bytes": totals.bytes,
        "parts": parts.finish()?,
    }))
}

fn list(app: &App, request: &Export, only: Option<&HashSet<i64>>, staging: &Staging) -> Result<(Manifest, Totals)> {
    let sent = Sent::new(staging)?;
    let since = request.since.as_ref().map(|path| {
        let read = || {
            let earlier = with_parts(path, |parts| bundle::manifest_in(parts, staging.directory()))?;
            earlier.each(|record| record.blob().map_or(Ok(()), |blob| sent.add(blob.digest).map(drop)))?;
            Result::<_>::Ok(Earlier { id: earlier.id(), created_at: earlier.head.created_at })
        };
        read().context(format_args!("cannot read {}", path.display()))
    });
    let layouts = layouts(app, &request.ecosystems)?;
    let names: HashSet<_> = layouts.iter().map(|layout| layout.name.clone()).collect();
    let usage = request.project.as_ref().map(|slug| Usage::of(app, slug)).transpose()?;
    let is_chosen = |entry: &Entry| {
        names.contains(&entry.repository)
            && only.is_none_or(|ids| ids.contains(&entry.id))
            && usage.as_ref().is_none_or(|usage| usage.needs(entry))
    };

    let file = tempfile::tempfile_in(staging.directory())?;
    let mut manifest = ManifestWriter::new(file, clock::now(), since.transpose()?, layouts)?;
    app.store.each_entry(is_chosen, |entry, fact| {
        let is_carried = entry.blob.map_or(Ok(false), |blob| sent.add(blob.digest))?;
        manifest.add(Record::Entry { entry: entry.into(), fact: fact.map(Box::new), is_carried })
    })?;
    malware::stage(app, staging, |blob| manifest.add(Record::Malware { blob, is_carried: sent.add(blob.digest)? }))?;
    let totals = manifest.totals;
    Ok((manifest.finish()?, totals))
}

fn layouts(app: &App, chosen: &str) -> Result<Vec<Layout>> {
    let chosen = ecosystems::listed(chosen)?;
    let mut layouts = Vec::new();
    for repository in app.engine.repositories().all() {
        let is_chosen = chosen.iter().any(|chosen| chosen.about().name == repository.ecosystem.about().name);
        if is_chosen && app.store.has_entries(&repository.name)? {
            // A registry is also served under its host, which may be an IPv6 address.
            let mounts = repository.mounts.iter().filter(|mount| crate::config::check_path(mount).is_ok());
            let (name, mounts) = (repository.name.clone(), mounts.cloned().collect());
            layouts.push(Layout { name, mounts, simple_path: repository.place.simple_path.clone() });
        }
    }
    Ok(layouts)
}

/// The releases that a project has fetched, each as ecosystem, package and version.
struct Usage(HashSet<[String; 3]>);

impl Usage {
    fn of(app: &App, slug: &str) -> Result<Self> {
        let project = app.projects.at(slug.trim())?;
        app.write_activity()?;
        let query = "SELECT ecosystem, package, version FROM project_releases WHERE project = ?";
        let fetched = app.activity.database.read(|sql| sql.rows(query, [project], |row| row.try_into()))?;
        // A release also needs what is about its package as a whole, and about no package.
        let with_indexes = |(ecosystem, package, version): (String, String, String)| {
            [[package.clone(), version], [package, String::new()], Default::default()]
                .map(|[package, version]| [ecosystem.clone(), package, version])
        };
        Ok(Self(fetched.into_iter().flat_map(with_indexes).collect()))
    }

    fn needs(&self, entry: &Entry) -> bool {
        self.0.contains(&[entry.ecosystem().into(), entry.package.clone(), entry.version.clone()])
    }
}

/// The blobs that the other side has, or will have by this point. On disk, since there can be millions.
struct Sent(Connection);

impl Sent {
    fn new(staging: &Staging) -> Result<Self> {
        let sql = Connection::open(staging.directory().join("sent.db"))?;
        sql.execute_batch(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -8192;
             BEGIN; CREATE TABLE sent (digest BLOB PRIMARY KEY) WITHOUT ROWID",
        )?;
        Ok(Self(sql))
    }

    /// False when it was there already.
    fn add(&self, digest: Digest) -> Result<bool> {
        Ok(self.0.run("INSERT OR IGNORE INTO sent VALUES (?)", [digest])? == 1)
    }
}
