//! Settings changed through the API. They are kept in the database and apply at once.
//!
//! They beat the config file, which is never rewritten, and give way to the environment and flags.

use super::App;
use crate::config::{Config, Override, Source, flatten_settings};
use crate::database::{Database, Sql};
use crate::ecosystems;
use crate::json::json;
use crate::problem::{Context, Problem, Result};
use crate::sync::Lock;
use crate::text::is_made_of;
use rusqlite::Row;
use serde_json::{Map, Value};
use std::collections::BTreeMap;

const MIGRATIONS: &[&str] = &["CREATE TABLE settings (key TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID"];

/// Keys, and sections with all their keys. None is a secret, a path or an address, or is read only at the start.
const EDITABLE: &[&str] = &[
    "server.log_level",
    "cache",
    "auth",
    "access_log",
    "supply_chain.min_release_age_enabled",
    "supply_chain.min_release_age",
    "supply_chain.mode",
    "supply_chain.fail_closed",
    "supply_chain.undated",
    "supply_chain.allow",
    "supply_chain.freeze_date",
    "supply_chain.blocklist.enabled",
    "supply_chain.blocklist.mode",
    "supply_chain.blocklist.sync_interval",
    "supply_chain.tamper_detection",
];

/// Held from reading the stored settings until their change is in force.
static CHANGING: Lock<()> = Lock::new(());

/// Each value as JSON, by dotted key.
type Stored = BTreeMap<String, String>;

/// `config` with what is stored.
pub(super) fn restore(config: Config, database: &Database) -> Result<Config> {
    database.migrate("settings", MIGRATIONS)?;
    let stored = stored(database)?;
    if stored.is_empty() {
        return Ok(config);
    }
    let restored = layered(&config, &stored, &config.overrides)?;
    for key in stored.keys().filter(|key| config.sources.get(*key) == Some(&Source::File)) {
        log::warn!("`{key}` in {} has no effect, because it was changed through the admin API", config.path.display());
    }
    restored.server.log_level.apply();
    Ok(restored)
}

pub fn show(app: &App) -> Result<Value> {
    let config = app.config.get();
    let keys = || config.settings().into_iter().map(|(key, _)| key);
    let source = |key: &String| match config.sources.get(key) {
        None => "default",
        Some(Source::File) => "file",
        Some(Source::Stored) => "api",
        Some(Source::Environment(_)) => "env",
        Some(Source::Flag(_)) => "flag",
    };
    let overrides = config.overrides.iter().map(|given| (given.key.clone(), given.source_name().into()));
    Ok(json!({
        "configured": layered(&config, &stored(&app.database)?, &[])?,
        "effective": *config,
        "sources": keys().map(|key| (key.clone(), source(&key).into())).collect::<Map<_, _>>(),
        "overrides": overrides.collect::<Map<_, _>>(),
        "editable": keys().filter(|key| is_editable(key)).collect::<Vec<_>>(),
        "pending_restart": [],
        "config_writable": true,
    }))
}

/// `patch` is nested like the config file; a null goes back to the file's value or the default. All of it applies or
/// none. Returns the settings as they are now, and the changes in words.
pub fn change(app: &App, patch: Map<String, Value>) -> Result<(Value, String)> {
    let _one_at_a_time = CHANGING.lock();
    let invalid = |problem: Problem| Problem::new(422, "INVALID_SETTING", problem);
    let (old, old_stored) = (app.config.get(), stored(&app.database)?);
    let before = layered(&old, &old_stored, &[])?.settings();
    let mut new_stored = old_stored.clone();
    for (key, value) in flatten_settings(patch.into()) {
        let is_followed = key.starts_with("supply_chain") && key != "supply_chain.blocklist.sync_interval";
        super::follow::check_editable(app, is_followed)?;
        if !is_editable(&key) {
            return Err(invalid(Problem::bad_request(format_args!(
                "{key:?} is not a setting that the API can change"
            ))));
        }
        match value {
            Value::Null => drop(new_stored.remove(&key)),
            // Sending back what is there already must not take that key away from the config file.
            value if before.contains(&(key.clone(), value.clone())) => {}
            value => drop(new_stored.insert(key, value.to_string())),
        }
    }
    // Naming one key of a table of defaults replaces that table, but a patch must leave the other keys alone.
    let named = layered(&old, &new_stored, &[]).map_err(invalid)?.settings();
    for (key, value) in &before {
        if named.iter().all(|(kept, _)| kept != key) && !old_stored.contains_key(key) {
            new_stored.insert(key.clone(), value.to_string());
        }
    }
    let after = layered(&old, &new_stored, &[])?.settings();
    let new = layered(&old, &new_stored, &old.overrides).map_err(invalid)?;
    if let Err(problem) = put_in_force(app, new).map_err(invalid).and_then(|()| store(&app.database, &new_stored)) {
        return put_in_force(app, Config::clone(&old)).and(Err(problem));
    }

    let removed = before.iter().filter(|(key, _)| after.iter().all(|(kept, _)| kept != key));
    let changed = after.iter().filter(|setting| !before.contains(setting)).cloned();
    let changed: Vec<_> = changed.chain(removed.map(|(key, _)| (key.clone(), Value::Null))).collect();
    let keys: Vec<_> = changed.iter().map(|(key, _)| key.as_str()).collect();
    let is_overridden = |key: &&str| {
        old.overrides.iter().any(|given| given.key == *key)
            || (key.starts_with("supply_chain.") && app.policy.book().is_adopted)
    };
    let (blocked, applied): (Vec<_>, Vec<_>) = keys.iter().copied().partition(is_overridden);
    let mut answer = show(app)?;
    for (field, keys) in
        [("changed", keys), ("applied_now", applied), ("restart_required", vec![]), ("blocked_by_override", blocked)]
    {
        answer[field] = keys.into();
    }
    Ok((answer, changed.iter().map(|(key, value)| format!("{key} = {value}")).collect::<Vec<_>>().join(", ")))
}

fn put_in_force(app: &App, config: Config) -> Result<()> {
    config.server.log_level.apply();
    app.config.set(config);
    app.engine.forget_replies();
    app.store.wake_eviction();
    app.policy.apply_settings()
}

fn is_editable(key: &str) -> bool {
    let is_plain = |part: &str| !part.is_empty() && is_made_of(part, "_");
    let covers = |name: &&str| key.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    key.split('.').all(is_plain) && EDITABLE.iter().any(covers)
}

/// The file as it was at the start, under `stored`, under `overrides`.
fn layered(config: &Config, stored: &Stored, overrides: &[Override]) -> Result<Config> {
    let stored =
        stored.iter().map(|(key, json)| Override { key: key.clone(), text: json.clone(), source: Source::Stored });
    config.with_overrides(&stored.chain(overrides.iter().cloned()).collect::<Vec<_>>(), &ecosystems::names())
}

fn stored(database: &Database) -> Result<Stored> {
    let read = |row: &Row| row.try_into();
    Ok(database.read(|sql| sql.rows("SELECT key, json FROM settings", [], read))?.into_iter().collect())
}

fn store(database: &Database, stored: &Stored) -> Result<()> {
    let replace = |sql: &rusqlite::Connection| {
        sql.run("DELETE FROM settings", [])?;
        stored.iter().try_for_each(|setting| sql.run("INSERT INTO settings VALUES (?, ?)", setting).map(drop))
    };
    database.write(replace).context("cannot store the settings")
}
