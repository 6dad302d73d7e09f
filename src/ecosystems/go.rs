//! Go's module proxy protocol. Its checksum databases are repositories of their own, in `sumdb.rs`.
//!
//! - A capital in a module or version travels as `!` and the small letter. Case is never folded.
//! - go asks about every prefix of an import path, so 404s are routine. It takes 404 and 410 as leave to try the next
//!   proxy, so a refusal is never one of them.
//! - Only a version's `.info` has its time, so a filtered list costs one of those for each version.

use super::json::Object;
use super::*;
use crate::clock::{Time, parse_time};
use crate::http::encode_path;
use crate::problem::IfFound;
use crate::text::is_made_of;

pub struct Go;

const FILE_KINDS: [&str; 3] = ["info", "mod", "zip"];
const LIST: &str = "/@v/list";
const LATEST: &str = "/@latest";

impl Adapter for Go {
    fn about(&self) -> &'static About {
        &About {
            name: "go",
            title: "Go",
            prefix: "go",
            purpose: "Go modules, toolchains and the checksum database",
            order: Order::Go,
            default_upstreams: &[
                ("go", "https://proxy.golang.org"),
                ("go/sumdb/sum.golang.org", "https://sum.golang.org"),
            ],
            osv: Some("Go"),
            purl: "golang",
            ..About::USUAL
        }
    }

    fn normalize(&self, name: &str) -> String {
        unescape(name).unwrap_or_else(|| name.into())
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        let path = ask.path.joined();
        if self.is_companion(ask.place) {
            return sumdb::describe(&path);
        }
        if let Some(module) = path.strip_suffix(LATEST) {
            return Some(Resource::index(&path).of(module_named(module)?, "").rendered("latest").into());
        }
        let (module, name) = path.split_once("/@v/")?;
        let module = module_named(module)?;
        if name == "list" {
            return Some(list(&module).rendered("list").into());
        }
        let (version, kind) = name.rsplit_once('.').filter(|(_, kind)| FILE_KINDS.contains(kind))?;
        match unescape(version).filter(|version| is_segment(version))? {
            version if is_canonical(&version) => Some(file(&module, &version, kind).into()),
            _ => (kind == "info").then(|| Resource::index(&path).of(module, "").into()),
        }
    }

    /// A branch, commit or partial version becomes the version that it stands for, which policy can judge.
    fn resolve(&self, resource: Resource, sources: &dyn Sources) -> Result<Resource> {
        if resource.class != Class::Index || !resource.key.ends_with(".info") || self.is_companion(sources.place()) {
            return Ok(resource);
        }
        let release = read_info(&resource.package, &sources.read(&resource)?)?;
        Ok(file(&release.package, &release.version, "info"))
    }

    fn published(&self, module: &str, version: &str, sources: &dyn Sources) -> Result<Option<Time>> {
        let Some(info) = sources.read(&file(module, version, "info")).if_found()? else { return Ok(None) };
        Ok(read_info(module, &info)?.published)
    }

    fn scan(&self, resource: &Resource, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
        let (key, module) = (&resource.key, &resource.package);
        if module.is_empty() {
            return sumdb::check(resource, document);
        } else if key.ends_with(LIST) {
            read_list(module, document)?.into_iter().for_each(found);
        } else if key.ends_with(".info") || key.ends_with(LATEST) {
            let release = read_info(module, document)?;
            for kind in FILE_KINDS {
                found(Release { key: file(module, &release.version, kind).key, ..release.clone() });
            }
        } else if key.ends_with(".zip") && !document.starts_with(b"PK")? {
            return Err(Problem::malformed("not a zip file"));
        }
        Ok(())
    }

    fn render(
        &self,
        resource: &Resource,
        document: &Document,
        view: &dyn View,
        out: &mut dyn Write,
    ) -> Result<Headers> {
        let module = &resource.package;
        if resource.key.ends_with(LIST) {
            offered(module, document, view)?.iter().try_for_each(|version| writeln!(out, "{version}"))?;
            return Ok(Headers::default().with("Content-Type", "text/plain; charset=utf-8"));
        }
        let latest = read_info(module, document)?;
        let info = if view.offers(&latest) {
            document.clone()
        } else {
            let hidden = format_args!("{module} {} is withheld, and no other version is on offer", latest.version);
            let version = newest_listed(module, view)?.ok_or(Problem::new(403, "PACKAGE_DENIED", hidden))?;
            view.read(&file(module, &version, "info"))?
        };
        std::io::copy(&mut info.reader(), out)?;
        Ok(Headers::default().with("Content-Type", "application/json"))
    }

    fn dress(&self, resource: &Resource, _: &str, headers: &mut Headers) {
        // The client may have asked for a branch.
        if resource.key.ends_with(".info") {
            headers.set("Cache-Control", "no-cache");
        }
    }

    fn refusal(&self, problem: Problem) -> Reply {
        plain_refusal(problem)
    }

    fn index_of(&self, place: &Place, module: &str) -> Option<Resource> {
        let module = self.normalize(module);
        (is_module(&module) && !self.is_companion(place)).then(|| list(&module))
    }

    fn paths_for(&self, module: &str, version: Option<&str>, view: &dyn View) -> Result<Vec<String>> {
        let module = self.normalize(module);
        if !is_module(&module) {
            return Err(Problem::bad_request(format_args!("{module:?} is not a Go module path")));
        }
        let is_database = self.is_companion(view.place());
        let mut keys = Vec::new();
        let version = match version {
            // People and OSV leave out the `v`.
            Some(version) if is_canonical(&format!("v{version}")) => format!("v{version}"),
            Some(version) if is_canonical(version) => version.into(),
            _ if is_database => return Ok(keys),
            _ => match version.map_or_else(|| newest_listed(&module, view), |_| Ok(None))? {
                Some(newest) => newest,
                None => {
                    let query = version.map_or(LATEST.into(), |query| format!("/@v/{}.info", escape(query)));
                    let query = Resource::index(escape(&module) + &query).of(&module, "");
                    keys.push(query.key.clone());
                    read_info(&module, &view.read(&query)?)?.version
                }
            },
        };
        if is_database {
            keys = sumdb::keys_for(&format!("{}@{}", escape(&module), escape(&version)), view)?;
        } else {
            keys.extend(view.read(&list(&module)).if_found()?.map(|_| list(&module).key));
            keys.extend(FILE_KINDS.map(|kind| file(&module, &version, kind).key));
        }
        Ok(keys.iter().map(|key| encode_path(key)).collect())
    }

    fn is_companion(&self, place: &Place) -> bool {
        place.name.starts_with("sumdb/")
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        // A database is reached through the proxy that it lies under.
        let url = if endpoint.name.starts_with("sumdb/") { &format!("{}/go", endpoint.server) } else { endpoint.url };
        Setup {
            shell: Some(format!("go env -w GOPROXY={url}")),
            env: Some(format!("export GOPROXY={url}")),
            verify: Some("go env GOPROXY".into()),
            note: Some("Do not add `,direct`, which bypasses the mirror. List private modules in GOPRIVATE.".into()),
            ..Setup::default()
        }
    }
}

