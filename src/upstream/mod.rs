//! Outbound HTTP: one upstream's address, credentials, redirects and health. The only user of ureq.

mod agents;
mod challenge;
mod guard;
mod health;
mod target;

pub use agents::crypto_provider;
pub use health::Health;
pub use target::Target;

use crate::config::UpstreamConfig;
use crate::http::Headers;
use crate::problem::{Problem, Result, UPSTREAM_STATUS};
use crate::sync::Lock;
use agents::Agents;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use std::collections::HashMap;
use std::io::{ErrorKind, Read};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;
use url::{Host, Url};

const MAX_REDIRECTS: usize = 10;

static IS_OFFLINE: AtomicBool = AtomicBool::new(false);

/// From now on this process makes no outbound connection.
pub fn go_offline() {
    IS_OFFLINE.store(true, Relaxed);
}

pub struct Upstream {
    pub config: UpstreamConfig,
    /// Ends in a slash.
    pub root: Url,
    authorization: Option<String>,
    /// What registries have handed out, by scope.
    tokens: Lock<HashMap<String, String>>,
    agents: Agents,
    health: Lock<Health>,
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub method: &'a str,
    pub target: &'a Target,
    /// An `Authorization` here replaces the upstream's own, and like it stays on the upstream's host. An empty one
    /// makes the call anonymous.
    pub headers: &'a Headers,
    pub body: &'a [u8],
}

impl<'a> Call<'a> {
    pub fn get(target: &'a Target, headers: &'a Headers) -> Self {
        Self { method: "GET", target, headers, body: &[] }
    }
}

pub struct Response {
    pub status: u16,
    /// With the `X-` fields of earlier redirects, where some servers describe the file.
    pub headers: Headers,
    /// After redirects.
    pub url: Url,
    /// Fails if the upstream sends less than it announced.
    pub body: Box<dyn Read + Send>,
}

impl Response {
    pub fn length(&self) -> Option<u64> {
        self.headers.get("Content-Length").filter(|_| !self.is_chunked())?.parse().ok()
    }

    /// False when only the closing of the connection ends the body, so that a cut one looks whole.
    pub fn has_framing(&self) -> bool {
        self.is_chunked() || self.length().is_some()
    }

    pub fn is_gzipped(&self) -> bool {
        self.headers.get("Content-Encoding").is_some_and(|coding| coding.to_ascii_lowercase().ends_with("gzip"))
    }

    fn is_chunked(&self) -> bool {
        self.headers.get("Transfer-Encoding").is_some()
    }
}

impl Upstream {
    /// `token_prefix` stands before a token in `Authorization`.
    pub fn new(config: UpstreamConfig, token_prefix: &str) -> Self {
        let mut root = config.url.clone();
        root.set_path(&format!("{}/", config.url.path().trim_end_matches('/')));
        root.set_query(None);
        let basic = || {
            let password = config.password.as_ref().map_or("", |password| password.expose());
            let pair = format!("{}:{password}", config.username.as_deref()?);
            Some(format!("Basic {}", BASE64_STANDARD.encode(pair)))
        };
        let authorization =
            config.token.as_ref().map(|token| format!("{token_prefix}{}", token.expose())).or_else(basic);
        Self {
            agents: Agents::new(&config),
            config,
            root,
            authorization,
            tokens: Lock::default(),
            health: Lock::default(),
        }
    }

    /// Where the address ends in one of these documents, the root is what stands before it.
    pub fn above(mut self, documents: &[&str]) -> Self {
        if let Some(folder) = documents.iter().find_map(|name| self.root.path().strip_suffix(&format!("/{name}/"))) {
            let path = format!("{folder}/");
            self.root.set_path(&path);
        }
        self
    }

    /// Ignores the proxy variables.
    pub fn without_proxy(mut self) -> Self {
        self.agents.is_direct = true;
        self
    }

    /// Gives up on any step that takes longer.
    pub fn with_patience(mut self, patience: std::time::Duration) -> Self {
        self.agents.patience = Some(patience);
        self
    }

    pub fn name(&self) -> &str {
        &self.config.name
    }

    pub fn health(&self) -> Health {
        self.health.lock().clone()
    }

    /// Records a fault that showed only in the body.
    pub fn note_failure(&self, cause: &str) {
        self.health.lock().failed(cause);
    }

