//! Whether this server can do its work. Upstreams play no part: a mirror is most needed when they are down.

use super::App;
use crate::database::Sql;
use crate::problem::Result;
use std::io::Write;

pub fn check_databases(app: &App) -> Result<()> {
    let databases = [&app.database, &app.store.catalogue, &app.activity.database];
    databases
        .iter()
        .try_for_each(|database| database.read(|sql| sql.value::<i64>("SELECT count(*) FROM migrations", [])).map(drop))
}

pub fn check_storage(app: &App) -> Result<()> {
    Ok(app.store.blobs.draft()?.write_all(b"ready")?)
}
