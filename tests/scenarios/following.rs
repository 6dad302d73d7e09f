//! A follower, which takes its policy, tokens and projects from a primary.

use crate::harness::*;
use serde_json::{Value, json};

const KETTLE: &str = "/npm/kettle/-/kettle-1.0.0.tgz";

fn follow(primary: &World, token: &str) -> String {
    format!("[follow]\nurl = '{}'\ntoken = '{token}'\ninterval = '1s'\n", primary.url(""))
}

fn follower_of(primary: &World) -> World {
    let follower = World::with_config(&follow(primary, &primary.token("follow")));
    follower.upstream.publish_npm("kettle", &["1.0.0"]);
    follower
}

pub fn deny(world: &World, package: &str) -> Reply {
    let rule =
        json!({ "ecosystem": "npm", "package_name": package, "version": "*", "action": "deny", "reason": "it leaks" });
    world.admin("POST", "admin/rules", rule)
}

fn until_status(what: &str, status: u16, ask: impl Fn() -> Reply) {
    eventually(what, || (ask().status == status).then_some(()));
}

#[test]
fn rules_tokens_and_projects_arrive_and_outlast_the_primary() {
    let mut primary = World::start();
    let mut follower = follower_of(&primary);
    follower.get(KETTLE).is(200, "miss");
    let [kept, revoked] =
        ["kept", "revoked"].map(|name| primary.admin("POST", "admin/tokens", json!({ "name": name })).json());
    let read_with =
        |world: &World, token: &Value| world.api(token["token"].as_str().unwrap(), "GET", "admin/rules", Value::Null);
    until_status("a token to arrive", 200, || read_with(&follower, &revoked));

    primary.admin("DELETE", &format!("admin/tokens/{}", revoked["id"]), Value::Null).has_status(200);
    primary.admin("POST", "admin/projects", json!({ "name": "shop" })).has_status(201);
    deny(&primary, "kettle").has_status(201);
    until_status("the rule to arrive", 403, || follower.get(KETTLE));

    primary.stop();
    follower.restart(&[]);
    follower.get(&format!("/p/shop{KETTLE}")).has_status(403).says("it leaks");
    read_with(&follower, &kept).has_status(200);
    read_with(&follower, &revoked).has_status(401);
    follower.api(kept["token"].as_str().unwrap(), "POST", "admin/tokens", json!({ "name": "x" })).has_status(403);
    eventually("doctor to tell", || {
        follower.admin_get("admin/doctor").to_string().contains("last answer is in use").then_some(())
    });
}

#[test]
fn what_is_followed_cannot_be_edited_until_the_following_ends() {
    let primary =
        World::with_config("[supply_chain]\nmin_release_age_enabled = true\nmin_release_age = { default = '36500d' }");
    primary.admin("POST", "admin/projects", json!({ "name": "shop" })).has_status(201);
    deny(&primary, "teapot").has_status(201);
    let follower = follower_of(&primary);
    follower.get(KETTLE).has_status(451);

    let edits = [
        ("DELETE", "admin/rules/1", Value::Null),
        ("DELETE", "admin/tokens/-1", Value::Null),
        ("DELETE", "admin/projects/-1", Value::Null),
        ("PUT", "admin/settings", json!({ "supply_chain": { "min_release_age_enabled": false } })),
    ];
    for (method, path, body) in edits.clone() {
        follower.admin(method, path, body).has_status(409).says("primary");
    }
    deny(&follower, "saucer").has_status(409);
    follower.admin("PUT", "admin/settings", json!({ "cache": { "max_size_gb": 5 } })).has_status(200);
    follower.admin("GET", "node/decisions", Value::Null).has_status(409).says("follow its primary");

    let promoted = follower.configured("").started();
    promoted.get("/npm/teapot").has_status(403);
    for (method, path, body) in edits {
        promoted.admin(method, path, body).has_status(200);
    }
}

#[test]
fn only_a_follow_token_reads_the_hashes_and_it_changes_nothing() {
    let primary = World::start();
    let (readonly, token) = (primary.token("readonly"), primary.token("follow"));
    primary.api("", "GET", "node/decisions", Value::Null).has_status(401);
    primary.api(&readonly, "GET", "node/decisions", Value::Null).has_status(403);
    primary.api(&token, "GET", "node/decisions", Value::Null).says(&sha256(readonly.as_bytes()));
    primary.api(&token, "POST", "admin/tokens", json!({ "name": "x" })).has_status(403);

    // On a follower it is one more token that can only read.
    let follower = World::with_config(&follow(&primary, &token));
    follower.api(&token, "POST", "admin/tokens", json!({ "name": "x" })).has_status(403);
    let settings = follower.api(&readonly, "GET", "admin/settings", Value::Null).has_status(200).text();
    assert!(!settings.contains(&token) && !follower.log().contains(&token));
}

