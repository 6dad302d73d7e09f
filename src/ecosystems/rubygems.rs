//! RubyGems: the compact index that Bundler and `gem` read, and the files that it lists.
//!
//! - `info/{gem}` has one line a file. A hidden version's lines are dropped. `versions` is left alone: its MD5 of the
//!   `info` file then differs, which only makes Bundler revalidate that file.
//! - Bundler 2.3 checks a body against its `ETag`, which must be the MD5. Later ones check `Repr-Digest`.
//! - A file is named `{name}-{version}[-{platform}]`, and both name and platform may hold hyphens and digits.
//! - Names are case-sensitive.

use super::json::Object;
use super::*;
use crate::clock::{Time, parse_time};
use crate::digest::{Algorithm, Hasher};
use crate::json::from_text;
use crate::sorting::Arrange;
use crate::text::is_made_of;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use std::cell::LazyCell;
use std::collections::HashMap;

pub struct RubyGems;

const COMPACT: &str = "compact";
/// Each way to split a file name can cost a request.
const MAX_READINGS: usize = 4;

impl Adapter for RubyGems {
    fn about(&self) -> &'static About {
        &About {
            name: "rubygems",
            title: "RubyGems",
            prefix: "rubygems",
            purpose: "Ruby gems for Bundler and gem",
            order: Order::RubyGems,
            default_upstreams: &[("rubygems", "https://rubygems.org")],
            osv: Some("RubyGems"),
            purl: "gem",
            ..About::USUAL
        }
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        let resource = match ask.path.segments()[..] {
            // An older `gem` asks for the root to learn whether there is a compact index.
            [] | ["versions"] => Resource::index("versions").text("*/*").rendered(COMPACT),
            ["names"] => Resource::index("names").text("*/*").rendered(COMPACT),
            ["info", name] => self.index_of(ask.place, name)?.rendered(COMPACT),
            ["gems", file] => readings(file.strip_suffix(".gem")?).into_iter().next()?,
            ["quick", "Marshal.4.8", file] => {
                let gem = readings(file.strip_suffix(".gemspec.rz")?).into_iter().next()?;
                Resource::immutable(ask.path.joined()).of(gem.package, gem.version)
            }
            [list @ ("specs.4.8.gz" | "latest_specs.4.8.gz" | "prerelease_specs.4.8.gz")] => {
                Resource::index(list).unfilterable()
            }
            ["api", "v1", "versions", file] => history(file.strip_suffix(".json")?)?.unfilterable(),
            _ => return None,
        };
        Some(resource.into())
    }

    fn resolve(&self, resource: Resource, sources: &dyn Sources) -> Result<Resource> {
        let readings = stem_of(&resource.key).map(readings).filter(|readings| readings.len() > 1).unwrap_or_default();
        let mut doubt = Ok(());
        for gem in readings {
            match sources.listing(&gem.needing_its_index()).if_found() {
                Ok(Some(Some(_))) if gem.key == resource.key => return Ok(gem),
                Ok(Some(Some(_))) => return Ok(resource.of(gem.package, gem.version)),
                // It may be this gem's file, and must not be judged as another's.
                outcome => doubt = doubt.and(outcome.map(drop)),
            }
        }
        doubt.map(|()| resource)
    }

    fn published(&self, package: &str, version: &str, sources: &dyn Sources) -> Result<Option<Time>> {
        let Some(index) = self.index_of(sources.place(), package) else { return Ok(None) };
        let mut listed = None;
        if let Some(info) = sources.read(&index).if_found()? {
            self.scan(&index, &info, &mut |release| {
                listed = listed.max(release.published.filter(|_| release.version == version))
            })?;
        }
        Ok(if listed.is_some() { listed } else { dates(package, sources)?.get(version).copied() })
    }

    fn promised_checksum(&self, _: &Resource, headers: &Headers) -> Option<Checksum> {
        let mut digests = headers.get("Repr-Digest")?.split(',');
        let encoded = digests.find_map(|digest| digest.trim().strip_prefix("sha-256="))?;
        Checksum::new(Algorithm::Sha256, BASE64_STANDARD.decode(encoded.trim_matches([':', '"'])).ok()?)
    }

    fn scan(&self, resource: &Resource, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
        let is_info = resource.key.starts_with("info/");
        if !is_info && resource.key != "versions" {
            return Ok(());
        }
        let mut has_begun = false;
        document.each_line(|line| {
            has_begun |= line.ends_with(b"---");
            is_info.then(|| parse_line(&resource.package, line)).flatten().into_iter().for_each(&mut *found);
            Ok(())
        })?;
        has_begun.then_some(()).ok_or(Problem::malformed("not a compact index file"))
    }

    fn render(&self, index: &Resource, document: &Document, view: &dyn View, out: &mut dyn Write) -> Result<Headers> {
        let is_filtered = !index.package.is_empty() && view.restricts();
        let dates = LazyCell::new(|| dates(&index.package, view).unwrap_or_default());
        let (mut md5, mut sha256) = (Hasher::new(Algorithm::Md5), Hasher::new(Algorithm::Sha256));
        document.each_line(|line| {
            if let Some(mut release) = is_filtered.then(|| parse_line(&index.package, line)).flatten() {
                release.published = release.published.or_else(|| dates.get(&release.version).copied());
                if !view.offers(&release) {
                    return Ok(());
                }
            }
            for sink in [&mut *out, &mut md5, &mut sha256] {
                sink.write_all(line)?;
                sink.write_all(b"\n")?;
            }
            Ok(())
        })?;
        Ok(Headers::default()
            .with("Content-Type", "text/plain; charset=utf-8")
            .with("ETag", format_args!("\"{}\"", md5.finish().hex()))
            .with("Repr-Digest", format_args!("sha-256=:{}:", BASE64_STANDARD.encode(sha256.finish().bytes))))
    }

    fn refusal(&self, problem: Problem) -> Reply {
        // `gem` and Bundler print this header in place of the status line's reason.
        let message = problem.message.clone();
        plain_refusal(problem).header("X-Error-Message", message)
    }

    fn index_of(&self, _: &Place, name: &str) -> Option<Resource> {
        is_name(name).then(|| info(name))
    }

    fn paths_for(&self, package: &str, version: Option<&str>, view: &dyn View) -> Result<Vec<String>> {
        let mut paths = listed_paths(self, package, version, view)?;
        let specs = paths.iter().filter_map(|path| stem_of(path));
        let specs = specs.map(|stem| format!("quick/Marshal.4.8/{stem}.gemspec.rz")).collect();
        paths.extend(existing(self, specs, view)?);
        paths.insert(0, "versions".into());
        Ok(paths)
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        let url = endpoint.url;
        Setup {
            shell: Some(format!("bundle config set --global mirror.https://rubygems.org {url}/")),
            verify: Some("bundle config get mirror.https://rubygems.org".into()),
            note: Some(format!("Without Bundler: gem install NAME --clear-sources --source {url}/")),
            ..Setup::default()
        }
    }
}

