//! Sends alerts, with a cooldown for each subject and retries for a receiver that is down.

use super::message::{self, Alert};
use super::{Webhook, Webhooks};
use crate::clock::{self, MINUTE, Time};
use crate::database::Sql;
use crate::http::Headers;
use crate::problem::{IfFound, Result};
use crate::sync::{Lock, Pool};
use crate::upstream::{Call, Target, Upstream};
use std::collections::{HashMap, VecDeque};
use std::io::Read;
use std::sync::Arc;

/// The waits after each failed attempt. After the last, a message is given up.
const RETRY_WAITS: [i64; 5] = [5, 30, 2 * MINUTE, 10 * MINUTE, 30 * MINUTE];
const MAX_WAITING: usize = 256;
const MAX_COOLDOWNS: usize = 10_000;
/// A receiver that hangs holds one of these, and the others go on.
const SENDERS: usize = 8;
const MAX_REPLY: u64 = 16 * 1024;

pub(super) struct Outbox {
    waiting: Lock<VecDeque<Letter>>,
    /// When each cooldown ends, by webhook, kind and subject.
    cooldowns: Lock<HashMap<(i64, &'static str, String), Time>>,
    senders: Arc<Pool>,
}

struct Letter {
    webhook: i64,
    body: String,
    failures: usize,
    due_at: Time,
}

struct Failure {
    cause: String,
    may_pass: bool,
}

impl Outbox {
    pub fn new() -> Self {
        Self { waiting: Lock::default(), cooldowns: Lock::default(), senders: Pool::new("webhook", SENDERS) }
    }

    fn add(&self, letter: Letter) {
        let mut waiting = self.waiting.lock();
        waiting.push_back(letter);
        if waiting.len() > MAX_WAITING {
            waiting.pop_front();
            log::warn!("over {MAX_WAITING} webhook messages are waiting, so the oldest is dropped");
        }
    }

    fn post(&self, webhook: &Webhook, alerts: &[Alert]) {
        if let [first, others @ ..] = alerts {
            let body = message::body(&webhook.platform, first, others).to_string();
            self.add(Letter { webhook: webhook.id, body, failures: 0, due_at: Time::MIN });
        }
    }

    /// Starts a cooldown, unless one is running.
    fn is_news(&self, webhook: &Webhook, alert: &Alert, now: Time) -> bool {
        let (mut cooldowns, key) = (self.cooldowns.lock(), (webhook.id, alert.kind.name, alert.subject.clone()));
        let is_news = cooldowns.get(&key).is_none_or(|end| *end <= now);
        if is_news && cooldowns.len() < MAX_COOLDOWNS {
            cooldowns.insert(key, now + i64::from(webhook.cooldown_minutes) * MINUTE);
        }
        is_news
    }
}

impl Webhooks {
    /// Queues one message of each kind for each webhook that wants it.
    pub fn announce(&self, alerts: &[Alert]) -> Result<()> {
        if alerts.is_empty() {
            return Ok(());
        }
        let now = clock::now();
        self.outbox.cooldowns.lock().retain(|_, end| *end > now);
        for webhook in self.all()? {
            for kind in message::kinds().filter(|kind| webhook.wants(kind)) {
                let news =
                    alerts.iter().filter(|alert| alert.kind == kind && self.outbox.is_news(&webhook, alert, now));
                self.outbox.post(&webhook, &news.cloned().collect::<Vec<_>>());
            }
        }
        Ok(())
    }

    /// Sends a test message, whatever the webhook's events and cooldown, and even if it is disabled.
    pub fn test(self: &Arc<Self>, id: i64) -> Result<()> {
        let webhook = self.get(id)?;
        let message = format!("The webhook {:?} works.", webhook.name);
        self.outbox
            .post(&webhook, &[Alert { kind: message::TEST, subject: String::new(), message, time: clock::now() }]);
        self.send_due();
        Ok(())
    }

    /// Starts the messages whose time has come, and waits for none of them.
    pub fn send_due(self: &Arc<Self>) {
        let (now, mut waiting) = (clock::now(), self.outbox.waiting.lock());
        for letter in std::mem::take(&mut *waiting) {
            let webhooks = self.clone();
            let send = move |letter| {
                webhooks.deliver(letter).unwrap_or_else(|problem| log::error!("cannot send a webhook: {problem}"))
            };
            let kept = if letter.due_at <= now { self.outbox.senders.run(letter, send).err() } else { Some(letter) };
            waiting.extend(kept);
        }
    }

    fn deliver(&self, letter: Letter) -> Result<()> {
        // It may have been deleted, disabled or given a new URL since the last attempt.
        let webhook = self.get(letter.webhook).if_found()?.filter(|webhook| webhook.enabled || letter.failures == 0);
        let Some(webhook) = webhook else { return Ok(()) };
        let failure = send(&webhook, &letter.body).err();
        if let Some(Failure { cause, may_pass }) = &failure {
            let wait = RETRY_WAITS.get(letter.failures).filter(|_| *may_pass);
            let next = wait.map_or("giving up".into(), |wait| format!("trying again in {}", clock::span(*wait)));
            log::warn!("webhook {:?} failed: {cause}; {next}", webhook.name);
            if let Some(wait) = wait {
                self.outbox.add(Letter { failures: letter.failures + 1, due_at: clock::now() + wait, ..letter });
            }
        }
        let note =
            "UPDATE webhooks SET last_error = ?1, last_sent_at = iif(?1 IS NULL, ?2, last_sent_at) WHERE id = ?3";
        self.database
            .write(|sql| sql.run(note, (failure.map(|failure| failure.cause), clock::now(), webhook.id)).map(drop))
    }
}

/// No cause repeats the URL or the receiver's reply, which may echo it.
fn send(webhook: &Webhook, body: &str) -> Result<(), Failure> {
    let receiver = webhook.receiver().map_err(|problem| Failure { cause: problem.to_string(), may_pass: false })?;
    let (target, receiver) = (Target::Url(receiver.url.to_string()), Upstream::new(receiver, ""));
    let headers = Headers::default().with("Content-Type", "application/json");
    let response = receiver.call(Call { method: "POST", target: &target, headers: &headers, body: body.as_bytes() });
    let response = response
        .map_err(|problem| Failure { cause: receiver.health().error.unwrap_or(problem.to_string()), may_pass: true })?;
    let (status, mut reply) = (response.status, Vec::new());
    if !(200..300).contains(&status) {
        return Err(Failure { cause: format!("it answered {status}"), may_pass: status >= 500 || status == 408 });
    }
    // The status has said that the message arrived, so a cut reply is no reason to send it again.
    let _ = response.body.take(MAX_REPLY).read_to_end(&mut reply);
    // These numbers also stand for rate limits, which pass.
    let refused = |number| Failure { cause: format!("it refused the message with error {number}"), may_pass: true };
    message::refusal(&webhook.platform, &reply).map(refused).map_or(Ok(()), Err)
}
