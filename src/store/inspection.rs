//! Hashes every blob and compares the disk with the catalogue, while the server goes on working.

use super::{Blob, Store};
use crate::clock;
use crate::database::Sql;
use crate::digest::Digest;
use crate::problem::{Context, Result};
use crate::sorting::Arrange;
use crate::sync::{Lock, in_parallel};
use serde::Serialize;
use std::fs::{self, File};
use std::io;

const BATCH: i64 = 1024;
const THREADS: usize = 4;
const MAX_NAMED: usize = 100;

#[derive(Default, Serialize)]
pub struct Inspection {
    pub files: u64,
    pub bytes: u64,
    pub damaged: u64,
    pub missing: u64,
    /// Files that the catalogue does not know, which a crash can leave.
    pub stray: u64,
    /// The entries that lead to a damaged or missing file, and the first few of their names.
    pub entries: u64,
    pub examples: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Damaged,
    Missing,
}

impl Store {
    /// `repair` removes what is wrong, and puts it on the wanted list.
    pub fn inspect(&self, repair: bool) -> Result<Inspection> {
        let mut report = Inspection::default();
        // So that a file that is gone was not merely evicted.
        let staging = self.staging()?;
        let bad = self.find_bad_blobs(&mut report)?;
        let entries = self.entries_with(&bad, repair, &mut report)?;
        drop(staging);
        if repair {
            let uses_bad = "SELECT id, digest FROM forms";
            self.catalogue.write(|sql| {
                let mut forms = Vec::new();
                for row in sql.prepare(uses_bad)?.query_map([], |row| <(i64, Digest)>::try_from(row))? {
                    forms.extend(Some(row?).filter(|(_, digest)| bad.binary_search(digest).is_ok()));
                }
                forms.iter().try_for_each(|(id, _)| sql.run("DELETE FROM forms WHERE id = ?", [id]).map(drop))
            })?;
            self.remove(&entries)?;
        }
        self.find_strays(repair, &mut report)?;
        Ok(report)
    }

    /// In order.
    fn find_bad_blobs(&self, report: &mut Inspection) -> Result<Vec<Digest>> {
        let (faults, mut after) = (Lock::new(Vec::new()), Vec::new());
        loop {
            let query = "SELECT digest, size FROM blobs WHERE digest > ? ORDER BY digest LIMIT ?";
            let read = |row: &rusqlite::Row| Ok(Blob { digest: row.get(0)?, size: row.get::<_, i64>(1)? as u64 });
            let batch = self.catalogue.read(|sql| sql.rows(query, (&after, BATCH), read))?;
            let Some(last) = batch.last() else { break };
            after = last.digest.0.to_vec();
            report.files += batch.len() as u64;
            report.bytes += batch.iter().map(|blob| blob.size).sum::<u64>();
            in_parallel(THREADS, batch, |blob| {
                let fault = self.fault_in(blob).transpose();
                faults.lock().extend(fault.map(|fault| (blob.digest, fault)));
            });
        }
        let mut bad = Vec::new();
        for (digest, fault) in faults.lock().drain(..) {
            *if fault? == Fault::Missing { &mut report.missing } else { &mut report.damaged } += 1;
            bad.push(digest);
        }
        bad.arrange();
        Ok(bad)
    }

    /// A file that cannot be opened may be sound, so that is an error and not a fault.
    fn fault_in(&self, blob: Blob) -> Result<Option<Fault>> {
        let path = self.blobs.path(blob.digest);
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Some(Fault::Missing)),
            opened => opened.context(format_args!("cannot read {}", path.display()))?,
        };
        Ok(Digest::of_reader(file).ok().is_none_or(|digest| digest != blob.digest).then_some(Fault::Damaged))
    }

    fn entries_with(&self, bad: &[Digest], repair: bool, report: &mut Inspection) -> Result<Vec<i64>> {
        let mut ids = Vec::new();
        if bad.is_empty() {
            return Ok(ids);
        }
        let is_bad = |blob: Blob| bad.binary_search(&blob.digest).is_ok();
        self.each_entry(
            |entry| entry.blob.is_some_and(is_bad),
            |entry, _| {
                ids.push(entry.id);
                report.examples.extend((ids.len() <= MAX_NAMED).then(|| format!("{} {}", entry.repository, entry.key)));
                if repair {
                    self.want(&entry.repository, &entry.key, &entry.package, &entry.version, clock::now())?;
                }
                Ok(())
            },
        )?;
        report.entries = ids.len() as u64;
        Ok(ids)
    }

    fn find_strays(&self, repair: bool, report: &mut Inspection) -> Result<()> {
        let is_known = |sql: &rusqlite::Connection, digest| {
            sql.value::<i64>("SELECT 1 FROM blobs WHERE digest = ?", [digest]).map(|row| row.is_some())
        };
        for shelf in
            (0..=u8::MAX).map(|byte| self.blobs.root().join(format!("{byte:02x}"))).filter(|path| path.is_dir())
        {
            for file in fs::read_dir(&shelf).context(format_args!("cannot read {}", shelf.display()))? {
                let file = file?;
                let Some(digest) = file.file_name().to_str().and_then(Digest::parse) else { continue };
                if self.catalogue.read(|sql| is_known(sql, digest))? {
                    continue;
                }
                // Files come and go inside transactions, so only inside one is the answer certain.
                self.catalogue.write(|sql| {
                    let is_stray = !is_known(sql, digest)? && file.path().exists();
                    report.stray += u64::from(is_stray);
                    if is_stray && repair { Ok(fs::remove_file(file.path())?) } else { Ok(()) }
                })?;
            }
        }
        Ok(())
    }
}
