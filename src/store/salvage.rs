//! What outlasts a damaged catalogue: the pinned entries, which are copied to a file of their own, and their blobs.

use super::Store;
use crate::database::Sql;
use crate::digest::Digest;
use crate::problem::{Problem, Result};
use rusqlite::Connection;
use std::fs;
use std::path::Path;

/// A new catalogue starts with both chores undone, so a crash cannot make it skip one.
pub(super) const MIGRATIONS: &[&str] = &["
    CREATE TABLE salvage (pin_changes INTEGER NOT NULL, lacks_pins INTEGER NOT NULL, has_strays INTEGER NOT NULL);
    INSERT INTO salvage VALUES (0, 1, 1);
    CREATE INDEX salvaged_entries ON entries (repository, package) WHERE pinned;
    CREATE TRIGGER pin_added AFTER INSERT ON entries WHEN new.pinned BEGIN
        UPDATE salvage SET pin_changes = pin_changes + 1;
    END;
    CREATE TRIGGER pin_changed AFTER UPDATE OF pinned, digest ON entries WHEN new.pinned OR old.pinned BEGIN
        UPDATE salvage SET pin_changes = pin_changes + 1;
    END;
    CREATE TRIGGER pin_removed AFTER DELETE ON entries WHEN old.pinned BEGIN
        UPDATE salvage SET pin_changes = pin_changes + 1;
    END;
"];

/// An index that is about no one package lists any of the repository's.
const COPY_PINS: &str = "
    CREATE TABLE pins.migrations AS SELECT * FROM main.migrations;
    CREATE TABLE pins.entries AS SELECT * FROM main.entries WHERE pinned;
    CREATE TABLE pins.facts AS SELECT * FROM main.facts
        WHERE repository IN (SELECT repository FROM pins.entries WHERE package = '' AND class = 'index');
    INSERT INTO pins.facts SELECT * FROM main.facts
        WHERE (repository, package) IN (SELECT repository, package FROM pins.entries);
";

impl Store {
    /// Differs whenever the pinned entries do.
    pub fn pin_changes(sql: &Connection) -> Result<i64> {
        let count = sql.value("SELECT pin_changes FROM salvage WHERE NOT lacks_pins", [])?;
        count.ok_or_else(|| Problem::internal("the pins have yet to be restored"))
    }

    pub fn copy_pins(sql: &mut Connection, file: &Path) -> Result<()> {
        attached(sql, file, |sql| Ok(sql.execute_batch(COPY_PINS)?))
    }

    /// Gives a new catalogue the entries in `file`, if there is one. Does nothing to any other catalogue.
    pub fn restore_pins(&self, file: Option<&Path>) -> Result<()> {
        if !self.has_chore("lacks_pins")? {
            return Ok(());
        }
        let restore = |sql: &Connection| {
            let blobs =
                "INSERT OR IGNORE INTO blobs (digest, size) SELECT digest, size FROM pins.entries WHERE digest NOTNULL";
            sql.execute(blobs, [])?;
            // Entries may have been fetched since the catalogue was made, so ids are given afresh.
            let columns = "SELECT group_concat(name) FROM pragma_table_info(?, 'pins') WHERE name != 'id'";
            for (table, on_conflict) in [("entries", "UPDATE SET pinned = 1"), ("facts", "NOTHING")] {
                let columns: String = sql.value(columns, [table])?.unwrap_or_default();
                let rows = format!("SELECT {columns} FROM pins.{table} WHERE true");
                sql.execute(&format!("INSERT INTO main.{table} ({columns}) {rows} ON CONFLICT DO {on_conflict}"), [])?;
            }
            Ok(())
        };
        if let Some(file) = file {
            self.catalogue.exclusively(|sql| attached(sql, file, restore))?;
        }
        self.catalogue.write(|sql| sql.run("UPDATE salvage SET lacks_pins = 0", [])).map(drop)
    }

    /// Removes the blobs that a new catalogue does not know of, which eviction would never find.
    pub fn clear_strays(&self) -> Result<()> {
        if !self.has_chore("has_strays AND NOT lacks_pins")? {
            return Ok(());
        }
        for folder in (0..=u8::MAX).filter_map(|byte| fs::read_dir(self.blobs.root().join(format!("{byte:02x}"))).ok())
        {
            let digests: Vec<_> = folder.filter_map(|file| Digest::parse(file.ok()?.file_name().to_str()?)).collect();
            self.catalogue.write(|sql| {
                for digest in digests {
                    if sql.value::<i64>("SELECT 1 FROM blobs WHERE digest = ?", [digest])?.is_none() {
                        self.blobs.remove(digest)?;
                    }
                }
                Ok(())
            })?;
        }
        self.catalogue.write(|sql| sql.run("UPDATE salvage SET has_strays = 0", [])).map(drop)
    }

    fn has_chore(&self, condition: &str) -> Result<bool> {
        Ok(self.catalogue.read(|sql| sql.value(&format!("SELECT {condition} FROM salvage"), []))?.unwrap_or(false))
    }
}

/// One transaction, with `file` as the database `pins`.
fn attached(sql: &mut Connection, file: &Path, work: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
    sql.execute("ATTACH ? AS pins", [file.to_string_lossy()])?;
    let run = |sql: &mut Connection| {
        let transaction = sql.transaction()?;
        work(&transaction)?;
        Ok(transaction.commit()?)
    };
    let result = run(sql);
    sql.execute("DETACH pins", [])?;
    result
}
