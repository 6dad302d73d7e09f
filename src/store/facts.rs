//! What indexes have said of each file, saved so that a request for the file never parses an index again.

use super::Store;
use crate::clock::{self, DAY, Time};
use crate::database::Sql;
use crate::digest::Checksum;
use crate::problem::Result;
use crate::upstream::Target;
use rusqlite::{Row, params};

/// Most releases are years old when they are first seen, and cost this index nothing.
pub(super) const MIGRATIONS: &[&str] =
    &["CREATE INDEX young_facts ON facts (repository, coalesce(published, first_seen))
    WHERE published IS NULL OR published > first_seen - 90 * 86400"];
/// The index's condition, which a query must repeat in order to use it, and the span in that condition.
const MAY_BE_YOUNG: &str = "(published IS NULL OR published > first_seen - 90 * 86400)";
const YOUNG_FOR: i64 = 90 * DAY;

/// One file of one version of a package.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Release {
    /// The key of the file's resource.
    pub key: String,
    /// Normalised.
    pub package: String,
    pub version: String,
    /// Where the index says that the file is.
    pub link: Option<Target>,
    pub checksum: Option<Checksum>,
    pub size: Option<u64>,
    pub published: Option<Time>,
    pub yanked: bool,
}

impl Release {
    pub fn new(key: impl Into<String>, package: impl Into<String>, version: impl Into<String>) -> Self {
        Self { key: key.into(), package: package.into(), version: version.into(), ..Self::default() }
    }
}

pub struct Fact {
    pub release: Release,
    /// The name of the upstream whose index said so.
    pub upstream: String,
    pub first_seen: Time,
}

impl Fact {
    /// The columns that `from_row` reads, in its order.
    pub const COLUMNS: &str = "key, package, version, link, checksum, size, published, yanked, upstream, first_seen";

    pub fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let release = Release {
            key: row.get(0)?,
            package: row.get(1)?,
            version: row.get(2)?,
            link: row.get_ref(3)?.as_str_or_null()?.map(Target::parse),
            checksum: row.get(4)?,
            size: row.get::<_, Option<i64>>(5)?.map(|size| size as u64),
            published: row.get(6)?,
            yanked: row.get(7)?,
        };
        Ok(Self { release, upstream: row.get(8)?, first_seen: row.get(9)? })
    }
}

impl Store {
    pub fn fact(&self, repository: &str, package: &str, key: &str) -> Result<Option<Fact>> {
        let query = format!("SELECT {} FROM facts WHERE repository = ? AND package = ? AND key = ?", Fact::COLUMNS);
        self.catalogue.read(|sql| sql.row(&query, [repository, package, key], Fact::from_row))
    }

    pub fn facts_of(&self, repository: &str, package: &str) -> Result<Vec<Fact>> {
        let query = format!("SELECT {} FROM facts WHERE repository = ? AND package = ?", Fact::COLUMNS);
        self.catalogue.read(|sql| sql.rows(&query, [repository, package], Fact::from_row))
    }

    /// One file of each release that was published, or else first seen, after `horizon`; by package.
    pub fn facts_since(&self, repository: &str, horizon: Time, with_all_undated: bool) -> Result<Vec<Fact>> {
        let is_late = "repository = ?1 AND coalesce(published, first_seen) > ?2";
        let rows = match horizon >= clock::now() - YOUNG_FOR {
            _ if with_all_undated => format!("facts WHERE {is_late} OR repository = ?1 AND published IS NULL"),
            true => format!("facts INDEXED BY young_facts WHERE {is_late} AND {MAY_BE_YOUNG}"),
            false => format!("facts WHERE {is_late}"),
        };
        // The other columns are those of the row that has the maximum.
        let youngest = "max(coalesce(published, first_seen))";
        let query = format!("SELECT {}, {youngest} FROM {rows} GROUP BY package, version, upstream", Fact::COLUMNS);
        self.catalogue.read(|sql| sql.rows(&query, (repository, horizon), Fact::from_row))
    }

    /// Dates those files of a version that their index did not.
    pub fn put_publish_time(&self, repository: &str, package: &str, version: &str, time: Time) -> Result<()> {
        let update =
            "UPDATE facts SET published = ? WHERE repository = ? AND package = ? AND version = ? AND published IS NULL";
        self.catalogue.write(|sql| sql.run(update, (time, repository, package, version))).map(drop)
    }

    /// A row that is unchanged is not written, and a known publish time is not lost to a mirror that omits it.
    pub fn put_facts(&self, repository: &str, upstream: &str, releases: &[Release], now: Time) -> Result<()> {
        if releases.is_empty() {
            return Ok(());
        }
        self.catalogue.write(|sql| {
            let mut upsert = sql.prepare_cached(
                "INSERT INTO facts VALUES (?1, ?2, ?3, ?4, nullif(?5, ?3), ?6, ?7, ?8, ?9, ?10, ?11)
                 ON CONFLICT DO UPDATE SET (version, link, checksum, size, published, yanked, upstream)
                     = (?4, excluded.link, ?6, ?7, coalesce(?8, published), ?9, ?10)
                 WHERE (version, link, checksum, size, published, yanked, upstream)
                     IS NOT (?4, excluded.link, ?6, ?7, coalesce(?8, published), ?9, ?10)",
            )?;
            for Release { key, package, version, link, checksum, size, published, yanked } in releases {
                let (link, size) = (link.as_ref().map(Target::to_string), size.map(|size| size as i64));
                upsert.execute(params![
                    repository, package, key, version, link, checksum, size, published, yanked, upstream, now
                ])?;
            }
            Ok(())
        })
    }
}