    /// Any answer is `Ok`, whatever its status. Health is noted either way, unless the call is to another host:
    /// a package's author can choose a link, and must not be able to demote or pause the upstream with it.
    pub fn call(&self, call: Call) -> Result<Response> {
        if IS_OFFLINE.load(Relaxed) {
            return Err(Problem::unavailable("this server is offline"));
        }
        if let Some(seconds) = self.health.lock().pause_left() {
            return Err(self.rate_limited(seconds));
        }
        let started = Instant::now();
        let result = self.answering_challenges(call);
        let mut health = self.health.lock();
        match &result {
            _ if call.target.url(&self.root).is_some_and(|url| !self.is_home(&url)) => {}
            Ok(response) if response.status == 429 => {
                return Err(self.rate_limited(health.pause(response.headers.get("Retry-After"))));
            }
            Ok(response) if response.status >= 500 => health.failed(&format!("it answered {}", response.status)),
            Ok(_) => health.succeeded(started.elapsed()),
            Err(cause) => health.failed(cause),
        }
        result.map_err(|cause| self.failure(cause))
    }

    pub fn failure(&self, cause: impl std::fmt::Display) -> Problem {
        Problem::unavailable(format_args!("upstream {} failed: {cause}", self.name()))
    }

    /// The failure that an unexpected status means. A 403 leaves health alone, since object stores mean absence by it.
    pub fn refusal(&self, response: &Response) -> Problem {
        let hint = if matches!(response.status, 401 | 403) { "; check its credentials" } else { "" };
        let cause = format!("it answered {}{hint}", response.status);
        if matches!(response.status, 401 | 407) && self.is_home(&response.url) {
            self.note_failure(&cause);
        }
        self.failure(cause).field(UPSTREAM_STATUS, response.status)
    }

    fn is_home(&self, url: &Url) -> bool {
        url.origin() == self.root.origin()
    }

    fn rate_limited(&self, seconds: i64) -> Problem {
        let message = format_args!("upstream {} asks for a pause of {seconds} s", self.name());
        Problem::new(429, "UPSTREAM_RATE_LIMITED", message).header("Retry-After", seconds)
    }

    /// `credentials` go only to the origin of `home`, which is decided again at each hop.
    fn follow(&self, mut call: Call, mut url: Url, credentials: Option<&str>, home: &Url) -> Result<Response, String> {
        let mut carried = Headers::default();
        for _ in 0..=MAX_REDIRECTS {
            let credentials = credentials.filter(|value| !value.is_empty() && url.origin() == home.origin());
            let mut response = self.send(call, url, credentials)?;
            let is_redirect = matches!(response.status, 301 | 302 | 303 | 307 | 308);
            let Some(location) = response.headers.get("Location").filter(|_| is_redirect) else {
                let new: Headers = carried.iter().filter(|(name, _)| response.headers.get(name).is_none()).collect();
                response.headers.append(&new);
                return Ok(response);
            };
            url = response.url.join(location).map_err(|_| "it redirects to something that is no URL")?;
            response
                .headers
                .iter()
                .filter(|(name, _)| name.starts_with("x-"))
                .for_each(|(name, value)| carried.set(name, value));
            if response.status == 303 && call.method != "HEAD" {
                (call.method, call.body) = ("GET", &[]);
            }
            // A body read to its end gives the connection back to the pool.
            let _ = std::io::copy(&mut response.body.take(16 * 1024), &mut std::io::sink());
        }
        Err(format!("it redirects more than {MAX_REDIRECTS} times"))
    }

    /// One exchange. No error repeats the URL, whose query may be signed.
    fn send(&self, call: Call, mut url: Url, authorization: Option<&str>) -> Result<Response, String> {
        let _ = (url.set_username(""), url.set_password(None), url.set_fragment(None));
        let agent = self.agents.choose(&url)?;
        let exchange = || {
            let mut request = ureq::http::Request::builder().method(call.method).uri(url.as_str());
            for (name, value) in call.headers.iter().filter(|(name, _)| !name.eq_ignore_ascii_case("Authorization")) {
                request = request.header(name, value);
            }
            if let Some(credentials) = authorization {
                request = request.header("Authorization", credentials);
            }
            if matches!(call.method, "POST" | "PUT") {
                agent.run(request.body(call.body)?)
            } else {
                agent.run(request.body(())?)
            }
        };
        let answer = match exchange() {
            // The upstream may have closed a pooled connection just as it was used.
            Err(ureq::Error::Io(error)) if call.method != "POST" && is_hang_up(error.kind()) => exchange(),
            answer => answer,
        };
        let (head, body) = answer.map_err(|error| describe(error, &url))?.into_parts();
        let headers =
            head.headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?))).collect();
        Ok(Response { status: head.status.as_u16(), headers, url, body: Box::new(body.into_reader()) })
    }
}

/// Whether a URL names this machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

fn is_hang_up(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe)
}

fn describe(error: ureq::Error, url: &Url) -> String {
    let host = url.authority();
    match error {
        ureq::Error::Io(error) => format!("{host}: {error}"),
        ureq::Error::Timeout(_) => format!("{host} did not answer in time"),
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => format!("a request to {host} cannot be formed"),
        other => format!("{host}: {other}"),
    }
}
