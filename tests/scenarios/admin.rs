//! The admin API: upstreams, the cache, logs, figures and settings.

use crate::harness::*;
use serde_json::{Value, json};

const NONE: Value = Value::Null;

/// One field of each of a list's items.
#[track_caller]
fn column(world: &World, path: &str, field: &str) -> Value {
    world.admin_get(path)["items"].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// Three misses and two hits on `kettle`, then a miss on `@tea/pot`, all written.
fn busy_world() -> World {
    let mut world = World::start();
    world.upstream.publish_npm("kettle", &["1.9.0", "1.10.0"]);
    world.upstream.publish_npm("@tea/pot", &["1.0.0"]);
    let (old, new) = ("kettle/-/kettle-1.9.0.tgz", "kettle/-/kettle-1.10.0.tgz");
    for (count, path) in (1..).zip(["kettle", new, old, old, old, "@tea/pot"]) {
        world.get(&format!("/npm/{path}")).has_status(200);
        eventually("the log row", || (world.admin_get("admin/logs")["total"] == count).then_some(()));
    }
    world.restart(&[]);
    world
}

#[test]
fn upstreams_change_live_and_keep_their_secrets() {
    let mut world = World::new().configured("[[pypi.upstreams]]\nname = 'main'\nurl = 'UPSTREAM/pypi'").started();
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    let listed = world.admin_get("admin/upstreams");
    assert!(listed["missing"].as_array().unwrap().contains(&json!("npm")));
    assert_eq!(json!([listed["items"][0]["source"], listed["items"][0]["editable"]]), json!(["config", false]));
    let configured = format!("admin/upstreams/{}", listed["items"][0]["id"]);
    world.admin("DELETE", &configured, NONE).has_status(409).says("CONFIG_READ_ONLY");
    world.get("/npm/kettle").has_status(503);

    let fields = |url: &str| json!({ "adapter_type": "npm", "name": "near", "url": url, "probe_mode": "active" });
    let url = format!("{}/npm", world.upstream.url);
    let added = world.admin("POST", "admin/upstreams", fields(&url.replace("//", "//robin:hunter2@")));
    let path = format!("admin/upstreams/{}", added.has_status(201).json()["id"]);
    world.admin("POST", "admin/upstreams", fields(&url)).has_status(409);
    world.admin("POST", "admin/upstreams", fields("ftp://upstream.example")).has_status(422).says("INVALID_UPSTREAM");
    for odd in ["colour", "token", "priority"] {
        world.admin("POST", "admin/upstreams", json!({ "adapter_type": "npm", "url": url, odd: null })).has_status(400);
    }
    world.admin("PUT", &path, json!({ "adapter_type": "cargo", "url": url })).has_status(422).says("IMMUTABLE");
    world.admin("PUT", &path, fields(&url)).has_status(200);
    world.restart(&[]);
    world.get("/npm/kettle").is(200, "miss");
    assert_eq!(world.upstream.asked("/npm/kettle")[0].head.header("Authorization"), Some("Basic cm9iaW46aHVudGVyMg=="));
    let shown = json!([added.json(), world.admin_get("admin/upstreams"), world.admin_get("admin/audit-logs")]);
    assert!(!shown.to_string().contains("hunter2"));
    let masked = world.api(&world.token("readonly"), "GET", "admin/upstreams", NONE).json();
    assert_eq!(masked["items"][1]["url"], format!("{}/***", world.upstream.url));

    let other = Upstream::start();
    world.admin("PUT", &path, fields(&other.url)).has_status(200);
    let check = || world.admin("POST", &format!("{path}/check"), NONE).has_status(200).json();
    assert_eq!(check()["check"]["healthy"], true);
    assert_eq!(other.asked("/")[0].head.header("Authorization"), None);
    other.fail_with(Answer::status(502));
    let failed = check();
    assert_eq!(json!([failed["check"]["healthy"], failed["upstream"]["healthy"]]), json!([false, false]));

    world.admin("DELETE", &path, NONE).has_status(409).says("LAST_UPSTREAM");
    world.admin("DELETE", &format!("{path}?force=true"), NONE).has_status(200);
    world.get("/npm/urn").has_status(503);
}

#[test]
fn the_cache_is_listed_searched_and_trimmed_by_entry() {
    let world = busy_world();
    world.get("/npm/absent").has_status(404);
    assert_eq!(column(&world, "admin/cache", "version"), json!(["", "1.9.0", "1.10.0", ""]));
    assert_eq!(column(&world, "admin/cache?page=2&page_size=3", "package_name"), json!(["kettle"]));
    for (query, total) in [("", 4), ("search=ETT", 3), ("search=%25", 0), ("search=k_t", 0), ("type=PyPI", 0)] {
        assert_eq!(world.admin_get(&format!("admin/cache?{query}"))["total"], total, "{query}");
    }
    assert_eq!(column(&world, "packages", "version_count"), json!([2, 0]));
    assert_eq!(column(&world, "packages?sort=name&q=t", "total_hits"), json!([0, 2]));
    assert_eq!(world.admin_get("packages/npm/@tea/pot"), world.admin_get("packages/npm/%40tea%2Fpot"));

    let kettle = world.admin_get("packages/npm/kettle");
    let old = &kettle["versions"][1];
    assert_eq!(json!([old["file_name"], old["hit_count"], old["expires_at"]]), json!(["kettle-1.9.0.tgz", 2, null]));
    let removed = world.admin("DELETE", &format!("admin/cache/{}", old["id"]), NONE).has_status(200).json();
    assert_eq!(removed["reclaimed_bytes"], old["size"]);
    assert!(!world.blob_of(&tarball("kettle", "1.9.0")).exists());
    let top = &world.admin_get("admin/cache/distribution")["top_packages"][0];
    let left = kettle["total_size"].as_i64().unwrap() - old["size"].as_i64().unwrap();
    assert_eq!(json!([top["name"], top["size"], top["hit_count"]]), json!(["kettle", left, 0]));
    world.get("/npm/kettle/-/kettle-1.9.0.tgz").is(200, "miss");
}

#[test]
fn an_index_is_refreshed_on_request() {
    let world = busy_world();
    world.advance_clock(INDEX_TTL);
    let ids = column(&world, "admin/cache/indexes?status=stale&search=pot", "id");
    let refresh = |id: &Value| world.admin("POST", &format!("admin/cache/indexes/{id}/refresh"), NONE);
    world.upstream.publish_npm("@tea/pot", &["1.0.0", "2.0.0"]);
    refresh(&ids[0]).has_status(200);
    world.get("/npm/@tea/pot").is(200, "hit").lists(&["1.0.0", "2.0.0"]);
    assert_eq!(column(&world, "admin/cache/indexes", "status"), json!(["fresh", "stale"]));
    let summary = &world.admin_get("admin/cache/indexes")["summary"][0];
    assert_eq!(json!([summary["total"], summary["fresh"], summary["stale"]]), json!([2, 1, 1]));
    let pot = world.admin_get("packages/npm/@tea/pot");
    assert_eq!(pot["total_size"], pot["versions"][0]["size"]);

    refresh(&column(&world, "admin/cache", "id")[1]).has_status(422).says("NOT_REFRESHABLE");
    world.upstream.fail_with(Answer::status(500));
    refresh(&ids[0]).has_status(502).says("INDEX_REFRESH_FAILED");
    world.get("/npm/@tea/pot").is(200, "hit");
}

#[test]
fn cleanup_removes_what_its_preview_showed_and_is_still_unused() {
    let mut world = busy_world();
    let clean = |world: &World, body| world.admin("POST", "admin/cache/cleanup", body);
    assert_eq!(clean(&world, NONE).has_status(200).json()["deleted"], 0);
    world.advance_clock(INDEX_TTL);
    let late = world.admin_get("admin/cache/cleanup/preview");
    world.advance_clock(5 * MINUTE);
    clean(&world, json!({ "plan_id": late["plan_id"] })).has_status(409).says("CACHE_PLAN_EXPIRED");

    let preview = world.admin_get("admin/cache/cleanup/preview");
    assert_eq!(json!([preview["planned_count"], preview["items"][0]["reason"]]), json!([2, "expired"]));
    world.get("/npm/kettle").has_status(200);
    let plan = json!({ "plan_id": preview["plan_id"] });
    let report = clean(&world, plan.clone()).has_status(200).json();
    assert_eq!(json!([report["deleted"], report["skipped"]]), json!([1, 1]));
    clean(&world, plan).has_status(409);
    assert_eq!(column(&world, "packages", "package_name"), json!(["kettle"]));

    world.advance_clock(INDEX_TTL);
    world.restart(&["--offline"]);
    assert_eq!(clean(&world, NONE).json()["deleted"], 0);
    world.restart(&[]);
    assert_eq!(clean(&world, NONE).json()["expired_removed"], 1);
}

#[test]
fn flush_spares_the_indexes_that_are_pinned_or_cannot_be_fetched_again() {
    let mut world = busy_world();
    let flush = |world: &World| {
        let output = world.command().args(["flush", "--json"]).env("DEPSILO_TOKEN", world.admin_token()).output();
        serde_json::from_slice::<Value>(&output.unwrap().stdout).unwrap()["deleted"].clone()
    };
    let release = json!({ "ecosystem": "npm", "package": "kettle", "version": "1.9.0" });
    world.admin("POST", "admin/cache/pin", release).has_status(200);
    world.advance_clock(INDEX_TTL + 1);
    world.restart(&["--offline"]);
    assert_eq!(flush(&world), 0);

    let mut world = world.configured("").started();
    assert_eq!(flush(&world), 0);
    world.get("/npm/@tea/pot").is(200, "stale");

    world.restart(&["--upstream", &format!("npm={}/npm", world.upstream.url)]);
    world.upstream.fail_with(Answer::status(503));
    assert_eq!(flush(&world), 1);
    world.get("/npm/kettle").is(200, "stale");
    world.get("/npm/@tea/pot").has_status(503);
}

#[test]
fn the_log_is_filtered_followed_and_exported_as_text() {
    let world = busy_world();
    world.upstream.fail_with(Answer::status(500));
    let failed = world.get("/npm/urn");
    eventually("the log row", || column(&world, "admin/logs?after_id=6", "id").get(0).cloned());
    for (query, ids) in [
        ("hit=true", json!([5, 4])),
        ("result=miss&adapter_type=npm&before_id=7", json!([6, 3, 2, 1])),
        ("result=failed", json!([7])),
        ("result=unknown", json!([])),
        ("adapter_type=pypi", json!([])),
        ("search=1.9.0.TGZ&hit=false", json!([3])),
        ("search='", json!([])),
        ("status=503&ip=127.0.0.1", json!([7])),
        ("after_id=5", json!([7, 6])),
        (&format!("search={}", failed.header("X-Request-ID").unwrap()), json!([7])),
    ] {
        assert_eq!(column(&world, &format!("admin/logs?{query}"), "id"), ids, "{query}");
    }
    let detail = world.admin_get("admin/logs/7");
    assert_eq!(json!([detail["delivery_result"], detail["code"]]), json!(["failed", "UPSTREAM_UNAVAILABLE"]));
    assert_eq!(column(&world, "admin/dashboard/recent-downloads?limit=3", "id"), json!([5, 4, 3]));

    let export = world.admin("GET", "admin/logs/export?search=pot", NONE);
    assert_eq!(export.has_status(200).says(",npm,GET,'@tea/pot,'@tea/pot,,false,miss,").text().lines().count(), 2);
}

#[test]
fn a_long_log_is_counted_to_a_cap_and_a_package_is_found_anywhere_in_it() {
    let mut world = busy_world();
    world.stop();
    let log = rusqlite::Connection::open(world.state().join("data/activity.db")).unwrap();
    log.execute_batch(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 51000)
         INSERT INTO requests (request_id, time, method, ecosystem, repository, key, package, version, outcome, status,
                               upstream, microseconds, bytes, delivered, address)
         SELECT i, unixepoch(), 'GET', 'npm', 'npm', 'urn', 'urn', '', 'hit', 200, '', 1, 1, 1, '::1' FROM n",
    )
    .unwrap();
    world.restart(&[]);
    let counted = |query| {
        let page = world.admin_get(&format!("admin/logs?{query}"));
        json!([page["total"], page["total_is_capped"], page["searched_from_id"]])
    };
    assert_eq!(counted(""), json!([51006, false, null]));
    assert_eq!(counted("hit=true&page=2"), json!([1020, true, null]));
    assert_eq!(counted("hit=false"), json!([4, false, null]));
    assert_eq!(counted("search=Kettle"), json!([5, false, 1007]));
    assert_eq!(counted("search=ettl"), json!([0, false, 1007]));
    assert_eq!(counted("search=ettl&before_id=1007"), json!([5, false, null]));
    assert_eq!(world.admin("GET", "admin/logs/export?search=ettl", NONE).text().lines().count(), 6);
}

