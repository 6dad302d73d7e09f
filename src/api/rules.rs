//! Allow and deny rules, the state of policy, and its explanations.

use super::Access::{Read, Write};
use super::{Call, Route, ok, reply};
use crate::ecosystems;
use crate::http::Reply;
use crate::json::json;
use crate::ops::explain::{self, Reach};
use crate::ops::readiness;
use crate::policy::{Action, Rule, RuleFields};
use crate::problem::{Problem, Result};
use serde::Deserialize;
use serde_json::Map;

pub const ROUTES: &[Route] = &[
    Route::get("admin/rules", Read, list),
    Route::post("admin/rules", Write, create),
    Route::post("admin/rules/test", Read, test),
    Route::put("admin/rules/{id}", Write, update),
    Route::delete("admin/rules/{id}", Write, delete),
    Route::get("admin/policy/status", Read, status),
    Route::get("admin/policy/explain", Read, why),
];

/// A misspelt `version` must not widen a rule to every version.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Draft {
    ecosystem: Option<String>,
    #[serde(alias = "package")]
    package_name: Option<String>,
    version: Option<String>,
    action: Option<Action>,
    reason: Option<String>,
}

impl Draft {
    /// A field that is left out stays as it is in `old`.
    fn over(self, old: Option<&RuleFields>) -> Result<RuleFields> {
        let missing = |field| Problem::bad_request(format_args!("the body is wrong: missing field `{field}`"));
        let kept = |field: fn(&RuleFields) -> &String| old.map(field).cloned();
        Ok(RuleFields {
            ecosystem: self.ecosystem.or(kept(|old| &old.ecosystem)).ok_or_else(|| missing("ecosystem"))?,
            package_name: self.package_name.or(kept(|old| &old.package_name)).ok_or_else(|| missing("package_name"))?,
            version: self.version.or(kept(|old| &old.version)).unwrap_or_default(),
            action: self.action.or(old.map(|old| old.action)).ok_or_else(|| missing("action"))?,
            reason: self.reason.or(kept(|old| &old.reason)).unwrap_or_default(),
        })
    }
}

fn list(call: &mut Call) -> Result<Reply> {
    let book = call.app.policy.book();
    ok(json!({ "items": book.rules().collect::<Vec<_>>(), "total": book.rules().count() }))
}

fn create(call: &mut Call) -> Result<Reply> {
    let fields = call.json::<Draft>()?.over(None)?;
    reply(201, call.app.policy.add_rule(&fields, &call.caller.name)?)
}

fn update(call: &mut Call) -> Result<Reply> {
    let (id, draft): (_, Draft) = (call.id()?, call.json()?);
    let fields = draft.over(Some(&call.app.policy.rule(id)?.fields))?;
    let rule = call.app.policy.replace_rule(id, &fields)?;
    note(call, &rule);
    ok(rule)
}

fn delete(call: &mut Call) -> Result<Reply> {
    let rule = call.app.policy.remove_rule(call.id()?)?;
    note(call, &rule);
    ok(json!({ "message": format!("deleted rule {}", rule.id) }))
}

fn note(call: &mut Call, Rule { fields, .. }: &Rule) {
    let record = &mut call.record;
    (record.ecosystem, record.package, record.version) =
        (fields.ecosystem.clone(), fields.package_name.clone(), fields.version.clone());
    record.reason = format!("action: {}, reason: {}", fields.action.name(), fields.reason);
}

fn test(call: &mut Call) -> Result<Reply> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Question {
        ecosystem: String,
        #[serde(alias = "package_name")]
        package: String,
        #[serde(default)]
        version: String,
    }
    let question: Question = call.json()?;
    let rules = call.app.policy.book().rules_for(ecosystems::named(&question.ecosystem)?, &question.package);
    let matching: Vec<_> = rules.iter().filter(|matcher| matcher.range.contains(question.version.trim())).collect();
    let winner = matching.first().map(|matcher| &matcher.rule);
    let precedence = match matching[..] {
        [] => "no rule matches, so it is allowed",
        [_] => "it is the only rule that matches",
        [first, second, ..] if first.specificity() != second.specificity() => "it is the most specific",
        [first, ..] if first.denies() => "a deny wins a tie",
        _ => "it is the oldest of equal rules",
    };
    let candidates = rules.iter().map(|matcher| {
        let [ecosystem, package, version] = matcher.levels();
        json!({
            "rule": matcher.rule,
            "specificity": matcher.specificity(),
            "match_levels": { "ecosystem": ecosystem, "package": package, "version": version },
            "matched": matcher.range.contains(question.version.trim()),
            "selected": winner.is_some_and(|rule| rule.id == matcher.rule.id),
        })
    });
    let reason = winner.map_or("", |rule| &rule.fields.reason);
    ok(json!({
        "allowed": winner.is_none_or(|rule| rule.fields.action == Action::Allow),
        "matched_rule": winner,
        "winning_rule": winner,
        "winner": winner,
        "reason": reason,
        "winner_reason": reason,
        "precedence_reason": precedence,
        "candidates": candidates.collect::<Vec<_>>(),
    }))
}

fn status(call: &mut Call) -> Result<Reply> {
    let (book, mut status) = (call.app.policy.book(), readiness::policy(call.app));
    let minimum = |name: &str| Some((name.to_owned(), book.settings.age_rule(name)?.minimum.into()));
    status["adopted"] = book.is_adopted.into();
    status["rules"] = book.rules().count().into();
    status["min_release_age_seconds"] =
        ecosystems::names().into_iter().filter_map(minimum).collect::<Map<_, _>>().into();
    status["settings"] = json!(book.settings.given);
    ok(status)
}

fn why(call: &mut Call) -> Result<Reply> {
    let required = |name| call.query(name).ok_or(Problem::bad_request(format_args!("`{name}` is required")));
    let reach = if call.query_as("stored")? == Some(true) { Reach::Stored } else { Reach::Upstream };
    ok(explain::explain(call.app, required("ecosystem")?, required("package")?, call.query("version"), reach)?)
}
