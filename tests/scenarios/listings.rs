//! Ways in which mirrors of Maven, RubyGems, Composer, NuGet, conda, CRAN and Helm are known to fail their clients.

use crate::harness::*;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use md5::Digest as _;
use serde_json::{Value, json};
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;

const DAY: i64 = 24 * 60 * MINUTE;
const MINIMUM_AGE: &str = "[supply_chain]\nmin_release_age_enabled = true\nmin_release_age = { default = '72h' }";
const OLD: &str = "Mon, 01 Jan 2024 00:00:00 GMT";

/// A server whose one upstream is the root of the world's.
fn mirror_of(ecosystem: &str, more: &str) -> World {
    World::new().configured(&format!("{more}\n[[{ecosystem}.upstreams]]\nurl = 'UPSTREAM'")).started()
}

fn serve_json(world: &World, target: &str, document: Value) {
    world.upstream.serve(target, Answer::ok("application/json", document.to_string()));
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn md5(bytes: impl AsRef<[u8]>) -> String {
    hex(&md5::Md5::digest(bytes))
}

fn sha1(bytes: impl AsRef<[u8]>) -> String {
    hex(ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, bytes.as_ref()).as_ref())
}

fn repr_digest(bytes: impl AsRef<[u8]>) -> String {
    format!("sha-256=:{}:", BASE64_STANDARD.encode(sha2::Sha256::digest(bytes)))
}

fn yesterday() -> jiff::Timestamp {
    jiff::Timestamp::from_second(std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 - DAY).unwrap()
}

fn yesterday_in_http() -> String {
    yesterday().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()
}

/// Only the `young` ones came out yesterday.
fn publish_maven(world: &World, versions: &[String], young: &[&str]) {
    let listed: String = versions.iter().map(|version| format!("<version>{version}</version>")).collect();
    let updated =
        if young.is_empty() { "20240101000000".into() } else { yesterday().strftime("%Y%m%d%H%M%S").to_string() };
    let xml = format!("<metadata><versions>{listed}</versions><lastUpdated>{updated}</lastUpdated></metadata>");
    world.upstream.serve("/g/a/maven-metadata.xml", Answer::file(xml));
    for version in versions {
        let date = if young.contains(&&**version) { yesterday_in_http() } else { OLD.into() };
        world.upstream.serve(
            &format!("/g/a/{version}/a-{version}.pom"),
            Answer::file("<project/>").header("Last-Modified", &date),
        );
    }
}

#[test]
fn maven_lists_are_renewed_together_with_their_checksums() {
    let world = mirror_of("maven", "");
    for version in ["1.0", "2.0"] {
        publish_maven(&world, &[version.into()], &[]);
        world.advance_clock(INDEX_TTL + 1);
        let checksum = world.get("/maven/g/a/maven-metadata.xml.sha1");
        checksum.has_body(sha1(&world.get("/maven/g/a/maven-metadata.xml").says(version).body));
    }
}

#[test]
fn maven_hides_young_versions_of_every_line_without_dating_them_all() {
    let world = mirror_of("maven", MINIMUM_AGE);
    let versions: Vec<_> = (0..200).map(|number| format!("1.{}.{}", number / 100, number % 100)).collect();
    let listed = || world.get("/maven/g/a/maven-metadata.xml").text();
    publish_maven(&world, &versions, &[]);
    assert_eq!(listed().matches("<version>").count(), 200);
    assert_eq!(world.upstream.asked("/g/a/1.").len(), 0);

    publish_maven(&world, &versions, &["1.0.99", "1.1.99"]);
    world.advance_clock(INDEX_TTL + 1);
    assert!(listed().matches("<version>").count() == 198 && !listed().contains(".99<"));
    assert!(world.upstream.asked("/g/a/1.").len() <= 64, "a batch for each line, with its checksums");
    world.get("/maven/g/a/1.1.99/a-1.1.99.pom").has_status(451);
    world.advance_clock(3 * DAY);
    assert_eq!(listed().matches("<version>").count(), 200);
}

