//! One request's life: route, describe, decide, obtain, render, reply, record.

use super::chain::{self, Chain};
use super::hot::HotReply;
use super::visit::{Grounds, Need, Obtained};
use super::{Engine, Visit};
use crate::activity::{Client, Event, Outcome, Subject};
use crate::clock;
use crate::digest::Checksum;
use crate::ecosystems::{Ask, Resource, Route, View};
use crate::http::{Body, CleanPath, Headers, Reply, Request};
use crate::problem::{Problem, Result};
use crate::store::{Blob, Class};
use std::sync::Arc;
use std::time::Instant;

/// Who is asking, and by which address.
pub struct Asker<'a> {
    pub client: Client,
    /// What stands before a repository's path in this client's URLs.
    pub server_url: &'a str,
    /// What follows `server_url` in this request, without the query.
    pub path: &'a str,
}

/// What the log is to say of a request.
struct Account {
    subject: Subject,
    outcome: Outcome,
    cause: Option<Problem>,
    /// The reply's content, when that is a blob which the next such request would get too.
    repeatable: Option<Blob>,
}

impl Engine {
    /// A reply remembered from an earlier request for the same thing. Never waits.
    pub fn serve_at_once(&self, request: &Request, asker: &Asker) -> Option<Reply> {
        let started = Instant::now();
        let hot = self.hot.get(&hot_key(request, asker)).filter(|hot| hot.holds_at(clock::now()))?;
        let reply = Reply::new(200, hot.headers.clone(), hot.body(&self.store.blobs)?).conditional(request);
        Some(self.recorded(reply, request, asker, started, (hot.subject.clone(), Outcome::Hit, None)))
    }

    /// `None` when the path belongs to no repository.
    pub fn serve(self: &Arc<Self>, request: &mut Request, asker: &Asker) -> Result<Option<Reply>> {
        let (started, routing) = (Instant::now(), self.routing.mark());
        let repositories = self.repositories();
        let Some((repository, mount, path)) = repositories.find(&CleanPath::parse(asker.path)?, request.query()) else {
            return Ok(None);
        };
        let mut visit = Visit::new(self, repository, format!("{}/{mount}", asker.server_url));
        (visit.chain, visit.client) = (Chain::of(request), Some(asker.client));
        visit.rely_on(routing);

        let ecosystem = repository.ecosystem;
        let subject = Subject {
            ecosystem: ecosystem.about().name,
            repository: repository.name.clone(),
            key: path.joined(),
            ..Subject::default()
        };
        let mut account = Account { subject, outcome: Outcome::Miss, cause: None, repeatable: None };
        let mut reply = visit.answer(request, &path, &mut account).unwrap_or_else(|problem| {
            account.cause = Some(problem.clone());
            // pip prints nothing of a failure but its status line.
            let reason = Some(problem.message.clone()).filter(|_| problem.code != "NOT_FOUND");
            let mut reply = ecosystem.refusal(problem.clone()).header("Cache-Control", "no-store");
            reply.reason = reason;
            visit.chain.explain(&problem, &mut reply.headers);
            reply
        });
        visit.keep_links_here(&path, &mut reply.headers);
        reply.headers.add("X-Depsilo-Cache", account.outcome.name());
        // Proxied content shares its origin with the admin pages, so none of it may run as a page.
        reply.headers.set("X-Content-Type-Options", "nosniff");
        reply.headers.add("Content-Security-Policy", "sandbox; default-src 'none'");

        let subject = Arc::new(account.subject);
        if let Some(blob) = account.repeatable.filter(|_| account.outcome == Outcome::Hit) {
            let grounds = std::mem::replace(&mut *visit.grounds.lock(), Grounds { marks: Vec::new(), valid_until: 0 });
            let hot = HotReply::new(reply.headers.clone(), subject.clone(), (blob, &reply.body), grounds, clock::now());
            self.hot.insert(hot_key(request, asker), hot);
        }
        let reply = if request.is_read() { reply.conditional(request) } else { reply };
        Ok(Some(self.recorded(reply, request, asker, started, (subject, account.outcome, account.cause))))
    }

