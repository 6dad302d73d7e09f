//! One package's list of versions.
//!
//! In a minified list an entry holds only what differs from the one before, so dropping an entry would take fields
//! from those that follow. The list is expanded, filtered, and minified again.

use crate::clock::parse_time;
use crate::digest::{Algorithm, Checksum, Digest};
use crate::ecosystems::json::{Joined, Object};
use crate::ecosystems::{Document, Release, View, is_segment};
use crate::http::encode_path;
use crate::json::from_text;
use crate::problem::{Problem, Result};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use std::io::Write;

const MINIFIED: &str = "composer/2.0";
const UNSET: &str = "__unset";

type Entry = Map<String, Value>;

pub fn scan(package: &str, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
    each_entry(&parse(&document.small_text()?)?, package, |entry| {
        release(package, entry, document).into_iter().for_each(&mut *found);
        Ok(())
    })
}

pub fn render(package: &str, document: &Document, view: &dyn View, out: &mut dyn Write) -> Result<()> {
    let text = document.small_text()?;
    let fields = parse(&text)?;
    let mut top = Joined::open(out, b"{")?;
    top.put("minified", MINIFIED)?;
    let mut packages = Joined::open(top.member("packages")?, b"{")?;
    let mut versions = Joined::open(packages.member(package)?, b"[")?;
    let mut previous = Entry::new();
    each_entry(&fields, package, |entry| {
        let Some(release) = release(package, entry, document).filter(|release| view.offers(release)) else {
            return Ok(());
        };
        let entry = for_clients(entry.clone(), &release, view.base());
        write!(versions.item()?, "{}", difference(&previous, &entry))?;
        previous = entry;
        Ok(())
    })?;
    versions.close(b"]")?;
    packages.close(b"}")?;
    for (name, value) in fields.fields().filter(|(name, _)| !matches!(*name, "minified" | "packages")) {
        top.member(name)?.write_all(value.as_bytes())?;
    }
    Ok(top.close(b"}")?)
}

/// `v1.2.0` and `1.2.0` are one version.
pub fn plain_version(version: &str) -> &str {
    version.strip_prefix(['v', 'V']).filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit())).unwrap_or(version)
}

fn parse(text: &str) -> Result<Object<'_>> {
    let fields = Object::parse(text).filter(|fields| fields.raw("packages").is_some());
    fields.ok_or(Problem::malformed("not a Composer package's metadata"))
}

/// Calls `visit` with each entry, expanded.
fn each_entry(fields: &Object, package: &str, mut visit: impl FnMut(&Entry) -> Result<()>) -> Result<()> {
    let is_minified = fields.get("minified") == Some(MINIFIED);
    let packages: Object = fields.get("packages").unwrap_or_default();
    let list = packages.fields().find(|(name, _)| name.eq_ignore_ascii_case(package)).map_or("", |(_, list)| list);
    // Some servers key the entries by version.
    let keyed = Object::parse(list).unwrap_or_default();
    let listed: Vec<&RawValue> = from_text(list).unwrap_or_default();
    let mut entry = Entry::new();
    for text in listed.iter().map(|raw| raw.get()).chain(keyed.fields().map(|(_, text)| text)) {
        let Ok(changes) = from_text::<Entry>(text) else { continue };
        if !is_minified {
            entry.clear();
        }
        entry.extend(changes);
        entry.retain(|_, value| value != UNSET);
        visit(&entry)?;
    }
    Ok(())
}

fn difference(previous: &Entry, entry: &Entry) -> Value {
    let changed = entry.iter().filter(|(name, value)| previous.get(*name) != Some(value));
    let gone = previous.keys().filter(|name| !entry.contains_key(*name));
    changed.map(|(name, value)| (name, value.clone())).chain(gone.map(|name| (name, UNSET.into()))).collect()
}

/// An entry with no archive, such as a metapackage's, is a release with no link.
fn release(package: &str, entry: &Entry, document: &Document) -> Option<Release> {
    let text = |name| entry.get(name)?.as_str();
    let dist = |name| entry.get("dist")?.get(name)?.as_str().filter(|text| !text.is_empty());
    let version = Some(plain_version(text("version")?)).filter(|version| version.split('/').all(is_segment))?;
    let reference = match dist("reference").or(dist("shasum")).or(dist("url")) {
        Some(reference) if is_segment(reference) => reference.into(),
        other => format!("{:.16}", Digest::of(other.unwrap_or_default()).to_string()),
    };
    let kind = dist("type").filter(|kind| is_segment(kind)).unwrap_or("zip");
    Some(Release {
        link: dist("url").and_then(|url| document.target(url)),
        checksum: dist("shasum").and_then(|hex| Checksum::from_hex(Algorithm::Sha1, hex)),
        // `time` is the author's own claim.
        published: text("published-time").or(text("time")).and_then(parse_time),
        ..Release::new(format!("dists/{package}/{version}/{reference}.{kind}"), package, version)
    })
}

fn for_clients(mut entry: Entry, release: &Release, base: &str) -> Entry {
    entry.shift_remove("notification-url");
    if let (Some(Value::Object(dist)), Some(_)) = (entry.get_mut("dist"), &release.link) {
        // Given a relative URL, or refused a download, Composer clones `source` instead.
        dist.insert("url".into(), format!("{base}/{}", encode_path(&release.key)).into());
        dist.shift_remove("mirrors");
        entry.shift_remove("source");
    }
    entry
}
