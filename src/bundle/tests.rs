//! Whatever is done to a bundle, the reader gives back exactly what was written or refuses it.

use super::*;
use crate::fuzz::{self, Rng};
use crate::http::Headers;
use crate::problem::Result;
use crate::store::{Blob, Class, Entry, Layout};
use std::io::{Read, Seek};

const NOW: i64 = 1_700_000_000;

fn key() -> SigningKey {
    SigningKey::from_seed(&[7; 32]).unwrap()
}

fn manifest_of(contents: &[Vec<u8>]) -> Manifest {
    let layout = Layout { name: "npm".into(), mounts: vec!["npm".into()], simple_path: None };
    let mut manifest = ManifestWriter::new(tempfile::tempfile().unwrap(), NOW, None, vec![layout]).unwrap();
    for (number, content) in contents.iter().enumerate() {
        let entry = Entry {
            id: 0,
            repository: "npm".into(),
            key: format!("kettle/-/kettle-{number}.tgz"),
            class: Class::Immutable,
            package: "kettle".into(),
            version: number.to_string(),
            blob: Some(Blob { digest: Digest::of(content), size: content.len() as u64 }),
            checksum: Some(Digest::of(content).into()),
            headers: Headers::default().with("ETag", "\"a\""),
            source: String::new(),
            upstream: "main".into(),
            fetched_at: NOW,
            checked_at: NOW,
        };
        manifest.add(Record::Entry { entry: entry.into(), fact: None, is_carried: true }).unwrap();
    }
    manifest.finish().unwrap()
}

fn pack(contents: &[Vec<u8>]) -> Vec<u8> {
    let mut bundle = Vec::new();
    let open = |blob: Blob| Ok(contents.iter().find(|content| Digest::of(content) == blob.digest).unwrap().as_slice());
    write(&mut bundle, &key(), &manifest_of(contents), open).unwrap();
    bundle
}

fn unpack(input: &mut dyn Read) -> Result<Vec<Vec<u8>>> {
    read(input, |reader| {
        assert!(reader.seal.key == key().public());
        let mut contents = Vec::new();
        reader.manifest(&std::env::temp_dir())?.each(|record| {
            let (mut file, mut content) = (tempfile::tempfile()?, Vec::new());
            reader.blob(record.carried().unwrap(), &mut file)?;
            file.rewind().and_then(|()| file.read_to_end(&mut content))?;
            contents.push(content);
            Ok(())
        })?;
        Ok(contents)
    })
}

fn samples() -> Vec<Vec<u8>> {
    vec![b"first".into(), Vec::new(), vec![9; 512]]
}

#[test]
fn any_contents_survive_any_part_size() {
    let (mut random, directory) = (Rng::new(), tempfile::tempdir().unwrap());
    let path = directory.path().join("a.tar");
    for _ in 0..fuzz::rounds(6) {
        let mut content = || vec![random.next_u64() as u8; *random.pick(&[0, 1, 511, 512, 513, 70_000, 2_200_000])];
        let contents = [content(), content(), content()];
        let bundle = pack(&contents);
        let mut parts = PartsWriter::new(&path, Some((bundle.len() / (1 + random.below(5))) as u64));
        std::io::Write::write_all(&mut parts, &bundle).unwrap();
        let names = parts.finish().unwrap();
        assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), names.len());
        assert!(unpack(&mut PartsReader::open(&path).unwrap()).unwrap() == contents);
    }
}

#[test]
fn a_bundle_that_is_cut_anywhere_is_refused() {
    let bundle = pack(&samples());
    for length in (0..bundle.len()).filter(|length| length % 37 == 0 || matches!(length % 512, 0 | 511)) {
        assert_eq!(unpack(&mut &bundle[..length]).unwrap_err().code, "BAD_BUNDLE", "cut at {length}");
    }
}

#[test]
fn a_changed_bundle_is_refused_or_reads_the_same() {
    let (bundle, mut random) = (pack(&samples()), Rng::new());
    let check = |mut bytes: &[u8]| match unpack(&mut bytes) {
        Ok(contents) => assert_eq!(contents, samples()),
        Err(problem) => assert_eq!(problem.code, "BAD_BUNDLE", "{problem}"),
    };
    fuzz::mutations(&[&bundle], 400, check);
    for _ in 0..fuzz::rounds(400) {
        let mut flipped = bundle.clone();
        flipped[random.below(bundle.len())] ^= 1 << random.below(8);
        check(&flipped);
    }
}

#[test]
fn any_manifest_is_read_without_a_panic() {
    let mut text = Vec::new();
    manifest_of(&samples()).body.reader().read_to_end(&mut text).unwrap();
    fuzz::mutations(&[text], 1000, |mut bytes| {
        let Ok(manifest) = manifest_in(&mut bytes, &std::env::temp_dir()) else { return };
        let _ = manifest.each(|record| {
            if let Record::Entry { entry, .. } = record {
                assert!(entry.checked_at <= manifest.head.created_at && !entry.key.contains("/../"));
            }
            Ok(())
        });
    });
}
