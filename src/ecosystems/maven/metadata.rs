//! `maven-metadata.xml`, edited in place so that every byte which is not about a hidden version stays.

use crate::clock::Time;
use crate::ecosystems::Document;
use crate::problem::{Problem, Result};
use crate::sorting::Arrange;
use crate::version::Order;
use std::ops::Range;

pub struct Metadata {
    /// In whatever encoding it declares. Tags and versions are ASCII in all that occur.
    xml: Vec<u8>,
}

/// Where an element stands, tags and all, and where its content does.
struct Element {
    whole: Range<usize>,
    content: Range<usize>,
}

impl Metadata {
    pub fn read(document: &Document) -> Result<Self> {
        let xml = document.small_bytes()?;
        let is_whole =
            find(&xml, "</metadata>", 0..xml.len()).is_some() || xml.trim_ascii_end().ends_with(b"<metadata/>");
        is_whole.then_some(Self { xml }).ok_or(Problem::malformed("not a whole Maven metadata file"))
    }

    pub fn versions(&self) -> impl Iterator<Item = &str> {
        self.listed().map(|version| version.text(&self.xml))
    }

    pub fn last_updated(&self) -> Option<Time> {
        let text = self.first("lastUpdated")?.text(&self.xml);
        let (date, time) = text.split_at_checked(8)?;
        crate::clock::parse_time(&format!("{date}T{time}"))
    }

    /// `latest` and `release` fall back to the highest version that is left.
    pub fn without(&self, hidden: &[&str]) -> Vec<u8> {
        let is_hidden = |element: &Element| hidden.contains(&element.text(&self.xml));
        let mut edits: Vec<_> = self.listed().filter(is_hidden).map(|version| (version.whole, "")).collect();
        for pointer in ["latest", "release"] {
            let left = self.versions().filter(|version| !hidden.contains(version));
            let left = left.filter(|version| pointer == "latest" || !super::is_snapshot(version));
            edits.extend(self.first(pointer).filter(is_hidden).map(|element| match Order::Maven.newest(left) {
                Some(version) => (element.content, version),
                None => (element.whole, ""),
            }));
        }
        edits.arrange_by_key(|(span, _)| span.start);
        let (mut xml, mut position) = (Vec::new(), 0);
        for (span, text) in edits {
            xml.extend(self.xml.get(position..span.start).unwrap_or_default());
            xml.extend(text.as_bytes());
            position = position.max(span.end);
        }
        [&xml, &self.xml[position..]].concat()
    }

    fn first(&self, name: &'static str) -> Option<Element> {
        elements(&self.xml, name, 0..self.xml.len()).next()
    }

    fn listed(&self) -> impl Iterator<Item = Element> {
        elements(&self.xml, "version", self.first("versions").map_or(0..0, |list| list.content))
    }
}

/// What a POM says that its main file is.
pub fn packaging(pom: &Document) -> Result<Option<String>> {
    let xml = pom.small_bytes()?;
    Ok(elements(&xml, "packaging", 0..xml.len()).next().map(|element| element.text(&xml).into()))
}

impl Element {
    fn text<'a>(&self, xml: &'a [u8]) -> &'a str {
        std::str::from_utf8(&xml[self.content.clone()]).unwrap_or_default().trim()
    }
}

/// These elements have no attributes and do not nest.
fn elements(xml: &[u8], name: &'static str, mut within: Range<usize>) -> impl Iterator<Item = Element> {
    let (open, close) = (format!("<{name}>"), format!("</{name}>"));
    std::iter::from_fn(move || {
        let start = find(xml, &open, within.clone())?;
        let end = find(xml, &close, start + open.len()..within.end)?;
        within.start = end + close.len();
        Some(Element { whole: start..within.start, content: start + open.len()..end })
    })
}

fn find(xml: &[u8], tag: &str, within: Range<usize>) -> Option<usize> {
    Some(within.start + xml[within].windows(tag.len()).position(|window| window == tag.as_bytes())?)
}
