//! Reading and replacing a project's file without harming its links, mode or owner.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

const MAX_LINKS: usize = 16;
const MAX_FILE_BYTES: u64 = 16 << 20;
const NEW_FILE_MODE: u32 = 0o644;

/// The real file that `name` leads to, which need not exist yet. `project` is canonical.
pub fn resolve(project: &Path, name: &str) -> Result<PathBuf, String> {
    let mut path = project.join(name);
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else {
            // A cloned repository chooses its links, and must not be able to aim this write at other files.
            let is_inside = path.starts_with(project) && !path.starts_with(project.join(".git"));
            return if is_inside { Ok(path) } else { Err("it is a link that leaves the project".to_owned()) };
        };
        let next = path.with_file_name(target);
        let (folder, file) = next.parent().zip(next.file_name()).ok_or("it is a link to a directory")?;
        path = folder.canonicalize().map_err(|error| format!("cannot follow its link: {error}"))?.join(file);
    }
    Err("its links form a loop".to_owned())
}

/// `None` when there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>, String> {
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Ok(metadata) if !metadata.is_file() => return Err("it is not a regular file".to_owned()),
        Ok(metadata) if metadata.len() > MAX_FILE_BYTES => return Err("it is larger than 16 MiB".to_owned()),
        _ => {}
    }
    let content = fs::read(path).map_err(|error| format!("cannot read it: {error}"))?;
    if content.contains(&0) {
        return Err("it is UTF-16 or binary; save it as UTF-8".to_owned());
    }
    Ok(Some(content))
}

/// A reader, or a crash, finds either the old content or the new.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(content)?;
    let mut permissions = Permissions::from_mode(NEW_FILE_MODE);
    if let Ok(old) = path.metadata() {
        // Only root may give a file away; for anyone else it becomes theirs, as with an editor.
        let _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
        permissions = old.permissions();
    }
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
