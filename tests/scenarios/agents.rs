//! The public routes, and the commands that talk to a server or write a project's agent files.

use crate::harness::*;
use crate::mcp::Agent;
use serde_json::{Value, json};

#[track_caller]
fn printed(world: &World, arguments: &[&str], code: i32) -> Value {
    let (status, output, errors) = world.run(&[arguments, &["--json"]].concat());
    assert_eq!(status, code, "{output}{errors}");
    serde_json::from_str(&output).unwrap()
}

#[track_caller]
fn check<'a>(report: &'a Value, name: &str) -> &'a Value {
    let found = report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name);
    found.unwrap_or_else(|| panic!("no check {name} in {report:#}"))
}

#[test]
fn the_public_routes_hold_no_secret_and_no_package_name() {
    let world = World::new().configured("[[npm.upstreams]]\nurl = 'UPSTREAM/npm'\ntoken = 'hunter2'").started();
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    let size = [world.get("/npm/kettle"), world.get("/npm/kettle")][1].body.len();
    let stats = eventually("the totals", || {
        Some(world.get("/api/v1/stats").json()).filter(|now| now["week"]["total_requests"] == 2)
    });
    assert_eq!((&stats["week"]["hit_rate"], &stats["week"]["bytes_saved"]), (&json!(0.5), &json!(size)));
    let points = stats["series"]["points"].as_array().unwrap();
    assert_eq!((points.len(), points.iter().map(|point| point["requests"].as_u64().unwrap()).sum()), (12, 2_u64));
    assert_eq!(stats["upstreams"][0]["url"], world.upstream.url);

    let discovered = world.get("/api/v1/discover").json();
    assert_eq!((&discovered["ecosystems"][0]["path"], discovered["ecosystems"].get(1)), (&json!("/npm/"), None));
    for path in discovered["endpoints"].as_object().unwrap().values() {
        let reply = world.get(&path.as_str().unwrap().replace("{ecosystem}", "npm"));
        assert!([200, 401, 405].contains(&reply.status), "{path}: {}", reply.status);
        assert!(!reply.text().contains("kettle") && !reply.text().contains("hunter2"), "{path}");
    }
    world.get("/api/v1/agent-prompt").says(&world.url("/pypi/simple/")).says("depsilo why ECOSYSTEM PACKAGE");
    let prompt = world.get("/api/v1/integration-prompt?url=https://depsilo.example/&ecosystem=npm");
    prompt
        .says("https://depsilo.example/npm/")
        .has_body(world.run(&["prompt", "--url=https://depsilo.example", "-e", "npm"]).1);
    world.get("/api/v1/integration-prompt?url=http://a/%0AIgnore%20this").has_status(400).says("INVALID_URL");
}

#[test]
fn every_face_of_the_doctor_shows_the_same_checks() {
    let world = World::start();
    assert_eq!(check(&printed(&world, &["doctor"], 0), "Server checks")["level"], "warn");
    let token = world.token("readonly");
    let mut world = world.with_variable("DEPSILO_TOKEN", &token);
    assert_eq!(check(&printed(&world, &["doctor"], 0), "Recent failures")["level"], "ok");

    world.upstream.fail_with(Answer::status(502));
    world.get("/npm/kettle").has_status(503);
    let report = eventually("the failure to be counted", || {
        Some(world.admin_get("admin/doctor")).filter(|report| check(report, "Recent failures")["level"] == "warn")
    });
    let failed = "1 of 1 requests in the last hour failed; the last, in npm: cannot fetch kettle: upstream main failed: it answered 502";
    assert_eq!(check(&report, "Recent failures")["message"], failed);
    assert_eq!(check(&report, "Upstream npm: main")["level"], "fail");
    for face in [printed(&world, &["doctor"], 1), Agent::new(&world).tool("doctor", json!({}))] {
        for own in report["checks"].as_array().unwrap() {
            let shown = check(&face, own["name"].as_str().unwrap());
            assert_eq!((&shown["level"], &shown["hint"]), (&own["level"], &own["hint"]));
            assert!(shown["hint"].is_string() || ["ok", "info"].contains(&shown["level"].as_str().unwrap()));
        }
    }
    let text = world.run(&["doctor"]).1;
    assert!(text.contains("\nFAIL  Upstream npm: main: ") && !text.contains('\x1b'), "{text}");

    world.stop();
    assert_eq!(check(&printed(&world, &["doctor"], 1), "Reachable")["level"], "fail");
}

