//! Who may call: users, their login sessions, and API tokens.
//!
//! Every usable credential is also held in memory, so checking one needs no SQL and never waits for a writer.

mod attempts;
mod followed;
mod passwords;
mod sessions;
mod tokens;
mod users;

pub use followed::FollowedToken;
pub use tokens::Permissions;
pub use users::{NewUser, Role, UserChange};

use crate::clock::{self, MINUTE, NEVER, Time};
use crate::database::{Database, Sql};
use crate::digest::{self, Digest};
use crate::problem::Result;
use crate::sync::{Current, Lock};
use rusqlite::{Connection, Row};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

/// The start of every API token.
pub const TOKEN_PREFIX: &str = "rc_";
const SESSION_PREFIX: &str = "ds_";

/// How a caller proved who they are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Credential {
    None,
    Session(i64),
    Token(i64, Permissions),
    /// Access to the state directory.
    OnBox,
}

#[derive(Clone, Debug)]
pub struct Caller {
    pub credential: Credential,
    /// `None` on the box, and for a token made there.
    pub user: Option<i64>,
    /// For records: the username, else `token:NAME`, `on-box` or `anonymous`.
    pub name: String,
    pub role: Role,
}

impl Caller {
    pub fn anonymous() -> Self {
        Self { credential: Credential::None, user: None, name: "anonymous".into(), role: Role::Readonly }
    }

    pub fn on_box() -> Self {
        Self { credential: Credential::OnBox, user: None, name: "on-box".into(), role: Role::Admin }
    }

    pub fn can_write(&self) -> bool {
        self.role == Role::Admin
            && !matches!(self.credential, Credential::Token(_, Permissions::Readonly | Permissions::Follow))
    }

    /// Whether the hashes of tokens may be shown.
    pub fn can_follow(&self) -> bool {
        self.role == Role::Admin && !matches!(self.credential, Credential::Token(_, Permissions::Readonly))
    }

    /// The id of the API token in use.
    pub fn token(&self) -> Option<i64> {
        if let Credential::Token(id, _) = self.credential { Some(id) } else { None }
    }
}

struct Grant {
    caller: Arc<Caller>,
    expires_at: Time,
    noted_at: AtomicI64,
}

pub struct Accounts {
    database: Arc<Database>,
    grants: Current<HashMap<Digest, Grant>>,
    /// Held from a change until the grants show it, so that an older reading never replaces a newer one.
    changing: Lock<()>,
    /// When tokens were used, by id, until that is written.
    uses: Lock<HashMap<i64, Time>>,
    attempts: attempts::Attempts,
    /// The hash of the token that allows Setup, while that is pending.
    pub bootstrap: Lock<Option<Digest>>,
}

impl Accounts {
    pub fn open(database: Arc<Database>) -> Result<Self> {
        database.migrate(
            "accounts",
            &[include_str!("schema-1.sql"), "ALTER TABLE tokens ADD can_follow INTEGER NOT NULL DEFAULT 0"],
        )?;
        Ok(Self {
            grants: Current::new(database.write(read_grants)?),
            database,
            changing: Lock::default(),
            uses: Lock::default(),
            attempts: attempts::Attempts::default(),
            bootstrap: Lock::default(),
        })
    }

    /// Who holds this session or API token, if it is valid now. Never waits.
    pub fn identify(&self, secret: &str) -> Option<Arc<Caller>> {
        if !is_own_secret(secret) {
            return None;
        }
        let (grants, now) = (self.grants.get(), clock::now());
        let grant = grants.get(&Digest::of(secret)).filter(|grant| now < grant.expires_at)?;
        if let Some(id) = grant.caller.token().filter(|_| now - grant.noted_at.load(Relaxed) >= MINUTE) {
            grant.noted_at.store(now, Relaxed);
            self.uses.lock().insert(id, now);
        }
        Some(grant.caller.clone())
    }

    /// Writes when tokens were last used, which is kept to the minute.
    pub fn write_uses(&self) -> Result<()> {
        let uses = std::mem::take(&mut *self.uses.lock());
        if uses.is_empty() {
            return Ok(());
        }
        let update = "UPDATE tokens SET last_used_at = ? WHERE id = ?";
        self.database.write(|sql| uses.iter().try_for_each(|(id, time)| sql.run(update, [time, id]).map(drop)))
    }

    /// After the database has been replaced.
    pub fn reload(&self) -> Result<()> {
        self.change(|_| Ok(()))
    }

    /// A transaction whose effect on credentials holds by the time that it returns.
    fn change<T>(&self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let _one_at_a_time = self.changing.lock();
        let (result, grants) = self.database.write(|sql| Ok((change(sql)?, read_grants(sql)?)))?;
        self.grants.set(grants);
        Ok(result)
    }
}

/// Whether this has the form of a session or API token, valid or not.
pub fn is_own_secret(secret: &str) -> bool {
    secret.starts_with(TOKEN_PREFIX) || secret.starts_with(SESSION_PREFIX)
}

fn new_secret(prefix: &str) -> String {
    format!("{prefix}{}", digest::hex(&digest::random::<32>()))
}

fn read_grants(sql: &Connection) -> Result<HashMap<Digest, Grant>> {
    let query = "SELECT digest, tokens.id, can_write, expires_at, user, coalesce(username, 'token:' || name), coalesce(is_admin, 1), can_follow
                 FROM tokens LEFT JOIN users ON users.id = user WHERE coalesce(enabled, 1)
                 UNION ALL
                 SELECT digest, sessions.id, NULL, expires_at, user, username, is_admin, 0
                 FROM sessions JOIN users ON users.id = user WHERE enabled";
    let read = |row: &Row| {
        let credential = match row.get(2)? {
            Some(can_write) => Credential::Token(row.get(1)?, Permissions::of(can_write, row.get(7)?)),
            None => Credential::Session(row.get(1)?),
        };
        let caller = Caller { credential, user: row.get(4)?, name: row.get(5)?, role: Role::of(row.get(6)?) };
        let expires_at = row.get::<_, Option<Time>>(3)?.unwrap_or(NEVER);
        Ok((row.get(0)?, Grant { caller: caller.into(), expires_at, noted_at: 0.into() }))
    };
    Ok(sql.rows(query, [], read)?.into_iter().collect())
}
