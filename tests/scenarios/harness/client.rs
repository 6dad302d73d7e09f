//! An HTTP client that hides nothing: it sends what it is given, and tells a cut reply from a whole one.

use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

/// The first line and the header fields of a request or reply.
#[derive(Clone, Debug, Default)]
pub struct Head {
    pub line: String,
    pub headers: Vec<(String, String)>,
}

impl Head {
    pub fn read(reader: &mut impl BufRead) -> Option<Self> {
        let mut lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let field = |line: String| line.split_once(':').map(|(name, value)| (name.into(), value.trim().into()));
        Some(Self { line: lines.next()?, headers: lines.filter_map(field).collect() })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(field, _)| field.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn length(&self) -> Option<u64> {
        self.header("Content-Length")?.parse().ok()
    }

    /// The second word: a request's target, or a reply's status.
    pub fn subject(&self) -> &str {
        self.line.split(' ').nth(1).unwrap_or_default()
    }
}

pub struct Call {
    address: String,
    head: Head,
    body: Vec<u8>,
}

impl Call {
    pub fn new(address: &str, method: &str, target: &str) -> Self {
        let head = Head { line: format!("{method} {target} HTTP/1.1"), headers: Vec::new() };
        Self { address: address.into(), head, body: Vec::new() }.header("Host", address)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.head.headers.retain(|(field, _)| field != name);
        self.head.headers.push((name.into(), value.into()));
        self
    }

    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        let length = self.body.len().to_string();
        self.header("Content-Length", &length)
    }

    /// Sends the request and reads nothing.
    pub fn begin(&self) -> BufReader<TcpStream> {
        let mut socket = TcpStream::connect(&self.address).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let fields: String = self.head.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        // The server may refuse a request before it has read all of it.
        let _ = socket.write_all(&[format!("{}\r\n{fields}\r\n", self.head.line).as_bytes(), &self.body].concat());
        BufReader::new(socket)
    }

    #[track_caller]
    pub fn send(&self) -> Reply {
        let mut socket = self.begin();
        let mut reply = Reply::read_head(&mut socket);
        if !self.head.line.starts_with("HEAD") {
            reply.read_body(&mut socket);
        }
        reply
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub head: Head,
    pub body: Vec<u8>,
    /// False when the connection closed before the body's end.
    pub is_whole: bool,
}

impl Reply {
    #[track_caller]
    pub fn read_head(socket: &mut impl BufRead) -> Self {
        let head = Head::read(socket).expect("the server answers");
        Self { status: head.subject().parse().unwrap(), head, body: Vec::new(), is_whole: true }
    }

    /// Reads what is left of the body.
    pub fn read_body(&mut self, socket: &mut impl BufRead) -> &mut Self {
        if let Some(length) = self.head.length() {
            let _ = socket.take(length - self.body.len() as u64).read_to_end(&mut self.body);
            self.is_whole = self.body.len() as u64 == length;
        } else if self.header("Transfer-Encoding").is_some() {
            self.is_whole = false;
            while let Some(size) = socket.lines().next().and_then(|line| u64::from_str_radix(&line.ok()?, 16).ok()) {
                let _ = (socket.take(size).read_to_end(&mut self.body), socket.lines().next());
                if size == 0 {
                    self.is_whole = true;
                    break;
                }
            }
        }
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.header(name)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.summary()))
    }

    #[track_caller]
    pub fn has_status(&self, status: u16) -> &Self {
        assert_eq!((self.status, self.is_whole), (status, true), "{}", self.summary());
        self
    }

    /// `cache` is the value of `X-Depsilo-Cache`.
    #[track_caller]
    pub fn is(&self, status: u16, cache: &str) -> &Self {
        assert_eq!(self.has_status(status).header("X-Depsilo-Cache"), Some(cache), "{}", self.summary());
        self
    }

    #[track_caller]
    pub fn has_body(&self, body: impl AsRef<[u8]>) -> &Self {
        assert!(self.body == body.as_ref(), "another body: {}", self.summary());
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.text().contains(text), "no {text:?} in {}", self.summary());
        self
    }

    /// The versions of an npm document.
    #[track_caller]
    pub fn lists(&self, versions: &[&str]) -> &Self {
        assert_eq!(self.json()["versions"].as_object().unwrap().keys().collect::<Vec<_>>(), versions);
        self
    }

    fn summary(&self) -> String {
        format!("{:?} {:.600}", self.head, self.text())
    }
}
