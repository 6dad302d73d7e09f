//! The minimum release age and the freeze date.

use super::*;

const HELD: &str = "admin/quarantine/held";

fn approval(reason: &str) -> Value {
    json!({ "ecosystem": "npm", "package": "kettle", "version": "2.0.0", "reason": reason })
}

#[test]
fn it_is_off_until_enabled() {
    let world = World::with_config("[supply_chain.min_release_age]\nnpm = '7d'");
    publish_kettle(&world, &ago(HOUR));
    world.get(NEW).has_status(200);
    world.admin("POST", "admin/quarantine/approve", approval("urgent")).has_status(409).says("AGE_UNAVAILABLE");
}

#[test]
fn a_young_release_is_hidden_and_refused_until_it_comes_of_age() {
    let world = World::with_config(&format!("{AGE_RULE}[cache]\nttl_index = '30d'"));
    publish_kettle(&world, &ago(DAY + HOUR));
    // A lockfile asks for the file before any index.
    refused(&world, NEW, 451, "QUARANTINED").says("minimum release age: published 1 day ago, allowed in 1 day");
    assert!(world.upstream.asked(NEW).is_empty());
    for _ in 0..3 {
        world.get("/npm/kettle").lists(&["1.0.0"]);
    }
    world.get(OLD).has_status(200);
    assert_eq!(listed(&world, HELD, &["package", "version", "cause", "attempts"]), ["kettle 2.0.0 age 1"]);

    world.advance_clock(2 * DAY);
    world.get("/npm/kettle").is(200, "hit").lists(&["1.0.0", "2.0.0"]);
    world.get(NEW).has_status(200);
    assert_eq!(world.admin_get(HELD)["total"], 0);
    assert_eq!(decisions(&world), ["quarantine_blocked kettle 2.0.0 1"]);
}

#[test]
fn an_approval_needs_a_reason_and_the_right_to_write() {
    let world = World::with_config(AGE_RULE);
    publish_kettle(&world, &ago(HOUR));
    world.get("/npm/kettle").lists(&["1.0.0"]);
    world.api(&world.token("readonly"), "POST", "admin/quarantine/approve", approval("urgent")).has_status(403);
    world.admin("POST", "admin/quarantine/approve", approval(" ")).has_status(400).says("`reason`");
    refused(&world, NEW, 451, "QUARANTINED");

    let id = world.admin("POST", "admin/quarantine/approve", approval("urgent")).has_status(200).json()["id"].clone();
    world.get("/npm/kettle").lists(&["1.0.0", "2.0.0"]);
    world.get(NEW).has_status(200);
    assert_eq!(listed(&world, "admin/quarantine/approvals", &["version", "reason"]), ["2.0.0 urgent"]);

    let path = format!("admin/quarantine/approvals/{id}");
    world.admin("DELETE", &path, Value::Null).has_status(400);
    world.admin("DELETE", &path, json!({ "reason": "a mistake" })).has_status(200);
    refused(&world, NEW, 451, "QUARANTINED");
}

#[test]
fn the_allow_list_and_an_ecosystems_own_age_beat_the_default() {
    for settings in ["allow = ['npm:ket*>=2']", "min_release_age = { default = '7d', NPM = '30m' }"] {
        let world = World::with_config(&format!("{AGE_RULE}{settings}"));
        publish_kettle(&world, &ago(HOUR));
        world.get("/npm/kettle").lists(&["1.0.0", "2.0.0"]);
        world.get(NEW).has_status(200);
    }
}

#[test]
fn time_does_not_lift_a_freeze() {
    let world = World::with_config("[supply_chain]\nfreeze_date = '2021-06-01'");
    publish_kettle(&world, "2021-06-01T00:00:01Z");
    world.advance_clock(1000 * DAY);
    world.get("/npm/kettle").lists(&["1.0.0"]);
    refused(&world, NEW, 451, "by the freeze date: published 2021-06-01T00:00:01Z, after 2021-06-01T00:00:00Z");
}

#[test]
fn warn_mode_records_every_download_and_refuses_none() {
    let world = World::with_config(&format!("{AGE_RULE}mode = 'warn'"));
    publish_kettle(&world, &ago(HOUR));
    world.get("/npm/kettle").lists(&["1.0.0", "2.0.0"]);
    for _ in 0..4 {
        world.get(NEW).has_status(200);
    }
    assert_eq!(world.metric("depsilo_policy_decisions_total{action=\"quarantine_warned\"}"), 4.0);
    assert!(decisions(&world)[0].starts_with("quarantine_warned kettle 2.0.0"));
}

/// An upstream with no times has 1.0.0 when it is first read, and 2.0.0 an hour later.
fn world_without_times(choice: &str) -> World {
    let world = World::with_config(&format!("{AGE_RULE}undated = '{choice}'"));
    let release = |version| (version, "", tarball("kettle", version));
    world.upstream.publish_npm_releases("kettle", &[release("1.0.0")]);
    world.get("/npm/kettle").has_status(200);
    world.advance_clock(HOUR);
    world.upstream.publish_npm_releases("kettle", &[release("1.0.0"), release("2.0.0")]);
    world
}

#[test]
fn an_undated_release_ages_from_its_first_sight_unless_it_was_there_from_the_start() {
    let mut world = world_without_times("first_seen");
    world.get("/npm/kettle").lists(&["1.0.0"]);
    world.get(OLD).has_status(200);
    world.restart(&[]);
    world.advance_clock(DAY + HOUR);
    refused(&world, NEW, 451, "first seen 1 day ago");
    world.advance_clock(2 * DAY);
    world.get(NEW).has_status(200);
}

