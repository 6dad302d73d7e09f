//! The work of a fill: find the resource, ask each mirror in turn, check what comes, and only then keep it.

use super::chain::{self, is_refusal};
use super::download::{LARGE, cannot_store};
use super::fill::Fill;
use super::freshness::Freshness;
use super::{Engine, Held, Repository, Visit, memory_for};
use crate::activity::Outcome;
use crate::clock;
use crate::ecosystems::{Release, Resource, Sources};
use crate::http::{Body, Headers};
use crate::problem::{Context, Problem, Result};
use crate::store::{Class, Entry, IMPORTED};
use crate::sync::pipeline;
use crate::upstream::{Call, Response, Target, Upstream};
use std::io::{self, Read};
use std::sync::Arc;

const FACTS_PER_TRANSACTION: usize = 1024;
const KEPT_HEADERS: [&str; 3] = ["Content-Type", "ETag", "Last-Modified"];

pub(super) struct Fetch {
    pub visit: Visit,
    pub fill: Arc<Fill>,
    /// What the followers of a transfer are told.
    pub outcome: Outcome,
}

impl Fetch {
    pub fn new(engine: &Arc<Engine>, repository: &Arc<Repository>, fill: Arc<Fill>) -> Self {
        Self { visit: Visit::new(engine, repository, String::new()), fill, outcome: Outcome::Miss }
    }

    /// `seen` is the entry that the first client found wanting.
    pub fn run(mut self, resource: Resource, seen: Option<Entry>) -> Result<Held> {
        let store = self.visit.engine.store.clone();
        self.visit.confine_to_source_of(&resource.package);
        let current = self.visit.stored(&resource)?;
        let state = |entry: &Option<Entry>| entry.as_ref().map(|entry| (entry.blob, entry.checked_at));
        // Another fill may have ended between that client's look and the start of this one.
        if state(&current) != state(&seen)
            && let Some(entry) = current.clone()
            && matches!(self.visit.freshness(&entry, &resource), Freshness::Until(_))
        {
            return Ok(Held { entry, outcome: Outcome::Miss, cause: None, body: None });
        }
        let is_intact = |entry: &Entry| entry.blob.is_some_and(|blob| matches!(store.blobs.read(blob), Ok(Some(_))));
        let absence = current.clone().filter(|entry| entry.blob.is_none());
        let copy =
            current.filter(|entry| self.visit.freshness(entry, &resource) != Freshness::Superseded).filter(is_intact);
        if let Some(held) = self.take_from_bucket(&resource, copy.as_ref().or(absence.as_ref())) {
            return Ok(held);
        }

        let Some(located) = self.locate(&resource)? else {
            return self.keep_absence(&resource, "", Headers::default(), copy);
        };
        let first = self.ask_mirrors(&located, copy.as_ref());
        let is_settled = matches!(&first, Ok(Answer::Found(_))) || first.as_ref().is_err_and(is_refusal);
        let is_outage = matches!(&first, Err(problem) if problem.code == "UPSTREAM_UNAVAILABLE");
        if let Some(index) = located.tied_to.as_ref().filter(|_| !is_settled && !is_outage) {
            // The upstream has moved on, so the client's next attempt must start from a newer index.
            let _ = self.visit.refresh(index);
        }
        // The index's link may have expired, or belong to a mirror that is down.
        self.visit.distrusts_copies = true;
        let moved = match (!is_settled && resource.listed_in.is_some()).then(|| self.locate(&resource)) {
            // With no link to try, only the index could say that the file is absent.
            Some(Err(problem)) if located.from.is_empty() => return Err(problem),
            moved => moved.and_then(|moved| moved.ok()?),
        };
        match moved.filter(|moved| *moved != located).map_or(first, |moved| self.ask_mirrors(&moved, copy.as_ref()))? {
            Answer::Found(held) => Ok(*held),
            Answer::Absent { upstream, headers } => self.keep_absence(&resource, &upstream, headers, copy),
        }
    }

