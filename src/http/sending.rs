//! Writes a reply to its client, with our own head and framing.
//!
//! Sockets inherit a very short send timeout, so a write returns soon even when the client has stopped reading. That
//! lets the front thread try a small reply itself, and lets a pool thread count how long a client has stalled.

use super::{Body, Delivery, Reply, Request};
use crate::clock;
use crate::sync::Budget;
use std::io::{self, ErrorKind, Write};
use std::time::{Duration, Instant};

/// A body this small fits any new socket's send buffer, with its head.
pub const SMALL_BODY: u64 = 48 * 1024;
/// Larger writes are faster, so the first few transfers at a time get the large buffer.
pub(super) const LARGE_BUFFER: usize = 256 * 1024;
const MODEST_BUFFER: usize = 32 * 1024;
static LARGE_BUFFERS: Budget = Budget::new(32);

pub(super) struct Sending {
    socket: Box<dyn Write + Send>,
    /// The head and, for a small reply, the body, as far as they have not been written.
    opening: Vec<u8>,
    body: Body,
    /// How much of the body has been taken for writing.
    offset: u64,
    status: u16,
    on_sent: Option<Box<dyn FnOnce(Delivery) + Send>>,
}

impl Sending {
    pub fn new(request: Request, reply: Reply, closing: bool) -> Self {
        let has_no_length = matches!(reply.status, 204 | 304);
        let is_silent = has_no_length || request.method() == "HEAD";
        let mut head = Vec::with_capacity(reply.headers.as_str().len() + 256);
        let standard = tiny_http::StatusCode(reply.status).default_reason_phrase();
        let printable =
            |text: &String| text.chars().take(400).map(|c| if c.is_ascii_graphic() { c } else { ' ' }).collect();
        let reason: Option<String> = reply.reason.as_ref().map(printable);
        let _ = write!(
            head,
            "HTTP/1.1 {} {}\r\nDate: {}\r\nX-Request-ID: {}\r\n{}",
            reply.status,
            reason.as_deref().unwrap_or(standard),
            clock::http_date(clock::now()),
            request.id,
            reply.headers.as_str()
        );
        let _ = match reply.body.length() {
            _ if has_no_length => Ok(()),
            Some(length) => write!(head, "Content-Length: {length}\r\n"),
            None => write!(head, "Transfer-Encoding: chunked\r\n"),
        };
        head.extend_from_slice(match (closing, request.reads_chunks()) {
            (true, _) => b"Connection: close\r\n\r\n",
            (false, false) => b"Connection: keep-alive\r\n\r\n",
            (false, true) => b"\r\n",
        });
        let body = if is_silent { reply.body.slice(0, 0) } else { reply.body };
        let socket = request.inner.into_writer();
        Self { socket, opening: head, body, offset: 0, status: reply.status, on_sent: reply.on_sent }
    }

    /// Makes one attempt at a reply that fits in `room`. False means that `finish` has work left.
    pub fn try_at_once(&mut self, room: &mut [u8]) -> bool {
        let head = self.opening.len();
        let fits = |length: &u64| head as u64 + length <= room.len() as u64 && self.body.is_complete();
        let Some(length) = self.body.length().filter(fits) else { return false };
        // Head and body in one write leave in one packet.
        room[..head].copy_from_slice(&self.opening);
        self.offset = self.body.read_at(&mut room[head..], 0).unwrap_or(0) as u64;
        let reply = &room[..head + self.offset as usize];
        self.opening = reply[self.socket.write(reply).unwrap_or(0)..].into();
        self.opening.is_empty() && self.offset == length && self.socket.flush().is_ok()
    }

    /// Writes the rest, giving up on a client that takes nothing for longer than `patience` says.
    pub fn finish(&mut self, patience: &dyn Fn() -> Duration) -> io::Result<()> {
        let mut socket = Patient { socket: &mut self.socket, patience };
        let mut opening = std::mem::take(&mut self.opening);
        if self.body.length() == Some(self.offset) || !self.body.is_complete() {
            socket.send(&std::mem::take(&mut opening))?;
        }
        let share = LARGE_BUFFERS.try_take(1);
        let left = self.body.length().map_or(usize::MAX, |length| (length - self.offset) as usize);
        let capacity = if share.is_some() { LARGE_BUFFER } else { MODEST_BUFFER }.min(left);
        let mut start = opening.len();
        let mut buffer = vec![0; start + capacity];
        buffer[..start].copy_from_slice(&opening);
        while self.body.length() != Some(self.offset) {
            let read = self.body.read_at(&mut buffer[start..], self.offset)?;
            let bytes = &buffer[..start + read];
            if self.body.length().is_some() {
                socket.send(bytes)?;
            } else {
                socket.send(&[format!("{read:x}\r\n").as_bytes(), bytes, b"\r\n"].concat())?;
            }
            self.offset += read as u64;
            start = 0;
            if read == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Tells the handler how it went, and lets the connection's next reply be written.
    pub fn close(self, outcome: io::Result<()>) {
        if let Some(report) = self.on_sent {
            let cut = outcome.err().map(|error| error.to_string());
            report(Delivery { status: self.status, body_bytes: self.offset, cut });
        }
    }
}

struct Patient<'a> {
    socket: &'a mut Box<dyn Write + Send>,
    patience: &'a dyn Fn() -> Duration,
}

impl Patient<'_> {
    fn send(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.retry(|socket| socket.write(bytes))? {
                0 => return Err(ErrorKind::WriteZero.into()),
                written => bytes = &bytes[written..],
            }
        }
        self.retry(|socket| socket.flush())
    }

    fn retry<T>(&mut self, mut write: impl FnMut(&mut dyn Write) -> io::Result<T>) -> io::Result<T> {
        let started = Instant::now();
        loop {
            match write(self.socket) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(error) => return Err(io::Error::other(format!("the client went away ({})", error.kind()))),
                done => return done,
            }
            let stalled = started.elapsed();
            if stalled > (self.patience)() {
                return Err(io::Error::other("the client stopped reading"));
            }
            // The socket holds enough for the client to go on with while this thread rests.
            let rest = stalled.saturating_sub(Duration::from_millis(100)) / 4;
            std::thread::sleep(rest.min(Duration::from_millis(200)));
        }
    }
}
