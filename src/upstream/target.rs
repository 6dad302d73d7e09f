//! Where to fetch something from.

use std::fmt;
use url::Url;

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// Below an upstream's address, already encoded. It holds for every mirror.
    Path(String),
    /// Elsewhere. Only an upstream's own metadata or redirect may name one.
    Url(Url),
}

impl Target {
    /// `url` as a path when it lies below `root`. `None` for anything but HTTP.
    pub fn of(mut url: Url, root: &Url) -> Option<Self> {
        let _ = (url.set_username(""), url.set_password(None), url.set_fragment(None));
        match url.as_str().strip_prefix(root.as_str()) {
            Some(path) if !is_absolute(path) => Some(Self::Path(path.into())),
            _ => is_absolute(url.as_str()).then_some(Self::Url(url)),
        }
    }

    pub fn with_query(path: String, query: &str) -> Self {
        Self::Path(if query.is_empty() { path } else { format!("{path}?{query}") })
    }

    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Self {
        is_absolute(text).then(|| Url::parse(text).ok()).flatten().map_or_else(|| Self::Path(text.into()), Self::Url)
    }

    /// `root` ends in a slash. A path is appended and never resolved, so it cannot name another host.
    pub fn url(&self, root: &Url) -> Option<Url> {
        match self {
            Self::Path(path) => {
                Url::parse(&format!("{root}{path}")).ok().filter(|url| url.as_str().starts_with(root.as_str()))
            }
            Self::Url(url) => Some(url.clone()),
        }
    }
}

fn is_absolute(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Path(path) => path,
            Self::Url(url) => url.as_str(),
        })
    }
}
