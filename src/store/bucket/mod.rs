//! The bucket that several nodes share: `blobs/SHA256`, and under `entries/` the records that lead to them.
//!
//! A blob is uploaded before its record. Nothing that comes from the bucket is served unchecked, and nothing depends
//! on it: after one failed read, requests leave it alone until the uploader has reached it again.

mod record;
mod s3;
mod uploads;

pub use record::Record;

use super::Blob;
use crate::config::{Storage, StorageType};
use crate::database::{Database, Sql};
use crate::problem::{Problem, Result};
use crate::sync::Lock;
use s3::S3;
use std::io::Read;

const MAX_RECORD: u64 = 4 << 20;

pub struct Bucket {
    s3: S3,
    faults: Lock<Faults>,
}

/// Apart, because a node whose keys can only read still gains from the bucket.
#[derive(Clone, Default)]
pub struct Faults {
    pub reading: Option<String>,
    pub writing: Option<String>,
}

impl Bucket {
    /// `None` for local storage. Makes no request.
    pub(super) fn open(settings: &Storage, catalogue: &Database) -> Result<Option<Self>> {
        if settings.r#type != StorageType::S3 {
            return Ok(None);
        }
        let s3 = S3::new(settings)?;
        catalogue.migrate("bucket", &[include_str!("schema-1.sql")])?;
        catalogue.write(|sql| {
            // A bucket that is new to this node gets everything that the node holds.
            if sql.value("SELECT address FROM bucket", [])? != Some(s3.address()) {
                sql.execute_batch("DELETE FROM bucket; INSERT OR IGNORE INTO uploads (entry) SELECT id FROM entries")?;
                sql.run("INSERT INTO bucket VALUES (?)", [s3.address()])?;
            }
            Ok(())
        })?;
        Ok(Some(Self { s3, faults: Lock::default() }))
    }

    pub fn address(&self) -> String {
        self.s3.address()
    }

    pub fn faults(&self) -> Faults {
        self.faults.lock().clone()
    }

    /// `None` also while the bucket is failing.
    pub fn find(&self, repository: &str, key: &str) -> Option<Record> {
        if self.faults.lock().reading.is_some() {
            return None;
        }
        self.record(repository, key).ok()?
    }

    /// The bytes that the bucket has under a blob's name, not yet checked.
    pub fn content(&self, blob: Blob) -> Option<impl Read> {
        Some(self.noting(self.s3.get(&blob_object(blob))).ok()??.body.take(blob.size))
    }

    /// Makes way for a sound copy.
    pub fn discard(&self, blob: Blob) {
        let _ = self.s3.delete(&blob_object(blob));
    }

    /// Asks the bucket now, whatever it has done before.
    pub fn probe(&self) -> Result<()> {
        self.record("probe", "").map(drop)
    }

    fn record(&self, repository: &str, key: &str) -> Result<Option<Record>> {
        let read = || {
            let Some(response) = self.s3.get(&record::object(repository, key))? else { return Ok(None) };
            let mut bytes = Vec::new();
            response.body.take(MAX_RECORD).read_to_end(&mut bytes)?;
            Ok(Record::parse(&bytes, key))
        };
        self.noting(read())
    }

    /// Notes how a read went.
    pub fn noting<T>(&self, result: Result<T>) -> Result<T> {
        let fault = result.as_ref().err().map(Problem::to_string);
        let earlier = std::mem::replace(&mut self.faults.lock().reading, fault.clone());
        match (earlier, fault) {
            (None, Some(fault)) => log::warn!("cannot read {}: {fault}; serving without it", self.address()),
            (Some(_), None) => log::info!("{} can be read again", self.address()),
            _ => {}
        }
        result
    }
}

fn blob_object(blob: Blob) -> String {
    format!("blobs/{}", blob.digest)
}
