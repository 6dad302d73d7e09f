//! Webhooks: what is announced, in which form, how often, and that their URLs stay secret.

use crate::harness::*;
use serde_json::{Value, json};

const HOOK: &str = "/hook/hunter2?key=hunter2";

/// Adds a webhook, and returns its receiver.
#[track_caller]
fn receiver(world: &World, mut settings: Value) -> Upstream {
    let receiver = Upstream::start();
    receiver.serve(HOOK, Answer::status(200));
    (settings["name"], settings["url"]) = (json!(receiver.url), json!(format!("{}{HOOK}", receiver.url)));
    world.admin("POST", "admin/webhooks", settings).has_status(201);
    receiver
}

/// The bodies so far, once there are at least `count`.
#[track_caller]
fn received(receiver: &Upstream, count: usize) -> Vec<Value> {
    let asked = eventually("a message", || Some(receiver.asked("/hook")).filter(|asked| asked.len() >= count));
    asked.iter().map(|asked| serde_json::from_slice(&asked.body).unwrap()).collect()
}

#[track_caller]
fn send_test(world: &World, id: usize) {
    world.admin("POST", &format!("admin/webhooks/{id}/test"), Value::Null).has_status(202);
}

#[track_caller]
fn comes_to_report(world: &World, error: Value) {
    eventually(&format!("the error {error}"), || {
        (world.admin_get("admin/webhooks")[0]["last_error"] == error).then_some(())
    });
}

#[test]
fn each_platform_gets_its_own_form() {
    let world = World::start();
    let forms = [
        ("generic", "/title"),
        ("Slack", "/text"),
        ("dingtalk", "/text/content"),
        ("wecom", "/text/content"),
        ("feishu", "/content/text"),
    ];
    for ((platform, place), id) in forms.into_iter().zip(1..) {
        let receiver = receiver(&world, json!({ "platform": platform }));
        send_test(&world, id);
        let body = &received(&receiver, 1)[0];
        assert!(
            body.pointer(place).and_then(Value::as_str).is_some_and(|text| text.contains("Test message")),
            "{body}"
        );
    }
}

