//! `POST /mcp`: the HTTP rules, both protocol families, and the six tools.

use crate::harness::*;
use serde_json::{Value, json};

/// A client with a read-only token.
pub struct Agent<'a> {
    world: &'a World,
    token: String,
}

impl<'a> Agent<'a> {
    pub fn new(world: &'a World) -> Self {
        Self { world, token: world.token("readonly") }
    }

    fn post(&self, body: impl ToString) -> Call {
        self.world
            .call("POST", "/mcp")
            .header("Authorization", &format!("Bearer {}", self.token))
            .body(body.to_string())
    }

    #[track_caller]
    fn ask(&self, method: &str, params: Value) -> Value {
        self.post(request(method, params)).send().has_status(200).json()
    }

    fn per_request(&self, method: &str, mut params: Value) -> Call {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        self.post(request(method, params)).header("MCP-Protocol-Version", "2026-07-28").header("Mcp-Method", method)
    }

    /// The data of a result, which has `error` exactly when the result is an error.
    #[track_caller]
    pub fn tool(&self, name: &str, arguments: Value) -> Value {
        let result =
            &self.ask("tools/call", json!({ "name": format!("depsilo_{name}"), "arguments": arguments }))["result"];
        let data: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!((&result["structuredContent"], &result["isError"]), (&data, &json!(data["error"].is_string())));
        data
    }
}

fn request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 0, "method": method, "params": params })
}

#[track_caller]
fn fault(call: Call) -> (u16, i64) {
    let reply = call.send();
    (reply.status, reply.json()["error"]["code"].as_i64().unwrap_or(0))
}

#[test]
fn origin_then_token_then_method_are_checked() {
    let world = World::with_config("[server]\nexternal_url = 'https://depsilo.example/mirror'");
    let (agent, ping) = (Agent::new(&world), request("ping", json!({})));
    world
        .call("GET", "/mcp")
        .header("Origin", "http://evil.example")
        .header("Host", "evil.example")
        .send()
        .has_status(403);
    for (origin, status) in [
        ("http://localhost:3000", 200),
        ("https://depsilo.example", 200),
        ("http://depsilo.example", 403),
        ("null", 403),
    ] {
        agent.post(&ping).header("Origin", origin).send().has_status(status);
    }
    let unsent = world.get("/mcp");
    assert_eq!(
        unsent.has_status(401).says("depsilo token create").header("WWW-Authenticate"),
        Some("Bearer realm=\"depsilo\"")
    );
    let wrong = agent.post(&ping).header("Authorization", "Bearer rc_00").send();
    assert_eq!(
        wrong.has_status(401).header("WWW-Authenticate"),
        Some("Bearer realm=\"depsilo\", error=\"invalid_token\"")
    );
    for method in ["GET", "DELETE"] {
        let reply = world.call(method, "/mcp").header("Authorization", &format!("Bearer {}", agent.token)).send();
        assert_eq!(reply.has_status(405).header("Allow"), Some("POST"));
    }
    agent.post(" ".repeat(70_000)).send().has_status(413);

    let probes = ["oauth-protected-resource/mcp", "oauth-authorization-server", "openid-configuration"];
    let probes = probes.map(|name| world.call("GET", &format!("/.well-known/{name}")).header("Accept", "text/html"));
    for probe in probes.into_iter().chain([world.call("POST", "/register").body("{}")]) {
        assert_eq!(probe.send().has_status(404).json()["code"], "NOT_FOUND");
    }
}

#[test]
fn the_handshake_family_needs_no_handshake() {
    let world = World::start();
    let agent = Agent::new(&world);
    let hello = agent.ask("initialize", json!({}));
    assert_eq!((&hello["id"], &hello["result"]["serverInfo"]["name"]), (&json!(0), &json!("depsilo")));
    assert_eq!(hello["result"]["protocolVersion"], "2024-11-05");
    for (asked, given) in [("2025-06-18", "2025-06-18"), ("2026-07-28", "2025-11-25"), ("1999", "2025-11-25")] {
        assert_eq!(agent.ask("initialize", json!({ "protocolVersion": asked }))["result"]["protocolVersion"], given);
    }
    let tools = agent.ask("tools/list", Value::Null)["result"]["tools"].as_array().unwrap().clone();
    let names: Vec<_> =
        tools.iter().map(|tool| tool["name"].as_str().unwrap().trim_start_matches("depsilo_")).collect();
    assert_eq!(names, ["status", "doctor", "configure", "search", "recent", "warmup"]);
    assert!(tools.iter().all(|tool| tool["annotations"] == json!({ "readOnlyHint": true, "openWorldHint": false })));

    let read = agent.ask("resources/read", json!({ "uri": "depsilo://discover" }));
    assert_eq!(read["result"]["contents"][0]["text"], world.get("/api/v1/discover").text());
    let prompt = agent.ask("prompts/get", json!({ "name": "setup" }));
    assert_eq!(prompt["result"]["messages"][0]["content"]["text"], world.get("/api/v1/agent-prompt").text());
    for (method, params, code) in [
        ("server/discover", json!({}), -32601),
        ("tools/call", json!({ "name": "depsilo_request" }), -32602),
        ("tools/call", json!({ "name": "depsilo_status", "arguments": [] }), -32602),
        ("tools/call", json!({}), -32602),
        ("prompts/get", json!({ "name": "other" }), -32602),
        ("resources/read", json!({ "uri": "depsilo://other" }), -32002),
    ] {
        assert_eq!(fault(agent.post(request(method, params))), (200, code), "{method}");
    }
    assert_eq!(fault(agent.post(request("ping", json!({}))).header("MCP-Protocol-Version", "1999")), (400, -32022));
}

