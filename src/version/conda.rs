//! Conda's `VersionOrder`: components of alternating numbers and words, with `dev` first and `post` last.

use super::scan::{Number, Padded, Segment, split_epoch};
use crate::text::is_made_of;

#[derive(PartialEq, PartialOrd)]
pub struct Version {
    epoch: Number,
    public: Components,
    local: Components,
}

type Components = Padded<Padded<Part>>;

#[derive(PartialEq, PartialOrd)]
enum Part {
    Dev,
    Plain(Segment),
    Post,
}

impl Default for Part {
    fn default() -> Self {
        Part::Plain(Segment::default())
    }
}

impl Version {
    pub fn parse(text: &str) -> Option<Version> {
        let mut text = text.to_ascii_lowercase();
        if !text.contains('_') {
            text = text.replace('-', "_");
        }
        let (epoch, text) = split_epoch(&text, '!')?;
        let (public, local) = text.split_once('+').unwrap_or((text, "0"));
        // One trailing underscore is a word, which lets OpenSSL's `1.1.1_` come before `1.1.1a`.
        let (public, tail) = public.strip_suffix('_').map_or((public, ""), |rest| (rest, "_"));
        let public = components(&(public.replace('_', ".") + tail))?;
        Some(Version { epoch, public, local: components(&local.replace('_', "."))? })
    }

    /// Conda has no such notion. A lone letter at the end, as in `2024a` or `9b`, names a release.
    pub fn is_prerelease(&self) -> bool {
        self.public.0.iter().any(|Padded(parts)| {
            parts.iter().enumerate().any(|(at, part)| match part {
                Part::Dev => true,
                Part::Plain(Segment::Word(word)) => match word.as_str() {
                    "a" | "b" => at + 1 < parts.len(),
                    word => ["alpha", "beta", "rc", "pre", "preview"].contains(&word),
                },
                _ => false,
            })
        })
    }
}

fn components(text: &str) -> Option<Components> {
    text.split('.').map(component).collect()
}

fn component(text: &str) -> Option<Padded<Part>> {
    if !is_made_of(text, "_") {
        return None;
    }
    let mut runs = Segment::runs(text)?;
    if let Segment::Word(_) = runs.first()? {
        runs.insert(0, Segment::Number(0));
    }
    let parts = runs.into_iter().map(|run| match &run {
        Segment::Word(word) if word == "dev" => Part::Dev,
        Segment::Word(word) if word == "post" => Part::Post,
        _ => Part::Plain(run),
    });
    Some(parts.collect())
}
