//! The settings that point a client at this server.

use serde::Serialize;

/// Where a repository is. Its text needs no quoting (see `BaseUrl`).
pub struct Endpoint<'a> {
    /// The server's URL, with no slash at its end.
    pub server: &'a str,
    /// The repository's URL, with no slash at its end.
    pub url: &'a str,
    /// The repository's name within its ecosystem; empty for the main one.
    pub name: &'a str,
}

impl Endpoint<'_> {
    pub fn is_plain_http(&self) -> bool {
        self.url.starts_with("http://")
    }

    /// The host and port.
    pub fn authority(&self) -> &str {
        self.url.split('/').nth(2).unwrap_or_default()
    }

    pub fn host(&self) -> &str {
        self.authority()
            .rsplit_once(':')
            .filter(|(_, port)| !port.contains(']'))
            .map_or(self.authority(), |(host, _)| host)
    }

    /// What to call the repository in a client's settings.
    pub fn label(&self) -> String {
        format!("depsilo-{}", self.name.replace(['/', ':', '.'], "-")).trim_end_matches('-').into()
    }

    /// `text` where clients must be told to accept plain HTTP, else nothing.
    pub fn if_plain_http(&self, text: impl Into<String>) -> String {
        if self.is_plain_http() { text.into() } else { String::new() }
    }
}

/// Each of `shell`, `env` and `config` is enough by itself, unless `note` says otherwise.
#[derive(Default, Serialize)]
pub struct Setup {
    /// Commands that change the user's own settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shell: Option<String>,
    /// `export NAME=value` lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<String>,
    /// The content of the file at `config_path`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip)]
    pub config_path: Option<&'static str>,
    /// The settings change the whole machine, so a person should look at them first.
    #[serde(skip)]
    pub review_required: bool,
}
