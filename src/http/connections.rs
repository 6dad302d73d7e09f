//! What is known of each client connection, and the means to close one, which tiny_http does not offer.

use super::Request;
use crate::sync::Lock;
use crate::sys::{self, AcceptedSocket, Descriptor, Ending};
use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::Instant;

/// How many requests may wait behind the one being answered. apt sends ten at a time.
const MAX_PIPELINED: usize = 256;
/// New descriptors take the lowest free number, so none lies beyond a gap this long.
const DESCRIPTOR_GAP: i32 = 64;
const USUAL_HEAD: u64 = 1024;

pub(super) struct Connections {
    port: u16,
    highest_descriptor: AtomicI32,
    pub table: Lock<HashMap<SocketAddr, Connection>>,
}

pub(super) struct Connection {
    pub opened: Instant,
    /// When the current `stage` began.
    pub since: Instant,
    pub stage: Stage,
    /// Bytes of requests parsed since the watch last looked.
    pub parsed: u64,
    /// What the kernel had received when the watch last looked, and how much of it no request accounts for.
    pub received: u64,
    pub unexplained: u64,
    /// The largest reply that can be written without a wait.
    pub send_room: u64,
    waiting: VecDeque<Request>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Idle,
    /// Answering a request whose body may take up to this many bytes.
    Answering {
        body: u64,
    },
}

pub(super) enum Turn {
    Now { request: Request, send_room: u64 },
    Later,
    Flood(Request),
}

impl Connection {
    pub fn new(now: Instant) -> Self {
        Self {
            opened: now,
            since: now,
            stage: Stage::Idle,
            parsed: 0,
            received: 0,
            unexplained: 0,
            send_room: super::SMALL_BODY + USUAL_HEAD,
            waiting: VecDeque::new(),
        }
    }

    fn begin(&mut self, request: &Request) {
        let body = request.body_size().unwrap_or(u64::MAX).min(super::request::MAX_BODY);
        (self.stage, self.since) = (Stage::Answering { body }, Instant::now());
    }
}

impl Connections {
    pub fn new(port: u16) -> Self {
        Self { port, highest_descriptor: 0.into(), table: Lock::default() }
    }

    /// A connection has one request in progress at a time, so that pipelining cannot take many threads.
    pub fn admit(&self, request: Request) -> Turn {
        let mut table = self.table.lock();
        let connection = table.entry(request.peer()).or_insert_with(|| Connection::new(Instant::now()));
        connection.parsed += request.head_size();
        if connection.stage == Stage::Idle {
            connection.begin(&request);
            Turn::Now { request, send_room: connection.send_room }
        } else if connection.waiting.len() < MAX_PIPELINED {
            connection.waiting.push_back(request);
            Turn::Later
        } else {
            Turn::Flood(request)
        }
    }

    /// Ends the request in progress and gives the one that waits behind it.
    pub fn next(&self, peer: SocketAddr) -> Option<Request> {
        let mut table = self.table.lock();
        let connection = table.get_mut(&peer)?;
        if let Stage::Answering { body } = connection.stage {
            connection.parsed += body;
        }
        let next = connection.waiting.pop_front();
        match &next {
            Some(request) => connection.begin(request),
            None => (connection.stage, connection.since) = (Stage::Idle, Instant::now()),
        }
        next
    }

    /// The sockets that clients hold open, found among the process's own descriptors.
    pub fn sockets(&self) -> HashMap<SocketAddr, AcceptedSocket> {
        let mut sockets = HashMap::new();
        let (known, mut highest, mut descriptor) = (self.highest_descriptor.load(Relaxed), 0, 0);
        while descriptor <= known.max(highest) + DESCRIPTOR_GAP {
            match sys::inspect(descriptor, self.port) {
                Descriptor::Closed => {}
                Descriptor::Other => highest = descriptor,
                Descriptor::Accepted(socket) => {
                    highest = descriptor;
                    sockets.insert(socket.peer, socket);
                }
            }
            descriptor += 1;
        }
        // Forgotten slowly, since a burst can leave a live descriptor above a long gap.
        self.highest_descriptor.store(highest.max(known - known / 64 - 1), Relaxed);
        sockets
    }

    pub fn end(&self, peer: SocketAddr, ending: Ending) {
        // tiny_http holds each socket twice, and may close one of the two at any moment: look again if it did.
        for _ in 0..2 {
            if self.sockets().get(&peer).is_none_or(|socket| socket.end(ending)) {
                return;
            }
        }
    }
}
