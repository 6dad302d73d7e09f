//! The one place that decides whether a caller may use a route.

use super::Access;
use crate::accounts::{Caller, Credential};
use crate::http::Request;
use crate::ops::App;
use crate::problem::{Problem, Result};
use std::sync::Arc;

/// Only Bearer counts: a browser would send remembered Basic credentials with another site's requests.
pub(super) fn identify(app: &App, authorization: Option<&str>) -> Arc<Caller> {
    let bearer = authorization.and_then(|value| value.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("Bearer"));
    bearer.and_then(|(_, secret)| app.accounts.identify(secret.trim())).unwrap_or_else(|| Caller::anonymous().into())
}

pub(super) fn authorise(access: Access, caller: &Caller) -> Result<()> {
    let forbidden = |message| Err(Problem::new(403, "FORBIDDEN", message));
    match (access, caller.credential) {
        (Access::Public, _) | (_, Credential::OnBox) => Ok(()),
        (_, Credential::None) => Err(Problem::new(
            401,
            "UNAUTHORIZED",
            "the token is missing, wrong, expired or revoked; send `Authorization: Bearer TOKEN`, \
             with one from `depsilo token create` or the admin pages",
        )
        .header("WWW-Authenticate", "Bearer realm=\"depsilo\"")),
        (Access::OnBox, _) => forbidden("only a `depsilo` command run on the server's own machine can do this"),
        (Access::Write, _) if !caller.can_write() => {
            forbidden("this needs an administrator's login, or a readwrite token whose owner is one")
        }
        (Access::Follow, _) if !caller.can_follow() => {
            forbidden("this needs a token from `depsilo token create NAME --permissions follow`")
        }
        (Access::Read | Access::Follow | Access::Write, _) => Ok(()),
    }
}

/// Decides ahead of routing, and tells a client whose token was refused so, as RFC 6750 has it.
pub(super) fn admit(app: &App, request: &Request, access: Access) -> Result<()> {
    let authorization = request.header("Authorization");
    authorise(access, &identify(app, authorization)).map_err(|mut problem| {
        for (_, challenge) in problem.headers.iter_mut().filter(|(name, _)| *name == "WWW-Authenticate") {
            challenge.extend(authorization.map(|_| ", error=\"invalid_token\""));
        }
        problem
    })
}
