//! Helm's paths and documents, as tables.

use super::super::testing::{BASE, Shelf};
use super::*;
use serde_json::json;

const DIGEST: &str = "1111111111111111111111111111111111111111111111111111111111111111";
const YAML: &str = "\
apiVersion: v1
entries:
  kettle:
  - version: v2.0.0
    created: 2025-01-02T04:04:05.123456789+01:00
    digest: 1111111111111111111111111111111111111111111111111111111111111111
    maintainers: &team [{name: Ann}]
    urls: [https://files.example/a/kettle-v2.0.0.tgz?raw=1, https://other.example/k.tgz]
  - version: 1.10
    appVersion: 1.20
    deprecated: true
    annotations: {enabled: true}
    maintainers: *team
    urls:
    - packed/kettle-1.10.tgz
  - an odd entry
  lid:
  - {version: 3.0.0, urls: ['oci://registry.example/lid:3.0.0']}
generated: 2025-01-03T00:00:00Z
";

fn shelf_of(index: &str) -> Shelf {
    Shelf::new(&Helm).holding(INDEX, "text/yaml", index)
}

#[test]
fn paths_name_resources() {
    for (path, meaning) in [
        ("index.yaml", Some("Index index.yaml")),
        ("charts/a/1.0.0/ff/a.tgz.prov", Some("Immutable charts/a/1.0.0/ff/a.tgz.prov a 1.0.0")),
        ("charts/a/1.0.0/a.tgz", Some("Replaceable charts/a/1.0.0/a.tgz a 1.0.0")),
        ("a-1.0.0.tgz", None),
    ] {
        assert_eq!(shelf_of("").meaning(path).as_deref(), meaning, "{path}");
    }
}

#[test]
fn text_stays_text_and_oci_entries_stay_as_they_are() {
    let expected = json!({ "apiVersion": "v1", "generated": "2025-01-03T00:00:00Z", "entries": {
        "kettle": [{
            "version": "1.10", "appVersion": "1.20", "deprecated": true, "annotations": { "enabled": "true" },
            "maintainers": [{ "name": "Ann" }], "urls": [format!("{BASE}/charts/kettle/1.10/kettle-1.10.tgz")],
        }],
        "lid": [{ "version": "3.0.0", "urls": ["oci://registry.example/lid:3.0.0"] }],
    } });
    for index in [YAML.into(), format!("\u{feff}---\n{YAML}").replace('\n', "\r\n"), expected.to_string()] {
        assert_eq!(shelf_of(&index).hiding("2.0.0").render_json(INDEX, ""), expected);
    }
    shelf_of(YAML).hiding("2.0.0").fuzz(INDEX, "");
}

#[test]
fn charts_and_signatures_are_found_where_the_index_says() {
    let shelf = shelf_of(YAML);
    let charts = shelf.releases(INDEX).unwrap();
    assert_eq!(charts[0].key, format!("charts/kettle/2.0.0/{DIGEST}/kettle-v2.0.0.tgz"));
    assert_eq!(charts[0].published, parse_time("2025-01-02T03:04:05Z"));
    for (chart, link) in
        charts.iter().zip(["https://files.example/a/kettle-v2.0.0.tgz.prov?raw=1", "packed/kettle-1.10.tgz.prov"])
    {
        assert_eq!(chart.link, Some(Target::parse(&link.replace(SIGNATURE, ""))));
        let signature = shelf.resource(&format!("{}{SIGNATURE}", chart.key), "").unwrap();
        assert_eq!(Helm.locate(signature, &shelf).unwrap().from, [Target::parse(link)]);
    }
}

#[test]
fn what_is_no_index_or_has_no_end_is_refused() {
    let laughs: String = (0..20).map(|n| format!("k{n}: &a{} [*a{n}, *a{n}, *a{n}, *a{n}]\n", n + 1)).collect();
    for (index, cause) in [
        ("Not found".into(), "not a mapping"),
        ("entries: {}".into(), "no `apiVersion`"),
        (format!("a: {}{}", "[".repeat(99), "]".repeat(99)), "levels deep"),
        (format!("k: &a0 lol\n{laughs}"), "takes over"),
    ] {
        let message = shelf_of(&index).releases(INDEX).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
