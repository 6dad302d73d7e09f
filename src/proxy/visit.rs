//! One client's business with one repository: gets resources from the store or the upstream, and remembers what the
//! answer rests on.

use super::chain::{Chain, is_refusal};
use super::fill::{Arrival, Transfer};
use super::freshness::{Freshness, freshness};
use super::gate::Sieve;
use super::{Engine, Repository};
use crate::activity::{Client, Outcome};
use crate::clock::{self, NEVER, Time};
use crate::ecosystems::{Ask, Document, Place, Release, Resource, Route, Sources};
use crate::http::{Body, CleanPath};
use crate::problem::{IfFound, Problem, Result};
use crate::store::Entry;
use crate::sync::{Lock, Mark, in_parallel};
use crate::upstream::Target;
use std::sync::Arc;
use std::time::{Duration, Instant};
use url::Url;

/// How long a client with an expired copy to fall back on waits for the upstream; less if that is known to be failing.
const PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE_IN_AN_OUTAGE: Duration = Duration::from_millis(500);
const PREFETCHES: usize = 16;

pub struct Visit {
    pub(super) engine: Arc<Engine>,
    pub(super) repository: Arc<Repository>,
    /// The repository's URL for this client.
    pub(super) base: String,
    /// Every document that it reads is asked for again.
    pub(super) distrusts_copies: bool,
    pub(super) grounds: Lock<Grounds>,
    pub(super) chain: Chain,
    /// The ids of the entries that it has used, where someone wants to know.
    trail: Option<Arc<Lock<Vec<i64>>>>,
    /// For the audit log. `None` when the server itself asks.
    pub(super) client: Option<Client>,
    pub(super) sieve: Lock<Option<Sieve>>,
    /// The upstream that the package being worked on is reserved for.
    pub(super) private_source: Lock<Option<String>>,
    /// The last failure, its key, and whether it was slow to come. One answer may need hundreds of dates, so it asks for
    /// nothing twice, and waits out an outage only once.
    failure: Lock<Option<(Problem, String, bool)>>,
}

/// An answer holds while all its marks are current, and no longer than `valid_until`.
pub(super) struct Grounds {
    pub marks: Vec<Mark>,
    pub valid_until: Time,
}

/// An entry, and how it was come by.
#[derive(Clone)]
pub struct Held {
    pub entry: Entry,
    pub outcome: Outcome,
    /// Why a stale copy had to do.
    pub cause: Option<Problem>,
    /// The content, where it is open already.
    pub(super) body: Option<Body>,
}

impl Held {
    /// Whether it is a copy that the upstream has not confirmed just now.
    pub(super) fn may_be_outdated(&self) -> bool {
        !matches!(self.outcome, Outcome::Miss | Outcome::Revalidated) && self.entry.blob.is_some()
    }
}

pub(super) enum Obtained {
    Held(Box<Held>),
    Arriving(Arc<Transfer>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// A fresh copy, or the first bytes of one.
    Stream,
    /// A fresh copy, complete.
    Whole,
    /// The upstream's present word, or its failure.
    Refresh,
}

impl Visit {
    pub fn new(engine: &Arc<Engine>, repository: &Arc<Repository>, base: String) -> Self {
        let grounds = Lock::new(Grounds { marks: Vec::new(), valid_until: NEVER });
        Self {
            engine: engine.clone(),
            repository: repository.clone(),
            base,
            distrusts_copies: false,
            chain: Chain::default(),
            trail: None,
            grounds,
            client: None,
            sieve: Lock::default(),
            private_source: Lock::default(),
            failure: Lock::default(),
        }
    }

    pub fn leaving_a_trail(self) -> Self {
        Self { trail: Some(Arc::default()), ..self }
    }

    /// The entries that a server must hold to give the same answers offline, its companions' included.
    pub fn trail(&self) -> Vec<i64> {
        self.trail.as_ref().map(|trail| trail.lock().clone()).unwrap_or_default()
    }

    /// What a client's path and query, below the repository's URL, come to.
    pub fn resource_at(&self, target: &str) -> Result<Option<Resource>> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let ask = Ask {
            place: self.place(),
            base: &self.base,
            path: &CleanPath::parse(path)?,
            query,
            accept: "*/*",
            needs_token: false,
        };
        match self.repository.ecosystem.describe(&ask) {
            Some(Route::Cached(resource)) => self.settle(resource).map(Some),
            Some(Route::Local(_) | Route::Forward(_) | Route::ForwardLocated(_)) => Ok(None),
            None => Err(Problem::not_found(format_args!("{} has nothing at {path}", self.repository.name))),
        }
    }