#[test]
fn a_follower_that_has_had_no_policy_serves_nothing() {
    let primary = World::start();
    let follower = World::with_config(&follow(&primary, &primary.token("readonly")));
    follower.get(KETTLE).has_status(503).says("has had no policy from it yet");
    follower.get("/ready").has_status(503);
    assert!(follower.admin_get("admin/doctor").to_string().contains("--permissions follow"));
}

#[test]
fn a_primary_that_has_lost_its_policy_hands_out_none() {
    let primary = World::start();
    deny(&primary, "kettle").has_status(201);
    std::fs::write(primary.state().join("data/depsilo.db.lost"), "").unwrap();
    until_status("the loss to be seen", 503, || primary.admin("GET", "node/decisions", Value::Null));
}

#[test]
fn a_branch_that_follows_its_parent_leaves_reserved_names_to_it() {
    let parent =
        World::with_config("[[supply_chain.reserved]]\necosystem = 'npm'\nnames = ['kettle']\nupstream = 'main'");
    parent.upstream.publish_npm("kettle", &["1.0.0"]);
    let config = format!("[parent]\nurl = '{}'\n{}", parent.url(""), follow(&parent, &parent.token("follow")));
    let branch = World::new().configured(&config).started();
    branch.get(KETTLE).is(200, "miss");

    deny(&parent, "kettle").has_status(201);
    until_status("the rule to reach what the branch holds", 403, || branch.get(KETTLE));
}

#[test]
fn a_revocation_lasts_though_the_rest_of_its_answer_cannot_be_loaded() {
    let primary = World::start();
    let (early, late) = (primary.token("readonly"), primary.token("readonly"));
    deny(&primary, "kettle").has_status(201);
    let both = primary.admin_get("node/decisions");
    let with_only = |token: &str| {
        let mut answer = both.clone();
        answer["tokens"].as_array_mut().unwrap().retain(|listed| listed["sha256"] == sha256(token.as_bytes()));
        answer
    };
    // As a later version might send them.
    for (part, novelty) in [
        ("/policy/settings/allow", json!(["teapots:kettle"])),
        ("/policy/rules/0/action", json!("ponder")),
        ("/projects", json!({})),
    ] {
        let (sound, mut unsound) = (with_only(&early), with_only(&late));
        *unsound.pointer_mut(part).unwrap() = novelty;
        let follower = World::new().configured("[follow]\nurl = 'UPSTREAM'\ntoken = 'any'\ninterval = '1s'");
        let upstream = follower.upstream.clone();
        let say = |answer: &Value| upstream.serve("/api/v1/node/decisions", Answer::file(answer.to_string()));
        let statuses =
            |world: &World| [&early, &late].map(|token| world.api(token, "GET", "admin/rules", Value::Null).status);
        say(&sound);
        let mut follower = follower.started();
        assert_eq!(statuses(&follower), [200, 401]);
        say(&unsound);
        eventually("the revocation", || (statuses(&follower) == [401, 200]).then_some(()));

        upstream.fail_with(Answer::status(503));
        follower.restart(&[]);
        eventually("the outage to be seen", || follower.log().contains("[follow]").then_some(()));
        assert_eq!(statuses(&follower), [401, 200], "{part}");
        follower.get(KETTLE).has_status(403);

        // The primary goes back to the very answer that the follower has stored.
        say(&sound);
        upstream.recover();
        eventually("the second revocation", || (statuses(&follower) == [200, 401]).then_some(()));
    }
}

#[test]
fn rules_arrive_though_the_projects_cannot_be_read() {
    let primary = World::start();
    let follower = World::new().configured("[follow]\nurl = 'UPSTREAM'\ntoken = 'any'\ninterval = '1s'");
    let upstream = follower.upstream.clone();
    let say = |answer: Value| upstream.serve("/api/v1/node/decisions", Answer::file(answer.to_string()));
    say(primary.admin_get("node/decisions"));
    let follower = follower.started();
    deny(&primary, "kettle").has_status(201);
    let mut answer = primary.admin_get("node/decisions");
    answer["projects"] = json!({});
    say(answer);
    until_status("the rule", 403, || follower.get(KETTLE));
}
