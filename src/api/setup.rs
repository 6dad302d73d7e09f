//! Setting up: this server at its first start, and the clients that use it.

use super::Access::Public;
use super::{Call, Route, ok};
use crate::http::Reply;
use crate::ops::setup;
use crate::problem::Result;

pub const ROUTES: &[Route] =
    &[Route::get("ecosystems", Public, ecosystems), Route::get("setup/{ecosystem}", Public, client_settings)];

fn ecosystems(call: &mut Call) -> Result<Reply> {
    ok(setup::catalogue(call.app)?)
}

fn client_settings(call: &mut Call) -> Result<Reply> {
    let url = call.app.projects.url(call.server_url, call.query("project"))?;
    ok(setup::client_settings(call.app, &url, call.parameter("ecosystem"), call.query("repository"))?)
}
