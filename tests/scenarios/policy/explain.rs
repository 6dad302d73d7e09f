//! `depsilo why`, and the API's answer behind it.

use super::*;

#[test]
fn why_gives_the_verdict_its_cause_its_end_and_the_newest_allowed_version() {
    let world = World::with_config("[supply_chain]\nmin_release_age_enabled = true\nmin_release_age.npm = '36500d'");
    let release = |version, time| (version, time, tarball("kettle", version));
    world.upstream.publish_npm_releases("kettle", &[release("1.0.0", "1900-01-01"), release("2.0.0", LONG_AGO)]);
    let why = |arguments: &[&str]| {
        let output = world.command().arg("why").args(arguments).env("DEPSILO_TOKEN", world.token("readonly")).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let answer = why(&["NPM", "kettle"]);
    assert!(answer.starts_with("kettle 2.0.0 is blocked by the minimum release age: published "), "{answer}");
    assert!(answer.ends_with("\nUntil: 2119-12-08T00:00:00Z\nNewest allowed: 1.0.0\n"), "{answer}");
    assert_eq!(why(&["npm", "kettle", "1.0.0"]), "kettle 1.0.0 is allowed\nNewest allowed: 1.0.0\n");

    add_rule(&world, "deny", ["npm", "kettle", "<2"]);
    assert_eq!(
        why(&["npm", "kettle", "1.0.0"]),
        "kettle 1.0.0 is blocked by rule 1: it leaks\nNewest allowed: none known\n"
    );
    assert!(decisions(&world).is_empty());
}

#[test]
fn on_the_box_why_needs_no_token() {
    let world = World::start();
    import(&world, &[record("MAL-1", "npm", "kettle", json!({ "versions": ["2.0.0"] }))]);
    let output =
        world.command().env_remove("DEPSILO_URL").args(["why", "npm", "kettle", "2.0.0", "-j"]).output().unwrap();
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!([&answer["verdict"], &answer["cause"], &answer["code"]], ["blocked", "malware", "MALICIOUS_BLOCKED"]);
}

#[test]
fn from_stored_facts_it_asks_no_upstream_and_admits_what_it_does_not_know() {
    let world = World::with_config(AGE_RULE);
    publish_kettle(&world, &ago(HOUR));
    let verdict = || {
        world.admin_get("admin/policy/explain?ecosystem=npm&package=kettle&version=2.0.0&stored=true")["verdict"]
            .clone()
    };
    assert_eq!(verdict(), "unknown");
    assert!(world.upstream.asked("/").is_empty());
    world.get("/npm/kettle").has_status(200);
    assert_eq!(verdict(), "blocked");
    world.admin("GET", "admin/policy/explain?ecosystem=npm&package=a%0Ab", Value::Null).has_status(400);
}
