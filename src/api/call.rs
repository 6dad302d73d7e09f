//! One call as a handler sees it, whether it came over HTTP or from a command on the box.

use super::json;
use super::route::{PREFIX, Parameters};
use crate::accounts::{Caller, Credential};
use crate::activity::{AuditRecord, Client};
use crate::ecosystems::{self, Ecosystem};
use crate::http::Request;
use crate::ops::App;
use crate::ops::paging::Paging;
use crate::problem::{Problem, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;

const MAX_JSON: u64 = 1 << 20;
const MAX_SEARCH: usize = 256;
/// The fields of a body that are copied to the audit log. Any other may hold a secret.
const AUDITED_FIELDS: &[&str] = &["name", "username", "role", "enabled", "permissions", "action", "reason"];
const MAX_AUDITED_TEXT: usize = 512;

pub(super) enum Input<'a> {
    Http(&'a mut Request),
    OnBox(Vec<u8>),
}

pub struct Call<'a> {
    pub app: &'a Arc<App>,
    pub caller: Arc<Caller>,
    /// This server as the caller knows it: a `BaseUrl`'s text.
    pub server_url: &'a str,
    pub address: IpAddr,
    /// What the audit log will say if this call changes something. `json` fills it in, and a handler may add to it.
    pub record: AuditRecord,
    pub(super) path: &'a str,
    pub(super) parameters: Parameters,
    query: Vec<(String, String)>,
    input: Input<'a>,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        app: &'a Arc<App>,
        caller: Arc<Caller>,
        server_url: &'a str,
        address: IpAddr,
        target: &'a str,
        input: Input<'a>,
    ) -> Self {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let query = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let (record, parameters) = Default::default();
        Self { app, caller, server_url, address, record, path, parameters, query, input }
    }

    /// The decoded text of `{name}` in the route's path.
    pub fn parameter(&self, name: &str) -> &str {
        &self.parameters.iter().find(|(known, _)| *known == name).expect("the route's path has this parameter").1
    }

    /// `{id}` as a number.
    pub fn id(&self) -> Result<i64> {
        self.parameter("id").parse().map_err(|_| Problem::bad_request("the id must be a whole number"))
    }

    /// A value of the query, decoded and trimmed. An empty one counts as absent.
    pub fn query(&self, name: &str) -> Option<&str> {
        let found = self.query.iter().find(|(known, _)| known == name);
        found.map(|(_, value)| value.trim()).filter(|value| !value.is_empty())
    }

    /// A value of the query as a number, a boolean or the like.
    pub fn query_as<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let unreadable = |text| Problem::bad_request(format_args!("`{name}` cannot be {text:?}"));
        self.query(name).map(|text| text.to_lowercase().parse().map_err(|_| unreadable(text))).transpose()
    }

    /// The text of `search` or `q`.
    pub fn search(&self) -> Result<Option<&str>> {
        let text = self.query("search").or(self.query("q"));
        if text.is_some_and(|text| text.len() > MAX_SEARCH) {
            return Err(Problem::bad_request(format_args!("a search may be {MAX_SEARCH} bytes at most")));
        }
        Ok(text)
    }

    /// From `adapter_type`, `type` or `ecosystem`.
    pub fn ecosystem(&self) -> Result<Option<Ecosystem>> {
        let name = ["adapter_type", "type", "ecosystem"].into_iter().find_map(|name| self.query(name));
        name.map(ecosystems::named).transpose()
    }

    /// From `page`, and `page_size` or `per_page`.
    pub fn paging(&self) -> Result<Paging> {
        Ok(Paging::new(self.query_as("page")?, self.query_as("page_size")?.or(self.query_as("per_page")?)))
    }

    /// A call on the box has no headers.
    pub fn header(&self, name: &str) -> Option<&str> {
        if let Input::Http(request) = &self.input { request.header(name) } else { None }
    }

    /// The body as it came. It can be read once.
    pub fn body(&mut self, limit: u64) -> Result<Vec<u8>> {
        match &mut self.input {
            Input::Http(request) => request.body(limit),
            Input::OnBox(body) => Ok(std::mem::take(body)),
        }
    }

    /// The body, of up to 1 MiB. An empty one reads as `{}`.
    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.json_within(MAX_JSON)
    }

    pub fn json_within<T: DeserializeOwned>(&mut self, limit: u64) -> Result<T> {
        let (typed, plain) = json::parse(&self.body(limit)?)?;
        self.note_for_audit(plain);
        Ok(typed)
    }

    #[inline(never)]
    fn note_for_audit(&mut self, plain: Value) {
        let text = |field: &str| match &plain[field] {
            Value::String(text) => Some(text.chars().take(MAX_AUDITED_TEXT).collect::<String>()),
            Value::Bool(flag) => Some(flag.to_string()),
            _ => None,
        };
        self.record.ecosystem = text("ecosystem").or(text("adapter_type")).unwrap_or_default();
        self.record.package = text("package").or(text("package_name")).unwrap_or_default();
        self.record.version = text("version").unwrap_or_default();
        let details = AUDITED_FIELDS.iter().filter_map(|field| Some(format!("{field}: {}", text(field)?)));
        self.record.reason = details.collect::<Vec<_>>().join(", ");
    }

    pub(super) fn audit(&mut self, method: &str) -> Result<()> {
        let client = Client { address: self.address, token: self.caller.token(), project: None };
        let record = AuditRecord {
            action: format!("{method} {}", self.path.strip_prefix(PREFIX).unwrap_or(self.path).trim_end_matches('/')),
            client: Some(client).filter(|_| self.caller.credential != Credential::OnBox),
            ..std::mem::take(&mut self.record)
        };
        self.app.activity.audit_change(&self.caller.name, record)
    }
}
