//! Ways to answer without a download: bytes that are already held under another key, and the upstream's HEAD.

use super::download::STREAM_FROM;
use super::fetch::Fetch;
use super::{Held, Visit};
use crate::activity::Outcome;
use crate::database::Sql;
use crate::digest::Checksum;
use crate::ecosystems::Resource;
use crate::http::{Body, Headers};
use crate::problem::Result;
use crate::store::{Class, Entry};
use crate::upstream::{Call, Response, Target, Upstream};

impl Visit {
    /// Gives a resource the bytes that its checksum names, if they are held: a tag's manifest under its digest, say.
    pub(super) fn adopt_twin(&self, resource: &Resource) -> Result<Option<Entry>> {
        let Some(twin) = self.twin(resource, resource.checksum.as_ref())? else { return Ok(None) };
        let (key, version, checksum) = (resource.key.clone(), resource.version.clone(), resource.checksum.clone());
        self.engine.store.put(Entry { id: 0, key, class: resource.class, version, checksum, ..twin }, None).map(Some)
    }

    /// Only within one package, so that a refused package cannot be read through the name of an allowed one.
    fn twin(&self, resource: &Resource, checksum: Option<&Checksum>) -> Result<Option<Entry>> {
        let Some(digest) = checksum.and_then(Checksum::digest) else { return Ok(None) };
        // The `+` keeps SQLite on the index of packages.
        let filter = "ecosystem = ? AND package = ? AND +repository = ? AND digest = ?";
        let (store, query) = (&self.engine.store, format!("SELECT {} FROM entries WHERE {filter}", Entry::COLUMNS));
        let values = (self.repository.ecosystem.about().name, &resource.package, &self.repository.name, digest);
        let twin = store.catalogue.read(|sql| sql.row(&query, values, Entry::from_row))?;
        let twin = twin.filter(|twin| self.admits(&resource.package, &twin.upstream));
        Ok(twin.filter(|twin| twin.blob.is_some_and(|blob| matches!(store.blobs.read(blob), Ok(Some(_))))))
    }

    /// Answers a client's HEAD for a large file that is not held. `None` leaves the request to the usual course.
    pub(super) fn head_alone(&self, resource: &Resource) -> Option<(Headers, Body)> {
        let is_held = || !matches!(self.engine.store.entry(&self.repository.name, &resource.key), Ok(None));
        if !resource.is_probed || resource.class != Class::Immutable || is_held() {
            return None;
        }
        if matches!(self.twin(resource, resource.checksum.as_ref()), Ok(Some(_))) {
            return None;
        }
        let from = if self.repository.has_parent() { &self.locate_at_parent(resource).ok()? } else { resource };
        let response = self.head(self.mirrors(&resource.package).ok()?[0], from.from.first()?, resource).ok()?;
        let length = response.length().filter(|length| response.status == 200 && *length >= STREAM_FROM)?;
        Some((self.passed_on(resource, &response.headers), Body::unsent(length)))
    }

    fn head(&self, upstream: &Upstream, target: &Target, resource: &Resource) -> Result<Response> {
        let mut headers = Headers::default().with("Accept", resource.accept).with("Accept-Encoding", "identity");
        self.chain.sign(&mut headers);
        upstream.call(Call { method: "HEAD", ..Call::get(target, &headers) })
    }
}

impl Fetch {
    /// Asks by HEAD which bytes a resource has now. `None` when they are not held, and must be fetched.
    pub(super) fn probe(
        &self,
        upstream: &Upstream,
        target: &Target,
        resource: &Resource,
        copy: Option<&Entry>,
    ) -> Result<Option<Held>> {
        if !resource.is_probed || resource.checksum.is_some() {
            return Ok(None);
        }
        let response = self.visit.head(upstream, target, resource)?;
        let checksum = self.visit.repository.ecosystem.promised_checksum(resource, &response.headers);
        let twin = self.visit.twin(resource, checksum.as_ref().filter(|_| response.status == 200))?;
        let Some(twin) = twin else { return Ok(None) };
        let headers = self.kept(&response.headers);
        if let Some(copy) = copy.filter(|copy| copy.blob == twin.blob && copy.headers == headers) {
            return self.confirm(copy.clone()).map(Some);
        }
        // Not every server states the type on a HEAD.
        let headers = if headers.get("Content-Type").is_some() { headers } else { twin.headers };
        let entry = Entry { blob: twin.blob, checksum, headers, ..self.entry_for(resource, upstream.name()) };
        let entry = self.visit.engine.store.put(entry, None)?;
        Ok(Some(Held { entry, outcome: Outcome::Revalidated, cause: None, body: None }))
    }
}
