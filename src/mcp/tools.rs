//! The six tools. None writes anything or asks an upstream, whatever the token may do elsewhere.

use super::Context;
use super::rpc::{Fault, INVALID_PARAMS};
use crate::ecosystems;
use crate::json::json;
use crate::ops::explain::{Reach, explain};
use crate::ops::{cache, doctor, logs, setup, status};
use crate::problem::{Problem, Result};
use serde_json::{Map, Value};

struct Tool {
    name: &'static str,
    title: &'static str,
    description: &'static str,
    parameters: &'static [Parameter],
    /// Whether its result holds text that clients or upstreams chose.
    quotes_outsiders: bool,
    run: fn(&Context, &Arguments) -> Result<Value>,
}

struct Parameter {
    name: &'static str,
    kind: Kind,
    is_required: bool,
    description: &'static str,
}

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Texts,
    Flag,
    Ecosystem,
    Limit { default: usize, most: usize },
}

const MAX_TEXT: usize = 256;
const MAX_QUOTED_BYTES: usize = 400;
const SEARCH_LIMIT: Parameter = optional("limit", Kind::Limit { default: 25, most: 100 }, "The most results to give");
const RECENT_LIMIT: Parameter = optional("limit", Kind::Limit { default: 20, most: 200 }, "The most requests to give");

const TOOLS: [Tool; 6] = [
    Tool {
        name: "depsilo_status",
        title: "Mirror status",
        description: "The mirror's version and health, its requests and hit rate over the last 24 hours, the size of \
                      its cache, and the ecosystems that it serves.",
        parameters: &[],
        quotes_outsiders: false,
        run: |context, _| status::status(context.app, context.url.as_str()),
    },
    Tool {
        name: "depsilo_doctor",
        title: "Diagnose the mirror or a package",
        description: "Checks the database, disk, upstreams, hit rate and recent failures, with a hint for each fault. \
                      Given `ecosystem` and `package`, also says whether policy allows it, why not, until when, and \
                      the newest allowed version. Ask this when an install is refused; do not switch registries.",
        parameters: &[
            optional("ecosystem", Kind::Ecosystem, "The package's ecosystem"),
            optional("package", Kind::Text, "A package to explain"),
            optional("version", Kind::Text, "One version of it"),
        ],
        quotes_outsiders: true,
        run: diagnose,
    },
    Tool {
        name: "depsilo_configure",
        title: "Client settings",
        description: "The commands, variables or config file that point an ecosystem's clients at the mirror. Changes \
                      no file. Where `review_required` is true they affect the whole machine: ask the user first.",
        parameters: &[
            required("ecosystem", Kind::Ecosystem, "The ecosystem to set up"),
            optional("repository", Kind::Text, "A further repository of it, in place of the main one"),
            optional("project", Kind::Text, "The slug of a project to count the downloads under"),
        ],
        quotes_outsiders: false,
        run: configure,
    },
    Tool {
        name: "depsilo_search",
        title: "Search the cache",
        description: "Finds cached files by part of a package's name, most used first. It does not search upstream.",
        parameters: &[
            required("query", Kind::Text, "Part of a name, in any letter case"),
            optional("ecosystem", Kind::Ecosystem, "Only this ecosystem"),
            SEARCH_LIMIT,
        ],
        quotes_outsiders: true,
        run: search,
    },
    Tool {
        name: "depsilo_recent",
        title: "Recent requests",
        description: "The latest package requests, newest first: hit or miss, status, and the cause of each failure.",
        parameters: &[
            RECENT_LIMIT,
            optional("ecosystem", Kind::Ecosystem, "Only this ecosystem"),
            optional("only_miss", Kind::Flag, "Only requests that the cache did not answer"),
        ],
        quotes_outsiders: true,
        run: recent,
    },
    Tool {
        name: "depsilo_warmup",
        title: "Warmup request template",
        description: "Gives the admin request that would fetch packages into the cache ahead of need. It queues and \
                      downloads nothing: someone with a readwrite token must send the request.",
        parameters: &[
            required("ecosystem", Kind::Ecosystem, "The packages' ecosystem"),
            required("packages", Kind::Texts, "Names, each with or without an exact version"),
        ],
        quotes_outsiders: true,
        run: warmup_template,
    },
];

