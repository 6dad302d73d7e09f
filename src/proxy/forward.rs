//! Requests that are passed to the upstream each time, such as searches and audits.

use super::download::cannot_store;
use super::{Visit, chain};
use crate::http::{Headers, Reply, Request};
use crate::problem::{Problem, Result};
use crate::upstream::{Call, Response, Target, Upstream};
use std::io::{self, Read};

const MAX_REQUEST: u64 = 16 << 20;
const MAX_REPLY: u64 = 256 << 20;
/// Never the client's credentials or cookies.
const PASSED_UP: [&str; 3] = ["Accept", "Content-Type", "Content-Encoding"];
const PASSED_DOWN: [&str; 2] = ["Content-Type", "Content-Encoding"];

impl Visit {
    /// A failure stays a failure: an empty 200 from an audit would read as "no vulnerabilities".
    pub(super) fn forward(&self, request: &mut Request, package: &str, target: &Target) -> Result<Reply> {
        let body = request.body(MAX_REQUEST)?;
        self.require_network()?;
        let mut headers = request.headers().collect::<Headers>().only(&PASSED_UP);
        self.chain.sign(&mut headers);
        let mut failure = None;
        for upstream in self.mirrors(package)? {
            let mut headers = headers.clone();
            // Where clients have accounts of their own, an arbitrary route must not speak for the server's.
            let is_anonymous =
                self.repository.ecosystem.about().client_token_prefix.is_some() && !upstream.config.is_parent;
            if let Some(credentials) = self.own_credentials(request, upstream).or(is_anonymous.then_some("")) {
                headers.add("Authorization", credentials);
            }
            let call =
                Call { method: if request.is_read() { "GET" } else { "POST" }, target, headers: &headers, body: &body };
            match upstream.call(call).and_then(|response| self.relay(upstream, response)) {
                Ok(reply) => return Ok(reply),
                Err(problem) if chain::is_refusal(&problem) => return Err(problem),
                Err(problem) => failure = failure.or(Some(problem)),
            }
        }
        Err(failure.expect("there is at least one mirror"))
    }

    /// The body goes through a draft, so that a cut one becomes an error and a large one takes no memory.
    fn relay(&self, upstream: &Upstream, response: Response) -> Result<Reply> {
        chain::reported(upstream, &response).map_or(Ok(()), Err)?;
        if !matches!(response.status, 200..300 | 400..500) {
            return Err(upstream.refusal(&response));
        }
        let mut draft = self.engine.store.blobs.draft().map_err(cannot_store)?;
        let size = io::copy(&mut response.body.take(MAX_REPLY), &mut draft).map_err(|error| upstream.failure(error))?;
        if size == MAX_REPLY {
            return Err(Problem::unavailable(format_args!("the upstream's reply is over {MAX_REPLY} bytes")));
        }
        let mut headers =
            response.headers.only(&[&PASSED_DOWN, self.repository.ecosystem.about().kept_headers].concat());
        headers.add("Cache-Control", "no-store");
        Ok(Reply::new(response.status, headers, draft.body()))
    }
}
