//! Container registries: the pull side of the OCI distribution protocol.
//!
//! - Each registry is a repository, chosen by the name's first segment or by containerd's `?ns=`. The main one is
//!   Docker's default registry, where a name of one segment lies under `library/`.
//! - Manifests are never converted. One fetched by tag also answers for its digest, with no further call.
//! - A tag is revalidated by HEAD, which Docker Hub does not count as a pull.
//! - A layer belongs to many images, so rules on a version act on manifests.

use super::*;
use crate::digest::Digest;
use crate::json::{items, json};
use crate::text::is_made_of;
use crate::upstream::Target;
use serde_json::Value;

pub struct Oci;

/// Offered all at once, or some registries answer 404 or a legacy form.
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";
const MAX_MANIFEST: u64 = 4 << 20;
/// For one image: its index and each platform's manifest.
const MAX_MANIFESTS: usize = 256;
const DIGEST: &str = "Docker-Content-Digest";
const API_VERSION: (&str, &str) = ("Docker-Distribution-API-Version", "registry/2.0");
const HUB_API: &str = "registry-1.docker.io";

impl Adapter for Oci {
    fn about(&self) -> &'static About {
        &About {
            name: "docker",
            title: "Docker",
            prefix: "v2",
            purpose: "Container images and other OCI artifacts",
            default_upstreams: &[
                ("docker", "https://registry-1.docker.io"),
                ("docker/ghcr.io", "https://ghcr.io"),
                ("docker/quay.io", "https://quay.io"),
                ("docker/registry.k8s.io", "https://registry.k8s.io"),
            ],
            aliases: &["docker.io", "index.docker.io", HUB_API],
            kept_headers: &["Link", "OCI-Filters-Applied"],
            passes_denials: true,
            purl: "docker",
            ..About::USUAL
        }
    }

    /// An official image is `library/alpine` however it is written. The empty prefix of a `*` rule stays empty.
    fn normalize(&self, name: &str) -> String {
        let name = name.to_ascii_lowercase();
        let on_hub = self.about().aliases.iter().find_map(|host| name.strip_prefix(host)?.strip_prefix('/'));
        let name = on_hub.unwrap_or(&name);
        if name.is_empty() || name.contains(['/', '*']) { name.into() } else { format!("library/{name}") }
    }

    fn repository_in_query(&self, query: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(query.as_bytes());
        pairs.find(|(name, _)| name == "ns").map(|(_, registry)| registry.to_ascii_lowercase())
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        let segments = ask.path.segments();
        let [name @ .., kind, reference] = &segments[..] else {
            let ping = Reply::json(200, &json!({})).header(API_VERSION.0, API_VERSION.1);
            return segments.is_empty().then_some(Route::Local(ping));
        };
        let image = Image::named(&name.join("/"), ask.place)?;
        let query: Vec<_> = ask.query.split('&').filter(|pair| !pair.is_empty() && !pair.starts_with("ns=")).collect();
        let listing = || image.resource(Class::Index, &format!("{kind}/{reference}"), &query.join("&"));
        Some(Route::Cached(match (*kind, *reference) {
            ("manifests", reference) => image.manifest(reference)?,
            ("blobs", digest) => image.blob(digest)?,
            ("tags", "list") => listing().text("application/json"),
            ("referrers", digest) if parse_digest(digest).is_some() => listing().text("*/*"),
            _ => return None,
        }))
    }

    fn promised_checksum(&self, resource: &Resource, headers: &Headers) -> Option<Checksum> {
        parse_digest(headers.get(DIGEST).filter(|_| resource.class != Class::Index)?)
    }

    fn scan(&self, resource: &Resource, document: &Document, _: &mut dyn FnMut(Release)) -> Result<()> {
        // Only a manifest has a version.
        if resource.version.is_empty() { Ok(()) } else { read_manifest(document).map(drop) }
    }

    /// A tag's manifest, unchanged, with the digest that not every upstream states.
    fn render(&self, _: &Resource, document: &Document, _: &dyn View, out: &mut dyn Write) -> Result<Headers> {
        std::io::copy(&mut document.reader(), out)?;
        let digest = Checksum::from(Digest::of_reader(document.reader())?);
        Ok(document.headers.only(&["Content-Type"]).with(DIGEST, &digest).with("ETag", format_args!("\"{digest}\"")))
    }

    fn dress(&self, resource: &Resource, _: &str, headers: &mut Headers) {
        headers.set(API_VERSION.0, API_VERSION.1);
        if let Some(digest) = &resource.checksum {
            headers.set(DIGEST, digest);
            headers.set("ETag", format_args!("\"{digest}\""));
        }
    }

    fn refusal(&self, problem: Problem) -> Reply {
        let (status, code) = match problem.status {
            404 if problem.message.contains("/blobs/") => (404, "BLOB_UNKNOWN"),
            404 => (404, "MANIFEST_UNKNOWN"),
            // A 401 would make the client look for a login here.
            401 | 403 => (403, "DENIED"),
            451 => (451, "DENIED"),
            status @ (400 | 405) => (status, "UNSUPPORTED"),
            429 => (429, "TOOMANYREQUESTS"),
            status => (status, "UNAVAILABLE"),
        };
        let errors = json!([{ "code": code, "message": problem.message }]);
        Reply::from(problem.with_status(status).field("errors", errors)).header(API_VERSION.0, API_VERSION.1)
    }

    fn index_of(&self, place: &Place, name: &str) -> Option<Resource> {
        Some(Image::named(name, place)?.resource(Class::Index, "tags/list", "").text("application/json"))
    }

    /// The tag or digest, then every platform's manifest, config and layers.
    fn paths_for(&self, name: &str, version: Option<&str>, view: &dyn View) -> Result<Vec<String>> {
        let invalid = || Problem::bad_request(format_args!("{name:?} with that tag or digest is not an image"));
        let image = Image::named(name, view.place()).ok_or_else(invalid)?;
        let mut manifests = vec![image.manifest(version.unwrap_or("latest")).ok_or_else(invalid)?];
        let (mut keys, mut visited) = (Vec::new(), 0);
        while let Some(resource) = manifests.pop() {
            visited += 1;
            if visited > MAX_MANIFESTS {
                return Err(Problem::malformed(format_args!("{name} has over {MAX_MANIFESTS} manifests")));
            }
            let document = view.read(&resource)?;
            let manifest = read_manifest(&document)?;
            let own = image.manifest(&Checksum::from(Digest::of_reader(document.reader())?).to_string());
            let parts = |field: &str| items(&manifest[field]);
            manifests.extend(parts("manifests").filter_map(|part| image.manifest(part["digest"].as_str()?)));
            // A layer with `urls` is a foreign one, which the registry does not hold.
            let blobs = parts("layers").chain([&manifest["config"]]).filter(|part| part["urls"].is_null());
            let blobs = blobs.filter_map(|part| image.blob(part["digest"].as_str()?));
            for part in [resource].into_iter().chain(own).chain(blobs) {
                keys.extend(Some(part.key).filter(|key| !keys.contains(key)));
            }
        }
        Ok(keys)
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        let (server, authority, registry) = (endpoint.server, endpoint.authority(), endpoint.name);
        let mut daemon = if registry.is_empty() { json!({ "registry-mirrors": [server] }) } else { json!({}) };
        if endpoint.is_plain_http() {
            daemon["insecure-registries"] = json!([authority]);
        }
        let registry = if registry.is_empty() { "REGISTRY" } else { registry };
        Setup {
            config: Some(format!("{daemon:#}\n")),
            config_path: Some("/etc/docker/daemon.json"),
            note: Some(format!(
                "Merge this into the file and restart Docker. Its mirrors cover Docker Hub only: pull other images as \
                 {authority}/{registry}/IMAGE. For containerd, set server = \"{server}\" in the registry's hosts.toml."
            )),
            review_required: true,
            ..Setup::default()
        }
    }
}

