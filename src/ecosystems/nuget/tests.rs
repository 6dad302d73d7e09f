//! NuGet's paths and documents, as tables.

use super::super::testing::{BASE, Shelf};
use super::*;
use crate::clock::parse_time;

const LIST: &str = "v3/flatcontainer/kettle/index.json";
const INDEX: &str = "v3/registration/kettle/index.json";
const PAGE: &str = "v3/registration/kettle/page/2.0.0-rc.1/3.0.0.json";
const THERE: &str = "https://feed.example";

fn leaf(version: &str, published: &str) -> Value {
    let dependencies = json!([{ "@id": THERE, "dependencies": [{ "id": "Lid", "registration": THERE }] }]);
    let entry = json!({ "@id": THERE, "version": version, "published": published, "iconUrl": THERE, "dependencyGroups": dependencies });
    json!({ "@id": THERE, "packageContent": THERE, "catalogEntry": entry })
}

fn shelf() -> Shelf {
    let services = [
        ("RegistrationsBaseUrl", "semver1/"),
        ("RegistrationsBaseUrl/3.6.0", "semver2/"),
        ("PackageBaseAddress/3.0.0", "flat"),
        ("SearchQueryService", "query"),
        ("VulnerabilityInfo/6.7.0", "audit.json"),
        ("RepositorySignatures/5.0.0", "signatures.json"),
    ];
    let services = services.map(|(kind, path)| json!({ "@type": kind, "@id": format!("{THERE}/{path}") }));
    let pages = json!([
        { "lower": "1.0.0", "upper": "1.0.0", "items": [leaf("1.0", "1900-01-01T00:00:00+00:00")] },
        { "lower": "2.0.0-RC.1", "upper": "3.0.0+x", "@id": format!("{THERE}/any/name") },
    ]);
    let versions = ["1.0.0", "3.0.0"].map(|version| json!({ "@id": THERE, "version": version }));
    let hit = json!({ "@id": THERE, "id": "Kettle", "version": "3.0.0", "registration": THERE, "versions": versions });
    [
        (SERVICE_INDEX, json!({ "resources": services })),
        (LIST, json!({ "versions": ["1.0.0", "2.0.0-rc.1", "3.0.0"] })),
        (INDEX, json!({ "@id": THERE, "items": pages })),
        (
            PAGE,
            json!({ "items": [leaf("2.0.0-RC.1", "2024-01-01T00:00:00Z"), leaf("3.0.0+x", "2025-01-01T00:00:00Z")] }),
        ),
        ("v3/search?q=K", json!({ "@context": { "@base": THERE }, "totalHits": 1, "data": [hit] })),
        (VULNERABILITIES, json!([{ "@name": "Base", "@id": format!("{THERE}/2025/base.json") }])),
    ]
    .into_iter()
    .fold(Shelf::new(&NuGet), |shelf, (key, document)| shelf.holding(key, "application/json", document.to_string()))
}

#[test]
fn every_spelling_of_a_file_is_one_resource() {
    for (version, normal) in
        [("1.0", "1.0.0"), ("01.2.3.0", "1.2.3"), ("1.2.3.4", "1.2.3.4"), ("1.0.0-RC.1+X", "1.0.0-rc.1")]
    {
        let meaning = shelf().meaning(&format!("v3/flatcontainer/A.B/{version}/a.b.{version}.nupkg"));
        assert_eq!(meaning, Some(format!("Immutable {FLAT}a.b/{normal}/a.b.{normal}.nupkg a.b {normal}")));
    }
    assert_eq!(shelf().meaning("v3/flatcontainer/a/1.0.0/a.2.0.0.nupkg"), None);
    crate::fuzz::text_mutations(&["1.02.3.0-Rc.1+x"], 1000, |text| {
        assert_eq!(normal_version(&normal_version(text)), normal_version(text));
    });
}

#[test]
fn requests_go_where_the_upstream_says() {
    for (path, target) in [
        ("v3/flatcontainer/kettle/1.0.0/kettle.nuspec", "flat/kettle/1.0.0/kettle.nuspec"),
        (INDEX, "semver2/kettle/index.json"),
        (PAGE, "any/name"),
        ("v3/search?q=K", "query?q=K"),
        ("v3/vulnerabilities/page/base.json", "2025/base.json"),
    ] {
        let located = NuGet.locate(shelf().resource(path, "").unwrap(), &shelf()).unwrap();
        assert_eq!(located.from, [Target::parse(&format!("{THERE}/{target}"))]);
    }
}

#[test]
fn no_document_names_the_upstream_or_a_hidden_version() {
    for path in
        [SERVICE_INDEX, LIST, INDEX, PAGE, "v3/registration/kettle/1.0.0.json", "v3/search?q=K", VULNERABILITIES]
    {
        let text = shelf().hiding("3.0.0").render_json(path, "").to_string();
        assert!(!text.contains(THERE) && !text.contains("Signatures"), "{text}");
        assert!(path == SERVICE_INDEX || !text.contains("3.0.0"), "{text}");
    }
    for path in [SERVICE_INDEX, LIST, PAGE] {
        shelf().hiding("3.0.0").fuzz(path, "");
    }
}

#[test]
fn pages_are_repaired_and_empty_ones_dropped() {
    let index = shelf().hiding("1.0.0").hiding("3.0.0").render_json(INDEX, "");
    let page = &index["items"][0];
    assert_eq!(
        json!([index["count"], page["count"], page["lower"], page["upper"]]),
        json!([1, 1, "2.0.0-rc.1", "2.0.0-rc.1"])
    );
    assert_eq!(page["items"][0]["packageContent"], format!("{BASE}/{FLAT}kettle/2.0.0-rc.1/kettle.2.0.0-rc.1.nupkg"));
    assert_eq!(page["items"][0]["catalogEntry"]["dependencyGroups"], json!([{ "dependencies": [{ "id": "Lid" }] }]));
}

#[test]
fn an_unlisted_version_has_no_date() {
    for (version, time) in [("1.0.0", ""), ("2.0.0-rc.1", "2024-01-01"), ("3.0.0", "2025-01-01")] {
        assert_eq!(NuGet.published("kettle", version, &shelf()).unwrap(), parse_time(time), "{version}");
    }
}

#[test]
fn warmup_covers_a_restore_and_its_audit() {
    let file = "v3/flatcontainer/kettle/1.0.0/kettle.1.0.0.nupkg";
    let paths = NuGet.paths_for("Kettle", None, &shelf().hiding("3.0.0")).unwrap();
    assert_eq!(paths, [SERVICE_INDEX, LIST, file, INDEX, VULNERABILITIES, "v3/vulnerabilities/page/base.json"]);
}
