//! Carrying a store across an air gap, and the record of what has been carried in.

mod export;
mod import;
pub mod keys;
mod malware;

pub use export::{Export, export};
pub use import::{import, verify};

use super::App;
use super::doctor::{Check, Level};
use crate::bundle::PartsReader;
use crate::clock;
use crate::database::Sql;
use crate::json::json;
use crate::problem::{Context, Problem, Result};
use crate::sys;
use serde_json::Value;
use std::path::Path;

/// In the catalogue, since it describes what that holds.
const IMPORTS: &[&str] = &["CREATE TABLE imports (
    id          TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    since       TEXT,
    created_at  INTEGER NOT NULL,
    imported_at INTEGER NOT NULL,
    entries     INTEGER NOT NULL,
    files       INTEGER NOT NULL,
    bytes       INTEGER NOT NULL
)"];

pub(super) fn migrate(app: &App) -> Result<()> {
    app.database.migrate("bundle keys", keys::MIGRATIONS)?;
    app.store.catalogue.migrate("imports", IMPORTS)
}

/// The latest first.
pub fn imports(app: &App) -> Result<Vec<Value>> {
    let query = "SELECT *, since NOT IN (SELECT id FROM imports) AS lacks_earlier FROM imports
                 ORDER BY imported_at DESC, rowid DESC LIMIT 1000";
    app.store.catalogue.read(|sql| {
        sql.rows(query, [], |row| {
            let (text, number) = (|name| row.get::<_, Option<String>>(name), |name| row.get::<_, i64>(name));
            Ok(json!({
                "id": text("id")?,
                "fingerprint": text("fingerprint")?,
                "since": text("since")?,
                "earlier_missing": row.get::<_, Option<bool>>("lacks_earlier")?.unwrap_or(false),
                "created_at": clock::rfc3339(number("created_at")?),
                "imported_at": clock::rfc3339(number("imported_at")?),
                "entries": number("entries")?,
                "files": number("files")?,
                "bytes": number("bytes")?,
            }))
        })
    })
}

/// Has nothing to say of a box that has imported nothing and wants nothing.
pub(super) fn examine(app: &App) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    let imports = imports(app)?;
    let text = |import: &Value, field: &str| import[field].as_str().unwrap_or_default().to_owned();
    if let Some(gap) = imports.iter().find(|import| import["earlier_missing"] == true) {
        let message = format!("bundle {} builds on {}, which was never imported", text(gap, "id"), text(gap, "since"));
        checks.push(Check::new("Air gap", Level::Warn, message).hint("import that bundle, then the later one again"));
    } else if let Some(last) = imports.first() {
        checks.push(Check::new(
            "Air gap",
            Level::Ok,
            format_args!("the last bundle was made at {}", text(last, "created_at")),
        ));
    }
    let wanted = if app.config.get().server.offline { app.store.wanted()?.len() } else { 0 };
    if wanted > 0 {
        let hint = "run `depsilo bundle wanted --out FILE` here, and `depsilo warmup --from FILE` on a connected box";
        checks.push(Check::new("Wanted list", Level::Info, format_args!("{wanted} asked for and not held")).hint(hint));
    }
    Ok(checks)
}

/// Gives `read` a bundle, whole or in parts.
fn with_parts<T>(path: &Path, read: impl FnOnce(&mut PartsReader) -> Result<T>) -> Result<T> {
    let mut parts = PartsReader::open(path).map_err(Problem::bad_request)?;
    let result = read(&mut parts);
    match parts.lacked {
        Some(part) => result.context(format_args!("{} is missing", part.display())),
        None => result,
    }
}

fn check_room(directory: &Path, needed: u64) -> Result<()> {
    let free = sys::disk_space(directory).context(directory.display())?.free;
    if needed <= free {
        return Ok(());
    }
    let (needed, free) = (needed.div_ceil(1 << 20), free >> 20);
    let message = format!("it needs {needed} MiB in {}, where {free} MiB are free", directory.display());
    Err(Problem::new(507, "DISK_FULL", message))
}
