//! Package names and versions as policy compares them.

use crate::ecosystems::Ecosystem;
use crate::version::Order;

const MAX_NAME: usize = 512;

/// The ecosystem's normal form, in lower case even where case matters: many upstreams answer to either.
pub fn fold(ecosystem: Ecosystem, name: &str) -> String {
    ecosystem.normalize(name.trim()).to_lowercase()
}

pub fn is_same_version(order: Order, left: &str, right: &str) -> bool {
    left == right || order.compare(left, right).is_some_and(|outcome| outcome.is_eq())
}

/// A name, or a prefix and `*`.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    stem: String,
    is_prefix: bool,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let stem = text.strip_suffix('*').unwrap_or(text);
        if text.is_empty() || text.len() > MAX_NAME || text.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(format!("a package name has 1 to {MAX_NAME} characters and no spaces"));
        }
        if stem.contains('*') {
            return Err(format!("{text:?} has a `*` that is not at its end; use a name, `prefix*` or `*`"));
        }
        Ok(Self { stem: stem.into(), is_prefix: stem != text })
    }

    pub fn folded(&self, ecosystem: Ecosystem) -> Self {
        Self { stem: fold(ecosystem, &self.stem), ..*self }
    }

    /// Both must be folded.
    pub fn matches(&self, name: &str) -> bool {
        if self.is_prefix { name.starts_with(&self.stem) } else { name == self.stem }
    }

    pub fn is_exact(&self) -> bool {
        !self.is_prefix
    }

    /// A name beats any prefix, and a longer prefix beats a shorter.
    pub fn specificity(&self) -> usize {
        if self.is_prefix { self.stem.len() } else { MAX_NAME }
    }
}
