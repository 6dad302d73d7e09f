//! What has happened: the request log, the audit log and the traffic figures.

use super::Access::Read;
use super::csv::Csv;
use super::{Call, Route, ok};
use crate::clock::{self, DAY, Time};
use crate::http::Reply;
use crate::json::json;
use crate::ops::{audit, dashboard, logs};
use crate::problem::{Problem, Result};

pub const ROUTES: &[Route] = &[
    Route::get("admin/logs", Read, |call| ok(logs::list(call.app, log_filter(call)?, call.paging()?)?)),
    Route::get("admin/logs/export", Read, export_log),
    Route::get("admin/logs/{id}", Read, |call| ok(logs::detail(call.app, call.id()?)?)),
    Route::get("admin/audit-logs", Read, |call| ok(audit::list(call.app, audit_filter(call)?, call.paging()?)?)),
    Route::get("admin/audit-logs/export", Read, export_audit),
    Route::get("admin/dashboard", Read, |call| ok(dashboard::dashboard(call.app)?)),
    Route::get("admin/dashboard/trends", Read, |call| ok(dashboard::trends(call.app, call.query("range"))?)),
    Route::get("admin/dashboard/recent-downloads", Read, recent_downloads),
    Route::get("admin/bandwidth", Read, |call| ok(dashboard::bandwidth(call.app, call.query("range"))?)),
];

fn log_filter<'a>(call: &'a Call) -> Result<logs::Filter<'a>> {
    Ok(logs::Filter {
        search: call.search()?,
        ecosystem: call.ecosystem()?,
        results: call.query_as("result")?.or(call.query_as("hit")?),
        address: call.query("ip"),
        status: call.query_as("status")?,
        only_downloads: false,
        after_id: call.query_as("after_id")?,
        before_id: call.query_as("before_id")?,
    })
}

fn audit_filter<'a>(call: &'a Call) -> Result<audit::Filter<'a>> {
    let time = |name: &str, day_offset: Time| {
        let unreadable = || Problem::bad_request(format_args!("`{name}` must be a date or an RFC 3339 time"));
        // A `+` that was not encoded arrives as a space.
        let read = |text: &str| clock::parse_time(text).or_else(|| clock::parse_time(&text.replace(' ', "+")));
        let parse =
            |text: &str| Ok(read(text).ok_or_else(unreadable)? + if text.contains(':') { 0 } else { day_offset });
        call.query(name).map(parse).transpose() as Result<_>
    };
    Ok(audit::Filter {
        kind: call.query("kind"),
        action: call.query("action").or(call.query("result")),
        ecosystem: call.query("ecosystem"),
        package: call.query("package"),
        search: call.search()?,
        address: call.query("ip"),
        start: time("start", 0)?,
        end: time("end", DAY - 1)?,
    })
}

fn export_log(call: &mut Call) -> Result<Reply> {
    let mut csv = Csv::new(
        "id,created_at,request_id,adapter_type,method,cache_key,package_name,version,hit,cache_result,upstream,\
         latency_ms,status_code,bytes_sent,client_ip,token_id,code,cause",
    );
    logs::export(call.app, log_filter(call)?, |row| csv.add(&row))?;
    Ok(csv.download("depsilo-requests.csv"))
}

fn export_audit(call: &mut Call) -> Result<Reply> {
    let mut csv = Csv::new(
        "id,created_at,last_at,count,kind,action,actor,ecosystem,package_name,version,reason,client_ip,token_id",
    );
    audit::export(call.app, audit_filter(call)?, |row| csv.add(&row))?;
    Ok(csv.download("depsilo-audit.csv"))
}

fn recent_downloads(call: &mut Call) -> Result<Reply> {
    let filter = logs::Filter { only_downloads: true, ..logs::Filter::default() };
    let limit = call.query_as("limit")?.unwrap_or(20).clamp(1, 200);
    ok(json!({ "items": logs::latest(call.app, filter, limit)? }))
}
