//! JSON documents too large for memory, walked one member at a time, and objects that keep the fields we do not know.
//!
//! Only the brackets and commas of the outer levels are read here. Every value is parsed by `serde_json`.

use crate::json::from_text;
use crate::problem::{Problem, Result};
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::io::{self, Read, Write};

const WINDOW: usize = 128 * 1024;
const MAX_VALUE: usize = 32 << 20;

type Member<'f, 'a> = dyn FnMut(&mut JsonStream<'a>, &str) -> Result<()> + 'f;

pub struct JsonStream<'a> {
    reader: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    position: usize,
    is_exhausted: bool,
}

impl<'a> JsonStream<'a> {
    /// Walks a document that is one object. `member` must consume each value, with `value`, `members` or `items`.
    pub fn document(reader: impl Read + 'a, mut member: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        Self::walk(Box::new(reader), &mut member)
    }

    fn walk(reader: Box<dyn Read + 'a>, member: &mut Member<'_, 'a>) -> Result<()> {
        let mut stream = Self { reader, buffer: Vec::new(), position: 0, is_exhausted: false };
        stream.read_more()?;
        if stream.buffer.starts_with("\u{feff}".as_bytes()) {
            stream.position = 3;
        }
        stream.object(member)?;
        stream.peek()?.map_or(Ok(()), |_| Err(malformed("text follows the document")))
    }

    /// Walks the object that comes next. A `null` counts as empty.
    pub fn members(&mut self, mut member: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        self.object(&mut member)
    }

    fn object(&mut self, member: &mut Member<'_, 'a>) -> Result<()> {
        self.sequence(b'{', b'}', &mut |stream| {
            let name: String = from_text(stream.value()?).map_err(malformed)?;
            stream.expect(b':')?;
            member(stream, &name)
        })
    }

    /// Walks the array that comes next. A `null` counts as empty.
    pub fn items(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.sequence(b'[', b']', &mut item)
    }

    /// The text of the value that comes next.
    pub fn value(&mut self) -> Result<&str> {
        self.peek()?;
        loop {
            let window = &self.buffer[self.position..];
            let mut values = serde_json::Deserializer::from_slice(window).into_iter::<IgnoredAny>();
            let may_go_on = !self.is_exhausted;
            match values.next() {
                Some(Ok(_)) if values.byte_offset() < window.len() || !may_go_on => {
                    let start = self.position;
                    self.position += values.byte_offset();
                    return std::str::from_utf8(&self.buffer[start..self.position]).map_err(malformed);
                }
                // The window may end inside a number.
                Some(Err(error))
                    if !may_go_on || !(error.is_eof() || window.last().is_some_and(|end| b"+-.eE".contains(end))) =>
                {
                    return Err(malformed(error));
                }
                None if !may_go_on => return Err(malformed("it ends too soon")),
                _ => self.read_more()?,
            }
        }
    }

    /// Reads the value that comes next, and gives it to `visit` if it is an object.
    pub fn record(&mut self, visit: &mut dyn FnMut(Option<Object>) -> Result<()>) -> Result<()> {
        let mut objects = serde_json::Deserializer::from_slice(&self.buffer[self.position..]).into_iter();
        if let Some(Ok(object)) = objects.next() {
            self.position += objects.byte_offset();
            return visit(Some(object));
        }
        // It may only have been cut by the window's end.
        visit(Object::parse(self.value()?))
    }

    pub fn skip(&mut self) -> Result<()> {
        self.value().map(drop)
    }

    fn sequence(&mut self, open: u8, close: u8, element: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.peek()? == Some(b'n') {
            return self.skip();
        }
        self.expect(open)?;
        if self.peek()? != Some(close) {
            element(self)?;
            while self.peek()? == Some(b',') {
                self.position += 1;
                element(self)?;
            }
        }
        self.expect(close)
    }

    fn expect(&mut self, wanted: u8) -> Result<()> {
        match self.peek()? {
            Some(found) if found == wanted => self.position += 1,
            Some(b'<') => return Err(malformed("it looks like a web page")),
            Some(_) => return Err(malformed(format_args!("expected `{}`", wanted as char))),
            None => return Err(malformed("it ends too soon")),
        }
        Ok(())
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.buffer.get(self.position) {
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.position += 1,
                None if !self.is_exhausted => self.read_more()?,
                next => return Ok(next.copied()),
            }
        }
    }

    /// Doubles the window, so that a long value is parsed only a few times over.
    fn read_more(&mut self) -> Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.position));
        if self.buffer.len() >= MAX_VALUE {
            return Err(malformed(format_args!("one value is over {MAX_VALUE} bytes")));
        }
        let wanted = self.buffer.len().max(WINDOW);
        self.buffer.reserve_exact(wanted);
        self.is_exhausted = self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? < wanted;
        Ok(())
    }
}

