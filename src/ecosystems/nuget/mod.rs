//! NuGet v3 feeds.
//!
//! - The upstream's service index says where each resource is, on any host. Clients get one that lists only what is
//!   served here. `RepositorySignatures` is left out: over plain HTTP it fails the whole source.
//! - Versions are listed twice: in the flat container, which restore reads, and in the registration, which has the dates.
//! - Ids and versions are lower case in paths. Packages are signed, and stay byte for byte.

mod registration;
mod services;
#[cfg(test)]
mod tests;

use super::*;
use crate::clock::Time;
use crate::json::{items, json};
use crate::problem::IfFound;
use serde_json::Value;
use services::{FLAT, REGISTRATION, SEARCH, SERVICE_INDEX, VULNERABILITIES};
use std::collections::HashMap;

pub struct NuGet;

impl Adapter for NuGet {
    fn about(&self) -> &'static About {
        &About {
            name: "nuget",
            title: "NuGet",
            prefix: "nuget",
            purpose: ".NET packages for dotnet and nuget",
            order: Order::NuGet,
            default_upstreams: &[("nuget", "https://api.nuget.org/v3/index.json")],
            entry_points: &[SERVICE_INDEX, "index.json"],
            osv: Some("NuGet"),
            purl: "nuget",
            ..About::USUAL
        }
    }

    fn normalize(&self, name: &str) -> String {
        name.to_lowercase()
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        let path = ask.path.joined().to_lowercase();
        let resource = match path.strip_prefix("v3/")?.split('/').collect::<Vec<_>>()[..] {
            ["index.json"] => services::index().rendered("services"),
            ["flatcontainer", id, "index.json"] => self.index_of(ask.place, id)?.rendered("versions"),
            ["flatcontainer", id, version, file] => {
                let Release { key, package, version: normal, .. } = release(id, version)?;
                let key = match file.strip_prefix(id)? {
                    ".nuspec" => format!("{FLAT}{id}/{normal}/{file}"),
                    rest => (rest == format!(".{version}.nupkg")).then_some(key)?,
                };
                Resource::immutable(key).of(package, normal)
            }
            ["registration", id, "index.json"] => registration::index(id).rendered("registration"),
            ["registration", id, "page", lower, upper] => {
                registration::page(id, lower, upper.strip_suffix(".json")?).rendered("page")
            }
            ["registration", id, leaf] => {
                registration::index(id).rendered(format!("leaf {}", normal_version(leaf.strip_suffix(".json")?)))
            }
            ["search"] => json_index(format!("{SEARCH}?{}", ask.query)).rendered("search"),
            ["vulnerabilities", "index.json"] => json_index(VULNERABILITIES).rendered("vulnerabilities"),
            ["vulnerabilities", "page", _] => json_index(path),
            _ => return None,
        };
        Some(resource.into())
    }

    fn published(&self, id: &str, version: &str, sources: &dyn Sources) -> Result<Option<Time>> {
        let Some(wanted) = release(id, version) else { return Ok(None) };
        let known = sources.listing(&Resource::immutable(&wanted.key).of(&wanted.package, &wanted.version))?;
        if known.is_none() {
            // It may be newer than the held copy.
            sources.refresh(&registration::index(&wanted.package)).if_found()?;
        }
        match known.and_then(|release| release.published) {
            None => Ok(registration::dates(&wanted.package, Some(&wanted.version), sources)?.remove(&wanted.version)),
            known => Ok(known),
        }
    }

    fn locate(&self, resource: Resource, sources: &dyn Sources) -> Result<Resource> {
        let from = match resource.key.split('/').collect::<Vec<_>>()[..] {
            ["v3", "index.json"] => return Ok(resource),
            ["v3", "registration", id, "page", ..] => registration::page_target(id, &resource.key, sources)?,
            ["v3", "vulnerabilities", "page", _] => {
                let index = sources.read(&json_index(VULNERABILITIES))?;
                let page = vulnerability_pages(&index)?.into_iter().find(|(key, _)| *key == resource.key);
                page.and_then(|(_, page)| index.target(page["@id"].as_str()?))
            }
            _ => services::target(&resource.key, sources)?,
        };
        Ok(Resource { from: Vec::from_iter(from), ..resource })
    }

    fn scan(&self, resource: &Resource, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
        match &resource.key {
            _ if resource.class != Class::Index => {}
            key if key == SERVICE_INDEX => services::check(document)?,
            key if key.starts_with(FLAT) => listed(&resource.package, document)?.into_iter().for_each(found),
            key if key.starts_with(REGISTRATION) => registration::scan(&resource.package, document, found)?,
            _ => {}
        }
        Ok(())
    }

    fn render(&self, index: &Resource, document: &Document, view: &dyn View, out: &mut dyn Write) -> Result<Headers> {
        let (id, form) = (&index.package, index.form.as_deref().unwrap_or_default());
        match form {
            "registration" => registration::render(id, document, view, out)?,
            "page" => registration::render_page(id, document, view, out)?,
            "services" => write!(out, "{}", services::for_clients(document, view.base())?)?,
            "versions" => write!(out, "{}", json!({ "versions": offered(id, document, view)? }))?,
            "search" => write!(out, "{}", search_results(document.small_json()?, view))?,
            "vulnerabilities" => {
                let pages = vulnerability_pages(document)?.into_iter().map(|(key, mut page)| {
                    page["@id"] = url(view.base(), &key);
                    page
                });
                write!(out, "{}", pages.collect::<Value>())?;
            }
            _ => write!(out, "{}", registration::leaf(id, form.trim_start_matches("leaf "), document, view)?)?,
        }
        Ok(Headers::default().with("Content-Type", "application/json"))
    }

    fn refusal(&self, problem: Problem) -> Reply {
        let warning = Some(problem.message.clone()).filter(|_| !problem.is_not_found());
        warning.into_iter().fold(plain_refusal(problem), |reply, warning| reply.header("X-NuGet-Warning", warning))
    }

    fn index_of(&self, _: &Place, id: &str) -> Option<Resource> {
        let id = is_segment(id).then(|| id.to_lowercase())?;
        Some(json_index(format!("{FLAT}{id}/index.json")).of(id, ""))
    }

    fn paths_for(&self, id: &str, version: Option<&str>, view: &dyn View) -> Result<Vec<String>> {
        let index = self.index_of(view.place(), id).ok_or_else(|| not_a_name(self, id))?;
        let allowed = if version.is_none() { offered(&index.package, &view.read(&index)?, view)? } else { Vec::new() };
        let version = version.or_else(|| Order::NuGet.newest(allowed.iter().map(String::as_str)));
        let file = version.and_then(|version| release(id, version)).ok_or_else(|| none_allowed(id))?;
        let mut paths = vec![SERVICE_INDEX.into(), encode_path(&index.key), encode_path(&file.key)];
        paths.extend(existing(self, vec![encode_path(&registration::index(&index.package).key)], view)?);
        // Every restore audits.
        if let Some(pages) = view.read(&json_index(VULNERABILITIES)).if_found()? {
            paths.push(VULNERABILITIES.into());
            paths.extend(vulnerability_pages(&pages)?.iter().map(|(key, _)| encode_path(key)));
        }
        Ok(paths)
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        let (name, url) = (endpoint.label(), endpoint.url);
        let allow_http = endpoint.if_plain_http(" allowInsecureConnections=\"true\"");
        let clear = if endpoint.name.is_empty() { "    <clear />\n" } else { "" };
        Setup {
            config: Some(format!(
                "<configuration>\n  <packageSources>\n{clear}    \
                 <add key=\"{name}\" value=\"{url}/{SERVICE_INDEX}\"{allow_http} />\n  </packageSources>\n</configuration>\n"
            )),
            config_path: Some("~/.nuget/NuGet/NuGet.Config"),
            verify: Some("dotnet nuget list source".into()),
            ..Setup::default()
        }
    }
}

