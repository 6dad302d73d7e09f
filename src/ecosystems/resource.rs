//! What a client asks for, and the adapter's description of it.

use crate::digest::Checksum;
use crate::http::{CleanPath, Reply, encode_path};
pub use crate::store::Class;
use crate::upstream::Target;

/// A request, as far as an adapter may know it.
pub struct Ask<'a> {
    pub place: &'a Place,
    /// The repository's URL for this client, with no slash at its end.
    pub base: &'a str,
    /// What follows `base`.
    pub path: &'a CleanPath,
    /// Still encoded; empty when there is none.
    pub query: &'a str,
    pub accept: &'a str,
    /// Whether this server refuses package requests that carry no token.
    pub needs_token: bool,
}

/// Which of an ecosystem's repositories is meant.
#[derive(Clone, Default, PartialEq)]
pub struct Place {
    /// Empty for the ecosystem's main repository.
    pub name: String,
    /// The host and path of the first upstream's URL. No key may depend on them.
    pub upstream_host: String,
    pub upstream_path: String,
    /// Where a Python index keeps its project pages, if not under `/simple`.
    pub simple_path: Option<String>,
}

pub enum Route {
    /// Served from the cache, and fetched into it.
    Cached(Resource),
    /// Passed to the upstream each time.
    Forward(Target),
    /// Judged by policy and passed on each time, to the place that `locate` finds for it.
    ForwardLocated(Resource),
    /// Answered by the adapter itself.
    Local(Reply),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    /// Its one name in the repository: the decoded path that clients use for it, with any query after a `?`.
    pub key: String,
    pub class: Class,
    /// Normalised; empty when the resource is not about one package.
    pub package: String,
    /// Empty when the resource is not about one version.
    pub version: String,
    /// The places to try, in order.
    pub from: Vec<Target>,
    /// The index that must list this file, and that gives its link, checksum, size and publish time.
    pub listed_in: Option<Box<Resource>>,
    /// It is asked for even when `listed_in` does not list it.
    pub may_be_unlisted: bool,
    /// An index of so many files that no facts are saved when it arrives. Each file is looked up when it is asked for,
    /// which gives its checksum, size and publish time, but no link.
    pub is_vast: bool,
    /// A list of releases from which none can be hidden. It is a 404 while any might have to be.
    pub is_unfilterable: bool,
    /// The signed index that speaks of this file. It is refreshed when the file is gone or is not as promised.
    pub tied_to: Option<Box<Resource>>,
    /// The upstream's HEAD describes it fully, so a download is needed only for bytes that are not held.
    pub is_probed: bool,
    pub checksum: Option<Checksum>,
    pub size: Option<u64>,
    /// Text may travel gzipped, to us and from us. Anything else stays exactly as it is.
    pub is_text: bool,
    /// The `Accept` header for the upstream.
    pub accept: &'static str,
    /// What to render from the upstream's bytes. `None` serves them as they are.
    pub form: Option<String>,
    /// The type to serve, in place of the upstream's.
    pub content_type: Option<&'static str>,
}

impl Resource {
    /// A resource that lies at the same path upstream.
    pub fn new(class: Class, key: impl Into<String>) -> Self {
        let key = key.into();
        Self {
            from: vec![Target::Path(encode_path(&key))],
            key,
            class,
            package: String::new(),
            version: String::new(),
            listed_in: None,
            may_be_unlisted: false,
            is_vast: false,
            is_unfilterable: false,
            tied_to: None,
            is_probed: false,
            checksum: None,
            size: None,
            is_text: false,
            accept: "*/*",
            form: None,
            content_type: None,
        }
    }

    pub fn index(key: impl Into<String>) -> Self {
        Self::new(Class::Index, key)
    }

    pub fn immutable(key: impl Into<String>) -> Self {
        Self::new(Class::Immutable, key)
    }

    pub fn of(self, package: impl Into<String>, version: impl Into<String>) -> Self {
        Self { package: package.into(), version: version.into(), ..self }
    }

    /// Its path upstream, already encoded.
    pub fn at(self, path: impl Into<String>) -> Self {
        Self { from: vec![Target::Path(path.into())], ..self }
    }

    pub fn listed_in(self, index: Resource) -> Self {
        Self { listed_in: Some(Box::new(index)), ..self }
    }

    pub fn perhaps_listed_in(self, index: Resource) -> Self {
        Self { may_be_unlisted: true, ..self.listed_in(index) }
    }

    /// For a question to which an index that fails is no answer, though the download could do without it.
    pub fn needing_its_index(&self) -> Self {
        Self { may_be_unlisted: false, ..self.clone() }
    }

    pub fn unfilterable(self) -> Self {
        Self { is_unfilterable: true, ..self }
    }

    pub fn tied_to(self, index: Resource) -> Self {
        Self { tied_to: Some(Box::new(index)), ..self }
    }

    pub fn probed(self) -> Self {
        Self { is_probed: true, ..self }
    }

    /// Tries a bare `+` after the escaped one. Object stores need the first, and some mirrors the second.
    pub fn in_both_spellings(mut self) -> Self {
        if let Some(Target::Path(path)) = self.from.last().filter(|_| self.key.contains('+')) {
            self.from.push(Target::Path(path.replace("%2B", "+")));
        }
        self
    }

    /// A text document, asked for as `accept`.
    pub fn text(self, accept: &'static str) -> Self {
        Self { is_text: true, accept, ..self }
    }

    pub fn rendered(self, form: impl Into<String>) -> Self {
        Self { form: Some(form.into()), ..self }
    }

    pub fn typed(self, content_type: &'static str) -> Self {
        Self { content_type: Some(content_type), ..self }
    }

    /// For messages: `kettle 2.0.0`, or the key.
    pub fn label(&self) -> String {
        if self.package.is_empty() || (self.version.is_empty() && self.class != Class::Index) {
            self.key.clone()
        } else {
            format!("{} {}", self.package, self.version).trim_end().into()
        }
    }
}

impl From<Resource> for Route {
    fn from(resource: Resource) -> Self {
        Self::Cached(resource)
    }
}