#[test]
fn the_figures_add_up() {
    let world = busy_world();
    let saved = 2 * tarball("kettle", "1.9.0").len();
    let sum = |points: &Value| {
        points.as_array().unwrap().iter().map(|point| point["requests"].as_i64().unwrap()).sum::<i64>()
    };
    let dashboard = world.admin_get("admin/dashboard");
    assert_eq!(json!([dashboard["last_24h"]["hits"], dashboard["prev_24h"]["requests"]]), json!([2, 0]));
    assert_eq!((sum(&dashboard["daily_stats"]), &dashboard["top_packages"][0]["name"]), (6, &json!("kettle")));
    for (range, count) in [("1h", 12), ("24h", 24), ("7d", 28), ("30d", 30)] {
        let points = &world.admin_get(&format!("admin/dashboard/trends?range={range}"))["points"];
        assert_eq!((sum(points), points.as_array().unwrap().len()), (6, count), "{range}");
    }
    world.advance_clock(25 * 60 * MINUTE);
    let dashboard = world.admin_get("admin/dashboard");
    assert_eq!(json!([dashboard["last_24h"]["requests"], dashboard["prev_24h"]["requests"]]), json!([0, 6]));
    let bandwidth = world.admin_get("admin/bandwidth");
    for figures in ["/summary", "/by_ecosystem/0", "/by_upstream/0", "/top_packages/0"] {
        assert_eq!(bandwidth.pointer(figures).unwrap()["bytes_saved"], saved, "{figures}");
    }
    world.admin("GET", "admin/bandwidth?range=soon", NONE).has_status(400);
}

