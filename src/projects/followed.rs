//! Projects on their way from a primary to its followers. A lockfile with `/p/{slug}` must work on every node.

use super::{Projects, slug_of};
use crate::clock::Time;
use crate::database::{Sql, followed_id};
use crate::digest::Digest;
use crate::problem::{Problem, Result};
use rusqlite::Row;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
pub struct FollowedProject {
    id: i64,
    name: String,
    slug: String,
    description: String,
    token_sha256: String,
    created_at: Time,
    updated_at: Time,
}

impl Projects {
    pub fn for_followers(&self) -> Result<Vec<FollowedProject>> {
        let read = |row: &Row| {
            let (id, name, slug, description, token, created_at, updated_at) = row.try_into()?;
            let token_sha256 = Digest::to_string(&token);
            Ok(FollowedProject { id, name, slug, description, token_sha256, created_at, updated_at })
        };
        self.database.read(|sql| sql.rows("SELECT * FROM projects ORDER BY id", [], read))
    }

    /// Replaces the followed projects, and any of this server's own that has one of their slugs.
    pub fn follow(&self, projects: &[FollowedProject]) -> Result<()> {
        self.change(|sql| {
            sql.run("DELETE FROM projects WHERE id < 0", [])?;
            for FollowedProject { id, name, slug, description, token_sha256, created_at, updated_at } in projects {
                let token =
                    Digest::parse(token_sha256).ok_or_else(|| Problem::malformed("a token's hash is no SHA-256"))?;
                let values = (followed_id(*id), name, slug_of(slug)?, description, token, created_at, updated_at);
                sql.run("INSERT OR REPLACE INTO projects VALUES (?, ?, ?, ?, ?, ?, ?)", values)?;
            }
            Ok(())
        })
    }
}
