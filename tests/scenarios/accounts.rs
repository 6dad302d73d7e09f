//! The first administrator, logins, users and tokens, and who may use which route.

use crate::harness::*;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use std::os::unix::fs::PermissionsExt;

const NONE: Value = Value::Null;
const DAY: i64 = 24 * 60 * MINUTE;

#[track_caller]
fn add_user(world: &World, username: &str, role: &str) -> String {
    let new = json!({ "username": username, "password": ADMIN_PASSWORD, "role": role });
    format!("admin/users/{}", world.admin("POST", "admin/users", new).has_status(201).json()["id"])
}

#[track_caller]
fn add_token(world: &World, session: &str, fields: Value) -> (String, String) {
    let token = world.api(session, "POST", "admin/tokens", fields).has_status(201).json();
    (token["token"].as_str().unwrap().into(), format!("admin/tokens/{}", token["id"]))
}

fn status_of(world: &World, token: &str) -> u16 {
    world.api(token, "GET", "auth/me", NONE).status
}

fn bootstrap_token(world: &World) -> String {
    world.log().split_once("Bootstrap token: ").unwrap().1.lines().next().unwrap().into()
}

fn set_up(world: &World, token: &str, body: &Value) -> Reply {
    world
        .call("POST", "/api/v1/setup/complete")
        .header("X-Depsilo-Bootstrap-Token", token)
        .body(body.to_string())
        .send()
}

#[test]
fn the_bootstrap_token_works_for_setup_only_and_once() {
    let mut world = World::new().started();
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    let token = bootstrap_token(&world);
    assert_eq!(world.get("/api/v1/setup/status").json(), json!({ "needs_setup": true, "token_required": true }));
    assert_eq!(status_of(&world, &token), 401);

    let body = |password: &str, ecosystem: &str, url: &str| {
        json!({
            "server": { "port": 23333 },
            "admin": { "username": "robin", "password": password },
            "ecosystems": { ecosystem: { "enabled": true, "upstreams": [{ "name": "near", "url": url, "priority": 1 }] } },
        })
    };
    let url = format!("{}/npm", world.upstream.url);
    let good = body(ADMIN_PASSWORD, "npm", &url);
    set_up(&world, "wrong", &good).has_status(403).says("BOOTSTRAP_TOKEN_REQUIRED");
    for (bad, code) in [
        (json!([1]), "INVALID_BODY"),
        (body(ADMIN_PASSWORD, "npn", &url), "INVALID_ECOSYSTEM"),
        (body(ADMIN_PASSWORD, "npm", "ftp://upstream.example"), "INVALID_UPSTREAM"),
        (body("short", "npm", &url), "INVALID_ADMIN_CREDENTIALS"),
    ] {
        set_up(&world, &token, &bad).has_status(400).says(code);
    }
    assert_eq!(world.admin_get("admin/upstreams")["total"], 0);

    assert_eq!(set_up(&world, &token, &good).has_status(200).json()["status"], "ok");
    world.get("/npm/kettle").is(200, "miss");
    set_up(&world, &token, &good).has_status(409).says("ALREADY_CONFIGURED");
    assert_eq!(status_of(&world, &token), 401);

    world.restart(&[]);
    assert!(!world.log().contains("Bootstrap"), "{}", world.log());
    assert_eq!(world.get("/api/v1/setup/status").json()["needs_setup"], false);
    assert_eq!(world.api(&world.log_in("Robin", ADMIN_PASSWORD), "GET", "auth/me", NONE).json()["can_write"], true);
}

#[test]
fn the_environment_can_make_the_first_administrator() {
    let world = World::new().with_variable("DEPSILO_ADMIN_USERNAME", "robin").started();
    let log = world.log();
    world.log_in("robin", log.split_once("with the password ").unwrap().1.lines().next().unwrap());
    assert!(!log.contains("Bootstrap"));

    for (name, says) in [("DEPSILO_ADMIN_PASSWORD", "needs 20 characters"), ("DEPSILO_BOOTSTRAP_TOKEN", "24 or more")] {
        let (code, _, errors) = World::new().with_variable(name, "tiny").run(&["serve", "--port", "0"]);
        assert!(code == 1 && errors.contains(name) && errors.contains(says) && !errors.contains("tiny"), "{errors}");
    }
}

