//! CRAN and repositories laid out like it.
//!
//! - The index names only the current version of a package, so hiding that would remove the package. Indexes pass
//!   unchanged, and the download is refused.
//! - A superseded tarball moves to `Archive/`, and around a release clients look in the wrong place. Both paths are one
//!   resource, and both are tried.
//! - Binaries are rebuilt under the same name.
//! - R does not check `MD5sum`, so we are the only ones who do.

use super::signed::each_stanza;
use super::*;
use crate::clock::{Time, parse_http_date, parse_time};
use crate::digest::Algorithm;
use flate2::bufread::MultiGzDecoder;

pub struct Cran;

const SOURCES: &str = "src/contrib";
const INDEX: &str = "PACKAGES.gz";

impl Adapter for Cran {
    fn about(&self) -> &'static About {
        &About {
            name: "cran",
            title: "CRAN",
            prefix: "cran",
            purpose: "R packages for install.packages, renv and pak",
            order: Order::Cran,
            default_upstreams: &[("cran", "https://cloud.r-project.org")],
            osv: Some("CRAN"),
            purl: "cran",
            ..About::USUAL
        }
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        let key = Some(ask.path.joined()).filter(|key| !key.is_empty() && !ask.path.ends_in_slash)?;
        let (folder, file) = key.rsplit_once('/').unwrap_or(("", &key));
        let named = |suffix| file.strip_suffix(suffix)?.split_once('_');
        let resource = if let Some((name, version)) = named(".tar.gz").filter(|_| folder.ends_with(SOURCES)) {
            tarball(folder, name, version)
        } else if let Some((name, version)) = named(".tar.gz")
            && let Some(folder) = folder.strip_suffix(&format!("/Archive/{name}"))
        {
            let mut archived = tarball(folder, name, version);
            archived.from.reverse();
            archived
        } else if let Some((name, version)) = [".tar.gz", ".tgz", ".zip", ".tar.zst"].into_iter().find_map(named) {
            Resource::new(Class::Replaceable, &key).of(name, version)
        } else {
            Resource { is_text: file == "PACKAGES", ..Resource::index(&key) }
        };
        Some(resource.into())
    }

    fn published(&self, package: &str, version: &str, sources: &dyn Sources) -> Result<Option<Time>> {
        let source = sources.read(&tarball(SOURCES, package, version)).if_found()?;
        Ok(source.and_then(|source| parse_http_date(source.headers.get("Last-Modified")?)))
    }

    fn locate(&self, file: Resource, sources: &dyn Sources) -> Result<Resource> {
        let Some((folder, _)) = file.key.rsplit_once('/').filter(|_| file.class == Class::Immutable) else {
            return Ok(file);
        };
        let listed = sources.listing(&file.clone().perhaps_listed_in(Resource::index(format!("{folder}/{INDEX}"))))?;
        Ok(Resource { checksum: listed.and_then(|release| release.checksum), ..file })
    }

    fn scan(&self, resource: &Resource, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
        let Some((folder, INDEX)) = resource.key.rsplit_once('/').filter(|(folder, _)| folder.ends_with(SOURCES))
        else {
            return Ok(());
        };
        let fields = ["Package", "Version", "Path", "MD5sum", "Published"];
        each_stanza(MultiGzDecoder::new(document.reader()), fields, |[name, version, path, md5, published]| {
            // A record with a `Path` is about a file in another folder.
            if is_segment(name) && is_segment(version) && path.is_empty() {
                found(Release {
                    checksum: Checksum::from_hex(Algorithm::Md5, md5),
                    published: parse_time(published.trim_end_matches(" UTC")),
                    ..Release::new(tarball(folder, name, version).key, name, version)
                });
            }
        })
        .map_err(|problem| Problem::malformed(format_args!("not a package index ({})", problem.message)))
    }

    fn refusal(&self, problem: Problem) -> Reply {
        plain_refusal(problem)
    }

    fn index_of(&self, _: &Place, _: &str) -> Option<Resource> {
        Some(Resource::index(format!("{SOURCES}/{INDEX}")))
    }

    fn paths_for(&self, package: &str, version: Option<&str>, view: &dyn View) -> Result<Vec<String>> {
        let mut paths = existing(self, vec![format!("{SOURCES}/PACKAGES.rds")], view)?;
        paths.extend(match version {
            Some(version) => vec![format!("{SOURCES}/{INDEX}"), encode_path(&tarball(SOURCES, package, version).key)],
            None => listed_paths(self, package, None, view)?,
        });
        Ok(paths)
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        let repositories = match endpoint.name {
            "" => format!("CRAN = \"{}/\"", endpoint.url),
            _ => format!("getOption(\"repos\"), \"{}\" = \"{}/\"", endpoint.label(), endpoint.url),
        };
        Setup {
            config: Some(format!("options(repos = c({repositories}))\n")),
            config_path: Some("~/.Rprofile"),
            verify: Some("Rscript -e 'nrow(available.packages())'".into()),
            ..Setup::default()
        }
    }
}