    fn recorded(
        &self,
        reply: Reply,
        request: &Request,
        asker: &Asker,
        started: Instant,
        (subject, outcome, cause): (Arc<Subject>, Outcome, Option<Problem>),
    ) -> Reply {
        let method = ["GET", "HEAD", "POST"].into_iter().find(|known| *known == request.method()).unwrap_or("OTHER");
        let (activity, id, client) = (self.activity.clone(), request.id, asker.client);
        reply.on_sent(move |delivery| {
            let (status, is_delivered) = (delivery.status, delivery.cut.is_none());
            let cut = delivery.cut.map(|cause| ("REPLY_CUT".into(), cause));
            let cause = cut.or(cause.map(|problem| (problem.code.to_string(), problem.to_string())));
            match &cause {
                Some((_, why)) if status != 404 => {
                    log::warn!("{method} {} {}: {status}, {why}", subject.repository, subject.key)
                }
                _ => log::debug!("{method} {} {}: {status} {}", subject.repository, subject.key, outcome.name()),
            }
            let (time, bytes, duration) = (clock::now(), delivery.body_bytes, started.elapsed());
            activity.record(Event {
                id,
                time,
                method,
                client,
                subject,
                outcome,
                status,
                bytes,
                duration,
                cause,
                is_delivered,
            });
        })
    }
}

impl Visit {
    fn answer(&self, request: &mut Request, path: &CleanPath, account: &mut Account) -> Result<Reply> {
        self.engine.check_halt()?;
        self.chain.check()?;
        // A parent is asked by key, in which it would start the query and so name another file.
        if self.repository.has_parent() && path.joined().contains('?') {
            return Err(Problem::bad_request("the path holds an encoded `?`"));
        }
        let adapter = self.repository.ecosystem;
        let accept = request.header("Accept").unwrap_or("*/*");
        let ask = Ask {
            place: &self.repository.place,
            base: &self.base,
            path,
            query: request.query(),
            accept,
            needs_token: self.engine.config.get().auth.require_for_proxy,
        };
        let read_only = || {
            Problem::new(405, "METHOD_NOT_ALLOWED", "this is a mirror: nothing can be published to it")
                .header("Allow", "GET, HEAD")
        };
        let route = match request.method() {
            "GET" | "HEAD" => {
                adapter.describe(&ask).ok_or_else(|| Problem::not_found("this repository has no such path"))?
            }
            "POST" => adapter.describe_post(&ask).ok_or_else(read_only)?,
            _ => return Err(read_only()),
        };
        let at_parent = self.repository.has_parent().then(|| chain::at_parent(&path.joined(), request.query()));
        match route {
            Route::Local(reply) => {
                account.outcome = Outcome::Hit;
                Ok(reply)
            }
            Route::Forward(target) => self.forward(request, "", &at_parent.unwrap_or(target)),
            Route::ForwardLocated(resource) => {
                let resource = self.settle(resource)?;
                let located = if at_parent.is_some() { resource } else { adapter.locate(resource, self)? };
                let target = at_parent.as_ref().or(located.from.first()).ok_or_else(|| self.absent(&located))?;
                self.forward(request, &located.package, target)
            }
            Route::Cached(resource) => {
                account.is_about(&resource);
                let resource = self.settle(resource)?;
                account.is_about(&resource);
                let (mut headers, body) = match self.content(request, &resource, account) {
                    Ok(content) => content,
                    Err(problem) => {
                        let reply = self.ask_as_client(request, &resource, problem)?;
                        account.outcome = Outcome::Miss;
                        return Ok(reply);
                    }
                };
                headers.add("Accept-Ranges", "bytes");
                let is_permanent = resource.class == Class::Immutable && resource.form.is_none();
                // `private` keeps a shared cache in front from serving what policy has come to refuse.
                headers.add(
                    "Cache-Control",
                    if is_permanent { "private, max-age=31536000, immutable" } else { "no-cache" },
                );
                if resource.is_text {
                    headers.add("Vary", "Accept, Accept-Encoding");
                }
                adapter.dress(&resource, &self.base, &mut headers);
                Ok(Reply::new(200, headers, body))
            }
        }
    }

