//! Brings one ecosystem's records up to date from the feed: its archive the first time, and then only what changed.

use super::list::MICROSECONDS;
use super::record::{MAX_RECORD, ecosystem_called, is_id, parse_modified};
use super::{List, Record};
use crate::clock::{self, DAY};
use crate::config::{Blocklist, UpstreamConfig};
use crate::ecosystems::Ecosystem;
use crate::http::{Headers, encode_segment};
use crate::problem::{Context, IfFound, Problem, Result};
use crate::sync::{Lock, in_parallel};
use crate::upstream::{Call, Target, Upstream};
use std::io::{self, BufRead, BufReader, Read};

const PUBLIC_FEED: &str = "https://osv-vulnerabilities.storage.googleapis.com";
const MAX_ARCHIVE: u64 = 4 << 30;
const MAX_LISTING: u64 = 16 << 20;
/// With more changes than this, the archive is the shorter way.
const MAX_CHANGES: usize = 2000;
const REQUESTS_AT_ONCE: usize = 4;
const RECORDS_AT_ONCE: usize = 64;
/// A record can reach the feed later than its own `modified` says.
const LOOK_BACK: i64 = 3 * DAY * MICROSECONDS;

pub struct Source {
    upstream: Upstream,
    settings: Blocklist,
}

impl Source {
    /// `None` when there is no address to ask.
    pub fn new(settings: &Blocklist, may_use_public: bool) -> Result<Option<Self>> {
        let mirror = settings.mirror_url.as_ref().map(|url| url.expose()).filter(|url| !url.trim().is_empty());
        let Some(url) = mirror.or(may_use_public.then_some(PUBLIC_FEED)) else { return Ok(None) };
        let config = UpstreamConfig::new("osv", "", url)
            .and_then(|mut config| config.set_proxy(settings.proxy.clone()).map(|()| config))
            .map_err(Problem::bad_request)
            .context("`supply_chain.blocklist`")?;
        Ok(Some(Self { upstream: Upstream::new(config, ""), settings: settings.clone() }))
    }

    /// Returns the number of records that changed. The outcome is also kept with the list.
    pub fn sync(&self, list: &List, ecosystem: Ecosystem) -> Result<u64> {
        let name = ecosystem.about().name;
        let outcome = self.catch_up(list, ecosystem, list.feed(name)?.cursor);
        // One record from the future must not make the feed look read for years.
        let cursor = outcome.as_ref().map(|(cursor, _)| (*cursor).min(clock::now() * MICROSECONDS));
        list.note_sync(name, cursor)?;
        outcome.map(|(_, changed)| changed)
    }

    fn catch_up(&self, list: &List, ecosystem: Ecosystem, cursor: i64) -> Result<(i64, u64)> {
        let folder = encode_segment(&self.folder(ecosystem)?);
        let listing = if cursor == 0 { None } else { self.get(format!("{folder}/modified_id.csv")).if_found()? };
        let Some(listing) = listing else { return self.take_archive(list, &folder) };
        let (mut wanted, mut newest) = (Vec::new(), cursor);
        for line in BufReader::new(listing.take(MAX_LISTING)).lines() {
            let line = line.map_err(|error| self.upstream.failure(error))?;
            let Some((modified, id)) = parse_change(&line)? else { continue };
            if modified < cursor - LOOK_BACK {
                break;
            }
            newest = newest.max(modified);
            if list.modified(id)?.is_none_or(|held| held < modified) {
                wanted.push(id.to_owned());
            }
            if wanted.len() > MAX_CHANGES {
                return self.take_archive(list, &folder);
            }
        }
        let mut changed = 0;
        for ids in wanted.chunks(RECORDS_AT_ONCE) {
            changed += self.take_records(list, &folder, ids)?;
        }
        Ok((newest, changed))
    }

    /// The table of ecosystems has only the start of a dotted name.
    fn folder(&self, ecosystem: Ecosystem) -> Result<String> {
        let about = ecosystem.about();
        if let Some(folder) = self.settings.folders.get(about.name) {
            return Ok(folder.trim().trim_matches('/').into());
        }
        let listing = self.read("ecosystems.txt".into()).if_found()?.unwrap_or_default();
        let is_own = |line: &&str| ecosystem_called(line).is_some_and(|called| called.about().name == about.name);
        let listing = String::from_utf8_lossy(&listing);
        Ok(listing.trim_start_matches('\u{feff}').lines().find(is_own).or(about.osv).unwrap_or_default().trim().into())
    }

    fn take_archive(&self, list: &List, folder: &str) -> Result<(i64, u64)> {
        let (path, mut file) = (format!("{folder}/all.zip"), list.scratch_file()?);
        let size = io::copy(&mut self.get(path.clone())?.take(MAX_ARCHIVE), &mut file).context(&path)?;
        if size == MAX_ARCHIVE {
            return Err(self.upstream.failure(format_args!("{path} is over {MAX_ARCHIVE} bytes")));
        }
        list.import(file).map(|merged| (merged.newest, merged.changed)).context(path)
    }

    /// A record that is gone or unreadable must not hold up the others for ever.
    fn take_records(&self, list: &List, folder: &str, ids: &[String]) -> Result<u64> {
        let (records, failure) = (Lock::new(Vec::new()), Lock::new(Ok(())));
        in_parallel(REQUESTS_AT_ONCE, ids.iter().collect(), |id| {
            match self.read(format!("{folder}/{}.json", encode_segment(id))).and_then(|json| Record::parse(&json)) {
                Ok(record) => records.lock().push(Ok(record)),
                Err(problem) if matches!(problem.status, 400 | 404) => log::warn!("skipping {id}: {problem}"),
                Err(problem) => *failure.lock() = Err(problem),
            }
        });
        let merged = list.merge(records.lock().drain(..))?;
        failure.lock().clone().map(|()| merged.changed)
    }

    fn read(&self, path: String) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.get(path)?.take(MAX_RECORD).read_to_end(&mut bytes).map_err(|error| self.upstream.failure(error))?;
        Ok(bytes)
    }

    fn get(&self, path: String) -> Result<impl Read + use<>> {
        let (target, headers) = (Target::Path(path), Headers::default().with("Accept-Encoding", "identity"));
        let response = self.upstream.call(Call::get(&target, &headers))?;
        match response.status {
            200 => Ok(response.body),
            404 => Err(Problem::not_found(format_args!("the feed at {} has no {target}", self.upstream.name()))),
            _ => Err(self.upstream.refusal(&response)),
        }
    }
}

/// A line of `modified_id.csv`. `None` for a blank one.
fn parse_change(line: &str) -> Result<Option<(i64, &str)>> {
    let line = line.trim_start_matches('\u{feff}').trim();
    let change = line.split_once(',').and_then(|(time, id)| Some((parse_modified(time)?, id.trim())));
    match change.filter(|(_, id)| is_id(id)) {
        None if !line.is_empty() => Err(Problem::malformed("modified_id.csv has a line that is not `TIME,ID`")),
        change => Ok(change),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_names_one_file_in_its_folder_or_is_refused() {
        let line = "\u{feff}1970-01-01T00:00:01.5Z, MAL-2025-1\r";
        assert_eq!(parse_change(line).unwrap(), Some((1_500_000, "MAL-2025-1")));
        crate::fuzz::text_mutations(&[line], 500, |line| {
            assert!(parse_change(line).ok().flatten().is_none_or(|(_, id)| !id.contains(['/', '?', '#', '%', ' '])));
        });
    }
}
