//! Says what blob a stream was, once it has been read.

use crate::digest::{Algorithm, hashed};
use crate::problem::Result;
use crate::store::Blob;
use std::io::{self, Read};

/// Lets `consume` read up to `size` bytes of `source`.
pub fn measured(
    source: &mut dyn Read,
    size: u64,
    consume: &mut dyn FnMut(&mut dyn Read) -> io::Result<()>,
) -> Result<Blob> {
    let mut source = source.take(size);
    let ((), checksum) = hashed(Algorithm::Sha256, &mut source, |source| Ok(consume(source)?))?;
    Ok(Blob { digest: checksum.digest().expect("the algorithm is SHA-256"), size: size - source.limit() })
}
