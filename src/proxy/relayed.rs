//! What an upstream says besides the content and a client must hear: why it refuses, and where a listing goes on.

use super::Visit;
use crate::http::{CleanPath, Headers, encode_segment};
use crate::problem::Problem;
use crate::upstream::{Response, Upstream};

pub(super) const DENIED: &str = "UPSTREAM_DENIED";

impl Visit {
    /// What an unexpected status means. A denial is never stored, and is an outage unless the protocol gives it a sense.
    pub(super) fn rejection(&self, upstream: &Upstream, response: &Response) -> Problem {
        if !(self.repository.ecosystem.about().passes_denials && matches!(response.status, 401 | 403)) {
            return upstream.refusal(response);
        }
        let message =
            format_args!("upstream {} denies access: it does not exist, or needs credentials", upstream.name());
        self.explained(Problem::new(response.status, DENIED, message), &response.headers)
    }

    /// Adds the upstream's own account of a failure.
    pub(super) fn explained(&self, problem: Problem, headers: &Headers) -> Problem {
        let kept = self.repository.ecosystem.about().kept_headers.iter();
        let fields = kept.filter(|name| name.starts_with("X-")).filter_map(|name| Some((*name, headers.get(name)?)));
        fields.fold(problem, |problem, (name, value)| problem.header(name, value))
    }

    /// Points the link to a listing's next page back here, and drops every other, since each leads to the upstream.
    pub(super) fn keep_links_here(&self, path: &CleanPath, headers: &mut Headers) {
        let query = headers.next_page().map(String::from);
        headers.remove("Link");
        if let Some(query) = query {
            let path: Vec<_> = path.segments().into_iter().map(encode_segment).collect();
            headers.add("Link", format_args!("<{}/{}?{query}>; rel=\"next\"", self.base, path.join("/")));
        }
    }
}
