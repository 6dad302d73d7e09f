//! The watch over connections: tiny_http has no timeouts and no limit on the size of a request's head.

use super::connections::{Connection, Connections, Stage};
use crate::sorting::Arrange;
use crate::sys::{self, Ending};
use socket2::Socket;
use std::time::{Duration, Instant};

/// A connection must bring a whole request head within this time. Longer than clients keep idle connections.
const IDLE_LIMIT: Duration = Duration::from_secs(100);
/// A request with a body must be answered within this time.
const BODY_LIMIT: Duration = Duration::from_secs(300);
/// How far a client may be ahead of the requests that have been taken from it.
const UNEXPLAINED_LIMIT: u64 = 512 * 1024;
const PACE: Duration = Duration::from_millis(40);
const MAX_CONNECTIONS: usize = 8192;

pub(super) struct Watch {
    capacity: usize,
}

impl Watch {
    pub fn new(descriptor_limit: usize) -> Self {
        // Two descriptors for the socket, one for the file being sent, one for a fetch.
        Self { capacity: (descriptor_limit.saturating_sub(64) / 4).clamp(8, MAX_CONNECTIONS) }
    }

    /// One look at every connection, and the pause before the next.
    pub fn step(&self, connections: &Connections, listener: &Socket) {
        let started = Instant::now();
        if self.sweep(connections) == 0 {
            sys::wait_for_connection(listener, IDLE_LIMIT, || connections.sockets().is_empty());
            std::thread::sleep(PACE);
        } else {
            std::thread::sleep(PACE.max(started.elapsed() * 10).min(Duration::from_secs(1)));
        }
    }

    /// Returns the number of open connections.
    fn sweep(&self, connections: &Connections) -> usize {
        let now = Instant::now();
        let sockets = connections.sockets();
        let measured: Vec<_> =
            sockets.values().map(|socket| (socket, socket.bytes_received(), socket.send_room())).collect();
        let (mut closing, mut idle) = (Vec::new(), Vec::new());
        let mut table = connections.table.lock();
        table.retain(|peer, known| known.stage != Stage::Idle || known.since > now || sockets.contains_key(peer));
        for (socket, received, send_room) in measured {
            let connection = table.entry(socket.peer).or_insert_with(|| Connection::new(now));
            connection.send_room = send_room.unwrap_or(connection.send_room);
            if let Some(fault) = fault(connection, received, now) {
                log::debug!("closing the connection from {}: {fault}", socket.peer);
                closing.push((socket, if connection.unexplained > 0 { Ending::Reset } else { Ending::Close }));
            } else if connection.stage == Stage::Idle {
                idle.push((connection.since, socket));
            }
        }
        drop(table);
        let surplus = (sockets.len() - closing.len()).saturating_sub(self.capacity);
        if surplus > 0 {
            idle.arrange_by_key(|(since, _)| *since);
            closing.extend(idle.iter().take(surplus).map(|(_, socket)| (*socket, Ending::Close)));
        }
        for (socket, ending) in closing {
            socket.end(ending);
        }
        sockets.len()
    }
}

fn fault(connection: &mut Connection, received: Option<u64>, now: Instant) -> Option<&'static str> {
    let received = received.unwrap_or(connection.received);
    if received < connection.received {
        // The same address and port, but a new connection.
        (connection.received, connection.unexplained, connection.since) = (0, 0, now);
    }
    connection.unexplained =
        (connection.unexplained + received - connection.received).saturating_sub(connection.parsed);
    (connection.received, connection.parsed) = (received, 0);
    let (body, limit) = match connection.stage {
        Stage::Idle => (0, IDLE_LIMIT),
        Stage::Answering { body: 0 } => (0, Duration::MAX),
        Stage::Answering { body } => (body, BODY_LIMIT),
    };
    if connection.unexplained > UNEXPLAINED_LIMIT + body {
        Some("it sends far more than has been parsed")
    } else {
        (now.saturating_duration_since(connection.since) > limit).then_some("it has been silent for too long")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_and_floods_are_faults_but_long_downloads_and_uploads_are_not() {
        const MB: u64 = 1 << 20;
        let opened = Instant::now();
        for (stage, parsed, received, seconds, is_fault) in [
            (Stage::Idle, 0, 10, 5, false),
            (Stage::Idle, 0, 10, 101, true),
            (Stage::Idle, 0, MB, 0, true),
            (Stage::Idle, MB, MB, 0, false),
            (Stage::Answering { body: 0 }, 100, 100, 100_000, false),
            (Stage::Answering { body: 9 * MB }, 100, 8 * MB, 5, false),
            (Stage::Answering { body: 9 * MB }, 100, 200, 301, true),
        ] {
            let mut connection = Connection::new(opened);
            (connection.stage, connection.parsed) = (stage, parsed);
            let found = fault(&mut connection, Some(received), opened + Duration::from_secs(seconds));
            assert_eq!(found.is_some(), is_fault, "{received} bytes after {seconds} s");
        }
    }
}
