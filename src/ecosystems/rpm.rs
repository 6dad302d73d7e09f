//! RPM repositories. `repomd.xml` is signed and hashes all the rest, so every byte is relayed and nothing is hidden.
//!
//! - A metadata file is served only if it is the one that the served `repomd.xml` promises.
//! - A package that is signed again keeps its name, so packages are revalidated.

use super::signed::{Listed, confirm_root, newest_of, signature_of, split_folder, split_version, unpacked};
use super::*;
use crate::digest::Algorithm;
use crate::http::encode_path;
use crate::problem::{Context, IfFound};
use std::io::{BufRead, BufReader, Read};

pub struct Rpm;

const ROOT: &str = "repodata/repomd.xml";
const PACKAGE_MAGIC: &[u8] = b"\xed\xab\xee\xdb";
/// The most text between two tags.
const MAX_TEXT: u64 = 1 << 20;

impl Adapter for Rpm {
    fn about(&self) -> &'static About {
        &About {
            name: "rpm",
            title: "RPM",
            prefix: "rpm",
            purpose: "RPM packages for dnf, yum and zypper",
            order: Order::Rpm,
            default_upstreams: &[
                ("rpm/fedora", "https://dl.fedoraproject.org/pub/fedora/linux"),
                ("rpm/epel", "https://dl.fedoraproject.org/pub/epel"),
                ("rpm/rocky", "https://dl.rockylinux.org/pub/rocky"),
                ("rpm/almalinux", "https://repo.almalinux.org/almalinux"),
            ],
            purl: "rpm",
            ..About::USUAL
        }
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        let path = Some(ask.path.joined()).filter(|path| !path.is_empty())?;
        let (folder, file) = split_folder(&path);
        let is_hashed =
            file.split_once('-').is_some_and(|(hash, _)| hash.len() >= 32 && crate::digest::unhex(hash).is_some());
        let resource = match file.strip_suffix(".rpm").or(file.strip_suffix(".drpm")) {
            Some(stem) => {
                let (name, version) = package_in(stem);
                Resource::new(Class::Replaceable, &path).of(name, version)
            }
            None if is_hashed && folder.ends_with("repodata/") => Resource::immutable(&path),
            None => Resource::index(&path),
        };
        Some(resource.in_both_spellings().into())
    }

    fn resolve(&self, resource: Resource, sources: &dyn Sources) -> Result<Resource> {
        let (folder, file) = split_folder(&resource.key);
        let Some(top) = folder.strip_suffix("repodata/") else { return Ok(resource) };
        let root = root_in(top);
        if file == "repomd.xml.asc" {
            return signature_of(root, resource, sources);
        }
        if file.starts_with("repomd.xml") {
            return Ok(resource);
        }
        let parts = sources.read(&root).and_then(|document| read_root(&document)).unwrap_or_default();
        let part = parts.into_iter().find(|part| part.location == resource.key[top.len()..]);
        let Some(Part { checksum, .. }) = part else { return Ok(resource) };
        Ok(Resource { checksum, ..resource }.tied_to(root))
    }

    fn locate(&self, resource: Resource, sources: &dyn Sources) -> Result<Resource> {
        confirm_root(&resource, sources).map(|()| resource)
    }

    fn scan(&self, resource: &Resource, document: &Document, _: &mut dyn FnMut(Release)) -> Result<()> {
        if resource.key.ends_with(ROOT) {
            read_root(document)?;
        } else if resource.key.ends_with(".rpm") && !document.starts_with(PACKAGE_MAGIC)? {
            return Err(Problem::malformed("not an RPM package"));
        }
        Ok(())
    }

    fn refusal(&self, problem: Problem) -> Reply {
        plain_refusal(problem)
    }

    /// `package` is `FOLDER/NAME`, where the folder is the one that holds `repodata`.
    fn paths_for(&self, package: &str, version: Option<&str>, view: &dyn View) -> Result<Vec<String>> {
        let (top, name) = split_folder(package);
        let parts = read_root(&view.read(&root_in(top)).context("name an RPM package as FOLDER/NAME")?)?;
        let at = |location: &str| self.resolve(Resource::index(format!("{top}{location}")), view);
        let signature = format!("{ROOT}.asc");
        let mut keys = vec![root_in(top).key];
        keys.extend(view.read(&at(&signature)?).if_found()?.map(|_| format!("{top}{signature}")));
        // dnf reads neither the change logs nor the SQLite forms.
        let is_read = |part: &&Part| !part.kind.starts_with("other") && !part.kind.contains("_db");
        keys.extend(parts.iter().filter(is_read).map(|part| format!("{top}{}", part.location)));

        let primary =
            parts.iter().find(|part| part.kind == "primary").ok_or(Problem::malformed("no list of packages"))?;
        let (mut files, mut is_wanted) = (Vec::new(), false);
        each_tag(unpacked(&view.read(&at(&primary.location)?)?)?, |tag, text| match tag.split_whitespace().next() {
            Some("name") => is_wanted = text == name,
            Some("location") if is_wanted => files.extend(attribute(tag, "href").map(|href| {
                let version = package_in(split_folder(&href).1.trim_end_matches(".rpm")).1.into();
                Listed { version, key: format!("{top}{href}") }
            })),
            _ => {}
        })?;
        keys.extend(newest_of(files, Order::Rpm, package, version)?);
        Ok(keys.iter().map(|key| encode_path(key)).collect())
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        let below = match endpoint.name {
            "fedora" => "releases/$releasever/Everything/$basearch/os/",
            "epel" => "$releasever/Everything/$basearch/",
            "rocky" | "almalinux" => "$releasever/BaseOS/$basearch/os/",
            _ => "",
        };
        let (id, url) = (endpoint.label(), endpoint.url);
        Setup {
            config: Some(format!("[{id}]\nname={id}\nbaseurl={url}/{below}\ngpgcheck=1\n")),
            config_path: Some("/etc/yum.repos.d/depsilo.repo"),
            verify: Some("dnf makecache".into()),
            note: Some(
                "Copy `gpgkey` from the entry that this replaces, and disable that entry: its `metalink` or \
                 `mirrorlist` leads past the mirror."
                    .into(),
            ),
            review_required: true,
            ..Setup::default()
        }
    }
}

