//! conda's paths and documents, as tables.

use super::super::testing::{BASE, Shelf};
use super::*;
use serde_json::{Value, json};

const INDEX: &str = "main/noarch/repodata.json";

fn repodata() -> Value {
    json!({
        "packages": {
            "tea-pot-1.0-0.tar.bz2": { "md5": "0".repeat(32), "timestamp": 1_500_000_000, "depends": ["lid"] },
            "tea-pot-2.0-0.tar.bz2": { "size": "odd" },
        },
        "packages.conda": {
            "tea-pot-2.0-0.conda": { "sha256": "1".repeat(64), "timestamp": 1, "indexed_timestamp": 1_700_000_000_123_i64 },
        },
        "v3": { "conda": { "tea-pot-2.0-1": {}, "lid-1.0-0": {} } },
        "info": { "subdir": "noarch" },
        "removed": ["x"],
    })
}

fn shelf_of(content: impl AsRef<[u8]>) -> Shelf {
    Shelf::new(&Conda).holding(INDEX, "", content)
}

fn compressed(content: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(content.as_ref(), 3).unwrap()
}

#[test]
fn paths_name_resources() {
    let shard = format!("c/noarch/shards/{}.msgpack.zst", "a".repeat(64));
    for (path, meaning) in [
        ("c/noarch/repodata.json.zst", Some("Index c/noarch/repodata.json")),
        ("c/noarch/current_repodata.json", Some("Index c/noarch/current_repodata.json")),
        ("c/channeldata.json", Some("Index c/channeldata.json")),
        ("c/win-64/Tea-pot-1!2.0+x-py_0.conda", Some("Immutable c/win-64/Tea-pot-1!2.0+x-py_0.conda tea-pot 1!2.0+x")),
        (&shard, Some(&format!("Immutable {shard}"))),
        ("c/noarch/teapot.conda", None),
    ] {
        assert_eq!(shelf_of("").meaning(path).as_deref(), meaning, "{path}");
    }
    for form in ["repodata.json.bz2", "repodata.jlap", SHARD_INDEX] {
        assert!(shelf_of("").resource(&format!("c/noarch/{form}"), "").unwrap().is_unfilterable, "{form}");
    }
}

#[test]
fn every_section_is_filtered_in_both_forms_from_either_source() {
    let mut filtered = repodata();
    filtered["packages"].as_object_mut().unwrap().remove("tea-pot-2.0-0.tar.bz2");
    (filtered["packages.conda"], filtered["v3"]) = (json!({}), json!({ "conda": { "lid-1.0-0": {} } }));
    for source in [repodata().to_string().into_bytes(), compressed(repodata().to_string())] {
        for (shelf, expected) in [(shelf_of(&source), repodata()), (shelf_of(&source).hiding("2.0"), filtered.clone())]
        {
            assert_eq!(shelf.render_json(INDEX, ""), expected);
            let plain = zstd::decode_all(&shelf.render(&format!("{INDEX}.zst"), "").unwrap()[..]).unwrap();
            assert_eq!(serde_json::from_slice::<Value>(&plain).unwrap(), expected);
        }
        shelf_of(&source).hiding("2.0").fuzz(INDEX, "");
    }
}

#[test]
fn records_give_checksums_and_times() {
    let releases = shelf_of(repodata().to_string()).releases(INDEX).unwrap();
    let facts: Vec<_> =
        releases.iter().map(|file| (file.checksum.as_ref().map(|sum| sum.algorithm), file.published)).collect();
    let (md5, sha256) = (Some(Algorithm::Md5), Some(Algorithm::Sha256));
    assert_eq!(facts[..3], [(md5, Some(1_500_000_000)), (None, None), (sha256, Some(1_700_000_000))]);
    assert_eq!(releases[3].key, "main/noarch/tea-pot-2.0-1.conda");
}

#[test]
fn a_base_url_is_followed_here_and_never_by_clients() {
    let mut repodata = repodata();
    repodata["info"]["base_url"] = "https://files.example/pool".into();
    let shelf = shelf_of(compressed(repodata.to_string()));
    assert_eq!(shelf.render_json(INDEX, "")["info"]["base_url"], format!("{BASE}/main/noarch/"));
    let located = Conda.locate(shelf.resource("main/noarch/lid-1.0-0.conda", "").unwrap(), &shelf).unwrap();
    assert_eq!(located.from[0].to_string(), "https://files.example/pool/lid-1.0-0.conda");
}

#[test]
fn shards_pass_unless_they_lead_away() {
    let path = format!("main/noarch/{SHARD_INDEX}");
    for (url, passes) in
        [("", true), ("./shards/", true), ("https://files.example/", false), ("/s/", false), ("../s/", false)]
    {
        let index = compressed(
            [b"\x81\xa4info\x81\xafshards_base_url", &[0xa0 + url.len() as u8][..], url.as_bytes()].concat(),
        );
        let served = shelf_of("").holding(&path, "", &index).render(&path, "").if_found().unwrap();
        assert_eq!(served, passes.then_some(index), "{url}");
    }
}

#[test]
fn warmup_reads_a_platform_and_noarch() {
    let shelf = shelf_of(repodata().to_string()).holding("main/osx-arm64/repodata.json", "", "{}").hiding("2.0");
    let paths = Conda.paths_for("main/osx-arm64::Tea-Pot", None, &shelf).unwrap();
    assert_eq!(paths, ["main/osx-arm64/repodata.json", INDEX, "main/noarch/tea-pot-1.0-0.tar.bz2"]);
}
