//! The HTTP side of `/mcp`: who may call it, and the way from a request to the protocol and back.

use super::{Access, Call, Route, access};
use crate::config::BaseUrl;
use crate::http::{Headers, Reply, Request};
use crate::mcp::{self, Context};
use crate::ops::App;
use crate::problem::{Problem, Result};
use crate::upstream::is_loopback;
use url::Url;

pub(super) const PATH: &str = "/mcp";
const MAX_BODY: u64 = 64 * 1024;

pub const ROUTES: &[Route] = &[Route::post(PATH, Access::Read, answer)];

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
    access::admit(app, request, Access::Read)
}

/// `Host` proves nothing here: a page that has rebound its name to this server controls both headers.
fn is_trusted_origin(app: &App, origin: &str) -> bool {
    let own = app.config.get().server.external_url.as_ref().and_then(|own| Url::parse(own.as_str()).ok());
    Url::parse(origin).is_ok_and(|url| is_loopback(&url) || own.is_some_and(|own| own.origin() == url.origin()))
}

fn answer(call: &mut Call) -> Result<Reply> {
    let body = call.body(MAX_BODY)?;
    let headers: Headers = mcp::HEADERS.iter().filter_map(|name| Some((*name, call.header(name)?))).collect();
    let url = BaseUrl::try_from(call.server_url.to_owned()).map_err(Problem::bad_request)?;
    let context = Context { app: call.app, url: &url, credential: call.caller.credential };
    Ok(match mcp::answer(&context, &headers, &body) {
        (status, Some(reply)) => Reply::json(status, &reply),
        (status, None) => Reply::empty(status),
    })
}