    /// `None` when the index that should list the file does not.
    fn locate(&self, resource: &Resource) -> Result<Option<Resource>> {
        if self.visit.repository.has_parent() {
            return self.visit.locate_at_parent(resource).map(Some);
        }
        let mut resource = resource.clone();
        let listing = if resource.listed_in.is_some() { self.visit.listing(&resource)? } else { None };
        if resource.listed_in.is_some() && listing.is_none() && !resource.may_be_unlisted {
            return Ok(None);
        }
        if let Some(release) = listing {
            // The usual path stays behind the link, since a mirror may list hosts that cannot be reached from here.
            let at_its_key = resource.from.is_empty().then(|| Target::Path(crate::http::encode_path(&resource.key)));
            let link = release.link.or(at_its_key).filter(|link| !resource.from.contains(link));
            resource.from.splice(..0, link);
            (resource.checksum, resource.size) =
                (release.checksum.or(resource.checksum), release.size.or(resource.size));
        }
        self.visit.repository.ecosystem.locate(resource, &self.visit).map(Some)
    }

    /// A failure moves on to the next mirror. A 404 does not.
    fn ask_mirrors(&self, resource: &Resource, copy: Option<&Entry>) -> Result<Answer> {
        let mut first_failure = None;
        for upstream in self.visit.mirrors(&resource.package)? {
            let (mut failure, mut headers) = (None, Headers::default());
            for target in &resource.from {
                match self.ask(upstream, target, resource, copy) {
                    Ok(Answer::Absent { headers: said, .. }) => headers = said,
                    Ok(found) => return Ok(found),
                    Err(problem) if is_refusal(&problem) => {
                        // Otherwise the next outage would bring the refused copy back.
                        copy.map(|copy| self.visit.engine.store.remove(&[copy.id])).transpose()?;
                        return Err(problem);
                    }
                    Err(problem) => {
                        self.fill.end_transfer(Err(&problem));
                        failure = failure.or(Some(problem));
                    }
                }
            }
            // A fallback may lag or hold only a part. Its 404 does not undo what a mirror before it has given.
            let mut before = self.visit.repository.upstream_names().take_while(|name| *name != upstream.name());
            let giver = copy.filter(|copy| resource.class == Class::Index && before.any(|name| name == copy.upstream));
            let doubt = |copy: &Entry| upstream.failure(format_args!("it lacks what {} gave", copy.upstream));
            let Some(failure) = failure.or_else(|| giver.map(doubt)) else {
                return Ok(Answer::Absent { upstream: upstream.name().into(), headers });
            };
            first_failure = first_failure.or(Some(failure));
        }
        Err(first_failure.expect("there is at least one mirror"))
            .context(format_args!("cannot fetch {}", resource.label()))
    }

    fn ask(&self, upstream: &Upstream, target: &Target, resource: &Resource, copy: Option<&Entry>) -> Result<Answer> {
        let found = |held: Held| Answer::Found(held.into());
        if let Some(held) = self.probe(upstream, target, resource, copy)? {
            return Ok(found(held));
        }
        let encoding = if resource.is_text { "gzip" } else { "identity" };
        let mut headers = Headers::default().with("Accept", resource.accept).with("Accept-Encoding", encoding);
        self.visit.chain.sign(&mut headers);
        // One mirror's validators mean nothing to another.
        let copy = copy.filter(|copy| copy.upstream == upstream.name() && copy.headers.get(IMPORTED).is_none());
        for (validator, condition) in [("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")] {
            copy.and_then(|copy| copy.headers.get(validator)).inspect(|value| headers.add(condition, value));
        }
        let response = upstream.call(Call::get(target, &headers))?;
        chain::reported(upstream, &response).map_or(Ok(()), Err)?;
        match (response.status, copy) {
            (200, _) => self.receive(upstream, response, resource, copy).map(found),
            (304, Some(copy)) => self.confirm(copy.clone()).map(found),
            (404 | 410, _) => {
                let _ = io::copy(&mut response.body.take(16 * 1024), &mut io::sink());
                let headers = response.headers.only(self.visit.repository.ecosystem.about().kept_headers);
                Ok(Answer::Absent { upstream: upstream.name().into(), headers })
            }
            _ => Err(self.visit.rejection(upstream, &response)),
        }
    }

