//! The pieces that version grammars share: a cursor, numbers, and lists that compare as if padded.

use std::cmp::Ordering;

/// Wide enough for the timestamps that people use as version numbers.
pub type Number = u128;

/// Digits only; `str::parse` alone would accept a sign.
pub fn number(text: &str) -> Option<Number> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

/// Splits off the number before `separator`, which is 0 when absent.
pub fn split_epoch(text: &str, separator: char) -> Option<(Number, &str)> {
    match text.split_once(separator) {
        Some((epoch, rest)) => Some((number(epoch)?, rest)),
        None => Some((0, text)),
    }
}

/// The unread rest of a version. A method that finds nothing consumes nothing.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    pub fn is_done(self) -> bool {
        self.0.is_empty()
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    /// The meaning of the first of `words` that comes next, so longer words must be listed first.
    pub fn word<T: Copy>(&mut self, words: &[(&str, T)]) -> Option<T> {
        words.iter().find(|(word, _)| self.eat(word)).map(|(_, meaning)| *meaning)
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.find(|c| !wanted(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    pub fn number(&mut self) -> Option<Number> {
        self.attempt(|cursor| cursor.take_while(|c| c.is_ascii_digit()).parse().ok())
    }

    /// One or more numbers joined by dots.
    pub fn dotted_numbers(&mut self) -> Option<Vec<Number>> {
        let mut numbers = vec![self.number()?];
        while let Some(next) = self.attempt(|cursor| cursor.eat(".").then(|| cursor.number())?) {
            numbers.push(next);
        }
        Some(numbers)
    }

    /// Reads what may follow one optional `.`, `-` or `_`.
    pub fn separated<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.attempt(|cursor| {
            cursor.0 = cursor.0.strip_prefix(['.', '-', '_']).unwrap_or(cursor.0);
            read(cursor)
        })
    }

    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }
}

/// A list that compares as if followed by endless default items, so that `1.0` equals `1.0.0`.
#[derive(Default)]
pub struct Padded<T>(pub Vec<T>);

impl<T: PartialOrd + Default> PartialOrd for Padded<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let filler = T::default();
        (0..self.0.len().max(other.0.len()))
            .map(|at| self.0.get(at).unwrap_or(&filler).partial_cmp(other.0.get(at).unwrap_or(&filler)))
            .find(|order| *order != Some(Ordering::Equal))
            .unwrap_or(Some(Ordering::Equal))
    }
}

impl<T: PartialOrd + Default> PartialEq for Padded<T> {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl<T> FromIterator<T> for Padded<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Padded(items.into_iter().collect())
    }
}

/// A run of letters or digits, where words sort before numbers.
#[derive(PartialEq, PartialOrd)]
pub enum Segment {
    Word(String),
    Number(Number),
}

impl Default for Segment {
    fn default() -> Self {
        Segment::Number(0)
    }
}

impl Segment {
    /// Cuts `text` wherever digits begin or end. `None` when a number is too large.
    pub fn runs(text: &str) -> Option<Vec<Segment>> {
        let mut cursor = Cursor(text);
        let mut runs = Vec::new();
        while !cursor.is_done() {
            runs.push(match cursor.take_while(|c| !c.is_ascii_digit()) {
                "" => Segment::Number(cursor.number()?),
                word => Segment::Word(word.to_owned()),
            });
        }
        Some(runs)
    }
}
