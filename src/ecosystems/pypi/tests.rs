//! Tables for the PyPI adapter.

use super::super::testing::{BASE, Shelf};
use super::*;
use crate::upstream::Target;
use serde_json::json;

const SHA: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const PAGE: &str = "/simple/tea-pot/";

fn public_tail() -> String {
    format!("packages/ab/cd/{}/tea_pot-2.0-py3-none-any.whl", &SHA[4..])
}

fn json_shelf() -> Shelf {
    let page = json!({ "meta": { "api-version": "1.4" }, "project-status": { "status": "archived" }, "files": [
        { "filename": "Tea.Pot-1.0.tar.gz", "url": "../../x/Tea.Pot-1.0.tar.gz", "hashes": {}, "size": 1, "yanked": "a <bug>" },
        { "filename": "tea_pot-2.0-py3-none-any.whl", "url": format!("https://files.example/{}", public_tail()), "size": 2,
          "hashes": { "sha256": SHA }, "dist-info-metadata": { "sha256": SHA }, "requires-python": ">=3.9",
          "upload-time": "2025-01-01T00:00:00.5Z", "provenance": "https://upstream.example/p", "new-key": 7 },
    ]});
    Shelf::new(&PyPi).holding("simple/tea-pot/", JSON, page.to_string())
}

fn html_shelf() -> Shelf {
    let page = format!(
        "<!-- <a href=x-1.zip> --><A HREF=/whl/tea_pot-2.0%2Bcpu-py3-none-any.whl#sha256={SHA} data-requires-python='>=3.9'\n\
         data-dist-info-metadata=true data-yanked>x</A><a href=\"../\">up</a><a href=\"tea-pot-1.0.zip?a=1&amp;b=2\">y</a>"
    );
    Shelf::new(&PyPi).holding("simple/tea-pot/", "text/html", page)
}

#[test]
fn paths_name_resources() {
    let wheel = "Immutable files/tea-pot/tea_pot-2.0-py3-none-any.whl tea-pot 2.0";
    for (path, meaning) in [
        (PAGE, Some("Index simple/tea-pot/ tea-pot")),
        ("/simple/", Some("Index simple/")),
        (&format!("/files/{}", public_tail()), Some(wheel)),
        ("/files/Tea_Pot/tea_pot-2.0-py3-none-any.whl", Some(wheel)),
        ("/files/a/a-1%2Bx-py3-none-any.whl.metadata", Some("Immutable files/a/a-1+x-py3-none-any.whl.metadata a 1+x")),
        ("/files/a/readme.txt", None),
        ("/simple/%3Cb%3E/", None),
    ] {
        assert_eq!(json_shelf().meaning(path).as_deref(), meaning, "{path}");
    }
    for path in ["/simple/Tea_.Pot/", "/simple/tea-pot"] {
        let Some(Route::Local(reply)) = json_shelf().route(path, "") else { panic!("{path} is not redirected") };
        assert_eq!(reply.headers.get("Location"), Some(&*format!("{BASE}{PAGE}")));
    }
}

#[test]
fn an_ambiguous_archive_belongs_to_the_project_that_lists_it() {
    let shelf = Shelf::new(&PyPi).holding("simple/a/", "text/html", "<a href=a-2-1.tar.gz></a>");
    assert_eq!(shelf.meaning("/files/packages/0/0/0/a-2-1.tar.gz").unwrap(), "Immutable files/a/a-2-1.tar.gz a 2-1");
}

#[test]
fn pages_are_found_wherever_the_upstream_keeps_them() {
    for (upstream_path, simple_path, path, upstream) in [
        ("/", None, "/simple/a/", "simple/a/"),
        ("/mirror/simple/", None, "/simple/a/", "a/"),
        ("/whl", Some("/{channel}"), "/cpu/simple/a/", "cpu/a/"),
    ] {
        let mut shelf = Shelf::new(&PyPi);
        shelf.place =
            Place { upstream_path: upstream_path.into(), simple_path: simple_path.map(Into::into), ..Place::default() };
        assert_eq!(shelf.resource(path, "").unwrap().from, [Target::Path(upstream.into())]);
    }
}

#[test]
fn the_form_follows_the_clients_weights() {
    for (accept, form) in [(UPSTREAM_ACCEPT, JSON), ("*/*", PLAIN_HTML), (&format!("{JSON};q=0.2, {HTML}"), HTML)] {
        assert_eq!(negotiate(accept), form, "{accept}");
    }
}

#[test]
fn json_keeps_unknown_keys_and_leaks_no_address() {
    let page = json_shelf().hiding("1.0").render_json(PAGE, JSON);
    let file = json!({
        "filename": "tea_pot-2.0-py3-none-any.whl", "url": format!("{BASE}/files/{}", public_tail()), "size": 2,
        "hashes": { "sha256": SHA }, "core-metadata": { "sha256": SHA }, "requires-python": ">=3.9",
        "upload-time": "2025-01-01T00:00:00.5Z", "new-key": 7,
    });
    let status = json!({ "status": "archived" });
    let meta = json!({ "api-version": "1.1" });
    assert_eq!(
        page,
        json!({ "name": "tea-pot", "files": [file], "versions": ["2.0"], "project-status": status, "meta": meta })
    );
}

#[test]
fn html_is_rendered_from_json() {
    let page = String::from_utf8(json_shelf().render(PAGE, "text/html").unwrap()).unwrap();
    assert!(
        page.contains(&format!(r#"<a href="{BASE}/files/tea-pot/Tea.Pot-1.0.tar.gz" data-yanked="a &lt;bug&gt;">"#)),
        "{page}"
    );
    assert!(page.contains(&format!(r#".whl#sha256={SHA}" data-requires-python="&gt;=3.9""#)), "{page}");
    assert!(page.contains(&format!(r#"data-core-metadata="sha256={SHA}""#)), "{page}");
}

#[test]
fn json_is_rendered_from_loose_html() {
    let page = html_shelf().render_json(PAGE, JSON);
    assert_eq!((&page["meta"]["api-version"], &page["versions"]), (&json!("1.0"), &json!(["2.0+cpu", "1.0"])));
    let wheel = json!({
        "filename": "tea_pot-2.0+cpu-py3-none-any.whl", "url": format!("{BASE}/files/tea-pot/tea_pot-2.0%2Bcpu-py3-none-any.whl"),
        "hashes": { "sha256": SHA }, "requires-python": ">=3.9", "yanked": true, "core-metadata": true,
    });
    assert_eq!(page["files"][0], wheel);
    let links: Vec<_> =
        html_shelf().releases(PAGE).unwrap().into_iter().map(|release| release.link.unwrap().to_string()).collect();
    let wheel = "https://upstream.example/whl/tea_pot-2.0%2Bcpu-py3-none-any.whl";
    assert_eq!(links, [wheel, &format!("{wheel}.metadata"), "simple/tea-pot/tea-pot-1.0.zip?a=1&b=2"]);
}

#[test]
fn a_login_page_is_no_project_page() {
    for content_type in [JSON, "text/html"] {
        let shelf =
            Shelf::new(&PyPi).holding("simple/a/", content_type, "<html><form><a href='/reset'>Help</a></form>");
        assert_eq!(shelf.releases("/simple/a/").unwrap_err().code, "UPSTREAM_INVALID_METADATA");
    }
}

#[test]
fn damaged_pages_are_refused_or_rendered() {
    json_shelf().fuzz(PAGE, "text/html");
    html_shelf().fuzz(PAGE, JSON);
}
