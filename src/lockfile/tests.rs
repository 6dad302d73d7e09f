//! Small lockfiles of every format and version, read as written, as other systems save them, and mutated.

use super::{Artifact, Locked, parse};
use crate::fuzz;

/// A file's name, its text, and what it locks. Words such as `SHA256` stand for a hash of that kind.
const SAMPLES: &[(&str, &str, &str)] = &[
    (
        "package-lock.json",
        r#"{"lockfileVersion": 1, "dependencies": {"g": {"version": "github:o/g#1"},
            "alias": {"version": "npm:@s/a@1.0.0", "integrity": "SRI",
                      "dependencies": {"b": {"version": "2.0.0"}, "c": {"version": "1.0.0", "bundled": true}}}}}"#,
        "@s/a 1.0.0 SHA1; b 2.0.0; g Git",
    ),
    (
        "package-lock.json",
        r#"{"lockfileVersion": 3, "packages": {"": {}, "w": {"version": "1.0.0"}, "node_modules/w": {"link": true},
            "node_modules/x": {"name": "a", "version": "1.0.0", "resolved": "URL/a/-/a-1.0.0.tgz", "integrity": "SRI"},
            "w/node_modules/a": {"version": "1.0.0"}, "node_modules/u": {"version": "1.0.0", "resolved": "URL/u.tgz"}}}"#,
        "a 1.0.0 SHA1; u Url; w Path",
    ),
    (
        "pnpm-lock.yaml",
        "lockfileVersion: 5.4\npackages:\n  /@s/a/1.0.0_b@2.0.0:\n    resolution: {integrity: SRI}\n",
        "@s/a 1.0.0 SHA1",
    ),
    (
        "pnpm-lock.yaml",
        "lockfileVersion: '6.0'\npackages:\n  /a@1.0.0(b@2.0.0):\n    resolution: {integrity: SRI}\n",
        "a 1.0.0 SHA1",
    ),
    (
        "pnpm-lock.yaml",
        "lockfileVersion: '9.0'\nimporters:\n  .:\n    dependencies:\n      w: {version: 'link:w'}\npackages:\n  \
         '@s/a@1.0.0':\n    resolution: {integrity: SRI}\n  g@git+URL/g:\n    resolution: {type: git}\n",
        "@s/a 1.0.0 SHA1; g Git; w Path",
    ),
    (
        "yarn.lock",
        "# yarn lockfile v1\n\n\"x@npm:a@^1\", a@1:\n  version \"1.0.0\"\n  resolved \"URL/a/-/a-1.0.0.tgz#HEX40\"\n  \
         dependencies:\n    version \"^9\"\n\n\"w@file:./w\":\n  version \"1.0.0\"\n",
        "a 1.0.0 SHA1; w Path",
    ),
    (
        "yarn.lock",
        "__metadata:\n  version: 8\n\"x@npm:a@^1\":\n  resolution: \"a@npm:1.0.0\"\n  checksum: 10c0/HEX64\n\
         \"app@workspace:.\":\n  resolution: \"app@workspace:.\"\n",
        "a 1.0.0",
    ),
    (
        "uv.lock",
        "version = 1\n[[package]]\nname = 'a'\nversion = '1+cpu'\nsource = { registry = 'URL' }\n\
         wheels = [{ url = 'URL/a-1%2Bcpu.whl', hash = 'SHA256' }]\n[[package]]\nname = 'g'\nsource = { git = 'URL' }\n",
        r#"a 1+cpu File("a-1+cpu.whl") SHA256; g Git"#,
    ),
    (
        "poetry.lock",
        "[[package]]\nname = 'a'\nversion = '1'\nfiles = [{file = 'a-1.zip', hash = 'SHA256'}]\n[metadata]\ncontent-hash = ''\n",
        r#"a 1 File("a-1.zip") SHA256"#,
    ),
    (
        "poetry.lock",
        "[[package]]\nname = 'a-b'\nversion = '1'\n[metadata]\ncontent-hash = ''\n[metadata.files]\n\
         A_b = [{file = 'a_b-1.tar.gz', hash = 'SHA256'}, {file = 'a_b-1.1.tar.gz'}]\n",
        r#"a-b 1 File("a_b-1.tar.gz") SHA256"#,
    ),
    (
        "pylock.dev.toml",
        "lock-version = '1.0'\n[[packages]]\nname = 'a'\n\
         sdist = { url = 'URL/a-1.tar.gz', hashes = { sha1 = 'HEX40', sha256 = 'HEX64' } }\n",
        r#"a 1 File("a-1.tar.gz") SHA256"#,
    ),
    (
        "requirements.txt",
        "-i URL\n-r base.txt\na[x,y]==1.0 ; os_name == 'nt' \\\n  --hash=SHA256\n  # via b\nb == 2 # why\nc>=1\nd==1.*\n\
         -e git+https://me:secret@upstream.example/e.git?key=secret\nf @ URL/f.whl\n./w\n",
        "a 1.0 SHA256; b 2; ./w Path; base.txt Include; c>=1 Unpinned; d==1.* Unpinned; f Url; \
         git+https://upstream.example/.../e.git Git",
    ),
    (
        "Cargo.lock",
        "[[package]]\nname = 'a'\nversion = '1.0.0'\nsource = \"registry+URL\"\n[[package]]\nname = 'b'\n\
         version = '2.0.0'\nsource = 'sparse+URL'\nchecksum = 'HEX64'\n[[package]]\nname = 'w'\nversion = '0.1.0'\n\
         [metadata]\n'checksum a 1.0.0 (registry+URL)' = 'HEX64'\n",
        "a 1.0.0 SHA256; b 2.0.0 SHA256; w Path",
    ),
    (
        "go.sum",
        "m.example/A v1.0.0 H1\nm.example/A v1.0.0/go.mod H1\n",
        "m.example/A v1.0.0 H1; m.example/A v1.0.0 GoMod H1",
    ),
    (
        "Gemfile.lock",
        "GIT\n  specs:\n    g (1)\n\nGEM\n  specs:\n    a (1.0-x86_64-linux)\n      b (>= 2)\n    b (2)\n\n\
         DEPENDENCIES\n  a\n\nCHECKSUMS\n  b (2) sha256=HEX64\n",
        r#"a 1.0 GemPlatform("x86_64-linux"); b 2 SHA256; g Git"#,
    ),
    (
        "composer.lock",
        r#"{"packages": [{"name": "v/a", "version": "dev-x/y", "dist": {"url": "URL/a", "reference": "c0", "shasum": ""}}],
            "packages-dev": [{"name": "v/w", "version": "1", "dist": {"url": "../w"}}]}"#,
        r#"v/a dev-x/y Reference("c0"); v/w Path"#,
    ),
    (
        "packages.lock.json",
        r#"{"dependencies": {"net8.0": {"A": {"type": "Direct", "resolved": "1.0", "contentHash": ""}, "w": {"type": "Project"}}}}"#,
        "A 1.0; w Path",
    ),
    (
        "requirements.txt",
        "# platform: noarch\n@EXPLICIT\nURL/t/secret/pkgs/main/noarch/a-b-1.0-0.conda#HEX64\n",
        r#"a-b 1.0 Conda { channel: "pkgs/main", subdir: "noarch", file: "a-b-1.0-0.conda" } SHA256"#,
    ),
    (
        "images.txt",
        "alpine # base\nupstream.example:5000/o/a:1@SHA256\n",
        "library/alpine latest Image { registry: None, digest: None }; \
         o/a 1 Image { registry: Some(\"upstream.example:5000\"), digest: Some(\"SHA256\") } SHA256",
    ),
];

