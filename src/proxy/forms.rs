//! Renders a document for a client once, and keeps the result for the next.

use super::download::cannot_store;
use super::{Engine, Held, Visit, memory_for};
use crate::clock::{self, NEVER};
use crate::digest::Digest;
use crate::ecosystems::Resource;
use crate::http::{Body, Headers};
use crate::problem::Result;
use crate::store::{Blob, Form};
use crate::sync::pipeline;
use flate2::{Compression, write::GzEncoder};
use std::io::{self, BufWriter, Write};

/// A form is compressed once and sent many times, but its first client waits for it.
const GZIP_LEVEL: u32 = 4;
const LONG_DOCUMENT: u64 = 256 * 1024;

impl Visit {
    pub(super) fn form(&self, resource: &Resource, held: &mut Held, gzip: bool) -> Result<(Form, Body)> {
        let source = held.entry.blob.ok_or_else(|| self.absent(resource))?;
        let verdicts = self.verdicts_on(resource)?;
        let variant_of = |source: Blob| {
            // A new release may render differently.
            let depends_on = (crate::VERSION, source.digest, &resource.form, gzip, &self.base, &verdicts);
            Digest::of(format!("{} {depends_on:?}", resource.key))
        };
        if let Some(kept) = self.kept_form(held, variant_of(source))? {
            return Ok(kept);
        }
        let _turn = Turn::take(&self.engine, variant_of(source));
        if let Some(kept) = self.kept_form(held, variant_of(source))? {
            return Ok(kept);
        }
        let (opened, body) = self.open(resource, held.clone())?;
        *held = opened;
        // Short documents take no share: some wait on upstreams as they render, and would hold up all the others.
        let _memory = (source.size >= LONG_DOCUMENT).then(|| self.engine.render_memory.take(memory_for(source.size)));

        // The form lasts as long as what the render itself consults, however soon its source is revalidated.
        let outer_expiry = std::mem::replace(&mut self.grounds.lock().valid_until, NEVER);
        let store = &self.engine.store;
        let mut draft = store.blobs.draft().map_err(cannot_store)?;
        let headers = if gzip {
            let mut encoder = GzEncoder::new(&mut draft, Compression::new(GZIP_LEVEL));
            let headers = pipeline(
                1,
                |hand_over| self.render(resource, held, body, &mut Chunks(hand_over)),
                |chunks| chunks.iter().try_for_each(|chunk| encoder.write_all(chunk)).map_err(cannot_store),
            )?;
            encoder.finish().map_err(cannot_store)?;
            headers.with("Content-Encoding", "gzip")
        } else {
            self.render(resource, held, body, &mut draft)?
        };
        let valid_until = self.grounds.lock().valid_until;
        self.expire_at(outer_expiry);

        let content = store.blobs.finish(draft).map_err(cannot_store)?;
        let (form, body) =
            (Form { blob: content.blob, headers, modified_at: clock::now(), valid_until }, content.body());
        let variant = variant_of(held.entry.blob.unwrap_or(source));
        // Eviction may have taken the entry meanwhile. The client can still have its answer.
        Ok((store.put_form(held.entry.id, variant, form.clone(), content).unwrap_or(form), body))
    }

    pub(super) fn kept_form(&self, held: &Held, variant: Digest) -> Result<Option<(Form, Body)>> {
        let store = &self.engine.store;
        let Some(form) = store.form(held.entry.id, variant)?.filter(|form| clock::now() < form.valid_until) else {
            return Ok(None);
        };
        let body = store.blobs.read(form.blob)?;
        Ok(body.inspect(|_| self.expire_at(form.valid_until)).map(|body| (form, body)))
    }

    fn render(&self, resource: &Resource, held: &Held, body: Body, out: &mut dyn Write) -> Result<Headers> {
        let mut out = BufWriter::with_capacity(64 * 1024, out);
        let headers = if resource.form.is_some() {
            self.repository.ecosystem.render(resource, &self.document(&held.entry, body), self, &mut out)?
        } else {
            io::copy(&mut body.reader(), &mut out)?;
            self.passed_on(resource, &held.entry.headers)
        };
        out.flush().map_err(cannot_store)?;
        Ok(headers)
    }
}

/// Hands over each write as a chunk of its own.
struct Chunks<'a>(&'a mut dyn FnMut(Vec<u8>) -> Result<()>);

impl Write for Chunks<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0(bytes.into()).map(|()| bytes.len()).map_err(|problem| io::Error::other(problem.to_string()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The right to render one variant. Others who need it wait, and then find it kept.
pub(super) struct Turn<'a>(&'a Engine, Digest);

impl<'a> Turn<'a> {
    pub fn take(engine: &'a Engine, variant: Digest) -> Self {
        engine.renders.wait_until(|running| !running.contains(&variant)).insert(variant);
        Self(engine, variant)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.renders.update(|running| running.remove(&self.1));
    }
}
