//! Damaged and deleted databases, at start and while the server runs.

use crate::harness::*;
use serde_json::{Value, json};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const KETTLE: &str = "/npm/kettle/-/kettle-1.0.0.tgz";
const TEAPOT: &str = "/npm/teapot/-/teapot-1.0.0.tgz";
const PAGE: usize = 4096;

type Damage = fn(&Path);

const DAMAGES: [Damage; 4] = [
    |file| std::fs::remove_file(file).unwrap(),
    |file| std::fs::write(file, "").unwrap(),
    |file| std::fs::write(file, noise(7, 3 * PAGE)).unwrap(),
    // The header stays sound.
    |file| {
        let file = std::fs::File::options().write(true).open(file).unwrap();
        file.write_all_at(&noise(7, file.metadata().unwrap().len() as usize - PAGE), PAGE as u64).unwrap();
    },
];

fn data(world: &World, name: &str) -> PathBuf {
    world.state().join("data").join(name)
}

fn stocked() -> World {
    let world = World::start();
    for (name, path) in [("kettle", KETTLE), ("teapot", TEAPOT)] {
        world.upstream.publish_npm(name, &["1.0.0"]);
        world.get(path).is(200, "miss");
    }
    world
}

/// Each kind of damage, to a server that has been killed and to one that runs.
fn each_damage<T>(name: &str, prepare: impl Fn(&World) -> T + Sync, check: impl Fn(&mut World, T) + Sync) {
    let one = |damage: Damage, is_running: bool| {
        let mut world = stocked();
        // A restart moves what the write-ahead log holds into the main file.
        world.restart(&[]);
        let prepared = prepare(&world);
        if !is_running {
            world.crash();
            let _ = std::fs::remove_file(data(&world, &format!("{name}-wal")));
        }
        damage(&data(&world, name));
        if !is_running {
            world.restart(&[]);
        }
        eventually("the damage to be found", || {
            world.get(&format!("/npm/absent-{}", world.upstream.asked("").len()));
            world.log().contains(&format!("{name} was found damaged")).then_some(())
        });
        check(&mut world, prepared);
    };
    std::thread::scope(|scope| {
        for damage in DAMAGES {
            scope.spawn(move || [false, true].map(|is_running| one(damage, is_running)));
        }
    });
}

fn doctor_says(world: &World, text: &str) {
    eventually(text, || world.admin("GET", "admin/doctor", Value::Null).text().contains(text).then_some(()));
}

#[test]
fn what_was_acknowledged_comes_back_from_the_last_good_copy() {
    let prepare = |world: &World| {
        let [kept, revoked] =
            ["kept", "revoked"].map(|name| world.admin("POST", "admin/tokens", json!({ "name": name })).json());
        world.admin("DELETE", &format!("admin/tokens/{}", revoked["id"]), Value::Null).has_status(200);
        crate::following::deny(world, "teapot").has_status(201);
        [(kept, 200), (revoked, 401)]
    };
    each_damage("depsilo.db", prepare, |world, tokens| {
        doctor_says(world, "restored from its last good copy");
        let later = world.token("readonly");
        world.get(TEAPOT).has_status(403);
        world.restart(&[]);
        world.get(TEAPOT).has_status(403);
        for (token, status) in tokens.iter().map(|(token, status)| (token["token"].as_str().unwrap(), *status)) {
            world.api(token, "GET", "admin/tokens", Value::Null).has_status(status);
        }
        world.api(&later, "GET", "admin/tokens", Value::Null).has_status(200);
        world.get(KETTLE).is(200, "hit");
    });
}

#[test]
fn with_no_good_copy_packages_are_refused_until_someone_decides() {
    for damage in DAMAGES {
        let mut world = stocked();
        world.stop();
        damage(&data(&world, "depsilo.db"));
        damage(&data(&world, "depsilo.db.good"));
        for _ in 0..2 {
            world.restart(&[]);
            world.get(KETTLE).has_status(503).says("DECISIONS_LOST");
            world.get("/ready").has_status(503);
        }
        doctor_says(&world, "depsilo.db.lost to serve packages");

        std::fs::remove_file(data(&world, "depsilo.db.lost")).unwrap();
        world.restart(&[]);
        world.get(KETTLE).is(200, "hit");
    }
}

