//! An entry and its facts, as the bucket holds them.

use crate::clock::{self, Time};
use crate::database::Sql;
use crate::digest::{Checksum, Digest};
use crate::http::Headers;
use crate::problem::Result;
use crate::store::{Blob, Class, Entry, Release, Store};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The name of an entry's object. Keys are hashed, since they can be longer than S3 allows.
pub(super) fn object(repository: &str, key: &str) -> String {
    format!("entries/{repository}/{}.json", Digest::of(key))
}

#[derive(Deserialize, Serialize)]
pub struct Record {
    key: String,
    /// Absent where the upstream has no such thing.
    sha256: Option<String>,
    size: u64,
    checksum: Option<String>,
    headers: String,
    source: String,
    upstream: String,
    fetched_at: Time,
    pub checked_at: Time,
    /// What the index said of this file. An index needs none: its facts are read from it again.
    listing: Option<Listing>,
    /// By version. A release with no publish time ages from then, on every node alike.
    first_seen: BTreeMap<String, Time>,
}

#[derive(Deserialize, Serialize)]
struct Listing {
    link: Option<String>,
    published: Option<Time>,
    yanked: bool,
}

impl Record {
    pub(super) fn of(entry: &Entry, store: &Store) -> Result<Self> {
        let query = "SELECT version, min(first_seen) FROM facts
                     WHERE repository = ?1 AND package = ?2 AND ?3 IN ('', version) GROUP BY version";
        let names = [&entry.repository, &entry.package, &entry.version];
        let first_seen: Vec<(String, Time)> =
            store.catalogue.read(|sql| sql.rows(query, names, |row| row.try_into()))?;
        let listed = store.fact(&entry.repository, &entry.package, &entry.key)?.map(|fact| fact.release);
        Ok(Self {
            key: entry.key.clone(),
            sha256: entry.blob.map(|blob| blob.digest.to_string()),
            size: entry.blob.map_or(0, |blob| blob.size),
            checksum: entry.checksum.as_ref().map(Checksum::to_string),
            headers: entry.headers.as_str().into(),
            source: entry.source.clone(),
            upstream: entry.upstream.clone(),
            fetched_at: entry.fetched_at,
            checked_at: entry.checked_at,
            listing: listed.map(|Release { link, published, yanked, .. }| Listing {
                link: link.map(|link| link.to_string()),
                published,
                yanked,
            }),
            first_seen: first_seen.into_iter().collect(),
        })
    }

    /// `None` for anything but a sound record of `key`.
    pub(super) fn parse(bytes: &[u8], key: &str) -> Option<Self> {
        let record: Self = serde_json::from_slice(bytes).ok()?;
        let is_sound = record.sha256.is_some() == record.blob().is_some()
            && record.checksum.as_deref().is_none_or(|checksum| Checksum::parse(checksum).is_some())
            && [record.fetched_at, record.checked_at].iter().all(|time| (0..1 << 40).contains(time));
        (is_sound && record.key == key).then_some(record)
    }

    pub fn blob(&self) -> Option<Blob> {
        Some(Blob { digest: Digest::parse(self.sha256.as_ref()?)?, size: self.size })
    }

    /// `blank` says which resource it is. That is this node's word, never the bucket's.
    pub fn entry(&self, blank: Entry) -> Entry {
        // Clocks differ a little, and a time in the future would make the entry expired.
        let now = clock::now();
        let checked_at = if self.checked_at <= now + clock::MINUTE { self.checked_at.min(now) } else { 0 };
        Entry {
            blob: self.blob(),
            checksum: self.checksum.as_deref().and_then(Checksum::parse),
            headers: Headers::parse(self.headers.clone()),
            source: self.source.clone(),
            upstream: self.upstream.clone(),
            fetched_at: self.fetched_at,
            checked_at,
            ..blank
        }
    }

    /// Whether `entry` has anything to add. The first bytes of an immutable file stay.
    pub(super) fn is_outdated_by(&self, entry: &Entry) -> bool {
        match (self.blob(), entry.blob) {
            (Some(theirs), ours) if entry.class == Class::Immutable => ours == Some(theirs),
            (None, Some(_)) if entry.class != Class::Index => true,
            _ => self.checked_at <= entry.checked_at || self.checked_at > clock::now() + clock::MINUTE,
        }
    }

    /// Adds what this node does not know yet.
    pub fn save_facts(&self, entry: &Entry, store: &Store) -> Result<()> {
        let Entry { repository, package, key, .. } = entry;
        if let Some(listing) = &self.listing
            && store.fact(repository, package, key)?.is_none()
        {
            let release = Release {
                link: listing.link.as_deref().map(crate::upstream::Target::parse),
                checksum: entry.checksum.clone(),
                published: listing.published,
                yanked: listing.yanked,
                ..Release::new(key, package, &entry.version)
            };
            store.put_facts(repository, &entry.upstream, &[release], entry.fetched_at)?;
        }
        store.catalogue.write(|sql| {
            let known = "SELECT key, version, first_seen FROM facts WHERE repository = ? AND package = ?";
            let earlier = "UPDATE facts SET first_seen = ? WHERE repository = ? AND package = ? AND key = ?";
            for (key, version, ours) in
                sql.rows(known, [repository, package], |row| <(String, String, Time)>::try_from(row))?
            {
                if let Some(theirs) = self.first_seen.get(&version).filter(|theirs| (0..ours).contains(theirs)) {
                    sql.run(earlier, (theirs, repository, package, key))?;
                }
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_object_is_a_sound_record_or_none() {
        let seed = format!(
            r#"{{"key":"a","sha256":"{}","size":3,"checksum":null,"headers":"ETag: 1\r\n","source":"","upstream":"main",
                "fetched_at":5,"checked_at":6,"listing":null,"first_seen":{{"1.0":4}}}}"#,
            Digest::of("abc")
        );
        assert_eq!(Record::parse(seed.as_bytes(), "a").unwrap().blob().unwrap().size, 3);
        assert!(Record::parse(seed.as_bytes(), "another key").is_none());
        crate::fuzz::text_mutations(&[&seed], 300, |text| {
            let record = Record::parse(text.as_bytes(), "a");
            assert!(record.is_none_or(|record| record.sha256.is_some() == record.blob().is_some()));
        });
    }
}
