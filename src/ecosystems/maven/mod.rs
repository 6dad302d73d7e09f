//! Maven repositories, for Maven, Gradle and sbt.
//!
//! - A release's files lie in `{group}/{artifact}/{version}/`, and stay byte for byte. Snapshots get replaced.
//! - `maven-metadata.xml` lists versions for ranges to choose from. Its checksum files are computed from what is served.
//! - No document dates a version. Its POM's `Last-Modified` does.
//! - A package is named `group:artifact`.

mod metadata;
#[cfg(test)]
mod tests;

use super::*;
use crate::clock::{Time, parse_http_date};
use crate::digest::{Algorithm, Hasher};
use metadata::Metadata;
use std::collections::HashMap;

pub struct Maven;

const METADATA: &str = "maven-metadata.xml";
const SHA1_HEADER: &str = "X-Checksum-Sha1";
/// How many POMs to fetch at once for their dates.
const DATES_AT_ONCE: usize = 16;

impl Adapter for Maven {
    fn about(&self) -> &'static About {
        &About {
            name: "maven",
            title: "Maven",
            prefix: "maven",
            purpose: "JVM libraries for Maven and Gradle",
            order: Order::Maven,
            default_upstreams: &[
                ("maven", "https://repo.maven.apache.org/maven2"),
                ("maven/gradle-plugins", "https://plugins.gradle.org/m2"),
            ],
            kept_headers: &[SHA1_HEADER],
            osv: Some("Maven"),
            purl: "maven",
            ..About::USUAL
        }
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        // A folder's listing would show hidden versions, and Gradle reads one where it finds no metadata.
        let key = Some(ask.path.joined()).filter(|_| !ask.path.ends_in_slash)?;
        let segments: Vec<_> = key.split('/').collect();
        let (file, folder) = segments.split_last().filter(|_| !key.is_empty())?;
        let (described, algorithm) = checksum_file(file).unzip();
        let resource = match folder {
            _ if described.unwrap_or(file) == METADATA => {
                metadata_in(folder).rendered(algorithm.map_or("xml", Algorithm::name))
            }
            [group @ .., artifact, version] if !group.is_empty() && !file.starts_with(METADATA) => {
                let is_fixed = file.contains(version) && !is_snapshot(version);
                let class = if is_fixed { Class::Immutable } else { Class::Replaceable };
                Resource::new(class, &key).of(package(group, artifact), *version)
            }
            _ => Resource::index(&key),
        };
        Some(resource.into())
    }

    fn published(&self, package: &str, version: &str, sources: &dyn Sources) -> Result<Option<Time>> {
        let Some(pom) = pom(package, version) else { return Ok(None) };
        Ok(sources.read(&pom).if_found()?.and_then(|pom| parse_http_date(pom.headers.get("Last-Modified")?)))
    }

    fn locate(&self, file: Resource, sources: &dyn Sources) -> Result<Resource> {
        if file.class != Class::Immutable || checksum_file(&file.key).is_some() || file.key.ends_with(".asc") {
            return Ok(file);
        }
        let sidecar = Resource::immutable(format!("{}.sha1", file.key)).of(&file.package, &file.version);
        // Some servers refuse what they lack. One that sends the header is believed over its files, of which some old
        // ones are wrong.
        let sidecar = sources.read(&sidecar).ok().filter(|sidecar| sidecar.headers.get(SHA1_HEADER).is_none());
        let text = sidecar.and_then(|sidecar| sidecar.small_text().ok()).unwrap_or_default();
        let checksum = text.split_whitespace().find_map(|word| Checksum::from_hex(Algorithm::Sha1, word));
        Ok(Resource { checksum, ..file })
    }

    fn promised_checksum(&self, _: &Resource, headers: &Headers) -> Option<Checksum> {
        Checksum::from_hex(Algorithm::Sha1, headers.get(SHA1_HEADER)?)
    }

    fn scan(&self, resource: &Resource, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
        if resource.key.ends_with(METADATA) {
            let metadata = Metadata::read(document)?;
            metadata.versions().filter_map(|version| release(&resource.package, version, None)).for_each(found);
        }
        Ok(())
    }

    fn render(&self, index: &Resource, document: &Document, view: &dyn View, out: &mut dyn Write) -> Result<Headers> {
        let metadata = Metadata::read(document)?;
        let hidden = if view.restricts() { hidden_versions(&index.package, &metadata, view) } else { Vec::new() };
        let served = metadata.without(&hidden);
        let Some(mut hasher) = index.form.as_deref().and_then(Algorithm::named).map(Hasher::new) else {
            out.write_all(&served)?;
            return Ok(Headers::default().with("Content-Type", "text/xml"));
        };
        hasher.update(&served);
        out.write_all(hasher.finish().hex().as_bytes())?;
        Ok(Headers::default().with("Content-Type", "text/plain"))
    }

    fn refusal(&self, problem: Problem) -> Reply {
        plain_refusal(problem)
    }

    fn index_of(&self, _: &Place, package: &str) -> Option<Resource> {
        Some(metadata_in(&folder_of(package)?))
    }

    fn paths_for(&self, package: &str, version: Option<&str>, view: &dyn View) -> Result<Vec<String>> {
        let index = self.index_of(view.place(), package).ok_or_else(|| not_a_name(self, package))?;
        let newest = || {
            let metadata = Metadata::read(&view.read(&index)?)?;
            let hidden = if view.restricts() { hidden_versions(package, &metadata, view) } else { Vec::new() };
            let newest = Order::Maven.newest(metadata.versions().filter(|version| !hidden.contains(version)));
            newest.map(String::from).ok_or_else(|| none_allowed(package))
        };
        let version = version.map_or_else(newest, |version| Ok(version.into()))?;
        let pom = pom(package, &version).ok_or_else(|| not_a_name(self, package))?;
        let packaging = metadata::packaging(&view.read(&pom)?)?;
        let stem = encode_path(pom.key.strip_suffix("pom").unwrap_or_default());
        let mut kinds = vec!["pom", "module", "jar"];
        kinds.extend(packaging.as_deref().filter(|kind| is_segment(kind) && !kinds.contains(kind)));
        let files = kinds.iter().flat_map(|kind| [format!("{stem}{kind}"), format!("{stem}{kind}.sha1")]);
        existing(self, std::iter::once(encode_path(&index.key)).chain(files).collect(), view)
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        let (id, url) = (endpoint.label(), endpoint.url);
        let mirror_of = if endpoint.name.is_empty() { "*" } else { endpoint.name };
        let allow_http = endpoint.if_plain_http("; setAllowInsecureProtocol(true)");
        Setup {
            config: Some(format!(
                "<settings>\n  <mirrors>\n    <mirror>\n      <id>{id}</id>\n      <mirrorOf>{mirror_of}</mirrorOf>\n      \
                 <url>{url}/</url>\n    </mirror>\n  </mirrors>\n</settings>\n"
            )),
            config_path: Some("~/.m2/settings.xml"),
            note: Some(format!("For Gradle: repositories {{ maven {{ url = uri(\"{url}/\"){allow_http} }} }}")),
            ..Setup::default()
        }
    }
}

