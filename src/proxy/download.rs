//! An upstream's body on its way to disk: decoded where it should be, shared with followers, and proved whole.

use super::fetch::Fetch;
use super::fill::Transfer;
use crate::digest::{Algorithm, Checksum, hashed};
use crate::ecosystems::Resource;
use crate::http::Body;
use crate::problem::{Problem, Result};
use crate::store::{Class, Draft, Entry};
use crate::upstream::Response;
use flate2::read::MultiGzDecoder;
use std::io::{self, BufRead, Read, Write};
use std::time::{Duration, Instant};

/// Anything smaller is checked before a client sees any of it, so that a failure can be a proper error.
pub(super) const STREAM_FROM: u64 = 256 * 1024;
/// From this size on, making room comes first and waiting for the disk comes last.
pub(super) const LARGE: u64 = 16 << 20;
/// After decompression, which stops a bomb.
const MAX_DOCUMENT: u64 = 512 << 20;
/// An upstream that sends less than this in a `DRIP_WINDOW` is given up.
const DRIP_BYTES: u64 = 16 * 1024;
const DRIP_WINDOW: Duration = Duration::from_secs(120);

impl Fetch {
    /// Writes the body to a draft, and checks that it is all there and is what was promised.
    pub(super) fn download(&self, response: Response, resource: &Resource, entry: &Entry) -> Result<Draft> {
        let (is_gzipped, is_framed) = (response.is_gzipped(), response.has_framing());
        let length = response.length().filter(|_| !is_gzipped).or(resource.size);
        if !(is_framed || resource.is_text || entry.checksum.is_some() || resource.size.is_some()) {
            return Err(Problem::unavailable("it gave no length or checksum, so the file cannot be proved whole"));
        }
        if let Some(length) = length.filter(|length| *length >= LARGE) {
            self.visit.engine.store.make_room(length)?;
        }
        let limit = resource.size.unwrap_or(if resource.is_text || is_gzipped { MAX_DOCUMENT } else { u64::MAX });
        let draft = match (is_gzipped, resource.is_text) {
            (false, _) => self.copy(response.body, limit, entry, Some(length)),
            (true, true) => self.copy(MultiGzDecoder::new(response.body), limit, entry, None),
            // Some servers label a stored `.tar.gz` as gzip-encoded. The right form is the one that matches.
            (true, false) => {
                let labelled = self.copy(response.body, u64::MAX, &Entry { checksum: None, ..entry.clone() }, None)?;
                let is_the_file = match &entry.checksum {
                    Some(promised) => Checksum::of_reader(promised.algorithm, labelled.body().reader())? == *promised,
                    None => resource.key.ends_with("gz"),
                };
                if is_the_file {
                    Ok(labelled)
                } else {
                    self.copy(MultiGzDecoder::new(labelled.body().reader()), limit, entry, None)
                }
            }
        }?;
        if let Some(promised) = resource.size.filter(|promised| *promised != draft.size()) {
            return Err(mismatch(format_args!("it sent {} bytes where the index promises {promised}", draft.size())));
        }
        let may_be_a_page =
            resource.class == Class::Replaceable || resource.accept.contains("html") || resource.key.ends_with("html");
        if entry.checksum.is_none() && !may_be_a_page && is_web_page(&draft.body())? {
            return Err(Problem::malformed("it sent a web page, perhaps one for logging in"));
        }
        Ok(draft)
    }

    /// `announced` lets followers read along, and tells them the length if it is known.
    pub(super) fn copy(
        &self,
        mut body: impl Read,
        limit: u64,
        entry: &Entry,
        announced: Option<Option<u64>>,
    ) -> Result<Draft> {
        let write = |body: &mut dyn Read| self.write_draft(body, limit, entry, announced);
        let Some(promised) = &entry.checksum else { return write(&mut body) };
        let (draft, actual) = match promised.algorithm {
            Algorithm::Sha256 => {
                let draft = write(&mut body)?;
                let digest = draft.blob().digest;
                (draft, digest.into())
            }
            other => hashed(other, &mut body, write)?,
        };
        if *promised != actual {
            return Err(mismatch(format_args!("the index promises {promised}, but it sent {actual}")));
        }
        Ok(draft)
    }

    fn write_draft(
        &self,
        body: &mut dyn Read,
        limit: u64,
        entry: &Entry,
        announced: Option<Option<u64>>,
    ) -> Result<Draft> {
        let mut draft = self.visit.engine.store.blobs.draft().map_err(cannot_store)?;
        let mut transfer = None;
        let mut buffer = vec![0; announced.flatten().map_or(usize::MAX, |length| length as usize).clamp(1, 64 * 1024)];
        let mut window = (Instant::now(), 0);
        loop {
            if transfer.is_none()
                && let Some(length) = announced.filter(|length| length.unwrap_or(draft.size()) >= STREAM_FROM)
            {
                let begun = transfer.insert(Transfer::new(draft.file(), length, entry, self.outcome));
                begun.advance(draft.size());
                self.fill.begin_transfer(begun.clone());
            }
            let read = body
                .read(&mut buffer)
                .map_err(|error| Problem::unavailable(format_args!("the transfer broke off ({error})")))?;
            if read == 0 {
                return Ok(draft);
            }
            if draft.size() + read as u64 > limit {
                return Err(Problem::malformed(format_args!("it sent more than {limit} bytes")));
            }
            draft.write_all(&buffer[..read]).map_err(cannot_store)?;
            transfer.as_ref().inspect(|transfer| transfer.advance(draft.size()));
            if draft.size() - window.1 >= DRIP_BYTES {
                window = (Instant::now(), draft.size());
            } else if window.0.elapsed() > DRIP_WINDOW {
                return Err(Problem::unavailable("it sends too slowly"));
            }
        }
    }
}

fn mismatch(cause: std::fmt::Arguments) -> Problem {
    Problem::new(503, "CHECKSUM_MISMATCH", cause)
}

/// Not the upstream's fault, so not a 503.
pub(super) fn cannot_store(error: io::Error) -> Problem {
    Problem::new(500, "STORAGE_UNAVAILABLE", format_args!("cannot write to the cache: {error}"))
}

fn is_web_page(body: &Body) -> io::Result<bool> {
    let mut reader = body.reader();
    let start = reader.fill_buf()?.trim_ascii_start();
    Ok([&b"<!doctype html"[..], b"<html"]
        .iter()
        .any(|mark| start.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark))))
}
