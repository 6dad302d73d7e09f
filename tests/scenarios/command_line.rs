//! What all commands share, and starting the server: flags, variables, the config file and adopted upstreams.

use crate::harness::*;
use std::os::unix::fs::PermissionsExt;

#[test]
fn every_command_explains_itself() {
    let world = World::new();
    let (code, overview, _) = world.run(&[]);
    let commands: Vec<_> = overview.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(code == 0 && commands.contains(&"serve"), "{overview}");
    for command in commands {
        let (code, help, _) = world.run(&[command, "--help"]);
        assert!(code == 0 && help.contains(&format!("Usage: depsilo {command}")), "{help}");
    }
    assert!(world.run(&["--version"]).1.starts_with("Depsilo 0.9.4 (commit: "));
    assert_eq!(
        world.run(&["srve"]),
        (1, String::new(), "depsilo: \"srve\" is not a command; see `depsilo --help`\n".into())
    );
    assert_eq!(world.run(&["serve", "--prot=1"]).2, "depsilo: unknown flag --prot; see --help\n");
}

#[test]
fn a_bad_config_names_the_file_line_and_key() {
    let world = World::new().configured("[cache]\nttl_indx = '5m'");
    let file = world.state().join("config.toml");
    let message =
        format!("depsilo: {}, line 2: `cache.ttl_indx`: unknown key; the nearest is `ttl_index`\n", file.display());
    assert_eq!(world.run(&["serve"]), (1, String::new(), message));
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let world =
        World::new().configured("[[npm.upstreams]]\nurl = 'UPSTREAM/file'\n[[cargo.upstreams]]\nurl = 'UPSTREAM/file'");
    let url = world.upstream.url.clone();
    let mut world = world.with_variable("DEPSILO_UPSTREAMS", &format!("npm={url}/variable, pypi={url}/variable"));
    world.restart(&["--upstream", &format!("pypi={url}/flag/")]);
    for path in ["/crates/1/a", "/npm/a", "/pypi/simple/a/"] {
        world.get(path).has_status(404);
    }
    let asked: Vec<_> = world.upstream.asked("/").iter().map(|asked| asked.head.subject().to_owned()).collect();
    assert_eq!(asked, ["/file/1/a", "/variable/a", "/flag/simple/a/"]);
}

#[test]
fn a_variable_sets_one_ecosystems_release_age() {
    let world = World::new().with_variable("DEPSILO_SUPPLY_CHAIN_MIN_RELEASE_AGE_NPM", "7d");
    let world = world.configured("[supply_chain]\nmin_release_age_enabled = true\nmin_release_age.go = '1h'").started();
    let ages = &world.admin_get("admin/policy/status")["min_release_age_seconds"];
    assert_eq!(*ages, serde_json::json!({ "npm": 7 * 86400, "go": 3600 }));
}

#[test]
fn the_summary_keeps_a_long_path_apart_from_its_upstream() {
    let world = World::new().configured("[[files]]\nname = 'browsers-and-toolchains'\nurl = 'UPSTREAM'").started();
    assert!(world.log().contains("  /files/browsers-and-toolchains http://"), "{}", world.log());
}

#[test]
fn quoted_text_cannot_steer_the_terminal() {
    let world = World::start();
    std::fs::write(world.path("wanted.txt"), "# Depsilo wanted list\n\x1b[2Jnpm /kettle\n").unwrap();
    for line in [["warmup", "--from", "wanted.txt"], ["bundle", "verify", "\x1b[2J.tar"]] {
        let (code, output, errors) = world.run(&line);
        let printed = output + &errors;
        assert!(code == 1 && printed.contains("[2J") && !printed.contains('\x1b'), "{printed:?}");
    }
}

#[test]
fn an_agents_token_is_enough_to_ask_why() {
    let world = World::start();
    let why = |token: &str| {
        let mut command = world.command();
        command.env("DEPSILO_STATE_DIR", world.path("another-machine")).env("DEPSILO_READ_TOKEN", token);
        command.args(["why", "npm", "kettle", "1.0.0"]).output().unwrap().status.success()
    };
    assert!(why(&world.token("readonly")) && !why(""));
}

#[test]
fn a_state_directory_is_private_and_has_one_owner() {
    let world = World::new().started();
    assert_eq!(world.state().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let (code, _, error) = world.run(&["serve", "--port", "0"]);
    assert!(code == 1 && error.contains("another Depsilo is using"), "{error}");
}

/// Default upstreams are on here, so the test makes no request of the server.
#[test]
fn upstreams_are_adopted_from_the_machines_tools_once_and_without_credentials() {
    let world = World::new();
    let (url, tools) = (world.upstream.url.clone(), world.path("bin"));
    let write = |name: &str, text: String| {
        let path = world.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(&path, text)).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    };
    write("bin/npm", format!("#!/bin/sh\necho {}/from-npm/", url.replace("//", "//user:hunter2@")));
    write("bin/apt-get", format!("#!/bin/sh\necho {url}/debian/ a\necho {url}/debian-security/ a-security"));
    write(
        "bin/pip",
        format!(
            "#!/bin/sh\n[ $1 = install ] && echo '-i, --index-url <url> Base URL (default {url}/from-pip/simple).'"
        ),
    );
    write(
        ".cargo/config.toml",
        format!("[source.crates-io]\nreplace-with = 'm'\n[source.m]\nregistry = 'sparse+{url}/from-cargo/'"),
    );
    let mut world =
        world.with_variable("PATH", tools.to_str().unwrap()).with_variable("DEPSILO_SERVER_DEFAULT_UPSTREAMS", "true");
    for _start in ["first", "with the tools gone"] {
        world.restart(&[]);
        for path in ["from-npm/", "from-pip/simple/", "from-cargo/", "debian/", "debian-security/"] {
            assert!(world.log().contains(&format!("{url}/{path} (adopted from this machine)")), "{path}");
        }
        let _ = std::fs::remove_dir_all(&tools);
    }
    let database = ["depsilo.db", "depsilo.db-wal"]
        .map(|name| std::fs::read(world.state().join("data").join(name)).unwrap_or_default());
    assert!(!String::from_utf8_lossy(&database.concat()).contains("hunter2"));
}
