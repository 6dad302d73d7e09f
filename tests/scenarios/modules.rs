//! Go modules, their checksum database, and the plain file mirror that serves toolchains.

use crate::harness::*;

fn world() -> World {
    let database = "[[go.upstreams]]\nrepository = 'sumdb/sums.example'\nurl = 'UPSTREAM/sums'";
    World::new().configured(&format!("[[go.upstreams]]\nurl = 'UPSTREAM/go'\n{database}")).started()
}

fn publish(world: &World, versions: &[&str]) {
    for version in versions {
        let info = Answer::file(format!(r#"{{"Version":"{version}","Time":"{LONG_AGO}"}}"#));
        for name in [&format!("@v/{version}.info"), "@v/master.info", "@latest"] {
            world.upstream.serve(&format!("/go/a.example/{name}"), info.clone());
        }
        world.upstream.serve(&format!("/go/a.example/@v/{version}.zip"), Answer::file(format!("PK {version}")));
    }
    world.upstream.serve("/go/a.example/@v/list", Answer::file(versions.join("\n")));
}

#[test]
fn lists_and_branches_follow_the_upstream() {
    let world = world();
    for versions in [&["v1.0.0"][..], &["v1.0.0", "v1.1.0"]] {
        publish(&world, versions);
        for name in ["@v/list", "@v/master.info", "@latest"] {
            let reply = world.get(&format!("/go/a.example/{name}"));
            assert_eq!(reply.says(versions.last().unwrap()).header("Cache-Control"), Some("no-cache"));
        }
        world.advance_clock(INDEX_TTL + 1);
    }
    world.upstream.serve("/go/gone.example/@v/list", Answer::status(410));
    assert!(
        world.get("/go/gone.example/@v/list").has_status(404).header("Content-Type").unwrap().starts_with("text/plain")
    );
}

#[test]
fn offline_only_the_versions_that_are_held_are_offered() {
    let world = world();
    publish(&world, &["v1.0.0", "v1.1.0"]);
    for name in ["@v/list", "@latest", "@v/v1.0.0.info", "@v/v1.0.0.zip"] {
        world.get(&format!("/go/a.example/{name}")).has_status(200);
    }
    let world = world.with_variable("DEPSILO_SERVER_OFFLINE", "true").started();
    world.get("/go/a.example/@v/list").has_body("v1.0.0\n");
    world.get("/go/a.example/@latest").says("v1.0.0");
}

#[test]
fn only_a_configured_database_is_supported_and_the_upstream_is_not_asked() {
    let world = world();
    world.get("/go/sumdb/sums.example/supported").has_status(200);
    world.get("/go/sumdb/other.example/supported").has_status(404);
    world.get("/go/sumdb/other.example/lookup/a.example@v1.0.0").has_status(404);
    assert!(world.upstream.asked("/").is_empty());

    world.upstream.serve("/sums/tile/8/0/x001/234", Answer::file(noise(1, 256 * 32)));
    world.get("/go/sumdb/sums.example/tile/8/0/x001/234.p/7").has_status(404);
    world.get("/go/sumdb/sums.example/tile/8/0/x001/234").is(200, "miss").has_body(noise(1, 256 * 32));
}

#[test]
fn each_files_entry_is_a_mirror_under_its_name() {
    let entries =
        ["tools", "browsers"].map(|name| format!("[[files]]\nname = '{name}'\nurl = 'UPSTREAM/at/{name}/'\n"));
    let world = World::new().configured(&entries.concat()).started();
    for name in ["tools", "browsers"] {
        world.upstream.serve(&format!("/at/{name}/latest.zip"), Answer::status(302).header("Location", "1/a.zip"));
        world.upstream.serve(&format!("/at/{name}/1/a.zip"), Answer::file(name));
        world.get(&format!("/files/{name}/latest.zip")).is(200, "miss").has_body(name);
    }
    let nameless = World::new().configured("[[files]]\nurl = 'UPSTREAM'");
    assert!(nameless.run(&["serve"]).2.ends_with("missing field `name`\n"));
}

#[test]
fn a_young_version_is_passed_over_and_refused_by_every_name() {
    let policy = "[supply_chain]\nmin_release_age_enabled = true\nmin_release_age = { default = '72h' }";
    let world = World::new().configured(&format!("{policy}\n[[go.upstreams]]\nurl = 'UPSTREAM/go'")).started();
    publish(&world, &["v1.0.0", "v1.1.0"]);
    let young = Answer::file(format!(r#"{{"Version":"v1.1.0","Time":"{}"}}"#, jiff::Timestamp::now()));
    for name in ["@v/v1.1.0.info", "@v/master.info", "@latest"] {
        world.upstream.serve(&format!("/go/a.example/{name}"), young.clone());
    }
    // The zip comes first, as in a build from go.sum.
    for name in ["v1.1.0.zip", "v1.1.0.mod", "v1.1.0.info", "master.info"] {
        world.get(&format!("/go/a.example/@v/{name}")).has_status(451).says("QUARANTINED: a.example v1.1.0");
    }
    world.get("/go/a.example/@v/list").has_body("v1.0.0\n");
    world.get("/go/a.example/@latest").says("v1.0.0");

    world.advance_clock(73 * 60 * MINUTE);
    world.get("/go/a.example/@v/list").has_body("v1.0.0\nv1.1.0\n");
}

#[test]
fn a_module_proxy_of_ones_own_leaves_the_built_in_checksum_database() {
    for (defaults, status) in [("true", 200), ("false", 404)] {
        // Offline, so that no built-in address can be contacted. `supported` is the server's own answer.
        let config = "[server]\noffline = true\n[[go.upstreams]]\nurl = 'UPSTREAM/go'";
        let world =
            World::new().configured(config).with_variable("DEPSILO_SERVER_DEFAULT_UPSTREAMS", defaults).started();
        world.get("/go/sumdb/sum.golang.org/supported").has_status(status);
        let upstreams = world.admin_get("admin/upstreams").to_string();
        assert_eq!(upstreams.contains("golang.org"), status == 200, "{upstreams}");
        assert!(!upstreams.contains("proxy.golang.org"));
    }
}
