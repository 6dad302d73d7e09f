//! API tokens.

use super::Access::{Read, Write};
use super::{Call, Route, ok, reply};
use crate::http::Reply;
use crate::json::json;
use crate::problem::Result;

pub const ROUTES: &[Route] = &[
    Route::get("admin/tokens", Read, |call| ok(call.app.accounts.tokens()?)),
    Route::post("admin/tokens", Write, create),
    Route::delete("admin/tokens/{id}", Write, revoke),
];

fn create(call: &mut Call) -> Result<Reply> {
    let (token, secret) = call.app.accounts.add_token(&call.json()?, call.caller.user)?;
    let body = json!({
        "id": token.id,
        "name": token.name,
        "token": secret,
        "permissions": token.permissions,
        "expires_at": token.expires_at,
        "warning": "Save this token now. It cannot be shown again.",
    });
    reply(201, body)
}

fn revoke(call: &mut Call) -> Result<Reply> {
    let token = call.app.accounts.revoke_token(call.id()?)?;
    call.record.reason = format!("name: {}", token.name);
    ok(json!({ "message": format!("revoked token {} ({})", token.id, token.name) }))
}
