//! The service index: where an upstream keeps each resource, and where we do.

use crate::ecosystems::{Document, Resource, Sources};
use crate::http::encode_path;
use crate::json::json;
use crate::problem::{Problem, Result};
use crate::upstream::Target;
use serde_json::Value;

pub const SERVICE_INDEX: &str = "v3/index.json";
pub const FLAT: &str = "v3/flatcontainer/";
pub const REGISTRATION: &str = "v3/registration/";
pub const SEARCH: &str = "v3/search";
pub const VULNERABILITIES: &str = "v3/vulnerabilities/index.json";

/// Our path, and the types that it stands for, the best first. Registrations before 3.6.0 lack SemVer 2 versions.
const SERVICES: [(&str, &[&str]); 4] = [
    (FLAT, &["PackageBaseAddress/3.0.0"]),
    (
        REGISTRATION,
        &[
            "RegistrationsBaseUrl/3.6.0",
            "RegistrationsBaseUrl/Versioned",
            "RegistrationsBaseUrl/3.4.0",
            "RegistrationsBaseUrl/3.0.0-beta",
            "RegistrationsBaseUrl",
        ],
    ),
    (SEARCH, &["SearchQueryService/3.5.0", "SearchQueryService/3.0.0-beta", "SearchQueryService"]),
    (VULNERABILITIES, &["VulnerabilityInfo/6.7.0"]),
];

pub fn index() -> Resource {
    let mut index = super::json_index(SERVICE_INDEX);
    index.from.push(Target::Path("index.json".into()));
    index
}

pub fn check(index: &Document) -> Result<()> {
    let has_packages = address(&index.small_json()?, SERVICES[0].1).is_some();
    has_packages.then_some(()).ok_or(Problem::malformed("not the service index of a NuGet v3 feed"))
}

pub fn for_clients(index: &Document, base: &str) -> Result<Value> {
    let upstream = index.small_json()?;
    let offered = SERVICES.iter().filter(|(_, types)| address(&upstream, types).is_some());
    let resources = offered.flat_map(|(path, types)| {
        types.iter().map(move |kind| json!({ "@id": format!("{base}/{path}"), "@type": kind }))
    });
    Ok(json!({ "version": "3.0.0", "resources": resources.collect::<Value>() }))
}

/// Where the upstream keeps one of our keys. `None` when it lacks that service.
pub fn target(key: &str, sources: &dyn Sources) -> Result<Option<Target>> {
    // Without it nothing is known to be absent.
    let index = sources.read(&index()).map_err(Problem::unavailable)?;
    let upstream = index.small_json()?;
    Ok(SERVICES.iter().find_map(|(path, types)| {
        let (rest, address) = (key.strip_prefix(path)?, address(&upstream, types)?);
        index.target(&match path.ends_with('/') {
            true => format!("{}/{}", address.trim_end_matches('/'), encode_path(rest)),
            false => format!("{address}{rest}"),
        })
    }))
}

fn address<'a>(index: &'a Value, types: &[&str]) -> Option<&'a str> {
    let is_of = |resource: &Value, kind: &str| {
        resource["@type"] == kind
            || resource["@type"].as_array().is_some_and(|kinds| kinds.iter().any(|own| own == kind))
    };
    let resources = index["resources"].as_array()?;
    types.iter().find_map(|kind| resources.iter().find(|resource| is_of(resource, kind))?["@id"].as_str())
}
