//! Pages of a simple index. Both forms are read into the JSON form's file objects, and written from them.

use super::html::{Tag, each_tag, escape};
use super::names::{is_name, normalize, version_in};
use super::{file_key, file_url};
use crate::clock::parse_time;
use crate::digest::{Algorithm, Checksum, Digest};
use crate::ecosystems::json::{Joined, JsonStream, Object};
use crate::ecosystems::{Document, Release, Resource, View};
use crate::json::json;
use crate::problem::{Problem, Result};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use std::collections::HashSet;
use std::io::Write;

/// Fields of a file that would send a client to the upstream, and the old name of `core-metadata`, which breaks old pip.
const DROPPED: &[&str] = &["provenance", "gpg-sig", "dist-info-metadata", "data-dist-info-metadata"];

/// One distribution on a project's page.
struct File<'a> {
    fields: Object<'a>,
    name: String,
    /// With no fragment.
    link: String,
    /// All but the link and checksum.
    release: Release,
}

impl<'a> File<'a> {
    /// `None` for an entry that is no distribution.
    fn new(page: &Resource, mut fields: Object<'a>) -> Option<Self> {
        let (name, mut link) = (fields.text("filename")?, fields.text("url")?);
        link.truncate(link.find('#').unwrap_or(link.len()));
        if let (None, Some(old)) = (fields.raw("core-metadata"), fields.raw("dist-info-metadata")) {
            fields.set_raw("core-metadata", old.into());
        }
        fields.remove(DROPPED);
        let release = Release {
            size: fields.get("size"),
            published: fields.get("upload-time").and_then(parse_time),
            yanked: is_set(fields.raw("yanked")),
            ..Release::new(file_key(page, &name), &page.package, version_in(&name, &page.package)?)
        };
        Some(Self { fields, name, link, release })
    }

    /// The strongest of a field's hashes. SHA-256 comes first, since it is computed anyway and every client knows it.
    fn checksum(&self, field: &str) -> Option<Checksum> {
        let hashes: Object = self.fields.get(field)?;
        let parse = |(name, hex): (&str, &str)| Checksum::from_hex(Algorithm::named(name)?, hex.trim_matches('"'));
        hashes.fields().filter_map(parse).max_by_key(|sum| (sum.algorithm == Algorithm::Sha256, sum.algorithm))
    }

    fn has_metadata(&self) -> bool {
        is_set(self.fields.raw("core-metadata"))
    }

    fn metadata(&self) -> Release {
        Release { key: format!("{}.metadata", self.release.key), size: None, ..self.release.clone() }
    }

    /// pip gives up when a promised `.metadata` is missing, as it can be on an offline server.
    fn offers_metadata(&self, view: &dyn View) -> bool {
        self.has_metadata() && (!view.restricts() || view.offers(&self.metadata()))
    }
}

fn is_set(json: Option<&str>) -> bool {
    !matches!(json, None | Some("false" | "null"))
}

fn is_json(document: &Document) -> bool {
    document.headers.get("Content-Type").is_some_and(|kind| kind.contains("json"))
}

/// Visits a project's files, and returns the page's other fields that can be passed on.
fn each_file(
    page: &Resource,
    document: &Document,
    mut visit: impl FnMut(File) -> Result<()>,
) -> Result<Vec<(String, String)>> {
    let (mut others, mut is_page) = (Vec::new(), false);
    if is_json(document) {
        JsonStream::document(document.reader(), |stream, field| match field {
            "files" => {
                is_page = true;
                stream.items(|stream| {
                    stream.record(&mut |fields| {
                        fields.and_then(|fields| File::new(page, fields)).map_or(Ok(()), &mut visit)
                    })
                })
            }
            "meta" | "name" | "versions" | "alternate-locations" => stream.skip(),
            _ => stream.value().map(|value| others.push((field.into(), value.into()))),
        })?;
    } else {
        let mut base = None;
        each_tag(document.reader(), |tag| {
            if tag.name == "base" {
                base = tag.attribute("href").and_then(|link| document.url.join(link).ok());
            }
            let file = anchor_fields(&tag, base.as_ref()).and_then(|fields| File::new(page, fields));
            // A login page is HTML too. A real page lists a file, or says what it is.
            is_page |= file.is_some() || tag.text.starts_with("Links for") || names_api_version(&tag);
            file.map_or(Ok(()), &mut visit)
        })?;
    }
    is_page.then_some(others).ok_or(Problem::malformed("not a project's page"))
}

fn names_api_version(tag: &Tag) -> bool {
    tag.attribute("name") == Some("pypi:repository-version")
}

fn anchor_fields(tag: &Tag, base: Option<&url::Url>) -> Option<Object<'static>> {
    let href = tag.attribute("href").filter(|_| tag.name == "a")?;
    let (link, fragment) = href.split_once('#').unwrap_or((href, ""));
    let hashes = |text: &str| text.split_once('=').map(|(name, hex)| json!({ name: hex }));
    let mut fields = Object::default();
    fields.set("filename", percent_decode_str(link.split('?').next()?.rsplit('/').next()?).decode_utf8().ok()?);
    fields.set("url", base.and_then(|base| base.join(link).ok()).map_or(link.into(), String::from));
    fields.set("hashes", hashes(fragment).unwrap_or(json!({})));
    if let Some(requirement) = tag.attribute("data-requires-python") {
        fields.set("requires-python", requirement);
    }
    if let Some(reason) = tag.attribute("data-yanked") {
        fields.set("yanked", if reason.is_empty() { Value::from(true) } else { reason.into() });
    }
    if let Some(metadata) = tag.attribute("data-core-metadata").or(tag.attribute("data-dist-info-metadata")) {
        fields.set("core-metadata", hashes(metadata).unwrap_or((metadata != "false").into()));
    }
    if let Some(time) = tag.attribute("data-upload-time") {
        fields.set("upload-time", time);
    }
    Some(fields)
}