fn malformed(cause: impl std::fmt::Display) -> Problem {
    Problem::malformed(format_args!("not the JSON expected ({cause})"))
}

/// An object whose values stay JSON text, in their order.
#[derive(Default, Clone)]
pub struct Object<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Object<'a> {
    pub fn parse(json: &'a str) -> Option<Self> {
        from_text(json).ok()
    }

    /// A field's JSON text. Of two with one name the last counts, as it does for clients.
    pub fn raw(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(field, _)| field == name).map(|(_, value)| value.as_ref())
    }

    /// `None` when the field is absent or of another type.
    pub fn get<'b, T: Deserialize<'b>>(&'b self, name: &str) -> Option<T> {
        from_text(self.raw(name)?).ok()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name)
    }

    pub fn set(&mut self, name: &'a str, value: impl Into<serde_json::Value>) {
        self.set_raw(name, value.into().to_string());
    }

    pub fn set_raw(&mut self, name: &'a str, json: String) {
        let position = self.0.iter().position(|(field, _)| field == name).unwrap_or(self.0.len());
        self.remove(&[name]);
        self.0.insert(position, (name.into(), json.into()));
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.0.retain(|(field, _)| !names.contains(&field.as_ref()));
    }

    /// Names, and values as JSON text.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_ref(), value.as_ref()))
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut object = Joined::open(out, b"{")?;
        for (name, value) in self.fields() {
            object.member(name)?.write_all(value.as_bytes())?;
        }
        object.close(b"}")
    }

    pub fn to_json(&self) -> String {
        let mut json = Vec::new();
        self.write(&mut json).expect("a vector takes every write");
        String::from_utf8(json).expect("names and values are text")
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(serde::Deserialize)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

        struct Fields;
        impl<'de> Visitor<'de> for Fields {
            type Value = Object<'de>;

            fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut fields = Vec::with_capacity(16);
                while let Some((Name(name), value)) = map.next_entry::<Name, &RawValue>()? {
                    fields.push((name, value.get().into()));
                }
                Ok(Object(fields))
            }
        }
        deserializer.deserialize_map(Fields)
    }
}

/// An object or array being written, which puts in its own commas.
pub struct Joined<'a> {
    out: &'a mut dyn Write,
    is_empty: bool,
}

impl<'a> Joined<'a> {
    pub fn open(out: &'a mut dyn Write, bracket: &[u8]) -> io::Result<Self> {
        out.write_all(bracket)?;
        Ok(Self { out, is_empty: true })
    }

    /// Where to write the next item of an array.
    pub fn item(&mut self) -> io::Result<&mut dyn Write> {
        if !std::mem::take(&mut self.is_empty) {
            self.out.write_all(b",")?;
        }
        Ok(self.out)
    }

    /// Where to write the value of the next member of an object.
    pub fn member(&mut self, name: &str) -> io::Result<&mut dyn Write> {
        let out = self.item()?;
        serde_json::to_writer(&mut *out, name)?;
        out.write_all(b":")?;
        Ok(out)
    }

    pub fn put(&mut self, name: &str, value: impl Into<serde_json::Value>) -> io::Result<()> {
        Ok(serde_json::to_writer(self.member(name)?, &value.into())?)
    }

    pub fn close(self, bracket: &[u8]) -> io::Result<()> {
        self.out.write_all(bracket)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Map, Value};

    fn walk(text: &[u8]) -> Result<Value> {
        let mut members = Map::new();
        JsonStream::document(text, |stream, name| {
            members.insert(name.into(), serde_json::from_str(stream.value()?).map_err(malformed)?);
            Ok(())
        })?;
        Ok(members.into())
    }

    #[test]
    fn a_stream_agrees_with_serde_json() {
        let seed = r#"{"a": [1, {"b": "\"}"}], "\u0063": -1.5e+3 , "d":null,"e":true}"#;
        crate::fuzz::mutations(&[seed], 3000, |bytes| {
            if bytes.starts_with(b"{") {
                assert_eq!(walk(bytes).ok(), serde_json::from_slice::<Value>(bytes).ok());
            }
        });
    }

    #[test]
    fn a_value_may_straddle_the_window_at_any_byte() {
        for short_by in 0..32 {
            let text = format!(r#"{{"pad":"{}","n":[-12.5e+3,"é"],"m":1234}}"#, "x".repeat(WINDOW - 10 - short_by));
            assert_eq!(walk(text.as_bytes()).unwrap(), serde_json::from_str::<Value>(&text).unwrap());
        }
    }
}
