//! The Hugging Face Hub: what HEAD must say, and replies that belong to one client.

use crate::harness::*;
use serde_json::json;

const WEIGHTS: &str = "/huggingface/acme/kettle/resolve/main/model.bin";

fn hub(settings: &str) -> World {
    World::new().configured(&format!("[[huggingface.upstreams]]\nurl = 'UPSTREAM'\n{settings}")).started()
}

/// Points `main` at a commit made of this digit, whose large file is a redirect. Returns the commit.
fn commit(world: &World, digit: &str, weights: &[u8]) -> String {
    let (commit, digest) = (digit.repeat(40), sha256(weights));
    let redirect = Answer::status(302)
        .header("Location", &format!("/storage/{digest}"))
        .header("X-Repo-Commit", &commit)
        .header("X-Linked-ETag", &format!("\"{digest}\""))
        .header("X-Xet-Hash", "1");
    let stored = Answer::file(weights).header("Link", "<https://upstream.example/x?a=1>; rel=\"xet-auth\"");
    world.upstream.serve("/api/models/acme/kettle/revision/main", Answer::file(json!({ "sha": commit }).to_string()));
    world.upstream.serve(&format!("/acme/kettle/resolve/{commit}/model.bin"), redirect);
    world.upstream.serve(&format!("/storage/{digest}"), stored);
    commit
}

fn downloads(world: &World) -> usize {
    world.upstream.asked("/storage").iter().filter(|asked| asked.head.line.starts_with("GET")).count()
}

#[test]
fn head_describes_a_file_without_downloading_it() {
    let (world, weights) = (hub(""), noise(1, 1 << 20));
    let commit = commit(&world, "1", &weights);
    for (method, fetched) in [("HEAD", 0), ("GET", 1), ("HEAD", 1)] {
        let reply = world.call(method, WEIGHTS).header("Accept", "application/vnd.xet-fileinfo+json").send();
        assert_eq!((reply.head.length(), downloads(&world)), (Some(1 << 20), fetched));
        assert_eq!(reply.header("X-Repo-Commit"), Some(&*commit));
        assert_eq!(reply.header("X-Linked-ETag").unwrap().trim_matches('"'), sha256(&weights));
        assert!(!format!("{:?}", reply.head).to_lowercase().contains("xet"), "{:?}", reply.head);
    }
    assert!(!format!("{:?}", world.upstream.asked("/")).contains("xet"));
}

#[test]
fn a_new_commit_downloads_only_what_changed() {
    let world = hub("");
    for (digit, seed, fetched) in [("1", 1, 1), ("2", 1, 1), ("3", 2, 2)] {
        let commit = commit(&world, digit, &noise(seed, 1000));
        assert_eq!(world.get(WEIGHTS).has_body(noise(seed, 1000)).header("X-Repo-Commit"), Some(&*commit));
        assert_eq!(downloads(&world), fetched);
        world.advance_clock(INDEX_TTL + 1);
    }
}

#[test]
fn the_hubs_account_of_an_absence_is_kept_through_an_outage() {
    let world = hub("");
    let commit = commit(&world, "1", b"");
    let absent = Answer::status(404).header("X-Error-Code", "EntryNotFound").header("X-Repo-Commit", &commit);
    world.upstream.serve(&format!("/acme/kettle/resolve/{commit}/optional.json"), absent);
    for _ in 0..2 {
        let head = world.call("HEAD", "/huggingface/acme/kettle/resolve/main/optional.json").send();
        assert_eq!(head.has_status(404).header("X-Error-Code"), Some("EntryNotFound"));
        assert_eq!(head.header("X-Repo-Commit"), Some(&*commit));
        world.upstream.fail_with(Answer::status(500));
        world.advance_clock(INDEX_TTL + 1);
    }
}

