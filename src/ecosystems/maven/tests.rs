//! Maven's paths and documents, as tables.

use super::super::testing::Shelf;
use super::*;
use crate::clock::parse_time;

const LIST: &str = "org/acme/kettle/maven-metadata.xml";
const SHA1: &str = "da39a3ee5e6b4b0d3255bfef95601890afd80709";

fn list(latest: &str, release: &str, versions: &[&str]) -> String {
    let versions: String = versions.iter().map(|version| format!("<version>{version}</version>")).collect();
    format!(
        "<metadata modelVersion=\"1.1.0\">\r\n<version>0</version><versioning>{latest}{release}<versions>{versions}</versions>\
         <lastUpdated>20250102030405</lastUpdated></versioning></metadata>"
    )
}

fn shelf() -> Shelf {
    let xml = list("<latest>2.0</latest>", "<release> 2.0 </release>", &["1.10", "1.9", "2.0"]);
    Shelf::new(&Maven).holding(LIST, "text/xml", xml)
}

#[test]
fn paths_name_resources() {
    for (path, class, release) in [
        ("org/acme/kettle/1.0/kettle-1.0-sources.jar.asc", "Immutable", " org.acme:kettle 1.0"),
        ("org.acme/kettle/1.0/kettle-1.0.pom", "Immutable", " org.acme:kettle 1.0"),
        ("org/acme/sbt-x_2.12_1.0/3.1/sbt-x-3.1.jar", "Immutable", " org.acme:sbt-x_2.12_1.0 3.1"),
        ("org/kettle/2-SNAPSHOT/kettle-2-20250101.101010-1.jar", "Replaceable", " org:kettle 2-SNAPSHOT"),
        ("org/kettle/2-SNAPSHOT/kettle-2-SNAPSHOT.jar", "Replaceable", " org:kettle 2-SNAPSHOT"),
        ("org/kettle/2-SNAPSHOT/maven-metadata.xml", "Index", " org:kettle"),
        (LIST, "Index", " org.acme:kettle"),
        ("archetype-catalog.xml", "Index", ""),
    ] {
        assert_eq!(shelf().meaning(path), Some(format!("{class} {path}{release}")));
    }
    assert_eq!(shelf().meaning("org/acme/kettle/"), None);
}

#[test]
fn hiding_repairs_the_pointers() {
    let older = list("<latest>1.10</latest>", "<release>1.10</release>", &["1.10", "1.9"]);
    assert_eq!(shelf().hiding("2.0").render(LIST, "").unwrap(), older.as_bytes());
    let none = shelf().hiding("2.0").hiding("1.9").hiding("1.10").render(LIST, "").unwrap();
    assert_eq!(none, list("", "", &[]).as_bytes());
    shelf().hiding("2.0").fuzz(LIST, "");
}

#[test]
fn checksums_are_those_of_the_served_list() {
    let shelf = shelf().hiding("2.0");
    for algorithm in [Algorithm::Md5, Algorithm::Sha1, Algorithm::Sha256, Algorithm::Sha512] {
        let expected = Checksum::of_reader(algorithm, &shelf.render(LIST, "").unwrap()[..]).unwrap().hex();
        assert_eq!(shelf.render(&format!("{LIST}.{}", algorithm.name()), "").unwrap(), expected.as_bytes());
    }
}

#[test]
fn a_groups_plugins_pass_unchanged_in_any_encoding() {
    let (path, xml) = ("org/acme/maven-metadata.xml", b"<metadata><plugins><name>Caf\xe9</name></plugins></metadata>");
    assert_eq!(shelf().holding(path, "text/xml", xml).hiding("2.0").render(path, "").unwrap(), xml);
}

#[test]
fn the_list_dates_its_last_change() {
    let metadata = Metadata::read(&shelf().read(&Resource::index(LIST)).unwrap()).unwrap();
    assert_eq!(metadata.last_updated(), parse_time("2025-01-02T03:04:05Z"));
}

#[test]
fn a_file_is_checked_against_its_sidecar() {
    for text in [SHA1.into(), format!("{SHA1}  a-1.jar\n"), format!("SHA1(a-1.jar)= {}", SHA1.to_uppercase())] {
        let shelf = shelf().holding("g/a/1/a-1.jar.sha1", "text/plain", text);
        let located = Maven.locate(shelf.resource("g/a/1/a-1.jar", "").unwrap(), &shelf).unwrap();
        assert_eq!(located.checksum.unwrap().hex(), SHA1);
    }
}

#[test]
fn warmup_takes_the_files_that_exist() {
    let [pom, sha1, aar] = ["pom", "pom.sha1", "aar"].map(|kind| format!("org/acme/kettle/1.10/kettle-1.10.{kind}"));
    let shelf = shelf().holding(&pom, "", "<packaging>aar</packaging>").holding(&sha1, "", SHA1).holding(&aar, "", "x");
    assert_eq!(Maven.paths_for("org.acme:kettle", None, &shelf.hiding("2.0")).unwrap(), [LIST, &pom, &sha1, &aar]);
}
