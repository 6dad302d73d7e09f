//! `[[webhooks]]`

use super::Secret;
use super::upstreams::find_secret;
use serde::Deserialize;
use std::path::PathBuf;

/// A webhook's settings, from the file or the API. One that is absent keeps its value, or gets its default.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings {
    pub name: Option<String>,
    pub platform: Option<String>,
    pub url: Option<Secret>,
    url_env: Option<String>,
    url_file: Option<PathBuf>,
    pub events: Option<Events>,
    pub cooldown_minutes: Option<u32>,
    pub enabled: Option<bool>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "`events` must be a list of names, or names separated by commas")]
pub enum Events {
    Text(String),
    List(Vec<String>),
}

impl WebhookSettings {
    /// Only the config file may do this: a caller of the API must not have the server read its own files.
    pub fn names_a_source(&self) -> bool {
        self.url_env.is_some() || self.url_file.is_some()
    }

    /// With `url` filled in from the variable or file that is named for it.
    pub fn resolved(&self) -> Result<Self, String> {
        let url = find_secret(self.url.clone(), self.url_env.clone(), self.url_file.clone())?;
        Ok(Self { url, url_env: None, url_file: None, ..self.clone() })
    }
}
