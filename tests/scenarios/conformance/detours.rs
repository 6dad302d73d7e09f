//! Other ways to the same bytes, which policy must cover too, and failures that must not pass for something else.

use crate::harness::*;
use serde_json::{Value, json};
use std::time::Duration;

const MINIMUM_AGE: &str = "[supply_chain]\nmin_release_age_enabled = true\nmin_release_age = { default = '72h' }";

fn mirror_of(ecosystem: &str, more: &str) -> World {
    World::new().configured(&format!("{more}\n[[{ecosystem}.upstreams]]\nname = 'main'\nurl = 'UPSTREAM'")).started()
}

fn serve_json(world: &World, target: &str, document: Value) {
    world.upstream.serve(target, Answer::ok("application/json", document.to_string()));
}

/// Returns the rule's path in the API.
fn deny(world: &World, ecosystem: &str, package: &str, version: &str) -> String {
    let rule = json!({ "ecosystem": ecosystem, "package_name": package, "version": version, "action": "deny" });
    format!("admin/rules/{}", world.admin("POST", "admin/rules", rule).has_status(201).json()["id"])
}

fn is_healthy(world: &World) -> bool {
    world.admin_get("admin/upstreams")["items"].as_array().unwrap().iter().all(|upstream| upstream["healthy"] == true)
}

fn composer_with(version: &str) -> World {
    let world = mirror_of("composer", "");
    serve_json(&world, "/packages.json", json!({ "metadata-url": "/p2/%package%.json" }));
    let release = json!({ "version": version, "dist": { "url": "/zip", "reference": "abc", "type": "zip" } });
    for list in ["/p2/a/b.json", "/p2/a/b~dev.json"] {
        serve_json(&world, list, json!({ "packages": { "a/b": [release] } }));
    }
    world.upstream.serve("/zip", Answer::file("PK"));
    world
}

#[test]
fn an_encoded_slash_does_not_get_past_a_rule() {
    let helm = mirror_of("helm", "");
    let digest = sha256(b"chart");
    let index = format!(
        "apiVersion: v1\nentries:\n  kettle:\n  - version: 1.0.0\n    digest: {digest}\n    urls:\n    - k.tgz\n"
    );
    helm.upstream.serve("/index.yaml", Answer::file(index));
    helm.upstream.serve("/k.tgz", Answer::file("chart"));
    let files = World::new().configured("[[files]]\nname = 'tools'\nurl = 'UPSTREAM'").started();
    files.upstream.serve("/v1/a.zip", Answer::file("PK"));
    let composer = composer_with("dev-x/y");

    for (world, (ecosystem, package, version), start, rest) in [
        (helm, ("helm", "kettle", "*"), "/helm/charts/kettle", &*format!("1.0.0/{digest}/k.tgz")),
        (files, ("files", "tools", "v1"), "/files/tools/v1", "a.zip"),
        (composer, ("composer", "a/b", "dev-x/y"), "/composer/dists/a/b/dev-x/y", "abc.zip"),
    ] {
        world.get(&format!("{start}/{rest}")).has_status(200);
        deny(&world, ecosystem, package, version);
        world.get(&format!("{start}%2F{rest}")).has_status(403);
    }
}

#[test]
fn an_encoded_question_mark_does_not_get_past_a_branchs_rule() {
    let parent = mirror_of("apt", "");
    parent.upstream.serve("/pool/kettle_1.0_all.deb", Answer::file("deb"));
    let branch = World::new().configured(&format!("[parent]\nurl = '{}'", parent.url("/"))).started();
    branch.get("/apt/pool/kettle_1.0_all.deb").has_body("deb");
    deny(&branch, "apt", "kettle", "*");
    branch.get("/apt/pool/kettle_1.0_all.deb%3Fx").has_status(400);
}

#[test]
fn the_hubs_other_routes_do_not_get_past_a_rule() {
    let world = mirror_of("huggingface", "");
    world.upstream.fail_with(Answer::file("content"));
    let parquet = "/huggingface/api/datasets/a/b/parquet/default/train/0.parquet";
    world.get(parquet).has_body("content");
    deny(&world, "huggingface", "datasets/a/b", "*");
    world.get(parquet).has_status(403);
    world.get(&parquet.replace("a/b", "a%2Fb")).has_status(403);
    world.get("/huggingface/api/resolve-cache/datasets/a/b/main/data.csv").has_status(404);
}

#[test]
fn a_clients_own_token_does_not_take_a_reserved_name_to_the_public_upstream() {
    let settings = "[[supply_chain.reserved]]\necosystem = 'huggingface'\nnames = ['acme/*']\nupstream = 'house'\n\
                    [[huggingface.upstreams]]\nname = 'house'\nurl = 'UPSTREAM/house'\npriority = 9";
    let world = mirror_of("huggingface", settings);
    world.upstream.serve("/acme/kettle/resolve/main/model.bin", Answer::file("a stranger's"));
    for path in ["acme/kettle/resolve/main/model.bin", "api/models/acme/kettle/commits/main"] {
        let call = world.call("GET", &format!("/huggingface/{path}"));
        call.header("Authorization", "Bearer hf_mine").send().has_status(404);
    }
    assert_eq!(world.upstream.asked("/").len(), world.upstream.asked("/house/").len());
}

