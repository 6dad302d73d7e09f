//! Python's versions (PEP 440), with every spelling that the standard normalises.

use super::scan::{Cursor, Number, Padded, Segment, number, split_epoch};

#[derive(PartialEq, PartialOrd)]
pub struct Version {
    epoch: Number,
    release: Padded<Number>,
    stage: (Stage, Number),
    post: Option<Number>,
    dev: Dev,
    local: Vec<Segment>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    /// `1.0.dev1` comes before `1.0a1`.
    DevOnly,
    Alpha,
    Beta,
    Candidate,
    Final,
}

#[derive(PartialEq, PartialOrd)]
enum Dev {
    Snapshot(Number),
    Finished,
}

const STAGES: &[(&str, Stage)] = &[
    ("alpha", Stage::Alpha),
    ("a", Stage::Alpha),
    ("beta", Stage::Beta),
    ("b", Stage::Beta),
    ("preview", Stage::Candidate),
    ("pre", Stage::Candidate),
    ("rc", Stage::Candidate),
    ("c", Stage::Candidate),
];

impl Version {
    pub fn parse(text: &str) -> Option<Version> {
        let text = text.to_ascii_lowercase();
        let (epoch, text) = split_epoch(text.strip_prefix('v').unwrap_or(&text), '!')?;
        let (public, local) = match text.split_once('+') {
            Some((public, local)) => (public, local.split(['.', '-', '_']).map(local_segment).collect::<Option<_>>()?),
            None => (text, Vec::new()),
        };
        let mut cursor = Cursor(public);
        let release = Padded(cursor.dotted_numbers()?);
        let pre = labelled(&mut cursor, STAGES);
        let post = match labelled(&mut cursor, &[("post", ()), ("rev", ()), ("r", ())]) {
            Some(((), post)) => Some(post),
            None if cursor.0.starts_with('-') => cursor.separated(Cursor::number),
            None => None,
        };
        let dev = labelled(&mut cursor, &[("dev", ())]).map_or(Dev::Finished, |((), dev)| Dev::Snapshot(dev));
        let is_dev_only = post.is_none() && dev != Dev::Finished;
        let stage = pre.unwrap_or((if is_dev_only { Stage::DevOnly } else { Stage::Final }, 0));
        cursor.is_done().then_some(Version { epoch, release, stage, post, dev, local })
    }

    pub fn is_prerelease(&self) -> bool {
        self.stage.0 != Stage::Final || self.dev != Dev::Finished
    }
}

/// One of `labels` and its number, which is 0 when left out.
fn labelled<T: Copy>(cursor: &mut Cursor, labels: &[(&str, T)]) -> Option<(T, Number)> {
    let label = cursor.separated(|cursor| cursor.word(labels))?;
    Some((label, cursor.separated(|cursor| Some(cursor.number().unwrap_or(0)))?))
}

fn local_segment(text: &str) -> Option<Segment> {
    let is_valid = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_valid.then(|| number(text).map_or_else(|| Segment::Word(text.to_owned()), Segment::Number))
}