fn list(module: &str) -> Resource {
    Resource::index(escape(module) + LIST).of(module, "")
}

fn file(module: &str, version: &str, kind: &str) -> Resource {
    let content_type = match kind {
        "info" => "application/json",
        "mod" => "text/plain; charset=utf-8",
        _ => "application/zip",
    };
    let file = Resource::immutable(format!("{}/@v/{}.{kind}", escape(module), escape(version)));
    file.of(module, version).typed(content_type).in_both_spellings()
}

/// A version is held when its zip is.
fn release(module: &str, version: &str) -> Release {
    Release::new(file(module, version, "zip").key, module, version)
}

fn read_info(module: &str, document: &Document) -> Result<Release> {
    let text = document.small_text()?;
    let read = |info: Object| {
        let version = info.text("Version").filter(|version| is_canonical(version))?;
        // Go writes an unknown time as the year 1.
        let published = info.get("Time").and_then(parse_time).filter(|time| *time > 0);
        Some(Release { published, ..release(module, &version) })
    };
    Object::parse(&text).and_then(read).ok_or(Problem::malformed("not the description of a module version"))
}

fn read_list(module: &str, document: &Document) -> Result<Vec<Release>> {
    let text = document.small_text()?;
    let versions = text.lines().filter_map(|line| line.split_whitespace().next());
    Ok(versions.filter(|version| is_canonical(version)).map(|version| release(module, version)).collect())
}

fn offered(module: &str, list: &Document, view: &dyn View) -> Result<Vec<String>> {
    let mut releases = read_list(module, list)?;
    if view.restricts() {
        view.prefetch(releases.iter().map(|release| file(module, &release.version, "info")).collect());
        releases.retain_mut(|release| {
            // One version whose time cannot be had must not cost the others.
            release.published = Go.published(module, &release.version, view).unwrap_or(None);
            view.offers(release)
        });
    }
    Ok(releases.into_iter().map(|release| release.version).collect())
}

fn newest_listed(module: &str, view: &dyn View) -> Result<Option<String>> {
    let Some(list) = view.read(&list(module)).if_found()? else { return Ok(None) };
    Ok(Order::Go.newest(offered(module, &list, view)?.iter().map(String::as_str)).map(Into::into))
}

fn module_named(escaped: &str) -> Option<String> {
    unescape(escaped).filter(|module| is_module(module))
}

fn is_module(path: &str) -> bool {
    path.split('/').all(is_segment) && is_made_of(path, "-._~/")
}

