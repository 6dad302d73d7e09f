//! The output of `conda list --explicit`: `@EXPLICIT`, then one `URL[#hash]` a line.

use super::{Artifact, Fault, Lockfile, Reason, each_line, hash, web_path};

pub fn is_header(line: &str) -> bool {
    line.trim().eq_ignore_ascii_case("@EXPLICIT")
}

pub fn read(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    each_line(text, |line| {
        let (location, fragment) = line.trim().split_once('#').unwrap_or((line.trim(), ""));
        match web_path(location) {
            Some(path) => return read_package(&path, fragment, lockfile),
            None if is_header(line) => {}
            None if stem(location).is_some() => lockfile.skip(location, Reason::Path),
            None => return Err(not_a_package()),
        }
        Ok(())
    })
}

fn read_package(path: &str, fragment: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let segments: Vec<&str> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    // `/t/TOKEN/` is a credential, not a part of the channel's name.
    let (["t", _, channel @ .., subdir, file] | [channel @ .., subdir, file]) = &segments[..] else {
        return Err(not_a_package());
    };
    let parts: Vec<&str> = stem(file).ok_or_else(not_a_package)?.rsplitn(3, '-').collect();
    let [_build, version, name] = parts[..] else { return Err(not_a_package()) };
    if channel.is_empty() {
        lockfile.skip(name, Reason::Url);
        return Ok(());
    }
    let hash = match fragment.len() {
        0 => None,
        32 => hash::from_hex("md5", fragment)?,
        _ => hash::from_hex("sha256", fragment.trim_start_matches("sha256:"))?,
    };
    let artifact = Artifact::Conda { channel: channel.join("/"), subdir: subdir.to_string(), file: file.to_string() };
    lockfile.add("conda", name, version, artifact, Vec::from_iter(hash))
}

fn stem(file: &str) -> Option<&str> {
    file.strip_suffix(".conda").or(file.strip_suffix(".tar.bz2"))
}

fn not_a_package() -> Fault {
    Fault::new("expected a URL that ends in CHANNEL/SUBDIR/NAME-VERSION-BUILD.conda or .tar.bz2")
}
