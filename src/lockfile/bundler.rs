//! `Gemfile.lock`. Under each source, gems are indented by four spaces and their requirements by six.

use std::collections::BTreeMap;

use super::{Artifact, Fault, Lockfile, Reason, each_line, hash};

pub fn read(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let checksums = read_checksums(text)?;
    each_entry(text, 4, |section, entry| {
        let skipped = match section {
            "GEM" => None,
            "GIT" => Some(Reason::Git),
            "PATH" | "PLUGIN SOURCE" => Some(Reason::Path),
            _ => return Ok(()),
        };
        let gem = entry.strip_suffix(')').and_then(|gem| gem.split_once(" ("));
        let (name, release) = gem.ok_or_else(|| Fault::new("expected `name (version)`"))?;
        if let Some(why) = skipped {
            lockfile.skip(name, why);
            return Ok(());
        }
        let (version, artifact) = match release.split_once('-') {
            Some((version, platform)) => (version, Artifact::GemPlatform(platform.to_owned())),
            None => (release, Artifact::Release),
        };
        lockfile.add("rubygems", name, version, artifact, checksums.get(entry).cloned().unwrap_or_default())
    })?;
    if !text.lines().any(|line| line.trim_end() == "DEPENDENCIES") {
        return Err(Fault::new("the file ends with no DEPENDENCIES section").on_line(text.lines().count().max(1)));
    }
    Ok(())
}

/// By `name (version)`. Bundler 2.6 and later can write this section.
fn read_checksums(text: &str) -> Result<BTreeMap<String, Vec<String>>, Fault> {
    let mut checksums = BTreeMap::new();
    each_entry(text, 2, |section, entry| {
        if let ("CHECKSUMS", Some((gem, hashes))) = (section, entry.split_once(") ")) {
            checksums.insert(format!("{gem})"), hash::from_labelled(hashes.split(','))?);
        }
        Ok(())
    })?;
    Ok(checksums)
}

/// Calls `read` with the section and the text of each line that has exactly this indent.
fn each_entry(text: &str, indent: usize, mut read: impl FnMut(&str, &str) -> Result<(), Fault>) -> Result<(), Fault> {
    let mut section = String::new();
    each_line(text, |line| {
        let entry = line.trim_start_matches(' ');
        match line.len() - entry.len() {
            _ if entry.starts_with('\t') => return Err(Fault::new("Bundler indents with spaces, and this is a tab")),
            0 => entry.clone_into(&mut section),
            found if found == indent => read(&section, entry)?,
            _ => {}
        }
        Ok(())
    })
}
