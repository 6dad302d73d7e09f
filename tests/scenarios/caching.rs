//! The engine and the store: hits, misses, revalidation, shared fetches, damage and eviction.

use crate::harness::*;
use serde_json::json;
use std::io::{Read, Write};

const TARBALL: &str = "/npm/kettle/-/kettle-1.0.0.tgz";
const MB: usize = 1 << 20;

fn world_with_kettle() -> World {
    let world = World::start();
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    world
}

#[test]
fn a_file_is_fetched_once_and_outlives_a_restart_and_an_outage() {
    let mut world = world_with_kettle();
    world.get(TARBALL).is(200, "miss").has_body(tarball("kettle", "1.0.0"));
    for _ in 0..2 {
        world.get(TARBALL).is(200, "hit").has_body(tarball("kettle", "1.0.0"));
    }
    eventually("the miss to be counted", || {
        (world.metric(r#"depsilo_requests_total{adapter_type="npm",hit="false"}"#) == 1.0).then_some(())
    });
    eventually("both hits to be counted", || {
        (world.metric(r#"depsilo_requests_total{adapter_type="npm",hit="true"}"#) == 2.0).then_some(())
    });

    world.upstream.fail_with(Answer::status(500));
    world.advance_clock(1000 * INDEX_TTL);
    world.restart(&[]);
    world.get(TARBALL).is(200, "hit");
    assert_eq!(world.upstream.asked("/").len(), 2);
}

#[test]
fn an_index_is_revalidated_when_it_expires_and_served_stale_in_an_outage() {
    let world = world_with_kettle();
    world.get("/npm/kettle").is(200, "miss").says(&world.url(TARBALL));
    world.upstream.publish_npm("kettle", &["1.0.0", "2.0.0"]);
    world.call("GET", "/npm/kettle").header("Cache-Control", "max-age=0").send().is(200, "hit").lists(&["1.0.0"]);

    world.advance_clock(INDEX_TTL);
    world.get("/npm/kettle").is(200, "miss").lists(&["1.0.0", "2.0.0"]);
    world.advance_clock(INDEX_TTL);
    world.get("/npm/kettle").is(200, "revalidated");

    world.advance_clock(INDEX_TTL);
    let login_page = Answer::ok("application/json", "<html>Log in</html>");
    for failure in [Answer::status(503), Answer::status(401), login_page, Answer::file("{\"versions\":{}}").cut()] {
        world.upstream.fail_with(failure);
        world.get("/npm/kettle").is(200, "stale").lists(&["1.0.0", "2.0.0"]);
        world.get("/npm/teapot").is(503, "miss").says("cannot fetch teapot: upstream main failed");
    }
}

#[test]
fn a_slow_upstream_does_not_hold_up_an_index_that_has_a_copy() {
    let (world, gate) = (world_with_kettle(), Gate::default());
    world.get("/npm/kettle").is(200, "miss");
    world.advance_clock(INDEX_TTL);
    world.upstream.serve("/npm/kettle", Answer::ok("application/json", r#"{"versions":{"3.0.0":{}}}"#).held_by(&gate));
    world.get("/npm/kettle").is(200, "stale").lists(&["1.0.0"]);
    gate.open();
    eventually("the fetch to end behind", || world.get("/npm/kettle").text().contains("3.0.0").then_some(()));
    assert_eq!(world.upstream.asked("/").len(), 2);
}

#[test]
fn a_clock_set_back_expires_an_index() {
    let world = world_with_kettle();
    world.get("/npm/kettle");
    world.get("/npm/kettle").is(200, "hit");
    world.advance_clock(-1000 * INDEX_TTL);
    world.get("/npm/kettle").is(200, "revalidated");
}

#[test]
fn a_404_is_remembered_for_a_minute_and_through_an_outage() {
    let world = World::start();
    world.get("/npm/kettle").is(404, "miss");
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    world.get("/npm/kettle").is(404, "hit");
    world.advance_clock(MINUTE);
    world.upstream.fail_with(Answer::status(502));
    world.get("/npm/kettle").is(404, "stale");
    world.upstream.recover();
    world.get("/npm/kettle").is(200, "miss");
}

#[test]
fn a_file_that_the_stored_index_lacks_refreshes_it_once() {
    let world = world_with_kettle();
    world.get("/npm/kettle");
    world.upstream.publish_npm("kettle", &["1.0.0", "2.0.0"]);
    world.get("/npm/kettle/-/kettle-2.0.0.tgz").is(200, "miss");
    world.get("/npm/kettle/-/kettle-9.0.0.tgz").is(404, "miss");
    world.upstream.fail_with(Answer::status(500));
    world.get("/npm/kettle/-/kettle-8.0.0.tgz").is(503, "miss");
}

#[test]
fn each_client_gets_its_own_address_and_encoding() {
    let world = world_with_kettle();
    for _ in 0..3 {
        for host in ["a.test", "b.test:81"] {
            let plain = world.call("GET", "/npm/kettle").header("Host", host).send();
            plain.says(&format!("\"http://{host}{TARBALL}\""));
            let packed =
                world.call("GET", "/npm/kettle").header("Host", host).header("Accept-Encoding", "br, gzip").send();
            let mut unpacked = Vec::new();
            flate2::read::GzDecoder::new(&packed.body[..]).read_to_end(&mut unpacked).unwrap();
            plain.has_body(unpacked);
            assert_ne!(plain.header("ETag"), packed.header("ETag"));
        }
    }
    assert_eq!(world.upstream.asked("/").len(), 1);
}

#[test]
fn head_ranges_and_validators_work_on_misses_and_on_hits() {
    let world = World::start();
    for (name, size) in [("small", 1000), ("large", 3 * MB)] {
        let content = noise(1, size);
        let publish = |case: &str| world.upstream.publish_wheel(&format!("{name}{case}"), &content).0;
        let [head, part, tail, past, changed, same] = ["a", "b", "c", "d", "e", "f"].map(publish);
        let tag = format!("\"{:.32}\"", sha256(&content));
        for _round in ["miss", "from the catalogue", "from memory"] {
            let reply = world.call("HEAD", &head).send();
            assert_eq!((reply.has_status(200).head.length(), reply.header("ETag")), (Some(size as u64), Some(&*tag)));
            let reply = world.call("GET", &part).header("Range", "bytes=10-19").header("If-Range", &tag).send();
            assert_eq!(
                reply.has_status(206).has_body(&content[10..20]).header("Content-Range"),
                Some(&*format!("bytes 10-19/{size}"))
            );
            world.call("GET", &tail).header("Range", "bytes=-5").send().has_status(206).has_body(&content[size - 5..]);
            let reply = world.call("GET", &past).header("Range", "bytes=99999999-").send();
            assert_eq!(reply.has_status(416).header("Content-Range"), Some(&*format!("bytes */{size}")));
            world
                .call("GET", &changed)
                .header("Range", "bytes=1-2")
                .header("If-Range", "\"old\"")
                .send()
                .has_status(200)
                .has_body(&content);
            world.call("GET", &same).header("If-None-Match", &format!("\"x\", W/{tag}")).send().has_status(304);
        }
        world.get(&head).has_body(&content);
    }
    assert!(
        world.upstream.asked("/files").iter().all(|asked| asked
            .head
            .header("Range")
            .or(asked.head.header("If-None-Match"))
            .is_none())
    );
}

#[test]
fn a_hundred_concurrent_misses_make_one_fetch() {
    let (world, gate, content) = (World::start(), Gate::default(), noise(2, MB));
    let (wheel, upstream_path) = world.upstream.publish_wheel("crowd", &content);
    world.upstream.serve(&upstream_path, Answer::file(content.clone()).held_halfway_by(&gate));
    let mut sockets: Vec<_> = (0..100).map(|_| world.call("GET", &wheel).begin()).collect();
    let replies: Vec<_> = sockets.iter_mut().map(Reply::read_head).collect();
    // The fetch goes on without the client that started it.
    let followers: Vec<_> = replies.into_iter().zip(sockets).skip(1).collect();
    gate.open();
    for (mut reply, mut socket) in followers {
        reply.read_body(&mut socket).is(200, "miss").has_body(&content);
    }
    assert_eq!((world.upstream.asked("/pypi").len(), world.upstream.asked("/files").len()), (1, 1));
}

#[test]
fn a_slow_file_of_two_gigabytes_streams_in_little_memory() {
    const SIZE: u64 = 2 << 30;
    let (world, gate) = (World::start(), Gate::default());
    let (wheel, held) = (world.upstream.list_wheel("huge", "/huge", json!({})), gate.clone());
    world.upstream.serve(
        "/huge",
        Answer::raw(move |_, socket| {
            write!(socket, "HTTP/1.1 200 OK\r\nContent-Length: {SIZE}\r\n\r\n")?;
            let block = noise(3, MB);
            (0..SIZE / MB as u64).try_for_each(|_| socket.write_all(&block).map(|()| held.pass()))
        }),
    );
    let mut sockets = [(); 2].map(|()| world.call("GET", &wheel).begin());
    let mut block = vec![0; MB];
    for socket in &mut sockets {
        assert_eq!(Reply::read_head(socket).head.length(), Some(SIZE));
        socket.read_exact(&mut block).unwrap();
    }
    gate.open();
    let expected = noise(3, MB);
    for _ in 1..SIZE / MB as u64 {
        sockets[0].read_exact(&mut block).unwrap();
        assert!(block == expected);
    }
    assert!(world.peak_memory_mb() < 50, "{} MB", world.peak_memory_mb());
}

#[test]
fn wrong_or_cut_bytes_are_never_a_success_and_never_kept() {
    let world = World::start();
    for size in [100, 2 * MB] {
        let content = noise(4, size);
        let (wheel, upstream_path) = world.upstream.publish_wheel(&format!("size{size}"), &content);
        let chunked_and_cut = Answer::raw(move |_, socket| {
            write!(socket, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{size:x}\r\n")?;
            socket.write_all(&noise(4, size))
        });
        for fault in [Answer::file(noise(5, size)), Answer::file(content.clone()).cut(), chunked_and_cut] {
            world.upstream.serve(&upstream_path, fault);
            for call in [world.call("GET", &wheel), world.call("GET", &wheel).header("Range", "bytes=0-9")] {
                let reply = call.send();
                assert!(reply.status == 503 || !reply.is_whole, "{:?}", reply.head);
            }
        }
        world.upstream.serve(&upstream_path, Answer::file(content.clone()));
        world.get(&wheel).is(200, "miss").has_body(content);
    }
    assert!(world.log().contains("the index promises sha256:"));
}

#[test]
fn a_file_with_no_checksum_must_still_be_provably_whole() {
    let world = World::start();
    let wheel = world.upstream.list_wheel("bare", "/bare", json!({}));
    world.upstream.serve("/bare", Answer::raw(|_, socket| socket.write_all(b"HTTP/1.0 200 OK\r\n\r\nhalf of a whe")));
    world.get(&wheel).is(503, "miss").says("cannot be proved whole");
    world.upstream.serve("/bare", Answer::ok("text/html", "\n<!DOCTYPE html><form>"));
    world.get(&wheel).is(503, "miss").says("a web page");
}

#[test]
fn a_file_labelled_as_gzip_keeps_the_form_that_matches() {
    let (world, plain) = (World::start(), noise(6, 5000));
    for (project, published) in [("stored", gzip(&plain)), ("encoded", plain.clone())] {
        let (wheel, upstream_path) = world.upstream.publish_wheel(project, &published);
        world.upstream.serve(&upstream_path, Answer::file(gzip(&plain)).header("Content-Encoding", "gzip"));
        let reply = world.call("GET", &wheel).header("Accept-Encoding", "gzip").send();
        assert_eq!(reply.has_body(published).header("Content-Encoding"), None);
    }
}

#[test]
fn a_damaged_or_missing_blob_is_fetched_again() {
    let (mut world, content) = (World::start(), noise(7, MB));
    let (wheel, _) = world.upstream.publish_wheel("frail", &content);
    let blob = world.blob_of(&content);
    world.get(&wheel);
    world.get(&wheel);
    for damage in [Some(noise(8, MB)), Some(noise(7, 10)), None] {
        damage.map_or_else(|| std::fs::remove_file(&blob), |bytes| std::fs::write(&blob, bytes)).unwrap();
        world.get(&wheel).is(200, "miss").has_body(&content);
    }
    // Rot leaves the file's time as it was.
    let time = blob.metadata().unwrap().modified().unwrap();
    std::fs::write(&blob, noise(8, MB)).unwrap();
    std::fs::File::open(&blob).unwrap().set_modified(time).unwrap();
    world.restart(&[]);
    world.get(&wheel).is(200, "miss").has_body(&content);

    let page = world.get("/pypi/simple/frail/").body;
    std::fs::write(world.blob_of(&page), noise(9, page.len())).unwrap();
    world.get("/pypi/simple/frail/").is(200, "hit").has_body(page);
}

#[test]
fn the_least_recently_used_file_is_evicted() {
    let world = World::with_config("[cache]\nmax_size_gb = 0.004\nlru_threshold = 85");
    let wheels = [0, 1, 2, 3].map(|seed| world.upstream.publish_wheel(&format!("p{seed}"), &noise(seed, MB)).0);
    for index in [0, 1, 2, 0, 3] {
        world.get(&wheels[index]).has_status(200);
        world.advance_clock(10);
    }
    eventually("eviction", || (!world.blob_of(&noise(1, MB)).exists()).then_some(()));
    for index in [0, 2, 3] {
        world.get(&wheels[index]).is(200, "hit");
    }
    assert!(world.metric("depsilo_cache_size_bytes") < 3.1 * MB as f64);
    world.get(&wheels[1]).is(200, "miss");
}

#[test]
fn a_file_larger_than_the_cache_is_served_and_evicts_only_itself() {
    let (world, giant) = (World::with_config("[cache]\nmax_size_gb = 0.002"), noise(1, 3 * MB));
    let (small, _) = world.upstream.publish_wheel("small", b"small");
    world.get(&small).has_status(200);
    world.advance_clock(10);
    world.get(&world.upstream.publish_wheel("giant", &giant).0).has_body(&giant);
    eventually("eviction", || (!world.blob_of(&giant).exists()).then_some(()));
    world.get(&small).is(200, "hit");
}

#[test]
fn a_long_index_is_whole_when_two_threads_make_it() {
    let world = World::start();
    let versions: Vec<_> = (0..3000).map(|number| format!("1.0.{number}")).collect();
    world.upstream.publish_npm("long", &versions.iter().map(String::as_str).collect::<Vec<_>>());
    let packed = world.call("GET", "/npm/long").header("Accept-Encoding", "gzip").send();
    let mut unpacked = Vec::new();
    flate2::read::GzDecoder::new(&packed.body[..]).read_to_end(&mut unpacked).unwrap();
    world.get("/npm/long").has_body(unpacked);
    for version in ["1.0.0", "1.0.2999"] {
        world.get(&format!("/npm/long/-/long-{version}.tgz")).has_body(tarball("long", version));
    }
    assert_eq!(world.upstream.asked("/").len(), 3);
}

#[test]
fn cargo_downloads_work_on_an_empty_cache() {
    let (world, content) = (World::start(), noise(1, 300));
    let line = json!({ "name": "Pot", "vers": "1.0.0+a", "cksum": sha256(&content) }).to_string();
    world.upstream.serve("/cargo/3/p/pot", Answer::ok("text/plain", line.clone()));
    world.upstream.serve(
        "/cargo/config.json",
        Answer::ok("application/json", json!({ "dl": format!("{}/dl", world.upstream.url) }).to_string()),
    );
    world.upstream.serve("/dl/Pot/1.0.0%2Ba/download", Answer::file(content.clone()));
    world.get("/crates/api/v1/crates/Pot/1.0.0+a/download").is(200, "miss").has_body(content);
    world.get("/crates/3/p/pot").is(200, "hit").has_body(line + "\n");
    assert_eq!(world.get("/crates/config.json").json(), json!({ "dl": world.url("/crates/api/v1/crates") }));
}

#[test]
fn a_tarball_is_found_when_npm_drops_the_prefix() {
    let world = world_with_kettle();
    world.upstream.publish_npm("npm", &["9.0.0"]);
    world.get("/kettle/-/kettle-1.0.0.tgz").has_body(tarball("kettle", "1.0.0"));
    for path in ["/npm/-/npm-9.0.0.tgz", "/npm/npm/-/npm-9.0.0.tgz"] {
        world.get(path).has_body(tarball("npm", "9.0.0"));
    }
}