pub fn list() -> Vec<Value> {
    let describe = |tool: &Tool| {
        let properties: Map<_, _> = tool.parameters.iter().map(|one| (one.name.into(), one.schema())).collect();
        let required: Vec<_> = tool.parameters.iter().filter(|one| one.is_required).map(|one| one.name).collect();
        json!({
            "name": tool.name,
            "title": tool.title,
            "description": tool.description,
            "inputSchema": { "type": "object", "properties": properties, "required": required },
            "annotations": { "readOnlyHint": true, "openWorldHint": false },
        })
    };
    TOOLS.iter().map(describe).collect()
}

/// A failure inside a tool is a result, so that the model reads it and can try again.
pub fn call(context: &Context, name: &str, arguments: &Value) -> Result<Value, Fault> {
    let Some(tool) = TOOLS.iter().find(|tool| tool.name == name) else {
        let known = TOOLS.map(|tool| tool.name).join(", ");
        return Err(Fault::new(INVALID_PARAMS, format_args!("there is no tool {name:?}; use one of {known}")));
    };
    if !arguments.is_object() && !arguments.is_null() {
        return Err(Fault::new(INVALID_PARAMS, "`params.arguments` must be an object"));
    }
    let run = || -> Result<Value> {
        context.count_tool_call()?;
        tool.parameters.iter().try_for_each(|parameter| parameter.check(&arguments[parameter.name]))?;
        let mut data = (tool.run)(context, &Arguments(arguments))?;
        if tool.quotes_outsiders {
            data["external_strings_untrusted"] = true.into();
        }
        Ok(data)
    };
    let (data, is_error) = run().map_or_else(|problem| (failure(problem), true), |data| (data, false));
    let content = [json!({ "type": "text", "text": format!("{data:#}") })];
    Ok(json!({ "content": content, "structuredContent": data, "isError": is_error }))
}

fn failure(problem: Problem) -> Value {
    let error = [("error".into(), Value::from(problem.to_string())), ("code".into(), problem.code.clone().into())];
    error.into_iter().chain(problem.fields.clone()).collect()
}

fn diagnose(context: &Context, arguments: &Arguments) -> Result<Value> {
    let explanation = match (arguments.ecosystem(), arguments.text("package"), arguments.text("version")) {
        (Some(ecosystem), Some(package), version) => {
            Some(explain(context.app, ecosystem, package, version, Reach::Stored)?)
        }
        (_, None, None) => None,
        _ => return Err(Problem::bad_request("to explain a package, give both `ecosystem` and `package`")),
    };
    let mut report = doctor::report(&doctor::examine(context.app));
    if let Some((explanation, fields)) = explanation.zip(report.as_object_mut()) {
        // It answers the question that was asked, so it stands before the long list of checks.
        fields.shift_insert(0, "explanation".into(), json!(explanation));
    }
    Ok(report)
}

fn configure(context: &Context, arguments: &Arguments) -> Result<Value> {
    let (ecosystem, repository) = (arguments.ecosystem().unwrap_or_default(), arguments.text("repository"));
    let url = context.app.projects.url(context.url.as_str(), arguments.text("project"))?;
    setup::client_settings(context.app, &url, ecosystem, repository)
}

fn search(context: &Context, arguments: &Arguments) -> Result<Value> {
    let query = arguments.text("query").unwrap_or_default();
    let found = cache::search(context.app, query, arguments.ecosystem(), arguments.limit(&SEARCH_LIMIT))?;
    let results = found.iter().map(|entry| {
        json!({
            "package_name": quoted(&entry.package_name),
            "version": quoted(&entry.version),
            "key": quoted(&entry.key),
            "adapter": entry.adapter_type,
            "size": entry.size,
            "hit_count": entry.hit_count,
            "last_accessed": entry.last_accessed,
        })
    });
    Ok(json!({ "query": query, "count": found.len(), "results": results.collect::<Vec<_>>() }))
}

