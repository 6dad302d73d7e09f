//! Calls from commands on the box, through a Unix socket in the state directory.
//!
//! A connection carries one call, and takes as long as that does. The command sends `METHOD TARGET`, a line feed and
//! the body, and closes its side; the server sends the status, a line feed and the body.

use super::call::{Call, Input};
use super::route::PREFIX;
use crate::accounts::Caller;
use crate::ops::App;
use crate::problem::{Context, Problem, Result, contain};
use crate::sync;
use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// The socket has a folder of its own, which is closed to others before the socket exists.
const FOLDER: &str = "run";
const SOCKET: &str = "depsilo.sock";

/// `target` is under `/api/v1/`.
pub fn message(method: &str, target: &str, body: &str) -> Vec<u8> {
    format!("{method} {PREFIX}{target}\n{body}").into()
}

/// `port` is the one that the server listens on.
pub fn listen(app: &Arc<App>, port: u16) -> Result<()> {
    let state = app.config.get().state_directory.clone();
    let bind = || {
        let folder = state.join(FOLDER);
        std::fs::create_dir_all(&folder)?;
        std::fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        // This process holds the directory's lock, so a socket there is one that an earlier server left.
        let _ = std::fs::remove_file(folder.join(SOCKET));
        let listener = at_socket(&state, UnixListener::bind_addr)?;
        std::fs::set_permissions(folder.join(SOCKET), Permissions::from_mode(0o600)).map(|()| listener)
    };
    let listener = bind().context(format_args!("cannot open a socket in {}", state.display()))?;
    let app = app.clone();
    Ok(sync::repeat("on-box", move || {
        let app = app.clone();
        let serve = move |mut stream: UnixStream| {
            let mut message = Vec::new();
            stream.read_to_end(&mut message)?;
            stream.write_all(&answer(&app, port, &message))
        };
        if listener.accept().and_then(|(stream, _)| sync::spawn("on-box", move || drop(serve(stream)))).is_err() {
            std::thread::sleep(Duration::from_millis(100));
        }
    })?)
}

/// The running server's answer, or `None` when no server listens.
pub fn send(state: &Path, message: &[u8]) -> Result<Option<Vec<u8>>> {
    let exchange = |mut stream: UnixStream| {
        stream.write_all(message)?;
        stream.shutdown(Shutdown::Write)?;
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).map(|_| Some(answer))
    };
    match at_socket(state, UnixStream::connect_addr) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) => Ok(None),
        stream => stream.and_then(exchange).context(format_args!("cannot reach the server of {}", state.display())),
    }
}

pub fn answer(app: &Arc<App>, port: u16, message: &[u8]) -> Vec<u8> {
    let (line, body) = split_line(message);
    let (method, target) = line.split_once(' ').unwrap_or_default();
    let external_url = app.config.get().server.external_url.clone();
    let url = external_url.map_or(format!("http://localhost:{port}"), |url| url.as_str().into());
    let input = Input::OnBox(body.into());
    let call = Call::new(app, Caller::on_box().into(), &url, Ipv4Addr::LOCALHOST.into(), target, input);
    let reply = contain(|| super::dispatch(call, method)).unwrap_or_else(Into::into);
    let mut answer = format!("{}\n", reply.status).into_bytes();
    reply.body.reader().read_to_end(&mut answer).map_or(Vec::new(), |_| answer)
}

/// The JSON of an answer, or the problem that it reports.
pub fn read_answer(answer: &[u8]) -> Result<serde_json::Value> {
    let (status, body) = split_line(answer);
    let status = status.parse().map_err(|_| Problem::internal("the server stopped before it answered"))?;
    let body = serde_json::from_slice(body).unwrap_or_else(|_| serde_json::Value::from(String::from_utf8_lossy(body)));
    let text = |field: &str| body[field].as_str().unwrap_or_default().to_owned();
    if status < 400 { Ok(body) } else { Err(Problem::new(status, text("code"), text("message"))) }
}

fn split_line(bytes: &[u8]) -> (&str, &[u8]) {
    let mut parts = bytes.splitn(2, |byte| *byte == b'\n');
    (parts.next().and_then(|line| str::from_utf8(line).ok()).unwrap_or_default(), parts.next().unwrap_or_default())
}

/// A socket's path may be only about 100 bytes long. A longer one is reached through a descriptor of its folder.
fn at_socket<T>(state: &Path, open: impl Fn(&SocketAddr) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(state.join(FOLDER))?;
    let short = |_| SocketAddr::from_pathname(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()));
    open(&SocketAddr::from_pathname(state.join(FOLDER).join(SOCKET)).or_else(short)?)
}
