//! The manifest: one JSON object a line, kept in a file and streamed, so that its size costs no memory.

use super::seal::check_format;
use super::{BUFFER, FORMAT, FORMAT_VERSION, damaged};
use crate::clock::Time;
use crate::digest::{Checksum, Digest};
use crate::http::{Body, Headers};
use crate::problem::{Problem, Result};
use crate::store::{Blob, Class, Entry, Fact, Layout, Release};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{BufRead, BufWriter, Read, Write};

const MAX_LINE: u64 = 1 << 20;
const MAX_REPOSITORIES: usize = 4096;
/// More than any file, and small enough to add up.
const MAX_SIZE: u64 = 1 << 50;
/// The start of the year 9000. Arithmetic on later times could overflow.
const MAX_TIME: Time = 221_845_392_000;

pub struct Manifest {
    pub head: Head,
    pub blob: Blob,
    pub(super) body: Body,
}

/// The first line.
#[derive(Deserialize, Serialize)]
pub struct Head {
    format: String,
    version: u64,
    pub created_at: Time,
    /// The bundle whose files this one leaves out.
    pub since: Option<Earlier>,
    pub repositories: Vec<Layout>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Earlier {
    pub id: String,
    pub created_at: Time,
}

/// Any later line. `is_carried` means that the blob is the archive's next member.
pub enum Record {
    Entry { entry: Box<Entry>, fact: Option<Box<Fact>>, is_carried: bool },
    Malware { blob: Blob, is_carried: bool },
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Totals {
    pub entries: u64,
    /// Those that are in the archive, and their size.
    pub files: u64,
    pub bytes: u64,
}

impl Manifest {
    /// `blob` describes the file.
    pub(super) fn open(file: File, blob: Blob) -> Result<Self> {
        let (body, mut line) = (Body::file(file, blob.size), Vec::new());
        next_line(&mut body.reader(), &mut line)?;
        let head = serde_json::from_slice(&line).unwrap_or_default();
        check_format(&head)?;
        let head = Head::deserialize(head).map_err(|error| bad_line(1, error))?;
        head.check().map_err(|cause| bad_line(1, cause))?;
        Ok(Self { head, blob, body })
    }

    /// What names the bundle.
    pub fn id(&self) -> String {
        format!("{:.16}", self.blob.digest.to_string())
    }

    pub fn each(&self, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        let (mut reader, mut line) = (self.body.reader(), Vec::new());
        next_line(&mut reader, &mut line)?;
        let mut number = 1;
        while next_line(&mut reader, &mut line)? {
            number += 1;
            let parsed: Line = serde_json::from_slice(&line).map_err(|error| bad_line(number, error))?;
            visit(parsed.into_record(&self.head).map_err(|cause| bad_line(number, cause))?)?;
        }
        Ok(())
    }
}

impl Head {
    fn check(&self) -> Result<(), String> {
        if self.repositories.len() > MAX_REPOSITORIES {
            return Err(format!("it has over {MAX_REPOSITORIES} repositories"));
        }
        time(self.created_at)?;
        if let Some(Earlier { id, created_at }) = &self.since {
            time(*created_at)?;
            (id.len() == 16).then(|| crate::digest::unhex(id)).flatten().ok_or("`since` names no bundle")?;
        }
        self.repositories.iter().try_for_each(Layout::check)
    }
}

impl Record {
    pub fn blob(&self) -> Option<Blob> {
        match self {
            Self::Entry { entry, .. } => entry.blob,
            Self::Malware { blob, .. } => Some(*blob),
        }
    }

    pub fn carried(&self) -> Option<Blob> {
        let (Self::Entry { is_carried, .. } | Self::Malware { is_carried, .. }) = self;
        self.blob().filter(|_| *is_carried)
    }
}

impl Totals {
    pub fn count(&mut self, record: &Record) {
        self.entries += u64::from(matches!(record, Record::Entry { .. }));
        if let Some(blob) = record.carried() {
            (self.files, self.bytes) = (self.files + 1, self.bytes.saturating_add(blob.size));
        }
    }
}

pub struct ManifestWriter {
    out: BufWriter<File>,
    pub totals: Totals,
}

impl ManifestWriter {
    /// `file` is empty, and open for reading too.
    pub fn new(file: File, created_at: Time, since: Option<Earlier>, repositories: Vec<Layout>) -> Result<Self> {
        let mut writer = Self { out: BufWriter::with_capacity(BUFFER, file), totals: Totals::default() };
        writer.line(&Head { format: FORMAT.into(), version: FORMAT_VERSION, created_at, since, repositories })?;
        Ok(writer)
    }

    pub fn add(&mut self, record: Record) -> Result<()> {
        self.totals.count(&record);
        self.line(&Line::from(record))
    }

    fn line(&mut self, line: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.out, line).map_err(Problem::internal)?;
        Ok(self.out.write_all(b"\n")?)
    }

