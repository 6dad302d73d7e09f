//! `[supply_chain]`: the part of policy that is settings. Rules, approvals and overrides live in the database.

use super::{Secret, Span};
use crate::clock::{self, HOUR, Time};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct SupplyChain {
    pub min_release_age_enabled: bool,
    /// For the minimum age and the freeze date.
    pub mode: Mode,
    /// Whether a release is refused when its publish time cannot be fetched.
    pub fail_closed: bool,
    pub undated: Undated,
    /// Exempt from the minimum age and the freeze date: `ECOSYSTEM:NAME`, with an optional range.
    pub allow: Vec<String>,
    /// By ecosystem, or `default`.
    pub min_release_age: BTreeMap<String, Span>,
    /// Nothing published after this is offered.
    pub freeze_date: Option<Moment>,
    pub reserved: Vec<Reserved>,
    pub blocklist: Blocklist,
    pub tamper_detection: TamperDetection,
}

impl Default for SupplyChain {
    fn default() -> Self {
        Self {
            min_release_age_enabled: false,
            mode: Mode::Block,
            fail_closed: true,
            undated: Undated::FirstSeen,
            allow: Vec::new(),
            min_release_age: [("default".into(), Span(72 * HOUR))].into(),
            freeze_date: None,
            reserved: Vec::new(),
            blocklist: Blocklist::default(),
            tamper_detection: TamperDetection::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Block,
    /// Record, and serve.
    Warn,
}

/// What to make of a release whose upstream gives no publish time.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Undated {
    FirstSeen,
    Allow,
    Refuse,
}

/// Names that may come from one upstream only.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Reserved {
    pub ecosystem: String,
    pub names: Vec<String>,
    pub upstream: String,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Blocklist {
    pub enabled: bool,
    pub mode: Mode,
    /// 0 syncs only when asked.
    pub sync_interval: Span,
    /// It may hold credentials.
    pub mirror_url: Option<Secret>,
    pub proxy: Option<Secret>,
    /// The feed's folder for an ecosystem, where the mirror has no `ecosystems.txt`.
    pub folders: BTreeMap<String, String>,
}

impl Default for Blocklist {
    fn default() -> Self {
        let (sync_interval, folders) = (Span(6 * HOUR), BTreeMap::new());
        Self { enabled: true, mode: Mode::Block, sync_interval, mirror_url: None, proxy: None, folders }
    }
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct TamperDetection {
    pub enabled: bool,
    pub mode: Mode,
}

impl Default for TamperDetection {
    fn default() -> Self {
        Self { enabled: true, mode: Mode::Block }
    }
}

/// A time, written as RFC 3339 or as a date.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Moment(pub Time);

impl TryFrom<String> for Moment {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        clock::parse_time(text.trim()).map(Self).ok_or("must be a date such as \"2026-03-01\", or an RFC 3339 time")
    }
}

impl From<Moment> for String {
    fn from(moment: Moment) -> Self {
        clock::rfc3339(moment.0)
    }
}
