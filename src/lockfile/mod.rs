//! Lockfiles in, the files that an install from them will ask for out.
//!
//! Readers touch no file or socket. A lockfile's URLs tell a registry entry from any other and supply file names, but
//! none is kept: whoever wrote the lockfile does not choose the hosts that Depsilo contacts.

use crate::text::is_made_of;

mod bundler;
mod cargo;
mod composer;
mod conda;
mod fault;
mod format;
mod go;
mod hash;
mod images;
mod npm;
mod nuget;
mod pnpm;
mod poetry;
mod pylock;
mod requirements;
#[cfg(test)]
mod tests;
mod uv;
mod yaml;
mod yarn;

use crate::sorting::Arrange;
use std::fmt;

use percent_encoding::percent_decode_str;
use url::Url;

use fault::Fault;

pub const MAX_BYTES: usize = 64 << 20;
const MAX_FIELD_BYTES: usize = 512;

/// Both lists are sorted and hold no repeats.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Lockfile {
    pub packages: Vec<Locked>,
    pub skipped: Vec<Skipped>,
}

/// One download. A release with several named files, such as wheels, has one entry for each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Locked {
    pub ecosystem: &'static str,
    /// The registry's name for the package, never an alias, in the lockfile's spelling.
    pub name: String,
    pub version: String,
    pub artifact: Artifact,
    /// The download must match one of these, if there are any: `algorithm:hex`, or Go's `h1:base64`.
    pub hashes: Vec<String>,
}

/// Which of a release's files is meant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize, serde::Serialize)]
pub enum Artifact {
    /// The release's own archive. For PyPI, every file of the release that `hashes` allows.
    Release,
    /// A wheel or source distribution, by file name.
    File(String),
    /// A gem built for this platform.
    GemPlatform(String),
    /// A module's `go.mod`. Its zip, where needed, is a `Release` of its own.
    GoMod,
    /// A Composer archive of this commit.
    Reference(String),
    /// `channel` is the whole path before `subdir`, such as `pkgs/main`.
    Conda { channel: String, subdir: String, file: String },
    /// The version is the tag, or the digest when there is no tag. The registry is a name to look up among the
    /// configured ones.
    Image { registry: Option<String>, digest: Option<String> },
}

/// An entry that no registry serves. `what` holds no credentials.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Skipped {
    pub what: String,
    pub why: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Git,
    Path,
    Url,
    Unpinned,
    Include,
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Reason::Git => "comes from version control, not from a registry",
            Reason::Path => "is a path or workspace dependency",
            Reason::Url => "comes from a direct URL, not from a registry",
            Reason::Unpinned => "is not pinned to one version",
            Reason::Include => "is another file; warm from that one too",
        })
    }
}

/// Reads a lockfile of any supported format. An error names the file, the line and the cause.
pub fn parse(file_name: &str, bytes: &[u8]) -> Result<Lockfile, String> {
    if bytes.len() > MAX_BYTES {
        return Err(format!("{file_name}: a lockfile may have at most {} MiB", MAX_BYTES >> 20));
    }
    let text = decode(bytes).replace("\r\n", "\n").replace('\r', "\n");
    read(file_name, &text).map_err(|fault| fault.describe(file_name, &text))
}

fn read(file_name: &str, text: &str) -> Result<Lockfile, Fault> {
    // A failed export leaves an empty file, and on an air-gapped box it is too late to find that out.
    if text.trim().is_empty() {
        return Err(Fault::new("the file is empty"));
    }
    if let Some(at) = text.lines().position(|line| line.starts_with("<<<<<<<")) {
        return Err(Fault::new("the file has an unresolved merge conflict").on_line(at + 1));
    }
    let mut lockfile = Lockfile::default();
    format::reader(file_name, text)?(text, &mut lockfile)?;
    lockfile.packages.arrange();
    // One package can be listed at several places in a tree, and not always with its hash.
    lockfile.packages.dedup_by(|next, kept| {
        let is_same = (&next.name, &next.version, &next.artifact) == (&kept.name, &kept.version, &kept.artifact);
        if is_same && kept.hashes.is_empty() {
            kept.hashes.clone_from(&next.hashes);
        }
        next == kept
    });
    lockfile.skipped.arrange();
    lockfile.skipped.dedup();
    Ok(lockfile)
}