fn expand(text: &str) -> String {
    text.replace("URL", "https://upstream.example")
        .replace("SHA256", "sha256:HEX64")
        .replace("SHA1", "sha1:HEX40")
        .replace("HEX64", &"f".repeat(64))
        .replace("HEX40", &"0".repeat(40))
        .replace("SRI", &format!("sha1-{}=", "A".repeat(27)))
        .replace("H1", &format!("h1:{}=", "A".repeat(43)))
}

#[track_caller]
fn summary(name: &str, bytes: &[u8]) -> String {
    let lockfile = parse(name, bytes).unwrap();
    let packages = lockfile.packages.into_iter().map(|Locked { name, version, artifact, hashes, .. }| {
        let artifact = (artifact != Artifact::Release).then(|| format!("{artifact:?}"));
        [name, version].into_iter().chain(artifact).chain(hashes).collect::<Vec<_>>().join(" ")
    });
    let skipped = lockfile.skipped.iter().map(|skipped| format!("{} {:?}", skipped.what, skipped.why));
    packages.chain(skipped).collect::<Vec<_>>().join("; ")
}

#[test]
fn every_format_reads_the_same_however_it_is_named_or_saved() {
    for (name, text, expected) in SAMPLES {
        let (text, expected) = (expand(text), expand(expected));
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let little: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes(), windows.as_bytes(), &little, &big] {
            assert_eq!(summary(name, bytes), expected);
            assert_eq!(summary("renamed", bytes), expected);
        }
    }
}

#[test]
fn a_refusal_names_the_line_and_the_cause() {
    for (name, text, expected) in [
        ("package-lock.json", "{\n\"packages\": {", "line 2: EOF while parsing"),
        ("pnpm-lock.yaml", &"- ".repeat(40), "line 1: nested more than 32"),
        ("pnpm-lock.yaml", "a: &x 1\nb: *x", "line 2: package managers write no YAML aliases"),
        ("yarn.lock", "\n<<<<<<< HEAD", "line 2: the file has an unresolved merge conflict"),
        ("uv.lock", "version = 2", "line 1: only version 1 is known"),
        ("Cargo.lock", "[[package]]\nname = '../a'\nversion = '1'\nsource = 'sparse+'", "line 2: \"../a\" is not"),
        ("requirements.txt", "a==1\nb==2 --hash=sha256:12", "line 2: \"12\" is not a valid sha256 hash"),
        ("requirements.txt", "a=1=py_0", "line 1: \"a=1=py_0\" has one `=`"),
        ("go.sum", "\nm v1", "line 2: expected a module"),
        ("requirements.txt", "\r\n", "the file is empty"),
        ("notes", "hello there", "not a known lockfile"),
    ] {
        let error = parse(name, text.as_bytes()).unwrap_err();
        assert!(error.starts_with(name) && error.contains(expected), "{error}");
    }
}

#[test]
fn a_mutated_lockfile_is_refused_or_yields_safe_paths() {
    for (name, text, _) in SAMPLES {
        fuzz::mutations(&[expand(text)], 300, |bytes| match parse(name, bytes) {
            Err(error) => assert!(!error.contains(char::is_control), "{error}"),
            Ok(lockfile) => {
                for path in lockfile.packages.iter().map(|locked| format!("/{}/{}/", locked.name, locked.version)) {
                    assert!(["/../", "//", "?", "#", "%", "\\", " "].iter().all(|bad| !path.contains(bad)), "{path}");
                }
            }
        });
    }
}
