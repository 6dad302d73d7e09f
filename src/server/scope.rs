//! Which project a package request belongs to, and what is left of its path.

use super::origin::Origin;
use crate::http::Request;
use crate::ops::App;
use crate::problem::{Problem, Result};
use crate::projects;
use std::borrow::Cow;

pub struct Scope<'a> {
    pub project: Option<i64>,
    /// With the project's prefix, so that rewritten links keep it.
    pub server_url: Cow<'a, str>,
    pub path: &'a str,
}

impl<'a> Scope<'a> {
    /// Never waits.
    pub fn of(app: &App, request: &Request, origin: &'a Origin, path: &'a str) -> Result<Self> {
        let Some((slug, path)) = projects::split_path(path) else {
            let project = request.secret().and_then(|secret| app.projects.identify(&secret));
            return Ok(Self { project, server_url: origin.url.as_str().into(), path });
        };
        let project = Some(app.projects.at(slug)?);
        if path.split('/').find(|segment| !segment.is_empty()) == Some("v2") {
            return Err(Problem::not_found(
                "container clients know only /v2 at the root, so it takes no project prefix",
            ));
        }
        Ok(Self { project, server_url: projects::url_of(origin.url.as_str(), slug).into(), path })
    }
}
