//! The `h1` hash of `go.sum`: a SHA-256 over the names and hashes of a module's files.

use crate::digest::Digest;
use crate::problem::{Problem, Result};
use crate::sorting::Arrange;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive};
use std::fs::File;
use std::io::Read;

/// Go's own limit on a module's content.
const MAX_CONTENT: u64 = 500 << 20;

pub fn of_go_mod(content: Digest) -> String {
    of_files(vec![("go.mod".into(), content)])
}

pub fn of_zip(file: File) -> Result<String> {
    let unreadable = |error: rawzip::Error| Problem::malformed(format_args!("not a readable zip archive ({error})"));
    let mut directory = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
    let archive = ZipArchive::from_file(file, &mut directory).map_err(unreadable)?;
    let (mut entries, mut files, mut allowance) = (archive.entries(&mut directory), Vec::new(), MAX_CONTENT);
    while let Some(entry) = entries.next_entry().map_err(unreadable)? {
        let stored = archive.get_entry(entry.wayfinder()).map_err(unreadable)?;
        let content: Box<dyn Read> = match entry.compression_method() {
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored.reader())),
            _ => Box::new(stored.reader()),
        };
        // Anything past the limit is left unread, and so the hash does not match.
        let mut content = content.take(allowance);
        files.push((String::from_utf8_lossy(entry.file_path().as_ref()).into(), Digest::of_reader(&mut content)?));
        allowance = content.limit();
    }
    Ok(of_files(files))
}

fn of_files(mut files: Vec<(String, Digest)>) -> String {
    files.arrange();
    let summary: String = files.iter().map(|(name, digest)| format!("{digest}  {name}\n")).collect();
    format!("h1:{}", BASE64_STANDARD.encode(Digest::of(summary).0))
}
