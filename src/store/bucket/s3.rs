//! The few S3 calls that sharing needs. Each is a signed URL, sent like any other upstream request.

use crate::config::{Secret, Storage, UpstreamConfig};
use crate::http::{Body, Headers};
use crate::problem::{Problem, Result};
use crate::sync::Budget;
use crate::text::is_made_of;
use crate::upstream::{Call, Response, Target, Upstream};
use rusty_s3::{Method, UrlStyle};
use std::io::Read;
use std::time::Duration;

/// A client may be waiting behind a read, and the upstream can answer instead.
const READ_PATIENCE: Duration = Duration::from_secs(2);
const SIGNATURE_SECONDS: u64 = 15 * 60;
/// S3's least size for a part, and its greatest number of them.
const PART: u64 = 5 << 20;
const MAX_PARTS: u64 = 10_000;
const MAX_XML: u64 = 64 * 1024;
static UPLOAD_MEMORY: Budget = Budget::new(6 << 20);

pub(super) struct S3 {
    bucket: rusty_s3::Bucket,
    /// Empty, or ends in a slash.
    prefix: String,
    keys: (Secret, Secret),
    reads: Upstream,
    writes: Upstream,
}

impl S3 {
    pub fn new(settings: &Storage) -> Result<Self> {
        let name = settings.bucket.trim().trim_matches('/').to_owned();
        if name.is_empty() || !is_made_of(&name, "-._") {
            return Err(Problem::bad_request("`storage.bucket` must be the name of a bucket"));
        }
        let unusable = |fault: String| Problem::bad_request(format_args!("`storage.endpoint`: {fault}"));
        let endpoint = UpstreamConfig::new("bucket", "", &settings.endpoint()).map_err(unusable)?;
        let style = if settings.virtual_host { UrlStyle::VirtualHost } else { UrlStyle::Path };
        let bucket = rusty_s3::Bucket::new(endpoint.url.clone(), style, name.clone(), settings.region().to_owned())
            .map_err(|fault| unusable(fault.to_string()))?;
        let config = UpstreamConfig { name, url: bucket.base_url().clone(), username: None, ..endpoint };
        let segments = settings.prefix.split('/').filter(|segment| !segment.is_empty());
        Ok(Self {
            bucket,
            prefix: segments.flat_map(|segment| [segment, "/"]).collect(),
            keys: settings.keys()?,
            reads: Upstream::new(config.clone(), "").with_patience(READ_PATIENCE),
            writes: Upstream::new(config, ""),
        })
    }

    /// Holds no secret.
    pub fn address(&self) -> String {
        format!("{}{}", self.bucket.base_url(), self.prefix)
    }

    pub fn get(&self, object: &str) -> Result<Option<Response>> {
        self.call(Method::Get, object, &[], &[])
    }

    pub fn size_of(&self, object: &str) -> Result<Option<u64>> {
        Ok(self.call(Method::Head, object, &[], &[])?.and_then(|response| response.length()))
    }

    pub fn delete(&self, object: &str) -> Result<()> {
        self.call(Method::Delete, object, &[], &[]).map(drop)
    }

    /// Holds one part in memory at a time.
    pub fn put(&self, object: &str, body: &Body) -> Result<()> {
        let size = body.length().unwrap_or(0);
        let part_size = PART.max(size.div_ceil(MAX_PARTS)).min(size);
        let _memory = UPLOAD_MEMORY.take(part_size);
        let (mut reader, mut part) = (body.reader(), Vec::with_capacity(part_size as usize));
        let mut put_part = |query: &[(&str, &str)]| {
            part.clear();
            reader.by_ref().take(part_size).read_to_end(&mut part)?;
            self.write(Method::Put, object, query, &part)
        };
        if size == part_size {
            return put_part(&[]).map(drop);
        }

        let begun = xml(self.write(Method::Post, object, &[("uploads", "")], &[])?);
        let id = ("uploadId", element(&begun, "UploadId").ok_or_else(|| failure("it began no upload"))?);
        let mut put_parts = || {
            let mut list = String::new();
            for number in (1..=size.div_ceil(part_size)).map(|number| number.to_string()) {
                let response = put_part(&[("partNumber", &number), id])?;
                let tag = response.headers.get("ETag").unwrap_or_default();
                list += &format!("<Part><PartNumber>{number}</PartNumber><ETag>{tag}</ETag></Part>");
            }
            let list = format!("<CompleteMultipartUpload>{list}</CompleteMultipartUpload>");
            // This call can fail after it has answered 200.
            let verdict = xml(self.write(Method::Post, object, &[id], list.as_bytes())?);
            let is_done = verdict.contains("<CompleteMultipartUploadResult");
            is_done.then_some(()).ok_or_else(|| failure(element(&verdict, "Code").unwrap_or("it completed no upload")))
        };
        put_parts().inspect_err(|_| drop(self.call(Method::Delete, object, &[id], &[])))
    }

    fn write(&self, method: Method, object: &str, query: &[(&str, &str)], body: &[u8]) -> Result<Response> {
        self.call(method, object, query, body)?.ok_or_else(|| failure("it answered 404"))
    }

    /// `None` when there is no such object.
    fn call(&self, method: Method, object: &str, query: &[(&str, &str)], body: &[u8]) -> Result<Option<Response>> {
        let url = rusty_s3::signing::sign(
            &jiff::Timestamp::now(),
            method,
            self.bucket.object_url(&format!("{}{object}", self.prefix)),
            self.keys.0.expose(),
            self.keys.1.expose(),
            None,
            self.bucket.region(),
            SIGNATURE_SECONDS,
            query.iter().copied(),
            std::iter::empty(),
        );
        let upstream = if matches!(method, Method::Put | Method::Post) { &self.writes } else { &self.reads };
        let (target, headers) = (Target::Url(url.into()), Headers::default());
        let response = upstream.call(Call { method: method.to_str(), body, ..Call::get(&target, &headers) })?;
        let status = response.status;
        if (200..300).contains(&status) {
            return Ok(Some(response));
        }
        // The rest of an error repeats the access key.
        match element(&xml(response), "Code") {
            None | Some("NoSuchKey") if status == 404 => Ok(None),
            code => Err(failure(format!("it answered {status} {:.64}", code.unwrap_or_default()).trim_end())),
        }
    }
}

fn failure(cause: &str) -> Problem {
    Problem::unavailable(cause)
}

fn xml(response: Response) -> String {
    let mut text = String::new();
    let _ = response.body.take(MAX_XML).read_to_string(&mut text);
    text
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}
