//! Where to fetch something from.

use crate::text::is_made_of;
use std::fmt;
use url::Url;

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// Below an upstream's address, already encoded. It holds for every mirror.
    Path(String),
    /// Elsewhere. Only an upstream's own metadata or redirect may name one.
    Url(String),
}

impl Target {
    /// `url` as a path when it lies below `root`. `None` for anything but HTTP.
    pub fn of(mut url: Url, root: &Url) -> Option<Self> {
        let _ = (url.set_username(""), url.set_password(None), url.set_fragment(None));
        Self::of_text(url.as_str(), root)
    }

    /// Where `link`, in a document at `base`, leads.
    pub fn of_link(link: &str, base: &Url, root: &Url) -> Option<Self> {
        // An index has thousands of links, nearly all of them absolute and with nothing for a URL parser to change.
        let is_plain = is_made_of(link, "/-._:%");
        let plain = (is_plain && !link.contains("/.")).then(|| Self::of_text(link, root)).flatten();
        plain.or_else(|| Self::of(base.join(link).ok()?, root))
    }

    fn of_text(url: &str, root: &Url) -> Option<Self> {
        match url.strip_prefix(root.as_str()) {
            Some(path) if !is_absolute(path) => Some(Self::Path(path.into())),
            _ => is_absolute(url).then(|| Self::Url(url.into())),
        }
    }

    pub fn with_query(path: String, query: &str) -> Self {
        Self::Path(if query.is_empty() { path } else { format!("{path}?{query}") })
    }

    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Self {
        if is_absolute(text) { Self::Url(text.into()) } else { Self::Path(text.into()) }
    }

    /// `root` ends in a slash. A path is appended and never resolved, so it cannot name another host.
    pub fn url(&self, root: &Url) -> Option<Url> {
        match self {
            Self::Path(path) => {
                Url::parse(&format!("{root}{path}")).ok().filter(|url| url.as_str().starts_with(root.as_str()))
            }
            Self::Url(url) => Url::parse(url).ok(),
        }
    }
}

fn is_absolute(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Path(text) | Self::Url(text)) = self;
        formatter.write_str(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_leads_where_a_url_parser_says() {
        let root = Url::parse("https://upstream.example/root/").unwrap();
        let base = root.join("simple/a/").unwrap();
        assert_eq!(Target::of_link("https://Caf\u{e9}.example/a", &base, &root), None);
        let seeds = ["https://upstream.example/root/a/b.whl", "http://files.example:80/x%2By.tgz", "../../a/./b"];
        crate::fuzz::text_mutations(&seeds, 3000, |link| {
            if let Some(url) = Target::of_link(link, &base, &root).and_then(|target| target.url(&root)) {
                assert_eq!(Target::of(url, &root), Target::of(base.join(link).unwrap(), &root), "{link}");
            }
        });
    }
}
