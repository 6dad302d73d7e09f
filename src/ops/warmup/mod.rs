//! Warmup: fetches what installs will ask for, by the same way and under the same policy as a client.
//!
//! `plan` turns a request into tasks, `gather` carries out one task, and `jobs` runs and remembers a list of them.

mod gather;
mod go_sum;
pub mod jobs;
mod plan;
pub mod wanted;
mod wheels;

pub use plan::Request;

use super::App;
use crate::problem::{Problem, Result};
use crate::sync::{Lock, in_parallel};
use std::collections::HashSet;

const TASKS_AT_ONCE: usize = 12;

/// The entries that installs from these lockfiles need. What is not yet held is fetched.
pub fn entries_for(app: &App, request: Request) -> Result<HashSet<i64>> {
    let plan = plan::plan(app, request)?;
    let (ids, failures) = (Lock::new(HashSet::new()), Lock::new(Vec::new()));
    in_parallel(TASKS_AT_ONCE, plan.tasks, |task| match gather::gather(app, &task, &plan.options, &|| false) {
        Ok(gathered) => ids.lock().extend(gathered.entries),
        Err(problem) => failures.lock().push(format!("{}: {problem}", task.label)),
    });
    let failures = failures.lock();
    match failures.iter().min() {
        Some(first) => Err(Problem::conflict(format_args!("{} cannot be had, such as {first}", failures.len()))),
        None => Ok(std::mem::take(&mut ids.lock())),
    }
}
