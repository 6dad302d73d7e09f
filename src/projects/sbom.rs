//! A project's packages as a software bill of materials: CycloneDX 1.5 or SPDX 2.3, both in JSON.
//!
//! A mirror sees which releases were fetched, not why, so the list is flat and claims no licence.

use super::{Project, Used};
use crate::json::json;
use crate::problem::{Problem, Result};
use crate::{VERSION, clock, digest, ecosystems};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

const ESCAPED_IN_PURL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b':');
const SPDX_PROJECT: &str = "SPDXRef-Project";

#[derive(Clone, Copy)]
pub enum Format {
    CycloneDx,
    Spdx,
}

impl Format {
    pub fn named(name: &str) -> Result<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "cyclonedx" => Ok(Self::CycloneDx),
            "spdx" | "" => Ok(Self::Spdx),
            _ => Err(Problem::bad_request("`format` must be spdx or cyclonedx")),
        }
    }

    pub fn file_ending(self) -> &'static str {
        match self {
            Self::CycloneDx => "cdx.json",
            Self::Spdx => "spdx.json",
        }
    }

    pub fn write(self, project: &Project, releases: &[Used]) -> Result<Vec<u8>> {
        let document = match self {
            Self::CycloneDx => cyclonedx(project, releases),
            Self::Spdx => spdx(project, releases),
        };
        document.and_then(|fields| serde_json::to_vec(&fields)).map_err(Problem::internal)
    }
}

/// The fields of a document, each already written: a tree of many thousand releases would take far more memory.
type Document = BTreeMap<&'static str, Box<RawValue>>;

fn cyclonedx(project: &Project, releases: &[Used]) -> serde_json::Result<Document> {
    let components = releases.iter().enumerate().map(|(number, release)| {
        json!({
            "type": if release.ecosystem == "docker" { "container" } else { "library" },
            "bom-ref": format!("package-{number}"),
            "name": release.package_name,
            "version": release.version,
            "purl": purl(release),
        })
    });
    let metadata = json!({
        "timestamp": clock::rfc3339(clock::now()),
        "tools": { "components": [{ "type": "application", "name": "depsilo", "version": VERSION }] },
        "component": { "type": "application", "bom-ref": "project", "name": project.name },
    });
    Ok(Document::from([
        ("bomFormat", one("CycloneDX")?),
        ("specVersion", one("1.5")?),
        ("serialNumber", one(random_urn())?),
        ("version", one(1)?),
        ("metadata", one(metadata)?),
        ("components", many(components)?),
    ]))
}

fn spdx(project: &Project, releases: &[Used]) -> serde_json::Result<Document> {
    let id = |number| format!("SPDXRef-Package-{number}");
    let package = |id: &str, name: &str| json!({ "SPDXID": id, "name": name, "downloadLocation": "NOASSERTION", "filesAnalyzed": false });
    let packages = releases.iter().enumerate().map(|(number, release)| {
        let mut package = package(&id(number), &release.package_name);
        package["versionInfo"] = release.version.as_str().into();
        package["externalRefs"] = json!([
            { "referenceCategory": "PACKAGE-MANAGER", "referenceType": "purl", "referenceLocator": purl(release) }
        ]);
        package
    });
    let relation = |from: &str, kind: &str, to: &str| json!({ "spdxElementId": from, "relationshipType": kind, "relatedSpdxElement": to });
    let root = relation("SPDXRef-DOCUMENT", "DESCRIBES", SPDX_PROJECT);
    let dependencies = (0..releases.len()).map(|number| relation(SPDX_PROJECT, "DEPENDS_ON", &id(number)));
    let creation = json!({ "created": clock::rfc3339(clock::now()), "creators": [format!("Tool: depsilo-{VERSION}")] });
    Ok(Document::from([
        ("spdxVersion", one("SPDX-2.3")?),
        ("dataLicense", one("CC0-1.0")?),
        ("SPDXID", one("SPDXRef-DOCUMENT")?),
        ("name", one(project.name.as_str())?),
        ("documentNamespace", one(random_urn())?),
        ("creationInfo", one(creation)?),
        ("packages", many([package(SPDX_PROJECT, &project.name)].into_iter().chain(packages))?),
        ("relationships", many([root].into_iter().chain(dependencies))?),
    ]))
}

fn one(value: impl Into<Value>) -> serde_json::Result<Box<RawValue>> {
    serde_json::value::to_raw_value(&value.into())
}

fn many(items: impl Iterator<Item = Value>) -> serde_json::Result<Box<RawValue>> {
    serde_json::value::to_raw_value(&items.map(one).collect::<serde_json::Result<Vec<_>>>()?)
}

fn purl(release: &Used) -> String {
    let kind = ecosystems::named(&release.ecosystem).map_or("generic", |ecosystem| ecosystem.about().purl);
    purl_of(kind, &release.package_name, &release.version)
}

fn purl_of(kind: &str, name: &str, version: &str) -> String {
    let name = match kind {
        "maven" => name.replacen(':', "/", 1),
        "apk" => format!("alpine/{name}"),
        _ => name.into(),
    };
    let escape = |text| utf8_percent_encode(text, ESCAPED_IN_PURL).to_string();
    let path: Vec<_> = name.split('/').filter(|segment| !segment.is_empty()).map(escape).collect();
    format!("pkg:{kind}/{}{}{}", path.join("/"), if version.is_empty() { "" } else { "@" }, escape(version))
}

/// A version 4 UUID (RFC 9562, section 5.4).
fn random_urn() -> String {
    let mut bytes = digest::random::<16>();
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
    format!("urn:uuid:{}", [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| digest::hex(&bytes[group])).join("-"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn package_urls_have_each_types_namespace_and_escapes() {
        for (kind, name, version, purl) in [
            ("npm", "@scope/kettle", "1.0.0+build", "pkg:npm/%40scope/kettle@1.0.0%2Bbuild"),
            ("maven", "org.example:kettle", "2.1", "pkg:maven/org.example/kettle@2.1"),
            ("golang", "example.com/a/kettle", "v1.2.3", "pkg:golang/example.com/a/kettle@v1.2.3"),
            ("apk", "libstdc++", "13.2-r0", "pkg:apk/alpine/libstdc%2B%2B@13.2-r0"),
            ("generic", "a b?#", "", "pkg:generic/a%20b%3F%23"),
        ] {
            assert_eq!(super::purl_of(kind, name, version), purl);
        }
    }
}
