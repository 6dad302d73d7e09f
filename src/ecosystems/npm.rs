//! The npm registry protocol, for npm, pnpm, yarn and bun.
//!
//! - Names are case-sensitive. A scope's slash may arrive encoded or plain.
//! - The full document is always fetched, since only it has publish times. Every other form is cut from it.
//! - Tarball URLs take the usual form, which pnpm and yarn compare against and lockfiles leave out.
//! - Old documents have odd field types, so a version is opaque apart from its `dist`.

use super::json::{Joined, JsonStream, Object};
use super::*;
use crate::clock::{Time, parse_time};
use crate::digest::Algorithm;
use crate::http::{encode_path, encode_segment};
use crate::json::{from_text, json};
use crate::upstream::Target;
use serde_json::{Map, Value};
use std::hash::{BuildHasher, RandomState};

pub struct Npm;

const ABBREVIATED: &str = "application/vnd.npm.install-v1+json";
const FULL: &str = "application/json";
const TAGS: &str = "dist-tags";
const ONE_VERSION: &str = "version ";

/// What installers never read. Removing known bulk, and not listing what to keep, lets new fields through.
const BULK: &[&str] = &[
    "readme",
    "readmeFilename",
    "description",
    "keywords",
    "author",
    "contributors",
    "maintainers",
    "users",
    "homepage",
    "bugs",
    "repository",
    "scripts",
    "devDependencies",
    "browser",
    "exports",
    "files",
    "gitHead",
    "_id",
    "_rev",
    "_from",
    "_resolved",
    "_integrity",
    "_shasum",
    "_nodeVersion",
    "_npmVersion",
    "_npmOperationalInternal",
];

impl Adapter for Npm {
    fn about(&self) -> &'static About {
        &About {
            name: "npm",
            title: "npm",
            prefix: "npm",
            purpose: "JavaScript packages for npm, pnpm, yarn and bun",
            order: Order::Semver,
            osv: Some("npm"),
            purl: "npm",
            ..About::USUAL
        }
    }

    /// Some npm releases drop the registry's path from tarball URLs, always or when the package's name resembles it.
    fn claims_bare_path(&self, path: &CleanPath) -> bool {
        path.segments().contains(&"-")
            && split_name(&path.joined()).is_some_and(|(name, rest)| tarball_version(name, rest).is_some())
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        let path = ask.path.joined();
        if let Some(service) = path.strip_prefix("-/") {
            return match service.strip_prefix("package/").and_then(split_name) {
                Some((name, TAGS)) => Some(packument(name).rendered(TAGS).into()),
                _ if service == "ping" => Some(Route::Local(Reply::json(200, &json!({})))),
                _ if matches!(service, "v1/search" | "npm/v1/keys") || service.starts_with("npm/v1/attestations/") => {
                    Some(forward(ask))
                }
                _ => None,
            };
        }
        let (name, rest) = split_name(&path)?;
        let resource = match tarball_version(name, rest) {
            Some(version) => {
                let file = Resource::immutable(tarball_key(name, version)).of(name, version);
                file.listed_in(packument(name)).typed("application/octet-stream")
            }
            None if rest.is_empty() => {
                packument(name).rendered(if ask.accept.contains(ABBREVIATED) { ABBREVIATED } else { FULL })
            }
            None if !rest.contains('/') => packument(name).rendered(format!("{ONE_VERSION}{rest}")),
            None => return None,
        };
        Some(resource.into())
    }

    fn describe_post(&self, ask: &Ask) -> Option<Route> {
        let path = ask.path.joined();
        let is_audit =
            matches!(path.strip_prefix("-/npm/v1/security/")?, "advisories/bulk" | "audits/quick" | "audits");
        is_audit.then(|| forward(ask))
    }

    fn scan(&self, resource: &Resource, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
        if resource.class != Class::Index {
            return Ok(());
        }
        // Publish times come last. A pass for them alone spares holding every release until then.
        let outline = Outline::read(&resource.package, document)?;
        each_manifest(document, &mut |version, manifest| {
            if is_segment(version) {
                let mut release = outline.release(version);
                manifest.and_then(|manifest| read_dist(&manifest, document, &mut release));
                found(release);
            }
            Ok(())
        })
    }

    fn render(
        &self,
        resource: &Resource,
        document: &Document,
        view: &dyn View,
        out: &mut dyn Write,
    ) -> Result<Headers> {
        let (name, form) = (&resource.package, resource.form.as_deref().unwrap_or(FULL));
        let is_whole = matches!(form, FULL | ABBREVIATED);
        let outline = (view.restricts() || !is_whole).then(|| Outline::read(name, document)).transpose()?;
        let offer = outline.map(|outline| Offer { outline, document, view });
        let rewriter = Rewriter { name, base: view.base(), is_abbreviated: form == ABBREVIATED };
        match (offer, form.strip_prefix(ONE_VERSION)) {
            (Some(offer), Some(wanted)) => rewriter.one_version(document, &offer, wanted, out)?,
            (Some(offer), None) if form == TAGS => out.write_all(Value::from(offer.tags()?).to_string().as_bytes())?,
            (offer, _) => rewriter.whole(document, offer.as_ref(), out)?,
        }
        Ok(Headers::default().with("Content-Type", if form == ABBREVIATED { ABBREVIATED } else { FULL }))
    }

    fn index_of(&self, _: &Place, package: &str) -> Option<Resource> {
        split_name(package).filter(|(_, rest)| rest.is_empty()).map(|(name, _)| packument(name))
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        let url = endpoint.url;
        let plain_http = endpoint.if_plain_http(format!("\nexport YARN_UNSAFE_HTTP_WHITELIST={}", endpoint.host()));
        Setup {
            shell: Some(format!("npm config set registry {url}/")),
            env: Some(format!(
                "export npm_config_registry={url}/\nexport pnpm_config_registry={url}/\n\
                 export YARN_NPM_REGISTRY_SERVER={url}{plain_http}"
            )),
            config: Some(format!("registry={url}/\nomit-lockfile-registry-resolved=true\n")),
            config_path: Some("~/.npmrc"),
            verify: Some("npm ping".into()),
            note: Some("Yarn 2 and later do not read .npmrc: use the variables.".into()),
            ..Setup::default()
        }
    }
}

