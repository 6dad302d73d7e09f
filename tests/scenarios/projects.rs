//! Projects: downloads counted by prefix or token, their lists, and their bills of materials.

use crate::harness::*;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

const KETTLE: &str = "/npm/kettle/-/kettle-1.0.0.tgz";

#[track_caller]
fn create(world: &World, name: &str) -> Value {
    world.admin("POST", "admin/projects", json!({ "name": name })).has_status(201).json()
}

/// The names and download counts in a project's list, once they are as expected.
#[track_caller]
fn comes_to_list(world: &World, query: &str, expected: Value) {
    eventually(&format!("{query} to list {expected}"), || {
        let items = world.admin_get(&format!("admin/projects/{query}"))["items"].as_array().unwrap().clone();
        (items.iter().map(|item| json!([item["package_name"], item["download_count"]])).collect::<Value>() == expected)
            .then_some(())
    });
}

#[test]
fn a_prefix_stays_in_links_and_shares_the_cache() {
    let world = World::start();
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    let project = create(&world, " Web Shop! ");
    assert_eq!((&project["slug"], &project["proxy_url"]), (&json!("web-shop"), &json!(world.url("/p/web-shop"))));
    world.get(KETTLE).is(200, "miss");
    for _ in 0..3 {
        world.get(&format!("/p/web-shop{KETTLE}")).is(200, "hit");
        world.get("/p/Web-Shop/npm/kettle").says(&world.url(&format!("/p/web-shop{KETTLE}")));
        world.get("/npm/kettle").says(&world.url(KETTLE));
    }
    comes_to_list(&world, "1/packages", json!([["kettle", 3]]));
    assert_eq!(world.admin_get("admin/projects/1")["ecosystem_breakdown"], json!({ "npm": 1 }));
    world.get("/api/v1/setup/npm?project=web-shop").says(&world.url("/p/web-shop/npm/"));
    world.get("/p/web-shop/v2/").has_status(404);
    world.get("/p/web-shop/api/v1/stats").has_status(404);

    world.admin("DELETE", "admin/projects/1", Value::Null).has_status(200);
    for path in [&format!("/p/web-shop{KETTLE}"), "/api/v1/setup/npm?project=web-shop"] {
        world.get(path).has_status(404).says("PROJECT_NOT_FOUND");
    }
    assert_eq!(create(&world, "web shop")["package_count"], 0);
}

#[test]
fn a_release_counts_once_whoever_fetches_it_and_outlasts_an_upgrade() {
    let mut world = World::start();
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    create(&world, "shop");
    let fetch = |world: &World, token: &str, downloads: u32| {
        let call = world.call("GET", &format!("/p/shop{KETTLE}"));
        call.header("Authorization", &format!("Bearer {token}")).send().has_status(200);
        comes_to_list(world, "1/packages", json!([["kettle", downloads]]));
    };
    let tokens = [world.token("readonly"), world.token("readwrite")];
    fetch(&world, &tokens[0], 1);
    fetch(&world, &tokens[1], 2);
    fetch(&world, &tokens[0], 3);
    world.stop();
    world.undo_activity_migrations();
    world.restart(&[]);
    fetch(&world, &tokens[1], 4);
}

#[test]
fn the_npm_package_named_p_is_no_project() {
    let world = World::start();
    world.upstream.publish_npm("p", &["1.0.0"]);
    world.get("/p/-/p-1.0.0.tgz").has_status(200).has_body(tarball("p", "1.0.0"));
}

#[test]
fn a_token_counts_downloads_until_it_is_renewed_and_grants_nothing() {
    let mut world = World::start();
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    let (wheel, _) = world.upstream.publish_wheel("teapot", b"wheel");
    let old = create(&world, "shop")["token"].as_str().unwrap().to_owned();
    let get = |world: &World, path: &str, credentials: String| {
        world.call("GET", path).header("Authorization", &credentials).send().has_status(200);
    };
    get(&world, KETTLE, format!("Bearer {old}"));
    world.api(&old, "GET", "admin/projects", Value::Null).has_status(401);
    let new = world.admin("POST", "admin/projects/1/token", Value::Null).json()["token"].as_str().unwrap().to_owned();
    get(&world, KETTLE, format!("Bearer {old}"));
    world.restart(&[]);
    get(&world, &wheel, format!("Basic {}", BASE64_STANDARD.encode(format!("ci:{new}"))));

    comes_to_list(&world, "1/packages", json!([["kettle", 1], ["teapot", 1]]));
    for query in ["ecosystem=PyPI", "search=TEA", "per_page=1&page=2"] {
        comes_to_list(&world, &format!("1/packages?{query}"), json!([["teapot", 1]]));
    }
    assert!(!world.admin_get("admin/projects").to_string().contains(&new));
    assert!(world.upstream.asked("/").iter().all(|asked| asked.head.header("Authorization").is_none()));

    let purls = world.admin_get("admin/projects/1/sbom?format=CycloneDX&ecosystem=pypi")["components"].clone();
    assert_eq!((&purls[0]["purl"], purls.get(1)), (&json!("pkg:pypi/teapot@1.0"), None));
    world.admin("GET", "admin/projects/1/sbom?format=swid", Value::Null).has_status(400);
}

#[test]
fn a_slug_is_unique_and_outlives_a_rename() {
    let world = World::start();
    create(&world, "Shop");
    for (body, status) in [
        (json!({ "name": "shop" }), 409),
        (json!({ "name": " " }), 400),
        (json!({ "name": "商店" }), 400),
        (json!({ "name": "商店", "slug": "store" }), 201),
    ] {
        world.admin("POST", "admin/projects", body).has_status(status);
    }
    let renamed = world.admin("PUT", "admin/projects/1", json!({ "name": "Market" })).has_status(200).json();
    assert_eq!((&renamed["name"], &renamed["slug"]), (&json!("Market"), &json!("shop")));
    world.admin("PUT", "admin/projects/9", json!({})).has_status(404);
}
