//! What a webhook is told, in the form that its platform reads.

use crate::clock::{self, Time};
use crate::json::json;
use crate::text::printable;
use serde_json::Value;

/// Below the shortest limit among the platforms, WeCom's 2,048 bytes.
const MAX_TEXT_BYTES: usize = 1500;

#[derive(Clone)]
pub struct Alert {
    pub kind: &'static Kind,
    /// What it is about. Each subject has its own cooldown.
    pub subject: String,
    pub message: String,
    pub time: Time,
}

#[derive(PartialEq)]
pub struct Kind {
    pub name: &'static str,
    severity: &'static str,
    title: &'static str,
}

pub const TEST: &Kind = &Kind { name: "test", severity: "info", title: "Test message" };
pub const UPSTREAM_DOWN: &Kind = &Kind { name: "upstream_down", severity: "critical", title: "Upstream down" };
pub const DISK_HIGH: &Kind = &Kind { name: "disk_high", severity: "warning", title: "Disk nearly full" };

/// The audit actions that are announced, under their own names.
pub const AUDITED: &[&Kind] = &[
    &Kind { name: "malware_blocked", severity: "critical", title: "Malware blocked" },
    &Kind { name: "malware_warned", severity: "critical", title: "Malware served in warn mode" },
    &Kind { name: "malware_exposed", severity: "critical", title: "A fetched release turned out to be malware" },
    &Kind { name: "tamper_detected", severity: "critical", title: "A published file has changed" },
    &Kind { name: "quarantine_blocked", severity: "warning", title: "A young release was refused" },
    &Kind { name: "quarantine_warned", severity: "info", title: "A young release was served in warn mode" },
    &Kind { name: "reserved_blocked", severity: "warning", title: "A reserved name was asked of another upstream" },
    &Kind { name: "rule_blocked", severity: "warning", title: "A rule refused a package" },
];

pub fn kinds() -> impl Iterator<Item = &'static Kind> {
    [UPSTREAM_DOWN, DISK_HIGH].into_iter().chain(AUDITED.iter().copied()).chain([TEST])
}

/// Alerts of one kind, sent as one message so that a burst cannot flood a channel.
pub fn body(platform: &str, first: &Alert, others: &[Alert]) -> Value {
    let Kind { name, severity, title } = first.kind;
    let subjects: Vec<_> = others.iter().map(|alert| alert.subject.as_str()).collect();
    let detail = (!others.is_empty()).then(|| format!("And {} more: {}", others.len(), subjects.join(", ")));
    let more = detail.as_ref().map(|detail| format!("\n{}", printable(detail))).unwrap_or_default();
    let text = format!("[Depsilo] {title}\n{}{more}", printable(&first.message));
    // On every platform `<` opens a mention or a link, and package names come from outside.
    let clipped = |text: String| text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned();
    let plain = || clipped(text.replace('<', "< "));
    match platform {
        "slack" => json!({ "text": clipped(text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")) }),
        "dingtalk" | "wecom" => json!({ "msgtype": "text", "text": { "content": plain() } }),
        "feishu" => json!({ "msg_type": "text", "content": { "text": plain() } }),
        _ => {
            let mut body = json!({
                "type": name,
                "severity": severity,
                "title": title,
                "message": first.message,
                "timestamp": clock::rfc3339(first.time),
            });
            if let Some(detail) = detail {
                body["detail"] = detail.into();
            }
            body
        }
    }
}

/// The error number in a reply of status 200, which is how these platforms refuse a message.
pub fn refusal(platform: &str, reply: &[u8]) -> Option<i64> {
    let field = match platform {
        "dingtalk" | "wecom" => "errcode",
        "feishu" => "code",
        _ => return None,
    };
    serde_json::from_slice::<Value>(reply).ok()?[field].as_i64().filter(|number| *number != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_mentions_nobody_and_fits() {
        let message = format!("<!channel> <at user_id=\"all\">\n<@all> {}", "é".repeat(3000));
        let alert = Alert { kind: TEST, subject: String::new(), message, time: 0 };
        for (platform, place) in [("slack", "/text"), ("wecom", "/text/content"), ("feishu", "/content/text")] {
            let body = body(platform, &alert, &[]);
            let text = body.pointer(place).and_then(Value::as_str).unwrap();
            assert!(["<!", "<at", "<@"].iter().all(|mention| !text.contains(mention)), "{text}");
            assert!(text.len() <= MAX_TEXT_BYTES && text.lines().count() == 2, "{text}");
        }
    }
}
