//! Logging in and out, and asking who one is.

use super::Access::{Public, Read};
use super::{Call, Route, ok};
use crate::accounts::Credential;
use crate::http::Reply;
use crate::json::json;
use crate::problem::{Problem, Result};
use serde::Deserialize;

pub const ROUTES: &[Route] = &[
    Route::post("auth/login", Public, log_in),
    Route::post("auth/logout", Read, log_out),
    Route::post("auth/refresh", Read, refresh),
    Route::get("auth/me", Read, me),
];

const MAX_LOGIN: u64 = 8 * 1024;

fn log_in(call: &mut Call) -> Result<Reply> {
    #[derive(Deserialize)]
    struct Login {
        username: String,
        password: String,
    }
    let Login { username, password } = call.json_within(MAX_LOGIN)?;
    let life = call.app.config.get().auth.token_ttl.0;
    let (user, session) = call.app.accounts.log_in(username.trim(), &password, call.address, life)?;
    let user = json!({ "id": user.id, "username": user.username, "role": user.role });
    ok(json!({ "token": session.secret, "expires_at": session.expires_at, "user": user }))
}

fn log_out(call: &mut Call) -> Result<Reply> {
    let Credential::Session(id) = call.caller.credential else {
        return ok(json!({ "message": "an API token stays valid until it is revoked" }));
    };
    call.app.accounts.end_session(id)?;
    ok(json!({ "message": "logged out" }))
}

fn refresh(call: &mut Call) -> Result<Reply> {
    let Credential::Session(id) = call.caller.credential else {
        return Err(Problem::new(401, "UNAUTHORIZED", "only a login can be refreshed, not an API token"));
    };
    let session = call.app.accounts.renew_session(id, call.app.config.get().auth.token_ttl.0)?;
    ok(json!({ "token": session.secret, "expires_at": session.expires_at }))
}

fn me(call: &mut Call) -> Result<Reply> {
    let caller = &call.caller;
    let permissions = if let Credential::Token(_, permissions) = caller.credential { Some(permissions) } else { None };
    ok(json!({
        "id": caller.user,
        "username": caller.name,
        "role": caller.role,
        "enabled": true,
        // Clients know a login by this word, although the token is opaque.
        "auth_method": if permissions.is_some() { "api_token" } else { "jwt" },
        "token_permissions": permissions,
        "can_write": caller.can_write(),
    }))
}
