//! The little HTML that a simple index uses: tags with attributes, read as a stream, and escaping.

use crate::problem::{Problem, Result};
use std::io::{BufRead, Read};

const MAX_TOKEN: u64 = 1 << 20;

pub struct Tag {
    /// In lower case, as the names of attributes are.
    pub name: String,
    attributes: Vec<(String, String)>,
    /// The text from here to the next tag.
    pub text: String,
}

impl Tag {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}

pub fn each_tag(mut reader: impl BufRead, mut visit: impl FnMut(Tag) -> Result<()>) -> Result<()> {
    // False at the end of the document.
    let mut read_through = |end: u8, token: &mut Vec<u8>| {
        let read = reader.by_ref().take(MAX_TOKEN).read_until(end, token)?;
        if token.len() as u64 >= MAX_TOKEN {
            return Err(Problem::malformed(format_args!("a tag or text is over {MAX_TOKEN} bytes")));
        }
        Ok(read > 0 && token.ends_with(&[end]))
    };
    let mut has_more = read_through(b'<', &mut Vec::new())?;
    while has_more {
        let mut markup = Vec::new();
        let mut tag = loop {
            // Some indexes leave the `>` of `requires-python` unescaped, so a tag ends only outside quotes.
            if !read_through(b'>', &mut markup)? {
                return Err(Problem::malformed("the page ends inside a tag"));
            }
            if let Some(tag) = parse_tag(&String::from_utf8_lossy(&markup)) {
                break tag;
            }
        };
        let mut text = Vec::new();
        has_more = read_through(b'<', &mut text)?;
        tag.text = unescape(String::from_utf8_lossy(&text).trim_end_matches('<').trim());
        visit(tag)?;
    }
    Ok(())
}

/// `markup` is what follows a `<`, up to a `>`. `None` when that `>` does not end the tag.
fn parse_tag(markup: &str) -> Option<Tag> {
    let mut tag = Tag { name: String::new(), attributes: Vec::new(), text: String::new() };
    if markup.starts_with("!--") {
        return markup.ends_with("-->").then_some(tag);
    }
    let word =
        |text: &str, also: char| text.find(|c: char| c.is_whitespace() || c == '>' || c == also).unwrap_or(text.len());
    let (name, mut rest) = markup.split_at(word(markup, '>'));
    tag.name = name.to_ascii_lowercase();
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '/');
        if rest.is_empty() || rest.starts_with('>') {
            return Some(tag);
        }
        let (name, after) = rest.split_at(word(rest, '='));
        let (value, after) = match after.trim_start().strip_prefix('=').map(str::trim_start) {
            Some(quoted) if quoted.starts_with(['"', '\'']) => quoted[1..].split_once(&quoted[..1])?,
            Some(bare) => bare.split_at(word(bare, '>')),
            None => ("", after),
        };
        tag.attributes.push((name.to_ascii_lowercase(), unescape(value)));
        rest = after;
    }
}

fn unescape(text: &str) -> String {
    let entity = |name: &str| match name {
        "amp" => Some('&'),
        "lt" => Some('<'),
        "gt" => Some('>'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        _ => {
            let number = name.strip_prefix('#')?;
            let (digits, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |hex| (hex, 16));
            char::from_u32(u32::from_str_radix(digits, radix).ok()?)
        }
    };
    let mut pieces = text.split('&');
    let mut plain = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (c, rest) =
            piece.split_once(';').and_then(|(name, rest)| Some((entity(name)?, rest))).unwrap_or(('&', piece));
        plain.push(c);
        plain.push_str(rest);
    }
    plain
}

/// For text, and for an attribute's value between double quotes.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
