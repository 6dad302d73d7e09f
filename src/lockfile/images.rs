//! A list of container images, one `[registry/]name[:tag][@digest]` a line, with Docker's defaults.

use super::{Artifact, Fault, Lockfile, each_line, hash, without_comment};
use crate::text::is_made_of;

const HUB_NAMES: [&str; 3] = ["docker.io", "index.docker.io", "registry-1.docker.io"];

/// A list of bare names could as well be Python's, so one line at least must have a tag or a digest.
pub fn is_list(text: &str) -> bool {
    text.lines().any(|line| without_comment(line).contains(':')) && read(text, &mut Lockfile::default()).is_ok()
}

pub fn read(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    each_line(text, |line| read_reference(line.trim(), lockfile))
}

fn read_reference(reference: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let invalid = || Fault::new("expected an image such as alpine:3.20 or registry.example/team/app@sha256:...");
    let (rest, digest) = match reference.split_once('@') {
        Some((rest, digest)) => (rest, Some(hash::from_labelled([digest])?.pop().ok_or_else(invalid)?)),
        None => (reference, None),
    };
    let (registry, rest) = match rest.split_once('/') {
        Some((host, rest)) if host.contains(['.', ':']) || host == "localhost" => {
            (Some(host.to_ascii_lowercase()), rest)
        }
        _ => (None, rest),
    };
    let (name, tag) = rest.split_once(':').map_or((rest, None), |(name, tag)| (name, Some(tag)));
    let is_valid = is_word(name, "._-/")
        && !name.contains(|c: char| c.is_ascii_uppercase())
        && tag.is_none_or(|tag| is_word(tag, "._-"))
        && registry.as_deref().is_none_or(|host| is_word(host, ".-:"));
    if !is_valid {
        return Err(invalid());
    }
    let is_official = !name.contains('/') && registry.as_deref().is_none_or(|host| HUB_NAMES.contains(&host));
    let name = if is_official { format!("library/{name}") } else { name.to_owned() };
    let version = tag.or(digest.as_deref()).unwrap_or("latest").to_owned();
    let hashes = Vec::from_iter(digest.clone());
    lockfile.add("docker", &name, &version, Artifact::Image { registry, digest }, hashes)
}

fn is_word(text: &str, punctuation: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_') && is_made_of(text, punctuation)
}
