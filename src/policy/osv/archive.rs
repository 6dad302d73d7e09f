//! Reads a zip of OSV records one file at a time, so that its size does not matter.

use super::record::MAX_RECORD;
use super::{List, Merged, Record};
use crate::problem::{Context, Problem, Result};
use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, ReaderAt, ZipArchive, ZipFileHeaderRecord};
use std::fs::File;
use std::io::Read;

impl List {
    /// A file that is no record is skipped and counted. An archive with nothing else is an error.
    pub fn import(&self, file: File) -> Result<Merged> {
        let mut directory = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
        let archive = ZipArchive::from_file(file, &mut directory).map_err(unreadable)?;
        let mut entries = archive.entries(&mut directory);
        let (mut json, mut skipped, mut first_fault) = (Vec::new(), 0, None);
        let mut inflater = Inflater::new(Box::new(std::io::empty()));
        let mut next = || -> Result<Option<Record>> {
            while let Some(entry) = entries.next_entry().map_err(unreadable)? {
                let name = String::from_utf8_lossy(entry.file_path().as_ref()).into_owned();
                // macOS adds a `._` twin for each file that it zips.
                if !name.to_ascii_lowercase().ends_with(".json") || name.starts_with("__MACOSX/") {
                    continue;
                }
                extract(&archive, &entry, &mut inflater, &mut json).context(format_args!("{name:.200?}"))?;
                let too_large = || Problem::bad_request(format_args!("it is over {MAX_RECORD} bytes"));
                let record = if json.len() as u64 > MAX_RECORD { Err(too_large()) } else { Record::parse(&json) };
                match record.context(format_args!("{name:.200?}")) {
                    Ok(record) => return Ok(Some(record)),
                    Err(fault) => (skipped, first_fault) = (skipped + 1, first_fault.take().or(Some(fault))),
                }
            }
            Ok(None)
        };
        let merged = self.merge(std::iter::from_fn(|| next().transpose()))?;
        match first_fault {
            Some(fault) if merged.read == 0 => return Err(fault).context("it holds no OSV record"),
            None if merged.read == 0 => return Err(Problem::bad_request("it holds no OSV record")),
            Some(fault) => log::warn!("{skipped} files are not OSV records; the first is {fault}"),
            None => {}
        }
        Ok(Merged { skipped, ..merged })
    }
}

/// One for a whole archive. A new one for each file leaves the heap so full of holes that it grows by hundreds of MB.
type Inflater<'a> = DeflateDecoder<Box<dyn Read + 'a>>;

/// Stops one byte past the limit.
fn extract<'a>(
    archive: &'a ZipArchive<impl ReaderAt>,
    entry: &ZipFileHeaderRecord,
    inflater: &mut Inflater<'a>,
    json: &mut Vec<u8>,
) -> Result<()> {
    let content = archive.get_entry(entry.wayfinder()).map_err(unreadable)?;
    let plain: &mut dyn Read = match entry.compression_method() {
        CompressionMethod::DEFLATE => {
            inflater.reset(Box::new(content.reader()));
            inflater
        }
        CompressionMethod::STORE => &mut content.reader(),
        _ => return Err(unreadable("it is neither stored nor deflated")),
    };
    json.clear();
    content.verifying_reader(plain).take(MAX_RECORD + 1).read_to_end(json).map(drop).map_err(unreadable)
}

fn unreadable(cause: impl std::fmt::Display) -> Problem {
    Problem::bad_request(format_args!("not a readable zip archive ({cause})"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn a_damaged_archive_is_refused_or_gives_the_record_unchanged() {
        let json = br#"{"id":"MAL-1","modified":"2025-01-01T00:00:00Z","summary":"Bad"}"#;
        let mut seed = Vec::new();
        let mut archive = rawzip::ZipArchiveWriter::new(&mut seed);
        let (mut entry, config) = archive.new_file("MAL-1.json").start().unwrap();
        let mut writer = config.wrap(&mut entry);
        writer.write_all(json).unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.finish(descriptor).unwrap();
        archive.finish().unwrap();

        let directory = tempfile::tempdir().unwrap();
        let list = List::new(directory.path().join("list.db"), Default::default());
        crate::fuzz::mutations(&[seed], 300, |bytes| {
            let mut file = list.scratch_file().unwrap();
            file.write_all(bytes).unwrap();
            assert!(list.import(file).err().is_none_or(|problem| problem.status == 400));
        });
        let mut held = Vec::new();
        list.export(0, |record| {
            held.push(record);
            Ok(())
        })
        .unwrap();
        assert_eq!(held, [Record::parse(json).unwrap()]);
    }
}
