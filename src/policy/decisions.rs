//! Keeps what people decided: rules, approvals and overrides. Each change is in force before its call returns.

use super::names::{Pattern, fold};
use super::rules::{MAX_REASON, Matcher};
use super::{Action, Book, Policy, Rule, RuleFields, Settings};
use crate::clock::{self, DAY, NEVER, Time};
use crate::config::{Blocklist, Moment, SupplyChain};
use crate::database::Sql;
use crate::ecosystems::Ecosystem;
use crate::json::from_text;
use crate::problem::{Context, Problem, Result};
use crate::text::one_line;
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const MAX_RULES: usize = 20_000;
const MIN_REASON: usize = 3;
const OVERRIDE_LIFE: i64 = DAY;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ExceptionKind {
    /// Lets one version past the minimum age and the freeze date.
    Approval,
    /// Lets known malware through for a day.
    Override,
}

impl ExceptionKind {
    pub fn name(self) -> &'static str {
        if self == Self::Approval { "approval" } else { "override" }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Exception {
    pub id: i64,
    pub kind: ExceptionKind,
    pub ecosystem: String,
    /// Folded.
    pub package: String,
    /// Empty for every version.
    pub version: String,
    pub reason: String,
    pub created_by: String,
    pub created_at: Moment,
    pub expires_at: Option<Moment>,
}

impl Exception {
    pub fn new(
        kind: ExceptionKind,
        (ecosystem, package, version): (Ecosystem, &str, &str),
        reason: &str,
        author: &str,
    ) -> Result<Self> {
        if !Pattern::parse(package).map_err(Problem::bad_request).context("`package`")?.is_exact() {
            return Err(Problem::bad_request("`package` must be one package's name"));
        }
        let version = Some(version.trim()).filter(|version| *version != "*").unwrap_or_default();
        let is_label = Pattern::parse(version).is_ok_and(|label| label.is_exact());
        let is_one_version = is_label && !version.starts_with(['<', '>', '=', '^', '~']);
        if !(is_one_version || (version.is_empty() && kind == ExceptionKind::Override)) {
            return Err(Problem::bad_request("`version` must be one exact version"));
        }
        let now = clock::now();
        Ok(Self {
            id: 0,
            kind,
            ecosystem: ecosystem.about().name.into(),
            package: fold(ecosystem, package),
            version: version.into(),
            reason: Self::checked_reason(reason)?,
            created_by: author.into(),
            created_at: Moment(now),
            expires_at: (kind == ExceptionKind::Override).then_some(Moment(now + OVERRIDE_LIFE)),
        })
    }

    /// Nobody goes past policy without saying why.
    pub fn checked_reason(reason: &str) -> Result<String> {
        let reason = Some(one_line(reason)).filter(|line| (MIN_REASON..=MAX_REASON).contains(&line.chars().count()));
        reason.ok_or(Problem::bad_request(format_args!("`reason` must have {MIN_REASON} to {MAX_REASON} characters")))
    }

    pub fn end(&self) -> Time {
        self.expires_at.map_or(NEVER, |moment| moment.0)
    }
}

/// A server's whole policy but for the malware list, which `osv::List` exports and merges. It holds no secret.
#[derive(Clone, Deserialize, Serialize)]
pub struct Snapshot {
    pub settings: SupplyChain,
    pub rules: Vec<Rule>,
    pub exceptions: Vec<Exception>,
}

impl Policy {
    pub fn add_rule(&self, fields: &RuleFields, author: &str) -> Result<Rule> {
        if self.book().matchers.len() >= MAX_RULES {
            return Err(Problem::conflict(format_args!("there are {MAX_RULES} rules already; use prefixes")));
        }
        let now = Moment(clock::now());
        let rule =
            Rule { id: 0, fields: fields.checked()?, created_by: author.into(), created_at: now, updated_at: now };
        Ok(Rule { id: self.decide(|sql| put_rule(sql, &rule))?, ..rule })
    }

    pub fn rule(&self, id: i64) -> Result<Rule> {
        let rule = self.book().rules().find(|rule| rule.id == id).cloned();
        rule.ok_or_else(|| Problem::not_found(format_args!("there is no rule {id}")))
    }

    pub fn replace_rule(&self, id: i64, fields: &RuleFields) -> Result<Rule> {
        let (fields, updated_at) = (fields.checked()?, Moment(clock::now()));
        self.decide(|sql| {
            let rule = Rule { fields, updated_at, ..self.rule(id)? };
            put_rule(sql, &rule).map(|_| rule)
        })
    }

    pub fn remove_rule(&self, id: i64) -> Result<Rule> {
        self.decide(|sql| sql.run("DELETE FROM rules WHERE id = ?", [id]).and_then(|_| self.rule(id)))
    }

    /// Replaces an earlier one for the same release.
    pub fn grant(&self, exception: Exception) -> Result<Exception> {
        let id = self.decide(|sql| {
            sql.run("DELETE FROM exceptions WHERE expires_at <= ?", [clock::now()])?;
            put_exception(sql, &exception)
        })?;
        Ok(Exception { id, ..exception })
    }

    pub fn revoke(&self, kind: ExceptionKind, id: i64) -> Result<Exception> {
        self.decide(|sql| {
            let removed = "DELETE FROM exceptions WHERE id = ? AND kind = ? RETURNING *";
            let removed = sql.row(removed, (id, kind.name()), read_exception)?;
            removed.ok_or_else(|| Problem::not_found(format_args!("there is no {} {id}", kind.name())))
        })
    }

