//! Projects: names under which downloads are counted, by a `/p/{slug}` prefix or by a token.
//!
//! A project is a label and grants nothing. Slugs and tokens are also held in memory, so a hit needs no SQL.

mod followed;
mod packages;
pub mod sbom;

pub use followed::FollowedProject;
pub use packages::{Filter, Packages, Used};

use crate::clock::{self, rfc3339};
use crate::database::{Database, Sql};
use crate::digest::{self, Digest};
use crate::problem::{Problem, Result};
use crate::sync::{Current, Lock};
use crate::text::is_label;
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::Arc;

pub const TOKEN_PREFIX: &str = "depsilo_proj_";
const MAX_NAME: usize = 100;
const MAX_SLUG: usize = 64;
const MAX_DESCRIPTION: usize = 1000;

// An id is never used again, since the record of who fetched what outlives its project.
const MIGRATIONS: &[&str] = &["CREATE TABLE projects (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    name        TEXT NOT NULL,
    slug        TEXT NOT NULL UNIQUE,
    description TEXT NOT NULL,
    token       BLOB NOT NULL, -- its SHA-256
    created_at  INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL
)"];

#[derive(Serialize)]
pub struct Project {
    pub id: i64,
    pub name: String,
    /// Lower-case letters, digits and hyphens. It never changes, because lockfiles hold it.
    pub slug: String,
    description: String,
    created_at: String,
    updated_at: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewProject {
    name: String,
    slug: Option<String>,
    #[serde(default)]
    description: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProjectChange {
    name: Option<String>,
    description: Option<String>,
}

pub struct Projects {
    database: Arc<Database>,
    directory: Current<Directory>,
    /// Held from a change until the directory shows it.
    changing: Lock<()>,
}

struct Directory {
    by_slug: HashMap<String, i64>,
    by_token: HashMap<Digest, i64>,
}

impl Projects {
    pub fn open(database: Arc<Database>) -> Result<Self> {
        database.migrate("projects", MIGRATIONS)?;
        Ok(Self { directory: Current::new(database.write(read_directory)?), database, changing: Lock::default() })
    }

    /// After the database has been replaced.
    pub fn reload(&self) -> Result<()> {
        self.change(|_| Ok(()))
    }

    /// The id of the project with this slug, in any letter case. Never waits.
    pub fn at(&self, slug: &str) -> Result<i64> {
        let id = self.directory.get().by_slug.get(&slug.to_ascii_lowercase()).copied();
        id.ok_or_else(|| missing(format_args!("{slug:?}")))
    }

    /// The address at which a project's clients reach the server; with no project, the server's own.
    pub fn url(&self, server_url: &str, slug: Option<&str>) -> Result<String> {
        slug.map_or(Ok(server_url.into()), |slug| self.at(slug).map(|_| url_of(server_url, slug)))
    }

    /// The id of the project whose token this is. Never waits.
    pub fn identify(&self, secret: &str) -> Option<i64> {
        secret.starts_with(TOKEN_PREFIX).then(|| self.directory.get().by_token.get(&Digest::of(secret)).copied())?
    }

    pub fn all(&self) -> Result<Vec<Project>> {
        self.database.read(|sql| sql.rows("SELECT * FROM projects ORDER BY slug", [], Project::from_row))
    }

    pub fn get(&self, id: i64) -> Result<Project> {
        self.database.read(|sql| find(sql, id))
    }

    /// Returns the project and its token.
    pub fn add(&self, new: &NewProject) -> Result<(Project, String)> {
        let (name, token) = (check(&new.name, &new.description)?, new_token());
        let slug = slug_of(new.slug.as_deref().unwrap_or(name))?;
        let project = self.change(|sql| {
            let insert = "INSERT OR IGNORE INTO projects VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?5)";
            if sql.run(insert, (name, &slug, &new.description, Digest::of(&token), clock::now()))? == 0 {
                return Err(Problem::conflict(format_args!("a project has the slug {slug:?} already")));
            }
            find(sql, sql.last_insert_rowid())
        })?;
        Ok((project, token))
    }

    pub fn update(&self, id: i64, change: &ProjectChange) -> Result<Project> {
        self.change(|sql| {
            let old = find(sql, id)?;
            let description = change.description.as_ref().unwrap_or(&old.description);
            let name = check(change.name.as_ref().unwrap_or(&old.name), description)?;
            let update = "UPDATE projects SET name = ?, description = ?, updated_at = ? WHERE id = ?";
            sql.run(update, (name, description, clock::now(), id)).and_then(|_| find(sql, id))
        })
    }

    /// Returns the project and its new token. The old one ends at once.
    pub fn renew_token(&self, id: i64) -> Result<(Project, String)> {
        let (token, update) = (new_token(), "UPDATE projects SET token = ?, updated_at = ? WHERE id = ?");
        let project =
            self.change(|sql| sql.run(update, (Digest::of(&token), clock::now(), id)).and_then(|_| find(sql, id)))?;
        Ok((project, token))
    }

    pub fn remove(&self, id: i64) -> Result<Project> {
        self.change(|sql| {
            let project = find(sql, id)?;
            sql.run("DELETE FROM projects WHERE id = ?", [id]).map(|_| project)
        })
    }

    fn change<T>(&self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let _one_at_a_time = self.changing.lock();
        let (result, directory) = self.database.write(|sql| Ok((change(sql)?, read_directory(sql)?)))?;
        self.directory.set(directory);
        Ok(result)
    }
}

impl Project {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            name: row.get("name")?,
            slug: row.get("slug")?,
            description: row.get("description")?,
            created_at: rfc3339(row.get("created_at")?),
            updated_at: rfc3339(row.get("updated_at")?),
        })
    }
}

