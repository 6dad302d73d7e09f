//! `/health`, `/live` and `/ready`.

use crate::http::Reply;
use crate::json::json;
use crate::ops::{App, readiness};
use crate::{VERSION, clock};

pub fn live(app: &App) -> Reply {
    let body = json!({ "status": "healthy", "version": VERSION, "uptime": clock::span(app.uptime_seconds()) });
    Reply::json(200, &body).header("Cache-Control", "no-store").header("Access-Control-Allow-Origin", "*")
}

pub fn ready(app: &App) -> Reply {
    let (database, storage) = (readiness::check_databases(app).is_ok(), readiness::check_storage(app).is_ok());
    let word = |is_ready| if is_ready { "ready" } else { "unavailable" };
    let (status, summary) = if database && storage { (200, "ready") } else { (503, "not_ready") };
    let checks = json!({ "database": word(database), "storage": word(storage) });
    let body = json!({ "status": summary, "version": VERSION, "checks": checks, "policy": readiness::policy(app) });
    Reply::json(status, &body).header("Cache-Control", "no-store")
}
