//! Files whose bytes change upstream.

use super::*;

const ALERTS: &str = "admin/tamper/alerts";

/// Serves `first`, evicts everything, and has the upstream replace the file and its checksum.
fn republish(world: &World, first: &[u8], second: &[u8]) {
    world.upstream.publish_npm_releases("kettle", &[("1.0.0", LONG_AGO, first.into())]);
    world.get(OLD).has_status(200).has_body(first);
    for id in listed(world, "admin/cache", &["id"]) {
        world.admin("DELETE", &format!("admin/cache/{id}"), Value::Null).has_status(200);
    }
    world.upstream.publish_npm_releases("kettle", &[("1.0.0", LONG_AGO, second.into())]);
    world.get("/npm/kettle").is(200, "miss");
}

#[test]
fn changed_bytes_are_refused_after_eviction_until_they_are_accepted() {
    let mut world = World::start();
    republish(&world, b"first", b"second");
    world.restart(&[]);
    refused(&world, OLD, 451, "TAMPER_DETECTED").says(&sha256(b"first"));
    assert_eq!(decisions(&world), ["tamper_detected kettle 1.0.0 1"]);
    assert_eq!(doctor(&world, "Tampering"), "warn: immutable files that changed upstream: 1");
    assert_eq!(world.admin_get("admin/policy/explain?ecosystem=npm&package=kettle")["cause"], "tamper");

    let accept = format!("{ALERTS}/{}/accept", listed(&world, ALERTS, &["id"])[0]);
    let verdict = |bytes| json!({ "reason": "rebuilt by its author", "sha256": sha256(bytes) });
    world.admin("POST", &accept, verdict(b"third")).has_status(409);
    world.admin("POST", &accept, verdict(b"second")).has_status(200);
    world.get(OLD).has_status(200).has_body("second");
    assert_eq!(world.admin_get(ALERTS)["total"], 0);
}

#[test]
fn a_client_that_follows_a_changed_file_never_has_all_of_it() {
    let world = World::start();
    republish(&world, &noise(1, 2 << 20), &noise(2, 2 << 20));
    let reply = world.get(OLD);
    assert!(reply.status == 451 || !reply.is_whole);
    refused(&world, OLD, 451, "TAMPER_DETECTED");

    let alert = format!("{ALERTS}/{}", listed(&world, ALERTS, &["id"])[0]);
    world.admin("DELETE", &alert, json!({ "reason": "reported upstream" })).has_status(200);
    assert_eq!(world.admin_get(ALERTS)["total"], 0);
    assert!(!world.blob_of(&noise(2, 2 << 20)).exists());
}

#[test]
fn warn_mode_alerts_and_serves_and_off_does_neither() {
    for (setting, alerts) in [("mode = 'warn'", 1), ("enabled = false", 0)] {
        let world = World::with_config(&format!("[supply_chain.tamper_detection]\n{setting}"));
        republish(&world, b"first", b"second");
        world.get(OLD).has_status(200).has_body("second");
        assert_eq!(world.admin_get(ALERTS)["total"], alerts);
    }
}

#[test]
fn a_replaceable_file_is_refreshed_and_audited() {
    let world = World::with_config("[[maven.upstreams]]\nurl = 'UPSTREAM/maven'");
    let snapshot = "/maven/example/kettle/1.0-SNAPSHOT/kettle-1.0-SNAPSHOT.jar";
    for content in ["first", "second"] {
        world.upstream.serve(snapshot, Answer::file(content));
        world.get(snapshot).has_status(200).has_body(content);
        world.advance_clock(INDEX_TTL + 1);
    }
    assert_eq!(decisions(&world), ["file_replaced example:kettle 1.0-SNAPSHOT 1"]);
    assert_eq!(world.admin_get(ALERTS)["total"], 0);
}
