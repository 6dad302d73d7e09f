//! One fetch, many followers. A fill runs on its own thread, so it outlives the client that started it.

use super::chain::Chain;
use super::fetch::Fetch;
use super::{Engine, Held, Repository};
use crate::activity::Outcome;
use crate::digest::Checksum;
use crate::ecosystems::Resource;
use crate::http::{Growing, Headers};
use crate::problem::{Problem, Result, contain};
use crate::store::Entry;
use crate::sync::{Budget, Lock};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Requests that may wait on upstreams at once: half of the workers, so that the rest are there for hits.
static WAITING: Budget = Budget::new(2048);

pub(super) struct Fill {
    started: Instant,
    progress: Lock<Progress>,
}

#[derive(Default)]
struct Progress {
    transfer: Option<Arc<Transfer>>,
    result: Option<Result<Held>>,
}

#[expect(clippy::large_enum_variant, reason = "it is matched as soon as it is returned")]
pub(super) enum Arrival {
    Begun(Arc<Transfer>),
    Done(Result<Held>),
}

impl Engine {
    /// Joins the fill of a resource, or starts it. `copy` is the entry that the caller found wanting.
    pub(super) fn fill(
        self: &Arc<Self>,
        repository: &Arc<Repository>,
        resource: &Resource,
        copy: Option<Entry>,
        chain: &Chain,
    ) -> Result<Arc<Fill>> {
        let name = (repository.name.clone(), chain.fill_name(repository, &resource.key));
        let mut fills = self.fills.lock();
        if let Some(running) = fills.get(&name) {
            return Ok(running.clone());
        }
        let fill = Arc::new(Fill { started: Instant::now(), progress: Lock::default() });
        let mut fetch = Fetch::new(self, repository, fill.clone());
        fetch.visit.chain = chain.clone();
        let (engine, own_fill, own_name, resource) = (self.clone(), fill.clone(), name.clone(), resource.clone());
        let work = move |fetch: Fetch| {
            let result = contain(|| fetch.run(resource, copy)).and_then(|result| result);
            // Removed first, so that nobody who comes after a failure is handed that failure.
            engine.fills.lock().remove(&own_name);
            own_fill.end_transfer(result.as_ref().map(drop));
            own_fill.progress.update(|progress| progress.result = Some(result));
        };
        self.fetchers.run(fetch, work).map_err(|_| Problem::busy())?;
        fills.insert(name, fill.clone());
        Ok(fill)
    }
}

impl Fill {
    pub fn wait(&self, will_stream: bool) -> Arrival {
        let Some(_place) = WAITING.try_take(1) else { return Arrival::Done(Err(Problem::busy())) };
        // Once a transfer is verified it is about to be an entry, and a newcomer may as well have that.
        let is_late = self.progress.lock().transfer.as_ref().is_some_and(|transfer| transfer.is_verified());
        let will_stream = will_stream && !is_late;
        let progress = self
            .progress
            .wait_until(|progress| progress.result.is_some() || (will_stream && progress.transfer.is_some()));
        match (&progress.result, &progress.transfer) {
            (Some(Ok(held)), _) if is_late => Arrival::Done(Ok(Held { outcome: Outcome::Hit, ..held.clone() })),
            (Some(result), _) => Arrival::Done(result.clone()),
            (None, transfer) => Arrival::Begun(transfer.clone().expect("the wait ends with a result or a transfer")),
        }
    }

    /// Waits until the fill is `patience` old. The fill goes on either way.
    pub fn wait_at_most(&self, patience: Duration) -> Result<Held> {
        let progress = self
            .progress
            .wait_at_most(patience.saturating_sub(self.started.elapsed()), |progress| progress.result.is_some());
        progress.result.clone().unwrap_or_else(|| Err(Problem::unavailable("the upstream is slow to answer")))
    }

    pub fn begin_transfer(&self, transfer: Arc<Transfer>) {
        self.progress.update(|progress| progress.transfer = Some(transfer));
    }

    /// Lets the followers of the current transfer finish, or cuts them off.
    pub fn end_transfer(&self, outcome: Result<(), &Problem>) {
        let mut progress = self.progress.lock();
        let transfer = if outcome.is_ok() { progress.transfer.clone() } else { progress.transfer.take() };
        if let Some(transfer) = transfer {
            transfer.state.update(|state| state.end = state.end.take().or(Some(outcome.map_err(Problem::to_string))));
        }
    }
}

/// One upstream's reply on its way into a draft, which followers read as it grows.
pub(super) struct Transfer {
    pub length: Option<u64>,
    pub checksum: Option<Checksum>,
    pub headers: Headers,
    pub upstream: String,
    pub outcome: Outcome,
    file: Arc<File>,
    state: Lock<TransferState>,
}

#[derive(Default)]
struct TransferState {
    written: u64,
    end: Option<Result<(), String>>,
}

impl Transfer {
    pub fn new(file: Arc<File>, length: Option<u64>, entry: &Entry, outcome: Outcome) -> Arc<Self> {
        let (checksum, headers, upstream) = (entry.checksum.clone(), entry.headers.clone(), entry.upstream.clone());
        Arc::new(Self { length, checksum, headers, upstream, outcome, file, state: Lock::default() })
    }

    pub fn advance(&self, written: u64) {
        self.state.update(|state| state.written = written);
    }

    fn is_verified(&self) -> bool {
        self.state.lock().end == Some(Ok(()))
    }
}

impl Growing for Transfer {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let state = self.state.wait_until(|state| state.written > offset || state.end.is_some());
        if let Some(Err(cause)) = &state.end {
            return Err(io::Error::other(cause.clone()));
        }
        let ready = state.written.saturating_sub(offset).min(buffer.len() as u64) as usize;
        drop(state);
        self.file.read_at(&mut buffer[..ready], offset)
    }

    fn confirm(&self) -> io::Result<()> {
        self.state.wait_until(|state| state.end.is_some()).end.clone().unwrap_or(Ok(())).map_err(io::Error::other)
    }
}