#[test]
fn every_route_admits_exactly_the_credentials_that_it_should() {
    let world = World::with_administrator();
    let admin = world.log_in("admin", ADMIN_PASSWORD);
    let token = |session: &str, permissions, ttl| {
        add_token(&world, session, json!({ "name": "t", "permissions": permissions, "ttl": ttl }))
    };
    let token_of_changed_user = |name, change| {
        let user = add_user(&world, name, "admin");
        let secret = token(&world.log_in(name, ADMIN_PASSWORD), "readwrite", "7d").0;
        world.admin("PUT", &user, change).has_status(200);
        secret
    };
    add_user(&world, "reader", "readonly");
    let revoked = token(&admin, "readwrite", "7d");
    world.admin("DELETE", &revoked.1, NONE).has_status(200);
    let ended = world.log_in("admin", ADMIN_PASSWORD);
    world.api(&ended, "POST", "auth/logout", NONE).has_status(200);

    let [stranger, reader, writer] = [0, 1, 2];
    let credentials = [
        ("nothing", String::new(), stranger),
        ("an unknown token", format!("rc_{}", "0".repeat(64)), stranger),
        ("the password", ADMIN_PASSWORD.into(), stranger),
        ("a revoked token", revoked.0, stranger),
        ("an expired token", token(&admin, "readwrite", "1m").0, stranger),
        ("an ended session", ended, stranger),
        ("a disabled user's token", token_of_changed_user("disabled", json!({ "enabled": false })), stranger),
        ("a demoted user's token", token_of_changed_user("demoted", json!({ "role": "readonly" })), reader),
        ("a readonly token", token(&admin, "readonly", "7d").0, reader),
        ("a readonly user", world.log_in("reader", ADMIN_PASSWORD), reader),
        ("a readwrite token", token(&admin, "readwrite", "7d").0, writer),
        ("an administrator", admin.clone(), writer),
    ];
    world.advance_clock(2 * MINUTE);

    let mut routes = world.admin_get("admin/routes").as_array().unwrap().clone();
    assert!(routes.len() > 40);
    // Refreshing ends a session, and is for sessions alone; its own test covers that.
    routes.retain(|route| route["path"] != "/api/v1/auth/refresh");
    routes.sort_by_key(|route| route["path"] == "/api/v1/auth/logout");
    for route in &routes {
        let [method, path, access] = ["method", "path", "access"].map(|field| route[field].as_str().unwrap());
        // None of these credentials is a `follow` token.
        let access = if access == "follow" { "write" } else { access };
        let needed = ["public", "read", "write", "on_box"].iter().position(|level| *level == access).unwrap();
        let only_reads = method == "GET" || path.ends_with("rules/test");
        if path.starts_with("/api/v1/admin/") {
            assert!(needed >= if only_reads { reader } else { writer }, "{method} {path} is only {access}");
        } else if needed == stranger && method != "GET" {
            assert!(["/api/v1/auth/login", "/api/v1/setup/complete"].contains(&path), "{method} {path} is public");
        }
        let filled: Vec<_> = path.split('/').map(|part| if part.starts_with('{') { "999999" } else { part }).collect();
        for (name, secret, level) in &credentials {
            // No handler acts on this body.
            let call = world.call(method, &filled.join("/")).body("{");
            let call = if secret.is_empty() { call } else { call.header("Authorization", &format!("Bearer {secret}")) };
            let reply = call.send();
            let refusal = Some(reply.status).filter(|status| matches!(status, 401 | 403));
            let refusal = refusal.filter(|_| !reply.text().contains("BOOTSTRAP"));
            let expected = (*level < needed).then_some(if *level == stranger { 401 } else { 403 });
            assert!(refusal == expected && reply.status != 500, "{method} {path} with {name}: {}", reply.text());
        }
    }
}

