//! Whether this server can do its work. Upstreams play no part: a mirror is most needed when they are down.

use super::App;
use crate::clock;
use crate::database::Sql;
use crate::json::json;
use crate::problem::Result;
use serde_json::Value;
use std::io::Write;

pub fn check_databases(app: &App) -> Result<()> {
    app.engine.check_halt()?;
    let databases = [&app.database, &app.store.catalogue, &app.activity.database];
    databases
        .iter()
        .try_for_each(|database| database.read(|sql| sql.value::<i64>("SELECT count(*) FROM migrations", [])).map(drop))
}

pub fn check_storage(app: &App) -> Result<()> {
    Ok(app.store.blobs.draft()?.write_all(b"ready")?)
}

/// Rules change in the transaction that stores them, so they are never stale. Only the malware list can fail.
pub fn policy(app: &App) -> Value {
    let (book, is_degraded) = (app.policy.book(), app.policy.advisories.feeds().is_err());
    json!({
        "status": if is_degraded { "degraded" } else { "healthy" },
        "degraded": is_degraded,
        "using_stale_snapshot": false,
        "snapshot_loaded_at": clock::rfc3339(book.loaded_at),
        "last_successful_refresh": clock::rfc3339(book.loaded_at),
        "snapshot_age_seconds": clock::now() - book.loaded_at,
        "refresh_failures": 0,
        "on_load_error": if book.settings.given.fail_closed { "deny" } else { "allow" },
    })
}