#[test]
fn undated_releases_can_all_be_allowed_or_all_be_refused() {
    world_without_times("allow").get("/npm/kettle").lists(&["1.0.0", "2.0.0"]);
    refused(&world_without_times("refuse"), OLD, 451, "its upstream gives no publish time");
}

#[test]
fn fail_closed_decides_when_the_publish_time_cannot_be_fetched() {
    for (fail_closed, status) in [(true, 503), (false, 200)] {
        let upstream = "[[go.upstreams]]\nurl = 'UPSTREAM/go'";
        let world = World::with_config(&format!("{AGE_RULE}fail_closed = {fail_closed}\n{upstream}"));
        let file = |kind| format!("/go/upstream.example/kettle/@v/v1.0.0.{kind}");
        world.upstream.serve(&file("zip"), Answer::file("PK zip"));
        world.upstream.serve(&file("info"), Answer::status(500));
        assert_eq!(world.get(&file("zip")).has_status(status).text().contains("POLICY_UNEVALUABLE"), fail_closed);

        let info = json!({ "Version": "v1.0.0", "Time": ago(HOUR) });
        world.upstream.serve(&file("info"), Answer::file(info.to_string()));
        refused(&world, &file("zip"), 451, "published 1 hour ago");
    }
}

/// An index that lists nothing, and a file that has appeared since: ecosystem, index, its text, and file.
const OUTDATED: [[&str; 4]; 4] = [
    ["conda", "/c/noarch/repodata.json", r#"{"packages.conda":{}}"#, "/c/noarch/a-2-0.conda"],
    ["rubygems", "/info/a", "---\n", "/gems/a-2.0.gem"],
    ["composer", "/p2/a/b.json", r#"{"packages":{"a/b":[]}}"#, "/dists/a/b/2.0/abc.zip"],
    ["nuget", "/v3/registration/a/index.json", r#"{"items":[]}"#, "/v3/flatcontainer/a/2.0.0/a.2.0.0.nupkg"],
];

fn holding_an_index([ecosystem, index, text, file]: [&str; 4], settings: &str) -> World {
    let world = World::with_config(&format!("{AGE_RULE}{settings}\n[[{ecosystem}.upstreams]]\nurl = 'UPSTREAM'"));
    let services = [("PackageBaseAddress/3.0.0", "/v3/flatcontainer/"), ("RegistrationsBaseUrl", "/v3/registration/")];
    let services = json!({ "resources": services.map(|(kind, path)| json!({ "@type": kind, "@id": path })) });
    world.upstream.serve("/v3/index.json", Answer::file(services.to_string()));
    world.upstream.serve("/packages.json", Answer::file(r#"{"metadata-url":"/p2/%package%.json"}"#));
    world.upstream.serve(index, Answer::file(text));
    world.upstream.serve(file, Answer::file("PK"));
    world.get(&format!("/{ecosystem}{index}")).has_status(200);
    world
}

#[test]
fn a_file_that_the_held_index_lacks_is_not_taken_for_old_while_the_index_fails() {
    let outcomes = OUTDATED.map(|case @ [ecosystem, index, _, file]| {
        let world = holding_an_index(case, "");
        world.upstream.serve(index, Answer::status(500));
        let reply = world.get(&format!("/{ecosystem}{file}"));
        (reply.status, reply.text().contains("publish time cannot be had"))
    });
    assert_eq!(outcomes, [(503, true); 4]);

    let world = holding_an_index(OUTDATED[0], "fail_closed = false");
    world.upstream.serve(OUTDATED[0][1], Answer::status(500));
    world.get("/conda/c/noarch/a-2-0.conda").has_status(200);
}

#[test]
fn a_gem_whose_name_can_be_read_two_ways_is_not_judged_while_one_of_its_indexes_fails() {
    for (failing, sound) in [("/info/a", "/info/a-1.0"), ("/info/a-1.0", "/info/a")] {
        let world = holding_an_index(["rubygems", sound, "---\n", "/gems/a-1.0-2.0.gem"], "");
        world.upstream.serve(failing, Answer::status(500));
        world.get("/rubygems/gems/a-1.0-2.0.gem").has_status(503);

        let world = holding_an_index(["rubygems", failing, "---\n", "/gems/a-1.0-2.0.gem"], "");
        world.upstream.serve(failing, Answer::status(500));
        world.get("/rubygems/gems/a-1.0-2.0.gem").has_status(503);
    }
}

#[test]
fn an_undated_file_that_the_held_index_lacks_ages_from_when_a_new_index_lists_it() {
    let (index, jar) = ("/g/a/maven-metadata.xml", "/g/a/2.0/a-2.0.jar");
    let first = "<metadata><versioning><versions><version>1.0</version></versions></versioning></metadata>";
    let world = holding_an_index(["maven", index, first, jar], "");
    world.advance_clock(2);
    world.upstream.serve(index, Answer::status(500));
    refused(&world, &format!("/maven{jar}"), 503, "publish time cannot be had");
    world.upstream.serve(index, Answer::file(first.replace("</version>", "</version><version>2.0</version>")));
    refused(&world, &format!("/maven{jar}"), 451, "first seen");
}

#[test]
fn an_unlisted_file_that_has_been_held_for_the_minimum_age_outlasts_an_outage() {
    let (world, file) = (holding_an_index(OUTDATED[0], ""), "/conda/c/noarch/a-2-0.conda");
    world.get(file).is(200, "miss");
    world.upstream.fail_with(Answer::status(500));
    world.advance_clock(DAY);
    world.get(file).has_status(503);
    world.advance_clock(2 * DAY);
    world.get(file).is(200, "hit");
}
