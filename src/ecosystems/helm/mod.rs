//! Helm chart repositories. Charts in an OCI registry use that protocol instead.
//!
//! - `index.yaml` is served as JSON, which is YAML too, and which leaves no doubt that version `1.10` is a string.
//! - A chart can lie on any host. It is served at `charts/{name}/{version}/{digest}/{file}`, so that one which is
//!   published again is fetched again. Without a digest it is revalidated.
//! - A signature lies beside its chart, and names the chart's file, which therefore keeps its name.

use crate::json::items;

mod index;
#[cfg(test)]
mod tests;

use super::json::Joined;
use super::*;
use crate::clock::parse_time;
use crate::digest::Algorithm;
use serde_json::Value;

pub struct Helm;

const INDEX: &str = "index.yaml";
const SIGNATURE: &str = ".prov";

impl Adapter for Helm {
    fn about(&self) -> &'static About {
        &About {
            name: "helm",
            title: "Helm",
            prefix: "helm",
            purpose: "Kubernetes charts for helm",
            order: Order::Semver,
            default_upstreams: &[("helm", "https://charts.helm.sh/stable")],
            entry_points: &[INDEX],
            purl: "helm",
            ..About::USUAL
        }
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        let path = ask.path.joined();
        let (class, name, version) = match path.split('/').collect::<Vec<_>>()[..] {
            [INDEX] => return Some(index().rendered("json").into()),
            ["charts", name, version, _digest, _] => (Class::Immutable, name, version),
            ["charts", name, version, _] => (Class::Replaceable, name, version),
            _ => return None,
        };
        let file = Resource { from: Vec::new(), ..Resource::new(class, &path) }.of(name, version);
        Some(if file.key.ends_with(SIGNATURE) { file } else { file.listed_in(index()) }.into())
    }

    fn locate(&self, mut file: Resource, sources: &dyn Sources) -> Result<Resource> {
        if let Some(key) = file.key.strip_suffix(SIGNATURE) {
            let chart = Resource { key: key.into(), ..file.clone() }.listed_in(index());
            let link =
                sources.listing(&chart)?.map(|chart| chart.link.map_or(encode_path(key), |link| link.to_string()));
            file.from.extend(link.map(|link| {
                let (path, query) = link.split_at(link.find('?').unwrap_or(link.len()));
                Target::parse(&format!("{path}{SIGNATURE}{query}"))
            }));
        }
        Ok(file)
    }

    fn scan(&self, resource: &Resource, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
        if resource.key == INDEX {
            index::walk(document, |name, versions| {
                versions.iter().filter_map(|chart| release(name, chart, document)).for_each(&mut *found);
                Ok(())
            })?;
        }
        Ok(())
    }

    fn render(&self, _: &Resource, document: &Document, view: &dyn View, out: &mut dyn Write) -> Result<Headers> {
        let mut top = Joined::open(out, b"{")?;
        let mut entries = Joined::open(top.member("entries")?, b"{")?;
        let fields = index::walk(document, |name, versions| {
            let for_clients = |mut chart: Value| {
                let release = release(name, &chart, document).filter(|release| view.offers(release))?;
                if release.link.is_some() {
                    chart["urls"] = vec![format!("{}/{}", view.base(), encode_path(&release.key))].into();
                }
                Some(chart)
            };
            let offered: Vec<_> = versions.into_iter().filter_map(for_clients).collect();
            Ok(if offered.is_empty() { Ok(()) } else { entries.put(name, offered) }?)
        })?;
        entries.close(b"}")?;
        fields.into_iter().try_for_each(|(name, value)| top.put(&name, value))?;
        top.close(b"}")?;
        Ok(Headers::default().with("Content-Type", "application/yaml"))
    }

    fn refusal(&self, problem: Problem) -> Reply {
        plain_refusal(problem)
    }

    fn index_of(&self, _: &Place, _: &str) -> Option<Resource> {
        Some(index())
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        let name = endpoint.label();
        Setup {
            shell: Some(format!("helm repo add --force-update {name} {}/", endpoint.url)),
            verify: Some(format!("helm search repo {name}/")),
            ..Setup::default()
        }
    }
}

fn index() -> Resource {
    Resource::index(INDEX).text("*/*")
}

/// A chart at an `oci://` address is a release with no link.
fn release(name: &str, chart: &Value, document: &Document) -> Option<Release> {
    let version = chart["version"].as_str().map(|version| version.strip_prefix('v').unwrap_or(version));
    let version = version.filter(|version| is_segment(version) && is_segment(name))?;
    let mut urls = items(&chart["urls"]).filter_map(Value::as_str);
    let (url, link) = urls.find_map(|url| Some((url, document.target(url)?))).unzip();
    let path = url.and_then(|url| CleanPath::parse(url.split(['?', '#']).next()?.rsplit('/').next()?).ok());
    let file = path.map(|path| path.joined()).filter(|file| is_segment(file) && !file.ends_with(SIGNATURE));
    let file = file.unwrap_or_else(|| format!("{name}-{version}.tgz"));
    let digest = chart["digest"].as_str().map(|digest| digest.trim_start_matches("sha256:"));
    let checksum = digest.and_then(|hex| Checksum::from_hex(Algorithm::Sha256, hex));
    let folder = checksum.as_ref().map_or(String::new(), |checksum| checksum.hex() + "/");
    Some(Release {
        link,
        checksum,
        // Go writes the year 1 for a time that was never set.
        published: chart["created"].as_str().and_then(parse_time).filter(|time| *time > 0),
        yanked: chart["removed"] == true,
        ..Release::new(format!("charts/{name}/{version}/{folder}{file}"), name, version)
    })
}
