//! How a server gets its first administrator: from the environment, through Setup, or by a command on the box.

use super::App;
use super::upstreams::{self, UpstreamFields};
use crate::accounts::{Caller, NewUser, Role, UserChange};
use crate::activity::{AuditRecord, Client};
use crate::config::UpstreamConfig;
use crate::digest::{self, Digest};
use crate::ecosystems;
use crate::problem::{Context, Problem, Result};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::net::IpAddr;

const MIN_BOOTSTRAP_TOKEN: usize = 24;

/// Sees to it that there is an administrator or a way to make one. Returns what the start-up summary says of that.
pub fn prepare(app: &App) -> Result<String> {
    if app.accounts.has_administrator()? {
        return Ok(String::new());
    }
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    match (variable("DEPSILO_ADMIN_USERNAME"), variable("DEPSILO_ADMIN_PASSWORD")) {
        (None, None) => await_setup(app, variable("DEPSILO_BOOTSTRAP_TOKEN")),
        (username, given) => {
            let password = given.clone().unwrap_or_else(random_secret);
            let new = NewUser { username: username.unwrap_or("admin".into()), password, role: Role::Admin };
            app.accounts.add_user(&new).context("DEPSILO_ADMIN_USERNAME and DEPSILO_ADMIN_PASSWORD")?;
            audit(app, &new, None)?;
            let password = if given.is_some() { String::new() } else { format!(" with the password {}", new.password) };
            Ok(format!("Created the administrator {}{password}\n", new.username))
        }
    }
}

fn await_setup(app: &App, given: Option<String>) -> Result<String> {
    if given.as_ref().is_some_and(|token| token.chars().count() < MIN_BOOTSTRAP_TOKEN || token.trim() != token) {
        return Err(Problem::bad_request(format_args!(
            "DEPSILO_BOOTSTRAP_TOKEN needs {MIN_BOOTSTRAP_TOKEN} or more characters, with no space at either end"
        )));
    }
    let token = given.clone().unwrap_or_else(random_secret);
    *app.accounts.bootstrap.lock() = Some(Digest::of(&token));
    let shown = if given.is_some() { "the value of DEPSILO_BOOTSTRAP_TOKEN" } else { &token };
    Ok(format!("There is no administrator yet. To make one, open /admin in a browser.\nBootstrap token: {shown}\n"))
}

/// What Setup takes. The port and the storage path are the config file's affair, and are ignored here.
#[derive(Deserialize)]
pub struct Setup {
    admin: NewUser,
    #[serde(default)]
    ecosystems: BTreeMap<String, Choice>,
}

#[derive(Deserialize)]
struct Choice {
    enabled: Option<bool>,
    #[serde(default)]
    upstreams: Vec<UpstreamFields>,
}

/// Whether `token` allows Setup now.
pub fn admit(app: &App, token: &str) -> Result<()> {
    check_token(app, *app.accounts.bootstrap.lock(), token)
}

fn check_token(app: &App, expected: Option<Digest>, token: &str) -> Result<()> {
    if app.accounts.has_administrator()? {
        return Err(Problem::new(409, "ALREADY_CONFIGURED", "Setup has been completed; log in"));
    }
    let message = "send the bootstrap token that the server printed when it started, as X-Depsilo-Bootstrap-Token";
    (expected == Some(Digest::of(token.trim()))).then_some(()).ok_or(Problem::new(
        403,
        "BOOTSTRAP_TOKEN_REQUIRED",
        message,
    ))
}

/// Creates the first administrator and the upstreams, live. A refusal changes nothing and leaves the token usable.
pub fn complete(app: &App, token: &str, setup: Setup, address: IpAddr) -> Result<()> {
    let mut bootstrap = app.accounts.bootstrap.lock();
    check_token(app, *bootstrap, token)?;
    let chosen = chosen_upstreams(setup.ecosystems)?;
    let admin = NewUser { role: Role::Admin, ..setup.admin };
    admin.check().map_err(refused_as("INVALID_ADMIN_CREDENTIALS"))?;
    if app.accounts.user_named(&admin.username).is_ok() {
        return Err(Problem::new(409, "ADMIN_CREDENTIALS_MISMATCH", "a user has that name already; choose another"));
    }
    let store = |sql: &_| chosen.iter().try_for_each(|upstream| upstreams::store(app, sql, upstream, None).map(drop));
    app.database.write(store).map_err(refused_as("INVALID_UPSTREAM"))?;
    app.accounts.add_user(&admin)?;
    *bootstrap = None;
    audit(app, &admin, Some(Client { address, token: None, project: None }))?;
    upstreams::apply(app)
}

fn chosen_upstreams(choices: BTreeMap<String, Choice>) -> Result<Vec<UpstreamConfig>> {
    let mut chosen = Vec::new();
    for (name, choice) in choices.into_iter().filter(|(_, choice)| choice.enabled != Some(false)) {
        ecosystems::named(&name).map_err(refused_as("INVALID_ECOSYSTEM"))?;
        for mut fields in choice.upstreams {
            fields.adapter_type.clone_from(&name);
            chosen.push(fields.settle(None).context(&name).map_err(refused_as("INVALID_UPSTREAM"))?);
        }
    }
    Ok(chosen)
}

fn refused_as(code: &'static str) -> impl Fn(Problem) -> Problem {
    move |problem| if problem.status < 500 { Problem::new(400, code, problem) } else { problem }
}

fn audit(app: &App, admin: &NewUser, client: Option<Client>) -> Result<()> {
    let reason = format!("username: {}", admin.username);
    let record = AuditRecord { action: "first_administrator".into(), reason, client, ..AuditRecord::default() };
    app.activity.audit_change(if client.is_some() { "setup" } else { "on-box" }, record)
}

/// Long enough for a password or a bootstrap token.
pub fn random_secret() -> String {
    digest::hex(&digest::random::<16>())
}

/// Sets a user's password and enables them. While there is no administrator, makes this user the first.
pub fn reset_password(app: &App, username: String, password: String) -> Result<String> {
    let mut bootstrap = app.accounts.bootstrap.lock();
    let user = if app.accounts.has_administrator()? {
        let change = UserChange { password: Some(password), enabled: Some(true), role: None };
        app.accounts.change_user(app.accounts.user_named(&username)?.id, &change, &Caller::on_box())?
    } else {
        app.accounts.add_user(&NewUser { username, password, role: Role::Admin })?
    };
    *bootstrap = None;
    Ok(user.username)
}