#[test]
fn what_one_clients_token_fetched_never_reaches_another() {
    let (world, secret) = (hub(""), noise(3, 400_000));
    let gated = |answer: Answer| {
        Answer::raw(move |asked, socket| {
            let is_owner = asked.head.header("Authorization") == Some("Bearer hf_owner");
            let answer =
                if is_owner { answer.clone() } else { Answer::status(401).header("X-Error-Code", "GatedRepo") };
            answer.header("Connection", "close").write(asked, socket)
        })
    };
    let (file, tree) = ("/acme/gated/resolve/main/model.bin", "/api/models/acme/gated/tree/main");
    world.upstream.serve(file, gated(Answer::file(secret.clone())));
    world.upstream.serve(tree, gated(Answer::file(r#"[{"path":"model.bin","xetHash":"1"}]"#)));
    let with =
        |path: &str, token: &str| world.call("GET", &format!("/huggingface{path}")).header("Authorization", token);

    for _ in 0..3 {
        with(file, "Bearer hf_owner").send().is(200, "miss").has_body(&secret);
        with(tree, "Bearer hf_owner").send().has_body(r#"[{"path":"model.bin"}]"#);
    }
    with(file, "Bearer hf_owner").header("Range", "bytes=9-11").send().has_status(206).has_body(&secret[9..12]);
    for path in [file, tree] {
        assert_eq!(world.get(&format!("/huggingface{path}")).has_status(401).header("X-Error-Code"), Some("GatedRepo"));
        for token in ["Bearer hf_stranger", "Bearer rc_own", "Bearer depsilo_proj_own"] {
            with(path, token).send().has_status(401);
        }
    }
    assert!(!world.blob_of(&secret).exists());
    assert!(!format!("{:?}", world.upstream.asked("/")).contains("_own\""));
    assert!(!world.log().contains("hf_owner"));
}

#[test]
fn a_client_with_a_token_shares_the_cache_for_public_files() {
    let world = hub("");
    commit(&world, "1", b"public");
    world.call("GET", WEIGHTS).header("Authorization", "Bearer hf_owner").send().is(200, "miss");
    world.get(WEIGHTS).is(200, "hit");
    assert!(!format!("{:?}", world.upstream.asked("/")).contains("hf_owner"));
}

#[test]
fn other_routes_pass_through_as_the_client_and_never_as_the_server() {
    let world = hub("token = 'hf_server'");
    world.upstream.serve("/api/whoami-v2", Answer::file("{}"));
    world.get("/huggingface/api/whoami-v2").has_status(200);
    world.call("GET", "/huggingface/api/whoami-v2").header("Authorization", "Bearer hf_mine").send().has_status(200);
    let asked = world.upstream.asked("/");
    assert_eq!([0, 1].map(|n| asked[n].head.header("Authorization")), [None, Some("Bearer hf_mine")]);
}

#[test]
fn the_next_page_of_a_tree_is_asked_of_this_server() {
    let (world, tree) = (hub(""), "/api/models/a/b/tree/refs%2Fpr%2F1");
    let link = |base: &str| format!("<{base}{tree}?cursor=Zm9v%3D>; rel=\"next\"");
    world.upstream.serve(tree, Answer::file("[]").header("Link", &link(&world.upstream.url)));
    world.upstream.serve(&format!("{tree}?cursor=Zm9v%3D"), Answer::file("[1]"));
    for _ in 0..3 {
        assert_eq!(world.get(&format!("/huggingface{tree}")).header("Link"), Some(&*link(&world.url("/huggingface"))));
    }
    world.get(&format!("/huggingface{tree}?cursor=Zm9v%3D")).has_body("[1]");
}

#[test]
fn a_clients_own_token_does_not_get_past_a_rule() {
    let world = hub("");
    world.upstream.fail_with(Answer::status(401));
    let rule = json!({ "ecosystem": "huggingface", "package_name": "Acme/Kettle", "action": "deny", "reason": "No" });
    world.admin("POST", "admin/rules", rule).has_status(201);
    world.call("GET", WEIGHTS).header("Authorization", "Bearer hf_owner").send().has_status(403).says("PACKAGE_DENIED");
    assert!(!format!("{:?}", world.upstream.asked("/")).contains("hf_owner"));
}
