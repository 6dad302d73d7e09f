//! Python's simple repository API, for pip, uv and Poetry.
//!
//! - A project's page is fetched as JSON or HTML, and either form is rendered from it.
//! - File URLs end up in lockfiles, so they are permanent and work on an empty cache. Where the upstream has the
//!   public layout, its `packages/...` tail is kept, so that swapping the prefix converts a lockfile either way.
//! - A file is known by its project and name, whichever of the two URL forms is used.

mod html;
mod names;
mod page;

use super::*;
use crate::http::{encode_path, encode_segment};
use names::{normalize, splits, version_in};

pub struct PyPi;

const JSON: &str = "application/vnd.pypi.simple.v1+json";
const HTML: &str = "application/vnd.pypi.simple.v1+html";
const PLAIN_HTML: &str = "text/html; charset=utf-8";
const UPSTREAM_ACCEPT: &str =
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.1, text/html;q=0.01";
/// In a repository's `simple_path`, stands for the first segment of a request: PyTorch has an index for each accelerator.
const CHANNEL: &str = "{channel}";

impl Adapter for PyPi {
    fn about(&self) -> &'static About {
        &About {
            name: "pypi",
            title: "PyPI",
            prefix: "pypi",
            purpose: "Python packages for pip, uv and Poetry",
            order: Order::Pep440,
            osv: Some("PyPI"),
            purl: "pypi",
            ..About::USUAL
        }
    }

    fn normalize(&self, name: &str) -> String {
        normalize(name)
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        let segments = ask.path.segments();
        let (index, rest) = Index::split(ask.place, &segments)?;
        let moved = |page: Resource| {
            Route::Local(Reply::empty(301).header("Location", format!("{}/{}", ask.base, encode_path(&page.key))))
        };
        Some(match *rest {
            ["simple"] if !ask.path.ends_in_slash => moved(index.page("")),
            ["simple"] => index.page("").rendered(negotiate(ask.accept)).into(),
            ["simple", name] if !names::is_name(name) => return None,
            ["simple", name] if !ask.path.ends_in_slash || name != normalize(name) => {
                moved(index.page(&normalize(name)))
            }
            ["simple", name] => index.page(name).rendered(negotiate(ask.accept)).into(),
            ["files", "packages", _, _, _, file] => index.file(&splits(file).pop()?, file)?.into(),
            ["files", project, file] if names::is_name(project) => index.file(&normalize(project), file)?.into(),
            _ => return None,
        })
    }

    /// An old source archive's name, such as `a-2-1.0.tar.gz`, can be split in several ways; only the pages can tell.
    fn resolve(&self, resource: Resource, sources: &dyn Sources) -> Result<Resource> {
        let segments: Vec<_> = resource.key.split('/').collect();
        if let Some((index, ["files", _, file])) = Index::split(sources.place(), &segments)
            && let projects @ [_, .., last] = &splits(file)[..]
            && *last == resource.package
        {
            for candidate in projects.iter().rev().filter_map(|project| index.file(project, file)) {
                if sources.listing(&candidate)?.is_some() {
                    return Ok(candidate);
                }
            }
        }
        Ok(resource)
    }

    fn scan(&self, resource: &Resource, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
        match resource.class {
            Class::Index if resource.package.is_empty() => page::each_project(document, |_| Ok(())),
            Class::Index => page::scan(resource, document, found),
            _ => Ok(()),
        }
    }

    fn render(
        &self,
        resource: &Resource,
        document: &Document,
        view: &dyn View,
        out: &mut dyn Write,
    ) -> Result<Headers> {
        let form = resource.form.as_deref().unwrap_or(PLAIN_HTML);
        match (resource.package.is_empty(), form == JSON) {
            (true, as_json) => page::write_projects(document, as_json, out)?,
            (false, true) => page::write_json(resource, document, view, out)?,
            (false, false) => page::write_html(resource, document, view, out)?,
        }
        Ok(Headers::default().with("Content-Type", form))
    }

    fn index_of(&self, place: &Place, package: &str) -> Option<Resource> {
        let (index, _) = Index::split(place, &[]).filter(|_| names::is_name(package))?;
        Some(index.page(&normalize(package)))
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        let (index, host) = (format!("{}/simple/", endpoint.url), endpoint.host());
        let trust = |setting: &str| endpoint.if_plain_http(format!("\n{setting}{host}"));
        Setup {
            shell: Some(format!(
                "pip config set global.index-url {index}{}",
                trust("pip config set global.trusted-host ")
            )),
            env: Some(format!(
                "export PIP_INDEX_URL={index}\nexport UV_DEFAULT_INDEX={index}{}",
                trust("export PIP_TRUSTED_HOST=")
            )),
            config: Some(format!("[global]\nindex-url = {index}{}\n", trust("trusted-host = "))),
            config_path: Some("~/.config/pip/pip.conf"),
            verify: Some("pip download --no-deps --dest \"$(mktemp -d)\" pip".into()),
            note: Some(format!(
                "uv reads only the variables. For Poetry, run in the project: poetry source add depsilo {index}"
            )),
            ..Setup::default()
        }
    }
}

