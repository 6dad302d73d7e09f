//! Brings the bucket up to date, away from any request. The queue is a table, so it outlasts outages and restarts.

use super::{Bucket, Record, blob_object, record};
use crate::database::Sql;
use crate::problem::Result;
use crate::store::{Entry, Store};
use crate::sync::{self, Lock};
use std::sync::Arc;
use std::time::{Duration, Instant};

const BATCH: i64 = 32;
const AT_ONCE: usize = 4;
const SHORTEST_REST: Duration = Duration::from_millis(250);
const LONGEST_REST: Duration = Duration::from_secs(15);

impl Store {
    pub fn start_uploads(self: &Arc<Self>) -> Result<()> {
        if self.bucket.is_none() || self.config.get().server.offline {
            return Ok(());
        }
        let (store, mut rest, mut is_first) = (self.clone(), SHORTEST_REST, true);
        Ok(sync::repeat("uploads", move || {
            let Some(bucket) = &store.bucket else { return };
            let is_in_doubt = std::mem::take(&mut is_first) || bucket.faults().reading.is_some();
            let is_reachable = !is_in_doubt || bucket.probe().is_ok();
            let sent = if is_reachable { store.upload_batch(bucket).ok() } else { None };
            rest = if sent.is_some() { SHORTEST_REST } else { (rest * 2).min(LONGEST_REST) };
            if sent.is_none_or(|count| count == 0) {
                std::thread::sleep(rest);
            }
        })?)
    }

    /// How many changes the bucket has yet to be told of.
    pub fn waiting_uploads(&self) -> Result<i64> {
        let count = "SELECT (SELECT count(*) FROM uploads) + (SELECT count(*) FROM withdrawals)";
        Ok(self.catalogue.read(|sql| sql.value(count, []))?.unwrap_or(0))
    }

    /// Gives the uploader until `deadline`: a node that stops may never start again.
    pub fn drain_uploads(&self, deadline: Instant) {
        let Some(bucket) = self.bucket.as_ref().filter(|_| !self.config.get().server.offline) else { return };
        let is_working = || matches!(bucket.faults(), super::Faults { reading: None, writing: None });
        while is_working() && self.waiting_uploads().is_ok_and(|count| count > 0) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// For an entry that came from the bucket.
    pub fn skip_upload(&self, entry: &Entry) -> Result<()> {
        self.catalogue.write(|sql| sql.run("DELETE FROM uploads WHERE entry = ?", [entry.id])).map(drop)
    }

    /// Has entries taken out of the bucket. Call it before they are removed here.
    pub fn withdraw(&self, ids: &[i64]) -> Result<()> {
        if self.bucket.is_none() {
            return Ok(());
        }
        let insert = "INSERT OR IGNORE INTO withdrawals SELECT repository, key FROM entries WHERE id = ?";
        self.catalogue.write(|sql| ids.iter().try_for_each(|id| sql.run(insert, [id]).map(drop)))
    }

    pub fn withdraw_key(&self, repository: &str, key: &str) -> Result<()> {
        if self.bucket.is_none() {
            return Ok(());
        }
        let insert = "INSERT OR IGNORE INTO withdrawals VALUES (?, ?)";
        self.catalogue.write(|sql| sql.run(insert, [repository, key])).map(drop)
    }

    pub fn is_withdrawn(&self, repository: &str, key: &str) -> Result<bool> {
        let query = "SELECT 1 FROM withdrawals WHERE repository = ? AND key = ?";
        Ok(self.catalogue.read(|sql| sql.value::<i64>(query, [repository, key]))?.is_some())
    }

    /// Returns how many changes were sent. Fails only if none was.
    fn upload_batch(&self, bucket: &Bucket) -> Result<usize> {
        // Withdrawals come first, or they would undo the upload of what was fetched after them.
        let mut results = self.send_withdrawals(bucket)?;
        if results.is_empty() {
            results = self.send_entries(bucket)?;
        }
        let sent = results.iter().flatten().count();
        let failure = results.into_iter().find_map(Result::err);
        let earlier = std::mem::replace(&mut bucket.faults.lock().writing, failure.as_ref().map(ToString::to_string));
        if let (None, Some(failure)) = (earlier, &failure) {
            log::warn!("cannot write to {}: {failure}; uploads will be caught up", bucket.address());
        }
        failure.filter(|_| sent == 0).map_or(Ok(sent), Err)
    }

    fn send_withdrawals(&self, bucket: &Bucket) -> Result<Vec<Result<()>>> {
        let query = "SELECT repository, key FROM withdrawals LIMIT ?";
        let due = self.catalogue.read(|sql| sql.rows(query, [BATCH], |row| <(String, String)>::try_from(row)))?;
        Ok(each(due, |(repository, key)| {
            bucket.s3.delete(&record::object(&repository, &key))?;
            let done = "DELETE FROM withdrawals WHERE repository = ? AND key = ?";
            self.catalogue.write(|sql| sql.run(done, [repository, key])).map(drop)
        }))
    }

    fn send_entries(&self, bucket: &Bucket) -> Result<Vec<Result<()>>> {
        let query = format!(
            "SELECT {}, revision FROM uploads CROSS JOIN entries ON id = entry ORDER BY failures, entry LIMIT ?",
            Entry::COLUMNS
        );
        let read = |row: &rusqlite::Row| Ok((Entry::from_row(row)?, row.get::<_, i64>("revision")?));
        let due = self.catalogue.read(|sql| sql.rows(&query, [BATCH], read))?;
        Ok(each(due, |(entry, revision)| {
            let result = self.upload(bucket, &entry);
            let statement = match result {
                Ok(()) => "DELETE FROM uploads WHERE entry = ? AND revision = ?",
                // It goes to the back, so that one object which the bucket refuses holds up no other.
                Err(_) => "UPDATE uploads SET failures = failures + 1 WHERE entry = ? AND revision = ?",
            };
            self.catalogue.write(|sql| sql.run(statement, [entry.id, revision])).and(result)
        }))
    }

    fn upload(&self, bucket: &Bucket, entry: &Entry) -> Result<()> {
        if bucket.record(&entry.repository, &entry.key)?.is_some_and(|theirs| !theirs.is_outdated_by(entry)) {
            return Ok(());
        }
        if let Some(blob) = entry.blob
            && bucket.s3.size_of(&blob_object(blob))? != Some(blob.size)
        {
            // A blob that is gone or damaged here is queued again when it has been fetched again.
            let Some(body) = self.blobs.read(blob)? else { return Ok(()) };
            bucket.s3.put(&blob_object(blob), &body)?;
        }
        let record = serde_json::to_vec(&Record::of(entry, self)?).expect("a record has only text keys");
        bucket.s3.put(&record::object(&entry.repository, &entry.key), &record.into())
    }
}

/// Works on a few items at once, and begins no more after a failure.
fn each<T: Send>(items: Vec<T>, work: impl Fn(T) -> Result<()> + Sync) -> Vec<Result<()>> {
    let results = Lock::new(Vec::new());
    sync::in_parallel(AT_ONCE, items, |item| {
        if results.lock().iter().all(Result::is_ok) {
            let result = work(item);
            results.lock().push(result);
        }
    });
    std::mem::take(&mut results.lock())
}