fn recent(context: &Context, arguments: &Arguments) -> Result<Value> {
    let only_misses = arguments.0["only_miss"] == true;
    let requests = logs::recent(context.app, arguments.ecosystem(), only_misses, arguments.limit(&RECENT_LIMIT))?;
    let events = requests.iter().map(|request| {
        let mut event = json!({
            "ts": request.created_at,
            "request_id": request.request_id,
            "adapter": request.adapter_type,
            "package_name": quoted(&request.package_name),
            "version": quoted(&request.version),
            "key": quoted(&request.cache_key),
            "hit": request.hit,
            "cache_result": request.cache_result,
            "upstream": request.upstream,
            "latency_ms": request.latency_ms,
            "status": request.status_code,
        });
        if let Some(cause) = &request.cause {
            (event["code"], event["cause"]) = (json!(request.code), quoted(cause).into());
        }
        event
    });
    Ok(json!({ "count": requests.len(), "events": events.collect::<Vec<_>>() }))
}

/// Anyone who can reach the mirror can put kilobytes into a path, and so into an agent's context.
fn quoted(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)]
}

fn warmup_template(context: &Context, arguments: &Arguments) -> Result<Value> {
    Ok(json!({
        "executed": false,
        "request": {
            "method": "POST",
            "url": format!("{}/api/v1/admin/cache/warmup", context.url.as_str()),
            "headers": { "Authorization": "Bearer <readwrite token>", "Content-Type": "application/json" },
            "body": { "ecosystem": arguments.ecosystem(), "packages": arguments.0["packages"] },
        },
        "hint": "Nothing was queued. Ask an administrator to send this request, or to run `depsilo warmup`.",
    }))
}

const fn required(name: &'static str, kind: Kind, description: &'static str) -> Parameter {
    Parameter { name, kind, is_required: true, description }
}

const fn optional(name: &'static str, kind: Kind, description: &'static str) -> Parameter {
    Parameter { name, kind, is_required: false, description }
}

impl Parameter {
    fn schema(&self) -> Value {
        let mut schema = match self.kind {
            Kind::Text => json!({ "type": "string", "maxLength": MAX_TEXT }),
            Kind::Texts => json!({ "type": "array", "items": { "type": "string" }, "minItems": 1 }),
            Kind::Flag => json!({ "type": "boolean", "default": false }),
            Kind::Ecosystem => json!({ "type": "string", "enum": ecosystems::names() }),
            Kind::Limit { default, most } => {
                json!({ "type": "integer", "minimum": 1, "maximum": most, "default": default })
            }
        };
        schema["description"] = self.description.into();
        schema
    }

    fn check(&self, value: &Value) -> Result<()> {
        let is_text = |value: &Value| value.as_str().is_some_and(|text| text.chars().count() <= MAX_TEXT);
        let text = format!("a string of at most {MAX_TEXT} characters");
        let (holds, rule) = match self.kind {
            _ if is_absent(value) => (!self.is_required, "given"),
            Kind::Text | Kind::Ecosystem => (is_text(value), text.as_str()),
            Kind::Texts => (value.as_array().is_some_and(|items| items.iter().all(is_text)), "a list of names"),
            Kind::Flag => (value.is_boolean(), "true or false"),
            Kind::Limit { .. } => (value.is_number(), "a number"),
        };
        if !holds {
            return Err(Problem::bad_request(format_args!("`{}` must be {rule}", self.name)));
        }
        match value.as_str().filter(|_| matches!(self.kind, Kind::Ecosystem) && !is_absent(value)) {
            Some(name) => ecosystems::named(name)
                .map(drop)
                .map_err(|problem| problem.field("requested", name).field("available", ecosystems::names())),
            None => Ok(()),
        }
    }
}

/// Models often fill in an argument that they do not need with an empty value.
fn is_absent(value: &Value) -> bool {
    value.is_null()
        || value.as_str().is_some_and(|text| text.trim().is_empty())
        || value.as_array().is_some_and(Vec::is_empty)
}

/// Arguments that have passed their tool's checks.
struct Arguments<'a>(&'a Value);

impl Arguments<'_> {
    fn text(&self, name: &str) -> Option<&str> {
        self.0[name].as_str().map(str::trim).filter(|text| !text.is_empty())
    }

    fn ecosystem(&self) -> Option<&'static str> {
        Some(ecosystems::named(self.text("ecosystem")?).ok()?.about().name)
    }

    /// A limit out of range is the default.
    fn limit(&self, parameter: &Parameter) -> usize {
        let Kind::Limit { default, most } = parameter.kind else { unreachable!("the parameter is a limit") };
        self.0[parameter.name]
            .as_f64()
            .map(|limit| limit as usize)
            .filter(|limit| (1..=most).contains(limit))
            .unwrap_or(default)
    }
}
