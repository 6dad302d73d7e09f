//! Clients that are slow, many, malformed or odd, and what the HTTP layer does about them.

use crate::harness::*;
use std::io::{BufReader, Read, Write};
use std::net::TcpStream;

const HIT: &str = "/npm/kettle/-/kettle-1.0.0.tgz";

fn warm_world() -> World {
    let world = World::start();
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    world.get(HIT).is(200, "miss");
    world
}

/// Sends `block` again and again. True if the server closes the connection before `limit` bytes.
fn is_cut_off(world: &World, opening: &str, block: &[u8], limit: usize) -> bool {
    let mut socket = TcpStream::connect(&world.address).unwrap();
    socket.write_all(opening.as_bytes()).unwrap();
    socket.set_write_timeout(Some(std::time::Duration::from_secs(20))).unwrap();
    let failure = (0..limit / block.len()).find_map(|_| socket.write_all(block).err());
    failure.is_some_and(|error| error.kind() != std::io::ErrorKind::WouldBlock)
}

#[test]
fn stalled_clients_and_a_hung_upstream_do_not_hold_up_hits() {
    let (world, gate, content) = (warm_world(), Gate::default(), noise(1, 12 << 20));
    let (large, _) = world.upstream.publish_wheel("large", &content);
    world.get(&large).has_status(200);
    world.upstream.fail_with(Answer::status(404).held_by(&gate));

    let mut stalled: Vec<_> = (0..200).map(|_| world.call("GET", &large).begin()).collect();
    stalled.iter_mut().for_each(|socket| drop(Reply::read_head(socket)));
    let mut waiting: Vec<_> = (0..200).map(|number| world.call("GET", &format!("/npm/hung{number}")).begin()).collect();
    eventually("every request to reach the upstream", || {
        (world.upstream.asked("/npm/hung").len() == 200).then_some(())
    });

    for _ in 0..3 {
        world.get(HIT).is(200, "hit");
        world.get("/npm/kettle").is(200, "hit");
        world.get(&large).is(200, "hit").has_body(&content);
    }
    assert!(world.peak_memory_mb() < 80, "{} MB", world.peak_memory_mb());
    gate.open();
    assert!(waiting.iter_mut().all(|socket| Reply::read_head(socket).status == 404));
}

#[test]
fn pipelined_requests_are_answered_in_order() {
    let world = warm_world();
    let targets = ["/npm/absent", HIT, "/health", HIT, HIT].repeat(8);
    let mut socket = BufReader::new(TcpStream::connect(&world.address).unwrap());
    let requests: String = targets.iter().map(|target| format!("GET {target} HTTP/1.1\r\nHost: h\r\n\r\n")).collect();
    socket.get_mut().write_all(requests.as_bytes()).unwrap();
    for target in targets {
        let text = [("/npm/absent", "NOT_FOUND"), (HIT, "the tarball"), ("/health", "healthy")]
            .into_iter()
            .find(|(known, _)| *known == target);
        Reply::read_head(&mut socket).read_body(&mut socket).says(text.unwrap().1);
    }
}

#[test]
fn floods_are_cut_off() {
    let world = warm_world();
    assert!(is_cut_off(&world, "GET / HTTP/1.1\r\nX: ", &[b'x'; 65536], 100 << 20), "an endless header");
    assert!(is_cut_off(&world, "GET / HTTP/1.1\r\n", "X: y\r\n".repeat(9999).as_bytes(), 100 << 20), "endless headers");
    assert!(
        is_cut_off(&world, "", format!("GET {HIT} HTTP/1.1\r\nHost: h\r\n\r\n").repeat(999).as_bytes(), 100 << 20),
        "pipelining"
    );
    let huge = "POST /npm/-/npm/v1/security/audits HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n";
    assert!(is_cut_off(&world, huge, &[b'x'; 65536], 100 << 20), "a huge body");
    world.get(HIT).is(200, "hit");
}

