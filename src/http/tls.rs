//! HTTPS for clients. Each connection is decrypted on a thread of its own and relayed to the plain listener.
//!
//! So every limit of that listener holds here too. The relay reads no faster than the other side takes, and it ends
//! when the listener closes. Replies always carry their length or are chunked, so a cut one looks cut.

use super::certificate::Certificate;
use super::listener::Serving;
use crate::sync::{self, Lock, Pool};
use crate::sys::{self, Interest};
use rustls::ServerConnection;
use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

const MAX_CONNECTIONS: usize = 4096;
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// How long a client may take nothing of what is ready for it.
const STALL_LIMIT: Duration = Duration::from_secs(120);
/// A connection's last requests may be parsed after it has ended, and must not pass for local ones.
const REMEMBERED_FOR: Duration = Duration::from_secs(5);
const MAX_DISCARDED: u64 = 1 << 20;
const REQUEST_BUFFER: usize = 4 * 1024;
const REPLY_BUFFER: usize = 32 * 1024;

static CLIENTS: Lock<Clients> = Lock::new(Clients { by_relay: BTreeMap::new(), ended: VecDeque::new() });

struct Clients {
    /// Each client, by the address that its relay has towards the plain listener.
    by_relay: BTreeMap<SocketAddr, SocketAddr>,
    ended: VecDeque<(Instant, SocketAddr, SocketAddr)>,
}

/// The HTTPS client that the plain listener's `peer` stands for.
pub(super) fn client_behind(peer: SocketAddr) -> Option<SocketAddr> {
    let clients = &mut *CLIENTS.lock();
    while let Some((_, relay, client)) = clients.ended.pop_front_if(|(since, ..)| since.elapsed() > REMEMBERED_FOR) {
        if clients.by_relay.get(&relay) == Some(&client) {
            clients.by_relay.remove(&relay);
        }
    }
    clients.by_relay.get(&canonical(peer)).copied()
}

fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

/// An HTTPS listener at work.
pub struct Https {
    pub address: SocketAddr,
    relays: Arc<Pool>,
}

