//! The JSON API: the table of routes, and one call's way through it. Each area has a file with its `ROUTES`.

mod access;
mod call;
mod csv;
mod json;
mod listing;
pub mod on_box;
mod route;

mod activity;
mod agents;
mod air_gap;
mod auth;
mod blocklist;
mod cache;
mod mcp;
mod node;
mod projects;
mod quarantine;
mod rules;
mod settings;
mod setup;
mod tamper;
mod tokens;
mod upstreams;
mod users;
mod warmup;
mod webhooks;

pub use call::Call;
pub use mcp::screen as screen_for_mcp;
pub use route::{Access, Route};

use crate::http::{Reply, Request};
use crate::json::json;
use crate::ops::{App, follow};
use crate::problem::{Problem, Result};
use call::Input;
use serde::Serialize;
use std::net::IpAddr;
use std::sync::Arc;

const AREAS: &[&[Route]] = &[
    &[Route::get("admin/routes", Access::Read, list_routes)],
    activity::ROUTES,
    agents::ROUTES,
    mcp::ROUTES,
    air_gap::ROUTES,
    auth::ROUTES,
    projects::ROUTES,
    blocklist::ROUTES,
    cache::ROUTES,
    node::ROUTES,
    settings::ROUTES,
    quarantine::ROUTES,
    rules::ROUTES,
    setup::ROUTES,
    tamper::ROUTES,
    tokens::ROUTES,
    upstreams::ROUTES,
    users::ROUTES,
    warmup::ROUTES,
    webhooks::ROUTES,
];

fn routes() -> impl Iterator<Item = &'static Route> {
    AREAS.iter().copied().flatten()
}

/// Whether the answer for this path is the API's, be it a 404.
pub fn owns(path: &str) -> bool {
    path == "/api" || path.starts_with("/api/") || routes().any(|route| route.path == path.trim_end_matches('/'))
}

pub fn answer(app: &Arc<App>, request: &mut Request, server_url: &str, address: IpAddr) -> Reply {
    let caller = access::identify(app, request.header("Authorization"));
    let (method, target) = (request.method().to_owned(), request.target().to_owned());
    let mut reply = dispatch(Call::new(app, caller, server_url, address, &target, Input::Http(request)), &method);
    if reply.headers.get("Cache-Control").is_none() {
        reply.headers.add("Cache-Control", "no-store");
    }
    reply
}

fn dispatch(mut call: Call, method: &str) -> Reply {
    let mut run = || {
        let (route, parameters) = route::find(routes(), method, call.path)?;
        access::authorise(route.access, &call.caller)?;
        call.parameters = parameters;
        let is_followed = |(name, id): &(_, String)| *name == "id" && id.parse().is_ok_and(|id: i64| id < 0);
        follow::check_editable(call.app, route.changes_something() && call.parameters.iter().any(is_followed))?;
        let reply = (route.handler)(&mut call)?;
        if route.changes_something() && reply.status < 400 {
            // The change has been made, and its reply may hold a secret that is shown only once.
            call.audit(method).unwrap_or_else(|problem| log::error!("cannot write the audit log: {problem}"));
        }
        if route.method != "GET" && route.path != mcp::PATH && reply.status < 400 {
            call.app.keep_copies()?;
        }
        Ok::<_, Problem>(reply)
    };
    let reply = run().unwrap_or_else(Reply::from);
    call.app.note_work();
    reply
}

/// 200 with a JSON body.
pub fn ok(body: impl Serialize) -> Result<Reply> {
    reply(200, body)
}

#[inline(never)]
pub fn reply(status: u16, body: impl Serialize) -> Result<Reply> {
    Ok(Reply::json(status, &serde_json::to_value(body).map_err(Problem::internal)?))
}

fn list_routes(_: &mut Call) -> Result<Reply> {
    let describe = |route: &Route| json!({ "method": route.method, "path": route.full_path(), "access": route.access });
    ok(routes().map(describe).collect::<Vec<_>>())
}
