//! What the Linux distributions share: a signed root whose signature is served in step with it, and compressed lists
//! of packages.

use super::*;
use crate::digest::Digest;
use std::io::{BufReader, Read};

/// Stops a decompression bomb.
const MAX_UNPACKED: u64 = 2 << 30;

/// A detached signature is kept under the digest of what it signs, so that a new root never meets an old signature.
pub(super) fn signature_of(root: Resource, signature: Resource, sources: &dyn Sources) -> Result<Resource> {
    let Ok(document) = sources.read(&root) else { return Ok(signature) };
    let key = format!("{}?of={}", signature.key, Digest::of_reader(document.reader())?);
    Ok(Resource { key, ..signature }.tied_to(root))
}

/// Before a signature is fetched its root is confirmed, or else today's signature would be filed under an older root.
pub(super) fn confirm_root(resource: &Resource, sources: &dyn Sources) -> Result<()> {
    match &resource.tied_to {
        Some(root) if resource.key.contains("?of=") => sources.refresh(root).map(drop),
        _ => Ok(()),
    }
}

/// The folder of a key, with its slash, and the file's name.
pub(super) fn split_folder(key: &str) -> (&str, &str) {
    key.split_at(key.rfind('/').map_or(0, |slash| slash + 1))
}

/// `name-version-revision`, where only the name may hold further dashes.
pub(super) fn split_version(stem: &str) -> (&str, &str) {
    stem.rmatch_indices('-').nth(1).map_or((stem, ""), |(dash, _)| (&stem[..dash], &stem[dash + 1..]))
}

/// An index as a stream of plain bytes, however it is compressed.
pub(super) fn unpacked(document: &Document) -> Result<impl Read + use<>> {
    let packed = document.reader();
    let plain: Box<dyn Read> = if document.starts_with(b"\x1f\x8b")? {
        Box::new(flate2::bufread::MultiGzDecoder::new(packed))
    } else if document.starts_with(b"\xfd7zXZ")? {
        Box::new(lzma_rust2::XzReader::new(packed, true))
    } else if document.starts_with(b"\x28\xb5\x2f\xfd")? {
        Box::new(zstd::Decoder::with_buffer(packed)?)
    } else {
        Box::new(packed)
    };
    Ok(plain.take(MAX_UNPACKED))
}

/// Calls `visit` with the named fields of each record of `Name: value` lines. A missing one is empty.
pub(super) fn each_stanza<const N: usize>(
    index: impl Read,
    names: [&str; N],
    mut visit: impl FnMut([&str; N]),
) -> Result<()> {
    let mut values = [const { String::new() }; N];
    super::document::each_line(BufReader::new(index.chain(&b"\n\n"[..])), |line| {
        let text = String::from_utf8_lossy(line);
        if let Some((name, value)) = text.split_once(':') {
            names.iter().position(|wanted| *wanted == name).inspect(|at| values[*at] = value.trim().into());
        } else if text.trim().is_empty() && values.iter().any(|value| !value.is_empty()) {
            visit(values.each_ref().map(String::as_str));
            values.iter_mut().for_each(String::clear);
        }
        Ok(())
    })
    .map_err(Problem::malformed)
}

/// One file of the package that is being looked for.
pub(super) struct Listed {
    pub version: String,
    pub key: String,
}

/// The keys of the newest version's files. A wanted version may leave out the epoch and the packager's revision.
pub(super) fn newest_of(
    mut files: Vec<Listed>,
    order: Order,
    package: &str,
    wanted: Option<&str>,
) -> Result<Vec<String>> {
    let without_epoch = |version: &str| version.split_once(':').map_or(version, |(_, rest)| rest).to_owned();
    let is_wanted = |version: &str| {
        wanted.is_none_or(|wanted| {
            format!("{}-", without_epoch(version)).starts_with(&format!("{}-", without_epoch(wanted)))
        })
    };
    files.retain(|file| is_wanted(&file.version) && file.key.split('/').all(is_segment));
    let newest = order.newest(files.iter().map(|file| file.version.as_str())).ok_or_else(|| match wanted {
        Some(version) => Problem::not_found(format_args!("{package} has no version {version}")),
        None => Problem::not_found(format_args!("{package} is not in the index")),
    })?;
    Ok(files.iter().filter(|file| file.version == newest).map(|file| file.key.clone()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stanzas_read_the_same_with_any_line_ending() {
        let read = |text: &str| {
            let mut found = Vec::new();
            each_stanza(text.as_bytes(), ["P", "V"], |fields| found.push(fields.join(" "))).unwrap();
            found
        };
        let seed = "P: a\nText: x\n P: y\nV:1:2\n\n\nP:b";
        assert_eq!(read(seed), ["a 1:2", "b "]);
        crate::fuzz::text_mutations(&[seed], 500, |text| assert_eq!(read(text), read(&text.replace('\n', "\r\n"))));
    }
}
