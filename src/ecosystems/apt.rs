//! APT archives, with `dists/` and `pool/` or flat. They are signed, so every byte is relayed and nothing is hidden.
//!
//! - An index is served only if it is the one that the served Release promises, and is fetched by its hash where the
//!   archive allows that. Anything else ends in apt's "Hash Sum mismatch".
//! - apt probes for files that an archive need not have, so 404s are routine.
//! - A package is fetched from the path that was asked for. Its name and version come from the file's name.

use super::signed::{Listed, confirm_root, each_stanza, newest_of, signature_of, split_folder, unpacked};
use super::*;
use crate::digest::Algorithm;
use crate::http::encode_path;
use crate::problem::IfFound;
use crate::text::is_made_of;
use crate::upstream::Target;

pub struct Apt;

/// In the order that apt asks for them.
const ROOTS: [&str; 2] = ["InRelease", "Release"];
/// As in `stable/updates`.
const MAX_SUITE_DEPTH: usize = 3;
const FLAT_INDEXES: [&str; 4] = ["Packages", "Sources", "Contents", "Translation"];

impl Adapter for Apt {
    fn about(&self) -> &'static About {
        &About {
            name: "apt",
            title: "APT",
            prefix: "apt",
            purpose: "Debian and Ubuntu packages for apt",
            order: Order::Debian,
            purl: "deb",
            ..About::USUAL
        }
    }

    fn normalize(&self, name: &str) -> String {
        name.to_ascii_lowercase()
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        let path = ask.path.joined();
        let resource = match path.split('/').collect::<Vec<_>>()[..] {
            [""] => return None,
            [.., "by-hash", algorithm, hex] => {
                let algorithm = Algorithm::named(algorithm.trim_end_matches("Sum"))?;
                Resource { checksum: Some(Checksum::from_hex(algorithm, hex)?), ..Resource::immutable(&path) }
            }
            _ => match package_in(split_folder(&path).1) {
                Some((name, version)) => Resource::immutable(&path).of(self.normalize(name), version),
                None => Resource::index(&path),
            },
        };
        Some(resource.in_both_spellings().into())
    }

    fn resolve(&self, resource: Resource, sources: &dyn Sources) -> Result<Resource> {
        let (folder, name) = split_folder(&resource.key);
        if resource.class != Class::Index {
            return Ok(resource);
        }
        if name == "Release.gpg" {
            return signature_of(index(format!("{folder}Release")), resource, sources);
        }
        let Some((root, release)) = release_above(&resource.key, sources) else { return Ok(resource) };
        let (text, wanted) = (release.small_text()?, &resource.key[split_folder(&root.key).0.len()..]);
        let promise = promises(&text).filter(|promise| promise.path == wanted).max_by_key(|promise| promise.rank());
        let Some(Promise { section, checksum, size, .. }) = promise else { return Ok(resource) };
        let by_hash = text.lines().any(|line| line.trim_end().eq_ignore_ascii_case("Acquire-By-Hash: yes"));
        let by_hash = by_hash.then(|| encode_path(&format!("{folder}by-hash/{section}/{}", checksum.hex())));
        let from = by_hash.map(Target::Path).into_iter().chain(resource.from.clone()).collect();
        Ok(Resource { from, checksum: Some(checksum), size: Some(size), ..resource }.tied_to(root))
    }

    fn locate(&self, resource: Resource, sources: &dyn Sources) -> Result<Resource> {
        confirm_root(&resource, sources).map(|()| resource)
    }

    fn scan(&self, resource: &Resource, document: &Document, _: &mut dyn FnMut(Release)) -> Result<()> {
        let is_field = |line: &str| line.split_once(':').is_some_and(|(name, _)| is_made_of(name, "-"));
        let is_sound = match split_folder(&resource.key).1 {
            "InRelease" => document.small_text()?.contains("-----END PGP SIGNATURE-----"),
            "Release" => document.small_text()?.lines().any(is_field),
            _ => true,
        };
        is_sound.then_some(()).ok_or(Problem::malformed("not a whole Release file"))
    }

    fn refusal(&self, problem: Problem) -> Reply {
        plain_refusal(problem)
    }

    /// `package` is `SUITE/COMPONENT/ARCHITECTURE/NAME`, or `FOLDER/NAME` in a flat archive.
    fn paths_for(&self, package: &str, version: Option<&str>, view: &dyn View) -> Result<Vec<String>> {
        let (folder, name) = split_folder(package);
        let lists = match folder.split_terminator('/').collect::<Vec<_>>()[..] {
            [ref suite @ .., component, architecture] if !suite.is_empty() => {
                [&format!("binary-{architecture}/Packages"), "binary-all/Packages", "i18n/Translation-en"]
                    .map(|list| format!("dists/{}/{component}/{list}", suite.join("/")))
                    .to_vec()
            }
            _ => vec![format!("{folder}Packages")],
        };
        let unknown = format!("{package} lies in no suite; name it as SUITE/COMPONENT/ARCHITECTURE/NAME");
        let (root, _) = release_above(&lists[0], view).ok_or(Problem::not_found(unknown))?;
        let read = |key: &String| view.read(&self.resolve(index(key.clone()), view)?).if_found();
        let (mut keys, mut files) = (vec![root.key.clone()], Vec::new());
        let signature = format!("{}.gpg", root.key);
        if split_folder(&root.key).1 == "Release" && read(&signature)?.is_some() {
            keys.push(signature);
        }
        for list in &lists {
            // apt takes the first form that the Release offers. Container images prefer gzip, so both are kept.
            let forms = [".xz", ".gz", ""].map(|ending| format!("{list}{ending}"));
            let mut held = None;
            for form in forms {
                if let Some(document) = if held.is_some() && form == *list { None } else { read(&form)? } {
                    keys.push(form);
                    held = Some(document);
                }
            }
            let Some(document) = held.filter(|_| list.ends_with("Packages")) else { continue };
            each_stanza(unpacked(&document)?, ["Package", "Version", "Filename"], |[listed, version, file]| {
                let file = || Listed { version: version.into(), key: file.trim_start_matches("./").into() };
                files.extend((listed == name).then(file));
            })?;
        }
        keys.extend(newest_of(files, Order::Debian, package, version)?);
        Ok(keys.iter().map(|key| encode_path(key)).collect())
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        let (url, name) = (endpoint.url, endpoint.name);
        // The two archives that every Debian machine has. For any other, only its user knows the suite.
        let known = match name {
            "debian" => Some(("bookworm", "/etc/apt/sources.list.d/depsilo-debian.list")),
            "debian-security" => Some(("bookworm-security", "/etc/apt/sources.list.d/depsilo-debian-security.list")),
            _ => None,
        };
        let address = if name.is_empty() { format!("{url}/ARCHIVE") } else { url.into() };
        let example =
            if known.is_some() { " The line shown is for Debian 12; use your own release's name." } else { "" };
        Setup {
            config: known.map(|(suite, _)| format!("deb {url} {suite} main\n")),
            config_path: known.map(|(_, path)| path),
            note: Some(format!(
                "In /etc/apt/sources.list and sources.list.d, replace the archive's address by {address}. \
                 Keep the suites, components and keys.{example}"
            )),
            verify: Some("apt-get update".into()),
            review_required: true,
            ..Setup::default()
        }
    }
}

