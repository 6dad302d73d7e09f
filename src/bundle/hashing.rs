//! Hashes a stream as it is read. A long one is hashed on a second thread, beside the reading and writing.

use crate::digest::{Algorithm, Hasher};
use crate::store::Blob;
use std::io::{self, Read};
use std::sync::mpsc::sync_channel;

/// Below this, starting a thread costs more than it saves.
const LONG: u64 = 2 << 20;
/// Small enough that the allocator reuses the memory.
const BATCH: usize = 48 * 1024;
const BATCHES_IN_FLIGHT: usize = 32;

/// Lets `consume` read up to `size` bytes of `source`, and says what they were.
pub fn hashed(source: impl Read, size: u64, consume: impl FnOnce(&mut dyn Read) -> io::Result<()>) -> io::Result<Blob> {
    let (mut source, mut hasher) = (source.take(size), Hasher::new(Algorithm::Sha256));
    if size < LONG {
        consume(&mut Tee(&mut source, |bytes: &[u8]| hasher.update(bytes)))?;
    } else {
        std::thread::scope(|scope| {
            let (sender, batches) = sync_channel::<Vec<u8>>(BATCHES_IN_FLIGHT);
            let hash = || batches.into_iter().for_each(|batch| hasher.update(&batch));
            std::thread::Builder::new().spawn_scoped(scope, hash)?;
            let mut batch = Vec::new();
            consume(&mut Tee(&mut source, |bytes: &[u8]| {
                batch.extend_from_slice(bytes);
                if batch.len() >= BATCH {
                    let _ = sender.send(std::mem::replace(&mut batch, Vec::with_capacity(BATCH)));
                }
            }))?;
            sender.send(batch).map_err(io::Error::other)
        })?;
    }
    Ok(Blob { digest: hasher.finish().digest().expect("the hasher is SHA-256"), size: size - source.limit() })
}

struct Tee<R, F>(R, F);

impl<R: Read, F: FnMut(&[u8])> Read for Tee<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|read| self.1(&buffer[..*read]))
    }
}
