//! Keeps a copy of what another Depsilo says: asked for at intervals, and stored, so that it outlasts an outage.

use super::App;
use super::doctor::{Check, Level};
use crate::clock::{self, Time};
use crate::config::{Config, Peer};
use crate::database::Sql;
use crate::digest::Digest;
use crate::http::Headers;
use crate::json::from_text;
use crate::problem::{Problem, Result};
use crate::proxy::Repositories;
use crate::sync::{self, Lock};
use crate::upstream::{Call, Target, Upstream};
use serde::de::DeserializeOwned;
use std::collections::HashMap;
use std::io::Read;
use std::sync::{Arc, Weak};
use std::time::Duration;

const ROLES: &[&Role] = &[&super::parent::PARENT, &super::follow::PRIMARY];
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
    /// Takes in a new answer. One that fails is not stored, though a part of it may have taken effect.
    pub accept: fn(&App, &[u8]) -> Result<()>,
    /// Takes in again only that part of the stored answer whose meaning depends on this server's repositories.
    pub refit: fn(&App, &[u8]) -> Result<()>,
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

/// What is in force here, as far as this process knows.
#[derive(Default)]
struct Standing {
    fitted_to: Weak<Repositories>,
    /// Nothing of a later answer than the stored one has taken effect, so the same answer again would change nothing.
    is_as_stored: bool,
}

pub fn start(app: &Arc<App>) -> Result<()> {
    let config = app.config.get();
    for role in ROLES {
        let peer = (role.settings)(&config).upstream(role.section)?;
        let Some(peer) = peer.filter(|_| !config.server.offline) else { continue };
        let (app, peer) = (app.clone(), Upstream::new(peer, "Bearer ").with_patience(PATIENCE));
        let mut standing = Standing::default();
        let mut is_due = has_copy(&app, role)?;
        if !is_due {
            keep_up(&app, role, &peer, &mut standing);
        }
        sync::repeat(role.section, move || {
            if !std::mem::take(&mut is_due) {
                std::thread::sleep(Duration::from_secs((role.settings)(&app.config.get()).interval.0 as u64));
            }
            keep_up(&app, role, &peer, &mut standing);
        })?;
    }
    Ok(())
}

fn keep_up(app: &App, role: &Role, peer: &Upstream, standing: &mut Standing) {
    let refitted = refit(app, role, &mut standing.fitted_to);
    let result = ask(app, role, peer, &mut standing.is_as_stored).and(refitted);
    let mut contacts = app.contacts.0.lock();
    let contact = contacts.entry(role.section).or_default();
    match (&result, &contact.failure) {
        (Err(problem), None) => log::warn!("[{}]: {problem}", role.section),
        (Ok(()), Some(_)) => log::info!("[{}]: {} answers again", role.section, peer.config.origin()),
        _ => {}
    }
    contact.answered_at = result.is_ok().then(clock::now).or(contact.answered_at);
    contact.failure = result.err().map(|problem| problem.to_string());
}

fn refit(app: &App, role: &Role, fitted_to: &mut Weak<Repositories>) -> Result<()> {
    let repositories = Arc::downgrade(&app.engine.repositories());
    if !fitted_to.ptr_eq(&repositories) {
        last_copy(app, role)?.map_or(Ok(()), |copy| (role.refit)(app, copy.as_bytes()))?;
        *fitted_to = repositories;
    }
    Ok(())
}

fn ask(app: &App, role: &Role, peer: &Upstream, is_as_stored: &mut bool) -> Result<()> {
    let stored = last_copy(app, role)?.filter(|_| *is_as_stored);
    let mut headers = Headers::default();
    stored.as_ref().inspect(|copy| headers.add("If-None-Match", tag(copy.as_bytes())));
    let response = peer.call(Call::get(&Target::Path(format!("api/v1/{}", role.route)), &headers))?;
    let mut content = String::new();
    response.body.take(MAX_COPY).read_to_string(&mut content).map_err(|error| peer.failure(error))?;
    match response.status {
        200 if stored.as_ref() == Some(&content) => return Ok(()),
        200 => *is_as_stored = false,
        304 => return Ok(()),
        status => {
            let body: serde_json::Value = from_text(&content).unwrap_or_default();
            let message = body["message"].as_str().unwrap_or("is it a Depsilo?");
            return Err(peer.failure(format_args!("it answered {status}: {message:.300}")));
        }
    }
    app.note_work();
    (role.accept)(app, content.as_bytes())?;
    let store = "INSERT OR REPLACE INTO peer_copies VALUES (?, ?)";
    app.database.write(|sql| sql.run(store, (role.section, &content)))?;
    *is_as_stored = true;
    (role.then)(app)
}

pub(super) fn last_copy(app: &App, role: &Role) -> Result<Option<String>> {
    app.database.read(|sql| sql.value("SELECT content FROM peer_copies WHERE section = ?", [role.section]))
}

pub(super) fn has_copy(app: &App, role: &Role) -> Result<bool> {
    let query = "SELECT 1 FROM peer_copies WHERE section = ?";
    Ok(app.database.read(|sql| sql.value::<i64>(query, [role.section]))?.is_some())
}

pub(super) fn forget_copy(app: &App, role: &Role) -> Result<()> {
    app.database.write(|sql| sql.run("DELETE FROM peer_copies WHERE section = ?", [role.section])).map(drop)
}

/// The ETag of an answer, which both ends can work out.
pub fn tag(answer: &[u8]) -> String {
    format!("\"{}\"", Digest::of(answer))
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
        let (level, rest) = match (contact.failure, has_copy(app, role)?) {
            (None, _) => (Level::Ok, String::new()),
            (Some(failure), true) => (Level::Warn, format!("; {failure}; its last answer is in use")),
            (Some(failure), false) => (Level::Fail, format!("; {failure}")),
        };
        let check = Check::new(role.title, level, format_args!("{} {heard}{rest}", peer.origin()));
        checks.push(check.hint(format!("check that server, and `url` and `token` under `[{}]`", role.section)));
    }
    Ok(checks)
}
