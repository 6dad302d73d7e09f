//! Composer 2 repositories.
//!
//! - `packages.json` gives the address of everything else. Clients get one that names only what is served here.
//! - Archives lie on other hosts. Each is served at `dists/{package}/{version}/{reference}.{type}`, which goes into
//!   `composer.lock` and so must work on an empty cache.
//! - Tags and branches are listed apart, in `p2/{package}.json` and `p2/{package}~dev.json`.

use crate::text::is_made_of;

mod metadata;
#[cfg(test)]
mod tests;

use super::*;
use crate::http::encode_segment;
use crate::json::json;
use serde_json::Value;

pub struct Composer;

const ROOT: &str = "packages.json";
const ADVISORIES: &str = "api/security-advisories";

/// What `packages.json` may offer, and our path for it.
const SERVICES: [(&str, &str); 5] = [
    ("/metadata-url", "p2/%package%.json"),
    ("/search", "search.json?q=%query%&type=%type%"),
    ("/list", "packages/list.json"),
    ("/providers-api", "providers/%package%.json"),
    ("/security-advisories/api-url", ADVISORIES),
];

impl Adapter for Composer {
    fn about(&self) -> &'static About {
        &About {
            name: "composer",
            title: "Composer",
            prefix: "composer",
            purpose: "PHP packages for Composer 2",
            order: Order::Composer,
            default_upstreams: &[("composer", "https://repo.packagist.org")],
            entry_points: &[ROOT],
            osv: Some("Packagist"),
            purl: "composer",
            ..About::USUAL
        }
    }

    fn normalize(&self, name: &str) -> String {
        name.to_ascii_lowercase()
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        let path = ask.path.joined();
        let resource = match path.split('/').collect::<Vec<_>>()[..] {
            [ROOT] => json_index(ROOT).rendered("root"),
            ["p2", vendor, file] => {
                let name = file.strip_suffix(".json")?;
                let package = format!("{vendor}/{}", name.strip_suffix("~dev").unwrap_or(name));
                versions_of(&package, name.ends_with("~dev"))?.rendered("versions")
            }
            ["dists", vendor, name, ref version @ .., file] if !version.is_empty() => {
                let version = version.join("/");
                let index = versions_of(&format!("{vendor}/{name}"), is_branch(&version))?;
                let archive = Resource::immutable(format!("dists/{}/{version}/{file}", index.package));
                Resource { from: Vec::new(), ..archive }.of(&index.package, version).perhaps_listed_in(index)
            }
            ["search.json"] => json_index(format!("search.json?{}", ask.query)).rendered("search"),
            ["packages", "list.json"] => json_index(format!("packages/list.json?{}", ask.query).trim_end_matches('?')),
            ["providers", _, _] => json_index(&path),
            _ => return None,
        };
        Some(resource.into())
    }

    fn describe_post(&self, ask: &Ask) -> Option<Route> {
        (ask.path.joined() == ADVISORIES).then(|| Route::ForwardLocated(Resource::index(ADVISORIES)))
    }

    fn locate(&self, resource: Resource, sources: &dyn Sources) -> Result<Resource> {
        let from = match resource.class {
            Class::Index if resource.key != ROOT => service_target(&resource.key, sources)?,
            Class::Immutable if resource.from.is_empty() => earlier_commit(&resource, sources)?,
            _ => return Ok(resource),
        };
        Ok(Resource { from: Vec::from_iter(from), ..resource })
    }

    fn scan(&self, resource: &Resource, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
        if resource.key == ROOT {
            let is_modern = document.small_json()?["metadata-url"].is_string();
            return is_modern.then_some(()).ok_or(Problem::malformed("no `metadata-url`, so not made for Composer 2"));
        }
        if resource.key.starts_with("p2/") { metadata::scan(&resource.package, document, found) } else { Ok(()) }
    }

    fn render(&self, index: &Resource, document: &Document, view: &dyn View, out: &mut dyn Write) -> Result<Headers> {
        match index.form.as_deref() {
            Some("root") => write!(out, "{}", root_for_clients(&document.small_json()?, view.base()))?,
            Some("search") => {
                let results = document.small_json()?["results"].as_array().cloned().unwrap_or_default();
                let results: Vec<_> = results.iter().map(|result| only(result, &SEARCH_FIELDS)).collect();
                write!(out, "{}", json!({ "results": results }))?;
            }
            _ => metadata::render(&index.package, document, view, out)?,
        }
        Ok(Headers::default().with("Content-Type", "application/json"))
    }

    fn refusal(&self, problem: Problem) -> Reply {
        let warning = problem.message.clone();
        problem.field("warning", warning).into()
    }

    fn index_of(&self, _: &Place, package: &str) -> Option<Resource> {
        versions_of(package, false)
    }

    fn paths_for(&self, package: &str, version: Option<&str>, view: &dyn View) -> Result<Vec<String>> {
        let list = |of_branches| versions_of(package, of_branches).ok_or_else(|| not_a_name(self, package));
        let wants_branch = version.is_some_and(is_branch);
        let listed = paths_in(self, &[list(wants_branch)?], package, version.map(metadata::plain_version), view)?;
        Ok([vec![ROOT.into()], existing(self, vec![list(!wants_branch)?.key], view)?, listed].concat())
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        let name = if endpoint.name.is_empty() { "packagist".into() } else { endpoint.label() };
        let allow_http = endpoint.if_plain_http("composer config --global secure-http false\n");
        Setup {
            shell: Some(format!("{allow_http}composer config --global repo.{name} composer {}/", endpoint.url)),
            verify: Some("composer config --global repositories".into()),
            ..Setup::default()
        }
    }
}