fn url(base: &str, key: &str) -> Value {
    format!("{base}/{}", encode_path(key)).into()
}

/// Lower case, with three numbers or a fourth that is not zero, and no `+build`.
fn normal_version(version: &str) -> String {
    let version = version.split('+').next().unwrap_or(version).to_lowercase();
    let (numbers, label) = version.split_at(version.find('-').unwrap_or(version.len()));
    let Ok(mut numbers) = numbers.split('.').map(str::parse).collect::<Result<Vec<u64>, _>>() else { return version };
    numbers.resize(if numbers.iter().skip(3).all(|number| *number == 0) { 3 } else { numbers.len() }, 0);
    numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(".") + label
}

fn release(id: &str, version: &str) -> Option<Release> {
    let (id, version) = (id.to_lowercase(), normal_version(version));
    let key = format!("{FLAT}{id}/{version}/{id}.{version}.nupkg");
    (is_segment(&id) && is_segment(&version)).then(|| Release::new(key, id, version))
}

fn listed(id: &str, list: &Document) -> Result<Vec<Release>> {
    let list = list.small_json()?;
    let versions = list["versions"].as_array().ok_or(Problem::malformed("not a list of versions"))?;
    Ok(versions.iter().filter_map(|version| release(id, version.as_str()?)).collect())
}

fn offered(id: &str, list: &Document, view: &dyn View) -> Result<Vec<String>> {
    // The list can be served when the registration cannot. Policy decides about a release with no date.
    let dates = if view.restricts() { registration::dates(id, None, view).unwrap_or_default() } else { HashMap::new() };
    let dated = |release: Release| Release { published: dates.get(&release.version).copied(), ..release };
    let releases = listed(id, list)?.into_iter().map(dated);
    Ok(releases.filter(|release| view.offers(release)).map(|release| release.version).collect())
}

/// Each with our key for it.
fn vulnerability_pages(index: &Document) -> Result<Vec<(String, Value)>> {
    let keyed = |page: &Value| {
        let name = page["@name"].as_str().filter(|name| is_segment(name))?.to_lowercase();
        Some((format!("v3/vulnerabilities/page/{name}.json"), page.clone()))
    };
    Ok(index.small_json()?.as_array().into_iter().flatten().filter_map(keyed).collect())
}

fn search_results(results: Value, view: &dyn View) -> Value {
    let for_clients = |hit: &Value| {
        let (id, mut versions) = (hit["id"].as_str()?.to_lowercase(), Vec::new());
        for listed in hit["versions"].as_array()? {
            if let Some(release) = release(&id, listed["version"].as_str()?).filter(|release| view.offers(release)) {
                let leaf = url(view.base(), &registration::leaf_key(&release));
                versions.push(json!({ "@id": leaf, "version": listed["version"], "downloads": listed["downloads"].as_u64().unwrap_or(0) }));
            }
        }
        let mut hit = hit.clone();
        registration::drop_addresses(&mut hit);
        if !versions.iter().any(|listed| listed["version"] == hit["version"]) {
            hit["version"] =
                Order::NuGet.newest(versions.iter().filter_map(|listed| listed["version"].as_str()))?.into();
        }
        (hit["registration"], hit["versions"]) = (url(view.base(), &registration::index(&id).key), versions.into());
        Some(hit)
    };
    let hits: Vec<_> = items(&results["data"]).filter_map(for_clients).collect();
    json!({ "totalHits": results["totalHits"], "data": hits })
}
