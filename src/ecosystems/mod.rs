//! One pure adapter for each package protocol, and the table of them.
//!
//! An adapter says what a path means and what a document holds. It touches no socket, file or clock: when it needs
//! another document it asks `Sources`, and the engine does the rest.

mod alpine;
mod apt;
mod cargo;
mod composer;
mod conda;
mod cran;
mod document;
mod files;
mod go;
mod helm;
mod huggingface;
mod json;
mod maven;
mod npm;
mod nuget;
mod oci;
mod pypi;
mod resource;
mod rpm;
mod rubygems;
mod setup;
mod signed;
mod sumdb;
#[cfg(test)]
mod testing;

pub use document::{Document, Release, Sources, View};
pub use resource::{Ask, Class, Place, Resource, Route};
pub use setup::{Endpoint, Setup};

use crate::digest::Checksum;
use crate::http::{CleanPath, Headers, Reply, encode_path};
use crate::problem::{IfFound, Problem, Result};
use crate::upstream::Target;
use crate::version::Order;
use std::io::Write;

pub type Ecosystem = &'static dyn Adapter;

/// In the order that people are shown them.
pub static ALL: &[Ecosystem] = &[
    &pypi::PyPi,
    &apt::Apt,
    &npm::Npm,
    &go::Go,
    &cargo::Cargo,
    &maven::Maven,
    &rubygems::RubyGems,
    &composer::Composer,
    &nuget::NuGet,
    &conda::Conda,
    &cran::Cran,
    &alpine::Alpine,
    &helm::Helm,
    &huggingface::HuggingFace,
    &oci::Oci,
    &rpm::Rpm,
    &files::Files,
];

pub fn named(name: &str) -> Result<Ecosystem> {
    let found = ALL.iter().find(|ecosystem| ecosystem.about().name.eq_ignore_ascii_case(name.trim()));
    found.copied().ok_or_else(|| {
        Problem::new(
            400,
            "BAD_ECOSYSTEM",
            format_args!("{name:?} is not an ecosystem; use one of {}", names().join(", ")),
        )
    })
}

/// Those in a list separated by commas; all of them for an empty list.
pub fn listed(names: &str) -> Result<Vec<Ecosystem>> {
    let chosen: Vec<_> = names.split(',').filter(|name| !name.trim().is_empty()).map(named).collect::<Result<_>>()?;
    Ok(if chosen.is_empty() { ALL.to_vec() } else { chosen })
}

pub fn names() -> Vec<&'static str> {
    ALL.iter().map(|ecosystem| ecosystem.about().name).collect()
}

/// The fixed facts of an ecosystem.
pub struct About {
    /// In config, the API and logs.
    pub name: &'static str,
    pub title: &'static str,
    /// The first segment of its URLs.
    pub prefix: &'static str,
    pub purpose: &'static str,
    pub order: Order,
    /// Repositories and their public addresses. Empty where the address is adopted from the machine's own tools.
    pub default_upstreams: &'static [(&'static str, &'static str)],
    /// Documents below an upstream's address that people give as the address itself. The first that fits is cut off.
    pub entry_points: &'static [&'static str],
    /// Further names of the main repository, each a path below the prefix.
    pub aliases: &'static [&'static str],
    /// An upstream's 401 or 403 is an answer about the package, and not an outage.
    pub passes_denials: bool,
    /// How a client's `Authorization` starts when it is the upstream's own kind of token, and may be passed on.
    pub client_token_prefix: Option<&'static str>,
    /// Upstream headers that are stored and sent on, besides the content type and validators.
    pub kept_headers: &'static [&'static str],
    /// What stands before an upstream's token in `Authorization`.
    pub token_prefix: &'static str,
    /// Its name in the OSV feed, up to the first dot.
    pub osv: Option<&'static str>,
    /// Its package URL type.
    pub purl: &'static str,
}

impl About {
    /// What most ecosystems leave as it is.
    const USUAL: Self = Self {
        name: "",
        title: "",
        prefix: "",
        purpose: "",
        order: Order::Opaque,
        default_upstreams: &[],
        entry_points: &[],
        aliases: &[],
        passes_denials: false,
        client_token_prefix: None,
        kept_headers: &[],
        token_prefix: "Bearer ",
        osv: None,
        purl: "generic",
    };
}

/// The methods stand in the order that a request meets them.
pub trait Adapter: Sync {
    fn about(&self) -> &'static About;

    /// The one spelling of a package's name that rules, logs and search use.
    fn normalize(&self, name: &str) -> String {
        name.into()
    }

    /// Whether a path with no prefix at all belongs to this ecosystem.
    fn claims_bare_path(&self, _path: &CleanPath) -> bool {
        false
    }

    /// The repository that a query chooses, as a path below the prefix.
    fn repository_in_query(&self, _query: &str) -> Option<String> {
        None
    }

    /// What a GET or HEAD means. `None` is a 404.
    fn describe(&self, ask: &Ask) -> Option<Route>;

    /// What a POST means. `None` refuses it.
    fn describe_post(&self, _ask: &Ask) -> Option<Route> {
        None
    }

    /// Settles what a resource is, where the path alone does not. Runs before policy, on hits too.
    fn resolve(&self, resource: Resource, _sources: &dyn Sources) -> Result<Resource> {
        Ok(resource)
    }

    /// When a release was published, where its index does not say. Asked only if policy needs to know.
    fn published(&self, _package: &str, _version: &str, _sources: &dyn Sources) -> Result<Option<crate::clock::Time>> {
        Ok(None)
    }

