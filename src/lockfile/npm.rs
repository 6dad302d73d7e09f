//! `package-lock.json` and `npm-shrinkwrap.json`, and what the other npm clients' lockfiles share with them.
//!
//! Version 1 has a tree of `dependencies`, version 3 a flat map of `packages` by folder, and version 2 both.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::fault::from_json;
use super::{Artifact, Fault, Lockfile, Reason, hash, reason_for, web_path};

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "lockfileVersion")]
    lockfile_version: Option<u32>,
    packages: Option<BTreeMap<String, Folder>>,
    #[serde(default)]
    dependencies: BTreeMap<String, Branch>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Folder {
    /// Present when the folder is named after an alias.
    name: Option<String>,
    version: Option<String>,
    resolved: Value,
    integrity: String,
    link: bool,
    in_bundle: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Branch {
    version: String,
    /// A URL, though npm 6 sometimes wrote `false`.
    resolved: Value,
    integrity: String,
    bundled: bool,
    dependencies: BTreeMap<String, Branch>,
}

pub fn read(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let document: Document = from_json(text)?;
    let Some(folders) = document.packages else {
        if document.lockfile_version.is_none() && document.dependencies.is_empty() {
            return Err(Fault::new("missing field `lockfileVersion`").on_line(1));
        }
        return read_tree(&document.dependencies, lockfile);
    };
    for (path, folder) in &folders {
        // The other folders are the project and its workspaces.
        let Some((_, folder_name)) = path.rsplit_once("node_modules/") else { continue };
        let name = folder.name.as_deref().unwrap_or(folder_name);
        match &folder.version {
            _ if folder.link => lockfile.skip(name, Reason::Path),
            // It arrives inside its parent's tarball. What the project itself bundles is downloaded, and has a hash.
            _ if folder.in_bundle && folder.integrity.is_empty() => {}
            None => lockfile.skip(name, folder.resolved.as_str().map_or(Reason::Unpinned, reason_for)),
            Some(version) => add(lockfile, name, version, folder.resolved.as_str(), &folder.integrity)?,
        }
    }
    Ok(())
}

fn read_tree(branches: &BTreeMap<String, Branch>, lockfile: &mut Lockfile) -> Result<(), Fault> {
    for (name, branch) in branches {
        let (name, version) =
            branch.version.strip_prefix("npm:").and_then(split_name).unwrap_or((name, &branch.version));
        // In this version npm also gives bundled packages a hash, but never an address.
        if !branch.bundled || branch.resolved.is_string() {
            add(lockfile, name, version, branch.resolved.as_str(), &branch.integrity)?;
        }
        read_tree(&branch.dependencies, lockfile)?;
    }
    Ok(())
}

/// Adds a release, unless its version is really a location or its tarball lies outside a registry.
pub fn add(
    lockfile: &mut Lockfile,
    name: &str,
    version: &str,
    tarball: Option<&str>,
    integrity: &str,
) -> Result<(), Fault> {
    match tarball {
        _ if version.contains(':') => lockfile.skip(name, reason_for(version)),
        Some(location) if !location.is_empty() && !is_in_registry(location, name, version) => {
            lockfile.skip(name, reason_for(location));
        }
        _ => lockfile.add("npm", name, version, Artifact::Release, hash::from_integrity(integrity)?)?,
    }
    Ok(())
}

/// The lockfile may have been made against any mirror, so the layout of the path decides and the host does not.
fn is_in_registry(location: &str, name: &str, version: &str) -> bool {
    web_path(location).is_some_and(|path| {
        let is_under = |folder: &str| path.contains(&format!("/{name}/{folder}/")) && path.ends_with(".tgz");
        is_under("-") || is_under("download") || path.contains(&format!("/download/{name}/{version}/"))
    })
}

/// Splits `name@rest`, where the name may open with the `@` of a scope.
pub fn split_name(specifier: &str) -> Option<(&str, &str)> {
    let at = 1 + specifier.get(1..)?.find('@')?;
    Some((&specifier[..at], &specifier[at + 1..]))
}
