//! Upstream documents, the facts in them, and the two windows that adapters have on the engine.

use super::{Place, Resource};
use crate::http::{Body, Headers};
use crate::json::from_text;
use crate::problem::{Problem, Result};
pub use crate::store::Release;
use crate::upstream::Target;
use std::io::{BufRead, Read};
use url::Url;

/// An upstream's bytes. They can be hundreds of megabytes, so read them as a stream.
#[derive(Clone)]
pub struct Document {
    pub body: Body,
    pub headers: Headers,
    /// Where it came from after redirects, which its relative links start from.
    pub url: Url,
    /// The address of its upstream, ending in a slash.
    pub root: Url,
}

impl Document {
    /// From the start, each time.
    pub fn reader(&self) -> impl BufRead + use<> {
        self.body.reader()
    }

    pub fn starts_with(&self, magic: &[u8]) -> Result<bool> {
        Ok(self.reader().fill_buf()?.starts_with(magic))
    }

    /// The whole of a document that is small by nature.
    pub fn small_bytes(&self) -> Result<Vec<u8>> {
        const LIMIT: u64 = 16 << 20;
        if self.body.length().is_none_or(|length| length > LIMIT) {
            return Err(Problem::malformed(format_args!("the document is over {LIMIT} bytes")));
        }
        let mut bytes = Vec::new();
        self.reader().read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn small_text(&self) -> Result<String> {
        let text = String::from_utf8(self.small_bytes()?).map_err(Problem::malformed)?;
        Ok(text.strip_prefix('\u{feff}').map(String::from).unwrap_or(text))
    }

    pub fn small_json(&self) -> Result<serde_json::Value> {
        from_text(&self.small_text()?).map_err(|error| Problem::malformed(format_args!("not JSON ({error})")))
    }

    pub fn each_line(&self, visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        each_line(self.reader(), visit)
    }

    /// Where a link in this document leads. `None` for anything but HTTP.
    pub fn target(&self, link: &str) -> Option<Target> {
        Target::of_link(link, &self.url, &self.root)
    }
}

/// Calls `visit` with each line, without its line ending.
pub fn each_line(mut reader: impl BufRead, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    const LIMIT: u64 = 16 << 20;
    let mut line = Vec::new();
    while reader.by_ref().take(LIMIT).read_until(b'\n', &mut line)? > 0 {
        if line.len() as u64 == LIMIT {
            return Err(Problem::malformed(format_args!("a line is over {LIMIT} bytes")));
        }
        let text = line.strip_suffix(b"\n").unwrap_or(&line);
        visit(text.strip_suffix(b"\r").unwrap_or(text))?;
        line.clear();
    }
    Ok(())
}

/// Other resources of the same repository, from the cache or else from the upstream. Policy does not apply to them.
pub trait Sources {
    fn place(&self) -> &Place;

    fn read(&self, resource: &Resource) -> Result<Document>;

    /// Like `read`, but asks the upstream even when the copy is fresh.
    fn refresh(&self, resource: &Resource) -> Result<Document>;

    /// Fetches several at once, so that reading them afterwards is quick.
    fn prefetch(&self, resources: Vec<Resource>);

    /// What `file.listed_in` says of a file. The index is refreshed once before the answer is `None`.
    fn listing(&self, file: &Resource) -> Result<Option<Release>>;
}

/// What one client is to be shown.
pub trait View: Sources {
    /// The repository's URL, with no slash at its end.
    fn base(&self) -> &str;

    /// False when every release will be offered, so that an adapter can skip the work of asking.
    fn restricts(&self) -> bool;

    /// The verdict on one file: whether the client may be told of it.
    fn offers(&self, release: &Release) -> bool;
}
