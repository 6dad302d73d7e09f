//! Reads a bundle from start to end. Each member must be the plain file that is due, with the hash that is due.

use super::hashing::measured;
use super::{BUFFER, MANIFEST_NAME, Manifest, SEAL_NAME, Seal, blob_name, damaged};
use crate::digest::Digest;
use crate::problem::{Problem, Result};
use crate::store::Blob;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

const MAX_SEAL: u64 = 64 * 1024;
const BLOCK: usize = 512;

type Input<'a> = BufReader<&'a mut dyn Read>;

/// Its methods are called in the order that they stand in.
pub struct Reader<'a, 'b> {
    pub seal: Seal,
    members: tar::Entries<'a, Input<'b>>,
}

/// Calls `visit` once the signature is known to be right, and then checks that the archive ends as it should.
pub fn read<T>(input: &mut dyn Read, visit: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
    let mut archive = tar::Archive::new(BufReader::with_capacity(BUFFER, input));
    let mut reader = Reader::new(&mut archive)?;
    let result = visit(&mut reader)?;
    if let Some(member) = reader.members.next() {
        let name = name_of(&member.map_err(|_| damaged("its end is damaged or cut short"))?);
        return Err(damaged(format_args!("it holds {name:?}, which its manifest does not list")));
    }
    // A tar ends in two empty blocks, of which one has been read.
    let mut last = [1; BLOCK];
    let is_whole = archive.into_inner().read_exact(&mut last).is_ok() && last == [0; BLOCK];
    if is_whole { Ok(result) } else { Err(damaged("its end is damaged or cut short")) }
}

/// The manifest at the start of a bundle, or one that stands alone.
pub fn manifest_in(input: &mut dyn Read, scratch: &Path) -> Result<Manifest> {
    let mut input = BufReader::with_capacity(BUFFER, input);
    if !input.fill_buf()?.starts_with(b"{") {
        return Reader::new(&mut tar::Archive::new(input))?.manifest(scratch);
    }
    let mut file = tempfile::tempfile_in(scratch)?;
    let blob = copy(input, u64::MAX, &mut file)?;
    Manifest::open(file, blob)
}

impl<'a, 'b> Reader<'a, 'b> {
    fn new(archive: &'a mut tar::Archive<Input<'b>>) -> Result<Self> {
        // Raw, so that no extension header is read into memory, or renames the member after it.
        let mut members = archive.entries()?.raw(true);
        let first = members.next().and_then(io::Result::ok).filter(|first| name_of(first) == SEAL_NAME);
        let mut text = Vec::new();
        plain(first.ok_or_else(|| damaged("it is not a Depsilo bundle"))?)?.take(MAX_SEAL).read_to_end(&mut text)?;
        Ok(Self { seal: Seal::parse(&text)?, members })
    }

    /// Copies the manifest to a nameless file in `scratch`.
    pub fn manifest(&mut self, scratch: &Path) -> Result<Manifest> {
        let mut file = tempfile::tempfile_in(scratch)?;
        let size = self.member(MANIFEST_NAME, self.seal.manifest, None, &mut file)?;
        Manifest::open(file, Blob { digest: self.seal.manifest, size })
    }

    /// Checks the next blob that the manifest carries. After a failure, what `out` was given is not to be used.
    pub fn blob(&mut self, blob: Blob, out: &mut dyn Write) -> Result<()> {
        self.member(&blob_name(blob.digest), blob.digest, Some(blob.size), out).map(drop)
    }

    fn member(&mut self, name: &str, digest: Digest, size: Option<u64>, out: &mut dyn Write) -> Result<u64> {
        let member = self.members.next().ok_or_else(|| damaged(format_args!("it is cut short before {name}")))?;
        let member = plain(member.map_err(|_| damaged(format_args!("it is damaged or cut short before {name}")))?)?;
        if name_of(&member) != name {
            return Err(damaged(format_args!("it holds {:?} where {name} is due", name_of(&member))));
        }
        let stated = member.size();
        if size.is_some_and(|size| size != stated) {
            return Err(damaged(format_args!("{name} does not have the size that its manifest gives")));
        }
        match copy(member, stated, out)? {
            found if found.size < stated => Err(damaged(format_args!("it is cut short in {name}"))),
            found if found.digest != digest => Err(damaged(format_args!("{name} is damaged: its hash is wrong"))),
            _ => Ok(stated),
        }
    }
}

fn copy(mut source: impl Read, size: u64, out: &mut dyn Write) -> Result<Blob> {
    let capacity = size.clamp(1, BUFFER as u64) as usize;
    measured(&mut source, size, &mut |source| io::copy(&mut BufReader::with_capacity(capacity, source), out).map(drop))
}

fn plain<R: Read>(member: tar::Entry<R>) -> Result<tar::Entry<R>, Problem> {
    if member.header().entry_type().is_file() {
        return Ok(member);
    }
    Err(damaged(format_args!("it holds {:?}, which is a link or other special file", name_of(&member))))
}

fn name_of<R: Read>(member: &tar::Entry<R>) -> String {
    String::from_utf8_lossy(&member.header().path_bytes()).into()
}
