//! JSON-RPC as MCP uses it: messages, batches, and the two families of protocol revisions.
//!
//! The handshake family opens with `initialize`, though nothing here requires it. In the per-request family each
//! request names its revision in `_meta` and repeats itself in headers.

use crate::http::Headers;
use crate::json::json;
use crate::text::without_bom;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;
use std::fmt::Display;

/// Oldest first. They sort as text.
pub const HANDSHAKE_VERSIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
const PER_REQUEST_VERSION: &str = "2026-07-28";
const LAST_VERSION_WITH_BATCHES: &str = "2025-03-26";
const MAX_BATCH: usize = 20;

const VERSION_HEADER: &str = "MCP-Protocol-Version";
/// Those that play a part.
pub const HEADERS: [&str; 3] = [VERSION_HEADER, "Mcp-Method", "Mcp-Name"];
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;
pub const RESOURCE_NOT_FOUND: i32 = -32002;
const HEADER_MISMATCH: i32 = -32020;
const UNSUPPORTED_VERSION: i32 = -32022;

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Handshake,
    PerRequest,
}

/// A well-formed request.
pub struct Call<'a> {
    pub family: Family,
    pub method: &'a str,
    /// An object, or null for none.
    pub params: &'a Value,
}

pub struct Fault {
    pub status: u16,
    pub code: i32,
    pub message: String,
    pub data: Option<Value>,
}

impl Fault {
    /// A method's own error, which travels with status 200.
    pub fn new(code: i32, message: impl Display) -> Self {
        Self { status: 200, code, message: message.to_string(), data: None }
    }

    fn refusal(code: i32, message: impl Display) -> Self {
        Self { status: 400, ..Self::new(code, message) }
    }

    /// JSON-RPC would give an unreadable id as null, but the 1.x TypeScript SDK refuses that.
    fn answer(self, id: Option<&Value>) -> Answer {
        let mut reply = json!({ "jsonrpc": "2.0", "error": { "code": self.code, "message": self.message } });
        if let Some(data) = self.data {
            reply["error"]["data"] = data;
        }
        if let Some(id) = id {
            reply["id"] = id.clone();
        }
        (self.status, Some(reply))
    }
}

/// An HTTP status, and the body if there is one.
pub type Answer = (u16, Option<Value>);
type Methods<'a> = &'a dyn Fn(&Call) -> Result<Value, Fault>;

const ACCEPTED: Answer = (202, None);

pub fn supported_versions() -> Vec<&'static str> {
    HANDSHAKE_VERSIONS.into_iter().chain([PER_REQUEST_VERSION]).rev().collect()
}

pub fn answer(headers: &Headers, body: &[u8], methods: Methods) -> Answer {
    match serde_json::from_slice(without_bom(body)) {
        Err(error) => Fault::refusal(PARSE_ERROR, format_args!("the body is not JSON: {error}")).answer(None),
        Ok(Value::Array(batch)) => answer_batch(headers, &batch, methods),
        Ok(message) => answer_message(headers, &message, methods),
    }
}

fn answer_batch(headers: &Headers, batch: &[Value], methods: Methods) -> Answer {
    let refuse = |why: &dyn Display| Fault::refusal(INVALID_REQUEST, why).answer(None);
    if header(headers, VERSION_HEADER).is_some_and(|version| version > LAST_VERSION_WITH_BATCHES) {
        return refuse(&"this protocol version has no batches; send one message at a time");
    }
    if !(1..=MAX_BATCH).contains(&batch.len()) {
        return refuse(&format_args!("a batch holds 1 to {MAX_BATCH} messages"));
    }
    let methods = |call: &Call| match call.method {
        "initialize" => Err(Fault::new(INVALID_REQUEST, "`initialize` may not be part of a batch")),
        _ => methods(call),
    };
    let replies: Vec<_> = batch.iter().filter_map(|message| answer_message(headers, message, &methods).1).collect();
    if replies.is_empty() { ACCEPTED } else { (200, Some(replies.into())) }
}

fn answer_message(headers: &Headers, message: &Value, methods: Methods) -> Answer {
    let id = message.get("id").filter(|id| id.is_string() || id.is_i64() || id.is_u64());
    let refuse = |why| Fault::refusal(INVALID_REQUEST, why).answer(id);
    let has = |field| message.get(field).is_some();
    if message["jsonrpc"] != "2.0" {
        return refuse("send a JSON-RPC 2.0 message: an object with \"jsonrpc\": \"2.0\", `id` and `method`");
    }
    let Some(method) = message["method"].as_str() else {
        let is_response = !has("method") && (has("result") || has("error"));
        return if is_response { ACCEPTED } else { refuse("`method` must be a string") };
    };
    if id.is_none() {
        return if has("id") { refuse("`id` must be a string or an integer") } else { ACCEPTED };
    }
    let params = &message["params"];
    let result = family(headers, method, params).and_then(|family| match params {
        Value::Null | Value::Object(_) => methods(&Call { family, method, params }),
        _ => Err(Fault::new(INVALID_PARAMS, "`params` must be an object")),
    });
    match result {
        Ok(result) => (200, Some(json!({ "jsonrpc": "2.0", "id": id, "result": result }))),
        Err(fault) => fault.answer(id),
    }
}

/// Tells which family a request is of, and checks what that family demands of every request.
fn family(headers: &Headers, method: &str, params: &Value) -> Result<Family, Fault> {
    let (meta, announced) = (&params["_meta"], header(headers, VERSION_HEADER));
    if meta.get(VERSION_KEY).is_none() && announced != Some(PER_REQUEST_VERSION) {
        // `initialize` negotiates a version, whatever the header says.
        announced.filter(|_| method != "initialize").map(check_version).transpose()?;
        return Ok(Family::Handshake);
    }
    let Some(version) = meta[VERSION_KEY].as_str().filter(|_| meta[CAPABILITIES_KEY].is_object()) else {
        let why = format!("`params._meta` needs the string `{VERSION_KEY}` and the object `{CAPABILITIES_KEY}`");
        return Err(Fault::refusal(INVALID_PARAMS, why));
    };
    check_mirror(VERSION_HEADER, announced, Some(version))?;
    check_version(version)?;
    check_mirror("Mcp-Method", header(headers, "Mcp-Method"), Some(method))?;
    let name = match method {
        "tools/call" | "prompts/get" => &params["name"],
        "resources/read" => &params["uri"],
        _ => return Ok(Family::PerRequest),
    };
    check_mirror("Mcp-Name", header(headers, "Mcp-Name").and_then(unwrapped).as_deref(), name.as_str())?;
    Ok(Family::PerRequest)
}

fn check_version(version: &str) -> Result<(), Fault> {
    let supported = supported_versions();
    if supported.contains(&version) {
        return Ok(());
    }
    let data = Some(json!({ "supported": supported, "requested": version }));
    Err(Fault { data, ..Fault::refusal(UNSUPPORTED_VERSION, "unsupported protocol version") })
}

fn check_mirror(name: &str, in_header: Option<&str>, in_body: Option<&str>) -> Result<(), Fault> {
    if in_header == in_body {
        return Ok(());
    }
    Err(Fault::refusal(HEADER_MISMATCH, format_args!("the {name} header is missing, or differs from the body")))
}

fn header<'a>(headers: &'a Headers, name: &str) -> Option<&'a str> {
    headers.get(name).map(str::trim)
}

/// A name that a header cannot carry travels as `=?base64?...?=`.
fn unwrapped(name: &str) -> Option<String> {
    match name.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(name.into()),
    }
}
