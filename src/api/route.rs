//! A route, and finding the one for a method and path.

use super::Call;
use crate::http::Reply;
use crate::problem::{Problem, Result};
use percent_encoding::percent_decode_str;
use serde::Serialize;

pub(super) const PREFIX: &str = "/api/v1/";

/// Who may use a route.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Public,
    /// Any valid session or token.
    Read,
    /// A `follow` token, or anyone who may write.
    Follow,
    /// An administrator's session, or a `readwrite` token.
    Write,
    /// Only a command run on the box itself.
    OnBox,
}

type Handler = fn(&mut Call) -> Result<Reply>;
pub(super) type Parameters = Vec<(&'static str, String)>;

pub struct Route {
    pub method: &'static str,
    /// Under `/api/v1/`, unless it starts with a slash. `{name}` takes one segment, and `{name*}` all the rest.
    pub path: &'static str,
    pub access: Access,
    pub handler: Handler,
}

impl Route {
    /// Answers HEAD too.
    pub const fn get(path: &'static str, access: Access, handler: Handler) -> Self {
        Self { method: "GET", path, access, handler }
    }

    pub const fn post(path: &'static str, access: Access, handler: Handler) -> Self {
        Self { method: "POST", path, access, handler }
    }

    pub const fn put(path: &'static str, access: Access, handler: Handler) -> Self {
        Self { method: "PUT", path, access, handler }
    }

    pub const fn delete(path: &'static str, access: Access, handler: Handler) -> Self {
        Self { method: "DELETE", path, access, handler }
    }

    pub(super) fn changes_something(&self) -> bool {
        self.method != "GET" && matches!(self.access, Access::Write | Access::OnBox)
    }

    pub(super) fn full_path(&self) -> String {
        [if self.path.starts_with('/') { "" } else { PREFIX }, self.path].concat()
    }

    fn parameters_of(&self, path: &str) -> Option<Parameters> {
        let path = if self.path.starts_with('/') { path } else { path.strip_prefix(PREFIX)? };
        let mut segments = path.trim_end_matches('/').split('/');
        let mut parameters = Vec::new();
        for pattern in self.path.split('/') {
            let segment = segments.next()?;
            let Some(name) = pattern.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) else {
                if pattern == segment { continue } else { return None }
            };
            let rest = segments.by_ref().take(if name.ends_with('*') { usize::MAX } else { 0 });
            let text = rest.fold(segment.to_owned(), |text, more| text + "/" + more);
            parameters.push((name.trim_end_matches('*'), percent_decode_str(&text).decode_utf8_lossy().into_owned()));
        }
        segments.next().is_none().then_some(parameters)
    }
}

/// A literal segment beats a parameter, so the order of the table plays no part.
pub(super) fn find(
    routes: impl Iterator<Item = &'static Route>,
    method: &str,
    path: &str,
) -> Result<(&'static Route, Parameters)> {
    let mut matches: Vec<_> = routes.filter_map(|route| Some((route, route.parameters_of(path)?))).collect();
    let fewest = matches.iter().map(|(_, parameters)| parameters.len()).min();
    let fewest = fewest.ok_or_else(|| Problem::not_found("the API has no such path"))?;
    matches.retain(|(_, parameters)| parameters.len() == fewest);
    let allowed = matches.iter().map(|(route, _)| route.method).collect::<Vec<_>>().join(", ");
    let method = if method == "HEAD" { "GET" } else { method };
    matches.into_iter().find(|(route, _)| route.method == method).ok_or_else(|| {
        Problem::new(405, "METHOD_NOT_ALLOWED", format_args!("this path takes {allowed}")).header("Allow", allowed)
    })
}
