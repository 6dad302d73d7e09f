//! APT, RPM and Alpine: signed indexes whose parts must fit together.

use crate::harness::*;

const RELEASE: &str = "/apt/dists/stable/Release";
const PACKAGES: &str = "/apt/dists/stable/main/binary-all/Packages.gz";

fn world() -> World {
    let sections = ["apt", "rpm", "alpine"].map(|name| format!("[[{name}.upstreams]]\nurl = 'UPSTREAM/{name}'\n"));
    World::new().configured(&sections.concat()).started()
}

/// A Release, its signature, and the one index that it promises. Returns the Release.
fn publish(world: &World, packages: &str, fields: &str) -> String {
    let (hash, size) = (sha256(packages.as_bytes()), packages.len());
    let release = format!("Suite: stable\n{fields}SHA256:\n {hash} {size} main/binary-all/Packages.gz\n");
    world.upstream.serve(RELEASE, Answer::file(&*release).header("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT"));
    world.upstream.serve(&format!("{RELEASE}.gpg"), Answer::file(format!("signs {packages}")));
    world.upstream.serve(PACKAGES, Answer::file(packages));
    world.upstream.serve(&by_hash(packages), Answer::file(packages));
    release
}

fn by_hash(packages: &str) -> String {
    PACKAGES.replace("Packages.gz", &format!("by-hash/SHA256/{}", sha256(packages.as_bytes())))
}

#[test]
fn an_index_is_the_one_that_the_served_release_promises() {
    let (world, by_hash_too) = (world(), "Acquire-By-Hash: yes\n");
    let first = publish(&world, "first", by_hash_too);
    assert_eq!(world.get(RELEASE).has_body(&first).header("Last-Modified"), Some("Mon, 01 Jan 2024 00:00:00 GMT"));
    let second = publish(&world, "second", by_hash_too);
    world.advance_clock(INDEX_TTL - 10);
    world.get(PACKAGES).is(200, "miss").has_body("first");
    world.get(&by_hash("first")).is(200, "hit");
    world.get(PACKAGES).is(200, "hit");

    // The index is far from expired when its Release changes.
    world.advance_clock(20);
    world.get(RELEASE).has_body(second);
    world.get(PACKAGES).is(200, "miss").has_body("second");
}

#[test]
fn an_archive_that_has_moved_on_renews_the_release() {
    let world = world();
    publish(&world, "first", "");
    world.get(RELEASE).has_status(200);
    let second = publish(&world, "the second", "");
    world.get(PACKAGES).has_status(503);
    world.get(RELEASE).has_body(second);
    world.get(PACKAGES).has_body("the second");
}

#[test]
fn a_release_and_its_signature_change_together() {
    let (world, signature) = (world(), format!("{RELEASE}.gpg"));
    publish(&world, "first", "");
    world.get(RELEASE).has_status(200);
    world.get(&signature).has_body("signs first");
    world.get(&signature).is(200, "hit");
    let second = publish(&world, "second", "");
    // A miss on an index renews the Release long before the signature expires.
    world.get(PACKAGES).has_status(503);
    world.get(RELEASE).has_body(second);
    world.get(&signature).has_body("signs second");
}

#[test]
fn twenty_five_hosts_asking_for_one_release_make_one_fetch() {
    let (world, gate, path) = (world(), Gate::default(), "/apt/dists/stable/InRelease");
    let signed = "Suite: stable\n-----END PGP SIGNATURE-----\n";
    world.upstream.serve(path, Answer::file(signed).held_by(&gate));
    let hosts: Vec<_> = (0..25).map(|_| world.call("GET", path).header("Cache-Control", "max-age=0").begin()).collect();
    gate.open();
    for mut socket in hosts {
        Reply::read_head(&mut socket).read_body(&mut socket).has_status(200).has_body(signed);
    }
    assert_eq!(world.upstream.asked(path).len(), 1);

    world.upstream.serve(path, Answer::file("Suite: cut short"));
    world.advance_clock(INDEX_TTL + 1);
    world.get(path).is(200, "stale").has_body(signed);
}

#[test]
fn a_plus_is_one_name_and_is_tried_in_both_spellings() {
    let world = world();
    world.upstream.serve("/rpm/g%2B%2B-1-1.x.rpm", Answer::status(403));
    world.upstream.serve("/rpm/g++-1-1.x.rpm", Answer::file(&b"\xed\xab\xee\xdb"[..]));
    world.upstream.serve("/apt/any/where/g++_1_all.deb", Answer::file("deb"));
    for path in ["/rpm/g%2b%2b-1-1.x.rpm", "/apt/any/where/g%2b%2b_1_all.deb"] {
        world.get(path).is(200, "miss");
        world.get(&path.replace("%2b", "+")).is(200, "hit");
    }
}

#[test]
fn rpm_metadata_that_is_gone_renews_the_root_and_is_never_encoded() {
    let (world, root) = (world(), "/rpm/repodata/repomd.xml");
    let name = |body: &str| format!("repodata/{}-primary.xml.zst", sha256(body.as_bytes()));
    let naming = |body| format!("<repomd><data type='primary'><location href='{}'/></data></repomd>", name(body));
    world.upstream.serve(root, Answer::file(naming("old")));
    world.get(root).has_status(200);
    world.upstream.serve(root, Answer::file(naming("new")));
    world.upstream.serve(&format!("/rpm/{}", name("new")), Answer::file("new"));

    world.get(&format!("/rpm/{}", name("old"))).has_status(404);
    world.get(root).has_body(naming("new"));
    let ask = || world.call("GET", &format!("/rpm/{}", name("new"))).header("Accept-Encoding", "gzip");
    assert_eq!(ask().send().has_body("new").header("Content-Encoding"), None);
    ask().header("Range", "bytes=0-0,2-2").send().has_status(200).has_body("new");
}

#[test]
fn an_alpine_package_rebuilt_under_its_name_is_fetched_again() {
    let (world, index, file) = (world(), "/alpine/e/m/x/APKINDEX.tar.gz", "/alpine/e/m/x/kettle-1.0-r0.apk");
    let build = |seed: u8, size: usize| {
        let package = [&b"\x1f\x8b"[..], &noise(seed, size - 2)].concat();
        world.upstream.serve(index, Answer::file(apk_index(size)));
        world.upstream.serve(file, Answer::file(package.clone()));
        package
    };
    let first = build(1, 100);
    world.get(index).has_body(apk_index(100));
    world.advance_clock(INDEX_TTL - 10);
    world.get(file).is(200, "miss").has_body(&first);
    world.get(file).is(200, "hit");

    let larger = build(2, 101);
    world.advance_clock(20);
    world.get(index).has_body(apk_index(101));
    world.get(file).is(200, "miss").has_body(larger);

    let same_size = build(3, 101);
    world.advance_clock(INDEX_TTL + 1);
    world.get(file).is(200, "miss").has_body(same_size);
}
