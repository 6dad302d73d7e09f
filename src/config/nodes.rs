//! The settings that join this server to others: the shared bucket, a parent or primary, and HTTPS for clients.

use super::upstreams::find_secret;
use super::{Secret, Span, UpstreamConfig};
use crate::problem::{Context, Problem, Result};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Storage {
    pub r#type: StorageType,
    pub(super) path: Option<PathBuf>,
    pub bucket: String,
    /// What stands before every object's name.
    pub prefix: String,
    endpoint: Option<String>,
    region: Option<String>,
    /// Whether the bucket is named in the host, and not in the path.
    pub virtual_host: bool,
    access_key: Option<Secret>,
    access_key_file: Option<PathBuf>,
    secret_key: Option<Secret>,
    secret_key_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StorageType {
    #[default]
    Local,
    #[serde(alias = "S3")]
    S3,
}

impl Storage {
    pub fn region(&self) -> &str {
        self.region.as_deref().filter(|region| !region.is_empty()).unwrap_or("us-east-1")
    }

    pub fn endpoint(&self) -> String {
        self.endpoint.clone().unwrap_or_else(|| format!("https://s3.{}.amazonaws.com", self.region()))
    }

    /// The access key and the secret key. They are never looked for anywhere else.
    pub fn keys(&self) -> Result<(Secret, Secret)> {
        let find = |name: &str, written: &Option<Secret>, file: &Option<PathBuf>| {
            let variable = name.to_uppercase();
            let missing = format!("set `storage.{name}`, `storage.{name}_file` or DEPSILO_STORAGE_{variable}");
            find_secret(written.clone(), None, file.clone())?.ok_or(missing)
        };
        Ok((
            find("access_key", &self.access_key, &self.access_key_file).map_err(Problem::bad_request)?,
            find("secret_key", &self.secret_key, &self.secret_key_file).map_err(Problem::bad_request)?,
        ))
    }
}

/// `[parent]` or `[follow]`: another Depsilo.
#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Peer {
    /// It may hold credentials.
    url: Option<Secret>,
    token: Option<Secret>,
    token_file: Option<PathBuf>,
    /// How often it is asked for news.
    pub interval: Span,
}

impl Default for Peer {
    fn default() -> Self {
        Self { url: None, token: None, token_file: None, interval: Span(15) }
    }
}

impl Peer {
    pub fn is_set(&self) -> bool {
        self.url.is_some()
    }

    /// Its address and credentials, under the name of its `section`.
    pub fn upstream(&self, section: &str) -> Result<Option<UpstreamConfig>> {
        let read = |url: &Secret| {
            let token = find_secret(self.token.clone(), None, self.token_file.clone())?;
            Ok::<_, String>(UpstreamConfig { token, ..UpstreamConfig::new(section, section, url.expose())? })
        };
        self.url.as_ref().map(read).transpose().map_err(Problem::bad_request).context(format_args!("[{section}]"))
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tls {
    /// PEM: the server's certificate, then any intermediate ones.
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    /// `server.host`, unless set.
    pub host: Option<String>,
    pub port: u16,
}

impl Default for Tls {
    fn default() -> Self {
        Self { cert_file: None, key_file: None, host: None, port: 23443 }
    }
}