#[test]
fn messages_and_batches_follow_json_rpc() {
    let world = World::start();
    let (agent, ping) = (Agent::new(&world), request("ping", json!({})));
    let notification = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    for silent in [notification.clone(), json!([notification]), json!({ "jsonrpc": "2.0", "id": 1, "result": {} })] {
        agent.post(silent).send().has_status(202).has_body("");
    }
    let too_many = Value::from(vec![ping.clone(); 21]).to_string();
    for (body, code) in [
        ("{", -32700),
        (&"[".repeat(5000), -32700),
        ("[]", -32600),
        (&too_many, -32600),
        (r#"{"method":"ping"}"#, -32600),
        (r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, -32600),
    ] {
        let reply = agent.post(body).send().has_status(400).json();
        assert_eq!((&reply["error"]["code"], reply.get("id")), (&json!(code), None), "{body:.40}");
    }
    let batch = json!([ping, notification, { "jsonrpc": "2.0", "id": "a", "method": "initialize" }]);
    let replies = agent.post(&batch).send().has_status(200).json();
    assert_eq!(replies[0], json!({ "jsonrpc": "2.0", "id": 0, "result": {} }));
    assert_eq!((&replies[1]["id"], &replies[1]["error"]["code"], replies.get(2)), (&json!("a"), &json!(-32600), None));
    assert_eq!(fault(agent.post(&batch).header("MCP-Protocol-Version", "2025-06-18")), (400, -32600));
}

#[test]
fn the_per_request_family_mirrors_its_headers() {
    let world = World::start();
    let agent = Agent::new(&world);
    let found = &agent.per_request("server/discover", json!({})).send().has_status(200).json()["result"];
    assert_eq!(
        [&found["resultType"], &found["ttlMs"], &found["cacheScope"]],
        [&json!("complete"), &json!(0), &json!("private")]
    );
    assert_eq!(found["supportedVersions"].as_array().unwrap().len(), 5);

    let status = || agent.per_request("tools/call", json!({ "name": "depsilo_status" }));
    let bare = agent.post(request("tools/list", json!({}))).header("MCP-Protocol-Version", "2026-07-28");
    let unknown = agent.per_request("resources/read", json!({ "uri": "a:b" })).header("Mcp-Name", "a:b");
    for (number, (call, outcome)) in [
        (status().header("Mcp-Name", "depsilo_status"), (200, 0)),
        (status().header("Mcp-Name", "=?base64?ZGVwc2lsb19zdGF0dXM=?="), (200, 0)),
        (status(), (400, -32020)),
        (status().header("Mcp-Name", "depsilo_status").header("Mcp-Method", "Tools/call"), (400, -32020)),
        (status().header("MCP-Protocol-Version", "2025-11-25"), (400, -32020)),
        (bare, (400, -32602)),
        (agent.per_request("ping", json!({})), (404, -32601)),
        (unknown, (200, -32602)),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(fault(call), outcome, "case {number}");
    }
}

#[test]
fn the_tools_tell_what_happened_and_ask_no_upstream() {
    let world = World::start();
    let agent = Agent::new(&world);
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    world.get("/npm/kettle").is(200, "miss");
    world.get("/npm/kettle").is(200, "hit");
    world.upstream.fail_with(Answer::status(500));
    world.get("/npm/teapot").has_status(503);
    let asked = world.upstream.asked("/").len();

    let status = eventually("the totals", || {
        Some(agent.tool("status", json!({}))).filter(|now| now["last_24h"]["requests"] == 3)
    });
    assert_eq!((&status["last_24h"]["hits"], &status["cache"]["entries"]), (&json!(1), &json!(1)));
    assert_eq!(
        (&status["service"]["status"], &status["ecosystems"]),
        (&json!("degraded"), &json!(["pypi", "npm", "cargo"]))
    );

    let found = agent.tool("search", json!({ "query": "KETT", "limit": 9999 }));
    assert_eq!((&found["count"], &found["results"][0]["package_name"]), (&json!(1), &json!("kettle")));
    assert_eq!(agent.tool("search", json!({ "query": "kett", "ecosystem": "PyPI" }))["count"], 0);

    let misses = agent.tool("recent", json!({ "only_miss": true }));
    assert_eq!((&misses["count"], &misses["external_strings_untrusted"]), (&json!(2), &json!(true)));
    assert_eq!(misses["events"][0]["cause"], "cannot fetch teapot: upstream main failed: it answered 500");
    assert_eq!(agent.tool("recent", json!({ "limit": 1 }))["events"][0]["package_name"], "teapot");

    assert_eq!(agent.tool("doctor", json!({}))["ok"], false);
    assert_eq!(agent.tool("configure", json!({ "ecosystem": "npm" })), world.get("/api/v1/setup/npm").json());
    assert_eq!(agent.tool("configure", json!({ "ecosystem": "apt" }))["review_required"], true);
    let template = agent.tool("warmup", json!({ "ecosystem": "npm", "packages": ["cup"] }));
    assert_eq!((&template["executed"], &template["request"]["body"]["packages"]), (&json!(false), &json!(["cup"])));
    assert_eq!(template["request"]["url"], world.url("/api/v1/admin/cache/warmup"));
    assert_eq!(world.upstream.asked("/").len(), asked);
}

#[test]
fn a_bad_argument_is_a_result_that_says_how_to_fix_it() {
    let world = World::start();
    let agent = Agent::new(&world);
    for (tool, arguments, error) in [
        ("search", json!({ "query": " " }), "`query` must be given"),
        ("search", json!({ "query": "a".repeat(257) }), "`query` must be a string of at most 256 characters"),
        ("recent", json!({ "only_miss": "yes" }), "`only_miss` must be true or false"),
        ("warmup", json!({ "ecosystem": "npm", "packages": [1] }), "`packages` must be a list of names"),
    ] {
        assert_eq!(agent.tool(tool, arguments)["error"], error);
    }
    let unknown = agent.tool("configure", json!({ "ecosystem": "pip" }));
    assert_eq!((&unknown["requested"], &unknown["available"][0]), (&json!("pip"), &json!("pypi")));
}

#[test]
fn tool_calls_are_limited_for_each_token() {
    let world = World::start();
    let (agent, arguments) = (Agent::new(&world), json!({ "ecosystem": "npm" }));
    let batch =
        Value::from(vec![request("tools/call", json!({ "name": "depsilo_configure", "arguments": arguments })); 20]);
    for _ in 0..60 {
        assert_eq!(agent.post(&batch).send().json()[19]["result"]["isError"], false);
    }
    assert_eq!(agent.tool("configure", arguments.clone())["code"], "RATE_LIMITED");
    assert_eq!(Agent::new(&world).tool("configure", arguments.clone())["ecosystem"], "npm");
    world.advance_clock(MINUTE);
    assert_eq!(agent.tool("configure", arguments)["ecosystem"], "npm");
}

#[test]
fn the_doctor_explains_a_refusal_from_stored_facts_or_says_that_it_does_not_know() {
    let world = World::with_config("[supply_chain]\nmin_release_age_enabled = true\nmin_release_age.default = '72h'");
    let (agent, now) = (Agent::new(&world), jiff::Timestamp::now().to_string());
    world.upstream.publish_npm_releases("kettle", &[("1.0.0", LONG_AGO, noise(1, 9)), ("2.0.0", &now, noise(2, 9))]);
    let ask = || {
        agent.tool("doctor", json!({ "ecosystem": "npm", "package": "kettle", "version": "2.0.0" }))["explanation"]
            .clone()
    };
    assert_eq!(ask()["verdict"], "unknown");
    assert!(world.upstream.asked("/").is_empty());

    world.get("/npm/kettle").lists(&["1.0.0"]);
    world.advance_clock(INDEX_TTL + 1);
    let (asked, explanation) = (world.upstream.asked("/").len(), ask());
    assert_eq!(
        ["verdict", "cause", "newest_allowed"].map(|field| explanation[field].clone()),
        ["blocked", "age", "1.0.0"]
    );
    assert!(explanation["until"].is_string() && world.upstream.asked("/").len() == asked, "{explanation}");
    assert_eq!(agent.tool("doctor", json!({ "package": "kettle" }))["code"], "BAD_REQUEST");
}
