//! Files named by their SHA-256, and the checks that keep a damaged one from being served.
//!
//! A blob is written as a draft and renamed into place. Its modification time is then set to a fixed seal, which any
//! later write breaks. A blob with a broken seal is hashed before use. So is a small one at its first use by this
//! process, which is why only large ones have to wait for the disk.

use crate::digest::{Algorithm, Digest, Hasher};
use crate::http::Body;
use crate::problem::{Context, Result};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};
use tempfile::TempPath;

const SEAL: i64 = 1_000_000_000;
/// Up to this size, hashing a blob takes a few milliseconds.
const SMALL: u64 = 16 << 20;
const REMEMBERED: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blob {
    pub digest: Digest,
    pub size: u64,
}

pub struct Blobs {
    root: PathBuf,
    /// The short digests of blobs that this process has hashed, one to a slot.
    verified: OnceLock<Vec<AtomicU64>>,
}

/// A blob being written. Dropping it removes the file.
pub struct Draft {
    file: Arc<File>,
    path: TempPath,
    hasher: Hasher,
    size: u64,
}

/// A finished draft that is not yet in the store.
pub struct Sealed {
    pub blob: Blob,
    file: Arc<File>,
    path: TempPath,
}

impl Blobs {
    pub(super) fn open(root: PathBuf) -> Result<Self> {
        let drafts = root.join("drafts");
        // Whatever lies there was cut short by a crash.
        let _ = fs::remove_dir_all(&drafts);
        fs::create_dir_all(&drafts).context(format_args!("cannot create {}", drafts.display()))?;
        Ok(Self { root, verified: OnceLock::new() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, digest: Digest) -> PathBuf {
        let name = digest.to_string();
        [&self.root, Path::new(&name[..2]), Path::new(&name)].iter().collect()
    }

    pub fn draft(&self) -> io::Result<Draft> {
        let drafts = self.root.join("drafts");
        let (file, path) = in_directory(&drafts, || tempfile::NamedTempFile::new_in(&drafts))?.into_parts();
        Ok(Draft { file: file.into(), path, hasher: Hasher::new(Algorithm::Sha256), size: 0 })
    }

    /// Dropping it removes what it holds.
    pub(super) fn draft_directory(&self) -> io::Result<tempfile::TempDir> {
        let drafts = self.root.join("drafts");
        in_directory(&drafts, || tempfile::tempdir_in(&drafts))
    }

    /// Whether the blob's file is there and has the right hash, whatever its seal says.
    pub fn is_sound(&self, blob: Blob) -> bool {
        File::open(self.path(blob.digest)).and_then(Digest::of_reader).is_ok_and(|digest| digest == blob.digest)
    }

    /// The blob's bytes, unless they are gone or damaged. May have to hash them.
    pub fn read(&self, blob: Blob) -> io::Result<Option<Body>> {
        let Some((file, is_trusted)) = self.look(blob)? else { return Ok(None) };
        let body = Body::file(file.clone(), blob.size);
        if !is_trusted {
            if Digest::of_reader(body.reader())? != blob.digest {
                log::warn!("{} is damaged and will be fetched again", self.path(blob.digest).display());
                return Ok(None);
            }
            // A read-only disk can still serve.
            let _ = self.seal(&file, blob);
        }
        Ok(Some(body))
    }

    /// Like `read`, but gives up where that would hash.
    pub fn read_at_once(&self, blob: Blob) -> Option<Body> {
        let (file, is_trusted) = self.look(blob).ok()??;
        is_trusted.then(|| Body::file(file, blob.size))
    }

    fn look(&self, blob: Blob) -> io::Result<Option<(Arc<File>, bool)>> {
        let file = match File::open(self.path(blob.digest)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let metadata = file.metadata()?;
        let is_verified = blob.size > SMALL || self.slot(blob.digest).load(Relaxed) == blob.digest.short();
        Ok((metadata.len() == blob.size).then(|| (file.into(), is_verified && metadata.mtime() == SEAL)))
    }

    fn slot(&self, digest: Digest) -> &AtomicU64 {
        let slots = self.verified.get_or_init(|| (0..REMEMBERED).map(|_| AtomicU64::new(0)).collect());
        &slots[digest.short() as usize % REMEMBERED]
    }

    fn seal(&self, file: &File, blob: Blob) -> io::Result<()> {
        if blob.size > SMALL {
            file.sync_data()?;
        }
        self.seal_unsynced(file, blob)
    }

    /// The caller waits for the disk before it puts the file in place.
    pub(super) fn seal_unsynced(&self, file: &File, blob: Blob) -> io::Result<()> {
        self.slot(blob.digest).store(blob.digest.short(), Relaxed);
        file.set_modified(UNIX_EPOCH + Duration::from_secs(SEAL as u64))
    }

    pub fn finish(&self, draft: Draft) -> io::Result<Sealed> {
        let blob = draft.blob();
        self.seal(&draft.file, blob)?;
        Ok(Sealed { blob, file: draft.file, path: draft.path })
    }

    /// Replaces any file of the same name, which also mends a damaged one.
    pub(super) fn put(&self, sealed: Sealed) -> io::Result<()> {
        let path = self.path(sealed.blob.digest);
        in_directory(path.parent().unwrap_or(&self.root), || fs::rename(&sealed.path, &path))?;
        sealed.path.keep().map(drop).map_err(|failure| failure.error)
    }

    /// Puts a sealed file in place, unless that has been done.
    pub(super) fn adopt(&self, staged: &Path, digest: Digest) -> io::Result<()> {
        let path = self.path(digest);
        in_directory(path.parent().unwrap_or(&self.root), || fs::rename(staged, &path))
            .or_else(|error| if error.kind() == io::ErrorKind::NotFound && path.exists() { Ok(()) } else { Err(error) })
    }

    pub(super) fn remove(&self, digest: Digest) -> io::Result<()> {
        match fs::remove_file(self.path(digest)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }
}

/// Runs `make`, creating `directory` if it turns out to be missing.
fn in_directory<T>(directory: &Path, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
    make().or_else(|_| fs::create_dir_all(directory).and_then(|()| make()))
}

impl Draft {
    /// What has been written so far.
    pub fn blob(&self) -> Blob {
        Blob { digest: self.hasher.clone().finish().digest().expect("the hasher is SHA-256"), size: self.size }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// For reading while it grows. It stays readable whatever becomes of the draft.
    pub fn file(&self) -> Arc<File> {
        self.file.clone()
    }

    pub fn body(&self) -> Body {
        Body::file(self.file(), self.size)
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        self.size += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sealed {
    pub fn body(&self) -> Body {
        Body::file(self.file.clone(), self.blob.size)
    }
}