const SEARCH_FIELDS: [&str; 4] = ["name", "description", "abandoned", "virtual"];

fn versions_of(package: &str, of_branches: bool) -> Option<Resource> {
    let is_part = |part| is_segment(part) && is_made_of(part, "-_.");
    package.split_once('/').filter(|(vendor, name)| is_part(vendor) && is_part(name))?;
    let package = package.to_ascii_lowercase();
    Some(json_index(format!("p2/{package}{}.json", if of_branches { "~dev" } else { "" })).of(package, ""))
}

fn is_branch(version: &str) -> bool {
    version.starts_with("dev-") || version.ends_with("-dev")
}

fn only(object: &Value, names: &[&str]) -> Value {
    names.iter().filter_map(|name| Some((*name, object.get(name)?.clone()))).collect()
}

/// Any other key may hold an address, or list versions past the filter.
fn root_for_clients(upstream: &Value, base: &str) -> Value {
    let plain = ["available-packages", "available-package-patterns", "security-advisories"];
    let mut root = only(upstream, &[&plain[..], &["metadata-url", "search", "list", "providers-api"]].concat());
    for (pointer, path) in SERVICES {
        if let Some(address) = root.pointer_mut(pointer).filter(|address| address.is_string()) {
            *address = format!("{base}/{path}").into();
        }
    }
    root["packages"] = json!([]);
    root
}

/// Fills in the upstream's own template for one of `SERVICES`.
fn service_target(key: &str, sources: &dyn Sources) -> Result<Option<Target>> {
    let root = sources.read(&json_index(ROOT))?;
    let (path, query) = key.split_once('?').unwrap_or((key, ""));
    let (folder, rest) = path.split_once('/').unwrap_or((path, ""));
    let parameter = |name| {
        let value = url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name);
        value.map(|(_, value)| encode_segment(&value)).unwrap_or_default()
    };
    let service = SERVICES.iter().find(|(_, ours)| ours.split(['/', '?']).next() == Some(folder));
    let addresses = root.small_json()?;
    let Some(template) = service.and_then(|(pointer, _)| addresses.pointer(pointer)?.as_str()) else { return Ok(None) };
    let link = template
        .replace("%package%", &encode_path(rest.strip_suffix(".json").unwrap_or(rest)))
        .replace("%query%", &parameter("q"))
        .replace("%type%", &parameter("type"));
    Ok(root.target(&if folder == "packages" && !query.is_empty() { format!("{link}?{query}") } else { link }))
}

/// A lockfile names a commit that its branch has since left. It lies where the present one does, under its own hash.
fn earlier_commit(archive: &Resource, sources: &dyn Sources) -> Result<Option<Target>> {
    fn commit(key: &str) -> Option<&str> {
        let reference = key.rsplit('/').next()?.split('.').next()?;
        (reference.len() == 40 && reference.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(reference)
    }
    let (Some(index), Some(wanted), true) = (&archive.listed_in, commit(&archive.key), is_branch(&archive.version))
    else {
        return Ok(None);
    };
    let mut target = None;
    metadata::scan(&archive.package, &sources.read(index)?, &mut |head| {
        if let (Some(link), Some(present), true) = (&head.link, commit(&head.key), head.version == archive.version) {
            let link = Some(link.to_string()).filter(|link| link.contains(present));
            target = link.map(|link| Target::parse(&link.replace(present, wanted)));
        }
    })?;
    Ok(target)
}