fn is_name(name: &str) -> bool {
    is_segment(name) && is_made_of(name, "-_.")
}

fn info(name: &str) -> Resource {
    Resource::index(format!("info/{name}")).of(name, "").text("*/*")
}

fn history(name: &str) -> Option<Resource> {
    is_name(name).then(|| Resource::index(format!("api/v1/versions/{name}.json")).of(name, "").text("application/json"))
}

/// When each version last gained a file, for servers whose `info` has no dates. Many have no such list either,
/// but an outage must not pass for that: it would let a young version through.
fn dates(name: &str, sources: &dyn Sources) -> Result<HashMap<String, Time>> {
    let text = match history(name).map(|history| sources.read(&history)) {
        Some(Err(problem)) if problem.is_outage() => return Err(problem),
        list => list.and_then(|list| list.ok()?.small_text().ok()).unwrap_or_default(),
    };
    let files: Vec<Object> = from_text(&text).unwrap_or_default();
    let dated = |file: &Object| Some((file.text("number")?, parse_time(file.get("created_at")?)?));
    let mut dates: Vec<_> = files.iter().filter_map(dated).collect();
    dates.arrange();
    Ok(dates.into_iter().collect())
}

fn stem_of(key: &str) -> Option<&str> {
    let file = key.rsplit_once('/').filter(|(folder, _)| *folder != "info")?.1;
    file.strip_suffix(".gem").or(file.strip_suffix(".gemspec.rz"))
}

/// The gems that a file could be, the likeliest first: in `http-2-1.0.0` the version is not 2.
fn readings(stem: &str) -> Vec<Resource> {
    let reading = |(hyphen, _)| {
        let (name, version) = (&stem[..hyphen], stem[hyphen + 1..].split('-').next()?);
        let gem = || Resource::immutable(format!("gems/{stem}.gem")).of(name, version).perhaps_listed_in(info(name));
        (is_name(stem) && is_name(name) && version.starts_with(|c: char| c.is_ascii_digit())).then(gem)
    };
    let mut readings: Vec<_> = stem.match_indices('-').filter_map(reading).take(MAX_READINGS).collect();
    readings.arrange_by_key(|gem| !gem.version.contains('.'));
    readings
}

