//! The engine: one request's life, for every ecosystem. `serve.rs` tells that life from start to end.

mod chain;
mod dating;
mod download;
mod fetch;
mod fill;
mod forms;
mod forward;
mod freshness;
mod gate;
mod hot;
mod offline;
mod private;
mod probe;
mod relayed;
mod repositories;
mod reserved;
mod serve;
mod shared;
mod tamper;
mod vast;
mod visit;

pub use dating::Reach;
pub use repositories::{Repositories, Repository};
pub use serve::Asker;
pub use visit::{Held, Visit};

use crate::activity::Activity;
use crate::config::{Config, UpstreamConfig};
use crate::digest::Digest;
use crate::policy::Policy;
use crate::problem::{Problem, Result};
use crate::store::{Layout, Store};
use crate::sync::{Budget, Current, Epoch, Lock, Pool};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

const MAX_FETCHES: usize = 512;
/// The memory that parsing may take at once, and as much again for rendering.
const DOCUMENT_MEMORY: u64 = 16 << 20;

pub struct Engine {
    config: Arc<Current<Config>>,
    store: Arc<Store>,
    activity: Arc<Activity>,
    policy: Arc<Policy>,
    repositories: Current<Repositories>,
    routing: Epoch,
    /// Why nothing may be served, while that is so.
    halt: Lock<Option<Problem>>,
    hot: hot::Hot,
    /// Fetches in progress, by repository and key.
    fills: Lock<HashMap<(String, String), Arc<fill::Fill>>>,
    fetchers: Arc<Pool>,
    /// Forms being rendered, by variant.
    renders: Lock<HashSet<Digest>>,
    /// Two budgets, because a render may wait for a scan.
    scan_memory: Budget,
    render_memory: Budget,
}

impl Engine {
    pub fn new(
        config: Arc<Current<Config>>,
        store: Arc<Store>,
        activity: Arc<Activity>,
        policy: Arc<Policy>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config,
            store,
            activity,
            policy,
            repositories: Current::default(),
            routing: Epoch::default(),
            halt: Lock::default(),
            hot: hot::Hot::default(),
            fills: Lock::default(),
            fetchers: Pool::new("fetch", MAX_FETCHES),
            renders: Lock::default(),
            scan_memory: Budget::new(DOCUMENT_MEMORY),
            render_memory: Budget::new(DOCUMENT_MEMORY),
        })
    }

    pub fn repositories(&self) -> Arc<Repositories> {
        self.repositories.get()
    }

    /// Applies at once. Upstreams that are unchanged keep their health and connections.
    pub fn set_upstreams(&self, upstreams: Vec<UpstreamConfig>, imported: &[Layout]) {
        self.repositories.set(Repositories::new(upstreams, imported, &self.repositories()));
        self.forget_replies();
    }

    pub fn is_fetching_for(&self, repository: &str) -> bool {
        self.fills.lock().keys().any(|(name, _)| name == repository)
    }

    pub fn set_halt(&self, reason: Option<Problem>) {
        let is_halted = reason.is_some();
        if std::mem::replace(&mut *self.halt.lock(), reason).is_some() != is_halted {
            self.forget_replies();
        }
    }

    pub fn check_halt(&self) -> Result<()> {
        self.halt.lock().clone().map_or(Ok(()), Err)
    }

    /// Drops what is remembered in memory, after a change of settings or to give the memory back.
    pub fn forget_replies(&self) {
        self.routing.advance();
        self.hot.clear();
    }

    /// Waits for the fetches in progress, until `deadline`.
    pub fn drain(&self, deadline: Instant) {
        self.fetchers.drain(deadline);
    }
}

/// What working through a document of this size is expected to take.
fn memory_for(document_size: u64) -> u64 {
    (1 << 20) + document_size / 12
}
