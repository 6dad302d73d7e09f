//! Setting up: this server at its first start, and the clients that use it.

use super::Access::Public;
use super::{Call, Route, ok};
use crate::http::Reply;
use crate::json::json;
use crate::ops::{first_run, setup};
use crate::problem::{Problem, Result};

pub const ROUTES: &[Route] = &[
    Route::get("setup/status", Public, status),
    Route::post("setup/complete", Public, complete),
    Route::get("ecosystems", Public, ecosystems),
    Route::get("setup/{ecosystem}", Public, client_settings),
];

fn ecosystems(call: &mut Call) -> Result<Reply> {
    ok(setup::catalogue(call.app)?)
}

fn status(call: &mut Call) -> Result<Reply> {
    let is_pending = !call.app.accounts.has_administrator()?;
    ok(json!({ "needs_setup": is_pending, "token_required": is_pending }))
}

fn complete(call: &mut Call) -> Result<Reply> {
    let token = call.header("X-Depsilo-Bootstrap-Token").unwrap_or_default().to_owned();
    first_run::admit(call.app, &token)?;
    let unreadable = |problem: Problem| problem.with_code("INVALID_BODY");
    first_run::complete(call.app, &token, call.json().map_err(unreadable)?, call.address)?;
    ok(json!({
        "status": "ok",
        "message": "the administrator has been created; log in",
        "reconnect_url": call.server_url,
        "restart_strategy": "none",
    }))
}

fn client_settings(call: &mut Call) -> Result<Reply> {
    let url = call.app.projects.url(call.server_url, call.query("project"))?;
    ok(setup::client_settings(call.app, &url, call.parameter("ecosystem"), call.query("repository"))?)
}
