//! Container registries: routing, the token login, and pulls that cost the upstream as little as they can.

use crate::harness::*;
use serde_json::json;
use std::sync::{Arc, Mutex};

const TYPE: &str = "application/vnd.docker.distribution.manifest.v2+json";
const TAG: &str = "/v2/acme/kettle/manifests/latest";

fn manifest(note: &str) -> String {
    format!("{{ \"schemaVersion\" : 2,\n\t\"note\": \"{note}\" }}\n")
}

fn digest(body: &str) -> String {
    format!("sha256:{}", sha256(body.as_bytes()))
}

fn published(body: &str) -> Answer {
    Answer::ok(TYPE, body).header("Docker-Content-Digest", &digest(body))
}

fn world_with(settings: &str) -> World {
    World::new().configured(&format!("[[docker.registries]]\nname = 'mirror'\nurl = 'UPSTREAM'\n{settings}")).started()
}

fn methods(upstream: &Upstream) -> Vec<String> {
    upstream.asked("/v2").iter().map(|asked| asked.head.line.split(' ').next().unwrap().into()).collect()
}

#[test]
fn a_tag_costs_one_download_however_it_is_asked_for() {
    let (world, body) = (world_with(""), manifest("first"));
    world.upstream.serve(TAG, published(&body));
    let head = world.call("HEAD", TAG).send();
    assert_eq!((head.header("Content-Type"), head.head.length()), (Some(TYPE), Some(body.len() as u64)));
    let by_digest = format!("/v2/acme/kettle/manifests/{}", head.header("Docker-Content-Digest").unwrap());
    assert_eq!(world.get(&by_digest).is(200, "hit").has_body(&body).header("Content-Type"), Some(TYPE));

    world.advance_clock(INDEX_TTL + 1);
    world.get(TAG).is(200, "revalidated").has_body(&body);
    assert_eq!(methods(&world.upstream), ["HEAD", "GET", "HEAD"]);
    assert!(world.upstream.asked(TAG).iter().all(|asked| asked.head.header("Accept").unwrap().split(',').count() == 4));

    world.upstream.serve(TAG, published(&manifest("second")));
    world.advance_clock(INDEX_TTL + 1);
    world.get(TAG).is(200, "miss").has_body(manifest("second"));
    world.upstream.fail_with(Answer::status(429));
    world.advance_clock(INDEX_TTL + 1);
    world.get(TAG).is(200, "stale");
    world.get(&by_digest).is(200, "hit").has_body(&body);
    world.get("/v2/").has_status(200).has_body("{}");
    world.get("/v2/acme/lid/manifests/1").has_status(429).says("TOOMANYREQUESTS");
}

#[test]
fn a_pulled_tag_is_there_offline_by_its_digest_too() {
    let (mut world, body) = (world_with(""), manifest(""));
    world.upstream.serve(TAG, Answer::ok(TYPE, &*body));
    assert_eq!(world.get(TAG).header("Docker-Content-Digest"), Some(&*digest(&body)));
    world = world.with_variable("DEPSILO_SERVER_OFFLINE", "true").started();
    world.advance_clock(INDEX_TTL + 1);
    world.get(TAG).is(200, "hit");
    world.get(&format!("/v2/acme/kettle/manifests/{}", digest(&body))).is(200, "hit").has_body(&body);
    world.get(&format!("/v2/acme/other/manifests/{}", digest(&body))).has_status(404).says("MANIFEST_UNKNOWN");
}

#[test]
fn bytes_that_do_not_match_their_digest_are_refused() {
    let (world, blob) = (world_with(""), format!("/v2/a/b/blobs/{}", digest("layer")));
    world.upstream.serve(TAG, Answer::ok(TYPE, manifest("a")).header("Docker-Content-Digest", &digest("b")));
    world.upstream.serve(&blob, Answer::file("other"));
    world.get(TAG).has_status(503).says("CHECKSUM_MISMATCH");
    world.get(&blob).has_status(503).says("CHECKSUM_MISMATCH");
    world.get(&format!("/v2/a/b/blobs/{}", digest(""))).has_status(404).says("BLOB_UNKNOWN");
    world.call("POST", "/v2/a/b/blobs/uploads/").body("").send().has_status(405).says("UNSUPPORTED");
}

