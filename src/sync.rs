//! Locks that a panic does not poison, and the threads that share them.

use crate::problem::{Problem, Result, contain};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// A mutex, with a way to wait for its value to change.
#[derive(Default)]
pub struct Lock<T> {
    value: Mutex<T>,
    changed: Condvar,
}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self { value: Mutex::new(value), changed: Condvar::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the value and wakes everyone who waits on it.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    pub fn wait_until(&self, mut ready: impl FnMut(&T) -> bool) -> MutexGuard<'_, T> {
        self.changed.wait_while(self.lock(), |value| !ready(value)).unwrap_or_else(PoisonError::into_inner)
    }

    /// Like `wait_until`, but returns after `limit` whether or not the value is ready.
    pub fn wait_at_most(&self, limit: Duration, mut ready: impl FnMut(&T) -> bool) -> MutexGuard<'_, T> {
        let waited = self.changed.wait_timeout_while(self.lock(), limit, |value| !ready(value));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

/// A value that is read often and replaced whole.
#[derive(Default)]
pub struct Current<T>(Lock<Arc<T>>);

impl<T> Current<T> {
    pub fn new(value: T) -> Self {
        Self(Lock::new(Arc::new(value)))
    }

    pub fn get(&self) -> Arc<T> {
        self.0.lock().clone()
    }

    pub fn set(&self, value: T) {
        *self.0.lock() = Arc::new(value);
    }
}

/// Counts the changes to something, so that whatever was derived from it can tell that it is out of date.
///
/// Take the mark before reading the thing, and advance after changing it.
#[derive(Default)]
pub struct Epoch(Arc<AtomicU32>);

pub struct Mark(Arc<AtomicU32>, u32);

impl Epoch {
    pub fn advance(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    pub fn mark(&self) -> Mark {
        Mark(self.0.clone(), self.0.load(SeqCst))
    }
}

impl Mark {
    pub fn is_current(&self) -> bool {
        self.0.load(SeqCst) == self.1
    }
}

/// A limited amount of something, such as memory for parsing, that threads take turns to use.
pub struct Budget {
    total: u64,
    used: Lock<u64>,
}

pub struct Share<'a> {
    budget: &'a Budget,
    amount: u64,
}

impl Budget {
    pub const fn new(total: u64) -> Self {
        Self { total, used: Lock::new(0) }
    }

    /// Waits for room. An amount over the total gets the whole budget.
    pub fn take(&self, amount: u64) -> Share<'_> {
        let amount = amount.min(self.total);
        *self.used.wait_until(|used| used + amount <= self.total) += amount;
        Share { budget: self, amount }
    }

    pub fn is_in_use(&self) -> bool {
        *self.used.lock() > 0
    }

    pub fn try_take(&self, amount: u64) -> Option<Share<'_>> {
        let mut used = self.used.lock();
        (*used + amount <= self.total).then(|| {
            *used += amount;
            Share { budget: self, amount }
        })
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.budget.used.update(|used| *used -= self.amount);
    }
}

/// Starts a named thread that nobody waits for.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    // Boxed, so that the binary holds the code that starts a thread once.
    thread::Builder::new().name(name.into()).spawn(Box::new(work) as Job).map(drop)
}

/// Starts a named thread that runs `step` for ever. A step does its own waiting.
pub fn repeat(name: &str, mut step: impl FnMut() + Send + 'static) -> std::io::Result<()> {
    spawn(name, move || {
        loop {
            if contain(&mut step).is_err() {
                thread::sleep(Duration::from_secs(1));
            }
        }
    })
}

/// Runs `work` on every item, on up to `threads` threads at once.
pub fn in_parallel<T: Send>(threads: usize, items: Vec<T>, work: impl Fn(T) + Sync) {
    let helpers = threads.min(items.len()).saturating_sub(1);
    let items = Lock::new(items.into_iter());
    let next = || items.lock().next();
    with_helpers(helpers, &|| std::iter::from_fn(next).for_each(&work));
}

fn with_helpers(helpers: usize, drain: &(dyn Fn() + Sync)) {
    thread::scope(|scope| {
        for _ in 0..helpers {
            // With no thread to be had, this one does the work alone.
            let _ = thread::Builder::new().spawn_scoped(scope, drain);
        }
        drain();
    });
}

/// Runs `produce`, and `consume` on what it gives, in batches. Once there is more than one batch, the two work side by
/// side on two threads.
pub fn pipeline<T: Send, R>(
    batch_size: usize,
    produce: impl FnOnce(&mut dyn FnMut(T) -> Result<()>) -> Result<R>,
    consume: impl FnMut(Vec<T>) -> Result<()> + Send,
) -> Result<R> {
    let (consume, mut batch) = (&Lock::new(consume), Vec::new());
    let (mut produce, mut produced) = (Some(produce), None);
    with_second_thread(&mut |hand_over| {
        let mut give = |item| {
            if batch.len() == batch_size {
                let full = std::mem::replace(&mut batch, Vec::with_capacity(batch_size));
                hand_over(Box::new(move || consume.lock()(full)))?;
            }
            batch.push(item);
            Ok(())
        };
        produced = produce.take().map(|produce| produce(&mut give)).transpose()?;
        Ok(())
    })?;
    consume.lock()(batch)?;
    Ok(produced.expect("the producer ran and succeeded"))
}