impl super::Listener {
    /// `plain` is the address of the listener that answers.
    pub fn serve_https(self, mut certificate: Certificate, mut plain: SocketAddr) -> io::Result<Https> {
        if plain.ip().is_unspecified() {
            plain.set_ip(if plain.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        // A connection takes four descriptors, and its request one or two more.
        let relays = Pool::new("https", (sys::raise_descriptor_limit() / 8).min(MAX_CONNECTIONS));
        let https = Https { address: self.address, relays: relays.clone() };
        sync::repeat("https", move || match self.socket.accept() {
            Ok((client, _)) => {
                let settings = certificate.current();
                drop(relays.run(client.into(), move |client| {
                    if let Err(error) = relay(client, settings, plain) {
                        log::debug!("an HTTPS connection ended: {error}");
                    }
                }));
            }
            Err(_) => std::thread::sleep(Duration::from_millis(100)),
        })?;
        Ok(https)
    }
}

impl Https {
    /// Waits until clients have been passed all that `serving`, which has drained, wrote for them.
    pub fn drain(&self, serving: &Serving, deadline: Instant) {
        serving.hang_up();
        self.relays.drain(deadline);
    }
}

fn relay(client: TcpStream, settings: Arc<rustls::ServerConfig>, plain: SocketAddr) -> io::Result<()> {
    let server = TcpStream::connect_timeout(&plain, HANDSHAKE_LIMIT)?;
    for socket in [&client, &server] {
        socket.set_nodelay(true)?;
        socket.set_nonblocking(true)?;
    }
    let (own, peer) = (canonical(server.local_addr()?), client.peer_addr()?);
    let tls = ServerConnection::new(settings).map_err(io::Error::other)?;
    CLIENTS.lock().by_relay.insert(own, peer);
    let result = Relay { tls, client, server, request: Vec::new(), client_is_done: false, server_is_done: false }.run();
    CLIENTS.lock().ended.push_back((Instant::now(), own, peer));
    // This also forgets those that ended long ago, on a server that gets no requests.
    client_behind(own);
    result
}

struct Relay {
    tls: ServerConnection,
    client: TcpStream,
    server: TcpStream,
    /// Decrypted, and not yet taken by the server.
    request: Vec<u8>,
    client_is_done: bool,
    server_is_done: bool,
}

impl Relay {
    fn run(&mut self) -> io::Result<()> {
        let opened = Instant::now();
        let mut last_sent = opened;
        while !self.server_is_done || self.tls.wants_write() {
            let (has_received, has_sent) = (self.pass_request()?, self.pass_reply()?);
            if has_sent || !self.tls.wants_write() {
                last_sent = Instant::now();
            }
            let (since, limit) =
                if self.tls.is_handshaking() { (opened, HANDSHAKE_LIMIT) } else { (last_sent, STALL_LIMIT) };
            let left = limit.checked_sub(since.elapsed()).ok_or(ErrorKind::TimedOut)?;
            if !has_received && !has_sent {
                let (has_request, has_reply) = (!self.request.is_empty(), self.tls.wants_write());
                let client = Interest { read: !has_request && !self.client_is_done, write: has_reply };
                let server = Interest { read: !has_reply && !self.server_is_done, write: has_request };
                sys::wait_for_either([(&self.client, client), (&self.server, server)], left);
            }
        }
        self.linger()
    }

    /// One step from the client towards the server. False when there was nothing to do.
    fn pass_request(&mut self) -> io::Result<bool> {
        if !self.request.is_empty() {
            match at_once(self.server.write(&self.request)) {
                Ok(None) => return Ok(false),
                Ok(Some(written)) => drop(self.request.drain(..written)),
                // The server has stopped reading, but its reply may still be on the way.
                Err(_) => (self.request, self.client_is_done) = (Vec::new(), true),
            }
            return Ok(true);
        }
        if self.client_is_done {
            return Ok(false);
        }
        let mut buffer = [0; REQUEST_BUFFER];
        match at_once(self.tls.reader().read(&mut buffer)) {
            Ok(Some(read @ 1..)) => self.request.extend(&buffer[..read]),
            Ok(Some(0)) | Err(_) => {
                self.client_is_done = true;
                let _ = self.server.shutdown(Shutdown::Write);
            }
            Ok(None) if at_once(self.tls.read_tls(&mut self.client))?.is_none() => return Ok(false),
            Ok(None) => {
                if let Err(fault) = self.tls.process_new_packets() {
                    // The alert tells the client why.
                    let _ = self.tls.write_tls(&mut self.client);
                    return Err(io::Error::other(fault));
                }
            }
        }
        Ok(true)
    }

    /// One step from the server towards the client. False when there was nothing to do.
    fn pass_reply(&mut self) -> io::Result<bool> {
        if self.tls.wants_write() {
            return Ok(at_once(self.tls.write_tls(&mut self.client))?.is_some());
        }
        let mut buffer = [0; REPLY_BUFFER];
        match at_once(self.server.read(&mut buffer)) {
            Ok(None) => return Ok(false),
            Ok(Some(read @ 1..)) => self.tls.writer().write_all(&buffer[..read])?,
            Ok(Some(0)) | Err(_) => {
                self.server_is_done = true;
                self.tls.send_close_notify();
            }
        }
        Ok(true)
    }

    /// Closing a socket that has unread bytes resets it, and the client would lose the end of its reply.
    fn linger(&mut self) -> io::Result<()> {
        self.client.shutdown(Shutdown::Write)?;
        self.client.set_nonblocking(false)?;
        self.client.set_read_timeout(Some(Duration::from_millis(200)))?;
        let until = Instant::now() + Duration::from_secs(1);
        let mut rest = (&self.client).take(MAX_DISCARDED);
        while Instant::now() < until && rest.read(&mut [0; REQUEST_BUFFER]).is_ok_and(|read| read > 0) {}
        Ok(())
    }
}

/// `None` where the call would have had to wait.
fn at_once(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(None),
        other => other.map(Some),
    }
}
