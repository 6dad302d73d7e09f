//! `pylock.toml`, Python's standard lockfile (PEP 751).

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::fault::from_toml;
use super::{Artifact, Fault, Lockfile, Reason, hash, web_file_name};

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "lock-version")]
    lock_version: String,
    #[serde(default)]
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: Option<String>,
    vcs: Option<IgnoredAny>,
    archive: Option<File>,
    sdist: Option<File>,
    #[serde(default)]
    wheels: Vec<File>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    name: Option<String>,
    url: String,
    hashes: BTreeMap<String, String>,
}

pub fn read(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let Document { lock_version, packages } = from_toml(text)?;
    if lock_version.split('.').next() != Some("1") {
        return Err(Fault::about("lock-version", format!("only version 1 is known, and this is {lock_version}")));
    }
    for package in &packages {
        let files = package.sdist.iter().chain(&package.wheels);
        let remote: Vec<_> = files.filter_map(|file| Some((file, web_file_name(&file.url)?))).collect();
        if remote.is_empty() {
            lockfile.skip(&package.name, package.reason_to_skip());
        }
        for (file, name_in_url) in remote {
            let file_name = file.name.clone().unwrap_or(name_in_url);
            let version = package.version.as_deref().unwrap_or(version_in(&file_name)).to_owned();
            let mut hashes = Vec::new();
            for (algorithm, digits) in &file.hashes {
                hashes.extend(hash::from_hex(algorithm, digits)?);
            }
            // All describe the one file, so a weak hash beside a strong one must not be enough to match.
            let strongest = hashes.into_iter().max_by_key(String::len);
            lockfile.add("pypi", &package.name, &version, Artifact::File(file_name), Vec::from_iter(strongest))?;
        }
    }
    Ok(())
}

impl Package {
    fn reason_to_skip(&self) -> Reason {
        match &self.archive {
            _ if self.vcs.is_some() => Reason::Git,
            Some(archive) => super::reason_for(&archive.url),
            None => Reason::Path,
        }
    }
}

/// The standard lets a lockfile leave the version to the file's name.
fn version_in(file_name: &str) -> &str {
    let version = match file_name.strip_suffix(".tar.gz").or(file_name.strip_suffix(".zip")) {
        Some(stem) => stem.rsplit('-').next(),
        None => file_name.split('-').nth(1),
    };
    version.unwrap_or_default()
}