type Step<'a> = Box<dyn FnOnce() -> Result<()> + Send + 'a>;
type HandOver<'h, 'a> = &'h mut dyn FnMut(Step<'a>) -> Result<()>;

/// Runs `work`, and the steps that it hands over on a thread that starts with the first. Not generic, so that the
/// binary holds the channel's code once.
fn with_second_thread<'a>(work: &mut dyn FnMut(HandOver<'_, 'a>) -> Result<()>) -> Result<()> {
    thread::scope(|scope| {
        let mut second = None;
        let worked = work(&mut |step| {
            if second.is_none() {
                let (sender, steps) = sync_channel::<Step>(2);
                let run = || contain(|| steps.into_iter().try_for_each(|step| step()))?;
                second = thread::Builder::new().spawn_scoped(scope, run).ok().map(|thread| (sender, thread));
            }
            match &second {
                Some((sender, _)) => sender.send(step).map_err(Problem::internal),
                // With no thread to be had, this one does the work alone.
                None => step(),
            }
        });
        let second = second.map(|(_, thread)| thread);
        // A step's failure is the cause of the work's.
        second.map_or(Ok(()), |thread| thread.join().unwrap_or(Ok(()))).and(worked)
    })
}

type Job = Box<dyn FnOnce() + Send>;

/// Threads that are started when all are busy, up to a cap, and end when they have been idle for a while.
pub struct Pool {
    name: &'static str,
    cap: usize,
    workers: Lock<Workers>,
}

#[derive(Default)]
struct Workers {
    count: usize,
    /// The last to finish is the first to be used again, so that a surplus goes idle and ends.
    idle: Vec<(ThreadId, SyncSender<Job>)>,
}

impl Pool {
    const IDLE_LIFE: Duration = Duration::from_secs(5);

    pub fn new(name: &'static str, cap: usize) -> Arc<Self> {
        Arc::new(Self { name, cap, workers: Lock::default() })
    }

    /// Finds a thread, then gives it `input` and `work`. With none to be had, `input` comes back.
    pub fn run<T: Send + 'static>(self: &Arc<Self>, input: T, work: impl FnOnce(T) + Send + 'static) -> Result<(), T> {
        let Some(worker) = self.worker() else { return Err(input) };
        worker.send(Box::new(move || work(input))).expect("a worker taken off the idle list waits for its job");
        Ok(())
    }

    pub fn busy(&self) -> usize {
        let workers = self.workers.lock();
        workers.count - workers.idle.len()
    }

    /// Waits until no job is running, or until `deadline`.
    pub fn drain(&self, deadline: Instant) {
        while self.busy() > 0 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
    }

    fn worker(self: &Arc<Self>) -> Option<SyncSender<Job>> {
        let mut workers = self.workers.lock();
        if let Some((_, worker)) = workers.idle.pop() {
            return Some(worker);
        }
        if workers.count >= self.cap {
            return None;
        }
        let (sender, jobs) = sync_channel::<Job>(1);
        let (pool, own_sender) = (self.clone(), sender.clone());
        let serve = move || {
            let me = thread::current().id();
            loop {
                match jobs.recv_timeout(Self::IDLE_LIFE) {
                    Ok(job) => {
                        let _ = contain(job);
                        pool.workers.lock().idle.push((me, own_sender.clone()));
                    }
                    Err(_) if pool.retire(me) => return,
                    Err(_) => {}
                }
            }
        };
        spawn(self.name, serve).ok()?;
        workers.count += 1;
        Some(sender)
    }

    /// False when the worker has just been chosen for a job.
    fn retire(&self, worker: ThreadId) -> bool {
        let mut workers = self.workers.lock();
        let Some(position) = workers.idle.iter().position(|(id, _)| *id == worker) else { return false };
        workers.idle.remove(position);
        workers.count -= 1;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipeline_keeps_the_order_and_reports_the_first_cause() {
        let run = |count, bad| {
            let mut seen = Vec::new();
            let consume = |batch: Vec<u32>| {
                seen.extend(&batch);
                if batch.contains(&bad) { Err(Problem::bad_request("no good")) } else { Ok(()) }
            };
            let outcome = pipeline(4, |give| (0..count).try_for_each(give), consume);
            outcome.map(|()| seen).map_err(|problem| problem.to_string())
        };
        for count in [0, 1, 4, 5, 1000] {
            assert_eq!(run(count, count), Ok((0..count).collect()));
            assert_eq!(run(count + 1, count / 2), Err("no good".into()));
        }
    }

    #[test]
    fn a_pool_refuses_past_its_cap_and_survives_a_panic() {
        let pool = Pool::new("test", 1);
        let gate = Arc::new(Lock::new(false));
        let waiting = pool.run(gate.clone(), |gate| {
            let _held = gate.wait_until(|open| *open);
            panic!("on purpose");
        });
        assert!(waiting.is_ok());
        assert_eq!(pool.run(7, drop), Err(7));
        gate.update(|open| *open = true);
        pool.drain(Instant::now() + Duration::from_secs(30));
        assert_eq!(pool.run(7, drop), Ok(()));
        assert!(*gate.lock());
    }
}
