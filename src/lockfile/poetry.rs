//! `poetry.lock`. Version 2 lists files with their package; version 1 lists them all under `[metadata.files]`.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::fault::from_toml;
use super::{Artifact, Fault, Lockfile, Reason, hash};

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    package: Vec<Package>,
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    files: BTreeMap<String, Vec<File>>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    source: Option<Source>,
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Deserialize)]
struct Source {
    #[serde(default, rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
struct File {
    file: String,
    hash: Option<String>,
}

pub fn read(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let document: Document = from_toml(text)?;
    let shared: HashMap<_, _> = document.metadata.files.iter().map(|(name, files)| (key(name), files)).collect();
    for Package { name, version, source, files } in &document.package {
        match source.as_ref().map_or("", |source| &source.kind) {
            "git" | "hg" => lockfile.skip(name, Reason::Git),
            "directory" | "file" => lockfile.skip(name, Reason::Path),
            "url" => lockfile.skip(name, Reason::Url),
            _ => {
                let mut files: Vec<&File> = files.iter().collect();
                // The shared list mixes the files of all locked versions of a package.
                let listed = shared.get(&key(name)).into_iter().copied().flatten();
                files.extend(listed.filter(|file| is_of_version(&file.file, version)));
                if files.is_empty() {
                    lockfile.add("pypi", name, version, Artifact::Release, Vec::new())?;
                }
                for File { file, hash } in files {
                    let hashes = hash::from_labelled(hash.as_deref())?;
                    lockfile.add("pypi", name, version, Artifact::File(file.clone()), hashes)?;
                }
            }
        }
    }
    Ok(())
}

/// Version 1 may spell a name differently in its two lists.
fn key(name: &str) -> String {
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}

fn is_of_version(file: &str, version: &str) -> bool {
    file.split('-').any(|part| {
        part.strip_prefix(version).is_some_and(|rest| ["", ".zip"].contains(&rest) || rest.starts_with(".tar"))
    })
}
