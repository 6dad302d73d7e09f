//! The bundle format, which docs/air-gap.md specifies: a plain tar of a seal, a manifest, and the files that it lists.
//!
//! Each member vouches for the next, so a reader checks everything in one pass and knows the signer before the bulk.
//! No name from an archive is ever used as a path.

mod hashing;
mod manifest;
mod parts;
mod reader;
mod seal;
#[cfg(test)]
mod tests;
mod writer;

pub use manifest::{Earlier, Manifest, ManifestWriter, Record, Totals};
pub use parts::{PartsReader, PartsWriter};
pub use reader::{Reader, manifest_in, read};
pub use seal::{PublicKey, Seal, SigningKey};
pub use writer::write;

use crate::digest::Digest;
use crate::problem::Problem;
use std::fmt::Display;

const FORMAT: &str = "depsilo-bundle";
const FORMAT_VERSION: u64 = 1;
const SEAL_NAME: &str = "bundle.json";
const MANIFEST_NAME: &str = "manifest.jsonl";
const BUFFER: usize = 128 * 1024;

fn blob_name(digest: Digest) -> String {
    format!("blobs/{digest}")
}

fn damaged(cause: impl Display) -> Problem {
    Problem::new(400, "BAD_BUNDLE", cause)
}