#[test]
fn a_token_is_fetched_for_the_image_reused_and_renewed() {
    let (realm, storage) = (Upstream::start(), Upstream::start());
    let world = world_with("username = 'user'\npassword = 'secret'\nallowed_hosts = ['127.0.0.1']");
    let (login, valid) = ("/token?service=a%2Cb&scope=repository%3Aacme%2Fkettle%3Apull", Arc::new(Mutex::new("one")));
    let guarded = |answer: Answer| {
        let challenge = format!(r#"Bearer realm="{}/token",service="a,b",scope="repository:x:pull,push""#, realm.url);
        let (refusal, valid) = (Answer::status(401).header("WWW-Authenticate", &challenge), valid.clone());
        Answer::raw(move |asked, socket| {
            let is_valid = asked.head.header("Authorization") == Some(&format!("Bearer {}", valid.lock().unwrap()));
            (if is_valid { &answer } else { &refusal }).clone().header("Connection", "close").write(asked, socket)
        })
    };
    let blob = format!("/v2/acme/kettle/blobs/{}", digest("layer"));
    realm.serve(login, Answer::file(r#"{"token":"one"}"#));
    storage.serve("/signed", Answer::file("layer"));
    world.upstream.serve(TAG, guarded(published(&manifest(""))));
    world.upstream.serve(&blob, guarded(Answer::status(307).header("Location", &format!("{}/signed", storage.url))));

    world.call("GET", TAG).header("Authorization", "Bearer of-the-client").send().is(200, "miss");
    assert_eq!(realm.asked("/").len(), 1);
    assert_eq!(realm.asked("/")[0].head.header("Authorization"), Some("Basic dXNlcjpzZWNyZXQ="));
    *valid.lock().unwrap() = "two";
    realm.serve(login, Answer::file(r#"{"access_token":"two"}"#));
    world.get(&blob).is(200, "miss").has_body("layer");
    assert_eq!((realm.asked("/").len(), storage.asked("/")[0].head.header("Authorization")), (2, None));

    *valid.lock().unwrap() = "never given";
    world.upstream.serve("/v2/acme/kettle/manifests/2", guarded(Answer::status(200)));
    assert_eq!(
        world.get("/v2/acme/kettle/manifests/2").has_status(403).says("DENIED").header("WWW-Authenticate"),
        None
    );
    realm.fail_with(Answer::status(500));
    world.advance_clock(INDEX_TTL + 1);
    world.get(TAG).is(200, "stale");
    assert!(!world.log().contains("secret"));
}

#[test]
fn a_registry_is_chosen_by_first_segment_or_query_among_those_configured() {
    let world = world_with("[[docker.registries]]\nname = 'other.example'\nurl = 'UPSTREAM/v2/other'");
    world.upstream.serve("/v2/library/tea/manifests/1", published(&manifest("main")));
    world.upstream.serve("/v2/other/tea/manifests/1", published(&manifest("other")));
    world.upstream.serve("/v2/top/manifests/1", published(&manifest("top")));
    for (target, note) in [
        ("tea/manifests/1", "main"),
        ("docker.io/library/tea/manifests/1", "main"),
        ("library/tea/manifests/1?ns=docker.io", "main"),
        ("top/manifests/1", "top"),
        ("other.example/tea/manifests/1", "other"),
        ("tea/manifests/1?ns=other.example", "other"),
        ("other.example/tea/manifests/1?ns=other.example", "other"),
    ] {
        world.get(&format!("/v2/{target}")).has_status(200).has_body(manifest(note));
    }
    world.get("/v2/library/tea/manifests/1?ns=unknown.example").has_status(404);

    let typo = World::new()
        .configured("[docker]\ndefault_registry = 'b'\n[[docker.registries]]\nname = 'a'\nurl = 'UPSTREAM'");
    assert!(
        typo.run(&["serve"]).2.contains("line 2: `docker.default_registry`: must be the name or host of a registry")
    );
}

#[test]
fn the_next_page_of_tags_is_asked_of_this_server() {
    let world = world_with("");
    let next = format!("<{}/v2/a/b/tags/list?last=1&n=1>; rel=\"next\"", world.upstream.url);
    world.upstream.serve("/v2/a/b/tags/list?n=1", Answer::file(r#"{"tags":["1"]}"#).header("Link", &next));
    for _ in 0..3 {
        let expected = next.replace(&world.upstream.url, &world.url(""));
        assert_eq!(world.get("/v2/a/b/tags/list?n=1").header("Link"), Some(&*expected));
    }
    world.get(&format!("/v2/a/b/referrers/{}", digest(""))).has_status(404);
}

#[test]
fn a_rule_on_an_official_image_covers_every_spelling() {
    let world = world_with("");
    world.upstream.serve("/v2/library/tea/manifests/2", published(&manifest("")));
    let rule =
        json!({ "ecosystem": "docker", "package_name": "tea", "version": "1", "action": "deny", "reason": "Old" });
    world.admin("POST", "admin/rules", rule).has_status(201);
    for name in ["tea", "library/tea", "docker.io/tea", "mirror/library/tea"] {
        assert_eq!(world.get(&format!("/v2/{name}/manifests/1")).has_status(403).json()["errors"][0]["code"], "DENIED");
    }
    world.get("/v2/tea/manifests/2").has_status(200);
}
