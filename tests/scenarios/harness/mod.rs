//! A world for one test: a server process, its upstream, its state directory and its clock.

mod admin;
mod client;
mod packages;
mod upstream;

pub use admin::ADMIN_PASSWORD;
pub use client::{Call, Reply};
pub use packages::*;
pub use upstream::{Answer, Gate, Upstream};

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::{Duration, Instant};

pub const MINUTE: i64 = 60;
pub const INDEX_TTL: i64 = 5 * MINUTE;

pub struct World {
    pub upstream: Upstream,
    pub directory: tempfile::TempDir,
    /// `127.0.0.1:PORT`, once started.
    pub address: String,
    environment: Vec<(String, String)>,
    clock: AtomicI64,
    server: Option<Child>,
}

impl World {
    /// A server with npm, PyPI and Cargo upstreams at `/npm`, `/pypi` and `/cargo` of `world.upstream`.
    pub fn start() -> Self {
        Self::with_config("")
    }

    /// `start`, with more config.
    pub fn with_config(more: &str) -> Self {
        let upstreams = ["npm", "pypi", "cargo"]
            .map(|name| format!("[[{name}.upstreams]]\nname = 'main'\nurl = 'UPSTREAM/{name}'\n"));
        Self::new().configured(&format!("{more}\n{}", upstreams.concat())).started()
    }

    /// Not yet configured or started.
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self {
            upstream: Upstream::start(),
            directory,
            address: String::new(),
            environment: Vec::new(),
            clock: 0.into(),
            server: None,
        }
    }

    /// Writes the config file. `UPSTREAM` stands for the upstream's URL. Default upstreams are always off.
    pub fn configured(self, config: &str) -> Self {
        std::fs::create_dir_all(self.state()).unwrap();
        std::fs::write(self.state().join("config.toml"), config.replace("UPSTREAM", &self.upstream.url)).unwrap();
        self
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    pub fn started(mut self) -> Self {
        self.restart(&[]);
        self
    }

    /// Stops the server if it runs, and starts it with these further arguments.
    pub fn restart(&mut self, arguments: &[&str]) {
        self.stop();
        let log = File::create(self.path("server.log")).unwrap();
        let mut server = self.command().args(["serve", "--port", "0"]).args(arguments).stderr(log).spawn().unwrap();
        self.address = eventually("the server to listen", || {
            assert!(server.try_wait().unwrap().is_none(), "the server ended: {}", self.log());
            Some(self.log().split_once("Listening on http://")?.1.split_once('\n')?.0.into())
        });
        self.server = Some(server);
    }

    pub fn signal_stop(&self) {
        assert!(Command::new("kill").arg(self.pid().to_string()).status().unwrap().success());
    }

    /// Sends SIGTERM, and expects a clean exit.
    pub fn stop(&mut self) {
        if self.server.is_some() {
            self.signal_stop();
            assert!(self.server.take().unwrap().wait().unwrap().success(), "{}", self.log());
        }
    }

    /// Ends the server with no chance to save anything.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = (server.kill(), server.wait());
        }
    }

    /// The binary, with this world's environment and no other.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_depsilo"));
        command.env_clear().current_dir(self.directory.path()).stdin(Stdio::null());
        command
            .env("HOME", self.directory.path())
            .env("DEPSILO_STATE_DIR", self.state())
            .env("DEPSILO_URL", self.url(""));
        command.env("DEPSILO_TEST_CLOCK", self.path("clock")).env("DEPSILO_SERVER_DEFAULT_UPSTREAMS", "false");
        command.envs(self.environment.iter().cloned());
        command
    }

    /// Runs a command to its end: its exit code, standard output and standard error.
    pub fn run(&self, arguments: &[&str]) -> (i32, String, String) {
        let Output { status, stdout, stderr } = self.command().args(arguments).output().unwrap();
        (status.code().unwrap(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
    }

    pub fn advance_clock(&self, seconds: i64) {
        std::fs::write(self.path("clock.new"), (self.clock.fetch_add(seconds, SeqCst) + seconds).to_string()).unwrap();
        std::fs::rename(self.path("clock.new"), self.path("clock")).unwrap();
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Runs a command line that must exit with `code`, and returns all that it printed.
    #[track_caller]
    pub fn exits(&self, code: i32, line: &str) -> String {
        let (status, output, errors) = self.run(&line.split(' ').collect::<Vec<_>>());
        assert_eq!(status, code, "{line}: {output}{errors}");
        output + &errors
    }

    /// Takes a stopped server's database back to its first version.
    pub fn undo_migrations(&self, file: &str, undo: &str) {
        let database = rusqlite::Connection::open(self.state().join("data").join(file)).unwrap();
        database.execute_batch(&format!("{undo}; UPDATE migrations SET version = 1")).unwrap();
    }

    pub fn undo_activity_migrations(&self) {
        let undo = "DROP TRIGGER package_fetched; DROP TABLE packages;
                    DROP TRIGGER project_fetched; DROP TRIGGER project_fetched_again; DROP TABLE project_releases;
                    CREATE INDEX fetches_by_project ON fetches (project) WHERE project != 0";
        self.undo_migrations("activity.db", undo);
    }

    pub fn call(&self, method: &str, target: &str) -> Call {
        Call::new(&self.address, method, target)
    }

    #[track_caller]
    pub fn get(&self, target: &str) -> Reply {
        self.call("GET", target).send()
    }

    pub fn url(&self, target: &str) -> String {
        format!("http://{}{target}", self.address)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn state(&self) -> PathBuf {
        self.path("state")
    }

    /// Where the cache keeps these bytes.
    pub fn blob_of(&self, bytes: &[u8]) -> PathBuf {
        let digest = sha256(bytes);
        self.state().join("data/cache").join(&digest[..2]).join(digest)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("server.log")).unwrap_or_default()
    }

    pub fn pid(&self) -> u32 {
        self.server.as_ref().expect("the server runs").id()
    }

    /// The most memory that the server has held, in megabytes, apart from the pages of its own (debug) binary.
    pub fn peak_memory_mb(&self) -> u64 {
        let status = std::fs::read_to_string(Path::new("/proc").join(self.pid().to_string()).join("status")).unwrap();
        let kilobytes =
            |field| status.split_once(field).unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap();
        (kilobytes("VmHWM:") - kilobytes("RssFile:")) / 1024
    }

    /// One sample of `/metrics`, named with its labels.
    pub fn metric(&self, sample: &str) -> f64 {
        let metrics = self.get("/metrics").text();
        metrics.lines().find_map(|line| line.strip_prefix(sample)?.trim().parse().ok()).unwrap_or(0.0)
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.crash();
        if std::thread::panicking() {
            eprintln!("server log:\n{}", self.log());
        }
    }
}

/// Every file in a folder and in those below it.
pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// Waits for something that happens in the background.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(60) {
        if let Some(found) = look() {
            return found;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("gave up waiting for {what}");
}

#[track_caller]
pub fn mentions(text: String, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text}");
}