/// `vX.Y.Z`, with an optional prerelease and `+incompatible`.
fn is_canonical(version: &str) -> bool {
    let Some(rest) = version.strip_suffix("+incompatible").unwrap_or(version).strip_prefix('v') else { return false };
    let (numbers, prerelease) = rest.split_once('-').unwrap_or((rest, "0"));
    let is_number = |text: &str| text.parse::<u128>().is_ok_and(|number| number.to_string() == text);
    let is_word = |text: &str| !text.is_empty() && is_made_of(text, "-");
    numbers.split('.').count() == 3 && numbers.split('.').all(is_number) && prerelease.split('.').all(is_word)
}

fn escape(text: &str) -> String {
    let letters = text.chars().flat_map(|c| [c.is_ascii_uppercase().then_some('!'), Some(c.to_ascii_lowercase())]);
    letters.flatten().collect()
}

/// `None` for a bare capital or a stray `!`, which would be a second spelling of the same name.
fn unescape(escaped: &str) -> Option<String> {
    let (mut text, mut letters) = (String::new(), escaped.chars());
    while let Some(letter) = letters.next() {
        text.push(match letter {
            '!' => letters.next().filter(char::is_ascii_lowercase)?.to_ascii_uppercase(),
            'A'..='Z' => return None,
            other => other,
        });
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::super::testing::Shelf;
    use super::*;

    fn shelf() -> Shelf {
        let info = |version| format!(r#"{{"Version":"{version}","Time":"2024-01-01T00:00:00Z"}}"#);
        Shelf::new(&Go)
            .holding("a.example/!tea/@v/list", "", "v1.10.0\r\nodd line\nv1.9.0 2020-01-01\n")
            .holding("a.example/!tea/@v/v1.9.0.info", "", info("v1.9.0"))
            .holding("a.example/!tea/@v/master.info", "", info("v1.10.1-0.2024-abc"))
            .holding("a.example/!tea/@latest", "", info("v1.10.0"))
    }

    #[test]
    fn paths_name_resources() {
        for (path, meaning) in [
            ("/a.example/%21tea/@v/list", Some("Index a.example/!tea/@v/list a.example/Tea")),
            ("/a.example/@latest", Some("Index a.example/@latest a.example")),
            ("/a/@v/v2.0.0%2Bincompatible.zip", Some("Immutable a/@v/v2.0.0+incompatible.zip a v2.0.0+incompatible")),
            ("/a/@v/v1.0.0-!r!c.1.mod", Some("Immutable a/@v/v1.0.0-!r!c.1.mod a v1.0.0-RC.1")),
            (
                "/a.example/!tea/@v/master.info",
                Some("Immutable a.example/!tea/@v/v1.10.1-0.2024-abc.info a.example/Tea v1.10.1-0.2024-abc"),
            ),
            ("/a/@v/master.zip", None),
            ("/a/@v/v01.0.0.zip", None),
            ("/a.example/Tea/@v/list", None),
            ("/sumdb/other.example/supported", None),
        ] {
            assert_eq!(shelf().meaning(path).as_deref(), meaning, "{path}");
        }
    }

    #[test]
    fn a_hidden_version_leaves_the_list_and_latest() {
        let (list, latest) = ("/a.example/!tea/@v/list", "/a.example/!tea/@latest");
        assert_eq!(shelf().render(list, "").unwrap(), b"v1.10.0\nv1.9.0\n");
        assert_eq!(shelf().hiding("v1.10.0").render(list, "").unwrap(), b"v1.9.0\n");
        assert_eq!(shelf().hiding("v1.10.0").render_json(latest, "")["Version"], "v1.9.0");
        assert_eq!(shelf().hiding("v1.10.0").hiding("v1.9.0").render(latest, "").unwrap_err().status, 403);
        assert_eq!(Go.published("a.example/Tea", "v1.9.0", &shelf()).unwrap(), parse_time("2024-01-01T00:00:00Z"));
        shelf().hiding("v1.9.0").fuzz(list, "");
        shelf().fuzz(latest, "");
    }

    #[test]
    fn warmup_takes_the_three_files_of_a_version() {
        for (asked, version) in [(None, "v1.10.0"), (Some("1.9.0"), "v1.9.0"), (Some("master"), "v1.10.1-0.2024-abc")] {
            let paths = Go.paths_for("a.example/Tea", asked, &shelf()).unwrap();
            assert!(
                paths.ends_with(&FILE_KINDS.map(|kind| format!("a.example/!tea/@v/{version}.{kind}"))),
                "{paths:?}"
            );
        }
    }

    #[test]
    fn a_name_has_one_escaped_spelling() {
        crate::fuzz::text_mutations(&["a.example/!big!co/x"], 1000, |text| {
            assert!(unescape(text).is_none_or(|plain| escape(&plain) == text));
        });
    }
}