#[test]
fn lists_that_wait_for_dates_hold_up_no_other_list() {
    let (world, gate) = (mirror_of("maven", MINIMUM_AGE), Gate::default());
    let updated = yesterday().strftime("%Y%m%d%H%M%S");
    let xml =
        format!("<metadata><versions><version>1</version></versions><lastUpdated>{updated}</lastUpdated></metadata>");
    let begin = |number| {
        let pom = format!("/slow/a{number}/1/a{number}-1.pom");
        world.upstream.serve(&format!("/slow/a{number}/maven-metadata.xml"), Answer::file(xml.clone()));
        world.upstream.serve(&pom, Answer::file("<project/>").header("Last-Modified", OLD).held_by(&gate));
        let client = world.call("GET", &format!("/maven/slow/a{number}/maven-metadata.xml")).begin();
        eventually("the list asks for a date", || world.upstream.asked(&pom).pop());
        client
    };
    let _waiting: Vec<_> = (0..20).map(begin).collect();
    publish_maven(&world, &["1.0".into()], &[]);
    world.get("/maven/g/a/maven-metadata.xml").says("<version>1.0<");
    gate.open();
}

#[test]
fn maven_files_are_checked_and_throttling_is_no_absence() {
    let world = mirror_of("maven", "");
    world.upstream.serve("/g/a/1/a-1.jar.sha1", Answer::file(sha1("jar")));
    world.get("/maven/g/a/1/a-1.jar.sha1").has_body(sha1("jar"));
    world.upstream.serve("/g/a/1/a-1.jar", Answer::file("other"));
    world.get("/maven/g/a/1/a-1.jar").has_status(503).says("CHECKSUM_MISMATCH");
    world.upstream.serve("/g/a/1/a-1.jar", Answer::status(303).header("Location", "/central/a-1.jar"));
    world.upstream.serve("/central/a-1.jar", Answer::file("jar"));
    world.get("/maven/g/a/1/a-1.jar").is(200, "miss").has_body("jar");

    // A server that sends the header outranks its own wrong file.
    world
        .upstream
        .serve("/g/a/2/a-2.jar.sha1", Answer::file(sha1("wrong")).header("X-Checksum-Sha1", &sha1(sha1("wrong"))));
    for (content, status) in [("other", 503), ("jar", 200)] {
        world.upstream.serve("/g/a/2/a-2.jar", Answer::file(content).header("X-Checksum-Sha1", &sha1("jar")));
        world.get("/maven/g/a/2/a-2.jar").has_status(status);
    }
    world.upstream.serve("/g/a/3/a-3.jar", Answer::status(429));
    world.get("/maven/g/a/3/a-3.jar").has_status(429);
}

#[test]
fn a_filtered_gem_index_has_its_own_digests_and_survives_a_longer_copy() {
    let world = mirror_of("rubygems", MINIMUM_AGE);
    let old = "---\n1.0.0 |created_at:2024-01-01T00:00:00Z\n";
    let whole = format!("{old}2.0.0 |created_at:{}\n", yesterday());
    world.upstream.serve("/info/kettle", Answer::status(302).header("Location", "/index/kettle"));
    world.upstream.serve("/index/kettle", Answer::file(whole.clone()).header("Repr-Digest", &repr_digest(&whole)));

    let call = world.call("GET", "/rubygems/info/kettle").header("If-None-Match", &format!("\"{}\"", md5(&whole)));
    let info = call.header("Range", &format!("bytes={}-", whole.len() - 1)).send();
    info.has_status(200).has_body(old);
    assert_eq!(info.header("ETag").unwrap(), format!("\"{}\"", md5(old)));
    assert_eq!(info.header("Repr-Digest").unwrap(), repr_digest(old));
    world.get("/rubygems/gems/kettle-2.0.0.gem").has_status(451);
    world.get("/rubygems/specs.4.8.gz").has_status(404).says("cannot be filtered");
}

#[test]
fn a_gem_list_that_was_cut_short_is_not_served() {
    let (world, whole) = (mirror_of("rubygems", ""), "---\nkettle 1.0.0 00\nlid 1.0.0 00\n");
    for (sent, status) in [(&whole[..20], 503), (whole, 200)] {
        world.upstream.serve("/versions", Answer::file(sent).header("Repr-Digest", &repr_digest(whole)));
        world.get("/rubygems/versions").has_status(status);
    }
}

#[test]
fn a_gem_server_with_only_the_old_lists_works() {
    let world = mirror_of("rubygems", "");
    for path in ["/specs.4.8.gz", "/quick/Marshal.4.8/a-1.0.gemspec.rz", "/gems/a-1.0.gem"] {
        world.upstream.serve(path, Answer::file(path));
        world.get(&format!("/rubygems{path}")).is(200, "miss").has_body(path);
    }
}

