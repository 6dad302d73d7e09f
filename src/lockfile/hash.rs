//! The many spellings of a file's hash, turned into `algorithm:hex`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Fault;

/// With the length of each in hexadecimal digits.
const ALGORITHMS: [(&str, usize); 4] = [("md5", 32), ("sha1", 40), ("sha256", 64), ("sha512", 128)];

/// `None` for an algorithm that Depsilo does not compute.
pub fn from_hex(algorithm: &str, digits: &str) -> Result<Option<String>, Fault> {
    let Some((algorithm, length)) = ALGORITHMS.iter().find(|(known, _)| known.eq_ignore_ascii_case(algorithm)) else {
        return Ok(None);
    };
    if digits.len() != *length || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Fault::invalid(&format!("{algorithm} hash"), digits));
    }
    Ok(Some(format!("{algorithm}:{}", digits.to_ascii_lowercase())))
}

/// Reads hashes written `algorithm:hex` or `algorithm=hex`.
pub fn from_labelled<'a>(hashes: impl IntoIterator<Item = &'a str>) -> Result<Vec<String>, Fault> {
    let mut known = Vec::new();
    for hash in hashes {
        let (algorithm, digits) = hash.split_once([':', '=']).ok_or_else(|| Fault::invalid("hash", hash))?;
        known.extend(from_hex(algorithm, digits)?);
    }
    Ok(known)
}

/// Reads Subresource Integrity text. As in npm, only the strongest algorithm in it counts.
pub fn from_integrity(integrity: &str) -> Result<Vec<String>, Fault> {
    let mut known = Vec::new();
    for hash in integrity.split_whitespace() {
        let invalid = || Fault::invalid("integrity hash", hash);
        let (algorithm, encoded) = hash.split_once('-').ok_or_else(invalid)?;
        let bytes = BASE64_STANDARD.decode(encoded.split('?').next().unwrap_or_default()).map_err(|_| invalid())?;
        known.extend(from_hex(algorithm, &crate::digest::hex(&bytes)).map_err(|_| invalid())?);
    }
    let strongest = known.iter().map(String::len).max();
    known.retain(|hash| Some(hash.len()) == strongest);
    Ok(known)
}
