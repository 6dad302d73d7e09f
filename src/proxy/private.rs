//! Requests made with a client's own credentials, for what the upstream will not give this server.
//!
//! The reply goes to that client alone. It touches no entry, fill, form or remembered reply, so it cannot reach another.

use super::Visit;
use super::download::cannot_store;
use super::relayed::DENIED;
use crate::ecosystems::{Document, Resource};
use crate::http::{Body, Growing, Headers, Reply, Request};
use crate::problem::{Problem, Result};
use crate::sync::Lock;
use crate::upstream::{Call, Response, Upstream};
use std::io::{self, Read};
use std::sync::Arc;

const MAX_DOCUMENT: u64 = 16 << 20;

impl Visit {
    /// The client's `Authorization`, if it is a token of the upstream's kind. This server's own tokens never are.
    /// Only the first upstream is shown it: a fallback mirror is run by someone else.
    pub(super) fn own_credentials<'a>(&self, request: &'a Request, upstream: &Upstream) -> Option<&'a str> {
        let prefix = self.repository.ecosystem.about().client_token_prefix?;
        let is_first = std::ptr::eq(upstream, &**self.repository.upstreams.first()?);
        request.header("Authorization").filter(|value| is_first && value.starts_with(prefix))
    }

    /// Asks again as the client, after the shared request ended in `problem`. Policy has allowed the resource already.
    pub(super) fn ask_as_client(&self, request: &Request, resource: &Resource, problem: Problem) -> Result<Reply> {
        let (Some(upstream), Some(target)) = (self.repository.upstreams.first(), resource.from.first()) else {
            return Err(problem);
        };
        let is_withheld = problem.code == DENIED || problem.code == "NOT_FOUND";
        let may_ask = is_withheld && self.admits(&resource.package, upstream.name());
        let Some(credentials) = self.own_credentials(request, upstream).filter(|_| may_ask) else {
            return Err(problem);
        };
        let mut headers = Headers::default().with("Authorization", credentials).with("Accept-Encoding", "identity");
        request.header("Range").filter(|_| resource.form.is_none()).inspect(|range| headers.add("Range", range));
        self.chain.sign(&mut headers);
        let method = if resource.form.is_some() { "GET" } else { request.method() };
        let response = match upstream.call(Call { method, ..Call::get(target, &headers) }) {
            // In an outage, a file that is known to be absent stays so.
            Ok(Response { status: 500.., .. }) | Err(_) if problem.is_not_found() => return Err(problem),
            response => response?,
        };
        let mut reply = match response.status {
            200 if resource.form.is_some() => self.render_privately(upstream, response, resource)?,
            200 | 206 | 416 => {
                let mut headers = self.passed_on(resource, &response.headers);
                headers.append(&response.headers.only(&["ETag", "Content-Range"]));
                let length = response.length();
                Reply::new(
                    response.status,
                    headers,
                    Body::growing(Arc::new(Passing(Lock::new((response.body, 0)))), length),
                )
            }
            404 | 410 => return Err(self.explained(self.absent(resource), &response.headers)),
            _ => return Err(self.rejection(upstream, &response)),
        };
        self.repository.ecosystem.dress(resource, &self.base, &mut reply.headers);
        reply.headers.set("Cache-Control", "private, no-store");
        Ok(reply)
    }

    fn render_privately(&self, upstream: &Upstream, response: Response, resource: &Resource) -> Result<Reply> {
        let Response { headers, url, body, .. } = response;
        let draft = || self.engine.store.blobs.draft().map_err(cannot_store);
        let (mut source, mut rendered) = (draft()?, draft()?);
        io::copy(&mut body.take(MAX_DOCUMENT), &mut source).map_err(|error| upstream.failure(error))?;
        let document = Document { body: source.body(), headers, url, root: upstream.root.clone() };
        let headers = self.repository.ecosystem.render(resource, &document, self, &mut rendered)?;
        Ok(Reply::new(200, headers, rendered.body()))
    }
}

/// An upstream's body on its way straight to one client, and how much of it has been read.
struct Passing(Lock<(Box<dyn Read + Send>, u64)>);

impl Growing for Passing {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let (body, position) = &mut *self.0.lock();
        // An upstream may answer a range with the whole file.
        *position += io::copy(&mut body.take(offset.saturating_sub(*position)), &mut io::sink())?;
        body.read(buffer).inspect(|read| *position += *read as u64)
    }

    fn confirm(&self) -> io::Result<()> {
        Ok(())
    }
}
