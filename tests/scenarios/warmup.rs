//! Warmup by name and from lockfiles, its jobs, and pins.

use crate::harness::*;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

const JOBS: &str = "admin/cache/warmup";
const NULL: Value = Value::Null;

/// A package-lock.json of these names and versions, with the hashes of what `publish_npm` serves.
pub fn package_lock(packages: &[(&str, &str)]) -> String {
    let mut lock = json!({ "lockfileVersion": 3, "packages": { "": {} } });
    for (name, version) in packages {
        let hash = BASE64_STANDARD.encode(ring::digest::digest(&ring::digest::SHA512, &tarball(name, version)));
        lock["packages"][format!("node_modules/{name}")] = json!({
            "version": version,
            "resolved": format!("https://upstream.example/{name}/-/{name}-{version}.tgz"),
            "integrity": format!("sha512-{hash}"),
        });
    }
    format!("{lock:#}\n")
}

#[track_caller]
fn start(world: &World, request: Value) -> String {
    format!("{JOBS}/{}", world.admin("POST", JOBS, request).has_status(202).json()["job_id"].as_str().unwrap())
}

fn ended(world: &World, job: &str) -> Value {
    let is_open = |job: &Value| ["queued", "running", "cancelling"].iter().any(|open| job["status"] == *open);
    eventually("the job to end", || Some(world.admin_get(job)).filter(|job| !is_open(job)))
}

/// A release with wheels for several platforms and a source archive. Each file's content is its name.
fn publish_wheels(world: &World) {
    let names = [
        "lid-1.0-cp312-cp312-manylinux_2_28_x86_64.whl",
        "lid-1.0-cp311-cp311-manylinux_2_28_x86_64.whl",
        "lid-1.0-cp312-cp312-win_amd64.whl",
        "lid-1.0.tar.gz",
    ];
    let file = |name: &str| {
        world.upstream.serve(&format!("/files/{name}"), Answer::file(name));
        world.upstream.serve(&format!("/files/{name}.metadata"), Answer::file("Name: lid"));
        let (url, hashes) = (format!("/files/{name}"), json!({ "sha256": sha256(name.as_bytes()) }));
        json!({ "filename": name, "url": url, "hashes": hashes, "core-metadata": name.ends_with("whl") })
    };
    let page = json!({ "files": names.map(file) }).to_string();
    world.upstream.serve("/pypi/simple/lid/", Answer::ok("application/vnd.pypi.simple.v1+json", page));
}

fn files_asked(world: &World) -> Vec<String> {
    let mut names: Vec<_> =
        world.upstream.asked("/files/").iter().map(|asked| asked.head.subject()[15..].into()).collect();
    names.sort();
    names
}

#[test]
fn a_job_fetches_the_files_and_its_failures_can_be_retried() {
    let world = World::start();
    world.upstream.publish_npm("kettle", &["1.0.0", "1.1.0", "2.0.0"]);
    let packages = ["kettle", " kettle@1.0.0", "kettle@^1", "", "# a note", "lid"];
    let job = start(&world, json!({ "ecosystem": "NPM", "packages": packages }));

    let report = ended(&world, &job);
    assert_eq!([&report["status"], &report["ecosystem"]], ["partial", "npm"]);
    assert_eq!([&report["packages"], &report["done"], &report["failed"], &report["files"]], [3, 3, 1, 2]);
    assert_eq!(report["items"][2]["detail"], "lid is not in npm");
    for (version, cache) in [("1.0.0", "hit"), ("1.1.0", "miss"), ("2.0.0", "hit")] {
        world.get(&format!("/npm/kettle/-/kettle-{version}.tgz")).is(200, cache);
    }

    world.upstream.publish_npm("lid", &["1.0.0"]);
    world.advance_clock(2 * MINUTE);
    let again = world.admin("POST", &format!("{job}/retry"), NULL).has_status(202).json();
    let again = format!("{JOBS}/{}", again["job_id"].as_str().unwrap());
    assert_eq!(
        ended(&world, &again)["items"],
        json!([{ "package": "lid", "ecosystem": "npm", "status": "succeeded" }])
    );
    world.admin("POST", &format!("{again}/retry"), NULL).has_status(409).says("WARMUP_NO_FAILED_ITEMS");
    let listed = world.admin_get(JOBS);
    assert_eq!([&listed["items"][0]["status"], &listed["items"][1]["status"]], ["succeeded", "partial"]);

    world.advance_clock(25 * 60 * MINUTE);
    world.admin("GET", &job, NULL).has_status(404).says("WARMUP_NOT_FOUND");
}

