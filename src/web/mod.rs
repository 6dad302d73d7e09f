//! The portal and Admin: one HTML shell and the embedded files that it loads. The pages themselves call the API.

mod assets;

use crate::digest::Digest;
use crate::http::{Reply, Request};
use flate2::{Compression, read::GzEncoder};
use std::io::Read;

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
        return Some(reply(request, assets::content_type(name)?, assets::named(name)?));
    }
    let accepts_html = request.header("Accept").is_some_and(|types| types.contains("text/html"));
    (accepts_html && is_page(path)).then(|| {
        let shell = SHELL.replace("{root}", &way_to_root(path));
        reply(request, "text/html; charset=utf-8", &shell).header("Vary", "Accept")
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

/// The files are small and browsers keep them, so each is compressed when asked for and nothing stays in memory.
fn reply(request: &Request, content_type: &str, content: &str) -> Reply {
    let reply = if request.accepts_gzip() {
        Reply::bytes(200, content_type, gzip(content)).header("Content-Encoding", "gzip")
    } else {
        Reply::bytes(200, content_type, content)
    };
    reply
        .header("ETag", format_args!("W/\"{:016x}\"", Digest::of(content).short()))
        .header("Cache-Control", "no-cache")
        .header("Vary", "Accept-Encoding")
        .header("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        .header("Referrer-Policy", "no-referrer")
        .conditional(request)
}

fn gzip(content: &str) -> Vec<u8> {
    let mut compressed = Vec::new();
    let mut encoder = GzEncoder::new(content.as_bytes(), Compression::default());
    encoder.read_to_end(&mut compressed).expect("reading from memory cannot fail");
    compressed
}