    pub fn finish(self) -> Result<Manifest> {
        let file = self.out.into_inner().map_err(|failure| failure.into_error())?;
        let size = file.metadata()?.len();
        let digest = Digest::of_reader(Body::file(file.try_clone()?, size).reader())?;
        Manifest::open(file, Blob { digest, size })
    }
}

/// False at the end.
fn next_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> Result<bool> {
    line.clear();
    match reader.take(MAX_LINE).read_until(b'\n', line)? as u64 {
        MAX_LINE => Err(damaged(format_args!("its manifest has a line of over {MAX_LINE} bytes"))),
        length => Ok(length > 0),
    }
}

fn bad_line(number: u64, cause: impl std::fmt::Display) -> Problem {
    let cause: String = cause.to_string().chars().filter(|c| !c.is_control()).take(200).collect();
    damaged(format_args!("line {number} of its manifest is wrong: {cause}"))
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Line {
    Entry(Box<EntryLine>),
    Malware(BlobField),
}

#[derive(Deserialize, Serialize)]
struct EntryLine {
    repository: String,
    key: String,
    class: String,
    package: String,
    version: String,
    blob: Option<BlobField>,
    checksum: Option<String>,
    headers: String,
    source: String,
    upstream: String,
    fetched_at: Time,
    checked_at: Time,
    listing: Option<Listing>,
}

#[derive(Deserialize, Serialize)]
struct BlobField {
    sha256: String,
    size: u64,
    carried: bool,
}

/// What an index said of the file. Its link stays behind: it may be signed, and it leads nowhere from an offline box.
#[derive(Deserialize, Serialize)]
struct Listing {
    version: String,
    checksum: Option<String>,
    published: Option<Time>,
    yanked: bool,
    upstream: String,
    first_seen: Time,
}

impl From<Record> for Line {
    fn from(record: Record) -> Self {
        let field = |blob: Blob, carried| BlobField { sha256: blob.digest.to_string(), size: blob.size, carried };
        let (entry, fact, is_carried) = match record {
            Record::Malware { blob, is_carried } => return Self::Malware(field(blob, is_carried)),
            Record::Entry { entry, fact, is_carried } => (*entry, fact.map(|fact| *fact), is_carried),
        };
        Self::Entry(Box::new(EntryLine {
            repository: entry.repository,
            key: entry.key,
            class: entry.class.name().into(),
            package: entry.package,
            version: entry.version,
            blob: entry.blob.map(|blob| field(blob, is_carried)),
            checksum: entry.checksum.map(|sum| sum.to_string()),
            headers: entry.headers.as_str().into(),
            // A whole URL is where a redirect led, and may hold a secret.
            source: Some(entry.source).filter(|source| !source.contains("://")).unwrap_or_default(),
            upstream: entry.upstream,
            fetched_at: entry.fetched_at,
            checked_at: entry.checked_at,
            listing: fact.map(|Fact { release, upstream, first_seen }| Listing {
                version: release.version,
                checksum: release.checksum.map(|sum| sum.to_string()),
                published: release.published.filter(|published| time(*published).is_ok()),
                yanked: release.yanked,
                upstream,
                first_seen,
            }),
        }))
    }
}

impl Line {
    fn into_record(self, head: &Head) -> Result<Record, String> {
        let line = match self {
            Self::Malware(field) => return Ok(Record::Malware { blob: field.blob()?, is_carried: field.carried }),
            Self::Entry(line) => *line,
        };
        if !head.repositories.iter().any(|layout| layout.name == line.repository) {
            return Err(format!("the repository {:?} is not declared", line.repository));
        }
        let path = line.key.split('?').next().unwrap_or_default();
        let has_controls = |text: &&String| text.contains(char::is_control);
        if path.split('/').any(|segment| segment == "..")
            || [&line.key, &line.package, &line.version, &line.source, &line.upstream].iter().any(has_controls)
        {
            return Err(format!("the entry {:?} holds `..` or a control character", line.key));
        }
        let entry = Entry {
            id: 0,
            class: Class::named(&line.class).ok_or("the class is unknown")?,
            blob: line.blob.as_ref().map(BlobField::blob).transpose()?,
            checksum: checksum(line.checksum)?,
            headers: Headers::parse(line.headers),
            // A time in the future would keep every later bundle out.
            fetched_at: time(line.fetched_at)?.min(head.created_at),
            checked_at: time(line.checked_at)?.min(head.created_at),
            repository: line.repository,
            key: line.key,
            package: line.package,
            version: line.version,
            source: line.source,
            upstream: line.upstream,
        };
        let fact = line.listing.map(|listing| listing.into_fact(&entry).map(Box::new)).transpose()?;
        Ok(Record::Entry { entry: entry.into(), fact, is_carried: line.blob.is_some_and(|field| field.carried) })
    }
}

impl BlobField {
    fn blob(&self) -> Result<Blob, &'static str> {
        let digest = Digest::parse(&self.sha256).ok_or("`sha256` is no SHA-256")?;
        (self.size <= MAX_SIZE).then_some(Blob { digest, size: self.size }).ok_or("`size` is out of range")
    }
}

impl Listing {
    fn into_fact(self, entry: &Entry) -> Result<Fact, &'static str> {
        let release = Release {
            checksum: checksum(self.checksum)?,
            published: self.published.map(time).transpose()?,
            yanked: self.yanked,
            ..Release::new(&entry.key, &entry.package, self.version)
        };
        Ok(Fact { release, upstream: self.upstream, first_seen: time(self.first_seen)? })
    }
}

fn checksum(text: Option<String>) -> Result<Option<Checksum>, &'static str> {
    text.map(|text| Checksum::parse(&text).ok_or("a checksum cannot be read")).transpose()
}

fn time(time: Time) -> Result<Time, &'static str> {
    (0..=MAX_TIME).contains(&time).then_some(time).ok_or("a time is out of range")
}