    /// Equal policies serialise to equal text.
    pub fn snapshot(&self) -> Snapshot {
        let book = self.book();
        let mut settings = book.settings.given.clone();
        settings.blocklist = fed_like(&settings.blocklist, &Blocklist::default());
        Snapshot { settings, rules: book.rules().cloned().collect(), exceptions: book.exceptions.clone() }
    }

    /// Replaces this server's policy with another's, all or nothing, until `stop_adopting`.
    pub fn adopt(&self, snapshot: &Snapshot) -> Result<()> {
        let settings = serde_json::to_string(&snapshot.settings).map_err(Problem::internal)?;
        self.change(|sql| {
            sql.execute_batch("DELETE FROM rules; DELETE FROM exceptions; DELETE FROM adopted_settings")?;
            sql.run("INSERT INTO adopted_settings VALUES (?)", [&settings])?;
            snapshot.rules.iter().try_for_each(|rule| put_rule(sql, rule).map(drop))?;
            snapshot.exceptions.iter().try_for_each(|exception| put_exception(sql, exception).map(drop))
        })
    }

    /// Goes back to this server's own settings. The copied rules stay, and can be changed again.
    pub fn stop_adopting(&self) -> Result<()> {
        self.change(|sql| sql.run("DELETE FROM adopted_settings", []).map(drop))
    }

    fn decide<T>(&self, decision: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if self.book().is_adopted {
            return Err(Problem::new(409, "POLICY_ADOPTED", "this server copies its policy; change it on the primary"));
        }
        self.change(decision)
    }

    /// A change that does not load is not made.
    pub(super) fn change<T>(&self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let _turn = self.changing.lock();
        let (result, book) = self.database.write(|sql| Ok((change(sql)?, self.load(sql)?)))?;
        self.book.set(book);
        self.epoch.advance();
        Ok(result)
    }

    fn load(&self, sql: &Connection) -> Result<Book> {
        let config = self.config.get();
        let adopted = sql.value::<String>("SELECT json FROM adopted_settings", [])?;
        let settings = match &adopted {
            Some(json) => {
                let settings: SupplyChain = from_text(json).map_err(Problem::internal)?;
                let blocklist = fed_like(&settings.blocklist, &config.supply_chain.blocklist);
                Settings::new(SupplyChain { blocklist, ..settings })?
            }
            None => Settings::new(config.supply_chain.clone()).context(config.path.display())?,
        };
        let rules = sql.rows("SELECT * FROM rules ORDER BY id", [], read_rule)?;
        Ok(Book {
            settings: settings.into(),
            exceptions: sql.rows("SELECT * FROM exceptions ORDER BY id", [], read_exception)?,
            loaded_at: clock::now(),
            is_adopted: adopted.is_some(),
            matchers: rules.into_iter().map(|rule| Matcher::new(rule).map(Arc::new)).collect::<Result<_>>()?,
        })
    }
}

/// Whether to block is policy. Where the list comes from is each server's own affair.
fn fed_like(policy: &Blocklist, source: &Blocklist) -> Blocklist {
    Blocklist { enabled: policy.enabled, mode: policy.mode, ..source.clone() }
}

/// An id of 0 asks for a new one.
fn put_rule(sql: &Connection, rule: &Rule) -> Result<i64> {
    let RuleFields { ecosystem, package_name, version, action, reason } = &rule.fields;
    let (author, created, updated) = (&rule.created_by, rule.created_at.0, rule.updated_at.0);
    sql.run(
        "INSERT OR REPLACE INTO rules VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?)",
        params![rule.id, ecosystem, package_name, version, action.name(), reason, author, created, updated],
    )?;
    Ok(sql.last_insert_rowid())
}

fn read_rule(row: &Row) -> rusqlite::Result<Rule> {
    let (id, ecosystem, package_name, version, action, reason, created_by, created, updated) = row.try_into()?;
    let action = if Action::Allow.name() == &action as &String { Action::Allow } else { Action::Deny };
    let fields = RuleFields { ecosystem, package_name, version, action, reason };
    Ok(Rule { id, fields, created_by, created_at: Moment(created), updated_at: Moment(updated) })
}

fn put_exception(sql: &Connection, exception: &Exception) -> Result<i64> {
    let Exception { id, kind, ecosystem, package, version, reason, created_by, created_at, expires_at } = exception;
    let expires_at = expires_at.map(|moment| moment.0);
    sql.run(
        "INSERT OR REPLACE INTO exceptions VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?)",
        params![id, kind.name(), ecosystem, package, version, reason, created_by, created_at.0, expires_at],
    )?;
    Ok(sql.last_insert_rowid())
}

fn read_exception(row: &Row) -> rusqlite::Result<Exception> {
    let (id, kind, ecosystem, package, version, reason, created_by, created, expires) = row.try_into()?;
    let is_approval = ExceptionKind::Approval.name() == &kind as &String;
    let kind = if is_approval { ExceptionKind::Approval } else { ExceptionKind::Override };
    let (created_at, expires_at) = (Moment(created), Option::map(expires, Moment));
    Ok(Exception { id, kind, ecosystem, package, version, reason, created_by, created_at, expires_at })
}
