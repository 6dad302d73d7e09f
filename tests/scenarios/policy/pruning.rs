//! What indexes have said is forgotten once a package has left the cache, but never what a verdict rests on.

use super::*;

/// The versions of a package that the catalogue has facts of.
fn known(world: &World, package: &str) -> String {
    let catalogue = rusqlite::Connection::open(world.state().join("data/catalogue.db")).unwrap();
    let query = "SELECT coalesce(group_concat(version, ' '), '') FROM facts WHERE package = ?";
    catalogue.query_row(query, [package], |row| row.get(0)).unwrap()
}

fn read(world: &World, package: &str, releases: &[(&str, &str)]) -> Reply {
    let releases: Vec<_> =
        releases.iter().map(|(version, time)| (*version, *time, tarball(package, version))).collect();
    world.upstream.publish_npm_releases(package, &releases);
    world.get(&format!("/npm/{package}"))
}

fn remove(world: &World, package: &str) {
    world.admin("DELETE", &format!("packages/{package}"), Value::Null).has_status(200);
}

/// Lets an hour pass. Growth of the cache makes the server look at its schedule.
fn await_pruning(world: &World) {
    let last = "zzz";
    read(world, last, &[("1.0.0", LONG_AGO), ("2.0.0", LONG_AGO)]);
    remove(world, &format!("npm/{last}"));
    world.advance_clock(HOUR);
    world.get("/pypi/simple/absent/").has_status(404);
    eventually("the pruning", || (known(world, last) == "1.0.0").then_some(()));
}

#[test]
fn old_facts_go_with_their_package_and_every_verdict_stands() {
    let world = World::with_config(AGE_RULE);
    let (old, yesterday) = (["1.0.0", "1.1.0", "1.2.0"].map(|version| (version, LONG_AGO)), ago(DAY));
    for package in ["held", "kettle", "urn"] {
        read(&world, package, &old);
    }
    world.get("/npm/urn/-/urn-1.2.0.tgz").has_status(200);
    world.advance_clock(INDEX_TTL + 1);
    let kettle = [&old[..], &[("2.0.0", ""), ("3.0.0", &yesterday)]].concat();
    read(&world, "kettle", &kettle).lists(&["1.0.0", "1.1.0", "1.2.0"]);
    remove(&world, "npm/kettle");
    remove(&world, "npm/urn");
    await_pruning(&world);
    let left = ["held", "kettle", "urn"].map(|package| known(&world, package));
    assert_eq!(left, ["1.0.0 1.1.0 1.2.0", "1.0.0 2.0.0 3.0.0", "1.0.0"]);

    refused(&world, NEW, 451, "first seen 1 hour ago");
    world.get("/npm/kettle/-/kettle-1.1.0.tgz").is(200, "miss");
    // This is not the package's first reading, at which an undated release would count as old.
    read(&world, "urn", &[&old[..], &[("2.0.0", "")]].concat()).lists(&["1.0.0", "1.1.0", "1.2.0"]);
    world.advance_clock(INDEX_TTL + 1);
    world.upstream.publish_npm_releases("urn", &[("1.2.0", LONG_AGO, b"other bytes".into())]);
    world.get("/npm/urn").has_status(200);
    refused(&world, "/npm/urn/-/urn-1.2.0.tgz", 451, "TAMPER_DETECTED");
}

#[test]
fn facts_stay_while_a_shared_index_is_held_or_the_freeze_date_needs_them() {
    let world = World::with_config("[supply_chain]\nfreeze_date = '2021-01-01'\n[[helm.upstreams]]\nurl = 'UPSTREAM'");
    let chart = |version| format!("  - version: {version}\n    created: {LONG_AGO}\n    urls: [a-{version}.tgz]\n");
    let index = format!("apiVersion: v1\nentries:\n  a:\n{}{}", chart("1.0.0"), chart("2.0.0"));
    world.upstream.serve("/index.yaml", Answer::file(index));
    world.get("/helm/index.yaml").has_status(200);
    read(&world, "kettle", &[("1.0.0", LONG_AGO), ("1.1.0", LONG_AGO), ("2.0.0", "2022-01-01T00:00:00Z")]);
    remove(&world, "npm/kettle");
    await_pruning(&world);
    assert_eq!([known(&world, "a"), known(&world, "kettle")], ["1.0.0 2.0.0", "1.0.0 2.0.0"]);
}