fn composer_mirror(more: &str) -> World {
    let world =
        World::new().configured(&format!("{more}\n[[composer.upstreams]]\nurl = 'UPSTREAM/packages.json'")).started();
    let root = json!({ "metadata-url": "/p2/%package%.json", "security-advisories": { "api-url": "/audit/" } });
    serve_json(&world, "/packages.json", root);
    world
}

#[test]
fn composer_learns_by_date_alone_that_a_version_has_come_of_age() {
    let world = composer_mirror(MINIMUM_AGE);
    let tag = json!({ "version": "1.0.0", "time": "2001-01-01", "published-time": yesterday().to_string() });
    serve_json(&world, "/p2/a/b.json", json!({ "packages": { "a/b": [tag] } }));
    let young = world.get("/composer/p2/a/b.json");
    assert_eq!(young.json()["packages"]["a/b"], json!([]));
    let again = || {
        world.call("GET", "/composer/p2/a/b.json").header("If-Modified-Since", young.header("Last-Modified").unwrap())
    };
    again().send().has_status(304);
    world.advance_clock(3 * DAY);
    again().send().has_status(200).says("1.0.0");
}

#[test]
fn a_locked_commit_is_found_after_its_branch_has_moved() {
    let (world, [head, locked]) = (composer_mirror(""), ["a", "b"].map(|digit| digit.repeat(40)));
    let branch = json!({ "version": "dev-main", "dist": { "url": format!("/zip/{head}"), "reference": head } });
    serve_json(&world, "/p2/a/b~dev.json", json!({ "packages": { "a/b": [branch] } }));
    for commit in [&locked, &head] {
        world.upstream.serve(&format!("/zip/{commit}"), Answer::file(commit.clone()));
        world.get(&format!("/composer/dists/a/b/dev-main/{commit}.zip")).is(200, "miss").has_body(commit);
    }
}

#[test]
fn composer_audits_reach_the_upstream() {
    let world = composer_mirror("");
    serve_json(&world, "/audit/", json!({ "advisories": [] }));
    let audit = || world.call("POST", "/composer/api/security-advisories").body("packages[]=a/b").send();
    audit().has_status(200).says("advisories");
    assert_eq!(world.upstream.asked("/audit/")[0].body, b"packages[]=a/b");
    world.upstream.fail_with(Answer::status(500));
    audit().has_status(503);
}

#[test]
fn a_nuget_feed_is_found_however_its_address_is_given() {
    for path in ["", "/", "/v3", "/v3/index.json"] {
        let world = World::new().configured(&format!("[[nuget.upstreams]]\nurl = 'UPSTREAM/feed{path}'")).started();
        let flat = json!({ "@type": "PackageBaseAddress/3.0.0", "@id": format!("{}/flat", world.upstream.url) });
        serve_json(&world, "/feed/v3/index.json", json!({ "resources": [flat] }));
        world.upstream.serve("/flat/a/1.0.0/a.1.0.0.nupkg", Answer::file("PK"));
        world.get("/nuget/v3/flatcontainer/a/1.0.0/a.1.0.0.nupkg").is(200, "miss").has_body("PK");
    }
}

#[test]
fn nuget_gates_both_lists_and_the_file_by_a_gzipped_page() {
    let world = mirror_of("nuget", MINIMUM_AGE);
    let services = [("PackageBaseAddress/3.0.0", "/flat/"), ("RegistrationsBaseUrl/3.6.0", "/hive/")];
    let resources = services.map(|(kind, path)| json!({ "@type": kind, "@id": path }));
    serve_json(&world, "/v3/index.json", json!({ "resources": resources }));
    serve_json(&world, "/flat/a/index.json", json!({ "versions": ["1.0.0", "2.0.0-rc.1"] }));
    serve_json(
        &world,
        "/hive/a/index.json",
        json!({ "items": [{ "@id": "/p", "lower": "1.0.0", "upper": "2.0.0-RC.1" }] }),
    );
    let leaves = [("1.0.0", LONG_AGO.into()), ("2.0.0-RC.1+x", yesterday().to_string())]
        .map(|(version, published)| json!({ "catalogEntry": { "version": version, "published": published } }));
    let page = gzip(json!({ "items": leaves }).to_string().as_bytes());
    world.upstream.serve("/p", Answer::file(page).header("Content-Encoding", "gzip"));

    world.get("/nuget/v3/flatcontainer/A/2.0.0-RC.1/A.2.0.0-RC.1.nupkg").has_status(451);
    assert_eq!(world.get("/nuget/v3/flatcontainer/a/index.json").json(), json!({ "versions": ["1.0.0"] }));
    assert_eq!(world.get("/nuget/v3/registration/a/index.json").json()["items"][0]["upper"], "1.0.0");
}

