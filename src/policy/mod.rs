//! Supply-chain policy: facts about a release in, a verdict with its reason out. `proxy/gate.rs` applies it.
//!
//! `Policy::standing` gathers all that bears on one package, and the `Standing` then judges its releases with no I/O.

mod age;
mod decisions;
mod names;
pub mod osv;
mod rules;
mod settings;
mod standing;
mod verdict;

pub use age::{Dates, Dating};
pub use decisions::{Exception, ExceptionKind, Snapshot};
pub use names::{fold, is_same_version};
pub use rules::{Action, Rule, RuleFields};
pub use settings::Settings;
pub use standing::Standing;
pub use verdict::{Cause, Effect, Objection, Verdict};

use crate::clock::{NEVER, Time};
use crate::config::{Config, Mode};
use crate::database::Database;
use crate::digest::Digest;
use crate::ecosystems::Ecosystem;
use crate::problem::{Problem, Result};
use crate::sorting::Arrange;
use crate::sync::{Current, Epoch, Lock, Mark};
use rules::Matcher;
use std::collections::BTreeMap;
use std::sync::Arc;

pub struct Policy {
    pub advisories: osv::List,
    config: Arc<Current<Config>>,
    database: Arc<Database>,
    book: Current<Book>,
    /// Held from a change to the end of its reload, so that an older book never replaces a newer.
    changing: Lock<()>,
    epoch: Arc<Epoch>,
    /// Since the process started, by audit action.
    decisions: Lock<BTreeMap<&'static str, u64>>,
}

/// The policy in force, apart from the malware list.
#[derive(Default)]
pub struct Book {
    pub settings: Arc<Settings>,
    pub exceptions: Vec<Exception>,
    pub loaded_at: Time,
    /// Whether it is a copy of another server's.
    pub is_adopted: bool,
    matchers: Vec<Arc<Matcher>>,
}

/// What could hide a release from an index.
pub struct Restriction {
    /// Equal for equal verdicts, across restarts too.
    pub fingerprint: Digest,
    /// When the fingerprint changes by itself.
    pub until: Time,
}

impl Policy {
    pub fn open(config: Arc<Current<Config>>, database: Arc<Database>) -> Result<Self> {
        database.migrate("policy", &[include_str!("schema-1.sql")])?;
        let epoch = Arc::new(Epoch::default());
        let advisories = osv::List::new(config.get().database_path().with_file_name("advisories.db"), epoch.clone());
        let (book, changing, decisions) = Default::default();
        let policy = Self { advisories, config, database, book, changing, epoch, decisions };
        policy.change(|_| Ok(()))?;
        Ok(policy)
    }

    /// Stays current until any part of policy changes.
    pub fn mark(&self) -> Mark {
        self.epoch.mark()
    }

    pub fn book(&self) -> Arc<Book> {
        self.book.get()
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.book().settings.clone()
    }

    /// Takes up a change to `[supply_chain]`, or says what is wrong with it.
    pub fn apply_settings(&self) -> Result<()> {
        // Adopted settings hide these for now, but the server must still start once they are given up.
        Settings::new(self.config.get().supply_chain.clone())?;
        self.change(|_| Ok(()))
    }

    pub fn count(&self, action: &'static str) {
        *self.decisions.lock().entry(action).or_default() += 1;
    }

    pub fn counts(&self) -> BTreeMap<&'static str, u64> {
        self.decisions.lock().clone()
    }

    pub fn standing(&self, ecosystem: Ecosystem, package: &str, now: Time) -> Result<Standing> {
        let (book, about, name) = (self.book(), ecosystem.about(), fold(ecosystem, package));
        let settings = &book.settings;
        let has_list = settings.given.blocklist.enabled && about.osv.is_some();
        let malware = match has_list.then(|| self.advisories.malware_in(about.name, &name)) {
            Some(Err(problem)) if settings.given.fail_closed => {
                let message = format_args!("the malware list cannot be read: {problem}");
                return Err(Problem::new(503, "PACKAGE_POLICY_UNAVAILABLE", message));
            }
            found => found.and_then(Result::ok).unwrap_or_default(),
        };
        let exceptions = book.exceptions_in(about.name, now).filter(|exception| exception.package == name);
        Ok(Standing {
            ecosystem,
            package: package.into(),
            rules: book.rules_for(ecosystem, package),
            reserved_for: settings.reserved_for(ecosystem, package).map(Into::into),
            malware,
            malware_mode: settings.given.blocklist.mode,
            age: settings.age_rule(about.name),
            exempt: settings.exemptions(about.name, &name),
            exceptions: exceptions.cloned().collect(),
        })
    }

    /// For the index of one package or, with no name, an index of many. `None` when nothing can be hidden from it.
    ///
    /// Malware is hidden only from a package's own index, which every ecosystem that the feed covers has.
    pub fn restriction(&self, ecosystem: Ecosystem, package: &str, now: Time) -> Result<Option<Restriction>> {
        if !package.is_empty() {
            return Ok(self.standing(ecosystem, package, now)?.restriction());
        }
        let (book, name) = (self.book(), ecosystem.about().name);
        let settings = &book.settings;
        let rules: Vec<_> = book.matchers.iter().filter(|matcher| matcher.is_for(name)).collect();
        let age = settings.age_rule(name).filter(|age| age.mode == Mode::Block);
        let reserved = settings.reservations_in(name);
        if age.is_none() && reserved.is_empty() && !rules.iter().any(|matcher| matcher.denies()) {
            return Ok(None);
        }
        let exceptions: Vec<_> = book.exceptions_in(name, now).collect();
        let grounds = (rules, age, &settings.given.allow, reserved, &exceptions);
        Ok(Some(Restriction::new(grounds, exceptions.iter().copied())))
    }
}

impl Book {
    /// Oldest first.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.matchers.iter().map(|matcher| &matcher.rule)
    }

    /// The rules that name a package, in order of precedence.
    pub fn rules_for(&self, ecosystem: Ecosystem, package: &str) -> Vec<Arc<Matcher>> {
        let name = fold(ecosystem, package);
        let mut rules: Vec<_> = self.matchers.iter().filter(|rule| rule.names(ecosystem, &name)).cloned().collect();
        rules.arrange_by_key(|matcher| std::cmp::Reverse((matcher.specificity(), matcher.denies())));
        rules
    }

    fn exceptions_in(&self, ecosystem: &str, now: Time) -> impl Iterator<Item = &Exception> {
        self.exceptions.iter().filter(move |exception| exception.ecosystem == ecosystem && now < exception.end())
    }
}

impl Restriction {
    fn new<'a>(grounds: impl std::fmt::Debug, exceptions: impl Iterator<Item = &'a Exception>) -> Self {
        let until = exceptions.map(Exception::end).min().unwrap_or(NEVER);
        Self { fingerprint: Digest::of(format!("{grounds:?}")), until }
    }
}
