//! Registrations: an index of pages, each of leaves, each about one version.
//!
//! An upstream leaves long lists' pages out of the index, and names their addresses. Clients get every page inside the
//! index, since only a page's leaves tell its bounds once some are hidden.

use super::services::REGISTRATION;
use super::{json_index, normal_version, url};
use crate::clock::{Time, parse_time};
use crate::ecosystems::json::{Joined, Object};
use crate::ecosystems::{Document, Release, Resource, Sources, View, is_segment};
use crate::json::{from_text, json};
use crate::problem::{IfFound, Problem, Result};
use crate::upstream::Target;
use crate::version::Order;
use serde_json::Value;
use serde_json::value::RawValue;
use std::collections::HashMap;
use std::io::Write;

/// Fields that name the upstream, and that clients can do without.
const ADDRESSES: [&str; 6] = ["@id", "@context", "registration", "packageContent", "iconUrl", "readmeUrl"];

pub fn index(id: &str) -> Resource {
    json_index(format!("{REGISTRATION}{id}/index.json")).of(id, "")
}

pub fn page(id: &str, lower: &str, upper: &str) -> Resource {
    json_index(format!("{REGISTRATION}{id}/page/{lower}/{upper}.json")).of(id, "")
}

pub fn leaf_key(release: &Release) -> String {
    format!("{REGISTRATION}{}/{}.json", release.package, release.version)
}

pub fn page_target(id: &str, key: &str, sources: &dyn Sources) -> Result<Option<Target>> {
    let index = sources.read(&index(id))?;
    let text = index.small_text()?;
    let page = items(&text)?.into_iter().find(|page| apart(id, page).is_some_and(|page| page.key == key));
    Ok(page.and_then(|page| index.target(&page.text("@id")?)))
}

/// Reads an index or a page.
pub fn scan(id: &str, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
    for item in items(&document.small_text()?)? {
        let leaves = inner(&item).unwrap_or_else(|| vec![item.clone()]);
        leaves.iter().filter_map(|leaf| release(id, leaf)).for_each(&mut *found);
    }
    Ok(())
}

/// Publish times by version: of all, or of those on the page of `near`.
pub fn dates(id: &str, near: Option<&str>, sources: &dyn Sources) -> Result<HashMap<String, Time>> {
    let mut dates = HashMap::new();
    if let Some(index) = sources.read(&index(id)).if_found()? {
        each_page(id, &index, near, sources, |leaves| {
            let releases = leaves.iter().filter_map(|leaf| release(id, leaf));
            dates.extend(releases.filter_map(|release| Some((release.version, release.published?))));
            Ok(())
        })?;
    }
    Ok(dates)
}

pub fn render(id: &str, document: &Document, view: &dyn View, out: &mut dyn Write) -> Result<()> {
    let mut top = Joined::open(out, b"{")?;
    top.put("@id", url(view.base(), &index(id).key))?;
    let (mut pages, mut count) = (Joined::open(top.member("items")?, b"[")?, 0);
    each_page(id, document, None, view, |leaves| {
        if let Some(page) = page_for_clients(id, leaves, view) {
            count += 1;
            write!(pages.item()?, "{page}")?;
        }
        Ok(())
    })?;
    pages.close(b"]")?;
    top.put("count", count)?;
    Ok(top.close(b"}")?)
}

pub fn render_page(id: &str, document: &Document, view: &dyn View, out: &mut dyn Write) -> Result<()> {
    let page = page_for_clients(id, &items(&document.small_text()?)?, view);
    Ok(write!(out, "{}", page.unwrap_or(json!({ "count": 0, "items": [] })))?)
}

/// The document of one version, made from its place in the index.
pub fn leaf(id: &str, version: &str, index: &Document, view: &dyn View) -> Result<Value> {
    let mut found = None;
    each_page(id, index, Some(version), view, |leaves| {
        let wanted = leaves.iter().find(|leaf| release(id, leaf).is_some_and(|release| release.version == version));
        found = found.take().or(wanted.and_then(|leaf| leaf_for_clients(id, leaf, view)));
        Ok(())
    })?;
    let (_, mut leaf) = found.ok_or_else(|| Problem::not_found(format_args!("{id} has no version {version}")))?;
    let entry = leaf["catalogEntry"].take();
    (leaf["listed"], leaf["published"]) = ((entry["listed"] != false).into(), entry["published"].clone());
    leaf["catalogEntry"] = leaf["@id"].clone();
    Ok(leaf)
}

