//! `yarn.lock`: Yarn 1's own syntax, and the YAML of Yarn 2 and later.

use super::yaml::{documents, entries};
use super::{Fault, Lockfile, each_line, npm, reason_for};

pub fn read(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    if text.lines().any(|line| line.starts_with("__metadata:")) {
        read_modern(text, lockfile)
    } else {
        read_classic(text, lockfile)
    }
}

/// The checksums here are of Yarn's repacked archives, not of the downloads.
fn read_modern(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    for (key, entry) in documents(text)?.iter().flat_map(entries).filter(|(key, _)| *key != "__metadata") {
        let resolution = entry["resolution"].as_str().and_then(npm::split_name);
        let (name, reference) = resolution.ok_or_else(|| Fault::about(key, format!("{key} has no resolution")))?;
        match reference.split_once(':') {
            Some(("npm", version)) => {
                npm::add(lockfile, name, version.split("::").next().unwrap_or_default(), None, "")?
            }
            // What a patch applies to has an entry of its own.
            Some(("patch", _) | ("workspace", ".")) => {}
            _ => lockfile.skip(name, reason_for(reference)),
        }
    }
    Ok(())
}

#[derive(Default)]
struct Entry {
    /// The first of the `name@range` patterns that resolve to this entry.
    pattern: String,
    version: Option<String>,
    resolved: Option<String>,
    integrity: String,
}

fn read_classic(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let mut entries: Vec<Entry> = Vec::new();
    each_line(text, |line| {
        let unexpected = || Fault::new("expected `name@range:` or an indented field");
        let Some(field) = line.strip_prefix("  ") else {
            let pattern =
                line.strip_suffix(':').and_then(|patterns| patterns.split(',').next()).ok_or_else(unexpected)?;
            entries.push(Entry { pattern: pattern.trim_matches('"').to_owned(), ..Entry::default() });
            return Ok(());
        };
        let entry = entries.last_mut().ok_or_else(unexpected)?;
        let (key, value) = field.split_once(' ').unwrap_or_default();
        let value = value.trim().trim_matches('"').to_owned();
        // npm quotes the keys when it updates a yarn.lock.
        match key.trim_matches('"') {
            "version" => entry.version = Some(value),
            "resolved" => entry.resolved = Some(value),
            "integrity" => entry.integrity = value,
            _ => {}
        }
        Ok(())
    })?;
    entries.iter().try_for_each(|entry| add_classic(entry, lockfile))
}

fn add_classic(entry: &Entry, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let Entry { pattern, version, resolved, integrity } = entry;
    let version = version.as_ref().ok_or_else(|| Fault::about(pattern, format!("{pattern} has no version")))?;
    let (name, range) = npm::split_name(pattern).unwrap_or((pattern, ""));
    let (name, range) = match range.strip_prefix("npm:") {
        Some(target) => npm::split_name(target).unwrap_or((target, "")),
        None => (name, range),
    };
    let location = resolved.as_deref().or(range.contains([':', '/']).then_some(range));
    let count = lockfile.packages.len();
    npm::add(lockfile, name, version, location, integrity)?;
    // Before Yarn 1.10 the only hash was a SHA-1 in the URL's fragment.
    if let Some(added) = lockfile.packages.get_mut(count).filter(|added| added.hashes.is_empty())
        && let Some((_, sha1)) = location.and_then(|location| location.split_once('#'))
    {
        added.hashes.extend(super::hash::from_hex("sha1", sha1)?);
    }
    Ok(())
}
