//! Which token a package request carries, and the refusal of one that must carry a token and does not.

use crate::http::Request;
use crate::json::json;
use crate::ops::App;
use crate::problem::{Problem, Result};

const REMEDY: &str = "this mirror needs a valid Depsilo API token, as a Bearer token or as the password";

/// The id of the request's API token, if it has a valid one. Never waits.
pub fn admit(app: &App, request: &Request) -> Result<Option<i64>> {
    let caller = request.secret().and_then(|secret| app.accounts.identify(&secret));
    if caller.is_none() && app.config.get().auth.require_for_proxy {
        return Err(challenge());
    }
    Ok(caller.and_then(|caller| caller.token()))
}

/// One form suits every client. Those that wait to be asked (Maven, NuGet, Docker) all know Basic, and a Bearer
/// challenge would send container clients to look for a token service. npm prints `error`; they print `errors`.
fn challenge() -> Problem {
    Problem::new(401, "UNAUTHORIZED", REMEDY)
        .field("error", REMEDY)
        .field("errors", json!([{ "code": "UNAUTHORIZED", "message": REMEDY }]))
        .header("WWW-Authenticate", "Basic realm=\"depsilo\"")
        .header("Docker-Distribution-API-Version", "registry/2.0")
        .header("Cache-Control", "no-store")
}
