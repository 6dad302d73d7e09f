//! Webhooks: where alerts are sent. A chat platform's URL is all that it takes to post there, so URLs are secrets.

mod delivery;
mod message;

pub use message::{AUDITED, Alert, DISK_HIGH, Kind, UPSTREAM_DOWN};

use crate::clock::{self, Time, rfc3339};
use crate::config::{Events, Secret, UpstreamConfig, WebhookSettings};
use crate::database::{Database, Sql};
use crate::json::json;
use crate::problem::{Context, Problem, Result};
use crate::text::is_label;
use rusqlite::{Connection, Row, params};
use serde_json::Value;
use std::sync::Arc;

const PLATFORMS: [&str; 5] = ["generic", "slack", "dingtalk", "wecom", "feishu"];
const MAX_NAME: usize = 100;
/// The original Depsilo's config files may name it. Advisories raise no alert here.
const UNUSED_EVENT: &str = "vuln_critical";
const MASK: &str = "/***";

const MIGRATIONS: &[&str] = &["CREATE TABLE webhooks (
    id               INTEGER PRIMARY KEY AUTOINCREMENT,
    name             TEXT NOT NULL UNIQUE,
    platform         TEXT NOT NULL,
    url              TEXT NOT NULL,
    events           TEXT NOT NULL, -- `*`, or names separated by commas
    cooldown_minutes INTEGER NOT NULL,
    enabled          INTEGER NOT NULL,
    from_config      INTEGER NOT NULL,
    created_at       INTEGER NOT NULL,
    updated_at       INTEGER NOT NULL,
    last_sent_at     INTEGER,
    last_error       TEXT
)"];

pub struct Webhook {
    pub id: i64,
    pub name: String,
    platform: String,
    url: Secret,
    events: String,
    cooldown_minutes: u32,
    pub enabled: bool,
    from_config: bool,
    created_at: Time,
    updated_at: Time,
    last_sent_at: Option<Time>,
    last_error: Option<String>,
}

pub struct Webhooks {
    database: Arc<Database>,
    outbox: delivery::Outbox,
}

impl Webhooks {
    pub fn open(database: Arc<Database>) -> Result<Arc<Self>> {
        database.migrate("webhooks", MIGRATIONS)?;
        Ok(Arc::new(Self { database, outbox: delivery::Outbox::new() }))
    }

    /// Makes the config file's webhooks match the file, so that a URL changed or removed there takes effect.
    pub fn apply_config(&self, configured: &[WebhookSettings]) -> Result<()> {
        self.database.write(|sql| {
            let (known, mut kept) = (all(sql)?, Vec::new());
            for (settings, number) in configured.iter().zip(1..) {
                let mut apply = || {
                    let settings = settings.resolved().map_err(Problem::bad_request)?;
                    let new = Webhook { from_config: true, ..Webhook::blank() }.with(&settings)?;
                    let old = known.iter().find(|old| old.name == new.name && !kept.contains(&old.id));
                    save(sql, &Webhook { id: old.map_or(0, |old| old.id), ..new }).map(|saved| kept.push(saved.id))
                };
                apply().context(format_args!("[[webhooks]] number {number}"))?;
            }
            let mut gone = known.iter().filter(|old| old.from_config && !kept.contains(&old.id));
            gone.try_for_each(|old| sql.run("DELETE FROM webhooks WHERE id = ?", [old.id]).map(drop))
        })
    }

    pub fn all(&self) -> Result<Vec<Webhook>> {
        self.database.read(all)
    }

    pub fn get(&self, id: i64) -> Result<Webhook> {
        self.database.read(|sql| find(sql, id))
    }

    pub fn add(&self, settings: &WebhookSettings) -> Result<Webhook> {
        self.database.write(|sql| save(sql, &Webhook::blank().with(settings)?))
    }

    pub fn update(&self, id: i64, settings: &WebhookSettings) -> Result<Webhook> {
        self.database.write(|sql| save(sql, &find(sql, id)?.editable()?.with(settings)?))
    }

    pub fn remove(&self, id: i64) -> Result<Webhook> {
        self.database.write(|sql| {
            let webhook = find(sql, id)?.editable()?;
            sql.run("DELETE FROM webhooks WHERE id = ?", [id]).map(|_| webhook)
        })
    }
}

impl Webhook {
    /// `shows_secret` is for a caller who could change the URL anyway.
    pub fn to_json(&self, shows_secret: bool) -> Value {
        json!({
            "id": self.id,
            "name": self.name,
            "platform": self.platform,
            "url": if shows_secret { self.url.expose().into() } else { self.masked_url() },
            "events": self.events,
            "cooldown_minutes": self.cooldown_minutes,
            "enabled": self.enabled,
            "source": if self.from_config { "config" } else { "api" },
            "last_sent_at": self.last_sent_at.map(rfc3339),
            "last_error": self.last_error,
            "created_at": rfc3339(self.created_at),
            "updated_at": rfc3339(self.updated_at),
        })
    }

