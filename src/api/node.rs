//! What other Depsilo servers ask of this one.

use super::Access::{Follow, Public};
use super::{Call, Route};
use crate::http::Reply;
use crate::ops::{follow, parent, peer};
use crate::problem::{Problem, Result};
use serde::Serialize;

pub const ROUTES: &[Route] = &[
    Route::get("node/repositories", Public, |call| tagged(call, parent::offers(call.app))),
    Route::get("node/decisions", Follow, |call| tagged(call, follow::decisions(call.app)?)),
];

/// They ask every few seconds, and most often nothing has changed.
fn tagged(call: &Call, body: impl Serialize) -> Result<Reply> {
    let json = serde_json::to_vec(&body).map_err(Problem::internal)?;
    let tag = peer::tag(&json);
    let is_known = call.header("If-None-Match") == Some(&tag);
    Ok(if is_known { Reply::empty(304) } else { Reply::bytes(200, "application/json", json) }.header("ETag", tag))
}
