//! `repodata.json`, which runs to hundreds of megabytes, and so is read and written one record at a time.

use crate::digest::{Algorithm, Checksum};
use crate::ecosystems::json::{Joined, JsonStream, Object};
use crate::ecosystems::{Document, Release, View};
use crate::http::encode_path;
use crate::problem::{Problem, Result};
use std::io::{self, BufWriter, Read, Write};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// The decoder holds a window in memory: 32 MB at most.
const MAX_WINDOW_LOG: u32 = 25;
const MAX_DECODED: u64 = 2 << 30;
const ZSTD_LEVEL: i32 = 1;
/// A `timestamp` below this is in seconds. As milliseconds it would be in 1978.
const LAST_SECOND: f64 = 253_402_300_799.0;

/// Where the channel says that its files are, if not beside the index.
pub fn base_url(document: &Document) -> Result<Option<String>> {
    let mut info = None;
    let walk = JsonStream::document(decoded(document)?, |stream, section| {
        if section != "info" {
            return each_record(stream, section, &mut |_, _| ());
        }
        info = Some(Object::parse(stream.value()?).and_then(|info| info.text("base_url")));
        // `info` stands first as a rule, and only an error ends the walk.
        Err(Problem::internal("read enough"))
    });
    info.map_or_else(|| walk.map(|()| None), |url| Ok(url.filter(|url| !url.is_empty())))
}

pub fn scan(folder: &str, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
    JsonStream::document(decoded(document)?, |stream, section| {
        each_record(stream, section, &mut |file, record| {
            release(folder, file, record).into_iter().for_each(&mut *found)
        })
    })
}

pub fn render(folder: &str, document: &Document, view: &dyn View, out: &mut dyn Write) -> Result<()> {
    if is_fit_as_it_is(document, view)? {
        return Ok(io::copy(&mut decoded(document)?, out).map(drop)?);
    }
    let is_filtered = view.restricts();
    let records = |stream: &mut JsonStream, extension: &str, out: &mut dyn Write| {
        copy_members(stream, out, |stream, name, kept| {
            let record = stream.value()?;
            let is_offered =
                || release(folder, &[name, extension].concat(), record).is_some_and(|file| view.offers(&file));
            if !is_filtered || is_offered() {
                kept.member(name)?.write_all(record.as_bytes())?;
            }
            Ok(())
        })
    };
    let mut sections = Joined::open(out, b"{")?;
    JsonStream::document(decoded(document)?, |stream, section| {
        let out = sections.member(section)?;
        match section {
            "packages" | "packages.conda" => records(stream, "", out),
            "v3" => {
                copy_members(stream, out, |stream, kind, kept| records(stream, &format!(".{kind}"), kept.member(kind)?))
            }
            "signatures" => copy_members(stream, out, |stream, name, kept| {
                Ok(kept.member(name)?.write_all(stream.value()?.as_bytes())?)
            }),
            "info" => {
                let mut info = Object::parse(stream.value()?).unwrap_or_default();
                if info.raw("base_url").is_some() {
                    info.set("base_url", format!("{}/{}", view.base(), encode_path(folder)));
                }
                Ok(info.write(out)?)
            }
            _ => Ok(out.write_all(stream.value()?.as_bytes())?),
        }
    })?;
    Ok(sections.close(b"}")?)
}

pub fn render_compressed(folder: &str, document: &Document, view: &dyn View, out: &mut dyn Write) -> Result<()> {
    if document.starts_with(&ZSTD_MAGIC)? && is_fit_as_it_is(document, view)? {
        return Ok(io::copy(&mut document.reader(), out).map(drop)?);
    }
    let mut encoder = BufWriter::with_capacity(64 * 1024, zstd::Encoder::new(out, ZSTD_LEVEL)?);
    render(folder, document, view, &mut encoder)?;
    encoder.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
    Ok(())
}

/// The content, whether or not it came compressed.
pub fn decoded(document: &Document) -> Result<Box<dyn Read>> {
    if !document.starts_with(&ZSTD_MAGIC)? {
        return Ok(Box::new(document.reader()));
    }
    let mut decoder = zstd::Decoder::with_buffer(document.reader())?;
    decoder.window_log_max(MAX_WINDOW_LOG)?;
    Ok(Box::new(decoder.take(MAX_DECODED)))
}

fn is_fit_as_it_is(document: &Document, view: &dyn View) -> Result<bool> {
    Ok(!view.restricts() && base_url(document)?.is_none())
}

fn copy_members(
    stream: &mut JsonStream,
    out: &mut dyn Write,
    mut copy: impl FnMut(&mut JsonStream, &str, &mut Joined) -> Result<()>,
) -> Result<()> {
    let mut kept = Joined::open(out, b"{")?;
    stream.members(|stream, name| copy(stream, name, &mut kept))?;
    Ok(kept.close(b"}")?)
}

/// Consumes a top-level section, and calls `visit` with the file name and text of each record in it.
fn each_record(stream: &mut JsonStream, section: &str, visit: &mut dyn FnMut(&str, &str)) -> Result<()> {
    let mut records = |stream: &mut JsonStream, extension: &str| {
        stream.members(|stream, name| stream.value().map(|record| visit(&[name, extension].concat(), record)))
    };
    match section {
        "packages" | "packages.conda" => records(stream, ""),
        "v3" => stream.members(|stream, kind| records(stream, &format!(".{kind}"))),
        "signatures" => stream.members(|stream, _| stream.skip()),
        _ => stream.skip(),
    }
}

fn release(folder: &str, file: &str, record: &str) -> Option<Release> {
    let record = Object::parse(record)?;
    let checksum = |algorithm: Algorithm| Checksum::from_hex(algorithm, record.get(algorithm.name())?);
    // The server sets the first. The second is the builder's own claim.
    let time =
        ["indexed_timestamp", "timestamp"].iter().find_map(|name| record.get::<f64>(name).filter(|time| *time > 0.0));
    Some(Release {
        checksum: checksum(Algorithm::Sha256).or_else(|| checksum(Algorithm::Md5)),
        size: record.get("size").filter(|size| *size > 0),
        published: time.map(|time| if time > LAST_SECOND { (time / 1000.0).min(LAST_SECOND) } else { time } as i64),
        ..super::release(folder, file)?
    })
}
