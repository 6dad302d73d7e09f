//! Settings.

use super::Access::{Read, Write};
use super::{Call, Route, ok};
use crate::http::Reply;
use crate::ops::settings;
use crate::problem::Result;

pub const ROUTES: &[Route] = &[
    Route::get("admin/settings", Read, |call| ok(settings::show(call.app)?)),
    Route::put("admin/settings", Write, change),
];

fn change(call: &mut Call) -> Result<Reply> {
    let (answer, summary) = settings::change(call.app, call.json()?)?;
    call.record.reason = summary;
    ok(answer)
}