/// A package's name, which has two segments when it is scoped, and what follows it.
fn split_name(path: &str) -> Option<(&str, &str)> {
    let segments = if path.starts_with('@') { 2 } else { 1 };
    let end = path.match_indices('/').nth(segments - 1).map_or(path.len(), |(position, _)| position);
    let name = &path[..end];
    let is_part = |part: &str| is_segment(part) && !matches!(part, "-" | "@") && !part.contains([' ', '?', '#', '%']);
    (name.split('/').count() == segments && name.split('/').all(is_part))
        .then(|| (name, path.get(end + 1..).unwrap_or("")))
}

fn unscoped(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

/// Both the name and the version may hold dashes. Some registries repeat the scope in the file's name.
fn tarball_version<'a>(name: &str, rest: &'a str) -> Option<&'a str> {
    let file = rest.strip_prefix("-/")?.strip_suffix(".tgz")?;
    file.strip_prefix(name)
        .or(file.strip_prefix(unscoped(name)))?
        .strip_prefix('-')
        .filter(|version| is_segment(version))
}

fn tarball_key(name: &str, version: &str) -> String {
    format!("{name}/-/{}-{version}.tgz", unscoped(name))
}

fn packument(name: &str) -> Resource {
    Resource::index(name).of(name, "").at(encode_segment(name).replace("%2F", "%2f")).text(FULL)
}

fn forward(ask: &Ask) -> Route {
    let segments: Vec<_> = ask.path.segments().into_iter().map(encode_segment).collect();
    Route::Forward(Target::with_query(segments.join("/"), ask.query))
}

/// What a packument says outside its manifests.
struct Outline<'a> {
    name: &'a str,
    /// Sorted. A keyed hash stands for each version, so that a hundred thousand take little memory.
    times: Vec<(u64, Time)>,
    hasher: RandomState,
    tags: Map<String, Value>,
}

