//! A stand-in for the engine, so that adapter tests are tables of paths and documents.

use super::*;
use crate::http::Body;
use std::collections::HashMap;

pub const BASE: &str = "http://mirror.test/repo";

/// A repository that holds the documents it is given, and hides the versions it is told to.
pub struct Shelf {
    adapter: Ecosystem,
    pub place: Place,
    documents: HashMap<String, (Headers, Vec<u8>)>,
    hidden: Vec<String>,
}

impl Shelf {
    pub fn new(adapter: Ecosystem) -> Self {
        Self { adapter, place: Place::default(), documents: HashMap::new(), hidden: Vec::new() }
    }

    pub fn holding(mut self, key: &str, content_type: &str, body: impl AsRef<[u8]>) -> Self {
        self.documents
            .insert(key.into(), (Headers::default().with("Content-Type", content_type), body.as_ref().into()));
        self
    }

    pub fn hiding(mut self, version: &str) -> Self {
        self.hidden.push(version.into());
        self
    }

    pub fn route(&self, target: &str, accept: &str) -> Option<Route> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let path = CleanPath::parse(path).ok()?;
        self.adapter.describe(&Ask { place: &self.place, base: BASE, path: &path, query, accept, needs_token: false })
    }

    pub fn resource(&self, target: &str, accept: &str) -> Option<Resource> {
        match self.route(target, accept)? {
            Route::Cached(resource) => self.adapter.resolve(resource, self).ok(),
            _ => None,
        }
    }

    /// A path's meaning as `Class key package version`, for comparing with a table.
    pub fn meaning(&self, target: &str) -> Option<String> {
        let Resource { class, key, package, version, .. } = self.resource(target, "*/*")?;
        Some(format!("{class:?} {key} {package} {version}").trim_end().into())
    }

    pub fn releases(&self, target: &str) -> Result<Vec<Release>> {
        self.scan(&self.resource(target, "*/*").expect("the path names a resource"))
    }

    pub fn render(&self, target: &str, accept: &str) -> Result<Vec<u8>> {
        let resource = self.resource(target, accept).expect("the path names a resource");
        let mut out = Vec::new();
        self.adapter.render(&resource, &self.read(&resource)?, self, &mut out)?;
        Ok(out)
    }

    pub fn render_json(&self, target: &str, accept: &str) -> serde_json::Value {
        serde_json::from_slice(&self.render(target, accept).unwrap()).unwrap()
    }

    /// Damages the document at `target` in many ways. Whatever still scans must render, and give keys that are paths.
    pub fn fuzz(mut self, target: &str, accept: &str) {
        let key = self.resource(target, accept).expect("the path names a resource").key;
        let seed = self.documents[&key].1.clone();
        crate::fuzz::mutations(&[seed], 500, |bytes| {
            self.documents.get_mut(&key).unwrap().1 = bytes.into();
            let rendered = self.render(target, accept);
            if let Ok(releases) = self.releases(target) {
                assert!(rendered.is_ok(), "{}", rendered.unwrap_err());
                assert!(
                    releases.iter().all(|release| CleanPath::parse(&crate::http::encode_path(&release.key)).is_ok())
                );
            }
        });
    }

    fn scan(&self, resource: &Resource) -> Result<Vec<Release>> {
        let mut releases = Vec::new();
        self.adapter.scan(resource, &self.read(resource)?, &mut |release| releases.push(release))?;
        Ok(releases)
    }
}

impl Sources for Shelf {
    fn place(&self) -> &Place {
        &self.place
    }

    fn read(&self, resource: &Resource) -> Result<Document> {
        let (headers, body) = self.documents.get(&resource.key).cloned().ok_or(Problem::not_found(&resource.key))?;
        let root = url::Url::parse("https://upstream.example/root/").unwrap();
        Ok(Document { body: Body::from(body), headers, url: root.join(&format!("./{}", resource.key)).unwrap(), root })
    }

    fn refresh(&self, resource: &Resource) -> Result<Document> {
        self.read(resource)
    }

    fn prefetch(&self, _: Vec<Resource>) {}

    fn listing(&self, file: &Resource) -> Result<Option<Release>> {
        let releases = file.listed_in.as_ref().and_then(|index| self.scan(index).ok()).unwrap_or_default();
        Ok(releases.into_iter().find(|release| release.key == file.key))
    }
}

impl View for Shelf {
    fn base(&self) -> &str {
        BASE
    }

    fn restricts(&self) -> bool {
        !self.hidden.is_empty()
    }

    fn offers(&self, release: &Release) -> bool {
        !self.hidden.contains(&release.version)
    }
}
