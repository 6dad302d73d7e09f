//! pip's requirements files. Only `name==version` is a pin. Markers are not evaluated, since the machine that will
//! install is not this one.

use super::{Artifact, Fault, Lockfile, Reason, hash, reason_for, without_comment};
use crate::version::Order;

const ARCHIVE_ENDINGS: [&str; 5] = [".whl", ".tar.gz", ".tgz", ".tar.bz2", ".zip"];

pub fn read(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let mut lines = (1..).zip(text.lines().map(without_comment));
    while let Some((number, first)) = lines.next() {
        let mut line = first.to_owned();
        while line.ends_with('\\') {
            line.pop();
            line.extend(lines.next().map(|(_, next)| next));
        }
        read_line(line.trim(), lockfile).map_err(|fault| fault.on_line(number))?;
    }
    Ok(())
}

/// Whether a line plainly reads `name==version`, which gives this format away.
pub fn is_pin(line: &str) -> bool {
    let (name, specifier) = split_name(line.split([' ', ';']).next().unwrap_or_default());
    !name.is_empty() && specifier.strip_prefix("==").is_some_and(|version| Order::Pep440.is_valid(version))
}

fn read_line(line: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    if line.is_empty() || line.starts_with('-') {
        return read_option(line, lockfile);
    }
    let options_start = line.match_indices("--").find(|(at, _)| line[..*at].ends_with(char::is_whitespace));
    let (requirement, options) = line.split_at(options_start.map_or(line.len(), |(at, _)| at));
    let requirement = requirement.split(';').next().unwrap_or_default().trim();
    let (name, specifier) = split_name(requirement);
    if let Some(location) = specifier.strip_prefix('@') {
        lockfile.skip(name, reason_for(location.trim()));
    } else if requirement.contains(['/', '\\'])
        || requirement.starts_with('.')
        || ARCHIVE_ENDINGS.iter().any(|ending| name.ends_with(ending))
    {
        lockfile.skip(requirement, reason_for(requirement));
    } else {
        match pinned_version(name, specifier).map_err(|hint| Fault::new(format!("\"{requirement:.100}\" {hint}")))? {
            Some(version) => lockfile.add("pypi", name, version, Artifact::Release, hashes_in(options)?)?,
            None => lockfile.skip(requirement, Reason::Unpinned),
        }
    }
    Ok(())
}

/// Options that choose an index or a build do not change what is locked.
fn read_option(line: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let (option, value) = match line.starts_with("--") {
        true => line.split_once(['=', ' ', '\t']).unwrap_or((line, "")),
        false => line.split_at_checked(2).unwrap_or_default(),
    };
    match option {
        "-r" | "--requirement" | "-c" | "--constraint" => lockfile.skip(value, Reason::Include),
        "-e" | "--editable" => lockfile.skip(value, reason_for(value.trim())),
        "--hash" => return Err(Fault::new("this hash belongs to no requirement; end the line before it with \\")),
        _ => {}
    }
    Ok(())
}

/// The project's name, and what follows it and its extras.
fn split_name(requirement: &str) -> (&str, &str) {
    let end = requirement.find(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c));
    let (name, rest) = requirement.split_at(end.unwrap_or(requirement.len()));
    let after_extras = rest.trim_start().strip_prefix('[').and_then(|extras| extras.split_once(']'));
    (name, after_extras.map_or(rest, |(_, rest)| rest).trim())
}

fn pinned_version<'a>(name: &str, specifier: &'a str) -> Result<Option<&'a str>, &'static str> {
    const MALFORMED: &str = "is not a requirement; write name==version";
    if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Err(MALFORMED);
    }
    let mut pinned = None;
    for clause in specifier.trim_matches(['(', ')']).split(',').map(str::trim).filter(|clause| !clause.is_empty()) {
        let (operator, version) = clause.split_at(clause.find(|c| !"<>=!~".contains(c)).ok_or(MALFORMED)?);
        match (operator, version.trim()) {
            ("===", version) => pinned = Some(version),
            ("==", version) if Order::Pep440.is_valid(version) => pinned = Some(version),
            ("==", version) if version.ends_with(".*") => {}
            ("<" | "<=" | ">" | ">=" | "!=" | "~=", _) => {}
            ("=", _) => return Err("has one `=`; write name==version, or for conda use `conda list --explicit`"),
            _ => return Err(MALFORMED),
        }
    }
    Ok(pinned)
}

fn hashes_in(options: &str) -> Result<Vec<String>, Fault> {
    let values = options.split("--hash").skip(1);
    hash::from_labelled(values.map(|rest| rest.trim_start_matches('=').split_whitespace().next().unwrap_or_default()))
}
