//! `backup` while the server runs, and `restore` once it has stopped.

use crate::harness::*;
use serde_json::Value;
use std::os::unix::fs::PermissionsExt;

#[test]
fn a_backup_brings_back_settings_tokens_and_the_signing_key() {
    let mut world = World::start();
    world.upstream.publish_npm("kettle", &["1.0.0"]);
    let (token, keys) = (world.token("readonly"), world.exits(0, "bundle keys"));
    world.exits(0, "backup");
    let backup = world.path("depsilo-backup.tar.gz");
    assert_eq!(backup.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let later = world.token("readonly");
    mentions(world.exits(1, "restore depsilo-backup.tar.gz"), "another Depsilo is using");

    // A crash leaves a journal, which must not be applied to the restored database.
    world.crash();
    world.write("state/config.toml", "not [ toml");
    let restored: Value = serde_json::from_str(&world.exits(0, "restore depsilo-backup.tar.gz --json")).unwrap();
    assert_eq!(std::fs::read_to_string(restored["previous"][1].as_str().unwrap()).unwrap(), "not [ toml");
    world.restart(&[]);
    world.api(&token, "GET", "admin/tokens", Value::Null).has_status(200);
    world.api(&later, "GET", "admin/tokens", Value::Null).has_status(401);
    world.get("/npm/kettle").has_status(200);

    let fresh = World::new();
    fresh.exits(0, &format!("restore {}", backup.display()));
    assert_eq!(fresh.exits(0, "bundle keys"), keys);
}

#[test]
fn a_damaged_backup_changes_nothing() {
    let mut world = World::start();
    world.stop();
    world.exits(0, "backup --out good.tar.gz");
    let good = std::fs::read(world.path("good.tar.gz")).unwrap();
    let holding = |name: &str| {
        let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_size(4);
        archive.append_data(&mut header, name, &b"text"[..]).unwrap();
        gzip(&archive.into_inner().unwrap())
    };
    let before = std::fs::read(world.state().join("data/depsilo.db")).unwrap();
    for (bytes, cause) in [
        (good[..good.len() - 3].into(), "it is damaged, or no backup"),
        (b"hello".into(), "it is damaged, or no backup"),
        (holding("notes.txt"), "as no backup does"),
        (holding("config.toml"), "it holds no database"),
        (holding("depsilo.db"), "its database is damaged"),
    ] {
        world.write("bad.tar.gz", bytes);
        mentions(world.exits(1, "restore bad.tar.gz"), cause);
    }
    assert!(std::fs::read(world.state().join("data/depsilo.db")).unwrap() == before);
    mentions(World::new().exits(1, "backup"), "there is no database");
}

#[test]
fn a_lost_database_does_not_replace_a_good_backup() {
    let mut world = World::start();
    world.stop();
    world.exits(0, "backup --out nightly.tar.gz");
    let good = std::fs::read(world.path("nightly.tar.gz")).unwrap();
    world.write("state/data/depsilo.db", "");
    world.write("state/data/depsilo.db.good", "");
    mentions(world.exits(1, "backup --out nightly.tar.gz"), "not fit to back up");
    world.restart(&[]);
    mentions(world.exits(1, "backup --out nightly.tar.gz"), "were lost");
    assert!(std::fs::read(world.path("nightly.tar.gz")).unwrap() == good);
}