#[test]
fn bad_calls_get_a_clear_refusal() {
    let world = World::start();
    let post = |path: &str, body: String| {
        world.call("POST", path).header("Authorization", &format!("bearer {}", world.admin_token())).body(body).send()
    };
    let tokens = "/api/v1/admin/tokens";
    post(tokens, "{\"name\":".into()).has_status(400).says("not JSON");
    post(tokens, "[".repeat(100_000)).has_status(400).says("levels deep");
    post(tokens, " ".repeat(2 << 20)).has_status(413).says("REQUEST_TOO_LARGE");
    post(tokens, r#"{"name":7}"#.into()).has_status(400).says("`name` must be a string");
    post(tokens, r#"{"name":"a","ttl_days":-1}"#.into()).has_status(400).says("lifetime");
    post("/api/v1/admin/tokens/", "\u{feff}{\r\n\"name\": \"a\"\r\n}\r\n".into()).has_status(201);
    post("/api/v1/auth/login", " ".repeat(9000)).has_status(413);
    assert_eq!(post("/api/v2/nothing", String::new()).has_status(404).json()["code"], "NOT_FOUND");
    assert_eq!(world.admin("PUT", "admin/tokens", NONE).has_status(405).header("Allow"), Some("GET, POST"));
    world.admin("DELETE", "admin/tokens/x", NONE).has_status(400);
    world.admin("GET", "admin/logs?page=x", NONE).has_status(400).says("`page`");
}

#[test]
fn guessing_a_password_is_limited() {
    let world = World::with_administrator();
    let try_as =
        |name: &str, password| world.api("", "POST", "auth/login", json!({ "username": name, "password": password }));
    for name in ["admin", "Admin", "ADMIN", " admin", "admin"] {
        try_as(name, "wrong").has_status(401);
    }
    assert!(try_as("admin", ADMIN_PASSWORD).has_status(429).says("RATE_LIMITED").header("Retry-After").is_some());
    assert_eq!((0..30).filter(|n| try_as(&format!("user{n}"), "wrong").status == 401).count(), 25);
    world.advance_clock(MINUTE);
    for _ in 0..6 {
        try_as("admin", ADMIN_PASSWORD).has_status(200);
    }
}

#[test]
fn a_session_ends_at_refresh_expiry_or_a_change_to_its_user() {
    let mut world = World::with_administrator();
    let first = world.log_in("admin", ADMIN_PASSWORD);
    let renewed = world.api(&first, "POST", "auth/refresh", NONE).has_status(200).json();
    let second = renewed["token"].as_str().unwrap();
    world.restart(&[]);
    assert_eq!([status_of(&world, &first), status_of(&world, second)], [401, 200]);
    world.admin("POST", "auth/refresh", NONE).has_status(401);
    world.api("", "POST", "auth/refresh", NONE).has_status(401);
    world.advance_clock(7 * DAY);
    assert_eq!(status_of(&world, second), 401);

    let robin = add_user(&world, "robin", "admin");
    let session = world.log_in("robin", ADMIN_PASSWORD);
    let (token, _) = add_token(&world, &session, json!({ "name": "ci" }));
    world.admin("PUT", &robin, json!({ "password": "Another-one-42" })).has_status(200);
    assert_eq!([status_of(&world, &session), status_of(&world, &token)], [401, 200]);
    world.admin("DELETE", &robin, NONE).has_status(200);
    assert_eq!(status_of(&world, &token), 401);
}

#[test]
fn an_administrator_always_remains() {
    let world = World::with_administrator();
    let session = world.log_in("admin", ADMIN_PASSWORD);
    for (method, body) in
        [("DELETE", NONE), ("PUT", json!({ "enabled": false })), ("PUT", json!({ "role": "readonly" }))]
    {
        world.api(&session, method, "admin/users/1", body.clone()).has_status(409).says("SELF_LOCKOUT");
        world.admin(method, "admin/users/1", body).has_status(409).says("LAST_ADMIN");
    }
    assert_eq!(status_of(&world, &session), 200);
    world.admin("PUT", "admin/users/1", json!({})).has_status(400);
    world.admin("POST", "admin/users", json!({ "username": "ADMIN", "password": ADMIN_PASSWORD })).has_status(409);
}

#[test]
fn a_token_is_readonly_for_ninety_days_and_no_secret_is_kept() {
    let mut world = World::with_administrator();
    let session = world.log_in("admin", ADMIN_PASSWORD);
    let (token, _) = add_token(&world, &session, json!({ "name": "ci" }));
    let (longer, _) = add_token(&world, &session, json!({ "name": "long", "ttl": "7d", "ttl_days": 100 }));
    assert!(token.starts_with("rc_") && token.len() == 67);
    add_user(&world, "robin", "readonly");
    world.advance_clock(89 * DAY);
    let me = world.api(&token, "GET", "auth/me", NONE).json();
    assert_eq!(
        json!([me["auth_method"], me["token_permissions"], me["can_write"]]),
        json!(["api_token", "readonly", false])
    );
    let listed = world.admin_get("admin/tokens");
    assert_eq!(json!([listed[2]["name"], listed[1]["last_used_at"]]), json!(["ci", null]));
    assert!(listed[2]["last_used_at"].is_string());
    world.advance_clock(DAY);
    assert_eq!([status_of(&world, &token), status_of(&world, &longer)], [401, 200]);

    world.stop();
    let files =
        std::fs::read_dir(world.state().join("data")).unwrap().flat_map(|file| std::fs::read(file.unwrap().path()));
    let kept =
        String::from_utf8_lossy(&files.flatten().collect::<Vec<_>>()).into_owned() + &world.log() + &listed.to_string();
    assert!(kept.contains("robin"));
    for secret in [&token[3..], &session[3..], ADMIN_PASSWORD] {
        assert!(!kept.contains(secret));
    }
}

#[test]
fn commands_on_the_box_work_with_and_without_a_server() {
    let world = World::new();
    // Too long for the path of a socket.
    let state = world.path(&"deep/".repeat(30));
    let mut world = world.with_variable("DEPSILO_STATE_DIR", state.to_str().unwrap());
    let early = world.token("readonly");
    world.restart(&[]);
    assert_eq!(std::fs::metadata(state.join("run")).unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(status_of(&world, &early), 200);
    assert!(world.run(&["token", "list"]).1.lines().nth(1).unwrap().starts_with("1     readonly     never"));
    assert_eq!(world.run(&["token", "revoke", "1"]), (0, "revoked token 1 (test)\n".into(), String::new()));
    assert_eq!(status_of(&world, &early), 401);
    assert_eq!(world.run(&["token", "revoke", "1"]), (1, String::new(), "depsilo: there is no token 1\n".into()));

    let reset = |world: &World| world.run(&["reset-password"]).1.split_whitespace().last().unwrap().to_owned();
    let session = world.log_in("admin", &reset(&world));
    set_up(&world, &bootstrap_token(&world), &json!({})).has_status(409);
    assert_eq!(world.run(&["reset-password", "nobody"]).2, "depsilo: there is no user \"nobody\"\n");
    world.stop();
    let password = reset(&world);
    world.restart(&[]);
    assert_eq!(status_of(&world, &session), 401);
    world.log_in("admin", &password);
}

#[test]
fn package_requests_can_be_made_to_need_a_token() {
    let world = World::with_config("[auth]\nrequire_for_proxy = true");
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    let (token, path) = add_token(&world, &world.admin_token(), json!({ "name": "ci", "ttl": "1m" }));
    let get = |authorization: &str| world.call("GET", "/npm/kettle").header("Authorization", authorization).send();
    let basic = |pair: String| format!("Basic {}", BASE64_STANDARD.encode(pair));
    get(&format!("Bearer {token}")).is(200, "miss");
    for authorization in [basic(format!("anyone:{token}")), basic(format!("{token}:")), token.clone()] {
        get(&authorization).is(200, "hit");
    }
    // The reply is in memory by now.
    for reply in [world.get("/npm/kettle"), get("Bearer rc_0"), get("Basic !"), world.get("/v2/")] {
        assert_eq!(reply.has_status(401).header("WWW-Authenticate"), Some("Basic realm=\"depsilo\""));
    }
    assert_eq!(world.get("/v2/").json()["errors"][0]["code"], "UNAUTHORIZED");
    world.get("/health").has_status(200);
    assert!(world.upstream.asked("/npm").iter().all(|asked| asked.head.header("Authorization").is_none()));
    world.call("GET", "/api/v1/auth/me").header("Authorization", &basic(format!("a:{token}"))).send().has_status(401);
    assert_eq!(format!("admin/tokens/{}", world.admin_get("admin/logs")["items"][0]["token_id"]), path);

    world.advance_clock(MINUTE);
    get(&token).has_status(401);
    let (token, path) = add_token(&world, &world.admin_token(), json!({ "name": "ci" }));
    get(&token).is(200, "hit");
    world.admin("DELETE", &path, NONE).has_status(200);
    get(&token).has_status(401);

    world.admin("PUT", "admin/settings", json!({ "auth": { "require_for_proxy": false } })).has_status(200);
    get(&token).is(200, "hit");
}
