//! A list of header fields, kept in wire form so that sending or storing it is one copy.

use std::fmt::{Display, Write};

#[derive(Clone, Default, Debug, PartialEq)]
pub struct Headers(String);

impl Headers {
    /// Adds a field. Control characters become spaces, so no value can start a line of its own.
    pub fn add(&mut self, name: &str, value: impl Display) {
        self.0.extend(name.chars().filter(|c| c.is_ascii_graphic() && *c != ':'));
        self.0.push_str(": ");
        let start = self.0.len();
        let _ = write!(self.0, "{value}");
        if self.0.as_bytes()[start..].iter().any(u8::is_ascii_control) {
            let value = self.0.split_off(start);
            self.0.extend(value.chars().map(|c| if c.is_ascii_control() { ' ' } else { c }));
        }
        self.0.push_str("\r\n");
    }

    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.add(name, value);
        self
    }

    pub fn set(&mut self, name: &str, value: impl Display) {
        self.remove(name);
        self.add(name, value);
    }

    pub fn remove(&mut self, name: &str) {
        if self.get(name).is_some() {
            *self = self.iter().filter(|(field, _)| !field.eq_ignore_ascii_case(name)).collect();
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(field, _)| field.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.lines().filter_map(|line| line.split_once(':')).map(|(name, value)| (name, value.trim_ascii_start()))
    }

    /// The fields of the given names.
    pub fn only(&self, names: &[&str]) -> Self {
        self.iter().filter(|(field, _)| names.iter().any(|name| name.eq_ignore_ascii_case(field))).collect()
    }

    /// The query of the `Link` to a listing's next page.
    pub fn next_page(&self) -> Option<&str> {
        let fields = self.iter().filter(|(name, _)| name.eq_ignore_ascii_case("Link"));
        let links = fields.flat_map(|(_, links)| links.split('<')).filter_map(|link| link.split_once('>'));
        let mut next = links.filter(|(_, relation)| relation.replace('"', "").contains("rel=next"));
        next.find_map(|(url, _)| Some(url.split_once('?')?.1))
    }

    pub fn append(&mut self, more: &Self) {
        self.0.push_str(&more.0);
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Reads what `as_str` gave, checking each field again.
    pub fn parse(text: String) -> Self {
        Self(text).iter().collect()
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Headers {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(fields: I) -> Self {
        fields.into_iter().fold(Self::default(), |headers, (name, value)| headers.with(name, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_starts_a_line() {
        let mut headers = Headers::default().with("A\r\nB", "x\r\nSet-Cookie: y").with("ETag", "1");
        headers.set("etag", 2);
        assert_eq!(headers.as_str(), "AB: x  Set-Cookie: y\r\netag: 2\r\n");
    }
}
