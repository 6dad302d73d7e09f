//! `Cargo.lock`. Version 1 keeps checksums under `[metadata]`; later versions keep them with each package.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::fault::from_toml;
use super::{Artifact, Fault, Lockfile, Reason, hash};

#[derive(Deserialize)]
struct Document {
    package: Vec<Package>,
    #[serde(default)]
    metadata: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    #[serde(default)]
    source: String,
    checksum: Option<String>,
}

pub fn read(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let document: Document = from_toml(text)?;
    for Package { name, version, source, checksum } in &document.package {
        match source.split('+').next() {
            Some("registry" | "sparse") => {
                let listed = || document.metadata.get(&format!("checksum {name} {version} ({source})"));
                let hash = match checksum.as_ref().or_else(listed) {
                    Some(digits) if digits != "<none>" => hash::from_hex("sha256", digits)?,
                    _ => None,
                };
                lockfile.add("cargo", name, version, Artifact::Release, Vec::from_iter(hash))?;
            }
            Some("git") => lockfile.skip(name, Reason::Git),
            _ => lockfile.skip(name, Reason::Path),
        }
    }
    Ok(())
}
