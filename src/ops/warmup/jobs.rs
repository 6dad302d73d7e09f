//! Warmup jobs: one runs at a time, in memory, and is saved when it starts and when it ends.

use super::TASKS_AT_ONCE;
use super::gather::{Gathered, gather};
use super::plan::{self, Options, Plan, Request, Skipped, Task};
use crate::clock::{self, DAY, Time};
use crate::database::Sql;
use crate::digest;
use crate::json::{from_text, json};
use crate::ops::App;
use crate::problem::{Problem, Result, contain};
use crate::sync::{Lock, in_parallel};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::sync::Arc;

const KEPT_JOBS: i64 = 32;

/// `summary` is what a list shows, so that a list parses no job.
pub const MIGRATIONS: &[&str] = &["CREATE TABLE warmups (
    id         TEXT NOT NULL UNIQUE,
    updated_at INTEGER NOT NULL,
    summary    TEXT NOT NULL,
    job        TEXT NOT NULL
)"];

#[derive(Default)]
pub struct Running(Lock<Option<Arc<Lock<Job>>>>);

#[derive(Deserialize, Serialize)]
pub struct Job {
    id: String,
    /// The user who started it.
    pub owner: Option<i64>,
    status: Status,
    created_at: Time,
    updated_at: Time,
    options: Options,
    items: Vec<Item>,
    skipped: Vec<Skipped>,
}

#[derive(Deserialize, Serialize)]
struct Item {
    task: Task,
    status: Status,
    detail: Option<String>,
    files: u64,
    bytes: u64,
    #[serde(skip)]
    entries: Vec<i64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Queued,
    Running,
    Cancelling,
    Succeeded,
    Partial,
    Failed,
    Cancelled,
    Interrupted,
}

impl Status {
    fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Running | Self::Cancelling)
    }
}

pub fn start(app: &Arc<App>, request: Request, owner: Option<i64>) -> Result<Value> {
    launch(app, plan::plan(app, request)?, owner)
}

/// A new job of the items that did not succeed.
pub fn retry(app: &Arc<App>, job: &Lock<Job>, owner: Option<i64>) -> Result<Value> {
    let job = job.lock();
    if job.status.is_open() {
        return Err(Problem::new(409, "WARMUP_NOT_TERMINAL", "this job has not ended yet"));
    }
    let tasks: Vec<_> =
        job.items.iter().filter(|item| item.status != Status::Succeeded).map(|item| item.task.clone()).collect();
    if tasks.is_empty() {
        return Err(Problem::new(409, "WARMUP_NO_FAILED_ITEMS", "every item of this job has succeeded"));
    }
    let options = job.options.clone();
    drop(job);
    launch(app, Plan { tasks, options, skipped: Vec::new() }, owner)
}

pub fn find(app: &App, id: &str) -> Result<Arc<Lock<Job>>> {
    if let Some(job) = app.warmup.0.lock().clone().filter(|job| job.lock().id == id) {
        return Ok(job);
    }
    let query = "SELECT job FROM warmups WHERE id = ? AND updated_at > ?";
    let saved = app.store.catalogue.read(|sql| sql.value::<String>(query, (id, clock::now() - DAY)))?;
    let job = saved.and_then(|text| from_text(&text).ok());
    job.map(|job| Lock::new(job).into()).ok_or(Problem::new(404, "WARMUP_NOT_FOUND", "there is no such warmup job"))
}

/// The latest first.
pub fn list(app: &App) -> Result<Vec<Value>> {
    let running = app.warmup.0.lock();
    let query = "SELECT id, summary FROM warmups WHERE updated_at > ? ORDER BY rowid DESC";
    let saved = app
        .store
        .catalogue
        .read(|sql| sql.rows(query, [clock::now() - DAY], |row| <(String, String)>::try_from(row)))?;
    let running = running.as_ref().map(|job| job.lock());
    let ended = saved.into_iter().filter(|(id, _)| running.as_ref().is_none_or(|job| job.id != *id));
    let ended = ended.filter_map(|(_, summary)| from_text(&summary).ok());
    Ok(running.iter().map(|job| job.summary()).chain(ended).collect())
}

fn launch(app: &Arc<App>, Plan { tasks, skipped, options }: Plan, owner: Option<i64>) -> Result<Value> {
    if app.config.get().server.offline {
        return Err(Problem::new(409, "OFFLINE", "this server is offline; warm a connected one, and carry a bundle"));
    }
    let mut running = app.warmup.0.lock();
    if let Some(other) = &*running {
        let id = other.lock().id.clone();
        let message = format!("warmup job {id} is still running; wait for it, or cancel it");
        return Err(Problem::new(409, "WARMUP_RUNNING", message).field("job_id", id));
    }
    let (id, now, count) = (digest::hex(&digest::random::<12>()), clock::now(), tasks.len());
    let item = |task| Item { task, status: Status::Interrupted, detail: None, files: 0, bytes: 0, entries: Vec::new() };
    let items = tasks.into_iter().map(item).collect();
    // Saved as it must look if this process does not live to save it again.
    let mut job = Job {
        id: id.clone(),
        owner,
        status: Status::Interrupted,
        created_at: now,
        updated_at: now,
        options,
        items,
        skipped,
    };
    save(app, &job)?;
    job.status = Status::Queued;
    job.items.iter_mut().for_each(|item| item.status = Status::Queued);

    let job = Arc::new(Lock::new(job));
    let (own_app, own_job) = (app.clone(), job.clone());
    crate::sync::spawn("warmup", move || run(&own_app, &own_job))?;
    *running = Some(job);
    Ok(json!({ "message": "warmup started", "packages": count, "job_id": id, "status": Status::Queued }))
}

