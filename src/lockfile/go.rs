//! `go.sum`: a line for each module zip, and one for each `go.mod`, that a build may need.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{Artifact, Fault, Lockfile, each_line};

pub fn read(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    each_line(text, |line| {
        let [module, version, hash] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(Fault::new("expected a module, a version and a hash"));
        };
        let (version, artifact) =
            version.strip_suffix("/go.mod").map_or((version, Artifact::Release), |version| (version, Artifact::GoMod));
        let hashes = match hash.split_once(':') {
            Some(("h1", sum)) if BASE64_STANDARD.decode(sum).is_ok_and(|sum| sum.len() == 32) => vec![hash.to_owned()],
            Some(("h1", _)) | None => return Err(Fault::invalid("h1 hash", hash)),
            // Go, too, passes over algorithms that it does not know.
            Some(_) => Vec::new(),
        };
        lockfile.add("go", module, version, artifact, hashes)
    })
}
