//! NuGet's `packages.lock.json`, for all target frameworks and runtimes.
//!
//! `contentHash` leaves out a package's signature, so it is not the hash of the download.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::fault::from_json;
use super::{Artifact, Fault, Lockfile, Reason};

#[derive(Deserialize)]
struct Document {
    dependencies: BTreeMap<String, BTreeMap<String, Dependency>>,
}

#[derive(Deserialize)]
struct Dependency {
    #[serde(rename = "type")]
    kind: String,
    resolved: Option<String>,
}

pub fn read(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let document: Document = from_json(text)?;
    for (name, dependency) in document.dependencies.values().flatten() {
        match &dependency.resolved {
            _ if dependency.kind == "Project" => lockfile.skip(name, Reason::Path),
            Some(version) => lockfile.add("nuget", name, version, Artifact::Release, Vec::new())?,
            None => lockfile.skip(name, Reason::Unpinned),
        }
    }
    Ok(())
}
