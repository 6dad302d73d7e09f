//! A loopback upstream that answers as it is told, well or badly, and remembers what it was asked.

use super::client::Head;
use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};

/// Holds an answer back until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    pub fn pass(&self) {
        drop(self.0.1.wait_while(self.0.0.lock().unwrap(), |is_open| !*is_open));
    }
}

type Script = dyn Fn(&Asked, &mut TcpStream) -> io::Result<()> + Send + Sync;

#[derive(Clone)]
pub struct Answer {
    status: u16,
    headers: Vec<(String, String)>,
    body: Arc<Vec<u8>>,
    before_head: Option<Gate>,
    halfway: Option<Gate>,
    is_cut: bool,
    script: Option<Arc<Script>>,
}

impl Answer {
    pub fn status(status: u16) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: Arc::default(),
            before_head: None,
            halfway: None,
            is_cut: false,
            script: None,
        }
    }

    /// A 200 with an ETag, which becomes a 304 when the request has it.
    pub fn ok(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let tag = format!("\"up-{:.12}\"", super::sha256(&body));
        Self { body: body.into(), ..Self::status(200) }.header("Content-Type", content_type).header("ETag", &tag)
    }

    pub fn file(body: impl Into<Vec<u8>>) -> Self {
        Self::ok("application/octet-stream", body)
    }

    /// Writes its own bytes to the socket, which is then closed.
    pub fn raw(script: impl Fn(&Asked, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self { script: Some(Arc::new(script)), ..Self::status(0) }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn held_by(self, gate: &Gate) -> Self {
        Self { before_head: Some(gate.clone()), ..self }
    }

    pub fn held_halfway_by(self, gate: &Gate) -> Self {
        Self { halfway: Some(gate.clone()), ..self }
    }

    /// Announces the whole body, sends half, and closes.
    pub fn cut(self) -> Self {
        Self { is_cut: true, ..self }
    }

    pub fn write(&self, asked: &Asked, socket: &mut TcpStream) -> io::Result<()> {
        self.before_head.iter().for_each(Gate::pass);
        if let Some(script) = &self.script {
            return script(asked, socket).and(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        let tag = self.headers.iter().find(|(name, _)| name == "ETag").map(|(_, tag)| tag.as_str());
        if tag.is_some() && asked.head.header("If-None-Match") == tag {
            return socket.write_all(b"HTTP/1.1 304 Not Modified\r\n\r\n");
        }
        let fields: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("HTTP/1.1 {} Status\r\n{fields}Content-Length: {}\r\n\r\n", self.status, self.body.len());
        socket.write_all(head.as_bytes())?;
        if asked.head.line.starts_with("HEAD") {
            return Ok(());
        }
        let (first, second) = self.body.split_at(self.body.len() / 2);
        socket.write_all(first)?;
        self.halfway.iter().for_each(Gate::pass);
        if self.is_cut { Err(io::ErrorKind::ConnectionAborted.into()) } else { socket.write_all(second) }
    }
}

#[derive(Clone, Debug)]
pub struct Asked {
    pub head: Head,
    pub body: Vec<u8>,
}

#[derive(Default)]
struct State {
    answers: HashMap<String, Answer>,
    /// Replaces every answer.
    outage: Option<Answer>,
    asked: Vec<Asked>,
}

#[derive(Clone)]
pub struct Upstream {
    /// `http://127.0.0.1:PORT`
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Upstream {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let upstream = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let accepting = upstream.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let upstream = accepting.clone();
                std::thread::spawn(move || upstream.converse(socket));
            }
        });
        upstream
    }

    /// `target` is the path and query exactly as they will be sent. Anything else gets a 404.
    pub fn serve(&self, target: &str, answer: Answer) {
        self.state.lock().unwrap().answers.insert(target.into(), answer);
    }

    pub fn fail_with(&self, answer: Answer) {
        self.state.lock().unwrap().outage = Some(answer);
    }

    pub fn recover(&self) {
        self.state.lock().unwrap().outage = None;
    }

    /// The requests so far whose target starts with `prefix`.
    pub fn asked(&self, prefix: &str) -> Vec<Asked> {
        self.state
            .lock()
            .unwrap()
            .asked
            .iter()
            .filter(|asked| asked.head.subject().starts_with(prefix))
            .cloned()
            .collect()
    }

    fn converse(&self, socket: TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let mut reader = BufReader::new(socket);
        while let Some(head) = Head::read(&mut reader) {
            let mut asked = Asked { head, body: Vec::new() };
            reader.by_ref().take(asked.head.length().unwrap_or(0)).read_to_end(&mut asked.body)?;
            let mut state = self.state.lock().unwrap();
            state.asked.push(asked.clone());
            let answer = state.outage.as_ref().or(state.answers.get(asked.head.subject())).cloned();
            drop(state);
            answer.unwrap_or(Answer::status(404)).write(&asked, reader.get_mut())?;
        }
        Ok(())
    }
}