impl<'a> Outline<'a> {
    fn read(name: &'a str, document: &Document) -> Result<Self> {
        let (mut times, hasher, mut tags) = (Vec::new(), RandomState::new(), Map::new());
        let mut is_packument = false;
        JsonStream::document(document.reader(), |stream, field| {
            // A package that was unpublished has `time` and no versions.
            is_packument |= matches!(field, "versions" | "time");
            match field {
                "versions" => stream.members(|stream, _| stream.skip()),
                "time" => stream.members(|stream, version| {
                    let time = parse_time(stream.value()?.trim_matches('"'));
                    times.extend(time.map(|time| (hasher.hash_one(version), time)));
                    Ok(())
                }),
                TAGS => stream.value().map(|text| tags = from_text(text).unwrap_or_default()),
                _ => stream.skip(),
            }
        })?;
        times.sort_unstable();
        is_packument.then_some(Self { name, times, hasher, tags }).ok_or(Problem::malformed("not a package document"))
    }

    /// All that a verdict needs.
    fn release(&self, version: &str) -> Release {
        let position = self.times.binary_search_by_key(&self.hasher.hash_one(version), |(hash, _)| *hash);
        let published = position.ok().map(|position| self.times[position].1);
        Release { published, ..Release::new(tarball_key(self.name, version), self.name, version) }
    }
}

/// What a client is shown of a packument.
struct Offer<'a> {
    outline: Outline<'a>,
    document: &'a Document,
    view: &'a dyn View,
}

impl Offer<'_> {
    fn has(&self, version: &str) -> bool {
        is_segment(version) && self.view.offers(&self.outline.release(version))
    }

    fn tags(&self) -> Result<Map<String, Value>> {
        let mut tags = Map::new();
        for (tag, target) in &self.outline.tags {
            let repaired = match target.as_str().filter(|version| !self.has(version)) {
                None => Some(target.clone()),
                Some(hidden) if tag == "latest" => self.latest_below(hidden)?.map(Value::from),
                Some(_) => None,
            };
            tags.extend(repaired.map(|target| (tag.clone(), target)));
        }
        Ok(tags)
    }

    /// A bare install follows `latest`. It moves down by version order, since by date a backport could win.
    fn latest_below(&self, old: &str) -> Result<Option<String>> {
        let (mut lower, mut other) = (None::<String>, None);
        each_manifest(self.document, &mut |version, _| {
            if self.has(version) {
                let is_lower = Order::Semver.compare(version, old).is_some_and(|order| order.is_le());
                let best = if is_lower { &mut lower } else { &mut other };
                *best = Order::Semver.newest(best.as_deref().into_iter().chain([version])).map(String::from);
            }
            Ok(())
        })?;
        Ok(lower.or(other))
    }
}

fn each_manifest(document: &Document, visit: &mut dyn FnMut(&str, Option<Object>) -> Result<()>) -> Result<()> {
    JsonStream::document(document.reader(), |stream, field| match field {
        "versions" => stream.members(|stream, version| stream.record(&mut |manifest| visit(version, manifest))),
        _ => stream.skip(),
    })
}

fn read_dist(manifest: &Object, document: &Document, release: &mut Release) -> Option<()> {
    let dist: Object = manifest.get("dist")?;
    let sha1 = || Checksum::from_hex(Algorithm::Sha1, dist.get("shasum")?);
    release.checksum = dist.text("integrity").as_deref().and_then(Checksum::from_integrity).or_else(sha1);
    release.link = document.target(&dist.text("tarball")?);
    Some(())
}

struct Rewriter<'a> {
    name: &'a str,
    base: &'a str,
    is_abbreviated: bool,
}

