//! Takes a resource from the bucket, where another node has put it, under the checks that an upstream's bytes get.

use super::Held;
use super::download::cannot_store;
use super::fetch::Fetch;
use super::freshness::Freshness;
use crate::activity::Outcome;
use crate::ecosystems::Resource;
use crate::problem::{Problem, Result};
use crate::store::{Blob, Bucket, Class, Draft, Entry};

const DAMAGED: &str = "BLOB_DAMAGED";

impl Fetch {
    /// `own` is this node's entry, if that can be served. `None` leaves it to the upstream.
    pub(super) fn take_from_bucket(&mut self, resource: &Resource, own: Option<&Entry>) -> Option<Held> {
        let store = self.visit.engine.store.clone();
        let bucket = store.bucket.as_ref()?;
        self.outcome = Outcome::Hit;
        let taken = self.take(bucket, resource, own).unwrap_or_else(|problem| {
            log::warn!("the bucket's copy of {} is not used: {problem}", resource.label());
            self.fill.end_transfer(Err(&problem));
            None
        });
        self.outcome = Outcome::Miss;
        taken
    }

    fn take(&self, bucket: &Bucket, resource: &Resource, own: Option<&Entry>) -> Result<Option<Held>> {
        let (engine, repository) = (&self.visit.engine, &self.visit.repository.name);
        let store = &engine.store;
        let judge = |entry: &Entry| self.visit.freshness(entry, resource);
        // Whoever fetches in spite of a fresh copy wants the upstream's own word.
        if own.is_some_and(|own| judge(own) != Freshness::Expired) || store.is_withdrawn(repository, &resource.key)? {
            return Ok(None);
        }
        let Some(record) = bucket.find(repository, &resource.key) else { return Ok(None) };
        let mut entry = record.entry(self.entry_for(resource, ""));
        if !self.visit.admits(&resource.package, &entry.upstream) {
            // Otherwise it would keep the private upstream's file out of the bucket.
            return store.withdraw_key(repository, &resource.key).map(|()| None);
        }
        if let Some(blob) = entry.blob.filter(|_| resource.class == Class::Immutable) {
            // What any node saw first counts here too, even if these bytes can no longer be had.
            store.note_first_sight(&entry)?;
            self.visit.check_against_first_sight(resource, blob.digest, &entry.upstream)?;
        }
        let outcome = match judge(&entry) {
            Freshness::Until(_) if entry.blob.is_some() || own.is_none() => Outcome::Hit,
            // It spares the download if the upstream confirms it, and is better than nothing if the upstream is down.
            Freshness::Expired if own.is_none() => Outcome::Stale,
            _ => return Ok(None),
        };

        let (mut content, mut body) = (None, None);
        if let Some(blob) = entry.blob.filter(|_| own.is_none_or(|own| own.blob != entry.blob)) {
            let listed = store.fact(repository, &resource.package, &resource.key)?;
            let listed = listed.filter(|fact| self.visit.admits(&resource.package, &fact.upstream));
            let promised = listed.and_then(|fact| fact.release.checksum).or(resource.checksum.clone());
            let recorded = entry.checksum.clone();
            entry.checksum = promised.or(entry.checksum);
            let draft = self.read_blob(bucket, blob, &entry, outcome == Outcome::Hit).inspect_err(|problem| {
                // Bytes that differ only from what the index promises now may be the sound ones.
                if problem.code == DAMAGED || (problem.code == "CHECKSUM_MISMATCH" && recorded == entry.checksum) {
                    bucket.discard(blob);
                }
            })?;
            self.scan(resource, &entry, draft.body())?;
            if resource.class != Class::Immutable {
                self.visit.check_against_first_sight(resource, blob.digest, &entry.upstream)?;
            }
            body = Some(draft.body());
            content = Some(store.blobs.finish(draft).map_err(cannot_store)?);
        }
        record.save_facts(&entry, store)?;
        let entry = store.put(entry, content)?;
        store.skip_upload(&entry)?;
        Ok(Some(Held { entry, outcome, cause: None, body }))
    }

    fn read_blob(&self, bucket: &Bucket, blob: Blob, entry: &Entry, may_stream: bool) -> Result<Draft> {
        let bytes = bucket.content(blob).ok_or(Problem::unavailable("its bytes cannot be had"))?;
        if blob.size >= super::download::LARGE {
            self.visit.engine.store.make_room(blob.size)?;
        }
        let read = self.copy(bytes, blob.size, entry, may_stream.then_some(Some(blob.size)));
        match read {
            Ok(draft) if draft.blob() == blob => Ok(draft),
            Ok(_) => Err(Problem::new(503, DAMAGED, "its bytes do not match their SHA-256")),
            Err(problem) if problem.code == "UPSTREAM_UNAVAILABLE" => bucket.noting(Err(problem)),
            Err(problem) => Err(problem),
        }
    }
}

impl Held {
    /// An expired copy that has just come from the bucket, and that the upstream has not been asked about.
    pub(super) fn awaits_revalidation(&self) -> bool {
        self.outcome == Outcome::Stale && self.cause.is_none()
    }
}