fn tarball(folder: &str, name: &str, version: &str) -> Resource {
    let file = format!("{name}_{version}.tar.gz");
    let mut tarball = Resource::immutable(format!("{folder}/{file}")).of(name, version);
    tarball.from.push(Target::Path(encode_path(&format!("{folder}/Archive/{name}/{file}"))));
    tarball
}

#[cfg(test)]
mod tests {
    use super::super::testing::Shelf;
    use super::*;
    use std::io::Read;

    const RECORDS: &str = "Package: tea.pot\r\nVersion: 1.0-2\r\nImports: a,\r\n  Version: 9\r\n\
        MD5sum: 0123456789abcdef0123456789abcdef\r\nPublished: 2025-01-02 03:04:05 UTC\r\n\r\n\
        Package: lid\nVersion: 2\nPath: 4.6.0/Recommended\n\nPackage: spout\nVersion: 3";

    fn shelf_of(records: &[u8]) -> Shelf {
        let mut gzipped = Vec::new();
        flate2::read::GzEncoder::new(records, flate2::Compression::none()).read_to_end(&mut gzipped).unwrap();
        Shelf::new(&Cran).holding("src/contrib/PACKAGES.gz", "", gzipped)
    }

    #[test]
    fn paths_name_resources() {
        for (path, meaning) in [
            ("src/contrib/PACKAGES.rds", "Index src/contrib/PACKAGES.rds"),
            ("src/contrib/R6_2.5-1.tar.gz", "Immutable src/contrib/R6_2.5-1.tar.gz R6 2.5-1"),
            ("src/contrib/Archive/R6/R6_2.5-1.tar.gz", "Immutable src/contrib/R6_2.5-1.tar.gz R6 2.5-1"),
            ("bin/windows/contrib/4.6/R6_2.5.zip", "Replaceable bin/windows/contrib/4.6/R6_2.5.zip R6 2.5"),
            ("src/contrib/4.6.0/Other/R6_3.tar.gz", "Replaceable src/contrib/4.6.0/Other/R6_3.tar.gz R6 3"),
        ] {
            assert_eq!(shelf_of(b"").meaning(path).as_deref(), Some(meaning));
        }
    }

    #[test]
    fn the_index_gives_checksums_and_dates() {
        let shelf = shelf_of(RECORDS.as_bytes());
        let releases = shelf.releases("src/contrib/PACKAGES.gz").unwrap();
        let keys: Vec<_> = releases.iter().map(|release| &release.key).collect();
        assert_eq!(keys, ["src/contrib/tea.pot_1.0-2.tar.gz", "src/contrib/spout_3.tar.gz"]);
        assert_eq!(releases[0].published, parse_time("2025-01-02T03:04:05Z"));
        let located = Cran.locate(shelf.resource(keys[0], "").unwrap(), &shelf).unwrap();
        assert_eq!(located.checksum.unwrap().hex(), "0123456789abcdef0123456789abcdef");
    }

    #[test]
    fn a_damaged_index_names_only_files_that_can_be_asked_for() {
        crate::fuzz::mutations(&[RECORDS], 500, |bytes| {
            for release in shelf_of(bytes).releases("src/contrib/PACKAGES.gz").unwrap() {
                assert_eq!(CleanPath::parse(&encode_path(&release.key)).unwrap().joined(), release.key);
            }
        });
    }
}