#[test]
fn one_job_runs_at_a_time_and_can_be_cancelled() {
    let (world, gate) = (World::start(), Gate::default());
    let names: Vec<_> = (0..40).map(|number| format!("p{number}")).collect();
    world.upstream.fail_with(Answer::status(404).held_by(&gate));
    let request = json!({ "ecosystem": "npm", "packages": names });
    let job = start(&world, request.clone());

    world.admin("POST", JOBS, request).has_status(409).says("WARMUP_RUNNING");
    world.admin("POST", &format!("{job}/retry"), NULL).has_status(409).says("WARMUP_NOT_TERMINAL");
    assert_eq!(world.admin("DELETE", &job, NULL).has_status(202).json()["status"], "cancelling");
    gate.open();
    assert_eq!(ended(&world, &job)["status"], "cancelled");
    assert!(world.upstream.asked("/npm/").len() < names.len());
}

#[test]
fn a_restart_interrupts_a_job_and_a_retry_finishes_it() {
    let (mut world, gate) = (World::start(), Gate::default());
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    world.upstream.fail_with(Answer::status(503).held_by(&gate));
    let job = start(&world, json!({ "ecosystem": "npm", "packages": ["kettle"] }));
    world.crash();
    gate.open();
    world.upstream.recover();
    world.restart(&[]);

    assert_eq!(world.admin_get(&job)["status"], "interrupted");
    let again = world.admin("POST", &format!("{job}/retry"), NULL).json();
    assert_eq!(ended(&world, &format!("{JOBS}/{}", again["job_id"].as_str().unwrap()))["status"], "succeeded");
}

#[test]
fn a_bad_request_starts_nothing_and_names_the_cause() {
    let world = World::start();
    for (request, cause) in [
        (json!({ "ecosystem": "bower", "packages": ["a"] }), "is not an ecosystem"),
        (json!({ "ecosystem": "go", "packages": ["a.example/b"] }), "--upstream go=URL"),
        (json!({ "ecosystem": "npm/other", "packages": ["a"] }), "there is no repository"),
        (json!({ "ecosystem": "npm", "packages": [" "] }), "give 1 to 100 packages"),
        (json!({ "ecosystem": "npm", "packages": vec!["a"; 101] }), "give 1 to 100 packages"),
        (json!({ "ecosystem": "npm", "packages": ["../a"] }), "is not a package"),
        (json!({ "ecosystem": "npm", "packages": ["a".repeat(257)] }), "is not a package"),
        (json!({ "ecosystem": "pypi", "packages": ["a"], "platforms": ["amiga"] }), "is not a platform"),
        (json!({ "lockfiles": [{ "name": "notes", "content": "hello there" }] }), "not a known lockfile"),
        (json!({ "lockfiles": [{ "name": "w", "content": "# Depsilo wanted list\nnpm /../a" }] }), "w, line 2"),
    ] {
        world.admin("POST", JOBS, request).has_status(400).says(cause);
    }
    assert_eq!(world.admin_get(JOBS)["items"], json!([]));
    mentions(world.exits(1, "warmup --from nowhere.lock"), "cannot read nowhere.lock");
    mentions(world.exits(1, "warmup npm"), "warmup ECOSYSTEM PACKAGE...");
}

#[test]
fn the_command_checks_hashes_and_lists_what_it_could_not_mirror() {
    let world = World::start();
    world.upstream.publish_npm("kettle", &["1.0.0", "2.0.0"]);
    world.upstream.publish_npm_releases("lid", &[("1.0.0", LONG_AGO, b"other bytes".into())]);
    world.write("package-lock.json", package_lock(&[("kettle", "1.0.0"), ("lid", "1.0.0")]));
    world.write("requirements.txt", "flask\n");

    assert_eq!(
        world.exits(1, "warmup --from package-lock.json requirements.txt"),
        "skipped  flask is not pinned to one version (requirements.txt)\n\
         failed   lid 1.0.0: lid/-/lid-1.0.0.tgz does not have the hash that the lockfile gives\n\
         Warmed 1 of 2 packages: 1 files, 27 B\n"
    );
    world.get("/npm/kettle/-/kettle-1.0.0.tgz").is(200, "hit");
}

