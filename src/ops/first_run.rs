//! How a server gets its first administrator: from the environment, through Setup, or by a command on the box.

use super::App;
use crate::accounts::{Caller, NewUser, Role, UserChange};
use crate::activity::AuditRecord;
use crate::digest::{self, Digest};
use crate::problem::{Context, Problem, Result};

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
            let reason = format!("username: {}", new.username);
            let record = AuditRecord { action: "first_administrator".into(), reason, ..AuditRecord::default() };
            app.activity.audit_change(&Caller::on_box().name, record)?;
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
