//! Hashes: the SHA-256 that names a blob, and the checksums that indexes publish.

use crate::problem::Result;
use crate::sync::pipeline;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use ring::rand::SecureRandom;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use sha2::Digest as _;
use std::fmt;
use std::io::{self, Read, Write};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(sha2::Sha256::digest(bytes).into())
    }

    pub fn of_reader(reader: impl Read) -> io::Result<Self> {
        Ok(Checksum::of_reader(Algorithm::Sha256, reader)?.digest().expect("the algorithm is SHA-256"))
    }

    pub fn parse(hex: &str) -> Option<Self> {
        Some(Self(unhex(hex)?.try_into().ok()?))
    }

    /// The first eight bytes, for tables in memory.
    pub fn short(&self) -> u64 {
        u64::from_be_bytes(*self.0.first_chunk().expect("a digest has 32 bytes"))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&hex(&self.0))
    }
}

/// In rising order of strength. The numbers are stored.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Algorithm {
    Md5 = 0,
    Sha1 = 1,
    Sha256 = 2,
    Sha384 = 3,
    Sha512 = 4,
}

impl Algorithm {
    /// Each with its name and the length of its output.
    const ALL: [(Self, &str, usize); 5] = [
        (Self::Md5, "md5", 16),
        (Self::Sha1, "sha1", 20),
        (Self::Sha256, "sha256", 32),
        (Self::Sha384, "sha384", 48),
        (Self::Sha512, "sha512", 64),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(_, known, _)| known.eq_ignore_ascii_case(name)).map(|(algorithm, ..)| *algorithm)
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// Displayed and parsed as `algorithm:hex`. The greater of two is the one of the stronger algorithm.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Checksum {
    pub algorithm: Algorithm,
    pub bytes: Vec<u8>,
}

impl Checksum {
    pub fn new(algorithm: Algorithm, bytes: Vec<u8>) -> Option<Self> {
        (bytes.len() == Algorithm::ALL[algorithm as usize].2).then_some(Self { algorithm, bytes })
    }

    pub fn from_hex(algorithm: Algorithm, hex: &str) -> Option<Self> {
        Self::new(algorithm, unhex(hex)?)
    }

    /// Reads `algorithm:hex` or `algorithm=hex`.
    pub fn parse(text: &str) -> Option<Self> {
        let (name, hex) = text.split_once([':', '='])?;
        Self::from_hex(Algorithm::named(name)?, hex)
    }

    /// The strongest value of a Subresource Integrity string such as `sha512-BASE64 sha1-BASE64`.
    pub fn from_integrity(text: &str) -> Option<Self> {
        let parse = |value: &str| {
            let (name, encoded) = value.split('?').next()?.split_once('-')?;
            Self::new(Algorithm::named(name)?, BASE64_STANDARD.decode(encoded).ok()?)
        };
        text.split_whitespace().filter_map(parse).max()
    }

    pub fn of_reader(algorithm: Algorithm, reader: impl Read) -> io::Result<Self> {
        let mut hasher = Hasher::new(algorithm);
        io::copy(&mut io::BufReader::with_capacity(64 * 1024, reader), &mut hasher)?;
        Ok(hasher.finish())
    }

    pub fn digest(&self) -> Option<Digest> {
        (self.algorithm == Algorithm::Sha256).then(|| self.bytes.as_slice().try_into().ok().map(Digest))?
    }

    pub fn hex(&self) -> String {
        hex(&self.bytes)
    }
}

impl From<Digest> for Checksum {
    fn from(digest: Digest) -> Self {
        Self { algorithm: Algorithm::Sha256, bytes: digest.0.to_vec() }
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.algorithm.name(), self.hex())
    }
}

/// Hashes whatever is written to it.
#[derive(Clone)]
pub struct Hasher {
    algorithm: Algorithm,
    state: State,
}

#[derive(Clone)]
enum State {
    Md5(md5::Md5),
    Sha256(sha2::Sha256),
    Other(Box<ring::digest::Context>),
}

