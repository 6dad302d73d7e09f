//! A follower takes its policy, tokens and projects from a primary, and keeps the last copy while that is down.

use super::{App, peer};
use crate::accounts::FollowedToken;
use crate::policy::Snapshot;
use crate::problem::{Problem, Result};
use crate::projects::FollowedProject;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

pub(super) const PRIMARY: peer::Role = peer::Role {
    section: "follow",
    title: "Primary",
    route: "node/decisions",
    settings: |config| &config.follow,
    accept,
    refit: |app, copy| adopt_policy(app, &peer::read(copy)?),
    then: App::review_halt,
};

/// What a primary hands out. It holds the hashes of tokens.
///
/// The other parts are read on their own, so that a revocation takes effect even if this version cannot load them.
#[derive(Deserialize, Serialize)]
pub struct Decisions {
    policy: Box<RawValue>,
    tokens: Vec<FollowedToken>,
    projects: Box<RawValue>,
}

pub fn decisions(app: &App) -> Result<Decisions> {
    // That also rules out a circle, in which nobody could change anything.
    if app.config.get().follow.is_set() {
        return Err(Problem::conflict("this server is a follower itself; follow its primary"));
    }
    // A policy that has been lost must not empty the followers' too.
    app.engine.check_halt()?;
    Ok(Decisions {
        policy: to_raw_value(&app.policy.snapshot()).map_err(Problem::internal)?,
        tokens: app.accounts.for_followers()?,
        projects: to_raw_value(&app.projects.for_followers()?).map_err(Problem::internal)?,
    })
}

fn accept(app: &App, answer: &[u8]) -> Result<()> {
    let decisions: Decisions = peer::read(answer)?;
    app.accounts.follow(&decisions.tokens)?;
    let projects = peer::read::<Vec<FollowedProject>>(decisions.projects.get().as_bytes());
    projects.and_then(|projects| app.projects.follow(&projects)).and(adopt_policy(app, &decisions))
}

fn adopt_policy(app: &App, decisions: &Decisions) -> Result<()> {
    let mut policy: Snapshot = peer::read(decisions.policy.get().as_bytes())?;
    // A branch has none of the private upstreams. Its parent keeps the names to them.
    let repositories = app.engine.repositories();
    policy.settings.reserved.retain(|reserved| {
        let is_concerned = |name: &str| name.eq_ignore_ascii_case(reserved.ecosystem.trim());
        let mut upstreams =
            repositories.upstreams().filter(|upstream| is_concerned(upstream.config.ecosystem())).peekable();
        upstreams.peek().is_none() || !upstreams.all(|upstream| upstream.config.is_parent)
    });
    app.policy.adopt(&policy)
}

/// Why a follower cannot serve yet, if that is so.
pub(super) fn lack_of_policy(app: &App) -> Result<Option<Problem>> {
    let is_waiting = app.config.get().follow.is_set() && !peer::has_copy(app, &PRIMARY)?;
    let message =
        "this server follows a primary, and has had no policy from it yet; its operator should run `depsilo doctor`";
    Ok(is_waiting.then(|| Problem::new(503, "PACKAGE_POLICY_UNAVAILABLE", message)))
}

/// Refuses a change to something that is followed.
pub fn check_editable(app: &App, is_followed: bool) -> Result<()> {
    if is_followed && app.config.get().follow.is_set() {
        return Err(Problem::new(409, "POLICY_ADOPTED", "this server copies that from its primary; change it there"));
    }
    Ok(())
}

/// A server that follows no more keeps the rules and tokens as its own.
pub(super) fn release(app: &App) -> Result<()> {
    if app.config.get().follow.is_set() || !peer::has_copy(app, &PRIMARY)? {
        return Ok(());
    }
    log::warn!("`follow.url` is no longer set: the copied rules stay, and this server's own `[supply_chain]` applies");
    app.policy.stop_adopting()?;
    peer::forget_copy(app, &PRIMARY)
}
