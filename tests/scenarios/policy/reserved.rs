//! Names that may come only from a private upstream.

use super::*;

fn reserving(ecosystem: &str, private: &Upstream) -> String {
    format!(
        "[[supply_chain.reserved]]\necosystem = '{ecosystem}'\nnames = ['Ket*']\nupstream = 'corp'\n\
         [[{ecosystem}.upstreams]]\nname = 'public'\nurl = 'UPSTREAM/{ecosystem}'\n\
         [[{ecosystem}.upstreams]]\nname = 'corp'\nurl = '{}/{ecosystem}'\npriority = 1\n",
        private.url
    )
}

#[test]
fn nothing_of_a_public_upstreams_is_used_even_when_the_private_one_is_down() {
    let (world, private) =
        (World::new().configured("[[npm.upstreams]]\nname = 'public'\nurl = 'UPSTREAM/npm'"), Upstream::start());
    let world = world.started();
    publish_kettle(&world, LONG_AGO);
    private.publish_npm_releases("kettle", &[("1.0.0", LONG_AGO, b"our own".into())]);
    for target in ["/npm/kettle", OLD, NEW] {
        world.get(target).has_status(200);
    }
    let asked = world.upstream.asked("/").len();

    let world = world.configured(&reserving("npm", &private)).started();
    private.fail_with(Answer::status(503));
    for target in ["/npm/kettle", OLD, NEW] {
        world.get(target).has_status(503);
    }
    private.recover();
    world.get("/npm/kettle").lists(&["1.0.0"]);
    world.get(OLD).has_status(200).has_body("our own");
    world.get(NEW).has_status(404);
    assert_eq!(world.upstream.asked("/").len(), asked);
}

#[test]
fn a_private_upstream_is_no_mirror_for_other_names() {
    let private = Upstream::start();
    let world = World::new().configured(&reserving("npm", &private)).started();
    private.publish_npm("urn", &["1.0.0"]);
    world.upstream.fail_with(Answer::status(503));
    world.get("/npm/urn").has_status(503);
    assert!(private.asked("/").is_empty());
}

#[test]
fn a_reserved_crate_is_located_by_the_private_upstreams_own_settings() {
    let private = Upstream::start();
    let world = World::new().configured(&reserving("cargo", &private)).started();
    for (upstream, name, index) in [(&world.upstream, "urn", "3/u/urn"), (&private, "kettle", "ke/tt/kettle")] {
        let (config, line) = (
            json!({ "dl": format!("{}/files-of-{name}", upstream.url) }),
            json!({ "name": name, "vers": "1.0.0", "cksum": sha256(name.as_bytes()) }),
        );
        upstream.serve("/cargo/config.json", Answer::file(config.to_string()));
        upstream.serve(&format!("/cargo/{index}"), Answer::file(line.to_string()));
        upstream.serve(&format!("/files-of-{name}/{name}/1.0.0/download"), Answer::file(name));
        world.get(&format!("/crates/api/v1/crates/{name}/1.0.0/download")).has_status(200).has_body(name);
    }
    assert!(world.upstream.asked("/").iter().all(|asked| !asked.head.line.contains("kettle")));
}

#[test]
fn a_repository_without_the_private_upstream_says_so_and_asks_nobody() {
    let world =
        World::with_config("[[supply_chain.reserved]]\necosystem = 'npm'\nnames = ['kettle']\nupstream = 'corp'");
    publish_kettle(&world, LONG_AGO);
    refused(&world, "/npm/kettle", 404, "NAME_RESERVED").says("only from upstream corp");
    assert!(world.upstream.asked("/").is_empty());
    assert_eq!(doctor(&world, "Reserved names"), "fail: npm has no upstream named corp");
}

#[test]
fn warmup_finds_a_reserved_name_at_its_private_upstream() {
    let private = Upstream::start();
    let world = World::new().configured(&reserving("npm", &private)).started();
    private.publish_npm("kettle", &["1.0.0"]);
    let warmup = world.command().args(["warmup", "npm", "kettle"]).env("DEPSILO_TOKEN", world.admin_token()).output();
    assert!(warmup.as_ref().unwrap().status.success(), "{warmup:?}");
    world.get(OLD).is(200, "hit");
    assert!(world.upstream.asked("/").is_empty());
}

#[test]
fn a_public_index_of_many_packages_does_not_list_a_reserved_name() {
    let world = World::new().configured(&reserving("helm", &Upstream::start())).started();
    let chart = |name| format!("  {name}:\n  - name: {name}\n    version: 1.0.0\n    urls:\n    - {name}-1.0.0.tgz\n");
    let index = format!("apiVersion: v1\nentries:\n{}{}", chart("kettle"), chart("urn"));
    world.upstream.serve("/helm/index.yaml", Answer::file(index));
    assert!(!world.get("/helm/index.yaml").says("urn-1.0.0.tgz").text().contains("kettle-1.0.0.tgz"));
}
