//! `pnpm-lock.yaml`. A package's key is `/name/1.0.0_peers` in version 5, `/name@1.0.0(peers)` in version 6 and
//! `name@1.0.0` from version 9. A second document may lock pnpm's own tools.

use serde_json::Value;

use super::yaml::{documents, entries};
use super::{Fault, Lockfile, Reason, npm, reason_for};

pub fn read(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let documents = documents(text)?;
    if !documents.iter().any(|document| document["lockfileVersion"].is_string()) {
        return Err(Fault::new("missing field `lockfileVersion`").on_line(1));
    }
    for document in &documents {
        let has_slash_keys = document["lockfileVersion"].as_str().is_some_and(|version| version.starts_with('5'));
        for (key, package) in entries(&document["packages"]) {
            read_package(key, package, has_slash_keys, lockfile)?;
        }
        // A lone project's dependencies stood at the top level before version 9.
        for project in entries(&document["importers"]).map(|(_, project)| project).chain([document]) {
            skip_links(project, lockfile);
        }
    }
    Ok(())
}

fn read_package(key: &str, package: &Value, has_slash_keys: bool, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let id = key.trim_start_matches('/').split('(').next().unwrap_or_default();
    let from_key = match has_slash_keys {
        true => id.rsplit_once('/').map(|(name, version)| (name, version.split('_').next().unwrap_or_default())),
        false => npm::split_name(id),
    };
    let name = package["name"].as_str().or(from_key.map(|(name, _)| name)).unwrap_or(key);
    let version = package["version"].as_str().or(from_key.map(|(_, version)| version));
    let resolution = &package["resolution"];
    let (tarball, integrity) = (resolution["tarball"].as_str(), resolution["integrity"].as_str());
    match (resolution["type"].as_str(), version) {
        (Some("git"), _) => lockfile.skip(name, Reason::Git),
        (Some("directory"), _) => lockfile.skip(name, Reason::Path),
        // The remaining types are runtimes, such as Node.js from its own site.
        (Some(_), _) => lockfile.skip(name, Reason::Url),
        (None, Some(version)) if tarball.or(integrity).is_some() => {
            npm::add(lockfile, name, version, tarball, integrity.unwrap_or_default())?;
        }
        (None, _) => match tarball {
            Some(location) => lockfile.skip(name, reason_for(location)),
            None => return Err(Fault::about(key, format!("{key} lacks a version or a resolution"))),
        },
    }
    Ok(())
}

fn skip_links(project: &Value, lockfile: &mut Lockfile) {
    for group in ["dependencies", "devDependencies", "optionalDependencies"] {
        for (name, dependency) in entries(&project[group]) {
            if dependency.as_str().or(dependency["version"].as_str()).is_some_and(|to| to.starts_with("link:")) {
                lockfile.skip(name, Reason::Path);
            }
        }
    }
}