#[test]
fn each_successful_change_is_audited_without_its_secrets() {
    let world = World::with_administrator();
    let session = world.log_in("admin", ADMIN_PASSWORD);
    let add = || world.api(&session, "POST", "admin/users", json!({ "username": "robin", "password": "Twelve-chars" }));
    add().has_status(201);
    add().has_status(409);
    world.admin("PUT", "admin/users/2", json!({ "password": "Other-twelve" })).has_status(200);
    assert_eq!(
        column(&world, "admin/audit-logs?kind=admin", "action"),
        json!(["PUT admin/users/2", "POST admin/tokens", "POST admin/users", "first_administrator"])
    );
    assert_eq!(column(&world, "admin/audit-logs?search=ROBIN", "actor"), json!(["token:test", "admin"]));
    assert_eq!(world.admin_get("admin/audit-logs?ip=127.0.0.1&start=2020-01-01")["total"], 2);
    assert_eq!(world.admin_get("admin/audit-logs?end=2020-01-01")["total"], 0);
    let export = world.admin("GET", "admin/audit-logs/export", NONE);
    assert!(!export.says("username: robin, password changed").text().to_lowercase().contains("twelve"));
}

#[test]
fn settings_apply_at_once_and_survive_a_restart() {
    let mut world = World::with_config("[cache]\nttl_index = '1h'").with_variable("DEPSILO_CACHE_LRU_THRESHOLD", "80");
    world.restart(&[]);
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    for cache in ["miss", "hit"] {
        world.get("/npm/kettle").is(200, cache);
    }
    world.advance_clock(2 * MINUTE);
    let put = |world: &World, patch| world.admin("PUT", "admin/settings", patch);
    for bad in [
        json!({ "cache": { "ttl_index": "1m", "lru_threshold": 0 } }),
        json!({ "cache": { "ttl_index": 5 } }),
        json!({ "cache": { "tll": "1m" } }),
        json!({ "cache": { "ttl_index = '1m'\nserver": { "port": 1 } } }),
        json!({ "server": { "port": 1 } }),
    ] {
        put(&world, bad).has_status(422).says("INVALID_SETTING");
    }
    world.get("/npm/kettle").is(200, "hit");

    let answer = put(&world, json!({ "cache": { "ttl_index": "1m", "lru_threshold": 70 } })).has_status(200).json();
    assert_eq!(answer["applied_now"], json!(["cache.ttl_index"]));
    assert_eq!(answer["blocked_by_override"], json!(["cache.lru_threshold"]));
    assert_ne!(world.get("/npm/kettle").header("X-Depsilo-Cache"), Some("hit"));

    world.restart(&[]);
    assert!(world.log().contains("`cache.ttl_index` in"), "{}", world.log());
    let state = |settings: Value, key: &str| {
        let source = &settings["sources"][format!("cache.{key}")];
        json!([settings["configured"]["cache"][key], settings["effective"]["cache"][key], source])
    };
    assert_eq!(state(world.admin_get("admin/settings"), "ttl_index"), json!(["1m", "1m", "api"]));
    assert_eq!(state(world.admin_get("admin/settings"), "lru_threshold"), json!([70, 80, "env"]));
    assert_eq!(
        state(put(&world, json!({ "cache": { "ttl_index": null } })).json(), "ttl_index"),
        json!(["1h", "1h", "file"])
    );

    put(&world, json!({ "cache": { "max_size_gb": 1e-9 } })).has_status(200);
    eventually("eviction", || (world.admin_get("admin/cache")["total"] == 0).then_some(()));
}

