//! What APT and RPM share: a signed root whose parts and detached signature must be served in step with it.

use super::*;
use crate::digest::Digest;

/// A detached signature is kept under the digest of what it signs, so that a new root never meets an old signature.
pub(super) fn signature_of(root: Resource, signature: Resource, sources: &dyn Sources) -> Result<Resource> {
    let Ok(document) = sources.read(&root) else { return Ok(signature) };
    let key = format!("{}?of={}", signature.key, Digest::of_reader(document.reader())?);
    Ok(Resource { key, ..signature }.tied_to(root))
}

/// Before a signature is fetched its root is confirmed, or else today's signature would be filed under an older root.
pub(super) fn confirm_root(resource: &Resource, sources: &dyn Sources) -> Result<()> {
    match &resource.tied_to {
        Some(root) if resource.key.contains("?of=") => sources.refresh(root).map(drop),
        _ => Ok(()),
    }
}

/// The folder of a key, with its slash, and the file's name.
pub(super) fn split_folder(key: &str) -> (&str, &str) {
    key.split_at(key.rfind('/').map_or(0, |slash| slash + 1))
}
