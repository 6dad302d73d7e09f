//! Writes a bundle. Each blob is hashed on its way in, so that damage shows on this side of the gap.

use super::hashing::measured;
use super::{BUFFER, MANIFEST_NAME, Manifest, Record, SEAL_NAME, SigningKey, blob_name};
use crate::problem::{Problem, Result};
use crate::store::Blob;
use std::io::{self, BufReader, BufWriter, Read, Write};

/// `open` gives the content of each blob that the manifest carries.
pub fn write<R: Read>(
    out: impl Write,
    key: &SigningKey,
    manifest: &Manifest,
    open: impl Fn(Blob) -> io::Result<R>,
) -> Result<()> {
    let mut archive = tar::Builder::new(BufWriter::with_capacity(BUFFER, out));
    let mut append = |name: &str, size: u64, content: &mut dyn Read| {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o644);
        header.set_mtime(manifest.head.created_at as u64);
        archive.append_data(&mut header, name, content)
    };
    let seal = key.seal(manifest.blob.digest);
    append(SEAL_NAME, seal.len() as u64, &mut seal.as_bytes())?;
    append(MANIFEST_NAME, manifest.blob.size, &mut manifest.body.reader())?;
    manifest.each(|record| {
        let Some(blob) = record.carried() else { return Ok(()) };
        let content = open(blob).map_err(|error| unusable(&record, error))?;
        let mut content = BufReader::with_capacity(blob.size.min(BUFFER as u64) as usize, content);
        let found =
            measured(&mut content, blob.size, &mut |content| append(&blob_name(blob.digest), blob.size, content))?;
        if found == blob { Ok(()) } else { Err(unusable(&record, "its hash is wrong")) }
    })?;
    Ok(archive.into_inner()?.flush()?)
}

fn unusable(record: &Record, cause: impl std::fmt::Display) -> Problem {
    let subject = match record {
        Record::Entry { entry, .. } => format!("{} {}", entry.repository, entry.key),
        Record::Malware { .. } => "the malware list".into(),
    };
    Problem::internal(format_args!("the copy of {subject} is damaged ({cause}); run `depsilo verify --repair`"))
}
