//! Allow and deny rules. The most specific wins, by ecosystem, then name, then version; a deny wins a tie.

use super::names::Pattern;
use crate::config::Moment;
use crate::ecosystems::{self, Ecosystem};
use crate::problem::{Context, Problem, Result};
use crate::text::one_line;
use crate::version::{Order, Range};
use serde::{Deserialize, Serialize};

pub const MAX_REASON: usize = 512;
const ANY: &str = "*";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Allow,
    Deny,
}

impl Action {
    pub fn name(self) -> &'static str {
        if self == Self::Allow { "allow" } else { "deny" }
    }
}

/// What a rule's author writes.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RuleFields {
    pub ecosystem: String,
    pub package_name: String,
    pub version: String,
    pub action: Action,
    pub reason: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Rule {
    pub id: i64,
    #[serde(flatten)]
    pub fields: RuleFields,
    pub created_by: String,
    pub created_at: Moment,
    pub updated_at: Moment,
}

impl RuleFields {
    /// As it is stored, if it is a rule at all.
    pub(super) fn checked(&self) -> Result<Self> {
        let (ecosystem, ..) = self.parse()?;
        if self.reason.chars().count() > MAX_REASON {
            return Err(Problem::bad_request(format_args!("`reason` has at most {MAX_REASON} characters")));
        }
        Ok(Self {
            ecosystem: ecosystem.map_or(ANY, |ecosystem| ecosystem.about().name).into(),
            package_name: self.package_name.trim().into(),
            version: Some(self.version.trim()).filter(|version| !version.is_empty()).unwrap_or(ANY).into(),
            action: self.action,
            reason: one_line(&self.reason),
        })
    }

    fn parse(&self) -> Result<(Option<Ecosystem>, Pattern, Range)> {
        let ecosystem = (self.ecosystem.trim() != ANY).then(|| ecosystems::named(&self.ecosystem)).transpose()?;
        let pattern = Pattern::parse(&self.package_name).map_err(Problem::bad_request).context("`package_name`")?;
        let range = match ecosystem {
            None if !matches!(self.version.trim(), "" | ANY) => {
                Err("each ecosystem has its own order, so a rule for all of them takes only *".into())
            }
            _ => Range::parse(&self.version, ecosystem.map_or(Order::Opaque, |ecosystem| ecosystem.about().order)),
        };
        let pattern = ecosystem.map(|ecosystem| pattern.folded(ecosystem)).unwrap_or(pattern);
        Ok((ecosystem, pattern, range.map_err(Problem::bad_request).context("`version`")?))
    }
}

/// A rule, ready to be matched.
#[derive(Debug)]
pub struct Matcher {
    pub rule: Rule,
    /// Folded, unless the rule is for every ecosystem.
    pattern: Pattern,
    pub range: Range,
}

impl Matcher {
    pub fn new(rule: Rule) -> Result<Self> {
        let (_, pattern, range) = rule.fields.parse().context(format_args!("rule {}", rule.id))?;
        Ok(Self { rule, pattern, range })
    }

    pub fn is_for(&self, ecosystem: &str) -> bool {
        self.rule.fields.ecosystem == ecosystem || self.rule.fields.ecosystem == ANY
    }

    /// `name` is folded.
    pub fn names(&self, ecosystem: Ecosystem, name: &str) -> bool {
        match self.rule.fields.ecosystem.as_str() {
            ANY => self.pattern.folded(ecosystem).matches(name),
            own => self.pattern.matches(name) && own == ecosystem.about().name,
        }
    }

    pub fn denies(&self) -> bool {
        self.rule.fields.action == Action::Deny
    }

    pub fn is_for_every_version(&self) -> bool {
        self.range.specificity() == 0
    }

    /// By ecosystem, name and version.
    pub fn specificity(&self) -> [usize; 3] {
        [usize::from(self.rule.fields.ecosystem != ANY), self.pattern.specificity(), self.range.specificity().into()]
    }

    /// `specificity` in words.
    pub fn levels(&self) -> [&'static str; 3] {
        let [ecosystem, name, version] = self.specificity();
        let name = if self.pattern.is_exact() { "exact" } else { ["any", "prefix"][name.min(1)] };
        [["any", "exact"][ecosystem], name, ["any", "range", "exact"][version]]
    }
}