#[test]
fn restoring_a_backup_ends_the_refusal() {
    let mut world = stocked();
    crate::following::deny(&world, "teapot").has_status(201);
    assert_eq!(world.run(&["backup", "--out", "saved.tar.gz"]).0, 0);
    world.stop();
    ["depsilo.db", "depsilo.db.good"].iter().for_each(|name| std::fs::remove_file(data(&world, name)).unwrap());
    world.restart(&[]);
    world.get(KETTLE).has_status(503);
    world.stop();
    assert_eq!(world.run(&["restore", "saved.tar.gz"]).0, 0);
    world.restart(&[]);
    world.get(KETTLE).is(200, "hit");
    world.get(TEAPOT).has_status(403);
}

#[test]
fn a_damaged_malware_list_is_set_aside() {
    let mut world = stocked();
    world.stop();
    std::fs::write(data(&world, "advisories.db"), noise(1, 3 * PAGE)).unwrap();
    world.restart(&[]);
    world.get(KETTLE);
    doctor_says(&world, "the malware list is empty until it is synced");
    world.get(KETTLE).is(200, "hit");
}

#[test]
fn a_new_catalogue_keeps_the_pins_and_clears_the_other_blobs() {
    let pin = |world: &World| {
        world.admin("POST", "admin/cache/pin", json!({ "ecosystem": "npm", "package": "kettle" })).has_status(200);
    };
    each_damage("catalogue.db", pin, |world, ()| {
        doctor_says(world, "started afresh, with what was pinned");
        eventually("stray blobs to go", || (!world.blob_of(&tarball("teapot", "1.0.0")).exists()).then_some(()));
        world.get(TEAPOT).is(200, "miss").has_body(tarball("teapot", "1.0.0"));
        world.upstream.fail_with(Answer::status(503));
        world.get(KETTLE).is(200, "hit").has_body(tarball("kettle", "1.0.0"));
        world.get("/npm/kettle").lists(&["1.0.0"]);
        assert!(world.admin_get("admin/cache?search=kettle").to_string().contains(r#""pinned":true"#));
    });
}

#[test]
fn a_new_activity_log_takes_requests_again() {
    each_damage("activity.db", World::admin_token, |world, _| {
        doctor_says(world, "started afresh");
        eventually("a request to be logged", || {
            world.get(KETTLE).is(200, "hit");
            world.admin("GET", "admin/logs", Value::Null).text().contains("kettle").then_some(())
        });
    });
}

#[test]
fn the_damaged_file_is_kept_and_a_sound_start_reports_nothing() {
    let mut world = stocked();
    world.crash();
    world.restart(&[]);
    assert!(!data(&world, "damage.log").exists());
    world.stop();
    let _ = std::fs::remove_file(data(&world, "depsilo.db-wal"));
    std::fs::write(data(&world, "depsilo.db"), noise(1, PAGE)).unwrap();
    world.restart(&[]);
    assert_eq!(std::fs::read(data(&world, "depsilo.db.damaged-1")).unwrap(), noise(1, PAGE));
}

#[test]
fn a_clock_jump_loses_no_token_or_rule() {
    const TEN_YEARS: i64 = 3650 * 24 * 60 * MINUTE;
    let mut world = stocked();
    let token = world.token("readonly");
    let rule =
        json!({ "ecosystem": "npm", "package_name": "banned", "version": "*", "action": "deny", "reason": "no" });
    world.admin("POST", "admin/rules", rule).has_status(201);
    world.upstream.publish_npm("teapot", &["1.0.0"]);
    for jump in [TEN_YEARS, -2 * TEN_YEARS, TEN_YEARS] {
        world.advance_clock(jump);
        for _start in ["before", "after a restart"] {
            world.get("/npm/teapot/-/teapot-1.0.0.tgz").has_body(tarball("teapot", "1.0.0"));
            world.get("/npm/teapot").lists(&["1.0.0"]);
            world.get("/npm/banned").has_status(403);
            world.restart(&[]);
        }
    }
    world.api(&token, "GET", "auth/me", json!(null)).has_status(200);
}
