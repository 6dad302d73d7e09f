//! What every ecosystem must do alike. An adapter joins by adding a row to `ROWS`.

mod detours;
mod quirks;

use crate::harness::*;
use serde_json::json;

/// Large enough to be streamed while it arrives.
const FILE_SIZE: usize = 300_000;

struct Row {
    /// Its upstream is `/{ecosystem}` of the world's upstream.
    ecosystem: &'static str,
    /// How its files must start.
    magic: &'static [u8],
    /// Paths on the server: an index, a file, and a file that the upstream lacks. `SHA256` is the file's hash.
    index: &'static str,
    file: &'static str,
    missing: &'static str,
    /// The upstream's path for `file`.
    source: &'static str,
    /// Serves the index, and whatever else leads to the file. It is given the file's content.
    publish: fn(&Upstream, &[u8]),
}

const ROWS: &[Row] = &[
    Row {
        ecosystem: "pypi",
        magic: b"PK",
        index: "/pypi/simple/kettle/",
        file: "/pypi/files/kettle/kettle-1.0-py3-none-any.whl",
        missing: "/pypi/files/lid/lid-1.0-py3-none-any.whl",
        source: "/files/kettle-1.0-py3-none-any.whl",
        publish: |upstream, content| drop(upstream.publish_wheel("kettle", content)),
    },
    Row {
        ecosystem: "apt",
        magic: b"!<arch>\n",
        index: "/apt/dists/stable/Release",
        file: "/apt/pool/main/k/kettle_1.0%2bdfsg%7e1_all.deb",
        missing: "/apt/dists/stable/InRelease",
        source: "/apt/pool/main/k/kettle_1.0%2Bdfsg~1_all.deb",
        publish: |upstream, _| upstream.serve("/apt/dists/stable/Release", Answer::file("Suite: stable\n")),
    },
    Row {
        ecosystem: "npm",
        magic: b"\x1f\x8b",
        index: "/npm/kettle",
        file: "/npm/kettle/-/kettle-1.0.0.tgz",
        missing: "/npm/lid/-/lid-1.0.0.tgz",
        source: "/npm/kettle/-/kettle-1.0.0.tgz",
        publish: |upstream, content| upstream.publish_npm_releases("kettle", &[("1.0.0", LONG_AGO, content.into())]),
    },
    Row {
        ecosystem: "go",
        magic: b"PK",
        index: "/go/a.example/!kettle/@v/list",
        file: "/go/a.example/%21kettle/@v/v1.0.0.zip",
        missing: "/go/a.example/@v/v1.0.0.zip",
        source: "/go/a.example/!kettle/@v/v1.0.0.zip",
        publish: |upstream, _| upstream.serve("/go/a.example/!kettle/@v/list", Answer::file("v1.0.0\n")),
    },
    Row {
        ecosystem: "cargo",
        magic: b"\x1f\x8b",
        index: "/crates/ke/tt/kettle",
        file: "/crates/api/v1/crates/kettle/1.0.0/download",
        missing: "/crates/api/v1/crates/lid/1.0.0/download",
        source: "/downloads/kettle/1.0.0/download",
        publish: |upstream, content| {
            let (config, line) = (
                json!({ "dl": format!("{}/downloads", upstream.url) }),
                json!({ "name": "kettle", "vers": "1.0.0", "cksum": sha256(content) }),
            );
            upstream.serve("/cargo/config.json", Answer::file(config.to_string()));
            upstream.serve("/cargo/ke/tt/kettle", Answer::file(line.to_string()));
        },
    },
    Row {
        ecosystem: "maven",
        magic: b"PK",
        index: "/maven/acme/kettle/maven-metadata.xml",
        file: "/maven/acme/kettle/1.0/kettle-1.0.jar",
        missing: "/maven/acme/lid/1.0/lid-1.0.jar",
        source: "/maven/acme/kettle/1.0/kettle-1.0.jar",
        publish: |upstream, _| {
            upstream.serve("/maven/acme/kettle/maven-metadata.xml", Answer::file("<metadata></metadata>"))
        },
    },
    Row {
        ecosystem: "rubygems",
        magic: b"",
        index: "/rubygems/info/kettle",
        file: "/rubygems/gems/kettle-1.0.gem",
        missing: "/rubygems/gems/lid-1.0.gem",
        source: "/rubygems/gems/kettle-1.0.gem",
        publish: |upstream, content| {
            upstream.serve("/rubygems/info/kettle", Answer::file(format!("---\n1.0 |checksum:{}\n", sha256(content))))
        },
    },
    Row {
        ecosystem: "composer",
        magic: b"PK",
        index: "/composer/p2/acme/kettle.json",
        file: "/composer/dists/acme/kettle/1.0.0/abc.zip",
        missing: "/composer/dists/acme/lid/1.0.0/abc.zip",
        source: "/zipball/abc",
        publish: |upstream, _| {
            let dist = json!({ "url": format!("{}/zipball/abc", upstream.url), "reference": "abc" });
            let tags = json!({ "packages": { "acme/kettle": [{ "version": "v1.0.0", "dist": dist }] } });
            upstream.serve("/composer/packages.json", Answer::file(r#"{"metadata-url":"/meta/%package%"}"#));
            upstream.serve("/meta/acme/kettle", Answer::file(tags.to_string()));
        },
    },
    Row {
        ecosystem: "nuget",
        magic: b"PK",
        index: "/nuget/v3/index.json",
        file: "/nuget/v3/flatcontainer/kettle/1.0.0/kettle.1.0.0.nupkg",
        missing: "/nuget/v3/flatcontainer/lid/1.0.0/lid.1.0.0.nupkg",
        source: "/flat/kettle/1.0.0/kettle.1.0.0.nupkg",
        publish: |upstream, _| {
            let flat = json!({ "@type": "PackageBaseAddress/3.0.0", "@id": format!("{}/flat/", upstream.url) });
            upstream.serve("/nuget/v3/index.json", Answer::file(json!({ "resources": [flat] }).to_string()));
        },
    },
    Row {
        ecosystem: "conda",
        magic: b"PK",
        index: "/conda/main/noarch/repodata.json",
        file: "/conda/main/noarch/kettle-1.0+a-0.conda",
        missing: "/conda/main/noarch/lid-1.0-0.conda",
        source: "/pool/kettle-1.0%2Ba-0.conda",
        publish: |upstream, content| {
            let index = json!({
                "info": { "base_url": format!("{}/pool/", upstream.url) },
                "packages.conda": { "kettle-1.0+a-0.conda": { "sha256": sha256(content), "size": content.len() } },
            });
            upstream.serve("/conda/main/noarch/repodata.json", Answer::file(index.to_string()));
        },
    },
    Row {
        ecosystem: "cran",
        magic: b"\x1f\x8b",
        index: "/cran/src/contrib/PACKAGES.gz",
        file: "/cran/src/contrib/kettle_1.0.tar.gz",
        missing: "/cran/src/contrib/lid_1.0.tar.gz",
        source: "/cran/src/contrib/kettle_1.0.tar.gz",
        publish: |upstream, _| {
            upstream.serve("/cran/src/contrib/PACKAGES.gz", Answer::file(gzip(b"Package: kettle\nVersion: 1.0\n")))
        },
    },
    Row {
        ecosystem: "alpine",
        magic: b"\x1f\x8b",
        index: "/alpine/edge/main/x86/APKINDEX.tar.gz",
        file: "/alpine/edge/main/x86/kettle-1.0-r0.apk",
        missing: "/alpine/edge/main/x86/lid-1.0-r0.apk",
        source: "/alpine/edge/main/x86/kettle-1.0-r0.apk",
        publish: |upstream, content| {
            upstream.serve("/alpine/edge/main/x86/APKINDEX.tar.gz", Answer::file(apk_index(content.len())))
        },
    },
    Row {
        ecosystem: "helm",
        magic: b"\x1f\x8b",
        index: "/helm/index.yaml",
        file: "/helm/charts/kettle/1.0.0/SHA256/kettle-1.0.0.tgz",
        missing: "/helm/charts/lid/1.0.0/SHA256/lid-1.0.0.tgz",
        source: "/packed/kettle-1.0.0.tgz",
        publish: |upstream, content| {
            let url = format!("{}/packed/kettle-1.0.0.tgz", upstream.url);
            let chart = json!({ "version": "1.0.0", "digest": sha256(content), "urls": [url] });
            upstream
                .serve("/helm/index.yaml", Answer::file(format!("apiVersion: v1\nentries:\n  kettle: [{chart}]\n")));
        },
    },
    Row {
        ecosystem: "huggingface",
        magic: b"",
        index: "/huggingface/api/models/acme/kettle/revision/main",
        file: "/huggingface/acme/kettle/resolve/main/model.bin",
        missing: "/huggingface/acme/kettle/resolve/main/lid.bin",
        source: "/huggingface/acme/kettle/resolve/1111111111111111111111111111111111111111/model.bin",
        publish: |upstream, _| {
            let description = Answer::file(json!({ "sha": "1".repeat(40) }).to_string());
            upstream.serve("/huggingface/api/models/acme/kettle/revision/main", description);
        },
    },
    Row {
        ecosystem: "docker",
        magic: b"\x1f\x8b",
        index: "/v2/acme/kettle/manifests/latest",
        file: "/v2/acme/kettle/blobs/sha256:SHA256",
        missing: "/v2/acme/lid/blobs/sha256:SHA256",
        source: "/docker/v2/acme/kettle/blobs/sha256:SHA256",
        publish: |upstream, _| {
            upstream.serve("/docker/v2/acme/kettle/manifests/latest", Answer::file(r#"{"schemaVersion":2}"#))
        },
    },
    Row {
        ecosystem: "rpm",
        magic: b"\xed\xab\xee\xdb",
        index: "/rpm/repodata/repomd.xml",
        file: "/rpm/kettle-1.0-1+a.noarch.rpm",
        missing: "/rpm/lid-1.0-1.noarch.rpm",
        source: "/rpm/kettle-1.0-1%2Ba.noarch.rpm",
        publish: |upstream, _| upstream.serve("/rpm/repodata/repomd.xml", Answer::file("<repomd></repomd>")),
    },
    Row {
        ecosystem: "files",
        magic: b"",
        index: "/files/index.json",
        file: "/files/v1/a%20kettle.zip",
        missing: "/files/v1/lid.zip",
        source: "/files/v1/a%20kettle.zip",
        publish: |upstream, _| upstream.serve("/files/index.json", Answer::file("[]")),
    },
];

/// A row with its content filled in.
struct Case {
    ecosystem: &'static str,
    index: &'static str,
    file: String,
    missing: String,
    source: String,
    content: Vec<u8>,
}

/// Checks each ecosystem with a server, an upstream and an empty cache of its own. A failure names the thread, which
/// is named for the ecosystem.
fn for_each_ecosystem(check: fn(&mut World, &Case)) {
    let run = move |row: &Row| {
        let config = format!("[[{0}.upstreams]]\nurl = 'UPSTREAM/{0}'", row.ecosystem);
        let mut world = World::new().configured(&config).started();
        let content = [row.magic, &noise(7, FILE_SIZE - row.magic.len())].concat();
        let [file, missing, source] =
            [row.file, row.missing, row.source].map(|path| path.replace("SHA256", &sha256(&content)));
        world.upstream.serve(&source, Answer::file(content.clone()));
        (row.publish)(&world.upstream, &content);
        check(&mut world, &Case { ecosystem: row.ecosystem, index: row.index, file, missing, source, content });
    };
    let fails = |row: &&'static Row| {
        let row = *row;
        std::thread::Builder::new().name(row.ecosystem.into()).spawn(move || run(row)).unwrap().join().is_err()
    };
    let failed: Vec<_> = ROWS.iter().filter(fails).map(|row| row.ecosystem).collect();
    assert!(failed.is_empty(), "{failed:?} do not conform");
}

#[test]
fn every_ecosystem_has_a_row() {
    let (_, _, refusal) = World::new().run(&["serve", "--upstream", "unknown=http://upstream.example"]);
    let known = refusal.split_once("use one of ").unwrap().1.trim().split(", ");
    let without: Vec<_> = known.filter(|name| ROWS.iter().all(|row| row.ecosystem != *name)).collect();
    assert!(without.is_empty(), "{without:?} have no row");
}

#[test]
fn what_was_fetched_cold_is_served_warm_and_through_an_outage() {
    for_each_ecosystem(|world, case| {
        let index = world.get(case.index);
        assert!(!index.is(200, "miss").text().contains(&world.upstream.url), "the index leads to the upstream");
        world.get(&case.file).is(200, "miss").has_body(&case.content);
        let asked = world.upstream.asked("/").len();
        for _ in 0..2 {
            world.get(case.index).is(200, "hit").has_body(&index.body);
            world.get(&case.file).is(200, "hit").has_body(&case.content);
        }
        assert_eq!(world.upstream.asked("/").len(), asked);

        world.upstream.fail_with(Answer::status(500));
        world.advance_clock(INDEX_TTL + 1);
        world.restart(&[]);
        world.get(case.index).is(200, "stale");
        world.get(&case.file).has_status(200).has_body(&case.content);
        world.upstream.recover();
        world.get(case.index).is(200, "revalidated");
    });
}

#[test]
fn head_says_what_get_says_on_a_miss_and_on_a_hit() {
    for_each_ecosystem(|world, case| {
        for path in [&case.file, case.index] {
            let (cold, got, warm) = (world.call("HEAD", path).send(), world.get(path), world.call("HEAD", path).send());
            for head in [cold, warm] {
                assert_eq!(head.has_status(200).head.length(), Some(got.body.len() as u64), "{path}");
                assert_eq!(head.header("Content-Type"), got.header("Content-Type"), "{path}");
            }
        }
        world.get(&case.file).has_body(&case.content);
    });
}

#[test]
fn ranges_and_validators_are_honoured() {
    for_each_ecosystem(|world, case| {
        for (range, first, last) in [("10-19", 10, 19), ("-5", FILE_SIZE - 5, FILE_SIZE - 1)] {
            let part = world.call("GET", &case.file).header("Range", &format!("bytes={range}")).send();
            part.has_status(206).has_body(&case.content[first..=last]);
            assert_eq!(part.header("Content-Range").unwrap(), format!("bytes {first}-{last}/{FILE_SIZE}"));
        }
        world.call("GET", &case.file).header("Range", &format!("bytes={FILE_SIZE}-")).send().has_status(416);
        for path in [&case.file, case.index] {
            let whole = world.get(path);
            for (validator, condition) in [("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")] {
                world.call("GET", path).header(condition, whole.header(validator).unwrap()).send().has_status(304);
            }
            world.call("GET", path).header("If-None-Match", "\"other\"").send().has_status(200).has_body(&whole.body);
        }
    });
}

#[test]
fn an_absence_is_404_and_an_outage_never_is() {
    for_each_ecosystem(|world, case| {
        world.upstream.fail_with(Answer::status(502));
        for path in [case.index, &case.file, &case.missing] {
            world.get(path).has_status(503);
        }
        world.upstream.recover();
        world.get(&case.missing).has_status(404);
        world.get(&case.file).has_status(200).has_body(&case.content);
    });
}

#[test]
fn a_cut_body_is_never_a_success_and_never_kept() {
    for_each_ecosystem(|world, case| {
        world.upstream.serve(&case.source, Answer::file(case.content.clone()).cut());
        let cut = world.get(&case.file);
        assert!(cut.status == 503 || (cut.status == 200 && !cut.is_whole), "{:?}", cut.head);
        assert!(!world.blob_of(&case.content[..FILE_SIZE / 2]).exists());
        world.upstream.serve(&case.source, Answer::file(case.content.clone()));
        eventually("the whole file", || (world.get(&case.file).body == case.content).then_some(()));
    });
}

#[test]
fn odd_names_are_refused_and_never_leave_the_repository() {
    for_each_ecosystem(|world, case| {
        let (folder, name) = case.file.rsplit_once('/').unwrap();
        let long = "a".repeat(3000);
        for odd in
            ["..", "%2e%2e%2fx", "a%00b", "a%5cb", "%ff", "a%0d%0aX:1", "%E2%98%83", "a%3Fb%23c", "%252e%252e", &long]
        {
            for path in [format!("{folder}/{odd}"), format!("{folder}/{odd}/{name}")] {
                let status = world.get(&path).status;
                assert!(matches!(status, 400 | 404), "{status} for {path:.200}");
            }
        }
        assert!(world.upstream.asked("/").iter().all(|asked| !asked.head.subject().contains("/../")));
        world.get(&format!("{folder}//./{name}")).has_status(200).has_body(&case.content);
        world.call("PUT", &case.file).body("x").send().has_status(405);
    });
}

#[test]
fn a_rule_refuses_a_file_that_is_already_held() {
    for_each_ecosystem(|world, case| {
        for _ in 0..3 {
            world.get(&case.file).has_status(200);
        }
        let rule = json!({ "ecosystem": case.ecosystem, "package_name": "*", "action": "deny", "reason": "It leaks" });
        world.admin("POST", "admin/rules", rule).has_status(201);
        let refusal = world.get(&case.file).has_status(403).says("It leaks").text().to_lowercase();
        assert!(refusal.contains("kettle") || case.ecosystem == "files", "{refusal} does not name the package");
        world.call("HEAD", &case.file).send().has_status(403);
    });
}