fn run(app: &App, job: &Lock<Job>) {
    let (options, count) = job.update(|job| {
        job.status = if job.status == Status::Queued { Status::Running } else { job.status };
        (job.options.clone(), job.items.len())
    });
    let is_cancelled = || job.lock().status == Status::Cancelling;
    in_parallel(TASKS_AT_ONCE, (0..count).collect(), |position| {
        let Some(task) = job.lock().begin(position) else { return };
        let work = || {
            let gathered = gather(app, &task, &options, &is_cancelled)?;
            // At once, or a later package of this very job could evict it.
            if options.pin {
                app.store.pin_entries(&gathered.entries, true)?;
            }
            Ok(gathered)
        };
        let result = contain(work).flatten();
        job.lock().end(position, result);
    });
    // A failure here shows at the next eviction.
    let _ = app.store.make_room(0);
    job.lock().fail_evicted(app);
    // Whoever sees that the job has ended can start the next.
    let mut running = app.warmup.0.lock();
    let mut job = job.lock();
    job.close();
    save(app, &job).unwrap_or_else(|problem| log::error!("cannot save a warmup job: {problem}"));
    *running = None;
    app.note_work();
}

fn save(app: &App, job: &Job) -> Result<()> {
    let text = serde_json::to_string(job).map_err(Problem::internal)?;
    app.store.catalogue.write(|sql| {
        let row = (&job.id, job.updated_at, job.summary().to_string(), text);
        sql.run("INSERT OR REPLACE INTO warmups VALUES (?, ?, ?, ?)", row)?;
        let trim = "DELETE FROM warmups WHERE rowid NOT IN (SELECT rowid FROM warmups ORDER BY rowid DESC LIMIT ?)";
        sql.run(trim, [KEPT_JOBS]).map(drop)
    })
}

impl Job {
    pub fn summary(&self) -> Value {
        let count = |is_counted: fn(Status) -> bool| self.items.iter().filter(|item| is_counted(item.status)).count();
        let first = self.items.first().map(|item| item.task.ecosystem());
        json!({
            "job_id": self.id,
            "owner": self.owner,
            "ecosystem": first.filter(|first| self.items.iter().all(|item| item.task.ecosystem() == *first)).unwrap_or_default(),
            "status": self.status,
            "created_at": clock::rfc3339(self.created_at),
            "updated_at": clock::rfc3339(self.updated_at),
            "packages": self.items.len(),
            "done": count(|status| matches!(status, Status::Succeeded | Status::Failed)),
            "failed": count(|status| status == Status::Failed),
            "files": self.items.iter().map(|item| item.files).sum::<u64>(),
            "bytes": self.items.iter().map(|item| item.bytes).sum::<u64>(),
            "pin": self.options.pin,
        })
    }

    /// The summary, with each item and what was skipped.
    pub fn report(&self) -> Value {
        let describe = |Item { task, status, detail, .. }: &Item| {
            let mut item = json!({ "package": task.label, "ecosystem": task.ecosystem(), "status": status });
            detail.iter().for_each(|detail| item["detail"] = json!(detail));
            item
        };
        let mut report = self.summary();
        report["items"] = self.items.iter().map(describe).collect();
        report["skipped"] = json!(self.skipped);
        report
    }

    /// Downloads that have begun are finished, and kept.
    pub fn cancel(&mut self) -> Value {
        if self.status.is_open() {
            self.status = Status::Cancelling;
        }
        json!({ "job_id": self.id, "status": self.status })
    }

    fn begin(&mut self, position: usize) -> Option<Task> {
        let item = &mut self.items[position];
        item.status = if self.status == Status::Cancelling { Status::Cancelled } else { Status::Running };
        (item.status == Status::Running).then(|| item.task.clone())
    }

    fn end(&mut self, position: usize, result: Result<Gathered>) {
        let item = &mut self.items[position];
        match result {
            Ok(Gathered { entries, files, bytes, note }) => {
                (item.status, item.detail, item.files, item.bytes) = (Status::Succeeded, note, files, bytes);
                item.entries = entries;
            }
            Err(problem) if problem.code == "CANCELLED" => item.status = Status::Cancelled,
            Err(problem) => (item.status, item.detail) = (Status::Failed, Some(problem.to_string())),
        }
        self.updated_at = clock::now();
    }

    /// A job that is larger than the cache has not done what was asked.
    fn fail_evicted(&mut self, app: &App) {
        for item in &mut self.items {
            if app.store.lacks_any(&item.entries).unwrap_or(false) {
                item.status = Status::Failed;
                item.detail = Some("it was evicted again; raise cache.max_size_gb, or pin what is warmed".into());
            }
        }
    }

    fn close(&mut self) {
        let has = |status| self.items.iter().any(|item| item.status == status);
        self.status = match (has(Status::Cancelled), has(Status::Failed), has(Status::Succeeded)) {
            (true, _, _) => Status::Cancelled,
            (_, false, _) => Status::Succeeded,
            (_, true, true) => Status::Partial,
            (_, true, false) => Status::Failed,
        };
        self.updated_at = clock::now();
    }
}
