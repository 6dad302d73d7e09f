//! What agents and their operators read: discovery, prompts, figures and the doctor's checks.

use super::Access::{Public, Read};
use super::{Call, Route, ok};
use crate::config::BaseUrl;
use crate::ecosystems;
use crate::http::Reply;
use crate::ops::{discover, doctor, prompts, status};
use crate::problem::{Problem, Result};

pub const ROUTES: &[Route] = &[
    Route::get("discover", Public, |call| ok(discover::discover(call.app, call.server_url)?)),
    Route::get("stats", Public, |call| ok(status::stats(call.app)?)),
    Route::get("agent-prompt", Public, |call| Ok(Reply::text(200, prompts::agent(&address_in_prompt(call)?)))),
    Route::get("integration-prompt", Public, integration_prompt),
    Route::get("admin/doctor", Read, |call| ok(doctor::report(&doctor::examine(call.app)))),
];

fn integration_prompt(call: &mut Call) -> Result<Reply> {
    let chosen = ecosystems::listed(call.query("ecosystem").unwrap_or_default())?;
    Ok(Reply::text(200, prompts::integration(&address_in_prompt(call)?, &chosen)))
}

/// A prompt is read by an agent that runs commands, so `url` can be nothing but an address.
fn address_in_prompt(call: &Call) -> Result<BaseUrl> {
    BaseUrl::try_from(call.query("url").unwrap_or(call.server_url).to_owned())
        .map_err(|rule| Problem::new(400, "INVALID_URL", format_args!("`url` {rule}")))
}
