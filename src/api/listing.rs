//! Policy's lists, which are narrowed by ecosystem and package and counted by offset.

use super::{Call, ok};
use crate::config::Moment;
use crate::http::Reply;
use crate::json::json;
use crate::policy::fold;
use crate::problem::Result;
use crate::{clock, ecosystems};
use serde::Serialize;

const DEFAULT_LIMIT: i64 = 50;
const MAX_LIMIT: i64 = 500;

/// `limit` and `offset`.
pub(super) fn window(call: &Call) -> Result<(i64, i64)> {
    let limit = call.query_as("limit")?.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT);
    Ok((limit, call.query_as::<i64>("offset")?.unwrap_or(0).max(0)))
}

/// `{items, total, now}` for the part of a list that the query asks for.
pub(super) fn listing<T: Serialize>(call: &Call, mut items: Vec<T>, name: fn(&T) -> (&str, &str)) -> Result<Reply> {
    retain_wanted(call, &mut items, name)?;
    let (limit, offset) = window(call)?;
    let page: Vec<_> = items.iter().skip(offset as usize).take(limit as usize).collect();
    ok(json!({ "items": page, "total": items.len(), "now": Moment(clock::now()) }))
}

/// Keeps what is of the query's `ecosystem`, and has its `package` as a part of the name.
fn retain_wanted<T>(call: &Call, items: &mut Vec<T>, name: fn(&T) -> (&str, &str)) -> Result<()> {
    let wanted = call.query("ecosystem").map(ecosystems::named).transpose()?;
    let part = call.query("package").unwrap_or_default();
    items.retain(|item| {
        let (ecosystem, package) = name(item);
        wanted.is_none_or(|wanted| wanted.about().name == ecosystem)
            && ecosystems::named(ecosystem).is_ok_and(|own| fold(own, package).contains(&fold(own, part)))
    });
    Ok(())
}