struct Image<'a> {
    name: String,
    place: &'a Place,
}

impl<'a> Image<'a> {
    fn named(name: &str, place: &'a Place) -> Option<Self> {
        let is_component = |text: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'_' | b'-'))
        };
        let is_name = name.len() <= 255 && name.split('/').all(is_component);
        is_name.then(|| Self { name: if place.name.is_empty() { Oci.normalize(name) } else { name.into() }, place })
    }

    fn resource(&self, class: Class, tail: &str, query: &str) -> Resource {
        let Self { name, place } = self;
        let api = if place.upstream_path.split('/').any(|segment| segment == "v2") { "" } else { "v2/" };
        // A private registry that stands in for Docker Hub may keep such an image at its top level.
        let bare = name.strip_prefix("library/").filter(|_| place.name.is_empty() && place.upstream_host != HUB_API);
        let names = [name.as_str()].into_iter().chain(bare.filter(|bare| !bare.contains('/')));
        let from = names.map(|name| Target::with_query(format!("{api}{name}/{tail}"), query)).collect();
        let key = Target::with_query(format!("{name}/{tail}"), query).to_string();
        Resource { from, ..Resource::new(class, key) }.of(Oci.normalize(name), "")
    }

    fn manifest(&self, reference: &str) -> Option<Resource> {
        let is_tag =
            (1..=128).contains(&reference.len()) && !reference.starts_with(['.', '-']) && is_made_of(reference, "_.-");
        let tail = format!("manifests/{reference}");
        let resource = if is_tag {
            self.resource(Class::Replaceable, &tail, "").probed().rendered("manifest")
        } else {
            Resource { checksum: Some(parse_digest(reference)?), ..self.resource(Class::Immutable, &tail, "") }
        };
        Some(Resource { accept: MANIFEST_TYPES, version: reference.into(), ..resource })
    }

    fn blob(&self, digest: &str) -> Option<Resource> {
        let checksum = Some(parse_digest(digest)?);
        let blob = self.resource(Class::Immutable, &format!("blobs/{digest}"), "");
        Some(Resource { checksum, ..blob }.probed().typed("application/octet-stream"))
    }
}

