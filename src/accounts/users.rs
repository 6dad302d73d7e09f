//! Users, and the rule that an administrator always remains.

use super::{Accounts, Caller, passwords};
use crate::clock::{self, rfc3339};
use crate::database::Sql;
use crate::problem::{Problem, Result};
use crate::text::is_made_of;
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Admin,
    #[default]
    Readonly,
}

impl Role {
    pub(super) fn of(is_admin: bool) -> Self {
        if is_admin { Self::Admin } else { Self::Readonly }
    }
}

#[derive(Serialize)]
pub struct User {
    pub id: i64,
    pub username: String,
    pub role: Role,
    pub enabled: bool,
    last_login_at: Option<String>,
    created_at: String,
    updated_at: String,
}

impl User {
    pub(super) fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            username: row.get("username")?,
            role: Role::of(row.get("is_admin")?),
            enabled: row.get("enabled")?,
            last_login_at: row.get::<_, Option<_>>("last_login_at")?.map(rfc3339),
            created_at: rfc3339(row.get("created_at")?),
            updated_at: rfc3339(row.get("updated_at")?),
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewUser {
    pub username: String,
    pub password: String,
    #[serde(default)]
    pub role: Role,
}

impl NewUser {
    pub fn check(&self) -> Result<()> {
        let name = &self.username;
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric()) && is_made_of(name, "._-");
        if !is_plain || !(3..=64).contains(&name.len()) {
            return Err(Problem::bad_request(
                "the username needs 3 to 64 letters, digits, `.`, `_` or `-`, and starts with a letter or digit",
            ));
        }
        passwords::check(name, &self.password)
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UserChange {
    pub password: Option<String>,
    pub role: Option<Role>,
    pub enabled: Option<bool>,
}

impl Accounts {
    pub fn users(&self) -> Result<Vec<User>> {
        self.database.read(|sql| sql.rows("SELECT * FROM users ORDER BY id", [], User::from_row))
    }

    pub fn user_named(&self, username: &str) -> Result<User> {
        let query = "SELECT * FROM users WHERE username = ?";
        let user = self.database.read(|sql| sql.row(query, [username], User::from_row))?;
        user.ok_or_else(|| Problem::not_found(format_args!("there is no user {username:?}")))
    }

    pub fn has_administrator(&self) -> Result<bool> {
        self.database.read(has_administrator)
    }

    pub fn add_user(&self, new: &NewUser) -> Result<User> {
        new.check()?;
        let insert =
            "INSERT INTO users (username, password, is_admin, created_at, updated_at) VALUES (?1, ?2, ?3, ?4, ?4)
                      ON CONFLICT DO NOTHING RETURNING *";
        let values = (&new.username, passwords::hash(&new.password), new.role == Role::Admin, clock::now());
        let user = self.change(|sql| sql.row(insert, values, User::from_row))?;
        user.ok_or_else(|| Problem::conflict(format_args!("there is already a user {:?}", new.username)))
    }

    /// Any real change ends the user's sessions, but not their API tokens.
    pub fn change_user(&self, id: i64, change: &UserChange, caller: &Caller) -> Result<User> {
        if change.password.is_none() && change.role.is_none() && change.enabled.is_none() {
            return Err(Problem::bad_request("give at least one of password, role and enabled"));
        }
        let username = self.database.read(|sql| user(sql, id))?.username;
        let hash = |password| passwords::check(&username, password).map(|()| passwords::hash(password));
        let password = change.password.as_deref().map(hash).transpose()?;
        self.change(|sql| {
            let old = user(sql, id)?;
            let (role, enabled) = (change.role.unwrap_or(old.role), change.enabled.unwrap_or(old.enabled));
            if password.is_some() || (role, enabled) != (old.role, old.enabled) {
                sql.run("DELETE FROM sessions WHERE user = ?", [id])?;
            }
            sql.run(
                "UPDATE users SET password = coalesce(?, password), is_admin = ?, enabled = ?, updated_at = ? WHERE id = ?",
                (&password, role == Role::Admin, enabled, clock::now(), id),
            )?;
            if role != Role::Admin || !enabled {
                refuse_lockout(sql, &old, caller)?;
            }
            user(sql, id)
        })
    }

    /// Their sessions and tokens go with them.
    pub fn remove_user(&self, id: i64, caller: &Caller) -> Result<User> {
        self.change(|sql| {
            let old = user(sql, id)?;
            sql.run("DELETE FROM users WHERE id = ?", [id])?;
            refuse_lockout(sql, &old, caller).map(|()| old)
        })
    }
}

fn user(sql: &Connection, id: i64) -> Result<User> {
    let user = sql.row("SELECT * FROM users WHERE id = ?", [id], User::from_row)?;
    user.ok_or_else(|| Problem::not_found(format_args!("there is no user {id}")))
}

fn has_administrator(sql: &Connection) -> Result<bool> {
    Ok(sql.value::<i64>("SELECT 1 FROM users WHERE is_admin AND enabled", [])?.is_some())
}

/// Undoes the transaction in which `demoted` lost their rights, if that shuts out the caller or everyone.
fn refuse_lockout(sql: &Connection, demoted: &User, caller: &Caller) -> Result<()> {
    if caller.user == Some(demoted.id) {
        return Err(Problem::new(409, "SELF_LOCKOUT", "you cannot disable, demote or delete yourself"));
    }
    if demoted.role == Role::Admin && demoted.enabled && !has_administrator(sql)? {
        let message = format_args!("{} is the last administrator; add another first", demoted.username);
        return Err(Problem::new(409, "LAST_ADMIN", message));
    }
    Ok(())
}
