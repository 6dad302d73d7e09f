//! A reply as handlers build it: status, headers, and a body in memory, in a file, or still arriving.

use super::Headers;
use crate::problem::Problem;
use std::fmt::Display;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

pub struct Reply {
    pub status: u16,
    /// Replaces the standard reason phrase, for clients that print nothing else.
    pub reason: Option<String>,
    pub headers: Headers,
    pub body: Body,
    pub(super) on_sent: Option<Box<dyn FnOnce(Delivery) + Send>>,
}

/// How sending a reply went.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub status: u16,
    pub body_bytes: u64,
    /// Why the client did not get all of it.
    pub cut: Option<String>,
}

impl Reply {
    pub fn new(status: u16, headers: Headers, body: Body) -> Self {
        Self { status, reason: None, headers, body, on_sent: None }
    }

    pub fn empty(status: u16) -> Self {
        Self::new(status, Headers::default(), Body::from(Vec::new()))
    }

    pub fn bytes(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let headers = Headers::default().with("Content-Type", content_type).with("X-Content-Type-Options", "nosniff");
        Self::new(status, headers, Body::from(body.into()))
    }

    pub fn text(status: u16, text: impl Into<String>) -> Self {
        Self::bytes(status, "text/plain; charset=utf-8", text.into())
    }

    pub fn json(status: u16, value: &serde_json::Value) -> Self {
        Self::bytes(status, "application/json", value.to_string())
    }

    pub fn header(mut self, name: &str, value: impl Display) -> Self {
        self.headers.add(name, value);
        self
    }

    /// Calls `report` once the reply has been sent or given up. It may run on the front thread, so it must not wait.
    pub fn on_sent(mut self, report: impl FnOnce(Delivery) + Send + 'static) -> Self {
        self.on_sent = Some(Box::new(report));
        self
    }
}

impl From<Problem> for Reply {
    fn from(problem: Problem) -> Self {
        let reply = Self::json(problem.status, &problem.to_json());
        problem.headers.iter().fold(reply, |reply, (name, value)| reply.header(name, value))
    }
}

/// Bytes that are still being received and checked.
pub trait Growing: Send + Sync {
    /// Waits for bytes at `offset`. Returns 0 at the end.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Waits until the whole is known to be right. The last byte of a reply is held back until then.
    fn confirm(&self) -> io::Result<()>;
}

#[derive(Clone)]
pub struct Body {
    source: Source,
    start: u64,
    length: Option<u64>,
}

#[derive(Clone)]
enum Source {
    Memory(Arc<[u8]>),
    File(Arc<File>),
    Growing(Arc<dyn Growing>),
}

impl Body {
    pub fn file(file: impl Into<Arc<File>>, length: u64) -> Self {
        Self { source: Source::File(file.into()), start: 0, length: Some(length) }
    }

    pub fn growing(source: Arc<dyn Growing>, length: Option<u64>) -> Self {
        Self { source: Source::Growing(source), start: 0, length }
    }

    /// Only a length, for the reply to a HEAD.
    pub fn unsent(length: u64) -> Self {
        Self { length: Some(length), ..Self::from(Vec::new()) }
    }

    pub fn length(&self) -> Option<u64> {
        self.length
    }

    /// Reads the body from its start, apart from any other reader.
    pub fn reader(&self) -> impl io::BufRead + Send + use<> {
        struct Reader(Body, u64);
        impl io::Read for Reader {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                self.0.read_at(buffer, self.1).inspect(|read| self.1 += *read as u64)
            }
        }
        let capacity = self.length.unwrap_or(u64::MAX).clamp(1, 64 * 1024);
        io::BufReader::with_capacity(capacity as usize, Reader(self.clone(), 0))
    }

    pub(super) fn slice(self, start: u64, length: u64) -> Self {
        Self { source: self.source, start: self.start + start, length: Some(length) }
    }

    pub(super) fn is_complete(&self) -> bool {
        !matches!(self.source, Source::Growing(_))
    }

    /// Reads from `offset`. Returns 0 only at the true and checked end.
    pub(super) fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let left = self.length.map_or(u64::MAX, |length| length - offset);
        let mut wanted = left.min(buffer.len() as u64) as usize;
        let position = self.start + offset;
        let read = match &self.source {
            _ if wanted == 0 => return Ok(0),
            Source::Memory(bytes) => {
                io::Read::read(&mut bytes.get(position as usize..).unwrap_or_default(), &mut buffer[..wanted])?
            }
            Source::File(file) => file.read_at(&mut buffer[..wanted], position)?,
            Source::Growing(source) => {
                if left == 1 {
                    source.confirm()?;
                } else if left == wanted as u64 {
                    wanted -= 1;
                }
                let read = source.read_at(&mut buffer[..wanted], position)?;
                if read == 0 {
                    source.confirm()?;
                }
                read
            }
        };
        if read == 0 && self.length.is_some() {
            return Err(io::Error::other("the content is shorter than announced"));
        }
        Ok(read)
    }
}

impl From<Arc<[u8]>> for Body {
    fn from(bytes: Arc<[u8]>) -> Self {
        Self { length: Some(bytes.len() as u64), start: 0, source: Source::Memory(bytes) }
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Self::from(Arc::<[u8]>::from(bytes))
    }
}