fn is_snapshot(version: &str) -> bool {
    version.ends_with("-SNAPSHOT")
}

fn package(group: &[&str], artifact: &str) -> String {
    format!("{}:{artifact}", group.join("."))
}

fn folder_of(package: &str) -> Option<Vec<&str>> {
    let (group, artifact) = package.split_once(':')?;
    Some(group.split('.').chain([artifact]).collect::<Vec<_>>())
        .filter(|folder| folder.iter().all(|part| is_segment(part)))
}

/// The file that a checksum file is about, and its algorithm.
fn checksum_file(name: &str) -> Option<(&str, Algorithm)> {
    let (file, extension) = name.rsplit_once('.')?;
    Some((file, Algorithm::named(extension)?))
}

/// A group's list of plugins cannot be told from an artifact's list by its path, but it has no versions to hide.
fn metadata_in(folder: &[&str]) -> Resource {
    let index = Resource::index([folder, &[METADATA]].concat().join("/")).text("*/*");
    match folder {
        [group @ .., artifact, version] if is_snapshot(version) => index.of(package(group, artifact), ""),
        [group @ .., artifact] if !group.is_empty() => index.of(package(group, artifact), ""),
        _ => index,
    }
}

fn pom(package: &str, version: &str) -> Option<Resource> {
    let folder = folder_of(package).filter(|_| is_segment(version))?;
    let key = format!("{}/{version}/{}-{version}.pom", folder.join("/"), folder.last()?);
    Some(
        Resource::new(if is_snapshot(version) { Class::Replaceable } else { Class::Immutable }, key)
            .of(package, version),
    )
}

fn release(package: &str, version: &str, published: Option<Time>) -> Option<Release> {
    Some(Release { published, ..Release::new(pom(package, version)?.key, package, version) })
}

/// A date costs a request, and lists run to thousands. So a version is first judged by the latest date that it can
/// have: that of the list, or of a later version in its `major.minor` line. Most are old enough even by that.
fn hidden_versions<'a>(package: &str, metadata: &'a Metadata, view: &dyn View) -> Vec<&'a str> {
    let offers = |version, published| release(package, version, published).is_some_and(|release| view.offers(&release));
    let line_of = |version: &'a str| version.match_indices('.').nth(1).map_or(version, |(dot, _)| &version[..dot]);
    let (versions, updated): (Vec<_>, _) = (metadata.versions().collect(), metadata.last_updated());
    let (mut hidden, mut line_dates) = (Vec::new(), HashMap::new());
    for batch in versions.rchunks(DATES_AT_ONCE) {
        let is_doubtful = |version: &&'a str| {
            line_dates.get(line_of(version)).copied().or(updated).is_none_or(|latest| !offers(*version, Some(latest)))
        };
        // No date can help a version that is refused at any age.
        let (doubtful, refused): (Vec<_>, Vec<_>) =
            batch.iter().copied().rev().filter(is_doubtful).partition(|version| offers(*version, Some(0)));
        hidden.extend(refused);
        view.prefetch(doubtful.iter().filter_map(|version| pom(package, version)).collect());
        for version in doubtful {
            let published = Maven.published(package, version, view).ok().flatten();
            if !offers(version, published) {
                hidden.push(version);
            } else if let Some(published) = published {
                line_dates.insert(line_of(version), published);
            }
        }
    }
    hidden
}