/// One simple index of a repository.
struct Index {
    /// What stands before its keys: nothing, or a channel and a slash.
    prefix: String,
    /// What stands before a project's name upstream.
    upstream_prefix: String,
}

impl Index {
    fn split<'a>(place: &Place, segments: &'a [&'a str]) -> Option<(Self, &'a [&'a str])> {
        // An upstream's URL works with or without `/simple`.
        let names_the_pages = place.upstream_path.trim_end_matches('/').ends_with("simple");
        let pages =
            place.simple_path.as_deref().unwrap_or(if names_the_pages { "" } else { "simple" }).trim_matches('/');
        let upstream_prefix = if pages.is_empty() { String::new() } else { format!("{pages}/") };
        if !pages.contains(CHANNEL) {
            return Some((Self { prefix: String::new(), upstream_prefix }, segments));
        }
        let (channel, rest) = segments.split_first().filter(|(channel, _)| names::is_name(channel))?;
        Some((Self { prefix: format!("{channel}/"), upstream_prefix: upstream_prefix.replace(CHANNEL, channel) }, rest))
    }

    /// A project's page; with no project, the list of all.
    fn page(&self, project: &str) -> Resource {
        let directory = if project.is_empty() { String::new() } else { format!("{project}/") };
        let page = Resource::index(format!("{}simple/{directory}", self.prefix)).of(project, "");
        page.at(format!("{}{directory}", self.upstream_prefix)).text(UPSTREAM_ACCEPT)
    }

    fn file(&self, project: &str, name: &str) -> Option<Resource> {
        let page = self.page(project);
        let file = Resource::immutable(file_key(&page, name)).of(project, version_in(name, project)?);
        Some(Resource { from: Vec::new(), ..file }.listed_in(page).typed("application/octet-stream"))
    }
}

/// What stands before `simple/` in a page's key.
fn prefix_of(page: &Resource) -> &str {
    &page.key[..page.key.len() - "simple//".len() - page.package.len()]
}

fn file_key(page: &Resource, name: &str) -> String {
    format!("{}files/{}/{name}", prefix_of(page), page.package)
}

/// The URL that clients get for a file whose upstream link is `link`.
fn file_url(base: &str, page: &Resource, name: &str, link: &str) -> String {
    let is_hex = |text: &str, length| text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let tail: Vec<_> = link.rsplit('/').skip(1).take(4).collect();
    let directory = match tail[..] {
        [c, b, a, "packages"]
            if is_hex(a, 2) && is_hex(b, 2) && is_hex(c, 60) && splits(name) == [page.package.as_str()] =>
        {
            format!("packages/{a}/{b}/{c}")
        }
        _ => page.package.clone(),
    };
    format!("{base}/{}files/{directory}/{}", prefix_of(page), encode_segment(name))
}

/// The form that the client weighs highest. HTML, which every client reads, is the default.
fn negotiate(accept: &str) -> &'static str {
    let weigh = |offer: &str| {
        let mut parts = offer.split(';').map(str::trim);
        let form = match parts.next()? {
            JSON | "application/vnd.pypi.simple.latest+json" => JSON,
            HTML | "application/vnd.pypi.simple.latest+html" => HTML,
            "text/html" => PLAIN_HTML,
            _ => return None,
        };
        let weight: f32 = parts.find_map(|part| part.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0);
        (weight > 0.0).then_some((form, weight))
    };
    accept.rsplit(',').filter_map(weigh).max_by(|a, b| a.1.total_cmp(&b.1)).map_or(PLAIN_HTML, |(form, _)| form)
}

#[cfg(test)]
mod tests;