pub fn scan(page: &Resource, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
    let report = |file: File| {
        found(Release { link: document.target(&file.link), checksum: file.checksum("hashes"), ..file.release.clone() });
        if file.has_metadata() {
            let query = file.link.find('?').unwrap_or(file.link.len());
            let link = document.target(&format!("{}.metadata{}", &file.link[..query], &file.link[query..]));
            found(Release { link, checksum: file.checksum("core-metadata"), ..file.metadata() });
        }
        Ok(())
    };
    each_file(page, document, report).map(drop)
}

pub fn write_json(page: &Resource, document: &Document, view: &dyn View, out: &mut dyn Write) -> Result<()> {
    // As text and hashes, since a page can have tens of thousands of versions.
    let (mut versions_json, mut seen, mut has_all_sizes) = (Vec::new(), HashSet::new(), true);
    let mut versions = Joined::open(&mut versions_json, b"[")?;
    let mut project = Joined::open(out, b"{")?;
    project.put("name", page.package.as_str())?;
    let mut files = Joined::open(project.member("files")?, b"[")?;
    let others = each_file(page, document, |mut file| {
        if view.offers(&file.release) {
            has_all_sizes &= file.release.size.is_some();
            if file.has_metadata() && !file.offers_metadata(view) {
                file.fields.remove(&["core-metadata"]);
            }
            file.fields.set("url", file_url(view.base(), page, &file.name, &file.link));
            file.fields.write(files.item()?)?;
            if seen.insert(Digest::of(&file.release.version).short()) {
                write!(versions.item()?, "{}", Value::from(file.release.version))?;
            }
        }
        Ok(())
    })?;
    files.close(b"]")?;
    for (name, value) in others {
        project.member(&name)?.write_all(value.as_bytes())?;
    }
    versions.close(b"]")?;
    project.member("versions")?.write_all(&versions_json)?;
    project.put("meta", json!({ "api-version": if has_all_sizes { "1.1" } else { "1.0" } }))?;
    Ok(project.close(b"}")?)
}

pub fn write_html(page: &Resource, document: &Document, view: &dyn View, out: &mut dyn Write) -> Result<()> {
    write_page(&format!("Links for {}", page.package), out, |out| {
        each_file(page, document, |file| {
            if !view.offers(&file.release) {
                return Ok(());
            }
            let written = |field| file.checksum(field).map(|sum| format!("{}={}", sum.algorithm.name(), sum.hex()));
            let fragment = written("hashes").map(|hash| format!("#{hash}")).unwrap_or_default();
            let metadata = file.offers_metadata(view).then(|| written("core-metadata").unwrap_or("true".into()));
            write!(out, "<a href=\"{}{fragment}\"", file_url(view.base(), page, &file.name, &file.link))?;
            for (attribute, value) in [
                ("requires-python", file.fields.text("requires-python")),
                ("yanked", file.release.yanked.then(|| file.fields.text("yanked").unwrap_or_default())),
                ("dist-info-metadata", metadata.clone()),
                ("core-metadata", metadata),
                ("upload-time", file.fields.text("upload-time")),
            ] {
                value.map_or(Ok(()), |value| write!(out, " data-{attribute}=\"{}\"", escape(&value)))?;
            }
            Ok(writeln!(out, ">{}</a><br>", escape(&file.name))?)
        })
        .map(drop)
    })
}

fn write_page(title: &str, out: &mut dyn Write, write_links: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    writeln!(out, "<!DOCTYPE html>\n<html><head><meta name=\"pypi:repository-version\" content=\"1.0\">")?;
    writeln!(out, "<title>{title}</title></head><body><h1>{title}</h1>")?;
    write_links(out)?;
    Ok(writeln!(out, "</body></html>")?)
}

/// Visits the names in the list of all projects.
pub fn each_project(document: &Document, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let mut is_list = false;
    if is_json(document) {
        JsonStream::document(document.reader(), |stream, field| match field {
            "projects" => {
                is_list = true;
                stream.items(|stream| {
                    let name = Object::parse(stream.value()?).and_then(|project| project.text("name"));
                    name.filter(|name| is_name(name)).map_or(Ok(()), |name| visit(&name))
                })
            }
            _ => stream.skip(),
        })?;
    } else {
        each_tag(document.reader(), |tag| {
            let name = tag.text.trim_end_matches('/');
            let is_project = tag.name == "a" && is_name(name);
            is_list |= is_project || names_api_version(&tag);
            if is_project { visit(name) } else { Ok(()) }
        })?;
    }
    is_list.then_some(()).ok_or(Problem::malformed("not a list of projects"))
}

pub fn write_projects(document: &Document, as_json: bool, out: &mut dyn Write) -> Result<()> {
    if !as_json {
        return write_page("Simple index", out, |out| {
            each_project(document, |name| Ok(writeln!(out, "<a href=\"{}/\">{name}</a>", normalize(name))?))
        });
    }
    let mut projects = Joined::open(out, br#"{"meta":{"api-version":"1.0"},"projects":["#)?;
    each_project(document, |name| Ok(write!(projects.item()?, r#"{{"name":"{name}"}}"#)?))?;
    Ok(projects.close(b"]}")?)
}
