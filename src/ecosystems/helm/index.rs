//! `index.yaml`, in YAML or JSON, read one chart at a time.

use crate::ecosystems::Document;
use crate::ecosystems::json::JsonStream;
use crate::json::from_text;
use crate::problem::{Problem, Result};
use saphyr_parser::{Event, Parser, ScalarStyle, ScanError};
use serde_json::{Map, Value};
use std::collections::HashMap;
use std::io::{BufRead, Read};

const MAX_DEPTH: usize = 32;
/// The memory for one chart's versions together with all anchors.
const MAX_WEIGHT: usize = 48 << 20;
const NODE_WEIGHT: usize = 96;
const MAX_LINE: u64 = 1 << 20;
/// Helm's only fields that are not text.
const FLAGS: [&str; 3] = ["deprecated", "removed", "enabled"];

/// Calls `visit` with each chart's name and versions, and returns the index's other fields.
pub fn walk(document: &Document, mut visit: impl FnMut(&str, Vec<Value>) -> Result<()>) -> Result<Map<String, Value>> {
    let mut chart =
        |name: &str, versions| if let Value::Array(versions) = versions { visit(name, versions) } else { Ok(()) };
    let mut fields = Map::new();
    let mut reader = document.reader();
    let start = reader.fill_buf()?;
    let mark = if start.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let is_json = start[mark..].trim_ascii_start().starts_with(b"{");
    reader.consume(mark);
    if is_json {
        let value = |stream: &mut JsonStream| from_text::<Value>(stream.value()?).map_err(malformed);
        JsonStream::document(reader, |stream, field| match field {
            "entries" => stream.members(|stream, name| chart(name, value(stream)?)),
            _ => value(stream).map(|value| drop(fields.insert(field.into(), value))),
        })?;
    } else {
        let mut failure = None;
        let walked = {
            let text: &mut dyn Iterator<Item = char> = &mut characters(reader, &mut failure);
            let events = Parser::new_from_iter(text).map(|event| event.map(|(event, _)| event));
            Yaml { events, anchors: HashMap::new(), anchored: 0, weight: 0 }.index(&mut fields, &mut chart)
        };
        failure.map_or(walked, Err)?;
    }
    if fields.contains_key("apiVersion") { Ok(fields) } else { Err(malformed("it has no `apiVersion`")) }
}

fn characters(mut reader: impl BufRead, failure: &mut Option<Problem>) -> impl Iterator<Item = char> {
    let lines = std::iter::from_fn(move || {
        let mut line = Vec::new();
        match reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut line) {
            Ok(0) => {}
            Ok(length) if (length as u64) < MAX_LINE => {
                return Some(String::from_utf8_lossy(&line).chars().collect::<Vec<_>>());
            }
            Ok(_) => *failure = Some(malformed(format_args!("a line is over {MAX_LINE} bytes"))),
            Err(error) => *failure = Some(error.into()),
        }
        None
    });
    lines.fuse().flatten()
}

struct Yaml<Events> {
    events: Events,
    /// Each with its weight.
    anchors: HashMap<usize, (Value, usize)>,
    anchored: usize,
    /// Of the value that is being read.
    weight: usize,
}

impl<'a, Events: Iterator<Item = Result<Event<'a>, ScanError>>> Yaml<Events> {
    fn index(
        &mut self,
        fields: &mut Map<String, Value>,
        chart: &mut dyn FnMut(&str, Value) -> Result<()>,
    ) -> Result<()> {
        let (Event::StreamStart, Event::DocumentStart(_), Event::MappingStart(..)) =
            (self.next()?, self.next()?, self.next()?)
        else {
            return Err(malformed("it is not a mapping"));
        };
        while let Some(field) = self.key()? {
            match self.next()? {
                Event::MappingStart(..) if field == "entries" => {
                    let outer = self.weight;
                    while let Some(name) = self.key()? {
                        let first = self.next()?;
                        chart(&name, self.value(first, "", 0)?)?;
                        self.weight = outer;
                    }
                }
                first => drop(fields.insert(field, self.value(first, "", 0)?)),
            }
        }
        fields.shift_remove("entries");
        Ok(())
    }

    fn next(&mut self) -> Result<Event<'a>> {
        self.events.next().ok_or_else(|| malformed("it ends too soon"))?.map_err(malformed)
    }

    /// `None` at the end of a mapping.
    fn key(&mut self) -> Result<Option<String>> {
        match self.next()? {
            Event::MappingEnd => Ok(None),
            Event::Scalar(key, ..) => self.weigh(NODE_WEIGHT + key.len()).map(|()| Some(key.into())),
            _ => Err(malformed("a key is not text")),
        }
    }

    /// The value that begins with `first`, and belongs to the key `field`.
    fn value(&mut self, first: Event<'a>, field: &str, depth: usize) -> Result<Value> {
        let before = self.weight;
        self.weigh(NODE_WEIGHT)?;
        let (value, anchor) = match first {
            _ if depth > MAX_DEPTH => return Err(malformed(format_args!("it nests over {MAX_DEPTH} levels deep"))),
            Event::Scalar(text, style, anchor, _) => {
                self.weigh(text.len())?;
                (scalar(&text, style, field), anchor)
            }
            Event::SequenceStart(anchor, _) => {
                let mut items = Vec::new();
                while let Some(first) = Some(self.next()?).filter(|event| *event != Event::SequenceEnd) {
                    items.push(self.value(first, "", depth + 1)?);
                }
                (items.into(), anchor)
            }
            Event::MappingStart(anchor, _) => {
                let mut members = Map::new();
                while let Some(key) = self.key()? {
                    let first = self.next()?;
                    match self.value(first, if field == "annotations" { "" } else { &key }, depth + 1)? {
                        Value::Object(merged) if key == "<<" => members = merged.into_iter().chain(members).collect(),
                        value => drop(members.insert(key, value)),
                    }
                }
                (members.into(), anchor)
            }
            Event::Alias(anchor) => {
                let (value, weight) =
                    self.anchors.get(&anchor).cloned().ok_or_else(|| malformed("an alias has no anchor"))?;
                if depth + depth_of(&value) > MAX_DEPTH {
                    return Err(malformed(format_args!("it nests over {MAX_DEPTH} levels deep")));
                }
                return self.weigh(weight).map(|()| value);
            }
            _ => return Err(malformed("a value is missing")),
        };
        if anchor != 0 {
            self.anchored += self.weight - before;
            self.weigh(0)?;
            self.anchors.insert(anchor, (value.clone(), self.weight - before));
        }
        Ok(value)
    }

    fn weigh(&mut self, more: usize) -> Result<()> {
        self.weight += more;
        let fits = self.weight + self.anchored <= MAX_WEIGHT;
        fits.then_some(()).ok_or_else(|| malformed(format_args!("one chart takes over {MAX_WEIGHT} bytes")))
    }
}

fn depth_of(value: &Value) -> usize {
    let inner = value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values));
    inner.map(|value| 1 + depth_of(value)).max().unwrap_or(0)
}

fn scalar(text: &str, style: ScalarStyle, field: &str) -> Value {
    match text {
        _ if style != ScalarStyle::Plain => text.into(),
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        _ if FLAGS.contains(&field) => ["true", "yes", "on"].contains(&&*text.to_ascii_lowercase()).into(),
        _ => text.into(),
    }
}

fn malformed(cause: impl std::fmt::Display) -> Problem {
    Problem::malformed(format_args!("not a chart index ({cause})"))
}
