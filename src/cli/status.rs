//! `depsilo status`

use super::remote::Remote;
use super::{Arguments, Command, complain, print};
use crate::json::{items, json, number, text};
use crate::problem::Result;
use crate::text::size;
use serde_json::Value;
use std::process::ExitCode;
use std::time::Duration;

pub const COMMAND: Command = Command {
    name: "status",
    summary: "Show the server's health, traffic and cache",
    usage: "[--json]

Asks the server at DEPSILO_URL. With DEPSILO_TOKEN, it also shows the cache by ecosystem.",
    run,
};

const PATIENCE: Duration = Duration::from_secs(10);

fn run(arguments: Arguments) -> Result<ExitCode> {
    let (wants_json, remote) = (arguments.json, Remote::for_reading()?.within(PATIENCE));
    arguments.finish()?;
    let (health, stats) = (remote.get("/health")?, remote.get("/api/v1/stats")?);
    let mut status = json!({
        "ok": true,
        "url": remote.url,
        "version": health["version"],
        "status": stats["service"]["status"],
        "uptime": health["uptime"],
        "stats": stats,
    });
    if remote.has_token() {
        match remote.get("/api/v1/admin/cache/distribution") {
            Ok(distribution) => status["cache_distribution"] = distribution,
            Err(problem) => complain(&format_args!("cannot show the cache by ecosystem: {problem}")),
        }
    }
    Ok(if wants_json { print(status) } else { print(describe(&status)) })
}

fn describe(status: &Value) -> String {
    let bytes = |value: &Value| size(number(value));
    let (today, cache) = (&status["stats"]["today"], &status["stats"]["cache"]);
    let [version, url, health, uptime] = ["version", "url", "status", "uptime"].map(|key| text(&status[key]));
    let (hits, saved) = (today["hit_rate"].as_f64().unwrap_or(0.0) * 100.0, bytes(&today["bytes_saved"]));
    let mut lines = vec![
        format!("Depsilo {version} at {url}: {health}, up for {uptime}"),
        format!("Today     {} requests, {hits:.0}% hits, {saved} saved", today["total_requests"]),
        format!("Cache     {} files, {}", cache["total_files"], bytes(&cache["total_size_bytes"])),
    ];
    for part in items(&status["cache_distribution"]["by_type"]) {
        lines.push(format!(
            "          {}: {} files, {}",
            text(&part["type"]),
            part["file_count"],
            bytes(&part["size"])
        ));
    }
    for upstream in items(&status["stats"]["upstreams"]) {
        let fault = if upstream["healthy"] == true { "" } else { " (down)" };
        lines.push(format!("Upstream  {}: {}{fault}", text(&upstream["adapter"]), text(&upstream["url"])));
    }
    lines.join("\n")
}
