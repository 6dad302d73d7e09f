//! The Model Context Protocol at `POST /mcp`: plain JSON replies, no sessions and no event stream.
//!
//! `api/mcp.rs` is the HTTP side. `rpc` reads messages, `methods` answers them, and `tools` has the six tools.

mod methods;
mod rpc;
#[cfg(test)]
mod tests;
mod tools;

pub use rpc::HEADERS;

use crate::accounts::Credential;
use crate::clock::{self, MINUTE, Time};
use crate::config::BaseUrl;
use crate::http::Headers;
use crate::ops::App;
use crate::problem::{Problem, Result};
use crate::sync::Lock;

/// For each credential. An agent in a loop meets it; a team that shares one token does not.
const TOOL_CALLS_A_MINUTE: u32 = 1200;

/// What a method may know of its caller.
pub struct Context<'a> {
    pub app: &'a App,
    pub url: &'a BaseUrl,
    pub credential: Credential,
}

/// Answers the body of one POST, with an HTTP status and the JSON to send, if any. `headers` has those of `HEADERS`.
pub fn answer(context: &Context, headers: &Headers, body: &[u8]) -> (u16, Option<serde_json::Value>) {
    rpc::answer(headers, body, &|call| methods::call(context, call))
}

impl Context<'_> {
    fn count_tool_call(&self) -> Result<()> {
        /// Each credential's calls in the minute that they are counted for.
        static CALLS: Lock<Vec<(Credential, Time, u32)>> = Lock::new(Vec::new());
        let (mut calls, now) = (CALLS.lock(), clock::now());
        calls.retain(|(_, since, _)| (0..MINUTE).contains(&(now - since)));
        match calls.iter_mut().find(|(credential, ..)| *credential == self.credential) {
            None => calls.push((self.credential, now, 1)),
            Some((.., count)) if *count < TOOL_CALLS_A_MINUTE => *count += 1,
            Some((_, since, _)) => {
                let wait = *since + MINUTE - now;
                let message =
                    format_args!("over {TOOL_CALLS_A_MINUTE} tool calls in a minute; try again in {wait} seconds");
                return Err(Problem::new(429, "RATE_LIMITED", message));
            }
        }
        Ok(())
    }
}
