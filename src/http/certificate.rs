//! The server's certificate and key, read again whenever their files change, so that a renewal needs no restart.

use crate::problem::{Context, Problem, Result};
use crate::text::without_bom;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

pub struct Certificate {
    /// The chain and the key.
    files: [PathBuf; 2],
    modified: [Option<SystemTime>; 2],
    settings: Arc<ServerConfig>,
}

impl Certificate {
    pub fn read(files: [PathBuf; 2], provider: Arc<CryptoProvider>) -> Result<Self> {
        Ok(Self { modified: modified(&files), settings: settings(&files, provider)?, files })
    }

    /// The last pair that was sound: a renewal writes one file before the other.
    pub(super) fn current(&mut self) -> Arc<ServerConfig> {
        let now = modified(&self.files);
        if std::mem::replace(&mut self.modified, now) != now {
            match settings(&self.files, self.settings.crypto_provider().clone()) {
                Ok(renewed) => self.settings = renewed,
                Err(problem) => log::warn!("{problem}; keeping the certificate in use"),
            }
        }
        self.settings.clone()
    }
}

fn modified(files: &[PathBuf; 2]) -> [Option<SystemTime>; 2] {
    files.each_ref().map(|file| file.metadata().and_then(|metadata| metadata.modified()).ok())
}

fn settings([chain_file, key_file]: &[PathBuf; 2], provider: Arc<CryptoProvider>) -> Result<Arc<ServerConfig>> {
    // The parser's own errors can quote the file.
    let lacks =
        |file: &Path, what| Problem::bad_request(format_args!("{} holds no {what} in PEM form", file.display()));
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(chain_file)?).collect();
    let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or_else(|| lacks(chain_file, "certificate"))?;
    let key =
        PrivateKeyDer::from_pem_slice(&read(key_file)?).map_err(|_| lacks(key_file, "unencrypted private key"))?;
    let versions = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let mut settings = versions
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(Problem::bad_request)
        .context(format_args!("cannot use {} with {}", chain_file.display(), key_file.display()))?;
    settings.alpn_protocols = vec![b"http/1.1".into(), b"http/1.0".into()];
    Ok(settings.into())
}

fn read(file: &Path) -> Result<Vec<u8>> {
    let bytes = std::fs::read(file).context(format_args!("cannot read {}", file.display()))?;
    Ok(without_bom(&bytes).into())
}