impl Rewriter<'_> {
    fn whole(&self, document: &Document, offer: Option<&Offer>, out: &mut dyn Write) -> Result<()> {
        let is_hidden = |version: &str| !offer.map_or_else(|| is_segment(version), |offer| offer.has(version));
        let mut packument = Joined::open(out, b"{")?;
        let mut modified = None;
        JsonStream::document(document.reader(), |stream, field| match (field, offer) {
            ("versions" | "time", _) => {
                let mut members = Joined::open(packument.member(field)?, b"{")?;
                stream.members(|stream, version| match field {
                    "time" if matches!(version, "created" | "modified" | "unpublished") || !is_hidden(version) => {
                        let time = stream.value()?;
                        if version == "modified" {
                            modified = Some(time.to_owned());
                        }
                        Ok(members.member(version)?.write_all(time.as_bytes())?)
                    }
                    "versions" if !is_hidden(version) => {
                        stream.record(&mut |manifest| Ok(self.manifest(version, manifest, members.member(version)?)?))
                    }
                    _ => stream.skip(),
                })?;
                Ok(members.close(b"}")?)
            }
            (TAGS, Some(offer)) => stream.skip().and(Ok(packument.put(TAGS, offer.tags()?)?)),
            // It holds the upstream's address.
            ("_attachments" | "_distfiles" | "_uplinks", _) => stream.skip(),
            _ if self.is_abbreviated && (BULK.contains(&field) || field == "modified") => stream.skip(),
            _ => Ok(packument.member(field)?.write_all(stream.value()?.as_bytes())?),
        })?;
        if let Some(time) = modified.filter(|_| self.is_abbreviated) {
            packument.member("modified")?.write_all(time.as_bytes())?;
        }
        Ok(packument.close(b"}")?)
    }

    /// `wanted` is a version or a tag.
    fn one_version(&self, document: &Document, offer: &Offer, wanted: &str, out: &mut dyn Write) -> Result<()> {
        let tags = offer.tags()?;
        let wanted = tags.get(wanted).and_then(Value::as_str).unwrap_or(wanted);
        let mut is_found = false;
        each_manifest(document, &mut |version, manifest| {
            if version == wanted && offer.has(version) && !std::mem::replace(&mut is_found, true) {
                self.manifest(version, manifest, out)?;
            }
            Ok(())
        })?;
        is_found
            .then_some(())
            .ok_or_else(|| Problem::not_found(format_args!("{} has no version or tag {wanted}", self.name)))
    }

    fn manifest(&self, version: &str, manifest: Option<Object>, out: &mut dyn Write) -> std::io::Result<()> {
        let Some(mut manifest) = manifest else { return out.write_all(b"{}") };
        let mut dist: Object = manifest.get("dist").unwrap_or_default();
        dist.set("tarball", format!("{}/{}", self.base, encode_path(&tarball_key(self.name, version))));
        if let Some(mut attestations) = dist.get::<Object>("attestations") {
            attestations
                .set("url", format!("{}/-/npm/v1/attestations/{}@{version}", self.base, encode_segment(self.name)));
            dist.set_raw("attestations", attestations.to_json());
        }
        manifest.set_raw("dist", dist.to_json());
        if self.is_abbreviated {
            let scripts: Object = manifest.get("scripts").unwrap_or_default();
            if ["preinstall", "install", "postinstall"].iter().any(|script| scripts.raw(script).is_some()) {
                manifest.set("hasInstallScript", true);
            }
            manifest.remove(BULK);
        }
        manifest.write(out)
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{BASE, Shelf};
    use super::*;

    fn shelf() -> Shelf {
        let version = |number: &str| {
            let tarball = format!("https://files.example/{number}.tgz");
            let dist =
                json!({ "tarball": tarball, "shasum": "a9993e364706816aba3e25717850c26c9cd0d89d", "signatures": [1] });
            json!({ "version": number, "dist": dist, "readme": "long", "libc": ["musl"], "scripts": { "install": "make" } })
        };
        let numbers = ["1.0.0", "1.9.0", "2.0.0", "3.0.0-rc.1", "1.1.0"];
        let packument = json!({
            "name": "@tea/pot",
            "dist-tags": { "latest": "2.0.0", "next": "3.0.0-rc.1", "old": "1.0.0" },
            "versions": numbers.iter().map(|number| (number.to_string(), version(number))).collect::<Map<_, _>>(),
            "time": { "modified": "2025-02-02T00:00:00.000Z", "1.0.0": "2020-01-01T00:00:00.000Z", "2.0.0": "2025-01-01T00:00:00.000Z" },
        });
        Shelf::new(&Npm).holding("@tea/pot", FULL, packument.to_string())
    }

    #[test]
    fn paths_name_resources() {
        let tarball = Some("Immutable @tea/pot/-/pot-1.0.0-rc-1.tgz @tea/pot 1.0.0-rc-1");
        for (path, meaning) in [
            ("/JSONStream", Some("Index JSONStream JSONStream")),
            ("/%40tea%2Fpot", Some("Index @tea/pot @tea/pot")),
            ("/@tea/pot/latest", Some("Index @tea/pot @tea/pot")),
            ("/-/package/@tea%2fpot/dist-tags", Some("Index @tea/pot @tea/pot")),
            ("/@tea/pot/-/pot-1.0.0-rc-1.tgz", tarball),
            ("/@tea%2fpot/-/pot-1.0.0-rc-1.tgz", tarball),
            ("/@tea/pot/-/@tea/pot-1.0.0-rc-1.tgz", tarball),
            ("/kettle/-/other-1.0.0.tgz", None),
            ("/@tea", None),
            ("/-/user/x", None),
        ] {
            assert_eq!(shelf().meaning(path).as_deref(), meaning, "{path}");
        }
        assert_eq!(packument("@tea/pot").from, [Target::Path("@tea%2fpot".into())]);
    }

    #[test]
    fn a_packument_gives_links_checksums_and_times() {
        let release = shelf().releases("/@tea/pot").unwrap().remove(0);
        assert_eq!(release.link, Some(Target::parse("https://files.example/1.0.0.tgz")));
        assert_eq!(
            (release.checksum.unwrap().algorithm, release.published),
            (Algorithm::Sha1, parse_time("2020-01-01"))
        );
        for wrong in ["<html>", r#"{"error":"login"}"#, r#"{"versions":{"1.0.0":{}"#] {
            assert!(Shelf::new(&Npm).holding("a", FULL, wrong).releases("/a").is_err(), "{wrong}");
        }
    }

    #[test]
    fn every_form_points_here_and_keeps_what_installers_need() {
        let dist = json!({
            "tarball": format!("{BASE}/@tea/pot/-/pot-2.0.0.tgz"),
            "shasum": "a9993e364706816aba3e25717850c26c9cd0d89d",
            "signatures": [1],
        });
        let full = shelf().render_json("/@tea/pot", FULL);
        assert_eq!((&full["versions"]["2.0.0"]["dist"], &full["versions"]["2.0.0"]["readme"]), (&dist, &json!("long")));
        assert_eq!(shelf().render_json("/@tea/pot/latest", FULL), full["versions"]["2.0.0"]);
        let slim = shelf().render_json("/@tea/pot", ABBREVIATED);
        assert_eq!(
            slim["versions"]["2.0.0"],
            json!({ "version": "2.0.0", "dist": dist, "libc": ["musl"], "hasInstallScript": true })
        );
        assert_eq!((&slim["time"], &slim["modified"]), (&full["time"], &full["time"]["modified"]));
    }

    #[test]
    fn a_version_with_no_manifest_is_judged_like_any_other() {
        let time = json!({ "created": "2020-01-01", "1.0.0": "2020-01-01", "2.0.0": "2021-01-01" });
        let packument = json!({ "time": time, "dist-tags": { "latest": "2.0.0" }, "versions": { "1.0.0": {} } });
        let shown = Shelf::new(&Npm).holding("a", FULL, packument.to_string()).hiding("2.0.0").render_json("/a", FULL);
        assert_eq!(shown["time"], json!({ "created": "2020-01-01", "1.0.0": "2020-01-01" }));
        assert_eq!(shown["dist-tags"], json!({ "latest": "1.0.0" }));
    }

    #[test]
    fn hiding_a_version_repairs_the_tags() {
        let shelf = shelf().hiding("2.0.0").hiding("1.0.0");
        let packument = shelf.render_json("/@tea/pot", FULL);
        assert_eq!(packument["dist-tags"], json!({ "latest": "1.9.0", "next": "3.0.0-rc.1" }));
        assert_eq!(shelf.render_json("/-/package/@tea/pot/dist-tags", FULL), packument["dist-tags"]);
        assert!(!packument.to_string().contains("2.0.0"));
        assert_eq!(shelf.render("/@tea/pot/2.0.0", FULL).unwrap_err().status, 404);
        shelf.fuzz("/@tea/pot", ABBREVIATED);
    }
}