    /// What installing a package also needs from this repository's companions: each of them, with its client paths.
    pub fn companion_paths(&self, package: &str, version: &str) -> Result<Vec<(Self, Vec<String>)>> {
        let (adapter, repositories) = (self.repository.ecosystem, self.engine.repositories());
        let is_companion = |other: &&Arc<Repository>| {
            other.ecosystem.about().name == adapter.about().name && adapter.is_companion(&other.place)
        };
        let paths_in = |companion| {
            let visit = Self { trail: self.trail.clone(), ..Self::new(&self.engine, companion, String::new()) };
            adapter.paths_for(package, Some(version), &visit).map(|paths| (visit, paths))
        };
        repositories.all().iter().filter(is_companion).map(paths_in).collect()
    }

    /// Brings a resource into the store, as a client's request would.
    pub fn fetch(&self, resource: &Resource) -> Result<Held> {
        self.open(resource, self.hold(resource, Need::Whole)?).map(|(held, _)| held)
    }

    /// Asks the upstream about a resource, however fresh the copy.
    pub fn revalidate(&self, resource: &Resource) -> Result<Held> {
        self.hold(resource, Need::Refresh)
    }

    pub(super) fn rely_on(&self, mark: Mark) {
        self.grounds.lock().marks.push(mark);
    }

    pub(super) fn expire_at(&self, time: Time) {
        let mut grounds = self.grounds.lock();
        grounds.valid_until = grounds.valid_until.min(time);
    }

    /// The catalogue's entry, unless it came from an upstream that the package may not come from.
    pub(super) fn stored(&self, resource: &Resource) -> Result<Option<Entry>> {
        let entry = self.engine.store.entry(&self.repository.name, &resource.key)?;
        Ok(entry.filter(|entry| self.admits(&resource.package, &entry.upstream)))
    }

    pub(super) fn freshness(&self, entry: &Entry, resource: &Resource) -> Freshness {
        freshness(entry, resource, self.engine.config.get().cache.ttl_index.0, clock::now())
    }

    pub(super) fn obtain(&self, resource: &Resource, need: Need) -> Result<Obtained> {
        let config = self.engine.config.get();
        self.rely_on(self.engine.store.mark(&self.repository.name, &resource.key));
        resource
            .tied_to
            .iter()
            .for_each(|index| self.rely_on(self.engine.store.mark(&self.repository.name, &index.key)));
        let mut copy = self.stored(resource)?;
        let judge = |entry: &Entry| self.freshness(entry, resource);
        if copy.as_ref().is_none_or(|entry| entry.blob.is_none() || judge(entry) == Freshness::Superseded) {
            copy = self.adopt_twin(resource)?.or(copy);
        }
        let held = match copy.clone().filter(|entry| judge(entry) != Freshness::Superseded) {
            Some(entry) if config.server.offline || (need != Need::Refresh && judge(&entry) != Freshness::Expired) => {
                Held { entry, outcome: Outcome::Hit, cause: None, body: None }
            }
            _ if config.server.offline => return Err(self.offline_miss(resource)),
            fallback => match self.ask_upstream(resource, need, copy, fallback)? {
                Obtained::Held(held) if held.awaits_revalidation() => return self.obtain(resource, need),
                Obtained::Held(held) => *held,
                arriving => return Ok(arriving),
            },
        };
        self.trail.iter().for_each(|trail| trail.lock().push(held.entry.id));
        self.expire_at(match judge(&held.entry) {
            _ if config.server.offline => NEVER,
            Freshness::Until(time) => time,
            _ => clock::now(),
        });
        Ok(Obtained::Held(held.into()))
    }