fn index(key: String) -> Resource {
    Resource::index(key).in_both_spellings()
}

/// `name_version_arch.deb`, or one of a source package's files.
fn package_in(file: &str) -> Option<(&str, &str)> {
    if let Some(stem) = [".deb", ".udeb", ".ddeb"].iter().find_map(|ending| file.strip_suffix(ending)) {
        let mut parts = stem.split('_');
        return Some((parts.next()?, parts.next().unwrap_or_default()));
    }
    let (name, rest) = file.split_once('_')?;
    let end =
        [".orig.tar.", ".orig-", ".debian.tar.", ".diff.gz", ".dsc", ".tar."].iter().find_map(|end| rest.find(end));
    Some((name, &rest[..end?])).filter(|_| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// The Release that a client has read before it asks for this index.
fn release_above(key: &str, sources: &dyn Sources) -> Option<(Resource, Document)> {
    let (folder, name) = split_folder(key);
    let segments: Vec<_> = folder.split_inclusive('/').collect();
    let folders: Vec<String> = match segments.iter().position(|segment| *segment == "dists/") {
        _ if ROOTS.contains(&name) => return None,
        Some(dists) => (dists + 2..=segments.len()).take(MAX_SUITE_DEPTH).map(|end| segments[..end].concat()).collect(),
        None if FLAT_INDEXES.iter().any(|start| name.starts_with(start)) => vec![folder.into()],
        None => return None,
    };
    let mut roots = folders.iter().flat_map(|folder| ROOTS.map(|root| index(format!("{folder}{root}"))));
    roots.find_map(|root| sources.read(&root).ok().map(|document| (root, document)))
}

/// What a Release says of one index.
struct Promise<'a> {
    section: &'a str,
    checksum: Checksum,
    size: u64,
    path: &'a str,
}

impl Promise<'_> {
    /// SHA-256 comes first because the store names files by it, and so knows one that it holds under another name.
    fn rank(&self) -> (bool, Algorithm) {
        (self.checksum.algorithm == Algorithm::Sha256, self.checksum.algorithm)
    }
}