impl Hasher {
    pub fn new(algorithm: Algorithm) -> Self {
        let other = |algorithm| State::Other(Box::new(ring::digest::Context::new(algorithm)));
        let state = match algorithm {
            Algorithm::Md5 => State::Md5(md5::Md5::new()),
            Algorithm::Sha1 => other(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY),
            Algorithm::Sha256 => State::Sha256(sha2::Sha256::new()),
            Algorithm::Sha384 => other(&ring::digest::SHA384),
            Algorithm::Sha512 => other(&ring::digest::SHA512),
        };
        Self { algorithm, state }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        match &mut self.state {
            State::Md5(state) => state.update(bytes),
            State::Sha256(state) => state.update(bytes),
            State::Other(state) => state.update(bytes),
        }
    }

    pub fn finish(self) -> Checksum {
        let bytes = match self.state {
            State::Md5(state) => state.finalize().to_vec(),
            State::Sha256(state) => state.finalize().to_vec(),
            State::Other(state) => state.finish().as_ref().to_vec(),
        };
        Checksum { algorithm: self.algorithm, bytes }
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Lets `consume` read `source`, and hashes what it reads: beside it on a second thread, if that is much.
pub fn hashed<T>(
    algorithm: Algorithm,
    source: &mut dyn Read,
    consume: impl FnOnce(&mut dyn Read) -> Result<T>,
) -> Result<(T, Checksum)> {
    let mut hasher = Hasher::new(algorithm);
    let hash = |pieces: Vec<Vec<u8>>| {
        pieces.iter().for_each(|piece| hasher.update(piece));
        Ok(())
    };
    let consumed = pipeline(8, |also| consume(&mut Tee { source, also }), hash)?;
    Ok((consumed, hasher.finish()))
}

struct Tee<'a> {
    source: &'a mut dyn Read,
    also: &'a mut dyn FnMut(Vec<u8>) -> Result<()>,
}

impl Read for Tee<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.source.read(buffer)?;
        let passed = buffer[..read].chunks(32 * 1024).try_for_each(|piece| (self.also)(piece.into()));
        passed.map(|()| read).map_err(|problem| io::Error::other(problem.to_string()))
    }
}

pub fn hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    let digits: Vec<_> = bytes.iter().map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect();
    String::from_utf8(digits.into_flattened()).expect("digits are text")
}

pub fn unhex(text: &str) -> Option<Vec<u8>> {
    let (pairs, []) = text.as_bytes().as_chunks() else { return None };
    // The low four bits of `a` and `A` are 1, and only letters have the seventh bit.
    let nibble = |digit: u8| (digit & 15) + (digit >> 6) * 9;
    let bytes = || pairs.iter().map(|&[high, low]| nibble(high) << 4 | nibble(low)).collect();
    text.bytes().all(|digit| digit.is_ascii_hexdigit()).then(bytes)
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    ring::rand::SystemRandom::new().fill(&mut bytes).expect("the kernel supplies random bytes");
    bytes
}

impl ToSql for Digest {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        parameter.assign_transient_blob(self.0)
    }
}

impl FromSql for Digest {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(Self)
    }
}

/// Stored as the algorithm's number, then the hash.
impl ToSql for Checksum {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        parameter.assign_transient_blob([&[self.algorithm as u8], self.bytes.as_slice()].concat())
    }
}

impl FromSql for Checksum {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let parse =
            |(number, bytes): (&u8, &[u8])| Self::new(Algorithm::ALL.get(usize::from(*number))?.0, bytes.into());
        value.as_blob()?.split_first().and_then(parse).ok_or(FromSqlError::InvalidType)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integrity_strings_give_their_strongest_value() {
        let of = |algorithm| Checksum::of_reader(algorithm, &b"abc"[..]).unwrap();
        let written = |sum: Checksum| format!("{}-{}", sum.algorithm.name(), BASE64_STANDARD.encode(sum.bytes));
        let text = format!("{} whirlpool-AAAA {}?x", written(of(Algorithm::Sha1)), written(of(Algorithm::Sha512)));
        assert_eq!(Checksum::from_integrity(&text), Some(of(Algorithm::Sha512)));
        assert_eq!(of(Algorithm::Md5).to_string(), "md5:900150983cd24fb0d6963f7d28e17f72");
        assert_eq!(Checksum::parse("SHA1=A9993E364706816ABA3E25717850C26C9CD0D89D"), Some(of(Algorithm::Sha1)));
        assert_eq!(Checksum::parse("sha256:abc"), None);
    }
}
