//! Allow and deny rules.

use super::*;

#[test]
fn a_rule_applies_at_once_to_what_is_cached_and_outlasts_a_restart() {
    let mut world = World::start();
    publish_kettle(&world, LONG_AGO);
    for _ in 0..3 {
        world.get("/npm/kettle").lists(&["1.0.0", "2.0.0"]);
        world.get(NEW).has_status(200);
    }

    let rule = add_rule(&world, "deny", ["npm", "kettle", ">=2"]);
    let refusal = refused(&world, NEW, 403, "PACKAGE_DENIED");
    assert_eq!(refusal.json()["error"], "kettle 2.0.0 is blocked by rule 1: it leaks");
    assert_eq!(refusal.head.line, "HTTP/1.1 403 kettle 2.0.0 is blocked by rule 1: it leaks");
    assert_eq!(world.get("/npm/kettle").lists(&["1.0.0"]).json()["dist-tags"]["latest"], "1.0.0");
    assert_eq!(world.metric("depsilo_policy_decisions_total{action=\"rule_blocked\"}"), 1.0);

    world.restart(&[]);
    refused(&world, NEW, 403, "PACKAGE_DENIED");
    let path = format!("admin/rules/{}", rule["id"]);
    world.admin("PUT", &path, json!({ "version": "1.0.0" })).has_status(200);
    world.get("/npm/kettle").lists(&["2.0.0"]);
    world.admin("DELETE", &path, Value::Null).has_status(200);
    world.admin("DELETE", &path, Value::Null).has_status(404);
    world.get("/npm/kettle").lists(&["1.0.0", "2.0.0"]);
    world.get(NEW).is(200, "hit");
    assert_eq!(decisions(&world)[0].rsplit_once(' ').unwrap().0, "rule_blocked kettle 2.0.0");
}

#[test]
fn no_spelling_gets_round_a_rule() {
    let world = World::start();
    add_rule(&world, "deny", ["PyPI", " Tea.Pot ", "1.0.0"]);
    add_rule(&world, "deny", ["npm", "@corp/*", ""]);
    add_rule(&world, "deny", ["*", "tea_urn", "*"]);
    for target in [
        "/pypi/files/tea-pot/tea_pot-1.0-py3-none-any.whl",
        "/pypi/files/TEA__POT/Tea.Pot-1.0.0.0.tar.gz",
        "/pypi/files/tea-pot/tea_pot-1.0%2Bcpu-py3-none-any.whl.metadata",
        "/pypi/simple/tea-urn/",
        "/npm/@corp%2fkettle",
        "/npm/%40CORP/kettle/-/kettle-1.0.0.tgz",
        "/@corp/kettle/-/kettle-1.0.0.tgz",
        "/crates/te/a-/Tea-Urn",
        "/crates/api/v1/crates/TEA_URN/1.0.0/download",
    ] {
        refused(&world, target, 403, "PACKAGE_DENIED");
    }
    assert!(world.upstream.asked("/").is_empty());
}

#[test]
fn the_most_specific_rule_wins_and_a_deny_wins_a_tie() {
    let world = World::start();
    publish_kettle(&world, LONG_AGO);
    let test = |version| {
        let question = json!({ "ecosystem": "npm", "package": "kettle", "version": version });
        let answer = world.api(&world.token("readonly"), "POST", "admin/rules/test", question).has_status(200).json();
        format!("{} {} {}", answer["allowed"], answer["winner"]["id"], answer["precedence_reason"].as_str().unwrap())
    };
    assert_eq!(test("1.0.0"), "true null no rule matches, so it is allowed");
    add_rule(&world, "deny", ["*", "*", "*"]);
    refused(&world, "/npm/kettle", 403, "kettle is blocked by rule 1");
    add_rule(&world, "allow", ["npm", "ket*", "<2.0.0"]);
    world.get("/npm/kettle").lists(&["1.0.0"]);
    assert_eq!(
        [test("1.0.0"), test("2.0.0")],
        ["true 2 it is the most specific", "false 1 it is the only rule that matches"]
    );
    add_rule(&world, "deny", ["npm", "ket*", ">0.5.0"]);
    assert_eq!(test("1.0.0"), "false 3 a deny wins a tie");
    refused(&world, OLD, 403, "by rule 3");
}

#[test]
fn a_rule_that_could_never_match_is_refused() {
    let world = World::start();
    for ([ecosystem, package, version, action], complaint) in [
        (["nmp", "kettle", "*", "deny"], "BAD_ECOSYSTEM"),
        (["npm", "", "*", "deny"], "`package_name`"),
        (["npm", "k*e", "*", "deny"], "not at its end"),
        (["npm", "kettle", "^1.0.0", "deny"], "is not a version"),
        (["*", "kettle", "<2", "deny"], "takes only *"),
        (["npm", "kettle", "*", "ban"], "`action`"),
    ] {
        let rule = json!({ "ecosystem": ecosystem, "package_name": package, "version": version, "action": action });
        world.admin("POST", "admin/rules", rule).has_status(400).says(complaint);
    }
    assert_eq!(world.admin_get("admin/rules")["total"], 0);
}
