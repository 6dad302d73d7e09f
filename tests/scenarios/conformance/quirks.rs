//! Faults that users of other mirrors have met with plain HTTP, PyPI, npm and Cargo.

use crate::harness::*;
use serde_json::json;

#[test]
fn only_404_and_410_are_remembered_as_absent() {
    let world = World::start();
    for status in [401, 403, 500] {
        let name = format!("after-{status}");
        world.upstream.serve(&format!("/npm/{name}"), Answer::status(status));
        world.get(&format!("/npm/{name}")).has_status(503);
        world.upstream.publish_npm(&name, &["1.0.0"]);
        world.get(&format!("/npm/{name}")).is(200, "miss");
    }
    world.upstream.serve("/npm/gone", Answer::status(410));
    world.get("/npm/gone").is(404, "miss");
    world.get("/npm/gone").is(404, "hit");
}

#[test]
fn a_login_page_does_not_replace_a_good_index() {
    let world = World::start();
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    world.get("/npm/kettle").has_status(200);
    world.upstream.fail_with(Answer::ok("text/html", "<!DOCTYPE html><form>Sign in</form>"));
    world.advance_clock(INDEX_TTL + 1);
    world.get("/npm/kettle").is(200, "stale").lists(&["1.0.0"]);
}

#[test]
fn a_clients_validators_and_cache_control_stay_here() {
    let world = World::start();
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    let ask = world.call("GET", "/npm/kettle").header("If-None-Match", "\"old\"").header("Cache-Control", "max-age=0");
    ask.send().is(200, "miss");
    ask.send().is(200, "hit");
    assert_eq!(world.upstream.asked("/")[0].head.header("If-None-Match"), None);
}

#[test]
fn a_retry_after_may_be_a_date() {
    let world = World::start();
    let date = httpdate::fmt_http_date(std::time::SystemTime::now() + std::time::Duration::from_secs(200));
    world.upstream.fail_with(Answer::status(429).header("Retry-After", &date));
    let seconds: u64 = world.get("/npm/kettle").has_status(429).header("Retry-After").unwrap().parse().unwrap();
    assert!((100..=200).contains(&seconds), "{seconds}");
}

#[test]
fn names_that_differ_only_by_case_are_two_packages() {
    let world = World::start();
    for name in ["JSONStream", "jsonstream", "npm"] {
        world.upstream.publish_npm(name, &["1.0.0"]);
        world.get(&format!("/npm/{name}/-/{name}-1.0.0.tgz")).is(200, "miss").has_body(tarball(name, "1.0.0"));
    }
    // npm takes the registry's `/npm/` for the start of this package's own path.
    world.get("/npm/-/npm-1.0.0.tgz").has_body(tarball("npm", "1.0.0"));
}

#[test]
fn an_unpublished_package_is_relayed_without_versions() {
    let world = World::start();
    let packument = json!({ "name": "gone", "time": { "unpublished": { "versions": ["1.0.0"] } } });
    world.upstream.serve("/npm/gone", Answer::ok("application/json", packument.to_string()));
    assert_eq!(world.get("/npm/gone").has_status(200).json()["time"], packument["time"]);
    world.get("/npm/gone/-/gone-1.0.0.tgz").has_status(404);
}

#[test]
fn a_project_page_is_redirected_to_its_one_name() {
    let world = World::start();
    for spelling in ["tea-pot", "Tea_.Pot/"] {
        let reply = world.get(&format!("/pypi/simple/{spelling}"));
        assert_eq!(reply.has_status(301).header("Location"), Some(&*world.url("/pypi/simple/tea-pot/")));
    }
    world.get("/pypi/simple/tea-pot/").has_status(404);
    assert_eq!(world.upstream.asked("/").len(), 1, "the list of all projects is not needed");
}

#[test]
fn links_start_from_the_final_url_and_advertised_metadata_is_served() {
    let (world, name) = (World::start(), "torch-2.0%2Bcpu-py3-none-any.whl");
    let page = format!(r#"<a href="../wheels/{name}" data-core-metadata="sha256={}">x</a>"#, sha256(b"Name: torch"));
    let page = page.replace(">x<", &format!(">{}<", name.replace("%2B", "+")));
    world.upstream.serve("/pypi/simple/torch/", Answer::status(301).header("Location", "/moved/torch/"));
    world.upstream.serve("/moved/torch/", Answer::ok("text/html", page));
    world.upstream.serve(&format!("/moved/wheels/{name}"), Answer::file("wheel"));
    world.upstream.serve(&format!("/moved/wheels/{name}.metadata"), Answer::file("Name: torch"));

    world.get(&format!("/pypi/files/torch/{name}.metadata")).is(200, "miss").has_body("Name: torch");
    world.get(&format!("/pypi/files/torch/{}", name.replace("%2B", "+"))).is(200, "miss").has_body("wheel");
    assert!(!world.get("/pypi/simple/torch/").says("data-core-metadata").text().contains("moved"));
}

#[test]
fn a_private_crate_registry_gets_its_bare_token_and_clients_are_asked_for_none() {
    let files = Upstream::start();
    let config = "[[cargo.upstreams]]\nurl = 'UPSTREAM'\ntoken = 't0ken'\nallowed_hosts = ['127.0.0.1']";
    let world = World::new().configured(config).started();
    let settings = json!({ "dl": files.url, "api": world.upstream.url, "auth-required": true });
    world.upstream.serve("/config.json", Answer::file(settings.to_string()));
    world
        .upstream
        .serve("/1/a", Answer::file(json!({ "name": "a", "vers": "1.0.0", "cksum": sha256(b"a") }).to_string()));
    files.serve("/a/1.0.0/download", Answer::file("a"));

    world.get("/crates/api/v1/crates/a/1.0.0/download").is(200, "miss").has_body("a");
    assert!(world.upstream.asked("/").iter().all(|asked| asked.head.header("Authorization") == Some("t0ken")));
    assert_eq!(world.get("/crates/config.json").json(), json!({ "dl": world.url("/crates/api/v1/crates") }));
}
