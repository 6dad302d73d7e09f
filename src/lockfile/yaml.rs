//! The plain YAML that lockfiles use, read into JSON values whose scalars are all strings.

use saphyr_parser::{Event, Parser};
use serde_json::Value;

use super::Fault;

const MAX_DEPTH: usize = 32;

/// Every document of the stream.
pub fn documents(text: &str) -> Result<Vec<Value>, Fault> {
    // The items of each collection that is still open; a mapping's keys and values alternate.
    let mut open: Vec<Vec<Value>> = Vec::new();
    let mut items = Vec::new();
    // As Helm's adapter reads, so that the binary holds one copy of the parser.
    for event in Parser::new_from_iter(&mut text.chars() as &mut dyn Iterator<Item = char>) {
        let (event, span) = event.map_err(|error| Fault::new(error.info()).on_line(error.marker().line()))?;
        let refusal = |cause: &str| Fault::new(cause).on_line(span.start.line());
        match event {
            Event::Scalar(text, ..) => items.push(Value::String(text.into_owned())),
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == MAX_DEPTH => {
                return Err(refusal(&format!("nested more than {MAX_DEPTH} levels deep")));
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => open.push(std::mem::take(&mut items)),
            Event::SequenceEnd | Event::MappingEnd => {
                let inner = std::mem::replace(&mut items, open.pop().unwrap_or_default());
                items.push(if event == Event::MappingEnd { mapping(inner) } else { Value::Array(inner) });
            }
            Event::Alias(_) => return Err(refusal("package managers write no YAML aliases; regenerate the file")),
            _ => {}
        }
    }
    Ok(items)
}

fn mapping(items: Vec<Value>) -> Value {
    let mut items = items.into_iter();
    let pairs = std::iter::from_fn(|| items.next().zip(items.next()));
    Value::Object(pairs.filter_map(|(key, value)| Some((key.as_str()?.to_owned(), value))).collect())
}

/// The pairs of a mapping; any other value has none.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
