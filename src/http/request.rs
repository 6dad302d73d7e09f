//! A request as handlers see it, and the limits on its size.

use crate::problem::{Problem, Result};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use std::borrow::Cow;
use std::fmt;
use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const MAX_TARGET: usize = 8 * 1024;
const MAX_HEAD: u64 = 64 * 1024;
/// No handler accepts more.
pub(super) const MAX_BODY: u64 = 64 * 1024 * 1024;

/// Unique among this server's requests, across restarts too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RequestId(pub u64);

impl RequestId {
    fn next() -> Self {
        static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| u64::from_be_bytes(crate::digest::random()).into());
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

pub struct Request {
    pub id: RequestId,
    pub(super) inner: tiny_http::Request,
    pub(super) body_is_unread: bool,
    /// The client, where it came by HTTPS and `peer` is only its relay.
    pub secure_client: Option<SocketAddr>,
}

impl Request {
    pub(super) fn new(inner: tiny_http::Request) -> Self {
        let mut request = Self { id: RequestId::next(), inner, body_is_unread: false, secure_client: None };
        request.secure_client = super::tls::client_behind(request.peer());
        request.body_is_unread = request.body_size() != Some(0);
        request
    }

    pub fn method(&self) -> &str {
        self.inner.method().as_str()
    }

    pub fn is_read(&self) -> bool {
        matches!(self.method(), "GET" | "HEAD")
    }

    /// The path and query, as sent.
    pub fn target(&self) -> &str {
        self.inner.url()
    }

    /// The path, still encoded.
    pub fn path(&self) -> &str {
        self.target().split_once('?').map_or(self.target(), |(path, _)| path)
    }

    /// The query without its `?`, still encoded; empty when there is none.
    pub fn query(&self) -> &str {
        self.target().split_once('?').map_or("", |(_, query)| query)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers().find(|(field, _)| field.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.inner.headers().iter().map(|header| (header.field.as_str().as_str(), header.value.as_str()))
    }

    /// The token of a Bearer `Authorization`, or the password of a Basic one, which is all that some clients can send.
    /// cargo sends a token with no scheme, and `https://TOKEN@host` gives a name with no password.
    pub fn secret(&self) -> Option<Cow<'_, str>> {
        let authorization = self.header("Authorization")?;
        let (scheme, credentials) = authorization.split_once(' ').unwrap_or(("Bearer", authorization));
        if scheme.eq_ignore_ascii_case("Basic") {
            let pair = String::from_utf8(BASE64_STANDARD.decode(credentials.trim()).ok()?).ok()?;
            let (name, password) = pair.split_once(':')?;
            return Some(if password.is_empty() { name } else { password }.to_owned().into());
        }
        scheme.eq_ignore_ascii_case("Bearer").then(|| credentials.trim().into())
    }

    pub fn accepts_gzip(&self) -> bool {
        let allows_gzip = |coding: &str| {
            let (name, weight) = coding.split_once(';').unwrap_or((coding, ""));
            let refused = weight.trim().strip_prefix("q=").is_some_and(|weight| weight.parse() == Ok(0.0));
            name.trim().eq_ignore_ascii_case("gzip") && !refused
        };
        self.header("Accept-Encoding").is_some_and(|codings| codings.split(',').any(allows_gzip))
    }

    /// The other end of the client's own connection.
    pub fn client_address(&self) -> std::net::IpAddr {
        self.secure_client.unwrap_or(self.peer()).ip().to_canonical()
    }

    pub(super) fn peer(&self) -> SocketAddr {
        self.inner.remote_addr().copied().unwrap_or((Ipv4Addr::UNSPECIFIED, 0).into())
    }

    /// Reads the whole body, refusing one of more than `limit` bytes.
    pub fn body(&mut self, limit: u64) -> Result<Vec<u8>> {
        let limit = limit.min(MAX_BODY);
        let too_large = || Problem::new(413, "REQUEST_TOO_LARGE", format_args!("the body is over {limit} bytes"));
        let declared = self.body_size();
        if declared.is_some_and(|size| size > limit) {
            return Err(too_large());
        }
        if declared.is_none() && self.asks_to_upgrade() {
            return Err(Problem::new(411, "LENGTH_REQUIRED", "send Content-Length, or no `Connection: Upgrade`"));
        }
        let mut body = Vec::new();
        // After `Connection: Upgrade` the reader is the bare socket, which has no end.
        let read = self.inner.as_reader().take(declared.unwrap_or(limit + 1)).read_to_end(&mut body);
        if body.len() as u64 > limit {
            return Err(too_large());
        }
        if read.is_err() || declared.is_some_and(|size| size != body.len() as u64) {
            return Err(Problem::bad_request("the body was cut short"));
        }
        self.body_is_unread = false;
        Ok(body)
    }

    /// Reads a refused body to its end where that is cheap, since many clients read no reply until they have sent all.
    pub(super) fn discard_body(&mut self) -> bool {
        let size = self.body_size().filter(|size| *size <= MAX_BODY && self.header("Expect").is_none());
        let Some(size) = size else { return false };
        io::copy(&mut self.inner.as_reader().take(size), &mut io::sink()).is_ok_and(|read| read == size)
    }

    /// `None` for a chunked body.
    pub(super) fn body_size(&self) -> Option<u64> {
        match self.inner.body_length() {
            Some(size) => Some(size as u64),
            None => self.header("Transfer-Encoding").is_none().then_some(0),
        }
    }

    /// At least the bytes that the head took on the wire.
    pub(super) fn head_size(&self) -> u64 {
        const PUNCTUATION: usize = 8;
        let fields: usize = self.headers().map(|(name, value)| name.len() + value.len() + PUNCTUATION).sum();
        (self.target().len() + fields + 4 * PUNCTUATION) as u64
    }

    pub(super) fn check_size(&self) -> Result<()> {
        if self.target().len() > MAX_TARGET {
            return Err(Problem::new(414, "URI_TOO_LONG", format_args!("the URL is over {MAX_TARGET} bytes")));
        }
        if self.head_size() > MAX_HEAD {
            return Err(Problem::new(431, "HEADERS_TOO_LARGE", format_args!("the headers are over {MAX_HEAD} bytes")));
        }
        Ok(())
    }

    /// HTTP/1.0 has no chunks, so there a reply of unknown length cannot be told from a cut one.
    pub fn reads_chunks(&self) -> bool {
        *self.inner.http_version() >= (1, 1)
    }

    /// Whether tiny_http ends the connection after this request, which it does not announce.
    pub(super) fn is_last(&self) -> bool {
        self.connection_has("close")
            || self.asks_to_upgrade()
            || !(self.reads_chunks() || self.connection_has("keep-alive"))
    }

    fn asks_to_upgrade(&self) -> bool {
        self.connection_has("upgrade")
    }

    fn connection_has(&self, option: &str) -> bool {
        let has = |value: &str| {
            value.as_bytes().windows(option.len()).any(|part| part.eq_ignore_ascii_case(option.as_bytes()))
        };
        self.header("Connection").is_some_and(has)
    }
}
