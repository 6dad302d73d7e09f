//! API calls for commands that run on the box: to the running server, or with none, in this process.

use crate::api::on_box;
use crate::config::Config;
use crate::ops::{App, upstreams};
use crate::problem::Result;
use serde_json::Value;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long another command, or a server that is starting or stopping, may hold the state directory.
const PATIENCE: Duration = Duration::from_secs(15);

/// `target` is under `/api/v1/`, and a null `body` is none. Waits for as long as the call takes.
///
/// The server has its own working directory, so any path in `body` must be absolute.
pub fn call(config: &Config, method: &str, target: &str, body: &Value) -> Result<Value> {
    Local::new(config).call(method, target, body)
}

/// For several calls. With no server, it keeps the state directory from the first until it is dropped.
pub struct Local<'a> {
    config: &'a Config,
    app: Option<Arc<App>>,
    adopts_upstreams: bool,
}

impl<'a> Local<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self { config, app: None, adopts_upstreams: false }
    }

    /// For calls that fetch, perhaps before a server has ever started.
    pub fn adopting_upstreams(self) -> Self {
        Self { adopts_upstreams: true, ..self }
    }

    pub fn call(&mut self, method: &str, target: &str, body: &Value) -> Result<Value> {
        let message = on_box::message(method, target, &if body.is_null() { String::new() } else { body.to_string() });
        let (port, started) = (self.config.server.port, Instant::now());
        loop {
            if let Some(app) = &self.app {
                let answer = on_box::answer(app, port, &message);
                app.write_activity()?;
                return on_box::read_answer(&answer);
            }
            if let Some(answer) = on_box::send(&self.config.state_directory, &message)? {
                return on_box::read_answer(&answer);
            }
            match App::open(self.config.clone()) {
                Err(problem) if problem.code == "STATE_DIRECTORY_IN_USE" && started.elapsed() < PATIENCE => {
                    std::thread::sleep(Duration::from_millis(50));
                }
                app => {
                    let app = self.app.insert(app?);
                    if self.adopts_upstreams {
                        upstreams::adopt_missing(app, port)?;
                    }
                }
            }
        }
    }
}
