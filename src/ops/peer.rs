//! Keeps a copy of what another Depsilo says: asked for at intervals, and stored, so that it outlasts an outage.

use super::App;
use super::doctor::{Check, Level};
use crate::clock::{self, Time};
use crate::config::{Config, Peer};
use crate::database::Sql;
use crate::http::Headers;
use crate::problem::{Problem, Result};
use crate::sync::{self, Lock};
use crate::upstream::{Call, Target, Upstream};
use serde::de::DeserializeOwned;
use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

const ROLES: &[&Role] = &[&super::parent::PARENT];
/// Short, because a first start waits for the answer.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_COPY: u64 = 64 << 20;

pub(super) const MIGRATIONS: &[&str] = &["CREATE TABLE peer_copies (
    section TEXT PRIMARY KEY,
    content TEXT NOT NULL
)"];

/// What another server is to this one.
pub(super) struct Role {
    /// In the config.
    pub section: &'static str,
    pub title: &'static str,
    /// Under `/api/v1/`.
    pub route: &'static str,
    pub settings: fn(&Config) -> &Peer,
    /// Takes in a new answer, or refuses it.
    pub accept: fn(&App, &[u8]) -> Result<()>,
    /// Runs once the answer is stored.
    pub then: fn(&App) -> Result<()>,
}

/// How the asking has gone, by section.
#[derive(Default)]
pub struct Contacts(Lock<HashMap<&'static str, Contact>>);

#[derive(Clone, Default)]
struct Contact {
    answered_at: Option<Time>,
    failure: Option<String>,
}

pub fn start(app: &Arc<App>) -> Result<()> {
    let config = app.config.get();
    for role in ROLES {
        let peer = (role.settings)(&config).upstream(role.section)?;
        let Some(peer) = peer.filter(|_| !config.server.offline) else { continue };
        let (app, peer) = (app.clone(), Upstream::new(peer, "Bearer ").with_patience(PATIENCE));
        let mut tag = None;
        let mut is_due = last_copy(&app, role)?.is_some();
        if !is_due {
            keep_up(&app, role, &peer, &mut tag);
        }
        sync::repeat(role.section, move || {
            if !std::mem::take(&mut is_due) {
                std::thread::sleep(Duration::from_secs((role.settings)(&app.config.get()).interval.0 as u64));
            }
            keep_up(&app, role, &peer, &mut tag);
        })?;
    }
    Ok(())
}

fn keep_up(app: &App, role: &Role, peer: &Upstream, tag: &mut Option<String>) {
    let result = ask(app, role, peer, tag);
    let mut contacts = app.contacts.0.lock();
    let contact = contacts.entry(role.section).or_default();
    match (&result, &contact.failure) {
        (Err(problem), None) => log::warn!("[{}]: {problem}", role.section),
        (Ok(()), Some(_)) => log::info!("[{}]: {} answers again", role.section, peer.config.origin()),
        _ => {}
    }
    contact.answered_at = result.is_ok().then(clock::now).or(contact.answered_at);
    contact.failure = result.err().map(|problem| problem.message);
}

/// `tag` is the ETag of the last answer that was taken in.
fn ask(app: &App, role: &Role, peer: &Upstream, tag: &mut Option<String>) -> Result<()> {
    let stored = last_copy(app, role)?;
    let headers =
        tag.iter().filter(|_| stored.is_some()).map(|tag| ("If-None-Match", tag.as_str())).collect::<Headers>();
    let response = peer.call(Call::get(&Target::Path(format!("api/v1/{}", role.route)), &headers))?;
    let mut content = String::new();
    response.body.take(MAX_COPY).read_to_string(&mut content).map_err(|error| peer.failure(error))?;
    match response.status {
        200 => (role.accept)(app, content.as_bytes())?,
        304 => return Ok(()),
        status => {
            let body: serde_json::Value = serde_json::from_str(&content).unwrap_or_default();
            let message = body["message"].as_str().unwrap_or("is it a Depsilo?");
            return Err(peer.failure(format_args!("it answered {status}: {message:.300}")));
        }
    }
    if stored.as_ref() != Some(&content) {
        let values = (role.section, &content);
        app.database.write(|sql| sql.run("INSERT OR REPLACE INTO peer_copies VALUES (?, ?)", values))?;
    }
    (role.then)(app)?;
    *tag = response.headers.get("ETag").map(Into::into);
    Ok(())
}

pub(super) fn last_copy(app: &App, role: &Role) -> Result<Option<String>> {
    app.database.read(|sql| sql.value("SELECT content FROM peer_copies WHERE section = ?", [role.section]))
}

pub(super) fn read<T: DeserializeOwned>(copy: &[u8]) -> Result<T> {
    let unreadable = "its answer cannot be read; run the same version of Depsilo on both";
    serde_json::from_slice(copy).map_err(|_| Problem::malformed(unreadable))
}

pub(super) fn examine(app: &App) -> Result<Vec<Check>> {
    let config = app.config.get();
    let mut checks = Vec::new();
    for role in ROLES.iter().filter(|_| !config.server.offline) {
        let Some(peer) = (role.settings)(&config).upstream(role.section)? else { continue };
        let contact = app.contacts.0.lock().get(role.section).cloned().unwrap_or_default();
        let heard = contact.answered_at.map_or("has not answered since this server started".into(), |time| {
            format!("answered {} ago", clock::roughly(clock::now() - time))
        });
        let (level, rest) = match (contact.failure, last_copy(app, role)?) {
            (None, _) => (Level::Ok, String::new()),
            (Some(failure), Some(_)) => (Level::Warn, format!("; {failure}; its last answer is in use")),
            (Some(failure), None) => (Level::Fail, format!("; {failure}")),
        };
        let check = Check::new(role.title, level, format_args!("{} {heard}{rest}", peer.origin()));
        checks.push(check.hint(format!("check that server, and `url` and `token` under `[{}]`", role.section)));
    }
    Ok(checks)
}
