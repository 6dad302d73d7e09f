//! A follower takes its policy, tokens and projects from a primary, and keeps the last copy while that is down.

use super::{App, peer};
use crate::accounts::FollowedToken;
use crate::policy::Snapshot;
use crate::problem::{Problem, Result};
use crate::projects::FollowedProject;
use serde::{Deserialize, Serialize};

pub(super) const PRIMARY: peer::Role = peer::Role {
    section: "follow",
    title: "Primary",
    route: "node/decisions",
    settings: |config| &config.follow,
    accept: |app, copy| adopt(app, peer::read(copy)?),
    then: App::review_halt,
};

/// What a primary hands out. It holds the hashes of tokens.
#[derive(Deserialize, Serialize)]
pub struct Decisions {
    policy: Snapshot,
    tokens: Vec<FollowedToken>,
    projects: Vec<FollowedProject>,
}

pub fn decisions(app: &App) -> Result<Decisions> {
    // That also rules out a circle, in which nobody could change anything.
    if app.config.get().follow.is_set() {
        return Err(Problem::conflict("this server is a follower itself; follow its primary"));
    }
    // A policy that has been lost must not empty the followers' too.
    app.engine.check_halt()?;
    let (tokens, projects) = (app.accounts.for_followers()?, app.projects.for_followers()?);
    Ok(Decisions { policy: app.policy.snapshot(), tokens, projects })
}

fn adopt(app: &App, mut decisions: Decisions) -> Result<()> {
    // A branch has none of the private upstreams. Its parent keeps the names to them.
    let repositories = app.engine.repositories();
    decisions.policy.settings.reserved.retain(|reserved| {
        let is_concerned = |name: &str| name.eq_ignore_ascii_case(reserved.ecosystem.trim());
        let mut upstreams =
            repositories.upstreams().filter(|upstream| is_concerned(upstream.config.ecosystem())).peekable();
        upstreams.peek().is_none() || !upstreams.all(|upstream| upstream.config.is_parent)
    });
    // A revocation takes effect even if the policy is one that this version cannot load.
    app.accounts.follow(&decisions.tokens)?;
    app.projects.follow(&decisions.projects)?;
    app.policy.adopt(&decisions.policy)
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