#[test]
fn a_failed_message_is_sent_again_and_its_url_stays_secret() {
    let world = World::start();
    let receiver = receiver(&world, json!({ "platform": "wecom" }));
    receiver.fail_with(Answer::status(503));
    send_test(&world, 1);
    comes_to_report(&world, json!("it answered 503"));
    receiver.fail_with(Answer::ok("application/json", r#"{"errcode":45009,"errmsg":"hunter2"}"#));
    world.advance_clock(5);
    comes_to_report(&world, json!("it refused the message with error 45009"));
    receiver.recover();
    world.advance_clock(30);
    comes_to_report(&world, Value::Null);
    let bodies = received(&receiver, 3);
    assert_eq!(bodies[0], bodies[2]);

    let listed = world.api(&world.token("readonly"), "GET", "admin/webhooks", Value::Null).json();
    assert_eq!(
        (&listed[0]["url"], listed[0]["last_sent_at"].is_string()),
        (&json!(format!("{}/***", receiver.url)), true)
    );
    world.admin("PUT", "admin/webhooks/1", json!({ "url": listed[0]["url"], "enabled": false })).has_status(200);
    assert_eq!(world.admin_get("admin/webhooks")[0]["url"], format!("{}{HOOK}", receiver.url));
    for text in [listed.to_string(), world.log(), world.admin_get("admin/audit-logs").to_string()] {
        assert!(!text.contains("hunter2"), "{text}");
    }
}

#[test]
fn an_outage_is_announced_once_within_the_cooldown_whatever_another_receiver_does() {
    let world = World::start();
    let stuck = receiver(&world, json!({}));
    stuck.fail_with(Answer::status(200).held_by(&Gate::default()));
    let elsewhere = receiver(&world, json!({ "events": ["disk_high"] }));
    let patient = receiver(&world, json!({ "events": "upstream_down, malware_blocked" }));
    let eager = receiver(&world, json!({ "events": "upstream_down", "cooldown_minutes": 0 }));
    let fail = |path: &str, count| {
        world.upstream.fail_with(Answer::status(500));
        world.get(path).has_status(503);
        received(&eager, count).pop().unwrap()
    };
    let recover = |path: &str| {
        world.upstream.recover();
        world.get(path).has_status(404);
    };
    let alert = fail("/npm/a", 1);
    assert_eq!((&alert["type"], &alert["severity"]), (&json!("upstream_down"), &json!("critical")));
    assert_eq!(alert["message"], format!("npm upstream main ({}) failed: it answered 500", world.upstream.url));

    // The announcement of one outage shows that the watch has seen the end of the other.
    recover("/npm/b");
    fail("/crates/1/a", 2);
    recover("/crates/1/b");
    fail("/npm/c", 3);
    world.advance_clock(30 * MINUTE);
    fail("/crates/1/c", 4);
    let subjects: Vec<_> =
        received(&patient, 3).iter().map(|alert| alert["message"].as_str().unwrap()[..3].to_owned()).collect();
    assert_eq!(subjects, ["npm", "car", "car"]);
    assert!(elsewhere.asked("/").iter().all(|asked| !String::from_utf8_lossy(&asked.body).contains("upstream_down")));
}

#[test]
fn the_config_files_webhooks_follow_the_file() {
    let hook = "[[webhooks]]\nname = 'ops'\nurl_env = 'HOOK'\nevents = ['disk_high']";
    let world = World::new()
        .configured(&format!("[cache]\nmax_size_gb = 0.001\n{hook}\n[[npm.upstreams]]\nurl = 'UPSTREAM/npm'"));
    let url = format!("{}{HOOK}", world.upstream.url);
    let world = world.with_variable("HOOK", &url).started();
    world.upstream.serve(HOOK, Answer::status(204));
    world.upstream.publish_npm_releases("kettle", &[("1.0.0", LONG_AGO, noise(1, 900_000))]);
    world.get("/npm/kettle/-/kettle-1.0.0.tgz").has_status(200);
    eventually("the cache to be found filling", || {
        world.advance_clock(MINUTE);
        received(&world.upstream, 0).iter().any(|alert| alert.to_string().contains("Cache size: ")).then_some(())
    });
    world.admin("DELETE", "admin/webhooks/1", Value::Null).has_status(409).says("config file");

    let mut world = world.configured("").started();
    assert_eq!(world.admin_get("admin/webhooks"), json!([]));
    world.stop();
    let world = world.configured("[[webhooks]]\nname = 'ops'\nurl = 'hunter2'");
    let (code, _, error) = world.run(&["serve", "--port", "0"]);
    assert!(code == 1 && error.contains("[[webhooks]] number 1: `url`: ") && !error.contains("hunter2"), "{error}");
}

#[test]
fn bad_settings_are_refused_with_their_cause() {
    let world = World::start();
    let url = receiver(&world, json!({})).url;
    for (body, status, cause) in [
        (json!({ "url": url }), 400, "`name` must be"),
        (json!({ "name": url, "url": url }), 409, "already"),
        (json!({ "name": "a", "url": "ftp://upstream.example" }), 400, "http://"),
        (json!({ "name": "a", "url": url, "events": "upstream-down" }), 400, "is not an event"),
        (json!({ "name": "a", "url_file": world.path("admin-token") }), 400, "only in the config file"),
    ] {
        world.admin("POST", "admin/webhooks", body).has_status(status).says(cause);
    }
}

#[test]
fn policy_decisions_are_announced_once_for_each_release() {
    let world = World::with_config("[supply_chain]\nmin_release_age_enabled = true\nmin_release_age.default = '72h'");
    let receiver = receiver(&world, json!({ "events": "quarantine_blocked,rule_blocked", "cooldown_minutes": 120 }));
    world.upstream.publish_npm_releases("kettle", &[("2.0.0", &jiff::Timestamp::now().to_string(), noise(2, 9))]);
    let young = "/npm/kettle/-/kettle-2.0.0.tgz";
    world.get(young).has_status(451);
    let alert = &received(&receiver, 1)[0];
    let message = alert["message"].as_str().unwrap();
    assert_eq!(alert["type"], "quarantine_blocked");
    assert!(
        message.starts_with("npm: kettle 2.0.0 is blocked") && message.ends_with("(asked for by 127.0.0.1)"),
        "{message}"
    );

    // An hour on, the audit log has a new record of the same refusal.
    world.advance_clock(60 * MINUTE);
    world.get(young).has_status(451);
    let rule =
        json!({ "ecosystem": "npm", "package_name": "teapot", "version": "*", "action": "deny", "reason": "no" });
    world.admin("POST", "admin/rules", rule).has_status(201);
    world.get("/npm/teapot/-/teapot-1.0.0.tgz").has_status(403);
    let kinds: Vec<_> = received(&receiver, 2).iter().map(|alert| alert["type"].clone()).collect();
    assert_eq!(kinds, ["quarantine_blocked", "rule_blocked"]);
}