fn promises(release: &str) -> impl Iterator<Item = Promise<'_>> {
    let mut section = "";
    release.lines().filter_map(move |line| {
        if !line.starts_with([' ', '\t']) {
            section = line.trim_end().trim_end_matches(':');
            return None;
        }
        let mut words = line.split_whitespace();
        let checksum = Checksum::from_hex(Algorithm::named(section.trim_end_matches("Sum"))?, words.next()?)?;
        let (size, path) = (words.next()?.parse().ok()?, words.next()?);
        Some(Promise { section, checksum, size, path: path.trim_start_matches("./") })
    })
}

#[cfg(test)]
mod tests {
    use super::super::testing::Shelf;
    use super::*;
    use crate::digest::Digest;

    fn release(path: &str) -> String {
        let (weak, strong) = ("0".repeat(32), Digest::of("index"));
        format!(
            "Suite: x\r\nAcquire-By-Hash: yes\r\nMD5Sum:\r\n {weak} 5 {path}\r\nSHA256:\r\n {strong}   5 {path}\r\n"
        )
    }

    #[test]
    fn paths_name_resources() {
        for (path, meaning) in [
            ("/pool/g/g%2b%2b_4%7e1_all.deb", Some("Immutable pool/g/g++_4~1_all.deb g++ 4~1")),
            ("/./Tea_1.0_amd64.udeb", Some("Immutable Tea_1.0_amd64.udeb tea 1.0")),
            ("/pool/tea_1.0.orig.tar.gz", Some("Immutable pool/tea_1.0.orig.tar.gz tea 1.0")),
            ("/pool/tea_1.0-2.debian.tar.xz", Some("Immutable pool/tea_1.0-2.debian.tar.xz tea 1.0-2")),
            ("/dists/x/main/i18n/Translation-pt_BR.xz", Some("Index dists/x/main/i18n/Translation-pt_BR.xz")),
            ("/dists/x/main/dep11/icons-64x64.tar.gz", Some("Index dists/x/main/dep11/icons-64x64.tar.gz")),
            ("/dists/x/main/by-hash/SHA256/12", None),
        ] {
            assert_eq!(Shelf::new(&Apt).meaning(path).as_deref(), meaning, "{path}");
        }
    }

    #[test]
    fn an_index_is_the_file_that_its_release_promises() {
        for (root, listed) in [
            ("dists/x/InRelease", "main/binary-all/Packages.xz"),
            ("debian/dists/x/updates/Release", "main/source/Sources.gz"),
            ("flat/InRelease", "Packages"),
        ] {
            let key = format!("{}{listed}", split_folder(root).0);
            let index = Shelf::new(&Apt).holding(root, "", release(listed)).resource(&key, "").unwrap();
            assert_eq!((index.checksum, index.size), (Some(Digest::of("index").into()), Some(5)), "{key}");
            let by_hash = format!("{}by-hash/SHA256/{}", split_folder(&key).0, Digest::of("index"));
            assert_eq!(index.from, [Target::Path(by_hash), Target::Path(key)]);
        }
    }

    #[test]
    fn warmup_takes_the_release_the_list_and_the_newest_file() {
        let stanza = |version| format!("Package: tea\nVersion: 1:{version}\nFilename: pool/tea_{version}_all.deb\n\n");
        let (root, list) = ("dists/x/InRelease", "dists/x/main/binary-arm64/Packages");
        let shelf = Shelf::new(&Apt).holding(root, "", "").holding(list, "", stanza("10-1") + &stanza("9-1"));
        let paths = |version| Apt.paths_for("x/main/arm64/tea", version, &shelf).unwrap();
        assert_eq!(paths(None), [root, list, "pool/tea_10-1_all.deb"]);
        assert_eq!(paths(Some("9"))[2], "pool/tea_9-1_all.deb");
    }

    #[test]
    fn a_damaged_release_never_fails_its_indexes() {
        crate::fuzz::text_mutations(&[release("Packages")], 500, |text| {
            assert!(Shelf::new(&Apt).holding("Release", "", text).resource("/Packages", "").is_some());
        });
    }
}