#[test]
fn malformed_requests_get_a_4xx() {
    let world = warm_world();
    for path in [
        "/npm/../../etc/passwd",
        "/npm/%2e%2e/x",
        "/pypi/files/a/..%2f..%2fb",
        "/npm/a%00",
        "/crates/%ff",
        "/npm/a%5cb",
    ] {
        world.get(path).has_status(400);
    }
    world.get(&format!("/npm/{}", "a".repeat(9000))).has_status(414);
    world.call("GET", HIT).header("X", &"a".repeat(70_000)).send().has_status(431);
    for host in ["a b", "a/b", "a\"><script>", "$(id)"] {
        world.call("GET", "/npm/kettle").header("Host", host).send().has_status(400);
    }
    world.call("PUT", "/npm/kettle").body(noise(0, 100_000)).send().is(405, "miss");
    world.call("POST", "/npm/-/npm/v1/security/audits").body(noise(0, 17 << 20)).send().has_status(413);
    world.get("/nothing/here").has_status(404);
    assert_eq!(world.upstream.asked("/").len(), 2);
}

#[test]
fn a_request_to_upgrade_is_answered_plainly_and_told_of_the_close() {
    let world = warm_world();
    world.upstream.serve("/npm/-/npm/v1/security/audits", Answer::ok("application/json", "{}"));
    for call in [world.call("GET", HIT), world.call("POST", "/npm/-/npm/v1/security/audits").body("{}")] {
        let reply = call.header("Connection", "Upgrade, HTTP2-Settings").header("Upgrade", "h2c").send();
        assert_eq!(reply.has_status(200).header("Connection"), Some("close"));
    }
}

#[test]
fn an_unread_chunked_body_is_not_taken_for_a_request() {
    let world = warm_world();
    let mut socket = world.call("PUT", "/npm/kettle").header("Transfer-Encoding", "chunked").begin();
    let _ = socket.get_mut().write_all(b"GET /health HTTP/1.1\r\nHost: h\r\n\r\n");
    let mut replies = String::new();
    let _ = socket.read_to_string(&mut replies);
    assert!(replies.starts_with("HTTP/1.1 405") && !replies.contains("healthy"), "{replies}");
}

#[test]
fn forwarded_headers_count_only_from_a_trusted_proxy() {
    for (config, base) in [
        ("", "http://inner"),
        ("[server]\ntrusted_proxies = ['127.0.0.0/8']", "https://outer/mirror"),
        ("[server]\nexternal_url = 'https://fixed.test/x/'", "https://fixed.test/x"),
    ] {
        let call = World::with_config(config);
        let reply =
            call.call("GET", "/crates/config.json").header("Host", "inner").header("X-Forwarded-Proto", "https");
        reply
            .header("X-Forwarded-Host", "outer")
            .header("X-Forwarded-Prefix", "/mirror")
            .send()
            .says(&format!("\"{base}/crates/api"));
    }
}

#[test]
fn a_stop_signal_lets_downloads_finish() {
    let (mut world, gate, content) = (World::start(), Gate::default(), noise(2, 1 << 20));
    let (wheel, upstream_path) = world.upstream.publish_wheel("slow", &content);
    world.upstream.serve(&upstream_path, Answer::file(content.clone()).held_halfway_by(&gate));
    let mut socket = world.call("GET", &wheel).begin();
    let mut reply = Reply::read_head(&mut socket);
    world.signal_stop();
    eventually("the listener to close", || TcpStream::connect(&world.address).err());
    gate.open();
    reply.read_body(&mut socket).has_status(200).has_body(content);
    world.restart(&[]);
    world.get(&wheel).is(200, "hit");
}

#[test]
fn the_server_recovers_from_running_out_of_descriptors() {
    let world = warm_world();
    let limit =
        std::process::Command::new("prlimit").args(["--nofile=64:64", "--pid", &world.pid().to_string()]).status();
    assert!(limit.expect("prlimit, of util-linux, is installed").success());
    let crowd: Vec<_> = (0..100).map(|_| TcpStream::connect(&world.address).unwrap()).collect();
    eventually("descriptors to run out", || world.log().contains("cannot accept connections").then_some(()));
    drop(crowd);
    eventually("a hit", || {
        let mut text = String::new();
        let _ = world.call("GET", HIT).header("Connection", "close").begin().read_to_string(&mut text);
        text.contains("the tarball").then_some(())
    });
}

#[test]
fn probes_report_health_and_readiness() {
    let world = World::start();
    for path in ["/health", "/live"] {
        assert_eq!(world.get(path).has_status(200).json()["status"], "healthy");
    }
    assert_eq!(world.get("/ready").has_status(200).json()["checks"]["storage"], "ready");
    let cache = world.state().join("data/cache");
    std::fs::remove_dir_all(&cache).and_then(|()| std::fs::write(&cache, "in the way")).unwrap();
    assert_eq!(world.get("/ready").has_status(503).json()["checks"]["storage"], "unavailable");
}
