//! The listening socket, the front thread, and each request's way from there to its reply.

use super::connections::{Connections, Turn};
use super::sending::{LARGE_BUFFER, Sending};
use super::watch::Watch;
use super::{Handler, Reply, Request};
use crate::problem::{Problem, contain};
use crate::sync::{self, Pool};
use crate::sys::{self, Ending};
use socket2::{Domain, Socket, Type};
use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

const MAX_WORKERS: usize = 4096;
/// How long a client may take nothing of a reply; much less once workers run short.
const STALL_LIMIT: Duration = Duration::from_secs(120);
const STALL_LIMIT_WHEN_SHORT: Duration = Duration::from_secs(2);

pub struct Listener {
    pub(super) socket: Socket,
    pub address: SocketAddr,
}

/// A listener at work.
pub struct Serving {
    socket: Socket,
    handler: Arc<dyn Handler>,
    connections: Connections,
    workers: Arc<Pool>,
    draining: AtomicBool,
}

/// What is left to do for a request.
enum Work {
    Answer(Request),
    Send(Sending),
}

impl Listener {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        // Accepted sockets inherit these two. Without the first, Nagle's algorithm holds each small reply for 40 ms.
        socket.set_tcp_nodelay(true)?;
        socket.set_write_timeout(Some(Duration::from_millis(1)))?;
        socket.bind(&address.into())?;
        socket.listen(4096)?;
        let address = socket.local_addr()?.as_socket().unwrap_or(address);
        Ok(Self { socket, address })
    }

    pub fn serve(self, handler: Arc<dyn Handler>) -> io::Result<Arc<Serving>> {
        let watch = Watch::new(sys::raise_descriptor_limit());
        let serving = Arc::new(Serving {
            socket: self.socket,
            handler,
            connections: Connections::new(self.address.port()),
            workers: Pool::new("worker", MAX_WORKERS),
            draining: false.into(),
        });
        let watched = serving.clone();
        sync::repeat("watch", move || watch.step(&watched.connections, &watched.socket))?;
        serving.start_front(Duration::ZERO)?;
        Ok(serving)
    }
}

impl Serving {
    /// Stops accepting, and waits for the replies in progress until `deadline`.
    pub fn drain(&self, deadline: Instant) {
        self.draining.store(true, Relaxed);
        let _ = self.socket.shutdown(Shutdown::Read);
        self.workers.drain(deadline);
    }

    /// Closes every connection, after what has been written to it.
    pub(super) fn hang_up(&self) {
        for socket in self.connections.sockets().values() {
            socket.end(Ending::Close);
        }
    }

    fn start_front(self: &Arc<Self>, pause: Duration) -> io::Result<()> {
        let serving = self.clone();
        let front = move || {
            std::thread::sleep(pause);
            loop {
                let listener = serving.socket.try_clone().map(TcpListener::from);
                let start = |listener| sys::with_patient_threads(|| tiny_http::Server::from_listener(listener, None));
                match listener.ok().and_then(|listener| start(listener).ok()) {
                    Some(server) => return serving.take_requests(&server),
                    None => std::thread::sleep(Duration::from_millis(100)),
                }
            }
        };
        crate::sync::spawn("front", front)
    }

    fn take_requests(self: &Arc<Self>, server: &tiny_http::Server) {
        let buffer = &mut vec![0; LARGE_BUFFER];
        let error = loop {
            match server.recv() {
                Ok(request) => self.take(Request::new(request), buffer),
                Err(error) => break error,
            }
        };
        // One failed accept ends tiny_http's loop for good. A new server takes over, and this thread stays for the
        // connections that the old one has.
        let failed = Instant::now();
        if !self.draining.load(Relaxed) {
            log::warn!("cannot accept connections ({error}); trying again");
            while self.start_front(Duration::from_millis(250)).is_err() {
                std::thread::sleep(Duration::from_millis(250));
            }
        }
        let grace = Duration::from_secs(2);
        loop {
            match server.recv_timeout(grace) {
                Ok(Some(request)) => self.take(Request::new(request), buffer),
                _ if self.connections.table.lock().values().any(|known| known.opened < failed + grace) => {}
                _ => return,
            }
        }
    }