/// Reads `version[-platform] dependencies|key:value,key:value`.
fn parse_line(name: &str, line: &[u8]) -> Option<Release> {
    let line = std::str::from_utf8(line).ok()?;
    let build = line.split([' ', '|']).next().filter(|build| is_name(build))?;
    let version = build.split('-').next().filter(|version| version.starts_with(|c: char| c.is_ascii_digit()))?;
    let field = |key| line.rsplit_once('|')?.1.split(',').find_map(|pair| pair.trim().strip_prefix(key));
    Some(Release {
        checksum: field("checksum:").and_then(|hex| Checksum::from_hex(Algorithm::Sha256, hex)),
        published: field("created_at:").and_then(parse_time),
        ..Release::new(format!("gems/{name}-{build}.gem"), name, version)
    })
}

#[cfg(test)]
mod tests {
    use super::super::testing::Shelf;
    use super::*;

    const OLD: &str = "---\n1.0.0 lid:>= 1&< 3,spout:= 2|ruby:>= 2.7,created_at:2024-01-01T10:00:00Z\nan odd line\n";
    const NEW: &str = "2.0.0 |checksum:00\n2.0.0-x86_64-darwin-20 |checksum:00\n";

    fn shelf() -> Shelf {
        Shelf::new(&RubyGems).holding("info/kettle", "text/plain", [OLD, NEW].concat())
    }

    #[test]
    fn paths_name_resources() {
        let shelf = shelf().holding("info/jquery-1.9", "text/plain", "---\n3 |\n");
        for (path, meaning) in [
            ("/versions", Some("Index versions")),
            ("/", Some("Index versions")),
            ("/info/Ascii85", Some("Index info/Ascii85 Ascii85")),
            ("/gems/http-2-1.0.0.gem", Some("Immutable gems/http-2-1.0.0.gem http-2 1.0.0")),
            ("/gems/jquery-1.9-3.gem", Some("Immutable gems/jquery-1.9-3.gem jquery-1.9 3")),
            ("/gems/a-2.0.rc1-arm64-darwin-20.gem", Some("Immutable gems/a-2.0.rc1-arm64-darwin-20.gem a 2.0.rc1")),
            (
                "/quick/Marshal.4.8/jquery-1.9-3.gemspec.rz",
                Some("Immutable quick/Marshal.4.8/jquery-1.9-3.gemspec.rz jquery-1.9 3"),
            ),
            ("/gems/kettle.gem", None),
            ("/api/v1/dependencies", None),
        ] {
            assert_eq!(shelf.meaning(path).as_deref(), meaning, "{path}");
        }
    }

    #[test]
    fn a_hidden_version_loses_the_lines_of_all_its_platforms() {
        assert_eq!(shelf().render("/info/kettle", "").unwrap(), [OLD, NEW].concat().as_bytes());
        assert_eq!(shelf().hiding("2.0.0").render("/info/kettle", "").unwrap(), OLD.as_bytes());
        shelf().hiding("2.0.0").fuzz("/info/kettle", "");
    }

    #[test]
    fn dates_come_from_the_info_file_or_else_the_api() {
        let history = r#"[{"number":"2.0.0","created_at":"2025-02-02T00:00:00.5Z"},{"number":"2.0.0","created_at":"2025-01-01T00:00:00Z"}]"#;
        let shelf = shelf().holding("api/v1/versions/kettle.json", "application/json", history);
        for (version, time) in [("1.0.0", "2024-01-01T10:00:00Z"), ("2.0.0", "2025-02-02"), ("3.0.0", "")] {
            assert_eq!(RubyGems.published("kettle", version, &shelf).unwrap(), parse_time(time), "{version}");
        }
    }

    #[test]
    fn warmup_covers_bundler_and_gem() {
        let spec = "quick/Marshal.4.8/kettle-1.0.0.gemspec.rz";
        let paths = RubyGems.paths_for("kettle", None, &shelf().holding(spec, "", "x").hiding("2.0.0"));
        assert_eq!(paths.unwrap(), ["versions", "info/kettle", "gems/kettle-1.0.0.gem", spec]);
    }
}
