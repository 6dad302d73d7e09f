//! Whatever is posted, the answer is one that a JSON-RPC client can read.

use super::*;
use crate::config::Config;
use serde_json::{Value, json};

const META: &str = r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}"#;

#[test]
fn any_body_gets_a_well_formed_answer() {
    let directory = tempfile::tempdir().unwrap();
    let mut config = Config::default();
    (config.state_directory, config.server.default_upstreams) = (directory.path().into(), false);
    let (app, url) = (App::open(config).unwrap(), BaseUrl::try_from("http://depsilo.example".to_owned()).unwrap());
    let context = Context { app: &app, url: &url, credential: Credential::OnBox };

    let request =
        |method: &str, params: &str| format!(r#"{{"jsonrpc":"2.0","id":0,"method":"{method}","params":{{{params}}}}}"#);
    let tool = |name: &str, arguments: Value| {
        request("tools/call", &format!(r#""name":"depsilo_{name}","arguments":{arguments}"#))
    };
    let seeds = [
        request("initialize", r#""protocolVersion":"2025-06-18""#),
        request("resources/read", r#""uri":"depsilo://stats""#),
        request("tools/list", META),
        tool("search", json!({ "query": "a%_\"*é", "ecosystem": "npm", "limit": 100 })),
        tool("recent", json!({ "only_miss": true, "limit": 200 })),
        tool("doctor", json!({ "ecosystem": "pypi", "package": "Kettle", "version": "1.0" })),
        tool("configure", json!({ "ecosystem": "cargo", "repository": "", "project": "" })),
        tool("warmup", json!({ "ecosystem": "npm", "packages": ["a", "b@1"] })),
        format!(
            r#"[{},{{"jsonrpc":"2.0","method":"a"}},{{"jsonrpc":"2.0","id":"x","result":1}},7]"#,
            request("ping", "")
        ),
        "[".repeat(500),
    ];
    let per_request = Headers::default().with("MCP-Protocol-Version", "2026-07-28").with("Mcp-Method", "tools/list");
    let mut results = 0;
    crate::fuzz::mutations(&seeds, 4000, |body| {
        for headers in [&Headers::default(), &per_request] {
            let (status, reply) = rpc::answer(headers, body, &|call| methods::call(&context, call));
            assert!([200, 202, 400, 404].contains(&status) && reply.is_none() == (status == 202));
            let sent: Value = serde_json::from_slice(crate::text::without_bom(body)).unwrap_or_default();
            for reply in reply.iter().flat_map(each) {
                let is_error = reply["error"]["code"].is_i64() && reply["error"]["message"].is_string();
                assert!(reply["jsonrpc"] == "2.0" && is_error != reply["result"].is_object(), "{reply}");
                let is_echo = |id: &Value| !id.is_null() && each(&sent).iter().any(|sent| sent["id"] == *id);
                assert!(reply.get("id").map_or(is_error, is_echo), "{reply}");
                assert!(
                    !["DB_ERROR", "INTERNAL_ERROR"]
                        .iter()
                        .any(|fault| reply["result"]["structuredContent"]["code"] == *fault),
                    "{reply}"
                );
                results += usize::from(!is_error);
            }
        }
    });
    assert!(results > 100, "only {results} mutants got as far as a method");
}

fn each(message: &Value) -> &[Value] {
    message.as_array().map_or(std::slice::from_ref(message), Vec::as_slice)
}