const REPODATA: &str = "/c/noarch/repodata.json";

#[test]
fn every_form_of_a_conda_index_is_real_and_renewed() {
    let world = mirror_of("conda", "");
    // Some servers answer the compressed form's address with anything but that.
    world.upstream.serve(&format!("{REPODATA}.zst"), Answer::file("Not found"));
    for subdir in ["first", "second"] {
        let index = json!({ "info": { "subdir": subdir } });
        serve_json(&world, REPODATA, index.clone());
        world.advance_clock(INDEX_TTL + 1);
        let compressed = world.get(&format!("/conda{REPODATA}.zst"));
        assert_eq!(zstd::decode_all(&compressed.has_status(200).body[..]).unwrap(), index.to_string().as_bytes());
        world.get(&format!("/conda{REPODATA}")).has_body(index.to_string());
    }
}

#[test]
fn conda_forms_that_cannot_be_filtered_pass_only_without_a_policy() {
    for (policy, status) in [("", 200), (MINIMUM_AGE, 404)] {
        let world = mirror_of("conda", policy);
        for form in ["repodata_shards.msgpack.zst", "repodata.json.bz2", "repodata.jlap"] {
            world
                .upstream
                .serve(&format!("/c/noarch/{form}"), Answer::file(zstd::encode_all(&b"\x80"[..], 1).unwrap()));
            world.get(&format!("/conda/c/noarch/{form}")).has_status(status);
        }
    }
}

#[test]
fn conda_files_are_checked_against_the_index_and_outlive_their_records() {
    let world = mirror_of("conda", "");
    let records = json!({ "a-1-0.conda": { "sha256": sha256(b"right") }, "a-2-0.conda": { "md5": md5("right") } });
    serve_json(&world, REPODATA, json!({ "packages.conda": records }));
    for (file, content, status) in [
        ("a-1", "wrong", 503),
        ("a-1", "right", 200),
        ("a-2", "wrong", 503),
        ("a-2", "right", 200),
        ("a-3", "any", 200),
    ] {
        world.upstream.serve(&format!("/c/noarch/{file}-0.conda"), Answer::file(content));
        world.get(&format!("/conda/c/noarch/{file}-0.conda")).has_status(status);
    }
}

