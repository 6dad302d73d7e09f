//! Composer's paths and documents, as tables.

use super::super::testing::{BASE, Shelf};
use super::*;
use crate::clock::parse_time;

const HEAD: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
const EARLIER: &str = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb";

fn shelf() -> Shelf {
    let dist = |reference| json!({ "type": "zip", "url": format!("https://files.example/{reference}"), "reference": reference });
    let root = json!({
        "metadata-url": "/root/meta/%package%.json",
        "search": "https://api.example/search?q=%query%&type=%type%",
        "security-advisories": { "metadata": true, "api-url": "https://api.example/advisories/" },
        "notify-batch": "https://api.example/downloads/",
        "mirrors": [{ "dist-url": "https://files.example/%package%" }],
    });
    let tags = json!({ "packages": { "acme/kettle": [
        { "name": "acme/kettle", "version": "v2.0.0", "dist": dist(HEAD), "source": { "url": "https://git.example" },
          "require": { "php": "^8" }, "license": 7, "time": "2001-01-01", "published-time": "2025-01-01T00:00:00+00:00" },
        "an odd entry",
        { "version": "1.1.0", "dist": dist("r11"), "published-time": "__unset" },
        { "version": "1.0.0", "dist": dist("r10"), "require": "__unset" },
    ] }, "minified": "composer/2.0", "security-advisories": [] });
    let branches =
        json!({ "packages": { "acme/kettle": { "dev-a/b": { "version": "dev-a/b", "dist": dist(HEAD) } } } });
    Shelf::new(&Composer)
        .holding(ROOT, "application/json", root.to_string())
        .holding("p2/acme/kettle.json", "application/json", tags.to_string())
        .holding("p2/acme/kettle~dev.json", "application/json", branches.to_string())
}

#[test]
fn paths_name_resources() {
    for (path, meaning) in [
        ("/p2/Acme/Kettle~dev.json", Some("Index p2/acme/kettle~dev.json acme/kettle")),
        ("/dists/Acme/kettle/1.0.0/r.zip", Some("Immutable dists/acme/kettle/1.0.0/r.zip acme/kettle 1.0.0")),
        ("/dists/a/b/dev-x/y/r.zip", Some("Immutable dists/a/b/dev-x/y/r.zip a/b dev-x/y")),
        ("/dists/a/b/r.zip", None),
        ("/p/provider-latest.json", None),
    ] {
        assert_eq!(shelf().meaning(path).as_deref(), meaning, "{path}");
    }
}

#[test]
fn the_root_names_only_what_is_served_here() {
    let expected = json!({
        "packages": [],
        "metadata-url": format!("{BASE}/p2/%package%.json"),
        "search": format!("{BASE}/search.json?q=%query%&type=%type%"),
        "security-advisories": { "metadata": true, "api-url": format!("{BASE}/api/security-advisories") },
    });
    assert_eq!(shelf().render_json("/packages.json", ""), expected);
}

#[test]
fn entries_keep_what_they_inherited_from_a_hidden_one() {
    let dist = |version, reference| {
        let url = format!("{BASE}/dists/acme/kettle/{version}/{reference}.zip");
        json!({ "type": "zip", "url": url, "reference": reference })
    };
    let expected = json!({ "minified": "composer/2.0", "security-advisories": [], "packages": { "acme/kettle": [
        { "name": "acme/kettle", "version": "1.1.0", "dist": dist("1.1.0", "r11"), "require": { "php": "^8" },
          "license": 7, "time": "2001-01-01" },
        { "version": "1.0.0", "dist": dist("1.0.0", "r10"), "require": "__unset" },
    ] } });
    assert_eq!(shelf().hiding("2.0.0").render_json("/p2/acme/kettle.json", ""), expected);
    shelf().hiding("2.0.0").fuzz("/p2/acme/kettle.json", "");
}

#[test]
fn the_registrys_date_outranks_the_authors() {
    let times: Vec<_> = shelf().releases("/p2/acme/kettle.json").unwrap().iter().map(|tag| tag.published).collect();
    assert_eq!(times, ["2025-01-01", "2001-01-01", "2001-01-01"].map(parse_time));
}

#[test]
fn requests_follow_the_upstreams_own_addresses() {
    for (path, target) in [
        ("/p2/acme/kettle~dev.json".into(), Some("meta/acme/kettle~dev.json".into())),
        ("/search.json?q=a+b%26c&type=".into(), Some("https://api.example/search?q=a%20b%26c&type=".into())),
        ("/packages/list.json".into(), None),
        (format!("/dists/acme/kettle/dev-a/b/{EARLIER}.zip"), Some(format!("https://files.example/{EARLIER}"))),
        // Another commit under a tag's name would get past the rules on its own version.
        (format!("/dists/acme/kettle/2.0.0/{EARLIER}.zip"), None),
    ] {
        let located = Composer.locate(shelf().resource(&path, "").unwrap(), &shelf()).unwrap();
        assert_eq!(located.from.first().map(Target::to_string), target, "{path}");
    }
}

#[test]
fn warmup_finds_tags_and_branches() {
    for (version, file) in [("v1.1.0", "1.1.0/r11".into()), ("dev-a/b", format!("dev-a/b/{HEAD}"))] {
        let mut paths = Composer.paths_for("Acme/Kettle", Some(version), &shelf()).unwrap();
        paths.sort();
        let archive = format!("dists/acme/kettle/{file}.zip");
        assert_eq!(paths, [&archive, "p2/acme/kettle.json", "p2/acme/kettle~dev.json", ROOT]);
    }
}
