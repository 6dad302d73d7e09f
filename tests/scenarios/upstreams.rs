//! The way out: failover, credentials, redirects, rate limits, proxies, TLS and passed-through requests.

use crate::harness::*;
use serde_json::json;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

fn two_mirrors() -> (World, Upstream) {
    let second = Upstream::start();
    let mirror = |name, url: &str, priority| {
        format!("[[npm.upstreams]]\nname = '{name}'\nurl = '{url}/npm'\npriority = {priority}\n")
    };
    let world =
        World::new().configured(&(mirror("second", &second.url, 2) + &mirror("first", "UPSTREAM", 1))).started();
    for upstream in [&world.upstream, &second] {
        upstream.publish_npm("kettle", &["1.0.0", "2.0.0"]);
    }
    (world, second)
}

#[test]
fn a_failure_moves_to_the_next_mirror_within_the_request() {
    let (world, second) = two_mirrors();
    world.get("/npm/kettle").is(200, "miss");
    assert!(second.asked("/").is_empty());
    for (version, failure) in [("1.0.0", Answer::status(500)), ("2.0.0", Answer::file("other bytes"))] {
        world.advance_clock(MINUTE);
        world.upstream.fail_with(failure);
        world.get(&format!("/npm/kettle/-/kettle-{version}.tgz")).is(200, "miss").has_body(tarball("kettle", version));
    }
    assert_eq!(world.upstream.asked("/").len(), 3);
}

#[test]
fn a_404_does_not_move_to_the_next_mirror() {
    let (world, second) = two_mirrors();
    second.publish_npm("only-there", &["1.0.0"]);
    world.get("/npm/only-there").is(404, "miss");
}

#[test]
fn credentials_stay_on_their_host_and_out_of_the_log() {
    let (files, world) = (Upstream::start(), World::new().with_variable("NPM_SECRET", "t0ken"));
    let allowed = files.url.trim_start_matches("http://");
    let config = format!(
        "[server]\nlog_level = 'debug'\n[[npm.upstreams]]\nurl = 'UPSTREAM/npm'\ntoken_env = 'NPM_SECRET'\n\
         [[pypi.upstreams]]\nurl = 'UPSTREAM/pypi/simple/'\nusername = 'u'\npassword = 'hunter2'\nallowed_hosts = ['{allowed}']"
    );
    let world = world.configured(&config).started();
    let wheel = world.upstream.list_wheel("private", "/hop", json!({}));
    world
        .upstream
        .serve("/hop", Answer::status(302).header("Location", &format!("{}/blob?signature=s3cret", files.url)));
    files.serve("/blob?signature=s3cret", Answer::status(500));
    let failure = world.get(&wheel).has_status(503).text();
    files.serve("/blob?signature=s3cret", Answer::file("wheel"));
    world
        .call("GET", &wheel)
        .header("Authorization", "Bearer mine")
        .header("Cookie", "a=b")
        .send()
        .is(200, "miss")
        .has_body("wheel");
    world.get("/npm/kettle");

    let authorization =
        |upstream: &Upstream, path| upstream.asked(path).pop().unwrap().head.header("Authorization").map(String::from);
    assert_eq!(authorization(&world.upstream, "/hop").as_deref(), Some("Basic dTpodW50ZXIy"));
    assert_eq!(authorization(&world.upstream, "/npm").as_deref(), Some("Bearer t0ken"));
    assert_eq!(authorization(&files, "/blob"), None);
    assert!(world.upstream.asked("/").iter().all(|asked| asked.head.header("Cookie").is_none()));
    assert!(["hunter2", "t0ken", "s3cret"].iter().all(|secret| !(world.log() + &failure).contains(secret)));
}

#[test]
fn links_and_redirects_to_other_private_addresses_are_refused() {
    let (world, neighbour) = (World::start(), Upstream::start());
    let by_name = neighbour.url.replace("127.0.0.1", "localhost");
    world.upstream.serve("/hop", Answer::status(307).header("Location", &by_name));
    world.upstream.serve("/loop", Answer::status(302).header("Location", "loop"));
    for (project, link, cause) in
        [("a", &*neighbour.url, "allowed_hosts"), ("b", "/hop", "allowed_hosts"), ("c", "/loop", "more than 10 times")]
    {
        world.get(&world.upstream.list_wheel(project, link, json!({}))).is(503, "miss").says(cause);
    }
    assert!(neighbour.asked("").is_empty());
}

#[test]
fn a_tarball_on_a_host_out_of_reach_is_looked_for_at_the_usual_path() {
    let (world, elsewhere) = (World::start(), Upstream::start());
    let packument = json!({ "versions": { "1.0.0": { "dist": { "tarball": format!("{}/a.tgz", elsewhere.url) } } } });
    world.upstream.serve("/npm/a", Answer::ok("application/json", packument.to_string()));
    world.upstream.serve("/npm/a/-/a-1.0.0.tgz", Answer::file("here"));
    world.get("/npm/a/-/a-1.0.0.tgz").is(200, "miss").has_body("here");
}

