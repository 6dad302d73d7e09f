//! The Model Context Protocol at `POST /mcp`: plain JSON replies, no sessions and no event stream.
//!
//! This file is the HTTP side. `rpc` reads messages, `methods` answers them, and `tools` has the six tools.

mod methods;
mod rpc;
#[cfg(test)]
mod tests;
mod tools;

use crate::accounts::Credential;
use crate::api::{self, Access, Call};
use crate::clock::{self, MINUTE, Time};
use crate::config::BaseUrl;
use crate::http::{Headers, Reply, Request};
use crate::ops::App;
use crate::problem::{Problem, Result};
use crate::sync::Lock;
use crate::upstream::is_loopback;
use url::Url;

pub const PATH: &str = "/mcp";
const MAX_BODY: u64 = 64 * 1024;
/// For each credential. An agent in a loop meets it; a team that shares one token does not.
const TOOL_CALLS_A_MINUTE: u32 = 1200;

/// What a method may know of its caller.
struct Context<'a> {
    app: &'a App,
    url: &'a BaseUrl,
    credential: Credential,
}

/// What is refused before the API's own routing: a foreign `Origin`, then a bad token whatever the method, and the
/// OAuth discovery that a 401 sets off in some clients, which report anything but a JSON 404 as a parse error.
pub fn screen(app: &App, request: &Request) -> Result<()> {
    let path = request.path().trim_end_matches('/');
    let is_discovery = ["/.well-known/oauth-", "/.well-known/openid-"].iter().any(|start| path.starts_with(start));
    if is_discovery || path == "/register" {
        return Err(Problem::not_found(
            "Depsilo has no OAuth; give the client an `Authorization: Bearer TOKEN` header",
        ));
    }
    if path != PATH {
        return Ok(());
    }
    if request.header("Origin").is_some_and(|origin| !is_trusted_origin(app, origin)) {
        return Err(Problem::new(
            403,
            "FORBIDDEN",
            "a web page may call this only from loopback or `server.external_url`",
        ));
    }
    api::admit(app, request, Access::Read)
}

/// `Host` proves nothing here: a page that has rebound its name to this server controls both headers.
fn is_trusted_origin(app: &App, origin: &str) -> bool {
    let own = app.config.get().server.external_url.as_ref().and_then(|own| Url::parse(own.as_str()).ok());
    Url::parse(origin).is_ok_and(|url| is_loopback(&url) || own.is_some_and(|own| own.origin() == url.origin()))
}

pub fn answer(call: &mut Call) -> Result<Reply> {
    let body = call.body(MAX_BODY)?;
    let headers: Headers = rpc::HEADERS.iter().filter_map(|name| Some((*name, call.header(name)?))).collect();
    let url = BaseUrl::try_from(call.server_url.to_owned()).map_err(Problem::bad_request)?;
    let context = Context { app: call.app, url: &url, credential: call.caller.credential };
    Ok(match rpc::answer(&headers, &body, &|call| methods::call(&context, call)) {
        (status, Some(reply)) => Reply::json(status, &reply),
        (status, None) => Reply::empty(status),
    })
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