/// `DEPSILO_TEST_RECORDS=700000` gives the 250 MB of the largest real channels.
#[test]
fn a_vast_conda_index_is_filtered_in_little_memory_and_leaves_few_facts() {
    let records = std::env::var("DEPSILO_TEST_RECORDS").map_or(40_000, |count| count.parse().unwrap());
    let mut index = BufWriter::new(zstd::Encoder::new(Vec::new(), 1).unwrap());
    let (young, depends) = (yesterday().as_millisecond(), json!(vec!["libgcc >=13,<14.0a0"; 10]).to_string());
    write!(index, r#"{{"info":{{}},"packages.conda":{{"young-1-0.conda":{{"timestamp":{young}}}"#).unwrap();
    for number in 0..records {
        let (name, hash) = (format!("p{}-1.{number}-0.conda", number / 30), sha256(number.to_string().as_bytes()));
        write!(index, r#","{name}":{{"depends":{depends},"sha256":"{hash}","timestamp":1700000000000}}"#).unwrap();
    }
    write!(index, "}}}}").unwrap();
    let index = index.into_inner().ok().unwrap().finish().unwrap();
    let size_of =
        |compressed: &[u8]| std::io::copy(&mut zstd::Decoder::new(compressed).unwrap(), &mut std::io::sink()).unwrap();

    for (policy, is_filtered) in [("", false), (MINIMUM_AGE, true)] {
        let world = mirror_of("conda", policy);
        world.upstream.serve(&format!("{REPODATA}.zst"), Answer::file(index.clone()));
        world.upstream.serve("/c/noarch/p1-1.30-0.conda", Answer::file("30"));
        let served = world.get(&format!("/conda{REPODATA}.zst"));
        let mut start = String::new();
        zstd::Decoder::new(&served.body[..]).unwrap().take(200).read_to_string(&mut start).unwrap();
        assert_eq!(start.contains("young"), !is_filtered);
        assert!(size_of(&index) - size_of(&served.body) < 100);
        world.get("/conda/c/noarch/p1-1.30-0.conda").has_body("30");
        world.get("/conda/c/noarch/young-1-0.conda").has_status(if is_filtered { 451 } else { 404 });

        let catalogue = rusqlite::Connection::open(world.state().join("data/catalogue.db")).unwrap();
        assert_eq!(catalogue.query_row("SELECT count(*) FROM facts", [], |row| row.get(0)), Ok(2));
        assert!(world.peak_memory_mb() < 50, "{} MB", world.peak_memory_mb());
    }
}

/// Default upstreams are on here, so the test makes no request of the server.
#[test]
fn conda_channels_are_adopted_from_the_machines_tool() {
    let world = World::new().configured("[supply_chain.blocklist]\nenabled = false");
    let (url, tool) = (world.upstream.url.clone(), world.path("conda"));
    let script = format!(
        "#!/bin/sh\ncase $3 in\nchannel_alias) echo 'channel_alias: {url}/alias';;\n\
         channels) printf 'channels:\\n  - defaults\\n';;\n\
         *) printf 'default_channels:\\n  - {url}/pkgs/main\\n  - {url}/t/hunter2/pkgs/r\\n';;\nesac"
    );
    std::fs::write(&tool, script)
        .and_then(|()| std::fs::set_permissions(&tool, PermissionsExt::from_mode(0o755)))
        .unwrap();
    let tools = world.path("");
    let world =
        world.with_variable("PATH", tools.to_str().unwrap()).with_variable("DEPSILO_SERVER_DEFAULT_UPSTREAMS", "true");
    let log = world.started().log();
    for path in ["alias", "pkgs/main"] {
        assert!(log.contains(&format!("{url}/{path}/ (adopted from this machine)")), "{log}");
    }
    assert!(!log.contains("hunter2"));
}

#[test]
fn a_cran_tarball_is_found_at_either_path_and_checked() {
    let world = mirror_of("cran", "");
    let index = format!("Package: a\nVersion: 2\nMD5sum: {}\n", md5("new"));
    world.upstream.serve("/src/contrib/PACKAGES.gz", Answer::file(gzip(index.as_bytes())));
    world.upstream.serve("/src/contrib/Archive/a/a_1.tar.gz", Answer::file("old"));
    world.get("/cran/src/contrib/a_1.tar.gz").is(200, "miss").has_body("old");
    world.get("/cran/src/contrib/Archive/a/a_1.tar.gz").is(200, "hit").has_body("old");
    for (content, status) in [("altered", 503), ("new", 200)] {
        world.upstream.serve("/src/contrib/a_2.tar.gz", Answer::file(content));
        world.get("/cran/src/contrib/Archive/a/a_2.tar.gz").has_status(status);
    }
}

#[test]
fn a_young_cran_release_is_refused_as_source_and_as_binary() {
    let world = mirror_of("cran", &MINIMUM_AGE.replace("default", "cran"));
    for (version, date, status) in [("1", OLD.into(), 200), ("2", yesterday_in_http(), 451)] {
        let paths = [format!("/bin/windows/contrib/4.6/a_{version}.zip"), format!("/src/contrib/a_{version}.tar.gz")];
        paths.iter().for_each(|path| world.upstream.serve(path, Answer::file("a").header("Last-Modified", &date)));
        for path in paths {
            world.get(&format!("/cran{path}")).has_status(status);
        }
    }
}

#[test]
fn a_chart_on_another_host_is_checked_and_fetched_again_when_republished() {
    let (world, files) = (World::new(), Upstream::start());
    let world =
        world.configured("[[helm.upstreams]]\nurl = 'UPSTREAM/index.yaml'\nallowed_hosts = ['127.0.0.1']").started();
    for content in ["first", "second"] {
        let chart =
            format!("{{version: 1.0.0, digest: {}, urls: ['{}/dl/a.tgz']}}", sha256(content.as_bytes()), files.url);
        world.upstream.serve("/index.yaml", Answer::file(format!("apiVersion: v1\nentries:\n  a:\n  - {chart}\n")));
        world.advance_clock(INDEX_TTL + 1);
        let index = world.get("/helm/index.yaml").json();
        let path = index["entries"]["a"][0]["urls"][0].as_str().unwrap().strip_prefix(&world.url("")).unwrap();
        files.serve("/dl/a.tgz", Answer::file("altered"));
        world.get(path).has_status(503).says("the index promises");
        files.serve("/dl/a.tgz", Answer::file(content));
        world.get(path).is(200, "miss").has_body(content);
    }
}
