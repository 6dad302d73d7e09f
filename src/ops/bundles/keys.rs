//! This box's signing key, and the keys whose bundles it accepts.

use crate::bundle::{PublicKey, SigningKey};
use crate::database::Sql;
use crate::json::json;
use crate::ops::App;
use crate::problem::{Problem, Result};
use crate::{clock, digest};
use serde_json::Value;

pub(super) const MIGRATIONS: &[&str] = &[
    "CREATE TABLE signing_key (seed BLOB NOT NULL);
CREATE TABLE trusted_keys (fingerprint TEXT PRIMARY KEY, key BLOB NOT NULL, trusted_at INTEGER NOT NULL) WITHOUT ROWID",
];

/// Made at first use.
pub fn own(app: &App) -> Result<SigningKey> {
    let seed = app.database.write(|sql| {
        let create = "INSERT INTO signing_key SELECT ? WHERE NOT EXISTS (SELECT 1 FROM signing_key)";
        sql.run(create, [digest::random::<32>().to_vec()])?;
        sql.value::<Vec<u8>>("SELECT seed FROM signing_key", [])
    })?;
    SigningKey::from_seed(&seed.unwrap_or_default())
}

/// A box trusts itself.
pub(super) fn is_trusted(app: &App, key: &PublicKey) -> Result<bool> {
    let known = app.database.read(|sql| sql.value::<i64>("SELECT 1 FROM trusted_keys WHERE key = ?", [&key.0]))?;
    Ok(known.is_some() || own(app)?.public() == *key)
}

pub(super) fn trust(app: &App, key: &PublicKey) -> Result<()> {
    let insert = "INSERT OR IGNORE INTO trusted_keys VALUES (?, ?, ?)";
    app.database.write(|sql| sql.run(insert, (key.fingerprint(), &key.0, clock::now()))).map(drop)
}

/// What its bundles have brought stays.
pub fn distrust(app: &App, fingerprint: &str) -> Result<()> {
    let delete = "DELETE FROM trusted_keys WHERE fingerprint = lower(?)";
    match app.database.write(|sql| sql.run(delete, [fingerprint.trim()]))? {
        0 => Err(Problem::not_found(format_args!("no trusted key has the fingerprint {fingerprint:?}"))),
        _ => Ok(()),
    }
}

pub fn list(app: &App) -> Result<Value> {
    let trusted = app.database.read(|sql| {
        sql.rows("SELECT fingerprint, trusted_at FROM trusted_keys ORDER BY trusted_at", [], |row| {
            Ok(json!({ "fingerprint": row.get::<_, String>(0)?, "trusted_at": clock::rfc3339(row.get(1)?) }))
        })
    })?;
    Ok(json!({ "fingerprint": own(app)?.public().fingerprint(), "trusted": trusted }))
}