    fn content(&self, request: &Request, resource: &Resource, account: &mut Account) -> Result<(Headers, Body)> {
        if resource.is_unfilterable && self.verdicts_on(resource).map(|_| self.restricts())? {
            let why = format_args!("{} is not served while versions are hidden: it cannot be filtered", resource.key);
            return Err(Problem::new(404, "NOT_FILTERABLE", why));
        }
        if let Some(described) = (request.method() == "HEAD").then(|| self.head_alone(resource)).flatten() {
            return Ok(described);
        }
        let gzip = resource.is_text && wants_gzip(request);
        let is_rendered = gzip || resource.form.is_some();
        let mut held = match self.obtain(resource, if is_rendered { Need::Whole } else { Need::Stream })? {
            Obtained::Held(held) => *held,
            // Without the length there is no true HEAD, no range, and no way to cut off an HTTP/1.0 client.
            Obtained::Arriving(transfer) if transfer.length.is_none() && !can_take_chunks(request) => {
                super::Held { outcome: Outcome::Miss, ..self.hold(resource, Need::Whole)? }
            }
            Obtained::Arriving(transfer) => {
                (account.subject.upstream, account.outcome) = (transfer.upstream.clone(), transfer.outcome);
                let headers = validated(self.passed_on(resource, &transfer.headers), transfer.checksum.as_ref(), None);
                return Ok((headers, Body::growing(transfer.clone(), transfer.length)));
            }
        };
        account.came_from(&held);
        if held.entry.blob.is_none() {
            return Err(self.explained(self.absent(resource), &held.entry.headers));
        }
        let (headers, blob, body) = if is_rendered {
            let (form, body) = self.form(resource, &mut held, gzip)?;
            (validated(form.headers, Some(&form.blob.digest.into()), Some(form.modified_at)), form.blob, body)
        } else {
            let body;
            (held, body) = self.open(resource, held)?;
            let blob = held.entry.blob.ok_or_else(|| self.absent(resource))?;
            let checksum = held.entry.checksum.clone().unwrap_or(blob.digest.into());
            (
                validated(self.passed_on(resource, &held.entry.headers), Some(&checksum), Some(held.entry.fetched_at)),
                blob,
                body,
            )
        };
        account.came_from(&held);
        account.repeatable = Some(blob);
        Ok((headers, body))
    }

    /// The upstream's headers that go on to a client with the upstream's bytes.
    pub(super) fn passed_on(&self, resource: &Resource, kept: &Headers) -> Headers {
        let content_type = resource.content_type.or(kept.get("Content-Type")).unwrap_or("application/octet-stream");
        kept.only(&[&["Last-Modified"], self.repository.ecosystem.about().kept_headers].concat())
            .with("Content-Type", content_type)
    }
}

impl Account {
    fn is_about(&mut self, resource: &Resource) {
        let subject = &mut self.subject;
        (subject.key, subject.package, subject.version) =
            (resource.key.clone(), resource.package.clone(), resource.version.clone());
        subject.is_file = resource.class != Class::Index;
    }

    fn came_from(&mut self, held: &super::Held) {
        (self.subject.entry, self.subject.upstream) = (Some(held.entry.id), held.entry.upstream.clone());
        (self.outcome, self.cause) = (held.outcome, held.cause.clone());
    }
}

/// Adds the validators that are missing. They describe the bytes served, never those that the upstream has.
fn validated(mut headers: Headers, checksum: Option<&Checksum>, modified_at: Option<clock::Time>) -> Headers {
    if let Some(hex) = checksum.map(Checksum::hex).filter(|_| headers.get("ETag").is_none()) {
        headers.add("ETag", format_args!("\"{hex:.32}\""));
    }
    if let Some(time) = modified_at.filter(|_| headers.get("Last-Modified").is_none()) {
        headers.add("Last-Modified", clock::http_date(time));
    }
    headers
}

/// A client that asks for a range means one of the plain bytes.
fn wants_gzip(request: &Request) -> bool {
    request.accepts_gzip() && request.header("Range").is_none()
}

fn can_take_chunks(request: &Request) -> bool {
    request.method() == "GET" && request.reads_chunks() && request.header("Range").is_none()
}

/// Everything about a request that its whole reply can depend on.
fn hot_key(request: &Request, asker: &Asker) -> String {
    let encoding = if wants_gzip(request) { "\ngzip\n" } else { "\n\n" };
    [asker.server_url, "\n", asker.path, "?", request.query(), encoding, request.header("Accept").unwrap_or_default()]
        .concat()
}
