//! Packages for an upstream to publish.

use super::{Answer, Upstream};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use sha2::Digest;
use std::io::Write;

/// The publish time of releases that a test does not date.
pub const LONG_AGO: &str = "2020-01-01T00:00:00Z";

pub fn sha256(bytes: &[u8]) -> String {
    sha2::Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

/// Bytes that differ from seed to seed and from place to place.
pub fn noise(seed: u8, length: usize) -> Vec<u8> {
    let block: Vec<u8> = (0..1021u32).map(|position| (position * 31 + position / 7) as u8 ^ seed).collect();
    let mut bytes = block.repeat(length / block.len() + 1);
    bytes.truncate(length);
    bytes
}

/// The content that `publish_npm` gives a version.
pub fn tarball(name: &str, version: &str) -> Vec<u8> {
    format!("the tarball of {name} {version}").into_bytes()
}

/// An Alpine index that lists kettle 1.0-r0 with this size.
pub fn apk_index(size: usize) -> Vec<u8> {
    let text = format!("P:kettle\nV:1.0-r0\nS:{size}\n\n");
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_ustar());
    header.set_size(text.len() as u64);
    archive.append_data(&mut header, "APKINDEX", text.as_bytes()).unwrap();
    gzip(&archive.into_inner().unwrap())
}

impl Upstream {
    /// An npm package with these versions, the last as `latest`.
    pub fn publish_npm(&self, name: &str, versions: &[&str]) {
        let releases: Vec<_> = versions.iter().map(|version| (*version, LONG_AGO, tarball(name, version))).collect();
        self.publish_npm_releases(name, &releases);
    }

    /// Each release is a version, its publish time and its tarball.
    pub fn publish_npm_releases(&self, name: &str, releases: &[(&str, &str, Vec<u8>)]) {
        let mut packument = json!({ "name": name, "versions": {} });
        for (version, time, content) in releases {
            let path = format!("/npm/{name}/-/{name}-{version}.tgz");
            let integrity =
                format!("sha512-{}", BASE64_STANDARD.encode(ring::digest::digest(&ring::digest::SHA512, content)));
            let dist = json!({ "tarball": format!("{}{path}", self.url), "integrity": integrity });
            packument["versions"][version] = json!({ "name": name, "version": version, "dist": dist });
            packument["time"][version] = json!(time);
            packument["dist-tags"]["latest"] = json!(version);
            self.serve(&path, Answer::file(content.clone()));
        }
        self.serve(
            &format!("/npm/{}", name.replace('/', "%2f")),
            Answer::ok("application/json", packument.to_string()),
        );
    }

    /// A PyPI project with one wheel. Returns the wheel's path on the server, and the upstream's path for it.
    pub fn publish_wheel(&self, project: &str, content: &[u8]) -> (String, String) {
        let path = format!("/files/{project}-1.0-py3-none-any.whl");
        self.serve(&path, Answer::file(content));
        (self.list_wheel(project, &path, json!({ "sha256": sha256(content) })), path)
    }

    /// Only the page, with the given link and hashes. Returns the wheel's path on the server.
    pub fn list_wheel(&self, project: &str, link: &str, hashes: Value) -> String {
        let name = format!("{project}-1.0-py3-none-any.whl");
        let page = json!({ "files": [{ "filename": name, "url": link, "hashes": hashes, "upload-time": LONG_AGO }] });
        self.serve(
            &format!("/pypi/simple/{project}/"),
            Answer::ok("application/vnd.pypi.simple.v1+json", page.to_string()),
        );
        format!("/pypi/files/{project}/{name}")
    }
}