#[test]
fn a_rate_limit_pauses_the_upstream() {
    let world = World::start();
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    world.upstream.fail_with(Answer::status(429).header("Retry-After", "120"));
    assert_eq!(world.get("/npm/kettle").is(429, "miss").header("Retry-After"), Some("120"));
    world.upstream.recover();
    world.get("/npm/kettle").is(429, "miss");
    world.advance_clock(120);
    world.get("/npm/kettle").is(200, "miss");
    assert_eq!(world.upstream.asked("/").len(), 2);
}

#[test]
fn audits_and_searches_are_passed_through_and_failures_stay_failures() {
    const AUDIT: &str = "/npm/-/npm/v1/security/advisories/bulk";
    let world = World::start();
    world.upstream.serve(AUDIT, Answer::ok("application/json", r#"{"kettle":[]}"#));
    world.upstream.serve("/npm/-/v1/search?text=a%20b", Answer::ok("application/json", "found"));
    let audit = world.call("POST", AUDIT).header("Content-Encoding", "gzip").body(gzip(b"{}"));
    audit.send().is(200, "miss").says("kettle");
    let asked = world.upstream.asked(AUDIT).remove(0);
    assert_eq!((asked.head.header("Content-Encoding"), &asked.body), (Some("gzip"), &gzip(b"{}")));
    world.get("/npm/-/v1/search?text=a%20b").has_body("found");
    world.upstream.fail_with(Answer::status(502));
    audit.send().is(503, "miss");
}

#[test]
fn an_ecosystem_with_no_upstream_says_what_to_set() {
    let world = World::new().started();
    let reply = world.get("/pypi/simple/a/");
    assert!(reply.is(503, "miss").says("--upstream pypi=URL").head.line.contains("--upstream pypi=URL"));
    assert!(world.log().contains("--upstream npm=URL"));
}

#[test]
fn an_extra_index_is_a_repository_of_its_own() {
    let config = "[[extra_indexes]]\nname = 'gpu'\npath = '/wheels/gpu/'\nsimple_path = '/{channel}'\n[[extra_indexes.upstreams]]\nurl = 'UPSTREAM/whl'";
    let world = World::with_config(config);
    world
        .upstream
        .serve("/whl/cpu/torch/", Answer::ok("text/html", "<a href='/whl/cpu/torch-2.0%2Bcpu-py3-none-any.whl'>t</a>"));
    world.upstream.serve("/whl/cpu/torch-2.0%2Bcpu-py3-none-any.whl", Answer::file("wheel"));
    let file = "/wheels/gpu/cpu/files/torch/torch-2.0%2Bcpu-py3-none-any.whl";
    world.get(file).is(200, "miss").has_body("wheel");
    world.get("/wheels/gpu/cpu/simple/torch/").is(200, "hit").says(&world.url(file));
    world.get("/pypi/simple/torch/").is(404, "miss");
}

#[test]
fn an_outbound_proxy_is_used_unless_no_proxy_excepts_the_host() {
    for (no_proxy, is_used) in [("elsewhere.example", true), ("127.0.0.1", false)] {
        let proxy = Upstream::start();
        proxy.fail_with(Answer::status(502));
        let world = World::new().with_variable("HTTP_PROXY", &proxy.url).with_variable("NO_PROXY", no_proxy);
        let world = world.configured("[[npm.upstreams]]\nurl = 'UPSTREAM/npm'").started();
        world.get("/npm/kettle").has_status(if is_used { 503 } else { 404 });
        assert_eq!((proxy.asked("").len(), world.upstream.asked("/").len()), (is_used.into(), (!is_used).into()));
    }
}

#[test]
fn https_works_with_a_private_authority_and_not_without_it() {
    let world = World::new();
    let openssl = |arguments: &str| {
        let mut command = Command::new("openssl");
        command
            .args(arguments.split(' '))
            .current_dir(world.directory.path())
            .stderr(Stdio::null())
            .stdout(Stdio::piped());
        command.spawn().expect("openssl is installed")
    };
    let new_key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let leaf =
        "-subj /CN=leaf -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -CA ca.pem -CAkey ca.key";
    assert!(openssl(&format!("{new_key} -subj /CN=ca -keyout ca.key -out ca.pem")).wait().unwrap().success());
    assert!(openssl(&format!("{new_key} {leaf} -keyout leaf.key -out leaf.pem")).wait().unwrap().success());
    let mut reply = std::fs::File::create(world.path("kettle")).unwrap();
    write!(reply, "HTTP/1.0 200 OK\r\nContent-Length: 25\r\n\r\n{{\"versions\":{{\"1.0.0\":{{}}}}}}").unwrap();
    let mut tls = openssl("s_server -accept 127.0.0.1:0 -cert leaf.pem -key leaf.key -HTTP");
    let mut printed = BufReader::new(tls.stdout.take().unwrap()).lines();
    let address = printed.find_map(|line| line.unwrap().strip_prefix("ACCEPT ").map(String::from)).unwrap();

    let world = world.configured(&format!("[[npm.upstreams]]\nurl = 'https://{address}'")).started();
    let untrusted = world.get("/npm/kettle");
    let authority = world.path("ca.pem");
    let world = world.with_variable("SSL_CERT_FILE", authority.to_str().unwrap()).started();
    let trusted = world.get("/npm/kettle");
    tls.kill().and_then(|()| tls.wait()).unwrap();
    untrusted.has_status(503).says("certificate");
    trusted.is(200, "miss").lists(&["1.0.0"]);
}
