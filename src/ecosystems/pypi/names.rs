//! Project names, and the project and version inside a file's name.

use crate::text::is_made_of;

const WHEEL_LIKE: [&str; 2] = [".whl", ".egg"];
const ARCHIVES: [&str; 12] =
    [".tar.gz", ".zip", ".tar.bz2", ".tar.xz", ".tgz", ".tar", ".tbz", ".txz", ".tar.zst", ".exe", ".msi", ".rpm"];

pub fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric()) && is_made_of(name, "-_.")
}

/// Lower case, with each run of `-`, `_` and `.` as one `-`.
pub fn normalize(name: &str) -> String {
    let mut normal = name.to_ascii_lowercase().into_bytes();
    normal.iter_mut().filter(|byte| matches!(byte, b'_' | b'.')).for_each(|byte| *byte = b'-');
    normal.dedup_by(|a, b| a == b && *a == b'-');
    String::from_utf8(normal).expect("only ASCII was changed")
}

/// The `name-version` part of a distribution's file name, or of its `.metadata`.
fn stem(file: &str) -> Option<&str> {
    let file = file.strip_suffix(".metadata").unwrap_or(file);
    if let Some(tagged) = WHEEL_LIKE.iter().find_map(|ending| file.strip_suffix(ending)) {
        return Some(tagged.match_indices('-').nth(1).map_or(tagged, |(end, _)| &tagged[..end]));
    }
    ARCHIVES.iter().find_map(|ending| file.strip_suffix(ending))
}

/// The projects that a file could belong to, the likeliest last.
pub fn splits(file: &str) -> Vec<String> {
    const MOST: usize = 4;
    let stem = stem(file).unwrap_or_default();
    let before_digit = |(position, _): &(usize, &str)| stem[position + 1..].starts_with(|c: char| c.is_ascii_digit());
    let names = stem.match_indices('-').filter(before_digit).map(|(position, _)| &stem[..position]);
    names.filter(|name| is_name(name)).take(MOST).map(normalize).collect()
}

/// `None` when the file is no distribution.
pub fn version_in<'a>(file: &'a str, project: &str) -> Option<&'a str> {
    let stem = stem(file).filter(|_| super::is_segment(file))?;
    let mut dashes = stem.match_indices('-').map(|(position, _)| position);
    let dash =
        dashes.clone().find(|position| normalize(&stem[..*position]) == project).or_else(|| dashes.next_back())?;
    Some(&stem[dash + 1..]).filter(|version| !version.is_empty())
}
