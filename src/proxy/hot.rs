//! Replies remembered in memory, so that a repeated hit needs no routing, policy, SQL or parsing.
//!
//! A reply knows what it rests on and checks that at each use, so nothing has to find it in order to forget it.

use super::visit::Grounds;
use crate::activity::Subject;
use crate::clock::Time;
use crate::http::{Body, Headers, SMALL_BODY};
use crate::store::{Blob, Blobs};
use crate::sync::{Budget, Lock, Mark, Share};
use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

/// The memory for each of the two generations of replies, bodies apart.
const GENERATION_BYTES: usize = 6 << 20;
/// What a reply takes besides its text.
const REPLY_OVERHEAD: usize = 480;
/// Bodies up to each size are kept while its memory lasts. Any other is read from its file, which costs a few
/// microseconds. Small ones gain the most for their bytes, so larger ones cannot crowd them out.
static BODY_MEMORY: [(u64, Budget); 2] = [(SMALL_BODY, Budget::new(6 << 20)), (256 * 1024, Budget::new(2 << 20))];

pub(super) struct HotReply {
    pub headers: Headers,
    pub subject: Arc<Subject>,
    blob: Blob,
    in_memory: Option<(Body, Share<'static>)>,
    made_at: Time,
    grounds: Grounds,
}

impl HotReply {
    pub fn new(
        headers: Headers,
        subject: Arc<Subject>,
        (blob, body): (Blob, &Body),
        grounds: Grounds,
        now: Time,
    ) -> Self {
        let load = |share| {
            let mut bytes = Vec::with_capacity(blob.size as usize);
            body.reader().read_to_end(&mut bytes).ok().map(|_| (Body::from(bytes), share))
        };
        let memory = BODY_MEMORY.iter().find(|(largest, _)| blob.size <= *largest);
        let in_memory = memory.and_then(|(_, budget)| budget.try_take(blob.size)).and_then(load);
        Self { headers, subject, blob, in_memory, made_at: now, grounds }
    }

    pub fn holds_at(&self, now: Time) -> bool {
        (self.made_at..self.grounds.valid_until).contains(&now) && self.grounds.marks.iter().all(Mark::is_current)
    }

    pub fn body(&self, blobs: &Blobs) -> Option<Body> {
        self.in_memory.as_ref().map(|(body, _)| body.clone()).or_else(|| blobs.read_at_once(self.blob))
    }
}

/// When the young generation is full it becomes the old one. What is used meanwhile moves back to the young.
#[derive(Default)]
pub(super) struct Hot(Lock<Generations>);

#[derive(Default)]
struct Generations {
    young: HashMap<String, Arc<HotReply>>,
    young_bytes: usize,
    old: HashMap<String, Arc<HotReply>>,
}

impl Hot {
    pub fn get(&self, key: &str) -> Option<Arc<HotReply>> {
        let mut generations = self.0.lock();
        if let Some(reply) = generations.young.get(key) {
            return Some(reply.clone());
        }
        let (key, reply) = generations.old.remove_entry(key)?;
        generations.insert(key, reply.clone());
        Some(reply)
    }

    pub fn insert(&self, key: String, reply: HotReply) {
        self.0.lock().insert(key, reply.into());
    }

    pub fn clear(&self) {
        *self.0.lock() = Generations::default();
    }
}

impl Generations {
    fn insert(&mut self, key: String, reply: Arc<HotReply>) {
        let bytes = key.len() + reply.headers.as_str().len() + reply.subject.key.len() + REPLY_OVERHEAD;
        if self.young_bytes + bytes > GENERATION_BYTES {
            (self.old, self.young_bytes) = (std::mem::take(&mut self.young), 0);
        }
        if self.young.insert(key, reply).is_none() {
            self.young_bytes += bytes;
        }
    }
}