    /// Runs on the front thread, so nothing here may wait.
    fn take(self: &Arc<Self>, request: Request, buffer: &mut [u8]) {
        let peer = request.peer();
        let (request, send_room) = match self.connections.admit(request) {
            Turn::Now { request, send_room } => (request, send_room),
            Turn::Later => return,
            Turn::Flood(request) => {
                self.connections.end(peer, Ending::Reset);
                return drop(request.inner.into_writer());
            }
        };
        let is_plain = request.is_read() && !request.body_is_unread && request.check_size().is_ok();
        let reply = is_plain.then(|| contain(|| self.handler.at_once(&request)).unwrap_or_else(|bug| Some(bug.into())));
        let work = match reply.flatten() {
            None => Work::Answer(request),
            Some(reply) => {
                let closing = request.is_last() || self.draining.load(Relaxed);
                let mut sending = Sending::new(request, reply, closing);
                if sending.try_at_once(&mut buffer[..LARGE_BUFFER.min(send_room as usize)]) {
                    sending.close(Ok(()));
                    // Only this thread queues requests, so none waits.
                    return drop(self.connections.next(peer));
                }
                Work::Send(sending)
            }
        };
        let serving = self.clone();
        if let Err(work) = self.workers.run(work, move |work| serving.work_through(peer, work)) {
            self.turn_away(peer, work);
        }
    }

    /// Finishes one request, then those that the client has sent behind it.
    fn work_through(&self, peer: SocketAddr, work: Work) {
        let mut is_open = match work {
            Work::Answer(request) => self.answer(peer, request),
            Work::Send(sending) => self.send(peer, sending),
        };
        while let Some(request) = self.connections.next(peer) {
            if is_open {
                is_open = self.answer(peer, request);
            } else {
                drop(request.inner.into_writer());
            }
        }
    }

    /// False when the connection has been closed.
    fn answer(&self, peer: SocketAddr, mut request: Request) -> bool {
        let reply = request.check_size().and_then(|()| contain(|| self.handler.answer(&mut request)));
        // What is left of a body would be parsed as the next request.
        let is_out_of_step = request.body_is_unread && !request.discard_body();
        if is_out_of_step {
            // tiny_http reads the body to its end before it gives up the writer.
            self.connections.end(peer, Ending::StopReading);
        }
        let closing = is_out_of_step || request.is_last() || self.draining.load(Relaxed);
        let is_sent = self.send(peer, Sending::new(request, reply.unwrap_or_else(Reply::from), closing));
        if is_out_of_step {
            self.connections.end(peer, Ending::Reset);
        }
        is_sent && !is_out_of_step
    }

    fn send(&self, peer: SocketAddr, mut sending: Sending) -> bool {
        let patience = || if self.workers.busy() > MAX_WORKERS / 2 { STALL_LIMIT_WHEN_SHORT } else { STALL_LIMIT };
        let outcome =
            contain(|| sending.finish(&patience)).unwrap_or_else(|bug| Err(io::Error::other(bug.to_string())));
        let is_sent = outcome.is_ok();
        if !is_sent {
            // Otherwise the client would wait for the missing bytes for ever.
            self.connections.end(peer, Ending::Reset);
        }
        sending.close(outcome);
        is_sent
    }

    fn turn_away(&self, peer: SocketAddr, work: Work) {
        match work {
            Work::Answer(request) => {
                if request.body_is_unread {
                    self.connections.end(peer, Ending::StopReading);
                }
                Sending::new(request, Problem::busy().into(), true).try_at_once(&mut [0; 2048]);
            }
            Work::Send(sending) => sending.close(Err(io::Error::other("the server had no thread to spare"))),
        }
        self.connections.end(peer, Ending::Reset);
        self.connections.next(peer);
    }
}
