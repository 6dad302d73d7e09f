//! A bundle on disk: one file, or that file cut into `NAME.000`, `NAME.001` and so on, which `cat` joins again.

use crate::sys;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::TempPath;

/// The disk is set to work each time this much has been written, so that little is left to wait for at the end.
const WRITE_BEHIND: u64 = 32 << 20;

/// No part has its name until all are whole. Dropping it removes them.
pub struct PartsWriter {
    path: PathBuf,
    part_size: Option<u64>,
    parts: Vec<TempPath>,
    /// The last part, and its size.
    open: Option<(File, u64)>,
}

impl PartsWriter {
    pub fn new(path: &Path, part_size: Option<u64>) -> Self {
        Self { path: path.into(), part_size, parts: Vec::new(), open: None }
    }

    pub fn directory(&self) -> &Path {
        self.path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// Waits for the disk, since the next thing to happen to it may be that it is pulled out.
    pub fn finish(mut self) -> io::Result<Vec<PathBuf>> {
        self.close_part()?;
        let mut names = Vec::new();
        for (number, part) in self.parts.drain(..).enumerate() {
            names.push(if self.part_size.is_some() { part_path(&self.path, number) } else { self.path.clone() });
            part.persist(&names[number])?;
        }
        // What is left of an earlier bundle of this name. A whole one would be read instead of these parts.
        if self.part_size.is_some() && self.path.is_file() {
            fs::remove_file(&self.path)?;
        }
        let mut surplus = names.len();
        while self.part_size.is_some() && fs::remove_file(part_path(&self.path, surplus)).is_ok() {
            surplus += 1;
        }
        File::open(self.directory())?.sync_all().map(|()| names)
    }

    fn close_part(&mut self) -> io::Result<()> {
        self.open.take().map_or(Ok(()), |(file, _)| file.sync_all())
    }
}

impl Write for PartsWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let limit = self.part_size.unwrap_or(u64::MAX);
        if self.open.as_ref().is_none_or(|(_, size)| *size == limit) {
            self.close_part()?;
            let mut builder = tempfile::Builder::new();
            let part = builder.prefix(".depsilo-").permissions(Permissions::from_mode(0o666));
            let (file, path) = part.tempfile_in(self.directory())?.into_parts();
            self.parts.push(path);
            self.open = Some((file, 0));
        }
        let (file, size) = self.open.as_mut().expect("a part is open");
        let written = file.write(&bytes[..(limit - *size).min(bytes.len() as u64) as usize])?;
        *size += written as u64;
        if *size % WRITE_BEHIND < written as u64 {
            sys::start_writing_out(file);
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct PartsReader {
    file: File,
    /// The name that the parts share, and the number of the next.
    next: Option<(PathBuf, usize)>,
    /// The part that was needed and is not there.
    pub lacked: Option<PathBuf>,
}

impl PartsReader {
    /// `path` is a whole bundle, the name that parts share, or the first of them.
    pub fn open(path: &Path) -> io::Result<Self> {
        let shared = match path.extension() {
            Some(ending) if ending == "000" => Some(path.with_extension("")),
            _ => Some(path.to_owned()).filter(|path| !path.exists() && part_path(path, 0).exists()),
        };
        let file = File::open(shared.as_ref().map_or(path.into(), |shared| part_path(shared, 0)))?;
        if file.metadata()?.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        Ok(Self { file, next: shared.map(|shared| (shared, 1)), lacked: None })
    }
}

impl Read for PartsReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.file.read(buffer)?;
            let Some((shared, number)) = self.next.as_mut().filter(|_| read == 0 && !buffer.is_empty()) else {
                return Ok(read);
            };
            let path = part_path(shared, *number);
            if !path.exists() {
                self.lacked = Some(path);
                return Ok(0);
            }
            (self.file, *number) = (File::open(path)?, *number + 1);
        }
    }
}

fn part_path(shared: &Path, number: usize) -> PathBuf {
    shared.with_added_extension(format!("{number:03}"))
}
