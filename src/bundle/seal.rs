//! The first member of a bundle: its format, and an Ed25519 signature over the manifest's hash.

use super::{FORMAT, FORMAT_VERSION, damaged};
use crate::digest::{Digest, hex, unhex};
use crate::json::json;
use crate::problem::{Problem, Result};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde_json::Value;

pub struct SigningKey(Ed25519KeyPair);

#[derive(Clone, PartialEq)]
pub struct PublicKey(pub Vec<u8>);

/// One whose signature has been checked. Whether its key is trusted is another matter.
#[derive(Clone)]
pub struct Seal {
    pub key: PublicKey,
    pub manifest: Digest,
}

impl SigningKey {
    pub fn from_seed(seed: &[u8]) -> Result<Self> {
        let pair = Ed25519KeyPair::from_seed_unchecked(seed);
        pair.map(Self).map_err(|_| Problem::internal("this box's signing key is damaged"))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.public_key().as_ref().into())
    }

    pub(super) fn seal(&self, manifest: Digest) -> String {
        let seal = json!({
            "format": FORMAT,
            "version": FORMAT_VERSION,
            "key": hex(&self.public().0),
            "manifest_sha256": manifest.to_string(),
            "signature": hex(self.0.sign(signed_text(manifest).as_bytes()).as_ref()),
        });
        format!("{seal:#}\n")
    }
}

impl PublicKey {
    /// 128 bits of its SHA-256, in groups that can be read aloud.
    pub fn fingerprint(&self) -> String {
        Digest::of(&self.0).0[..16].chunks(2).map(hex).collect::<Vec<_>>().join("-")
    }
}

impl Seal {
    pub(super) fn parse(text: &[u8]) -> Result<Self> {
        let seal: Value = serde_json::from_slice(text).map_err(|_| damaged("its seal is damaged"))?;
        check_format(&seal)?;
        let bytes = |field: &str| seal[field].as_str().and_then(unhex);
        let manifest = seal["manifest_sha256"].as_str().and_then(Digest::parse);
        let (Some(key), Some(manifest), Some(signature)) = (bytes("key"), manifest, bytes("signature")) else {
            return Err(damaged("its seal is damaged"));
        };
        UnparsedPublicKey::new(&ED25519, &key)
            .verify(signed_text(manifest).as_bytes(), &signature)
            .map_err(|_| damaged("its signature is wrong"))?;
        Ok(Self { key: PublicKey(key), manifest })
    }
}

/// Comes before any other reading of a seal or manifest, since a newer format may differ in everything else.
pub(super) fn check_format(head: &Value) -> Result<()> {
    match head["version"].as_u64().filter(|_| head["format"] == FORMAT) {
        Some(FORMAT_VERSION) => Ok(()),
        Some(version) if version > FORMAT_VERSION => Err(damaged(format_args!(
            "it has format {version}, and this Depsilo reads format {FORMAT_VERSION}; upgrade Depsilo on this box"
        ))),
        _ => Err(damaged("it is not a Depsilo bundle")),
    }
}

fn signed_text(manifest: Digest) -> String {
    format!("{FORMAT} {FORMAT_VERSION} {manifest}")
}
