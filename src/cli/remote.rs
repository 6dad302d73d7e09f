//! The client through which commands reach a running server: `DEPSILO_URL` and `DEPSILO_TOKEN`.

use crate::config::{BaseUrl, DEFAULT_PORT, Secret, UpstreamConfig};
use crate::http::Headers;
use crate::json::from_text;
use crate::problem::{Context, Problem, Result};
use crate::sync::{self, Lock};
use crate::upstream::{Call, Target, Upstream, is_loopback};
use serde_json::Value;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(70);
const MAX_REPLY: u64 = 16 << 20;

pub struct Remote {
    /// Holds no credentials, so it may be printed.
    pub url: BaseUrl,
    token: Option<Secret>,
    patience: Duration,
    upstream: Arc<Upstream>,
}

impl Remote {
    /// The server and the token that the environment names.
    pub fn from_environment() -> Result<Self> {
        Ok(Self { token: find_token()?, ..Self::anonymous(None)? })
    }

    /// For a command that changes nothing, the token that agents are given will do.
    pub fn for_reading() -> Result<Self> {
        let remote = Self::from_environment()?;
        let agents = || variable("DEPSILO_READ_TOKEN").map_or(Ok(None), |text| read_token(&text, "DEPSILO_READ_TOKEN"));
        Ok(if remote.has_token() { remote } else { Self { token: agents()?, ..remote } })
    }

    /// Sends no token. `url` beats the environment.
    pub fn anonymous(url: Option<String>) -> Result<Self> {
        let local = || format!("localhost:{}", variable("DEPSILO_PORT").unwrap_or(DEFAULT_PORT.to_string()));
        let url = url.or_else(|| variable("DEPSILO_URL")).unwrap_or_else(local);
        let url = if url.contains("://") { url } else { format!("http://{}", url.trim()) };
        let unusable = |why: &str| Problem::bad_request(format_args!("the server's address is unusable: {why}"));
        let mut config = UpstreamConfig::new("depsilo", "", &url).map_err(|why| unusable(&why))?;
        config.url.set_fragment(None);
        let upstream = Upstream::new(config, "");
        let url = BaseUrl::try_from(upstream.root.to_string()).map_err(unusable)?;
        // An outbound proxy could not reach this machine's loopback.
        let upstream = if is_loopback(&upstream.root) { upstream.without_proxy() } else { upstream };
        Ok(Self { url, token: None, patience: PATIENCE, upstream: upstream.into() })
    }

    /// Gives up on each call after `patience`.
    pub fn within(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub fn is_loopback_at(&self, port: u16) -> bool {
        is_loopback(&self.upstream.root) && self.upstream.root.port() == Some(port)
    }

    /// `path` starts with a slash and is already encoded.
    pub fn get(&self, path: &str) -> Result<Value> {
        self.send("GET", path, None)
    }

    /// The JSON of a success. A failure keeps the server's status, code and message.
    pub fn send(&self, method: &'static str, path: &str, body: Option<&Value>) -> Result<Value> {
        let (status, reply) = self.exchange(method, path, body)?;
        let url = self.url.as_str();
        let stranger = || Problem::malformed(format_args!("{url} answered {status}, and not as Depsilo does"));
        let reply: Value = from_text(&reply).map_err(|_| stranger())?;
        if (200..300).contains(&status) {
            return Ok(reply);
        }
        let (code, message) = reply["code"].as_str().zip(reply["message"].as_str()).ok_or_else(stranger)?;
        let message = match status {
            401 if self.has_token() => "the server refuses the token; check DEPSILO_TOKEN",
            401 => "this needs a token: make one with `depsilo token create`, and set DEPSILO_TOKEN",
            _ => message,
        };
        Err(Problem::new(status, code.to_owned(), message))
    }

    /// The status and text of any answer.
    pub fn exchange(&self, method: &'static str, path: &str, body: Option<&Value>) -> Result<(u16, String)> {
        let mut headers = Headers::default().with("Content-Type", "application/json");
        if let Some(token) = &self.token {
            headers.add("Authorization", format_args!("Bearer {}", token.expose()));
        }
        let (upstream, target) = (self.upstream.clone(), Target::Path(path.trim_start_matches('/').into()));
        let body = body.map(Value::to_string).unwrap_or_default();
        let call = move || -> Result<_, String> {
            let call = Call { method, target: &target, headers: &headers, body: body.as_bytes() };
            let response =
                upstream.call(call).map_err(|problem| upstream.health().error.unwrap_or(problem.to_string()))?;
            let mut text = String::new();
            response.body.take(MAX_REPLY).read_to_string(&mut text).map_err(|error| error.to_string())?;
            Ok((response.status, text))
        };
        // An upstream's timeouts apply to each read, so a deadline for the whole takes a thread.
        let slot = Arc::new(Lock::new(None));
        let filled = slot.clone();
        sync::spawn("call", move || {
            let answer = call();
            filled.update(|slot| *slot = Some(answer));
        })?;
        let answer = slot.wait_at_most(self.patience, Option::is_some).take();
        let answer = answer.unwrap_or_else(|| Err("it did not answer in time".into()));
        answer.map_err(Problem::unavailable).context(format_args!("cannot reach Depsilo at {}", self.url.as_str()))
    }
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn find_token() -> Result<Option<Secret>> {
    let from_file = || std::fs::read_to_string(std::env::home_dir()?.join(".config/depsilo/token")).ok();
    let text = variable("DEPSILO_TOKEN").or_else(from_file).unwrap_or_default();
    read_token(&text, "DEPSILO_TOKEN, or ~/.config/depsilo/token,")
}

fn read_token(text: &str, source: &str) -> Result<Option<Secret>> {
    let token = text.trim_start_matches('\u{feff}').trim();
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Problem::bad_request(format_args!("{source} holds more than a token")));
    }
    Ok((!token.is_empty()).then(|| Secret::new(token)))
}
