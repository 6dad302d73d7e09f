//! Reads JSON bodies, with errors that name the field and never repeat its value.

use crate::problem::{Problem, Result};
use crate::text::without_bom;
use serde::de::DeserializeOwned;
use serde_json::Value;

const MAX_DEPTH: usize = 32;

/// An empty body reads as `{}`. Returns the body both typed and plain.
pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<(T, Value)> {
    let (body, plain) = well_formed(body)?;
    // From the bytes again, because `plain` has lost repeated fields.
    Ok((serde_json::from_slice(body).map_err(|error| mismatch(body, &error))?, plain))
}

#[inline(never)]
fn well_formed(body: &[u8]) -> Result<(&[u8], Value)> {
    let body = without_bom(body);
    let body = if body.trim_ascii().is_empty() { b"{}" } else { body };
    let too_deep = || Problem::bad_request(format_args!("the body nests more than {MAX_DEPTH} levels deep"));
    let plain: Value = serde_json::from_slice(body).map_err(|error| match error.to_string() {
        message if message.starts_with("recursion limit") => too_deep(),
        message => Problem::bad_request(format_args!("the body is not JSON: {message}")),
    })?;
    if depth(&plain) > MAX_DEPTH {
        return Err(too_deep());
    }
    Ok((body, plain))
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn mismatch(body: &[u8], error: &serde_json::Error) -> Problem {
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    let is_about_a_value = message.starts_with("invalid ") || message.starts_with("unknown variant");
    let Some((_, expected)) = message.rsplit_once(", expected ").filter(|_| is_about_a_value) else {
        return Problem::bad_request(format_args!("the body is wrong: {message}"));
    };
    let expected = match expected {
        "i64" | "u64" | "u32" | "u16" | "usize" => "a whole number",
        "f64" => "a number",
        _ if expected.starts_with("struct ") => "an object",
        _ => expected,
    };
    let lines_before = body.split_inclusive(|byte| *byte == b'\n').take(error.line().saturating_sub(1));
    let read = lines_before.map(<[u8]>::len).sum::<usize>() + error.column();
    let read = String::from_utf8_lossy(&body[..read.min(body.len())]);
    let field = read.rsplit_once("\":").and_then(|(before, _)| before.rsplit('"').next());
    let subject = field.map_or("the body".into(), |field| format!("`{field}`"));
    Problem::bad_request(format_args!("{subject} must be {expected}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::accounts::NewUser;

    #[test]
    fn a_fault_is_named_without_its_value() {
        for (body, message) in [
            ("{\"username\":\"a\",\n\"password\": 271828}", "`password` must be a string"),
            (r#"{"role":"root"}"#, "`role` must be `admin` or `readonly`"),
            (r#"{"username":"a","username":"b"}"#, "the body is wrong: duplicate field `username`"),
            ("", "the body is wrong: missing field `username`"),
            ("7", "the body must be an object"),
            (&"[".repeat(9999), "the body nests more than 32 levels deep"),
            (&("[".repeat(33) + &"]".repeat(33)), "the body nests more than 32 levels deep"),
        ] {
            assert_eq!(parse::<NewUser>(body.as_bytes()).err().unwrap().message, message);
        }
    }

    #[test]
    fn any_text_is_read_or_refused() {
        crate::fuzz::text_mutations(
            &["\u{feff}{\"username\":\"é\",\r\n\"password\":\"b\",\"role\":[1]}"],
            500,
            |text| {
                assert!(parse::<NewUser>(text.as_bytes()).err().is_none_or(|problem| problem.status == 400));
            },
        );
    }
}
