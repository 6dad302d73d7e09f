//! A branch office: a server whose upstream for everything is another one.

use crate::harness::*;
use std::net::TcpListener;
use std::sync::Barrier;

fn branch_of(url: &str) -> World {
    World::new().configured(&format!("[parent]\nurl = '{url}'\ninterval = '1s'")).started()
}

#[test]
fn one_setting_gives_every_repository_of_the_parent_even_after_a_restart_without_it() {
    let mut parent = World::with_config(
        "[[extra_indexes]]\nname = 'wheels'\npath = 'house/wheels'\nupstreams = [{ url = 'UPSTREAM/pypi' }]\n\
         [[npm.upstreams]]\nrepository = 'house'\nurl = 'UPSTREAM/npm'",
    );
    parent.upstream.publish_npm("kettle", &["1.0.0"]);
    let (wheel, _) = parent.upstream.publish_wheel("teapot", b"a wheel");
    let mut branch = branch_of(&parent.url("/"));
    let files = [
        ("/npm/kettle/-/kettle-1.0.0.tgz".into(), tarball("kettle", "1.0.0")),
        ("/npm/house/kettle/-/kettle-1.0.0.tgz".into(), tarball("kettle", "1.0.0")),
        (wheel.replace("/pypi/", "/house/wheels/"), b"a wheel".into()),
        (wheel, b"a wheel".into()),
    ];

    branch.get("/npm/kettle").lists(&["1.0.0"]).says(&branch.url("/npm/kettle/-/"));
    for (path, content) in &files {
        branch.get(path).is(200, "miss").has_body(content);
    }
    branch.get("/npm/kettle/-/kettle-9.0.0.tgz").has_status(404);

    parent.stop();
    branch.restart(&[]);
    for (path, content) in &files {
        branch.get(path).is(200, "hit").has_body(content);
    }
    branch.advance_clock(INDEX_TTL + 1);
    branch.get("/npm/kettle").is(200, "stale");
    eventually("doctor to tell", || {
        branch.admin_get("admin/doctor").to_string().contains("its last answer is in use").then_some(())
    });
}

#[test]
fn an_outage_behind_the_parent_keeps_its_cause() {
    let parent = World::start();
    parent.upstream.fail_with(Answer::status(502));
    branch_of(&parent.url("")).get("/npm/kettle").has_status(503).says("upstream main failed: it answered 502");
}

#[test]
fn a_refusal_keeps_its_status_code_and_reason_and_leaves_no_stale_copy() {
    let mut parent = World::start();
    parent.upstream.publish_npm("kettle", &["1.0.0"]);
    let branch = branch_of(&parent.url(""));
    let twig = branch_of(&branch.url(""));
    twig.get("/npm/kettle").is(200, "miss");
    crate::following::deny(&parent, "kettle").has_status(201);
    [&branch, &twig].iter().for_each(|world| world.advance_clock(INDEX_TTL + 1));

    for path in ["/npm/kettle", "/npm/kettle/-/kettle-1.0.0.tgz"] {
        let (here, there) = (twig.get(path), parent.get(path));
        here.has_status(403).says("PACKAGE_DENIED").says("it leaks");
        assert_eq!(here.header("X-Depsilo-Refused-By"), Some("parent"));
        assert_eq!(here.json()["reason"], there.json()["reason"]);
    }
    assert_eq!(twig.get("/npm/kettle").json(), parent.get("/npm/kettle").json());
    parent.stop();
    twig.get("/npm/kettle").has_status(503);
}

#[test]
fn a_release_that_the_parent_hides_is_refused_with_the_reason_and_no_mirror_is_tried() {
    let parent =
        World::with_config("[supply_chain]\nmin_release_age_enabled = true\nmin_release_age = { default = '36500d' }");
    parent.upstream.publish_npm("kettle", &["1.0.0"]);
    let (wheel, _) = parent.upstream.publish_wheel("teapot", b"a wheel");
    let branch = branch_of(&parent.url(""));
    for path in ["/npm/kettle/-/kettle-1.0.0.tgz", &wheel] {
        branch.get(path).has_status(451).says("QUARANTINED");
    }

    crate::following::deny(&parent, "kettle").has_status(201);
    let mirrors = format!(
        "[[npm.upstreams]]\nurl = '{}'\n[[npm.upstreams]]\nurl = 'UPSTREAM/npm'\npriority = 1",
        parent.url("/npm")
    );
    let by_hand = World::new().configured(&mirrors).started();
    by_hand.upstream.publish_npm("kettle", &["1.0.0"]);
    by_hand.get("/npm/kettle").has_status(403).says("it leaks");
    assert!(by_hand.upstream.asked("/").is_empty());
}

#[test]
fn a_parent_that_requires_a_token_gets_the_branchs_own() {
    let parent = World::with_config("[auth]\nrequire_for_proxy = true");
    parent.upstream.publish_npm("kettle", &["1.0.0"]);
    branch_of(&parent.url("")).get("/npm/kettle").has_status(503).says("check its credentials");
    let config = format!("[parent]\nurl = '{}'\ntoken = '{}'", parent.url(""), parent.token("readonly"));
    World::new().configured(&config).started().get("/npm/kettle").lists(&["1.0.0"]);
}

/// Two servers, each the parent of the other.
fn circle() -> [World; 2] {
    // The first must know where the second will be, so a relay stands there.
    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = relay.local_addr().unwrap();
    let (send, receive) = std::sync::mpsc::channel::<String>();
    std::thread::spawn(move || {
        let mut second = None;
        for client in relay.incoming().flatten() {
            second = second.or(receive.try_recv().ok());
            let Some(Ok(server)) = second.as_ref().map(std::net::TcpStream::connect) else { continue };
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    let first = branch_of(&format!("http://{address}"));
    let second = branch_of(&first.url(""));
    send.send(second.address.clone()).unwrap();
    [first, second]
}

#[test]
fn a_loop_is_named_even_when_it_is_entered_at_both_ends_at_once() {
    let servers = circle();
    let together = Barrier::new(2);
    std::thread::scope(|scope| {
        for server in &servers {
            scope.spawn(|| {
                let replies: Vec<_> = (0..20)
                    .map(|round| {
                        together.wait();
                        server.get(&format!("/npm/kettle{round}/-/kettle{round}-1.0.0.tgz"))
                    })
                    .collect();
                for reply in replies {
                    reply.has_status(508).says("LOOP_DETECTED");
                }
            });
        }
    });
    servers[0].call("POST", "/npm/-/npm/v1/security/advisories/bulk").body("{}").send().has_status(508);
}
