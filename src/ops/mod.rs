//! What people ask of the product, apart from how they ask. The API, MCP and the CLI are thin faces on this.

mod adopt;
pub mod advisories;
pub mod alerts;
mod apt_sources;
pub mod audit;
pub mod backup;
pub mod blocklist;
mod bucket;
pub mod bundles;
pub mod cache;
pub mod dashboard;
pub mod discover;
pub mod doctor;
pub mod explain;
pub mod first_run;
pub mod follow;
pub mod logs;
pub mod paging;
pub mod parent;
pub mod peer;
mod policy_checks;
pub mod prompts;
pub mod quarantine;
pub mod readiness;
mod recovery;
pub mod settings;
pub mod setup;
pub mod status;
mod upkeep;
pub mod upstreams;
pub mod warmup;

use crate::accounts::Accounts;
use crate::activity::Activity;
use crate::config::Config;
use crate::database::{Database, Depth, Durability};
use crate::policy::Policy;
use crate::problem::{Context, DB_DAMAGED, Problem, Result};
use crate::projects::Projects;
use crate::proxy::Engine;
use crate::store::Store;
use crate::sync::Current;
use crate::webhooks::Webhooks;
use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

/// The parts of one state directory, joined.
pub struct App {
    pub config: Arc<Current<Config>>,
    /// What people decided: accounts, upstreams, policy.
    pub database: Arc<Database>,
    pub accounts: Accounts,
    pub projects: Projects,
    pub webhooks: Arc<Webhooks>,
    pub store: Arc<Store>,
    pub activity: Arc<Activity>,
    pub policy: Arc<Policy>,
    pub engine: Arc<Engine>,
    cleanup_plans: cache::cleanup::Plans,
    pub contacts: peer::Contacts,
    pub warmup: warmup::jobs::Running,
    copies: recovery::Copies,
    /// Since memory was last given back.
    has_worked: AtomicBool,
    pub started: Instant,
    /// Locked for as long as this process owns the directory.
    _ownership: File,
}

impl App {
    /// Takes the state directory. Starts no thread and makes no request.
    pub fn open(config: Config) -> Result<Arc<Self>> {
        match Self::assemble(config.clone(), None) {
            Err(problem) if problem.code == DB_DAMAGED => Self::assemble(config, Some(Depth::Thorough)),
            app => app,
        }
    }

    fn assemble(config: Config, search_for_damage: Option<Depth>) -> Result<Arc<Self>> {
        let database_path = config.database_path();
        for directory in
            [&config.state_directory, database_path.parent().unwrap_or(&config.state_directory), &config.cache_path()]
        {
            create_private(directory)?;
        }
        let ownership = take_ownership(&config.state_directory)?;
        recovery::Files::of(&config).mend_all(search_for_damage)?;
        if config.server.offline {
            crate::upstream::go_offline();
        }
        let database = Arc::new(Database::open(&database_path, Durability::Synced)?);
        let config = Arc::new(Current::new(settings::restore(config, &database)?));
        database.migrate("upstreams", upstreams::MIGRATIONS)?;
        database.migrate("peers", peer::MIGRATIONS)?;
        let store = Arc::new(Store::open(config.clone())?);
        let activity = Arc::new(Activity::open(config.clone(), database.clone())?);
        let accounts = Accounts::open(database.clone())?;
        let policy = Arc::new(Policy::open(config.clone(), database.clone())?);
        let engine = Engine::new(config.clone(), store.clone(), activity.clone(), policy.clone());
        let app = Self {
            projects: Projects::open(database.clone())?,
            webhooks: Webhooks::open(database.clone())?,
            config,
            database,
            accounts,
            store,
            activity,
            policy,
            engine,
            cleanup_plans: Default::default(),
            contacts: peer::Contacts::default(),
            warmup: Default::default(),
            copies: Default::default(),
            has_worked: true.into(),
            started: Instant::now(),
            _ownership: ownership,
        };
        app.store.catalogue.migrate("warmup", warmup::jobs::MIGRATIONS)?;
        bundles::migrate(&app)?;
        follow::release(&app)?;
        app.settle_recovery()?;
        upstreams::apply(&app)?;
        Ok(Arc::new(app))
    }

    pub fn uptime_seconds(&self) -> i64 {
        self.started.elapsed().as_secs() as i64
    }
}

fn create_private(directory: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(directory)
        .context(format_args!("cannot create {}", directory.display()))
}

fn take_ownership(state: &std::path::Path) -> Result<File> {
    let path = state.join("depsilo.lock");
    let file = File::options()
        .create(true)
        .append(true)
        .open(&path)
        .context(format_args!("cannot open {}", path.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Problem::new(
            409,
            "STATE_DIRECTORY_IN_USE",
            format_args!("another Depsilo is using {}; stop it, or set DEPSILO_STATE_DIR", state.display()),
        )),
        Err(TryLockError::Error(error)) => Err(error).context(format_args!("cannot lock {}", path.display())),
    }
}