#[test]
fn the_minimum_release_age_is_turned_on_through_the_settings() {
    let mut world = World::start();
    let releases = [("1.0.0", LONG_AGO), ("2.0.0", &jiff::Timestamp::now().to_string())];
    world
        .upstream
        .publish_npm_releases("kettle", &releases.map(|(version, time)| (version, time, tarball("kettle", version))));
    for _ in 0..2 {
        world.get("/npm/kettle").lists(&["1.0.0", "2.0.0"]);
    }
    let put = |patch| world.admin("PUT", "admin/settings", json!({ "supply_chain": patch }));
    put(json!({ "min_release_age_enabled": true, "min_release_age": { "npn": "1h" } })).has_status(422).says("npn");
    world.get("/npm/kettle").lists(&["1.0.0", "2.0.0"]);

    put(json!({ "min_release_age_enabled": true, "min_release_age": { "pypi": "1h" } })).has_status(200);
    world.get("/npm/kettle").lists(&["1.0.0"]);
    world.restart(&[]);
    for _ in 0..3 {
        world.get("/npm/kettle/-/kettle-2.0.0.tgz").has_status(451);
    }
    // The hour may turn between two of them.
    let counts = column(&world, "admin/audit-logs?kind=policy&package=kettle&ip=127.0.0.1", "count");
    assert!([json!([3]), json!([1, 2]), json!([2, 1])].contains(&counts), "{counts}");
    let refused = eventually("the log row", || column(&world, "admin/logs?status=451", "id").get(0).cloned());
    let detail = world.admin_get(&format!("admin/logs/{refused}"));
    assert_eq!(json!([detail["policy_decision"], detail["audit_events"][0]["version"]]), json!(["deny", "2.0.0"]));
}

/// Statements with triggers keep an undo log, which in a large catalogue outgrows SQLite's buffer for it.
#[test]
fn thousands_of_entries_can_be_removed_at_once() {
    let mut world = World::start();
    world.stop();
    let seed = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 20000)
        INSERT INTO blobs (digest, size) SELECT randomblob(32), 1 FROM numbers;
        INSERT INTO entries (repository, key, ecosystem, class, package, version, digest, size, headers, source, upstream,
                             fetched_at, checked_at, used_at)
        SELECT 'npm', hex(randomblob(20)), 'npm', 'immutable', iif(random() % 64, 'urn', 'kettle'), '1.0.0', digest, 1, '',
               '', 'main', 0, 0, random() % 1000 FROM blobs";
    rusqlite::Connection::open(world.state().join("data/catalogue.db")).unwrap().execute_batch(seed).unwrap();
    world.restart(&[]);
    world.admin("DELETE", "packages/npm/kettle", Value::Null).has_status(200);
    assert_eq!(world.admin_get("packages")["total"], 1);
}