fn root_in(top: &str) -> Resource {
    Resource::index(format!("{top}{ROOT}")).in_both_spellings()
}

/// `name-version-release.arch`
fn package_in(stem: &str) -> (&str, &str) {
    split_version(stem.rsplit_once('.').map_or(stem, |(before, _)| before))
}

/// One metadata file, as `repomd.xml` describes it.
#[derive(Default)]
struct Part {
    kind: String,
    location: String,
    checksum: Option<Checksum>,
}

fn read_root(document: &Document) -> Result<Vec<Part>> {
    let (mut parts, mut is_whole) = (Vec::<Part>::new(), false);
    each_tag(document.small_text()?.as_bytes(), |tag, text| match (tag.split_whitespace().next(), parts.last_mut()) {
        (Some("data"), _) => parts.push(Part { kind: attribute(tag, "type").unwrap_or_default(), ..Part::default() }),
        (Some("location"), Some(part)) => part.location = attribute(tag, "href").unwrap_or_default(),
        (Some("checksum"), Some(part)) => {
            let algorithm = attribute(tag, "type").map(|name| if name == "sha" { "sha1".into() } else { name });
            part.checksum = algorithm.and_then(|name| Checksum::from_hex(Algorithm::named(&name)?, text));
        }
        (Some("/repomd"), _) => is_whole = true,
        _ => {}
    })?;
    parts.retain(|part| part.location.split('/').all(is_segment));
    is_whole.then_some(parts).ok_or(Problem::malformed("not a whole repomd.xml"))
}

