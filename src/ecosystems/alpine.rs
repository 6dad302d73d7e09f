//! Alpine's repositories. The index is signed, so every byte is relayed and nothing is hidden.
//!
//! Packages are sometimes rebuilt under the same name. The index has no hash of a whole file, so a copy is dropped
//! when the index gives another size, and is otherwise revalidated.

use super::signed::{Listed, each_stanza, newest_of, split_folder, split_version, unpacked};
use super::*;
use crate::http::encode_path;
use crate::problem::Context;

pub struct Alpine;

const INDEX: &str = "APKINDEX.tar.gz";

impl Adapter for Alpine {
    fn about(&self) -> &'static About {
        &About {
            name: "alpine",
            title: "Alpine",
            prefix: "alpine",
            purpose: "Alpine Linux packages for apk",
            order: Order::Alpine,
            default_upstreams: &[("alpine", "https://dl-cdn.alpinelinux.org/alpine")],
            purl: "apk",
            ..About::USUAL
        }
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        let path = Some(ask.path.joined()).filter(|path| !path.is_empty())?;
        let (folder, file) = split_folder(&path);
        let resource = match file.strip_suffix(".apk") {
            Some(stem) => {
                let (name, version) = split_version(stem);
                Resource::new(Class::Replaceable, &path).of(name, version).tied_to(index_in(folder))
            }
            None => Resource::index(&path),
        };
        Some(resource.in_both_spellings().into())
    }

    fn resolve(&self, resource: Resource, sources: &dyn Sources) -> Result<Resource> {
        let listed = if resource.class == Class::Index { None } else { sources.listing(&resource)? };
        Ok(Resource { size: listed.and_then(|release| release.size), ..resource })
    }

    fn scan(&self, resource: &Resource, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
        let (folder, file) = split_folder(&resource.key);
        if resource.class != Class::Index {
            let is_package = document.starts_with(b"\x1f\x8b")? || document.starts_with(b"ADB")?;
            return is_package.then_some(()).ok_or(Problem::malformed("not an Alpine package"));
        }
        if file != INDEX {
            return Ok(());
        }
        let mut archive = tar::Archive::new(unpacked(document)?);
        archive.set_ignore_zeros(true);
        let mut members = archive.entries().map_err(Problem::malformed)?.map_while(|member| member.ok());
        let index = members.find(|member| *member.path_bytes() == *b"APKINDEX");
        each_stanza(
            index.ok_or(Problem::malformed("not an Alpine index"))?,
            ["P", "V", "S"],
            |[name, version, size]| {
                if is_segment(name) && is_segment(version) {
                    let release = Release::new(format!("{folder}{name}-{version}.apk"), name, version);
                    found(Release { size: size.parse().ok(), ..release });
                }
            },
        )
    }

    fn refusal(&self, problem: Problem) -> Reply {
        plain_refusal(problem)
    }

    /// `package` is `BRANCH/REPOSITORY/ARCHITECTURE/NAME`.
    fn paths_for(&self, package: &str, version: Option<&str>, view: &dyn View) -> Result<Vec<String>> {
        let (folder, name) = split_folder(package);
        let (index, mut files) = (index_in(folder), Vec::new());
        let document = view.read(&index).context("name an Alpine package as BRANCH/REPOSITORY/ARCHITECTURE/NAME")?;
        self.scan(&index, &document, &mut |release| {
            files.extend((release.package == name).then_some(Listed { version: release.version, key: release.key }))
        })?;
        let keys = [vec![index.key], newest_of(files, Order::Alpine, package, version)?].concat();
        Ok(keys.iter().map(|key| encode_path(key)).collect())
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        let url = endpoint.url;
        Setup {
            shell: Some(format!(
                "sed -i -E 's#https?://[^ ]+/(v[0-9.]+|edge|latest-stable)/#{url}/\\1/#' /etc/apk/repositories"
            )),
            config: Some(format!("{url}/v3.22/main\n{url}/v3.22/community\n")),
            config_path: Some("/etc/apk/repositories"),
            verify: Some("apk update".into()),
            note: Some("The file shown is for Alpine 3.22; the command keeps whichever release is in use.".into()),
            review_required: true,
            ..Setup::default()
        }
    }
}

fn index_in(folder: &str) -> Resource {
    Resource::index(format!("{folder}{INDEX}"))
}

#[cfg(test)]
mod tests {
    use super::super::testing::Shelf;
    use super::*;

    /// Two gzip streams, the first a signature in an archive with no end.
    fn shelf() -> Shelf {
        let stream = |name: &str, text: &str, cut: usize| {
            let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_ustar());
            header.set_size(text.len() as u64);
            archive.append_data(&mut header, name, text.as_bytes()).unwrap();
            let bytes = archive.into_inner().unwrap();
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
            encoder.write_all(&bytes[..bytes.len() - cut]).and_then(|()| encoder.finish()).unwrap()
        };
        let index = "C:Q1x\nP:g++-doc\nV:1.2-r0\nS:7\n\nP:../x\nV:1\n\nP:g++-doc\nV:1.10-r1\nS:9";
        let bytes = [stream(".SIGN.RSA.key", "signed", 1024), stream("APKINDEX", index, 0)].concat();
        Shelf::new(&Alpine).holding("edge/main/x86/APKINDEX.tar.gz", "", bytes)
    }

    #[test]
    fn paths_name_resources() {
        for (path, meaning) in [
            ("/edge/main/x86/g%2B%2B-doc-1.2-r0.apk", "Replaceable edge/main/x86/g++-doc-1.2-r0.apk g++-doc 1.2-r0"),
            ("/edge/main/x86/Packages.adb", "Index edge/main/x86/Packages.adb"),
        ] {
            assert_eq!(shelf().meaning(path).unwrap(), meaning);
        }
    }

    #[test]
    fn the_index_gives_sizes_and_the_newest_file() {
        let releases = shelf().releases("/edge/main/x86/APKINDEX.tar.gz").unwrap();
        assert_eq!(releases.iter().map(|release| release.size).collect::<Vec<_>>(), [Some(7), Some(9)]);
        let paths = Alpine.paths_for("edge/main/x86/g++-doc", None, &shelf()).unwrap();
        assert_eq!(paths, ["edge/main/x86/APKINDEX.tar.gz", "edge/main/x86/g%2B%2B-doc-1.10-r1.apk"]);
    }
}