#[test]
fn the_command_works_with_no_server_and_with_a_token_and_fetches_nothing_twice() {
    let mut world = World::start();
    let token = world.admin_token();
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    world.write("package-lock.json", format!("\u{feff}{}", package_lock(&[("kettle", "1.0.0")]).replace('\n', "\r\n")));
    world.stop();
    world.exits(0, "warmup --from package-lock.json");

    world.restart(&[]);
    let world = world.with_variable("DEPSILO_TOKEN", &token).with_variable("DEPSILO_STATE_DIR", "elsewhere");
    let report: Value = serde_json::from_str(&world.exits(0, "warmup npm kettle --json")).unwrap();
    assert_eq!((&report["ok"], &report["files"]), (&json!(true), &json!(1)));
    assert_eq!(world.upstream.asked("/npm/").len(), 2);
}

#[test]
fn platform_and_python_narrow_the_wheels() {
    let world = World::start();
    publish_wheels(&world);
    world.exits(0, "warmup pypi LID[extra]==1.0 --platform linux_x86_64 --python 3.12");
    assert_eq!(
        files_asked(&world),
        ["cp312-cp312-manylinux_2_28_x86_64.whl", "cp312-cp312-manylinux_2_28_x86_64.whl.metadata", "tar.gz"]
    );
}

#[test]
fn a_requirements_hashes_choose_among_the_files() {
    let world = World::start();
    publish_wheels(&world);
    let pin = |content: &str| format!("lid==1.0 \\\n  --hash=sha256:{}\n", sha256(content.as_bytes()));
    world.write("requirements.txt", pin("lid-1.0-cp312-cp312-win_amd64.whl"));
    mentions(world.exits(0, "warmup --from requirements.txt --platform linux"), "no file for the chosen platforms");
    world.exits(0, "warmup --from requirements.txt");
    assert_eq!(files_asked(&world), ["cp312-cp312-win_amd64.whl", "cp312-cp312-win_amd64.whl.metadata"]);

    world.write("requirements.txt", pin("something else"));
    mentions(world.exits(1, "warmup --from requirements.txt"), "none of the files that the upstream lists");
    mentions(world.exits(1, "warmup --from requirements.txt --platform linux"), "none of the files");
}

#[test]
fn an_offline_page_promises_only_metadata_that_is_held() {
    let mut world = World::start();
    publish_wheels(&world);
    world.get("/pypi/files/lid/lid-1.0-cp312-cp312-win_amd64.whl").is(200, "miss");
    world.get("/pypi/simple/lid/").says("data-core-metadata");
    world.restart(&["--offline"]);

    for accept in ["text/html", "application/vnd.pypi.simple.v1+json"] {
        let page = world.call("GET", "/pypi/simple/lid/").header("Accept", accept).send().text();
        assert!(page.contains("win_amd64") && !page.contains("manylinux") && !page.contains("metadata"), "{page}");
    }
    world.call("POST", "/npm/-/npm/v1/security/advisories/bulk").body("{}").send().has_status(404).says("OFFLINE_MISS");
    mentions(world.exits(1, "warmup pypi lid"), "this server is offline");
}

#[test]
fn pins_outlast_eviction_and_a_job_that_does_not_fit_says_so() {
    let world = World::with_config("[cache]\nmax_size_gb = 0.001");
    for (seed, name) in [(1, "a"), (2, "b"), (3, "c")] {
        world.upstream.publish_npm_releases(name, &[("1.0.0", LONG_AGO, noise(seed, 400_000))]);
    }
    world.exits(0, "warmup npm a --pin");
    world.exits(0, "warmup npm b");
    let b = json!({ "ecosystem": "npm", "package": "b", "version": "1.0.0" });
    assert_eq!(world.admin("POST", "admin/cache/pin", b.clone()).json(), json!({ "pinned": true, "entries": 2 }));

    mentions(world.exits(1, "warmup npm c"), "it was evicted again");
    world.get("/npm/a/-/a-1.0.0.tgz").is(200, "hit");
    world.get("/npm/b/-/b-1.0.0.tgz").is(200, "hit");

    world.admin("POST", "admin/cache/unpin", b).has_status(200);
    world.exits(0, "warmup npm c --pin");
    assert!(!world.blob_of(&noise(2, 400_000)).exists());
    world.admin("POST", "admin/cache/pin", json!({ "ids": [999] })).has_status(404);
    world.admin("POST", "admin/cache/pin", json!({ "package": "a" })).has_status(400);
}