    fn blank() -> Self {
        Self {
            id: 0,
            name: String::new(),
            platform: PLATFORMS[0].into(),
            url: Secret::new(""),
            events: "*".into(),
            cooldown_minutes: 30,
            enabled: true,
            from_config: false,
            created_at: clock::now(),
            updated_at: clock::now(),
            last_sent_at: None,
            last_error: None,
        }
    }

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            name: row.get("name")?,
            platform: row.get("platform")?,
            url: Secret::new(row.get::<_, String>("url")?),
            events: row.get("events")?,
            cooldown_minutes: row.get("cooldown_minutes")?,
            enabled: row.get("enabled")?,
            from_config: row.get("from_config")?,
            created_at: row.get("created_at")?,
            updated_at: row.get("updated_at")?,
            last_sent_at: row.get("last_sent_at")?,
            last_error: row.get("last_error")?,
        })
    }

    fn with(self, settings: &WebhookSettings) -> Result<Self> {
        if settings.names_a_source() {
            return Err(Problem::bad_request("`url_env` and `url_file` work only in the config file"));
        }
        let platform = settings.platform.as_deref().unwrap_or(&self.platform).trim();
        // A form that was filled in from a listing sends the mask back.
        let url = settings.url.clone().filter(|url| url.expose() != self.masked_url());
        let new = Self {
            name: settings.name.as_deref().unwrap_or(&self.name).trim().into(),
            platform: PLATFORMS
                .iter()
                .find(|known| known.eq_ignore_ascii_case(platform))
                .unwrap_or(&PLATFORMS[0])
                .to_string(),
            url: url.unwrap_or(self.url),
            events: settings.events.as_ref().map_or(Ok(self.events), check_events)?,
            cooldown_minutes: settings.cooldown_minutes.unwrap_or(self.cooldown_minutes),
            enabled: settings.enabled.unwrap_or(self.enabled),
            ..self
        };
        if !is_label(&new.name, MAX_NAME) {
            return Err(Problem::bad_request(format_args!("`name` must be one line of 1 to {MAX_NAME} characters")));
        }
        new.receiver().context("`url`").map(|_| new)
    }

    fn editable(self) -> Result<Self> {
        if self.from_config {
            return Err(Problem::conflict(format_args!(
                "webhook {:?} is set in the config file; change it there",
                self.name
            )));
        }
        Ok(self)
    }

    fn receiver(&self) -> Result<UpstreamConfig> {
        UpstreamConfig::new("webhook", &self.name, self.url.expose()).map_err(Problem::bad_request)
    }

    fn masked_url(&self) -> String {
        self.receiver().map(|receiver| receiver.origin()).unwrap_or_default() + MASK
    }

    fn wants(&self, kind: &Kind) -> bool {
        self.enabled && self.events.split(',').any(|event| event == "*" || event == kind.name)
    }
}

/// A misspelt event would be an alert that never comes.
fn check_events(events: &Events) -> Result<String> {
    let text = match events {
        Events::Text(text) => text.to_ascii_lowercase(),
        Events::List(names) => names.join(",").to_ascii_lowercase(),
    };
    let chosen: Vec<_> = text.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    if chosen.contains(&UNUSED_EVENT) {
        log::warn!("the webhook event `{UNUSED_EVENT}` has no effect here");
    }
    let known: Vec<_> = message::kinds().map(|kind| kind.name).collect();
    match chosen.iter().find(|name| !["*", UNUSED_EVENT].contains(name) && !known.contains(name)) {
        Some(name) => {
            Err(Problem::bad_request(format_args!("{name:?} is not an event; use * or {}", known.join(", "))))
        }
        None => Ok(if chosen.is_empty() { "*".into() } else { chosen.join(",") }),
    }
}

fn all(sql: &Connection) -> Result<Vec<Webhook>> {
    sql.rows("SELECT * FROM webhooks ORDER BY id", [], Webhook::from_row)
}

fn find(sql: &Connection, id: i64) -> Result<Webhook> {
    let found = sql.row("SELECT * FROM webhooks WHERE id = ?", [id], Webhook::from_row)?;
    found.ok_or_else(|| Problem::not_found(format_args!("there is no webhook {id}")))
}

/// An id of 0 makes a new one.
fn save(sql: &Connection, webhook: &Webhook) -> Result<Webhook> {
    let Webhook { id, name, platform, url, events, cooldown_minutes, enabled, from_config, .. } = webhook;
    if sql.value::<i64>("SELECT id FROM webhooks WHERE name = ? AND id != ?", (name, id))?.is_some() {
        return Err(Problem::conflict(format_args!("a webhook has the name {name:?} already")));
    }
    let saved = sql.row(
        "INSERT INTO webhooks VALUES (nullif(?1, 0), ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?9, NULL, NULL)
         ON CONFLICT (id) DO UPDATE SET name = ?2, platform = ?3, url = ?4, events = ?5, cooldown_minutes = ?6,
             enabled = ?7, from_config = ?8, updated_at = ?9
         RETURNING *",
        params![id, name, platform, url.expose(), events, cooldown_minutes, enabled, from_config, clock::now()],
        Webhook::from_row,
    )?;
    Ok(saved.expect("the statement returns the row that it wrote"))
}