/// Calls `visit` with what is inside each tag's brackets, and the text that follows it.
fn each_tag(xml: impl Read, mut visit: impl FnMut(&str, &str)) -> Result<()> {
    let (mut reader, mut piece) = (BufReader::new(xml), Vec::new());
    while reader.by_ref().take(MAX_TEXT).read_until(b'<', &mut piece).map_err(Problem::malformed)? > 0 {
        if let Some((tag, text)) = String::from_utf8_lossy(&piece).split_once('>') {
            visit(tag, text.trim_end_matches('<').trim());
        }
        piece.clear();
    }
    Ok(())
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    let (_, after) = tag.split_once(&format!(" {name}="))?;
    let quote = after.chars().next().filter(|quote| matches!(quote, '"' | '\''))?;
    Some(after[1..].split_once(quote)?.0.replace("&amp;", "&"))
}

#[cfg(test)]
mod tests {
    use super::super::testing::Shelf;
    use super::*;
    use crate::digest::Digest;

    const PRIMARY: &str = "<metadata><package><name>tea</name><location href='p/tea-1.9-1.noarch.rpm'/></package>\
        <package><name>pot</name><location href='p/pot-3-1.noarch.rpm'/></package>\
        <package><name>tea</name><location href=\"p/tea-1.10-1+a.x86_64.rpm\"/></package></metadata>";

    fn root() -> String {
        format!(
            "<?xml version=\"1.0\"?>\r\n<repomd><data type=\"primary\">\r\n<checksum type=\"sha256\">{}</checksum>\
             <open-checksum type=\"sha256\">{}</open-checksum><location href=\"repodata/primary.xml\"/></data></repomd>",
            Digest::of(PRIMARY),
            Digest::of("")
        )
    }

    fn shelf() -> Shelf {
        Shelf::new(&Rpm).holding("9/repodata/repomd.xml", "", root()).holding("9/repodata/primary.xml", "", PRIMARY)
    }

    #[test]
    fn paths_name_resources() {
        for (path, meaning) in [
            ("/p/gcc-c%2b%2b-1.2-3.el9.x86_64.rpm", "Replaceable p/gcc-c++-1.2-3.el9.x86_64.rpm gcc-c++ 1.2-3.el9"),
            ("/repodata/HASH-primary.xml.zst", "Immutable repodata/HASH-primary.xml.zst"),
            ("/repodata/comps-x.xml", "Index repodata/comps-x.xml"),
            ("/RPM-GPG-KEY", "Index RPM-GPG-KEY"),
        ] {
            let filled = |text: &str| text.replace("HASH", &"ab".repeat(20));
            assert_eq!(shelf().meaning(&filled(path)), Some(filled(meaning)));
        }
    }

    #[test]
    fn metadata_is_what_the_root_promises_and_lists_the_packages() {
        assert_eq!(shelf().resource("/9/repodata/primary.xml", "").unwrap().checksum, Some(Digest::of(PRIMARY).into()));
        let expected = ["9/repodata/repomd.xml", "9/repodata/primary.xml", "9/p/tea-1.10-1%2Ba.x86_64.rpm"];
        assert_eq!(Rpm.paths_for("9/tea", None, &shelf()).unwrap(), expected);
        assert_eq!(Rpm.paths_for("9/tea", Some("1.9"), &shelf()).unwrap()[2], "9/p/tea-1.9-1.noarch.rpm");
        assert_eq!(Rpm.paths_for("9/tea", Some("2"), &shelf()).unwrap_err().message, "9/tea has no version 2");
    }

    #[test]
    fn a_damaged_root_never_names_a_path_outside() {
        crate::fuzz::text_mutations(&[root()], 500, |text| {
            let paths = Rpm.paths_for("9/tea", None, &shelf().holding("9/repodata/repomd.xml", "", text));
            assert!(paths.unwrap_or_default().iter().all(|path| CleanPath::parse(path).is_ok()));
        });
    }
}
