//! `uv.lock`, version 1 in all its revisions.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::fault::from_toml;
use super::{Artifact, Fault, Lockfile, Reason, hash, web_file_name, web_path};

#[derive(Deserialize)]
struct Document {
    version: u32,
    #[serde(default, alias = "distribution")]
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    #[serde(default)]
    version: String,
    source: BTreeMap<String, String>,
    sdist: Option<File>,
    #[serde(default)]
    wheels: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    url: String,
    hash: Option<String>,
}

pub fn read(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let document: Document = from_toml(text)?;
    if document.version != 1 {
        return Err(Fault::about("version", format!("only version 1 is known, and this is {}", document.version)));
    }
    for Package { name, version, source, sdist, wheels } in &document.package {
        if source.get("registry").and_then(|registry| web_path(registry)).is_some() {
            for file in sdist.iter().chain(wheels) {
                let file_name = web_file_name(&file.url).ok_or_else(|| Fault::invalid("file URL", &file.url))?;
                let hashes = hash::from_labelled(file.hash.as_deref())?;
                lockfile.add("pypi", name, version, Artifact::File(file_name), hashes)?;
            }
        } else if source.contains_key("git") {
            lockfile.skip(name, Reason::Git);
        } else if source.contains_key("url") {
            lockfile.skip(name, Reason::Url);
        } else if source.values().all(|path| path != ".") {
            lockfile.skip(name, Reason::Path);
        }
    }
    Ok(())
}
