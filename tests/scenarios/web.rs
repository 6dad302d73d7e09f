//! How the pages and their files are served. What the pages do is tested in a browser, in tests/clients.

use crate::harness::*;
use flate2::read::GzDecoder;
use std::path::Path;
use std::{fs, io};

const MAX_COMPRESSED_BYTES: usize = 150_000;

fn browse(world: &World, path: &str) -> Reply {
    world.call("GET", path).header("Accept", "text/html,*/*").send()
}

#[test]
fn every_file_is_embedded_and_all_are_small() {
    let world = World::start();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/web/assets");
    let mut total = browse(&world, "/").body.len();
    for file in files_below(&folder).iter().filter(|file| !file.ends_with("shell.html")) {
        let path = format!("/admin/assets/{}", file.strip_prefix(&folder).unwrap().display());
        let reply = world.call("GET", &path).header("Accept-Encoding", "gzip").send();
        assert_eq!(reply.header("Content-Encoding"), Some("gzip"), "{path}");
        assert_eq!(io::read_to_string(GzDecoder::new(&reply.body[..])).unwrap(), fs::read_to_string(file).unwrap());
        total += reply.body.len();
    }
    assert!(total <= MAX_COMPRESSED_BYTES, "{total} bytes");
}

#[test]
fn a_browser_keeps_a_file_until_it_changes() {
    let world = World::start();
    let first = world.get("/admin/assets/main.js");
    assert_eq!(first.header("Cache-Control"), Some("no-cache"));
    let again = |path| world.call("GET", path).header("If-None-Match", first.header("ETag").unwrap()).send();
    again("/admin/assets/main.js").has_status(304);
    again("/admin/assets/routes.js").has_status(200);
}

#[test]
fn a_page_finds_the_root_and_may_load_only_its_own_files() {
    let world = World::start();
    for (path, root) in [("/", "./"), ("/admin", "./"), ("/admin/", "./../"), ("/admin/policy/held?a=/b", "./../../")] {
        let page = browse(&world, path);
        assert!(page.has_status(200).text().contains(&format!("<base href=\"{root}\">")), "{path}");
        let policy = page.header("Content-Security-Policy").unwrap();
        assert!(policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe"), "{policy}");
    }
}

#[test]
fn only_a_browser_asking_for_a_page_gets_html() {
    let world = World::start();
    let machine_paths = ["/api/v1/nothing", "/.well-known/oauth-protected-resource", "/mcp", "/npm/nothing", "/v2/x"];
    let near_pages = ["/admin/nothing", "/admin/assets/", "/admin/assets/shell.html", "/admin/assets/../mod.rs"];
    let mut replies: Vec<_> = machine_paths.iter().chain(&near_pages).map(|path| browse(&world, path)).collect();
    replies.extend([world.get("/admin"), world.call("POST", "/admin").header("Accept", "text/html").send()]);
    for reply in replies {
        assert!(reply.status >= 400 && !reply.text().contains("<html"), "{}", reply.text());
    }
}