/// Only the one spelling that the protocol allows.
fn parse_digest(text: &str) -> Option<Checksum> {
    let is_allowed = text.starts_with("sha256:") || text.starts_with("sha512:");
    Checksum::parse(text).filter(|digest| is_allowed && digest.to_string() == text)
}

fn read_manifest(document: &Document) -> Result<Value> {
    if document.body.length().is_none_or(|length| length > MAX_MANIFEST) {
        return Err(Problem::malformed(format_args!("the manifest is over {MAX_MANIFEST} bytes")));
    }
    let manifest = std::io::read_to_string(document.reader()).ok().and_then(|text| text.parse::<Value>().ok());
    let manifest = manifest.filter(|fields| fields["schemaVersion"].is_number() || fields["mediaType"].is_string());
    manifest.ok_or(Problem::malformed("not an image manifest"))
}

#[cfg(test)]
mod tests {
    use super::super::testing::Shelf;
    use super::*;

    fn digest(of: &str) -> String {
        Checksum::from(Digest::of(of)).to_string()
    }

    #[test]
    fn paths_name_resources() {
        for (path, meaning) in [
            ("/alpine/manifests/3.20", Some("Replaceable library/alpine/manifests/3.20 library/alpine 3.20")),
            ("/a/blobs/manifests/SUM", Some("Immutable a/blobs/manifests/SUM a/blobs SUM")),
            ("/a/b/blobs/SUM?ns=docker.io", Some("Immutable a/b/blobs/SUM a/b")),
            ("/a/b/tags/list?ns=docker.io&n=2", Some("Index a/b/tags/list?n=2 a/b")),
            ("/a/b/referrers/SUM", Some("Index a/b/referrers/SUM a/b")),
            ("/Alpine/manifests/3", None),
            ("/a/manifests/md5:00000000000000000000000000000000", None),
            ("/a/blobs/uploads", None),
            ("/manifests/3", None),
            ("/_catalog", None),
        ] {
            let filled = |text: &str| text.replace("SUM", &digest(""));
            assert_eq!(Shelf::new(&Oci).meaning(&filled(path)), meaning.map(filled), "{path}");
        }
    }

    #[test]
    fn an_image_is_its_index_manifests_config_and_layers() {
        let foreign = json!({ "digest": digest("foreign"), "urls": ["https://upstream.example"] });
        let layers = json!([{ "digest": digest("layer") }, foreign]);
        let manifest = json!({ "schemaVersion": 2, "config": { "digest": digest("config") }, "layers": layers });
        let (manifest, key) = (manifest.to_string(), |kind, of: &str| format!("a/b/{kind}/{}", digest(of)));
        let index = json!({ "schemaVersion": 2, "manifests": [{ "digest": digest(&manifest) }] }).to_string();
        let shelf = Shelf::new(&Oci).holding("a/b/manifests/latest", "", &index);
        let shelf = shelf.holding(&key("manifests", &manifest), "", &manifest);
        let parts = [("manifests", &*index), ("manifests", &manifest), ("blobs", "layer"), ("blobs", "config")];
        assert_eq!(Oci.paths_for("a/b", None, &shelf).unwrap()[1..], parts.map(|(kind, of)| key(kind, of)));
        shelf.fuzz("/a/b/manifests/latest", "");
    }
}
