//! API tokens. The secret is returned once, when it is made.

use super::{Accounts, TOKEN_PREFIX, new_secret};
use crate::clock::{self, DAY, rfc3339};
use crate::database::Sql;
use crate::digest::Digest;
use crate::problem::{Problem, Result};
use crate::text::is_label;
use rusqlite::Row;
use serde::{Deserialize, Serialize};

const DEFAULT_LIFE: i64 = 90 * DAY;
const LONGEST_LIFE: i64 = 36_500 * DAY;
const MAX_NAME: usize = 128;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Permissions {
    #[default]
    Readonly,
    Readwrite,
    /// Readonly, and may also copy what a follower needs.
    Follow,
}

impl Permissions {
    pub(super) fn of(can_write: bool, can_follow: bool) -> Self {
        match (can_write, can_follow) {
            (true, _) => Self::Readwrite,
            (_, true) => Self::Follow,
            _ => Self::Readonly,
        }
    }
}

#[derive(Serialize)]
pub struct Token {
    pub id: i64,
    user_id: Option<i64>,
    pub name: String,
    pub permissions: Permissions,
    pub expires_at: Option<String>,
    last_used_at: Option<String>,
    created_at: String,
}

impl Token {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let time = |column| row.get::<_, Option<_>>(column).map(|time| time.map(rfc3339));
        Ok(Self {
            id: row.get("id")?,
            user_id: row.get("user")?,
            name: row.get("name")?,
            permissions: Permissions::of(row.get("can_write")?, row.get("can_follow")?),
            expires_at: time("expires_at")?,
            last_used_at: time("last_used_at")?,
            created_at: rfc3339(row.get("created_at")?),
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    name: String,
    #[serde(default)]
    permissions: Permissions,
    ttl: Option<String>,
    ttl_days: Option<i64>,
}

impl NewToken {
    /// In seconds; `None` is for ever.
    fn life(&self) -> Result<Option<i64>> {
        let life = match (self.ttl_days.unwrap_or(0), self.ttl.as_deref().unwrap_or_default().trim()) {
            (0, "") => Some(DEFAULT_LIFE),
            (0, ttl) if ttl.eq_ignore_ascii_case("never") => return Ok(None),
            (0, ttl) => clock::parse_span(ttl),
            (days, _) => days.checked_mul(DAY),
        };
        let rule = "the lifetime must be a length of time up to 100 years, such as \"30d\", or \"never\"";
        life.filter(|life| (1..=LONGEST_LIFE).contains(life)).map(Some).ok_or(Problem::bad_request(rule))
    }
}

impl Accounts {
    /// Newest first.
    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.write_uses()?;
        self.database.read(|sql| sql.rows("SELECT * FROM tokens ORDER BY id DESC", [], Token::from_row))
    }

    /// Returns the token and its secret.
    pub fn add_token(&self, new: &NewToken, owner: Option<i64>) -> Result<(Token, String)> {
        let name = new.name.trim();
        if !is_label(name, MAX_NAME) {
            return Err(Problem::bad_request(format_args!("the name needs 1 to {MAX_NAME} printable characters")));
        }
        let (secret, now) = (new_secret(TOKEN_PREFIX), clock::now());
        let [can_write, can_follow] = [Permissions::Readwrite, Permissions::Follow].map(|kind| new.permissions == kind);
        let values = (Digest::of(&secret), owner, name, can_write, new.life()?.map(|life| now + life), now, can_follow);
        let insert = "INSERT INTO tokens VALUES (NULL, ?, ?, ?, ?, ?, NULL, ?, ?) RETURNING *";
        let token = self.change(|sql| sql.row(insert, values, Token::from_row))?;
        Ok((token.expect("an insert returns its row"), secret))
    }

    pub fn revoke_token(&self, id: i64) -> Result<Token> {
        let token = self.change(|sql| sql.row("DELETE FROM tokens WHERE id = ? RETURNING *", [id], Token::from_row))?;
        token.ok_or_else(|| Problem::not_found(format_args!("there is no token {id}")))
    }
}
