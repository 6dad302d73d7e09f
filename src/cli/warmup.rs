//! `depsilo warmup`: starts a job, shows its progress, and lists what could not be had.

use super::local::Local;
use super::remote::{Remote, variable};
use super::{Arguments, Command, exit_code, print};
use crate::json::{items, json, number, text};
use crate::lockfile;
use crate::problem::{Context, Problem, Result};
use crate::text::size;
use serde_json::Value;
use std::fs::File;
use std::io::{IsTerminal, Read};
use std::process::ExitCode;
use std::time::Duration;

pub const COMMAND: Command = Command {
    name: "warmup",
    summary: "Fetch packages, or all that some lockfiles need, into the cache",
    usage: "ECOSYSTEM PACKAGE... | --from FILE... [OPTIONS]

      --from FILE...       Lockfiles, lists of images, or a wanted list
      --platform PLATFORM  Only wheels for this platform, such as linux_x86_64; repeatable
      --python VERSION     Only wheels for this Python, such as 3.12; repeatable
      --pin                Never evict what is fetched
  -c, --config FILE        Config file (default: config.toml in the state directory)
  -j, --json               Print JSON

A package is a name, or a name with an exact version: requests==2.32.3, react@18.3.1, alpine:3.20.
With DEPSILO_TOKEN set, the server at DEPSILO_URL is warmed; otherwise this machine's own, running or not.
Exits 1 if anything could not be fetched. Running it again fetches only what is still missing.",
    run,
};

const JOBS: &str = "admin/cache/warmup";
const BAR_WIDTH: u64 = 30;
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let (wants_json, config) = (arguments.json, arguments.config(&[])?);
    let (mut files, mut request) = (arguments.values("--from")?, wheel_flags(&mut arguments)?);
    request["pin"] = arguments.flag("--pin").into();
    match (files.is_empty(), &arguments.words()?[..]) {
        (false, more) => files.extend_from_slice(more),
        (true, [ecosystem, packages @ ..]) if !packages.is_empty() => {
            (request["ecosystem"], request["packages"]) = (json!(ecosystem), json!(packages));
        }
        _ => return Err(Problem::bad_request("use `warmup ECOSYSTEM PACKAGE...` or `warmup --from FILE...`")),
    }
    request["lockfiles"] = read_lockfiles(&files)?;

    let remote = Remote::from_environment()?;
    let is_elsewhere = remote.has_token() || (variable("DEPSILO_URL").is_some() && !config.database_path().exists());
    let mut local = Local::new(&config).adopting_upstreams();
    let mut call = |method, target: &str, body: &Value| match is_elsewhere {
        true => remote.send(method, &format!("/api/v1/{target}"), Some(body).filter(|body| !body.is_null())),
        false => local.call(method, target, body),
    };
    let job = format!("{JOBS}/{}", text(&call("POST", JOBS, &request)?["job_id"]));
    follow(|| call("GET", &format!("{job}?items=false"), &Value::Null))?;
    let mut report = call("GET", &job, &Value::Null)?;

    let is_whole = report["status"] == "succeeded";
    (report["ok"], report["message"]) = (is_whole.into(), summary(&report).into());
    print(if wants_json { report.to_string() } else { shortfall(&report) + text(&report["message"]) });
    Ok(exit_code(is_whole))
}

pub(super) fn wheel_flags(arguments: &mut Arguments) -> Result<Value> {
    Ok(json!({ "platforms": arguments.values("--platform")?, "pythons": arguments.values("--python")? }))
}

pub(super) fn read_lockfiles(paths: &[String]) -> Result<Value> {
    let read = |path: &String| {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(lockfile::MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.context(format_args!("cannot read {path}"))?;
        Ok(json!({ "name": path, "content": lockfile::decode(&bytes) }))
    };
    paths.iter().map(read).collect()
}

/// Returns when the job has ended.
fn follow(mut look: impl FnMut() -> Result<Value>) -> Result<()> {
    let (is_watched, mut pause) = (std::io::stderr().is_terminal(), Duration::from_millis(5));
    loop {
        let job = look()?;
        let is_open = matches!(text(&job["status"]), "queued" | "running" | "cancelling");
        if is_watched {
            eprint!("\r\x1b[K{}", if is_open { bar(&job) } else { String::new() });
        }
        if !is_open {
            return Ok(());
        }
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

fn bar(job: &Value) -> String {
    let [done, total, failed, bytes] = ["done", "packages", "failed", "bytes"].map(|field| number(&job[field]));
    let filled = "#".repeat((BAR_WIDTH * done.min(total) / total.max(1)) as usize);
    let failed = if failed > 0 { format!(", {failed} failed") } else { String::new() };
    format!("[{filled:-<0$}] {done}/{total}, {1}{failed}", BAR_WIDTH as usize, size(bytes))
}

/// A line for each thing that needs a word.
fn shortfall(job: &Value) -> String {
    let list = |field: &str| items(&job[field]);
    let skipped = list("skipped").map(|skipped| {
        let [package, reason, file] = ["package", "reason", "file"].map(|field| text(&skipped[field]));
        format!("skipped  {package} {reason} ({file})\n")
    });
    let items = list("items").filter(|item| item["detail"].is_string()).map(|item| {
        let label = if item["status"] == "failed" { "failed" } else { "note" };
        format!("{label:<9}{}: {}\n", text(&item["package"]), text(&item["detail"]))
    });
    skipped.chain(items).collect()
}

fn summary(job: &Value) -> String {
    let [done, total, failed, files, bytes] =
        ["done", "packages", "failed", "files", "bytes"].map(|field| number(&job[field]));
    let ending = match text(&job["status"]) {
        status @ ("cancelled" | "interrupted") => format!("; the job was {status}"),
        _ => String::new(),
    };
    format!("Warmed {} of {total} packages: {files} files, {}{ending}", done.saturating_sub(failed), size(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bar_fills_with_the_job() {
        let job = json!({ "done": 4, "packages": 12, "failed": 1, "bytes": 2048 });
        assert_eq!(bar(&job), "[##########--------------------] 4/12, 2.0 KiB, 1 failed");
    }
}
