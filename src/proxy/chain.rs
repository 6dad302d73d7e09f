//! One Depsilo as the upstream of another: refusals travel down the chain whole, and a request that comes round to a
//! server again is ended there.

use super::{Repository, Visit};
use crate::digest;
use crate::ecosystems::{Resource, Sources};
use crate::http::{Headers, Request, encode_path};
use crate::problem::{Problem, Result};
use crate::upstream::{Response, Target, Upstream};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Map, Value};
use std::sync::LazyLock;

/// The servers that a request has passed. Not `Via`, which makes some upstreams stop compressing.
const VIA: &str = "X-Depsilo-Via";
/// A failure as JSON in base64, since each ecosystem has its own form for the body.
const PROBLEM: &str = "X-Depsilo-Problem";
const REFUSED_BY: &str = "X-Depsilo-Refused-By";
const MAX_HOPS: usize = 8;
const NAME_BYTES: usize = 8;

/// New at every start, so that it identifies nobody.
static OWN_NAME: LazyLock<String> = LazyLock::new(|| digest::hex(&digest::random::<NAME_BYTES>()));

/// The names of the servers that a request has passed, in order.
#[derive(Clone, Default)]
pub(super) struct Chain(Vec<String>);

impl Chain {
    pub fn of(request: &Request) -> Self {
        let names = request.header(VIA).unwrap_or_default().split(',').map(str::trim);
        Self(names.filter(|name| name.len() == 2 * NAME_BYTES).take(MAX_HOPS).map(Into::into).collect())
    }

    pub fn check(&self) -> Result<()> {
        let fault = match &self.0 {
            names if names.contains(&OWN_NAME) => "the request came back to a server that it had passed".into(),
            names if names.len() == MAX_HOPS => format!("the request has passed {MAX_HOPS} servers"),
            _ => return Ok(()),
        };
        Err(Problem::new(508, "LOOP_DETECTED", format_args!("{fault}; check `parent.url` and the upstreams of each")))
    }

    /// Adds this server to the chain, in a request to an upstream.
    pub fn sign(&self, headers: &mut Headers) {
        headers.add(VIA, [&self.0[..], std::slice::from_ref(&*OWN_NAME)].concat().join(","));
    }

    /// Tells a Depsilo that asks exactly what went wrong.
    pub fn explain(&self, problem: &Problem, headers: &mut Headers) {
        if !self.0.is_empty() {
            headers.add(PROBLEM, BASE64_STANDARD.encode(problem.to_json().to_string()));
        }
    }

    /// The name of a fill. Two servers in a loop that each joined the other's fill would wait for ever, so on a server
    /// with a parent only requests that came the same way share one.
    pub fn fill_name(&self, repository: &Repository, key: &str) -> String {
        let way = if repository.has_parent() { &self.0[..] } else { &[] };
        way.iter().fold(key.into(), |name, server| name + "\n" + server)
    }
}

/// The failure that an upstream which is a Depsilo reports. `None` for plain absence, and from any other upstream.
pub(super) fn reported(upstream: &Upstream, response: &Response) -> Option<Problem> {
    let json = BASE64_STANDARD.decode(response.headers.get(PROBLEM)?).ok()?;
    let mut fields: Map<String, Value> = serde_json::from_slice(&json).ok()?;
    let mut take = |name| Some(fields.shift_remove(name)?.as_str()?.to_owned());
    let (code, message) = (take("code")?, take("message")?);
    let mut problem = Problem::new(response.status, code, message);
    problem.fields.extend(fields.into_iter().map(|(name, value)| (name.into(), value)));
    match response.status {
        404 if problem.code == "OFFLINE_MISS" => Some(problem),
        ..400 | 401 | 404 => None,
        508 => Some(problem),
        400..500 => Some(problem.header(REFUSED_BY, upstream.name())),
        _ => Some(upstream.failure(problem)),
    }
}

/// A refusal is an answer: no mirror is asked instead, and no stale copy stands in.
pub(super) fn is_refusal(problem: &Problem) -> bool {
    problem.headers.iter().any(|(name, _)| *name == REFUSED_BY)
}

impl Repository {
    pub(super) fn has_parent(&self) -> bool {
        self.upstreams.first().is_some_and(|upstream| upstream.config.is_parent)
    }
}

impl Visit {
    /// A parent has everything at the path that clients use here, whatever the ecosystem's own layout.
    ///
    /// It is asked even for a file that its index does not list, since it may have a reason to give.
    pub(super) fn locate_at_parent(&self, resource: &Resource) -> Result<Resource> {
        let listed = if resource.listed_in.is_some() { self.listing(resource)? } else { None }.unwrap_or_default();
        let (path, query) = resource.key.split_once('?').unwrap_or((&resource.key, ""));
        Ok(Resource {
            from: vec![at_parent(path, query)],
            checksum: listed.checksum.or(resource.checksum.clone()),
            size: listed.size.or(resource.size),
            ..resource.clone()
        })
    }
}

pub(super) fn at_parent(path: &str, query: &str) -> Target {
    Target::with_query(encode_path(path), query)
}