pub fn drop_addresses(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| !ADDRESSES.contains(&name.as_str()));
            fields.values_mut().for_each(drop_addresses);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_addresses),
        _ => {}
    }
}

fn items(text: &str) -> Result<Vec<Object<'_>>> {
    #[derive(serde::Deserialize)]
    struct Listing<'a> {
        #[serde(borrow)]
        items: Vec<&'a RawValue>,
    }
    let listing: Listing = from_text(text).map_err(|_| Problem::malformed("not a package's registration"))?;
    Ok(listing.items.into_iter().filter_map(|item| Object::parse(item.get())).collect())
}

/// A page's leaves, where it stands inside the index.
fn inner<'a>(page: &'a Object) -> Option<Vec<Object<'a>>> {
    Some(page.get::<Vec<&RawValue>>("items")?.into_iter().filter_map(|leaf| Object::parse(leaf.get())).collect())
}

/// A page that is a document of its own.
fn apart(id: &str, listed: &Object) -> Option<Resource> {
    let bound = |name| listed.text(name).map(|version| normal_version(&version)).filter(|version| is_segment(version));
    listed.raw("items").is_none_or(|items| items == "null").then_some(page(id, &bound("lower")?, &bound("upper")?))
}

/// Calls `visit` with the leaves of each page, or of those whose bounds allow for `near`.
fn each_page(
    id: &str,
    index: &Document,
    near: Option<&str>,
    sources: &dyn Sources,
    mut visit: impl FnMut(&[Object]) -> Result<()>,
) -> Result<()> {
    let text = index.small_text()?;
    let mut pages = items(&text)?;
    pages.retain(|page| {
        let against = |bound| Order::NuGet.compare(near?, &page.text(bound)?);
        against("lower").is_none_or(|order| order.is_ge()) && against("upper").is_none_or(|order| order.is_le())
    });
    sources.prefetch(pages.iter().filter_map(|page| apart(id, page)).collect());
    pages.iter().try_for_each(|page| match apart(id, page) {
        Some(page) => {
            // The package exists, so a page that is gone must not read as a 404.
            let page = sources.read(&page).map_err(Problem::unavailable)?;
            visit(&items(&page.small_text()?)?)
        }
        None => visit(&inner(page).unwrap_or_default()),
    })
}

fn release(id: &str, leaf: &Object) -> Option<Release> {
    let entry: Object = leaf.get("catalogEntry")?;
    Some(Release {
        // An unlisted version is dated 1900, which means unknown.
        published: entry.text("published").and_then(|time| parse_time(&time)).filter(|time| *time > 0),
        yanked: entry.get("listed") == Some(false),
        ..super::release(id, &entry.text("version")?)?
    })
}

fn page_for_clients(id: &str, leaves: &[Object], view: &dyn View) -> Option<Value> {
    let (versions, leaves): (Vec<_>, Vec<_>) =
        leaves.iter().filter_map(|leaf| leaf_for_clients(id, leaf, view)).unzip();
    let order =
        |left: &&String, right: &&String| Order::NuGet.compare(left, right).unwrap_or(std::cmp::Ordering::Equal);
    let (lower, upper) = (versions.iter().min_by(order)?, versions.iter().max_by(order)?);
    let parent = format!("{}/{}", view.base(), crate::http::encode_path(&index(id).key));
    let own = format!("{parent}#page/{lower}/{upper}");
    Some(
        json!({ "@id": own, "parent": parent, "count": leaves.len(), "lower": lower, "upper": upper, "items": leaves }),
    )
}

/// With its version. `None` when it is hidden.
fn leaf_for_clients(id: &str, leaf: &Object, view: &dyn View) -> Option<(String, Value)> {
    let release = release(id, leaf).filter(|release| view.offers(release))?;
    let [own, content, registration] =
        [&leaf_key(&release), &release.key, &index(id).key].map(|key| url(view.base(), key));
    let mut entry: Value = leaf.get("catalogEntry")?;
    drop_addresses(&mut entry);
    (entry["@id"], entry["packageContent"]) = (own.clone(), content.clone());
    let leaf = json!({ "@id": own, "catalogEntry": entry, "packageContent": content, "registration": registration });
    Some((release.version, leaf))
}