    /// Settles where to fetch a resource from. Runs on a miss, after its listing has been applied.
    fn locate(&self, resource: Resource, _sources: &dyn Sources) -> Result<Resource> {
        Ok(resource)
    }

    /// The checksum that an upstream's reply headers promise.
    fn promised_checksum(&self, _resource: &Resource, _headers: &Headers) -> Option<Checksum> {
        None
    }

    /// Checks a vast index before it is kept, without reading it through.
    fn glance(&self, _resource: &Resource, _document: &Document) -> Result<()> {
        Ok(())
    }

    /// Checks a fetched resource before it is kept, and reports the files that it lists.
    fn scan(&self, _resource: &Resource, _document: &Document, _found: &mut dyn FnMut(Release)) -> Result<()> {
        Ok(())
    }

    /// Writes the form of a document that `resource.form` names, and returns its headers.
    fn render(
        &self,
        resource: &Resource,
        _document: &Document,
        _view: &dyn View,
        _out: &mut dyn Write,
    ) -> Result<Headers> {
        Err(Problem::internal(format_args!("{} has no rendered form", resource.key)))
    }

    /// Last changes to the headers of a successful reply. `base` is the repository's URL.
    fn dress(&self, _resource: &Resource, _base: &str, _headers: &mut Headers) {}

    /// A failure, in the form that this ecosystem's clients print.
    fn refusal(&self, problem: Problem) -> Reply {
        let error = problem.message.clone();
        problem.field("error", error).into()
    }

    /// The index that lists a package's releases.
    fn index_of(&self, _place: &Place, _package: &str) -> Option<Resource> {
        None
    }

    /// The client paths that installing a package asks for. With no version, the newest that is offered.
    fn paths_for(&self, package: &str, version: Option<&str>, view: &dyn View) -> Result<Vec<String>> {
        listed_paths(self, package, version, view)
    }

    /// Whether a repository has no packages of its own, but holds what installs from the others also need.
    fn is_companion(&self, _place: &Place) -> bool {
        false
    }

    /// How to point this ecosystem's clients at a repository.
    fn setup(&self, endpoint: &Endpoint) -> Setup;
}

/// A package's index, and the files that it lists for one version.
fn listed_paths<A: Adapter + ?Sized>(
    adapter: &A,
    package: &str,
    version: Option<&str>,
    view: &dyn View,
) -> Result<Vec<String>> {
    let index = adapter.index_of(view.place(), package).ok_or_else(|| not_a_name(adapter, package))?;
    paths_in(adapter, &[index], package, version, view)
}

/// `listed_paths`, where a package has several indexes.
fn paths_in<A: Adapter + ?Sized>(
    adapter: &A,
    indexes: &[Resource],
    package: &str,
    version: Option<&str>,
    view: &dyn View,
) -> Result<Vec<String>> {
    let order = adapter.about().order;
    let name = adapter.normalize(package);
    let mut releases = Vec::new();
    for index in indexes {
        adapter.scan(index, &view.read(index)?, &mut |release| {
            releases.extend((release.package == name).then_some(release))
        })?;
    }
    let offered = releases.iter().filter(|release| !release.yanked && view.offers(release));
    let version = version.or_else(|| order.newest(offered.map(|release| release.version.as_str())));
    let version = version.ok_or_else(|| none_allowed(package))?;
    let is_wanted = |release: &&Release| {
        release.version == version || order.compare(&release.version, version).is_some_and(|o| o.is_eq())
    };
    let files: Vec<_> = releases.iter().filter(is_wanted).map(|release| encode_path(&release.key)).collect();
    if files.is_empty() {
        return Err(Problem::not_found(format_args!("{package} has no version {version}")));
    }
    Ok(indexes.iter().map(|index| encode_path(&index.key)).chain(files).collect())
}

fn none_allowed(package: &str) -> Problem {
    Problem::not_found(format_args!("{package} has no version that is allowed"))
}

fn not_a_name<A: Adapter + ?Sized>(adapter: &A, package: &str) -> Problem {
    Problem::bad_request(format_args!("{package:?} is not a {} package name", adapter.about().title))
}

/// Those of some client paths that the upstream has, where an install asks for them but can do without.
fn existing(adapter: &dyn Adapter, paths: Vec<String>, view: &dyn View) -> Result<Vec<String>> {
    let mut kept = Vec::new();
    for path in paths {
        let clean = CleanPath::parse(&path)?;
        let ask =
            Ask { place: view.place(), base: view.base(), path: &clean, query: "", accept: "*/*", needs_token: false };
        if let Some(Route::Cached(resource)) = adapter.describe(&ask) {
            kept.extend(view.read(&adapter.resolve(resource, view)?).if_found()?.map(|_| path));
        }
    }
    Ok(kept)
}

fn json_index(key: impl Into<String>) -> Resource {
    Resource::index(key).text("application/json")
}

/// A failure as plain text, for clients that print the body as it is.
fn plain_refusal(problem: Problem) -> Reply {
    let text = format!("{}: {}\n", problem.code, problem.message);
    problem.headers.iter().fold(Reply::text(problem.status, text), |reply, (name, value)| reply.header(name, value))
}

/// Whether a name or version from a document can stand as one segment of a key.
fn is_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains(|c: char| c.is_control() || matches!(c, '/' | '\\'))
}
