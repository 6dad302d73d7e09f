//! Backups of what cannot be fetched again: the config file, and the database of what people decided.
//!
//! A backup is a gzipped tar. It holds secrets, so it is private to its owner.

use super::create_private;
use super::recovery::Files;
use super::take_ownership;
use crate::clock;
use crate::config::Config;
use crate::database::{Depth, Sql, inspect, with_suffix};
use crate::problem::{Context, Problem, Result};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use rusqlite::{Connection, OpenFlags};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

const CONFIG_NAME: &str = "config.toml";
const DATABASE_NAME: &str = "depsilo.db";
/// They belong to the database that they lie beside, and would damage any other.
const JOURNALS: [&str; 2] = ["-wal", "-shm"];

pub struct Restored {
    pub files: Vec<PathBuf>,
    /// Where the files that were replaced are now.
    pub previous: Vec<PathBuf>,
}

/// Needs no lock: SQLite gives a consistent copy while the server writes. Returns the backup's size.
pub fn back_up(config: &Config, out: &Path) -> Result<u64> {
    let path = config.database_path();
    if !path.exists() {
        return Err(Problem::not_found(format_args!("there is no database at {}", path.display())));
    }
    // Either would replace a good backup with one that holds nothing.
    let loss = Files::of(config).lost.exists().then(|| "its policy and accounts were lost".into());
    if let Some(fault) = loss.or_else(|| inspect(&path, Depth::Thorough)) {
        let message = format_args!("{} is not fit to back up ({fault}); run `depsilo doctor`", path.display());
        return Err(Problem::conflict(message));
    }
    let copy = beside(&path)?;
    let database = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    database
        .execute("VACUUM INTO ?", [copy.path().to_string_lossy()])
        .context(format_args!("cannot copy {}", path.display()))?;

    let write = || {
        let mut archive = tar::Builder::new(GzEncoder::new(beside(out)?, Compression::default()));
        if config.path.exists() {
            archive.append_path_with_name(&config.path, CONFIG_NAME)?;
        }
        archive.append_path_with_name(copy.path(), DATABASE_NAME)?;
        put_in_place(archive.into_inner()?.finish()?, out)?;
        fs::metadata(out).map(|file| file.len())
    };
    write().context(format_args!("cannot write {}", out.display()))
}

/// `locate_database` is given the backup's config file, if it has one, since that says where its database belongs.
pub fn restore(
    backup: &Path,
    state: &Path,
    config_target: &Path,
    locate_database: impl FnOnce(Option<&Path>) -> Result<PathBuf>,
) -> Result<Restored> {
    create_private(state)?;
    let _ownership = take_ownership(state)?;
    let nothing = format!("nothing was restored from {}", backup.display());
    let (config, database) = unpack(backup, state).context(&nothing)?;
    let database_target = locate_database(config.as_ref().map(NamedTempFile::path)).context(&nothing)?;

    let mut copies = Vec::new();
    for (file, target) in [(Some(database), database_target.as_path()), (config, config_target)] {
        let Some(file) = file else { continue };
        target.parent().map_or(Ok(()), create_private)?;
        let copy = beside(target).and_then(|mut copy| io::copy(&mut file.reopen()?, &mut copy).map(|_| copy));
        copies.push((copy.context(format_args!("cannot write {}", target.display())).context(&nothing)?, target));
    }
    let mut restored = Restored { files: Vec::new(), previous: Vec::new() };
    for (copy, target) in copies {
        restored.previous.extend(set_aside(target).context(format_args!("cannot move {}", target.display()))?);
        put_in_place(copy, target).context(format_args!("cannot write {}", target.display()))?;
        restored.files.push(target.into());
    }
    super::recovery::forget_loss(&database_target)?;
    Ok(restored)
}

fn unpack(backup: &Path, scratch: &Path) -> Result<(Option<NamedTempFile>, NamedTempFile)> {
    let (mut archive, mut config, mut database) = (tar::Archive::new(GzDecoder::new(File::open(backup)?)), None, None);
    let unreadable =
        |error: io::Error| Problem::bad_request(format_args!("it is damaged, or no backup ({})", error.kind()));
    for member in archive.entries()?.raw(true) {
        let mut member = member.map_err(unreadable)?;
        let slot = match &*String::from_utf8_lossy(&member.path_bytes()) {
            CONFIG_NAME if member.header().entry_type().is_file() => &mut config,
            DATABASE_NAME if member.header().entry_type().is_file() => &mut database,
            name => return Err(Problem::bad_request(format_args!("it holds {name:?}, as no backup does"))),
        };
        io::copy(&mut member, slot.insert(NamedTempFile::new_in(scratch)?)).map_err(unreadable)?;
    }
    // The checksum of the whole comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(unreadable)?;
    let database: NamedTempFile = database.ok_or(Problem::bad_request("it holds no database"))?;
    let check = "SELECT integrity_check FROM pragma_integrity_check WHERE EXISTS (SELECT 1 FROM migrations)";
    match Connection::open(database.path())?.value::<String>(check, []) {
        Ok(Some(verdict)) if verdict == "ok" => Ok((config, database)),
        _ => Err(Problem::bad_request("its database is damaged")),
    }
}

/// Returns the file's new name, if there was one.
fn set_aside(path: &Path) -> io::Result<Option<PathBuf>> {
    let named = |time| path.with_added_extension(format!("before-{time}"));
    let aside = (clock::now()..).map(named).find(|name| !name.exists()).expect("some name is free");
    for ending in [""].into_iter().chain(JOURNALS).filter(|ending| with_suffix(path, ending).exists()) {
        fs::rename(with_suffix(path, ending), with_suffix(&aside, ending))?;
    }
    Ok(aside.exists().then_some(aside))
}

/// A new private file in the directory of `path`.
fn beside(path: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(std::path::absolute(path)?.parent().ok_or(io::ErrorKind::IsADirectory)?)
}

fn put_in_place(file: NamedTempFile, path: &Path) -> io::Result<()> {
    if path.exists() && !path.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    file.as_file().sync_all()?;
    let directory = file.path().parent().map(File::open).transpose()?;
    file.persist(path)?;
    directory.map_or(Ok(()), |directory| directory.sync_all())
}