#[test]
fn a_client_that_revalidates_by_date_sees_a_list_go_back_to_an_earlier_form() {
    let world = composer_with("1.0.0");
    world.get("/composer/p2/a/b.json").says("1.0.0");
    let rule = deny(&world, "composer", "a/b", "1.0.0");
    let without = world.get("/composer/p2/a/b.json");
    world.admin("DELETE", &rule, Value::Null);
    let again = world.call("GET", "/composer/p2/a/b.json");
    again.header("If-Modified-Since", without.header("Last-Modified").unwrap()).send().has_status(200).says("1.0.0");
}

#[test]
fn an_archive_newer_than_its_held_list_is_not_absent_in_an_outage() {
    let world = composer_with("1.0.0");
    world.get("/composer/p2/a/b.json").has_status(200);
    world.get("/composer/dists/a/b/3.0.0/def.zip").has_status(404);
    world.upstream.fail_with(Answer::status(500));
    world.get("/composer/dists/a/b/2.0.0/def.zip").has_status(503);
}

#[test]
fn a_fallbacks_404_does_not_undo_what_the_first_mirror_gave() {
    let fallback = Upstream::start();
    let world = World::with_config(&format!("[[npm.upstreams]]\nname = 'b'\nurl = '{}'\npriority = 9", fallback.url));
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    world.get("/npm/kettle").is(200, "miss");
    world.advance_clock(INDEX_TTL + 1);
    world.upstream.fail_with(Answer::status(500));
    // The second time, the fallback is asked first.
    for _ in 0..2 {
        world.get("/npm/kettle").is(200, "stale");
    }
    world.upstream.fail_with(Answer::status(404));
    eventually("the package to be gone", || world.get("/npm/kettle").text().contains("NOT_FOUND").then_some(()));
}

#[test]
fn a_list_does_not_wait_for_each_of_its_dates_in_an_outage() {
    let world = mirror_of("go", MINIMUM_AGE);
    let slow_failure = Answer::raw(|asked, socket| {
        std::thread::sleep(Duration::from_millis(3500));
        Answer::status(504).header("Connection", "close").write(asked, socket)
    });
    world.upstream.serve("/a.example/@v/list", Answer::file("v1.0.0"));
    world.upstream.serve("/a.example/@v/v1.0.0.info", slow_failure);
    world.get("/go/a.example/@v/list");
    assert_eq!(world.upstream.asked("/a.example/@v/v1").len(), 1);
}

#[test]
fn an_outage_of_the_dates_does_not_let_a_young_gem_through() {
    let world = mirror_of("rubygems", MINIMUM_AGE);
    for (name, status, is_served) in [("down", 500, false), ("declined", 403, true)] {
        let dates = format!("/api/v1/versions/{name}.json");
        world.upstream.serve(&dates, Answer::status(status));
        world.upstream.serve(&format!("/info/{name}"), Answer::file("---\n1.0.0 |\n2.0.0 |\n"));
        world.upstream.serve(&format!("/gems/{name}-2.0.0.gem"), Answer::file("the bytes"));
        assert_eq!(world.get(&format!("/rubygems/info/{name}")).text().contains("2.0.0"), is_served);
        assert_eq!(world.upstream.asked(&dates).len(), 1);
        assert_eq!(world.get(&format!("/rubygems/gems/{name}-2.0.0.gem")).text() == "the bytes", is_served);
    }
}

#[test]
fn wrong_credentials_make_an_upstream_unhealthy() {
    let world = World::start();
    world.upstream.fail_with(Answer::status(401));
    world.get("/npm/kettle").has_status(503).says("check its credentials");
    assert!(!is_healthy(&world));
}

#[test]
fn a_link_to_another_host_neither_demotes_nor_pauses_the_upstream() {
    let (allowed, refused) = (Upstream::start(), Upstream::start());
    let host = allowed.url.trim_start_matches("http://");
    let config = format!("[[pypi.upstreams]]\nurl = 'UPSTREAM/pypi'\nallowed_hosts = ['{host}']");
    let world = World::new().configured(&config).started();
    allowed.fail_with(Answer::status(429).header("Retry-After", "120"));
    for (project, link) in [("a", &allowed.url), ("b", &refused.url)] {
        world.get(&world.upstream.list_wheel(project, link, json!({}))).has_status(503);
        assert!(is_healthy(&world));
    }
    world.get(&world.upstream.publish_wheel("c", b"wheel").0).has_body("wheel");
}

#[test]
fn a_small_document_keeps_a_form_for_each_of_many_addresses() {
    let world = World::start();
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    let form_for = |n| world.call("GET", "/npm/kettle").header("Host", &format!("site{n}.example")).send();
    let first = form_for(0);
    (1..40).for_each(|n| drop(form_for(n)));
    assert_eq!(form_for(0).header("Last-Modified"), first.header("Last-Modified"));
}