    fn ask_upstream(
        &self,
        resource: &Resource,
        need: Need,
        copy: Option<Entry>,
        fallback: Option<Entry>,
    ) -> Result<Obtained> {
        let is_outage = self.repository.upstreams.iter().all(|upstream| !upstream.health().is_healthy());
        let fill = match self.failure.lock().clone().filter(|_| self.client.is_some()) {
            Some((problem, key, was_slow)) if key == resource.key || (was_slow && is_outage) => Err(problem),
            _ => self.engine.fill(&self.repository, resource, copy, &self.chain),
        };
        let Some(entry) = fallback.filter(|_| need != Need::Refresh) else {
            let started = Instant::now();
            return Ok(match fill?.wait(need == Need::Stream && !self.is_suspect(resource)) {
                Arrival::Begun(transfer) => Obtained::Arriving(transfer),
                Arrival::Done(Err(problem)) if problem.status == 503 => {
                    *self.failure.lock() = Some((problem.clone(), resource.key.clone(), started.elapsed() > PATIENCE));
                    return Err(problem);
                }
                Arrival::Done(result) => Obtained::Held(result?.into()),
            });
        };
        let answer = fill.and_then(|fill| fill.wait_at_most(if is_outage { PATIENCE_IN_AN_OUTAGE } else { PATIENCE }));
        if let Some(refusal) = answer.as_ref().err().filter(|problem| is_refusal(problem)) {
            return Err(refusal.clone());
        }
        let stale = |cause| Held { entry, outcome: Outcome::Stale, cause: Some(cause), body: None };
        Ok(Obtained::Held(answer.unwrap_or_else(stale).into()))
    }

    pub(super) fn hold(&self, resource: &Resource, need: Need) -> Result<Held> {
        match self.obtain(resource, if self.distrusts_copies { Need::Refresh } else { need })? {
            Obtained::Held(held) => Ok(*held),
            Obtained::Arriving(_) => unreachable!("only a stream is given before it is whole"),
        }
    }

    /// An entry's content. One that is gone or damaged is fetched again.
    pub(super) fn open(&self, resource: &Resource, held: Held) -> Result<(Held, Body)> {
        let content = |held: &Held| -> Result<Option<Body>> {
            let blob = held.entry.blob.ok_or_else(|| self.absent(resource))?;
            Ok(if held.body.is_some() { held.body.clone() } else { self.engine.store.blobs.read(blob)? })
        };
        if let Some(body) = content(&held)? {
            return Ok((held, body));
        }
        let held = self.hold(resource, Need::Refresh)?;
        let body = content(&held)?.ok_or_else(|| self.offline_miss(resource))?;
        Ok((held, body))
    }

    pub(super) fn absent(&self, resource: &Resource) -> Problem {
        Problem::not_found(format_args!("{} is not in {}", resource.label(), self.repository.name))
    }

    pub(super) fn document(&self, entry: &Entry, body: Body) -> Document {
        let upstream = self.repository.upstreams.iter().find(|upstream| upstream.name() == entry.upstream);
        // An imported entry has no upstream here, and its links are not followed.
        let root = upstream.map_or_else(
            || Url::parse("http://upstream.invalid/").expect("it is a URL"),
            |upstream| upstream.root.clone(),
        );
        let url = Target::parse(&entry.source).url(&root).unwrap_or_else(|| root.clone());
        Document { body, headers: entry.headers.clone(), url, root }
    }

    fn read_as(&self, resource: &Resource, need: Need) -> Result<Document> {
        if let Some(private) = self.private_visit(resource) {
            return private.read_as(resource, need);
        }
        let (held, body) = self.open(resource, self.hold(resource, need)?)?;
        Ok(self.document(&held.entry, body))
    }
}

impl Sources for Visit {
    fn place(&self) -> &Place {
        &self.repository.place
    }

    fn read(&self, resource: &Resource) -> Result<Document> {
        self.read_as(resource, Need::Whole)
    }

    fn refresh(&self, resource: &Resource) -> Result<Document> {
        self.read_as(resource, Need::Refresh)
    }

    fn prefetch(&self, resources: Vec<Resource>) {
        in_parallel(PREFETCHES, resources, |resource| drop(self.hold(&resource, Need::Whole)));
    }

    fn listing(&self, file: &Resource) -> Result<Option<Release>> {
        let known = || {
            let fact = self.engine.store.fact(&self.repository.name, &file.package, &file.key)?;
            Ok(fact.filter(|fact| self.admits(&file.package, &fact.upstream)).map(|fact| fact.release))
        };
        let Some(index) = &file.listed_in else { return known() };
        if !self.distrusts_copies
            && let Some(release) = known()?
        {
            return Ok(Some(release));
        }
        let Some(held) = self.hold(index, Need::Whole).if_found()? else { return Ok(None) };
        let consult = |held: Held| {
            if index.is_vast && held.entry.blob.is_some() {
                self.look_up(file, index, held)?;
            }
            known()
        };
        let may_be_outdated = held.may_be_outdated();
        let listed = consult(held)?;
        if listed.is_some() || !may_be_outdated {
            return Ok(listed);
        }
        match self.hold(index, Need::Refresh) {
            Err(_) if file.may_be_unlisted => Ok(None),
            held => consult(held?),
        }
    }
}
