//! The wanted list: what an offline server was asked for and lacked.

use super::Store;
use crate::clock::Time;
use crate::database::Sql;
use crate::problem::Result;

/// Clients can ask for any number of things. Past this, those asked for longest ago are forgotten.
const MAX_WANTED: i64 = 20_000;
const MAX_KEY_BYTES: usize = 1024;

pub(super) const MIGRATIONS: &[&str] = &["CREATE TABLE wanted (
    id         INTEGER PRIMARY KEY,
    repository TEXT NOT NULL,
    key        TEXT NOT NULL,
    package    TEXT NOT NULL,
    version    TEXT NOT NULL,
    first_at   INTEGER NOT NULL,
    last_at    INTEGER NOT NULL,
    requests   INTEGER NOT NULL,
    UNIQUE (repository, key)
);
CREATE INDEX wanted_by_time ON wanted (last_at)"];

pub struct Wanted {
    pub repository: String,
    pub key: String,
    pub package: String,
    pub version: String,
    pub first_at: Time,
    pub last_at: Time,
    pub requests: i64,
}

impl Store {
    pub fn want(&self, repository: &str, key: &str, package: &str, version: &str, now: Time) -> Result<()> {
        if key.len() > MAX_KEY_BYTES {
            return Ok(());
        }
        self.catalogue.write(|sql| {
            let upsert = "INSERT INTO wanted VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?5, 1)
                          ON CONFLICT DO UPDATE SET last_at = ?5, requests = requests + 1 RETURNING requests";
            if sql.value(upsert, (repository, key, package, version, now))? == Some(1) {
                let trim = "DELETE FROM wanted WHERE id IN (SELECT id FROM wanted ORDER BY last_at, id
                                                            LIMIT max(0, (SELECT count(*) FROM wanted) - ?))";
                sql.run(trim, [MAX_WANTED])?;
            }
            Ok(())
        })
    }

    /// The latest first, less what has arrived meanwhile.
    pub fn wanted(&self) -> Result<Vec<Wanted>> {
        let query = "SELECT repository, key, package, version, first_at, last_at, requests FROM wanted
                     WHERE NOT EXISTS (SELECT 1 FROM entries WHERE repository = wanted.repository AND key = wanted.key)
                     ORDER BY last_at DESC, id DESC";
        self.catalogue.read(|sql| {
            sql.rows(query, [], |row| {
                let (repository, key, package, version, first_at, last_at, requests) = row.try_into()?;
                Ok(Wanted { repository, key, package, version, first_at, last_at, requests })
            })
        })
    }

    /// Part of a transaction.
    pub fn drop_held_from_wanted(sql: &rusqlite::Connection) -> Result<()> {
        sql.run("DELETE FROM wanted WHERE (repository, key) IN (SELECT repository, key FROM entries)", []).map(drop)
    }

    /// Returns how many there were.
    pub fn clear_wanted(&self) -> Result<usize> {
        self.catalogue.write(|sql| sql.run("DELETE FROM wanted", []))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::sync::Current;

    #[test]
    fn a_full_list_forgets_what_was_asked_for_longest_ago() {
        let directory = tempfile::tempdir().unwrap();
        std::fs::create_dir(directory.path().join("data")).unwrap();
        let mut config = Config::default();
        config.state_directory = directory.path().into();
        let store = Store::open(Current::new(config).into()).unwrap();
        let fill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
                    INSERT INTO wanted SELECT NULL, 'npm', 'p' || i, '', '', i, i, 1 FROM n";
        store.catalogue.write(|sql| sql.run(fill, [MAX_WANTED])).unwrap();

        for key in ["p1", "new"] {
            store.want("npm", key, "", "", MAX_WANTED + 1).unwrap();
        }
        let keys: Vec<_> = store.wanted().unwrap().into_iter().map(|wanted| wanted.key).collect();
        assert_eq!(keys.len() as i64, MAX_WANTED);
        assert_eq!([&keys[0], &keys[1], keys.last().unwrap()], ["new", "p1", "p3"]);
    }
}