    fn receive(
        &self,
        upstream: &Upstream,
        response: Response,
        resource: &Resource,
        copy: Option<&Entry>,
    ) -> Result<Held> {
        let (store, adapter) = (&self.visit.engine.store, self.visit.repository.ecosystem);
        let mut entry = self.entry_for(resource, upstream.name());
        entry.checksum = resource.checksum.clone().or_else(|| adapter.promised_checksum(resource, &response.headers));
        entry.headers = self.kept(&response.headers);
        if resource.class == Class::Index {
            let mut url = response.url.clone();
            url.set_query(None);
            entry.source = Target::of(url, &upstream.root).map(|target| target.to_string()).unwrap_or_default();
        }
        let blame = |problem: Problem| {
            if problem.status != 503 {
                return problem;
            }
            upstream.note_failure(&problem.message);
            let message = upstream.failure(&problem.message).to_string();
            problem.with_message(message)
        };
        let draft = self.download(response, resource, &entry).map_err(blame)?;
        let (blob, body) = (draft.blob(), draft.body());
        entry.blob = Some(blob);
        if let Some(copy) = copy.filter(|copy| copy.blob == entry.blob && copy.headers == entry.headers) {
            return self.confirm(copy.clone());
        }
        self.scan(resource, &entry, body.clone()).map_err(blame)?;
        self.visit.check_against_first_sight(resource, blob.digest, upstream.name())?;
        if blob.size >= LARGE {
            self.fill.end_transfer(Ok(()));
        }
        let entry = store.put(entry, Some(store.blobs.finish(draft).map_err(cannot_store)?))?;
        Ok(Held { entry, outcome: Outcome::Miss, cause: None, body: Some(body) })
    }

    /// Has the adapter check the document, and saves the facts in it.
    pub(super) fn scan(&self, resource: &Resource, entry: &Entry, body: Body) -> Result<()> {
        if resource.is_vast {
            return self.visit.repository.ecosystem.glance(resource, &self.visit.document(entry, body));
        }
        let engine = &self.visit.engine;
        let index_size = body.length().filter(|_| resource.class == Class::Index);
        let _memory = index_size.map(|size| engine.scan_memory.take(memory_for(size)));
        let read = |save: &mut dyn FnMut(Release) -> Result<()>| {
            let mut saved = Ok(());
            self.visit.repository.ecosystem.scan(resource, &self.visit.document(entry, body), &mut |release| {
                if saved.is_ok() {
                    saved = save(release);
                }
            })?;
            saved
        };
        pipeline(FACTS_PER_TRANSACTION, read, |releases| {
            engine.store.put_facts(&entry.repository, &entry.upstream, &releases, entry.checked_at)
        })
    }

    pub fn kept(&self, headers: &Headers) -> Headers {
        headers.only(&[&KEPT_HEADERS, self.visit.repository.ecosystem.about().kept_headers].concat())
    }

    pub fn confirm(&self, copy: Entry) -> Result<Held> {
        let entry = Entry { checked_at: clock::now(), ..copy };
        self.visit.engine.store.confirm(&entry)?;
        Ok(Held { entry, outcome: Outcome::Revalidated, cause: None, body: None })
    }

    /// A file that the upstream has dropped is still served. An index that it has dropped is gone.
    fn keep_absence(&self, resource: &Resource, upstream: &str, headers: Headers, copy: Option<Entry>) -> Result<Held> {
        match copy {
            Some(copy) if resource.class != Class::Index => self.confirm(copy),
            _ => {
                let entry =
                    self.visit.engine.store.put(Entry { headers, ..self.entry_for(resource, upstream) }, None)?;
                Ok(Held { entry, outcome: Outcome::Miss, cause: None, body: None })
            }
        }
    }

    pub fn entry_for(&self, resource: &Resource, upstream: &str) -> Entry {
        let now = clock::now();
        Entry {
            id: 0,
            repository: self.visit.repository.name.clone(),
            key: resource.key.clone(),
            class: resource.class,
            package: resource.package.clone(),
            version: resource.version.clone(),
            blob: None,
            checksum: None,
            headers: Headers::default(),
            source: String::new(),
            upstream: upstream.into(),
            fetched_at: now,
            checked_at: now,
        }
    }
}

enum Answer {
    Found(Box<Held>),
    Absent { upstream: String, headers: Headers },
}