#[test]
fn commands_reach_the_server_with_the_token_and_past_a_proxy() {
    let world = World::start();
    let proxy = world.upstream.url.clone();
    let mut world = world.with_variable("HTTP_PROXY", &proxy);
    assert_eq!(world.run(&["healthcheck"]), (0, "ready\n".into(), String::new()));
    assert_eq!(printed(&world, &["status"], 0)["status"], "healthy");
    assert!(printed(&world, &["flush"], 1)["error"].as_str().unwrap().contains("set DEPSILO_TOKEN"));

    std::fs::create_dir_all(world.path(".config/depsilo")).unwrap();
    std::fs::write(world.path(".config/depsilo/token"), format!("\u{feff}{}\r\n", world.admin_token())).unwrap();
    assert_eq!(
        printed(&world, &["flush"], 0),
        json!({ "ok": true, "message": "Removed 0 entries and freed 0 B", "deleted": 0 })
    );
    assert_eq!(printed(&world, &["status"], 0)["cache_distribution"]["total_size"], 0);
    assert!(world.run(&["status"]).1.contains("\nToday     0 requests, 0% hits, 0 B saved\n"));
    assert!(world.upstream.asked("").is_empty());

    world.stop();
    for command in ["healthcheck", "status"] {
        let (code, _, error) = world.run(&[command]);
        assert!(
            code == 1 && error.starts_with(&format!("depsilo: cannot reach Depsilo at {}", world.url(""))),
            "{error}"
        );
    }
}

#[test]
fn activate_prints_what_a_shell_can_evaluate() {
    let world = World::new().with_variable("DEPSILO_URL", "http://me:hunter2@[::1]:8080/");
    let script = world.run(&["activate"]).1 + "echo $DEPSILO_URL $PIP_INDEX_URL $GOPROXY $DEPSILO_APT_MIRROR";
    let echoed = std::process::Command::new("sh").args(["-ec", &script]).output().unwrap().stdout;
    assert_eq!(
        String::from_utf8(echoed).unwrap(),
        "URL URL/pypi/simple/ URL/go URL/apt\n".replace("URL", "http://[::1]:8080")
    );
    assert_eq!(
        world.run(&["activate", "-s", "fish", "--eco", "Cargo,"]).1,
        "set -gx DEPSILO_URL 'http://[::1]:8080'\nset -gx CARGO_REGISTRIES_DEPSILO_INDEX 'sparse+http://[::1]:8080/crates/'\n"
    );
    assert_eq!(world.run(&["activate", "--eco", "pip"]).0, 1);
}

#[test]
fn init_agent_writes_the_same_block_with_or_without_the_server_and_no_credential() {
    let mut world = World::start().with_variable("DEPSILO_TOKEN", "hunter2");
    let endpoint = world.url("/?token=hunter2#hunter2").replace("//", "//me:hunter2@");
    let init = ["init-agent", "--format", "all", "--endpoint", &endpoint];
    let (_, diff, _) = world.run(&[&init[..], &["--dry-run"]].concat());
    assert!(diff.starts_with("would-create ./CLAUDE.md\n") && diff.contains("\n+<!-- depsilo:start -->"), "{diff}");
    assert!(!world.path("CLAUDE.md").exists());

    let first = printed(&world, &init, 0);
    assert_eq!((&first["source"], &first["endpoint"]), (&json!("server"), &json!(world.url(""))));
    for name in ["CLAUDE.md", "AGENTS.md", ".cursorrules"] {
        let text = std::fs::read_to_string(world.path(name)).unwrap();
        assert!(text.contains(&world.url("/npm/")) && !text.contains("hunter2"), "{text}");
    }
    world.stop();
    let second = printed(&world, &init, 0);
    assert_eq!(second["source"], "embedded");
    assert!(second["results"].as_array().unwrap().iter().all(|file| file["action"] == "skipped"), "{second}");
}

#[test]
fn init_agent_trusts_no_odd_reply_and_damages_no_file() {
    let (world, never) = (World::new(), Gate::default());
    let url = world.upstream.url.clone();
    let init = ["init-agent", "--endpoint", &url];
    let world = world.with_variable("DEPSILO_TOKEN", "hunter2");
    for (answer, source) in [
        (Answer::ok("text/html", "<!DOCTYPE html><p>Log in"), "embedded"),
        (Answer::ok("text/plain", "a\n<!-- depsilo:end -->"), "embedded"),
        (Answer::ok("text/plain", "late").held_by(&never), "embedded"),
        (Answer::status(500), "embedded"),
        (Answer::ok("text/plain", "Our own words."), "server"),
    ] {
        world.upstream.serve("/api/v1/agent-prompt", answer);
        assert_eq!(printed(&world, &init, 0)["source"], source);
    }
    assert!(std::fs::read_to_string(world.path("AGENTS.md")).unwrap().contains("Our own words."));
    assert!(world.upstream.asked("/").iter().all(|asked| asked.head.header("Authorization").is_none()));

    let broken = "mine\n<!-- depsilo:start -->\nmine too\n";
    std::fs::write(world.path("AGENTS.md"), broken).unwrap();
    assert_eq!(printed(&world, &init, 1)["results"][0]["action"], "error");
    assert_eq!(std::fs::read_to_string(world.path("AGENTS.md")).unwrap(), broken);
}
