//! Users.

use super::Access::{OnBox, Read, Write};
use super::{Call, Route, ok, reply};
use crate::accounts::UserChange;
use crate::http::Reply;
use crate::json::json;
use crate::ops::first_run;
use crate::problem::Result;
use serde::Deserialize;

pub const ROUTES: &[Route] = &[
    Route::get("admin/users", Read, |call| ok(call.app.accounts.users()?)),
    Route::post("admin/users", Write, |call| reply(201, call.app.accounts.add_user(&call.json()?)?)),
    Route::put("admin/users/{id}", Write, change),
    Route::delete("admin/users/{id}", Write, remove),
    Route::post("admin/users/reset-password", OnBox, reset_password),
];

fn change(call: &mut Call) -> Result<Reply> {
    let (id, change): (_, UserChange) = (call.id()?, call.json()?);
    let user = call.app.accounts.change_user(id, &change, &call.caller)?;
    let password = if change.password.is_some() { "password changed" } else { "" };
    let details = [&format!("username: {}", user.username), &call.record.reason, password];
    call.record.reason = details.into_iter().filter(|detail| !detail.is_empty()).collect::<Vec<_>>().join(", ");
    ok(user)
}

fn remove(call: &mut Call) -> Result<Reply> {
    let user = call.app.accounts.remove_user(call.id()?, &call.caller)?;
    call.record.reason = format!("username: {}", user.username);
    ok(json!({ "message": format!("deleted {} and their tokens", user.username) }))
}

fn reset_password(call: &mut Call) -> Result<Reply> {
    #[derive(Deserialize)]
    struct Reset {
        username: String,
        password: String,
    }
    let Reset { username, password } = call.json()?;
    ok(json!({ "username": first_run::reset_password(call.app, username, password)? }))
}
