//! Compares a fetched file with the bytes first seen under its name.

use super::Visit;
use crate::config::Mode;
use crate::digest::Digest;
use crate::ecosystems::Resource;
use crate::policy::Objection;
use crate::problem::Result;
use crate::store::Class;

impl Visit {
    /// Fails if an immutable file has changed. Runs before any client has the last byte.
    pub(super) fn check_against_first_sight(&self, file: &Resource, digest: Digest, upstream: &str) -> Result<()> {
        let (store, repository) = (&self.engine.store, &self.repository.name);
        let sighting = if file.class == Class::Index { None } else { store.sighting(repository, &file.key)? };
        let Some(first) = sighting.filter(|first| first.digest != digest) else { return Ok(()) };
        let detection = self.engine.policy.settings().given.tamper_detection;
        // Bytes from before the name was reserved are another package's.
        if detection.enabled && self.admits(&file.package, &first.upstream) {
            if file.class == Class::Immutable {
                store.note_change(first.id, digest, upstream)?;
                let problem = self.record(&Objection::tamper(&first, digest, detection.mode), file);
                return if detection.mode == Mode::Block { Err(problem) } else { Ok(()) };
            }
            let reason = format!("{} was republished: sha256 {} is now {digest}", file.key, first.digest);
            self.audit("file_replaced", file, &reason);
        }
        store.replace_sighting(first.id, digest, upstream)
    }

    /// Such a file is checked whole before a client sees any of it, so that the client can be told why it is refused.
    pub(super) fn is_suspect(&self, file: &Resource) -> bool {
        let sighting = || self.engine.store.sighting(&self.repository.name, &file.key);
        file.class == Class::Immutable && matches!(sighting(), Ok(Some(first)) if first.change.is_some())
    }
}
