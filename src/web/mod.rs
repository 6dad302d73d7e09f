//! The portal and Admin: one HTML shell and the embedded files that it loads. The pages themselves call the API.

mod assets;

use crate::digest::Digest;
use crate::http::{Reply, Request};
use flate2::read::GzDecoder;
use std::io;

const SHELL: &str = include_str!("assets/shell.html");
/// Below `/admin`, so that the files take no name away from repositories.
const ASSETS_PATH: &str = "/admin/assets/";
/// Trusted types make the browser refuse `innerHTML` and its kin, whatever a script tries.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'self'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// Answers a request for a page or one of its files, and no other: a package manager must never be sent HTML.
pub fn serve(request: &Request) -> Option<Reply> {
    if !request.is_read() {
        return None;
    }
    let path = request.path();
    if let Some(name) = path.strip_prefix(ASSETS_PATH) {
        return file(request, name);
    }
    let accepts_html = request.header("Accept").is_some_and(|types| types.contains("text/html"));
    (accepts_html && is_page(path)).then(|| {
        let shell = SHELL.replace("{root}", &way_to_root(path));
        guarded(request, Reply::bytes(200, "text/html; charset=utf-8", shell.as_str()), shell.as_bytes())
    })
}

/// A page's path is that of its module, but for the two front pages.
fn is_page(path: &str) -> bool {
    match path.strip_suffix('/').unwrap_or(path) {
        "" | "/admin" => true,
        "/portal" | "/admin/dashboard" => false,
        page => assets::named(&format!("pages{page}.js")).is_some(),
    }
}

/// Relative, so that it holds both behind a proxy's path prefix and on the server's own port.
fn way_to_root(path: &str) -> String {
    format!("./{}", "../".repeat(path.matches('/').count().saturating_sub(1)))
}

fn file(request: &Request, name: &str) -> Option<Reply> {
    let (content_type, packed) = (assets::content_type(name)?, assets::named(name)?);
    if request.accepts_gzip() {
        return Some(guarded(
            request,
            Reply::bytes(200, content_type, packed).header("Content-Encoding", "gzip"),
            packed,
        ));
    }
    Some(guarded(request, Reply::bytes(200, content_type, io::read_to_string(GzDecoder::new(packed)).ok()?), packed))
}

/// `content` stands for the body in its ETag.
fn guarded(request: &Request, reply: Reply, content: &[u8]) -> Reply {
    reply
        .header("ETag", format_args!("W/\"{:016x}\"", Digest::of(content).short()))
        .header("Cache-Control", "no-cache")
        .header("Vary", "Accept, Accept-Encoding")
        .header("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        .header("Referrer-Policy", "no-referrer")
        .conditional(request)
}