/// Splits `/p/{slug}/rest` into the slug and `/rest`.
pub fn split_path(path: &str) -> Option<(&str, &str)> {
    let after = path.strip_prefix("/p/")?;
    // `/p/-/p-1.0.0.tgz` is how npm asks for its package named `p`.
    Some(after.split_at(after.find('/').unwrap_or(after.len()))).filter(|(slug, _)| *slug != "-")
}

pub fn url_of(server_url: &str, slug: &str) -> String {
    [server_url, "/p/", &slug.to_ascii_lowercase()].concat()
}

fn find(sql: &Connection, id: i64) -> Result<Project> {
    sql.row("SELECT * FROM projects WHERE id = ?", [id], Project::from_row)?.ok_or_else(|| missing(id))
}

fn missing(project: impl std::fmt::Display) -> Problem {
    Problem::new(404, "PROJECT_NOT_FOUND", format_args!("there is no project {project}; an administrator can add one"))
}

fn read_directory(sql: &Connection) -> Result<Directory> {
    let rows: Vec<(i64, String, Digest)> =
        sql.rows("SELECT id, slug, token FROM projects", [], |row| row.try_into())?;
    let by_token = rows.iter().map(|(id, _, token)| (*token, *id)).collect();
    Ok(Directory { by_token, by_slug: rows.into_iter().map(|(id, slug, _)| (slug, id)).collect() })
}

fn new_token() -> String {
    format!("{TOKEN_PREFIX}{}", digest::hex(&digest::random::<24>()))
}

/// Returns the name, trimmed.
fn check<'a>(name: &'a str, description: &str) -> Result<&'a str> {
    let name = name.trim();
    if !is_label(name, MAX_NAME) {
        return Err(Problem::bad_request(format_args!("`name` must be one line of 1 to {MAX_NAME} characters")));
    }
    if description.chars().count() > MAX_DESCRIPTION {
        return Err(Problem::bad_request(format_args!("`description` is over {MAX_DESCRIPTION} characters")));
    }
    Ok(name)
}

fn slug_of(name: &str) -> Result<String> {
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug = Some(words.join("-").to_ascii_lowercase()).filter(|slug| (1..=MAX_SLUG).contains(&slug.len()));
    slug.ok_or_else(|| {
        Problem::bad_request(format_args!(
            "give a `slug` for its URL: 1 to {MAX_SLUG} ASCII letters, digits or hyphens"
        ))
    })
}
