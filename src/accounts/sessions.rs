//! Logging in and out.

use super::users::User;
use super::{Accounts, SESSION_PREFIX, new_secret, passwords};
use crate::clock::{self, Time};
use crate::database::Sql;
use crate::digest::Digest;
use crate::problem::{Problem, Result};
use rusqlite::Connection;
use std::net::IpAddr;

/// A further login ends the user's oldest session.
const SESSIONS_PER_USER: i64 = 100;

pub struct Session {
    pub secret: String,
    pub expires_at: Time,
}

impl Accounts {
    pub fn log_in(&self, username: &str, password: &str, address: IpAddr, life: i64) -> Result<(User, Session)> {
        self.attempts.admit(address, username, clock::now())?;
        let refusal = || Problem::new(401, "UNAUTHORIZED", "the username or password is wrong");
        let query = "SELECT password FROM users WHERE username = ? AND enabled";
        let stored: Option<String> = self.database.read(|sql| sql.value(query, [username]))?;
        if !passwords::matches(stored.as_deref(), password) {
            return Err(refusal());
        }
        self.attempts.forget(address, username);
        self.change(|sql| {
            // The password may have been changed while it was being checked.
            let update =
                "UPDATE users SET last_login_at = ? WHERE username = ? AND password = ? AND enabled RETURNING *";
            let user = sql.row(update, (clock::now(), username, &stored), User::from_row)?.ok_or_else(refusal)?;
            let session = begin(sql, user.id, life)?;
            Ok((user, session))
        })
    }

    /// Ends a session and begins another for its user.
    pub fn renew_session(&self, id: i64, life: i64) -> Result<Session> {
        self.change(|sql| {
            let user = sql.value("DELETE FROM sessions WHERE id = ? RETURNING user", [id])?;
            begin(sql, user.ok_or(Problem::new(401, "UNAUTHORIZED", "the session has ended; log in again"))?, life)
        })
    }

    pub fn end_session(&self, id: i64) -> Result<()> {
        self.change(|sql| sql.run("DELETE FROM sessions WHERE id = ?", [id]).map(drop))
    }
}

fn begin(sql: &Connection, user: i64, life: i64) -> Result<Session> {
    let now = clock::now();
    let session = Session { secret: new_secret(SESSION_PREFIX), expires_at: now.saturating_add(life) };
    sql.run("INSERT INTO sessions VALUES (NULL, ?, ?, ?)", (Digest::of(&session.secret), user, session.expires_at))?;
    sql.run(
        "DELETE FROM sessions WHERE expires_at <= ?
             OR id IN (SELECT id FROM sessions WHERE user = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
        [now, user, SESSIONS_PER_USER],
    )?;
    Ok(session)
}
