//! What the server does by itself to stay small.

use crate::harness::*;
use serde_json::Value;

const BOUND: i64 = 50_000;

fn catalogue(world: &World) -> rusqlite::Connection {
    rusqlite::Connection::open(world.state().join("data/catalogue.db")).unwrap()
}

fn count(world: &World, condition: &str) -> i64 {
    catalogue(world)
        .query_row(&format!("SELECT count(*) FROM entries WHERE {condition}"), [], |row| row.get(0))
        .unwrap()
}

/// A stopped server with one document, and more than `BOUND` older entries of the same bytes under other keys.
fn flooded(config: &str, separator: char) -> World {
    let mut world = World::with_config(config);
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    world.get("/npm/kettle").has_status(200);
    world.admin_token();
    world.stop();
    let copies = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1)
        INSERT INTO entries SELECT NULL, repository, 'search' || ?2 || i, ecosystem, class, '', '', digest, size, checksum,
            headers, source, upstream, fetched_at, checked_at, i, 0, i = 1 FROM n, (SELECT * FROM entries LIMIT 1)";
    catalogue(&world).execute(copies, (BOUND + 300, separator.to_string())).unwrap();
    world
}

#[test]
fn entries_that_take_no_room_are_bounded_by_their_number() {
    for (config, separator, left) in [("", '?', BOUND + 2), ("[cache]\nmax_size_gb = 0.01", '/', BOUND)] {
        let mut world = flooded(config, separator);
        world.restart(&[]);
        eventually("the trimming", || (count(&world, "1") == left).then_some(()));
        assert_eq!([count(&world, "pinned"), count(&world, "used_at = 2")], [1, 0]);
        world.get("/npm/kettle").is(200, "hit");
    }
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn memory_is_given_back_after_api_calls_alone() {
    let world = World::start();
    let resident = || {
        let pages = std::fs::read_to_string(format!("/proc/{}/statm", world.pid())).unwrap();
        pages.split(' ').nth(1).unwrap().parse::<u64>().unwrap()
    };
    for path in ["admin/dashboard", "admin/cache", "admin/logs", "admin/settings", "admin/doctor"] {
        world.admin("GET", path, Value::Null).has_status(200);
    }
    let busy = resident();
    eventually("memory to be given back", || (resident() < busy * 3 / 4).then_some(()));
}
