//! Tokens on their way from a primary to its followers.

use super::Accounts;
use crate::clock::Time;
use crate::database::{Sql, followed_id};
use crate::digest::Digest;
use crate::problem::{Problem, Result};
use rusqlite::Row;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
pub struct FollowedToken {
    id: i64,
    sha256: String,
    name: String,
    can_write: bool,
    expires_at: Option<Time>,
    created_at: Time,
}

impl Accounts {
    /// Users are not followed, so what a token's owner may do is worked in here.
    pub fn for_followers(&self) -> Result<Vec<FollowedToken>> {
        let query = "SELECT tokens.id, digest, name, can_write AND coalesce(is_admin, 1), expires_at, tokens.created_at
                     FROM tokens LEFT JOIN users ON users.id = user WHERE coalesce(enabled, 1) ORDER BY tokens.id";
        let read = |row: &Row| {
            let (id, digest, name, can_write, expires_at, created_at): (_, Digest, _, _, _, _) = row.try_into()?;
            Ok(FollowedToken { id, sha256: digest.to_string(), name, can_write, expires_at, created_at })
        };
        self.database.read(|sql| sql.rows(query, [], read))
    }

    /// Replaces the followed tokens. This server's own stay.
    pub fn follow(&self, tokens: &[FollowedToken]) -> Result<()> {
        self.change(|sql| {
            let uses = "DELETE FROM tokens WHERE id < 0 RETURNING digest, last_used_at";
            let uses: std::collections::HashMap<Digest, Option<Time>> =
                sql.rows(uses, [], |row| row.try_into())?.into_iter().collect();
            for FollowedToken { id, sha256, name, can_write, expires_at, created_at } in tokens {
                let digest = Digest::parse(sha256).ok_or_else(|| Problem::malformed("a token's hash is no SHA-256"))?;
                sql.run(
                    "INSERT OR REPLACE INTO tokens (id, digest, name, can_write, expires_at, last_used_at, created_at)
                     VALUES (?, ?, ?, ?, ?, ?, ?)",
                    (
                        followed_id(*id),
                        digest,
                        name,
                        can_write,
                        expires_at,
                        uses.get(&digest).copied().flatten(),
                        created_at,
                    ),
                )?;
            }
            Ok(())
        })
    }
}