/// UTF-16 is what Windows PowerShell makes of `pip freeze > requirements.txt`.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}

impl Lockfile {
    /// Every field ends up in a request path, so each is checked here, for all formats.
    fn add(
        &mut self,
        ecosystem: &'static str,
        name: &str,
        version: &str,
        artifact: Artifact,
        mut hashes: Vec<String>,
    ) -> Result<(), Fault> {
        check_path("package name", name)?;
        check_segment("version", version, ecosystem == "composer")?;
        match &artifact {
            Artifact::File(file) => check_segment("file name", file, false)?,
            Artifact::GemPlatform(platform) => check_segment("platform", platform, false)?,
            Artifact::Reference(reference) => check_path("reference", reference)?,
            Artifact::Conda { channel, subdir, file } => check_path("location", &format!("{channel}/{subdir}/{file}"))?,
            Artifact::Release | Artifact::GoMod | Artifact::Image { .. } => {}
        }
        hashes.arrange();
        hashes.dedup();
        self.packages.push(Locked { ecosystem, name: name.to_owned(), version: version.to_owned(), artifact, hashes });
        Ok(())
    }

    fn skip(&mut self, what: &str, why: Reason) {
        self.skipped.push(Skipped { what: fault::redacted(what), why });
    }
}

fn check_path(field: &str, value: &str) -> Result<(), Fault> {
    let is_plain = is_made_of(value, "._-+~!@/:=");
    let stays_inside = value.split('/').all(|segment| !matches!(segment, "" | "." | ".."));
    if is_plain && stays_inside && value.len() <= MAX_FIELD_BYTES { Ok(()) } else { Err(Fault::invalid(field, value)) }
}

/// Only a Composer branch, such as `dev-feature/x`, may hold a slash.
fn check_segment(field: &str, value: &str, may_be_branch: bool) -> Result<(), Fault> {
    if value.contains('/') && !may_be_branch { Err(Fault::invalid(field, value)) } else { check_path(field, value) }
}

/// Calls `read` with each line that is neither blank nor a comment, less any trailing comment.
fn each_line(text: &str, mut read: impl FnMut(&str) -> Result<(), Fault>) -> Result<(), Fault> {
    (1..).zip(text.lines()).try_for_each(|(number, line)| match without_comment(line) {
        "" => Ok(()),
        line => read(line).map_err(|fault| fault.on_line(number)),
    })
}

/// A `#` opens a comment only at the start of a word; inside one it is a URL's fragment.
fn without_comment(line: &str) -> &str {
    let opens_word = |at: &usize| line[..*at].chars().next_back().is_none_or(char::is_whitespace);
    line[..line.match_indices('#').map(|(at, _)| at).find(opens_word).unwrap_or(line.len())].trim_end()
}

/// The decoded path of an HTTP or HTTPS URL.
fn web_path(location: &str) -> Option<String> {
    let url = Url::parse(location).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    Some(percent_decode_str(url.path()).decode_utf8_lossy().into_owned())
}

/// The name of the file at an HTTP or HTTPS URL.
fn web_file_name(location: &str) -> Option<String> {
    web_path(location)?.rsplit('/').next().map(str::to_owned)
}

/// Why a dependency that is given by its location cannot be mirrored.
fn reason_for(location: &str) -> Reason {
    const VERSION_CONTROL: [&str; 10] =
        ["git+", "git:", "git@", "github:", "gitlab:", "bitbucket:", "ssh:", "hg+", "svn+", "bzr+"];
    if VERSION_CONTROL.iter().any(|prefix| location.starts_with(prefix)) || location.contains(".git#") {
        Reason::Git
    } else if web_path(location).is_some() {
        Reason::Url
    } else {
        Reason::Path
    }
}
