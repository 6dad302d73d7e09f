//! Finds one file in an index too vast to save facts for.
//!
//! Hundreds of thousands of rows would hold up the first client and swell the catalogue, for files that nobody asks
//! for. So the first look-up boils the index down to a table of fixed rows, which is kept as one of its forms, and only
//! the row that was looked up becomes a fact.

use super::download::cannot_store;
use super::forms::Turn;
use super::{Held, Visit, memory_for};
use crate::clock::{self, NEVER};
use crate::digest::{Algorithm, Checksum, Digest};
use crate::ecosystems::{Release, Resource};
use crate::http::{Body, Headers};
use crate::problem::Result;
use crate::store::Form;
use std::io::{BufWriter, Read, Write};

/// In words of eight bytes: the key's hash, size, publish time, the checksum's length, and the checksum.
type Row = [[u8; 8]; 8];
const UNKNOWN: i64 = -1;

impl Visit {
    /// Saves what a held index says of `file`, if it says anything.
    pub(super) fn look_up(&self, file: &Resource, index: &Resource, held: Held) -> Result<()> {
        let upstream = held.entry.upstream.clone();
        let table = self.table(index, held)?;
        let (mut rows, mut row, wanted) = (table.reader(), Row::default(), hash(&file.key));
        for _ in 0..table.length().unwrap_or(0) / size_of::<Row>() as u64 {
            rows.read_exact(row.as_flattened_mut())?;
            if row[0] == wanted {
                return self.engine.store.put_facts(
                    &self.repository.name,
                    &upstream,
                    &[read(&row, file)],
                    clock::now(),
                );
            }
        }
        Ok(())
    }

    fn table(&self, index: &Resource, held: Held) -> Result<Body> {
        let source = held.entry.blob.ok_or_else(|| self.absent(index))?;
        let variant = Digest::of(format!("table {} {} {}", crate::VERSION, index.key, source.digest));
        let _turn = Turn::take(&self.engine, variant);
        if let Some((_, table)) = self.kept_form(&held, variant)? {
            return Ok(table);
        }
        let (held, body) = self.open(index, held)?;
        let _memory = self.engine.scan_memory.take(memory_for(source.size));
        let store = &self.engine.store;
        let mut draft = store.blobs.draft().map_err(cannot_store)?;
        let (mut out, mut written) = (BufWriter::with_capacity(64 * 1024, &mut draft), Ok(()));
        self.repository.ecosystem.scan(index, &self.document(&held.entry, body), &mut |release| {
            if written.is_ok() {
                written = out.write_all(row(&release).as_flattened());
            }
        })?;
        written.and_then(|()| out.flush()).map_err(cannot_store)?;
        drop(out);
        let content = store.blobs.finish(draft).map_err(cannot_store)?;
        let table = content.body();
        let form = Form { blob: content.blob, headers: Headers::default(), modified_at: 0, valid_until: NEVER };
        // Eviction may have taken the entry meanwhile. This look-up can still use the table.
        let _ = store.put_form(held.entry.id, variant, form, content);
        Ok(table)
    }
}

fn hash(key: &str) -> [u8; 8] {
    Digest::of(key).short().to_le_bytes()
}

fn row(release: &Release) -> Row {
    let fitting = release.checksum.as_ref().filter(|checksum| checksum.algorithm <= Algorithm::Sha256);
    let checksum = fitting.map_or(&[][..], |checksum| &checksum.bytes);
    let numbers = [release.size.map(|size| size as i64), release.published, Some(checksum.len() as i64)];
    let mut row = Row::default();
    row[0] = hash(&release.key);
    row[1..4].copy_from_slice(&numbers.map(|number| number.unwrap_or(UNKNOWN).to_le_bytes()));
    row[4..].as_flattened_mut()[..checksum.len()].copy_from_slice(checksum);
    row
}

fn read(row: &Row, file: &Resource) -> Release {
    let number = |word: usize| Some(i64::from_le_bytes(row[word])).filter(|number| *number != UNKNOWN);
    let bytes = number(3).and_then(|length| row[4..].as_flattened().get(..length as usize)).unwrap_or_default();
    let algorithms = [Algorithm::Md5, Algorithm::Sha1, Algorithm::Sha256];
    Release {
        size: number(1).map(|size| size as u64),
        published: number(2),
        checksum: algorithms.into_iter().find_map(|algorithm| Checksum::new(algorithm, bytes.into())),
        ..Release::new(&file.key, &file.package, &file.version)
    }
}
