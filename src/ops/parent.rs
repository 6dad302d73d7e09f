//! A branch office: every repository of the parent, another Depsilo, is one here too, with the parent as its upstream.

use super::{App, peer, upstreams};
use crate::config::UpstreamConfig;
use crate::ecosystems;
use crate::problem::Result;
use serde::{Deserialize, Serialize};

pub(super) const PARENT: peer::Role = peer::Role {
    section: "parent",
    title: "Parent",
    route: "node/repositories",
    settings: |config| &config.parent,
    accept: |_, copy| peer::read::<Vec<Offer>>(copy).map(drop),
    then: upstreams::apply,
};

/// A repository, as a parent tells of it.
#[derive(Deserialize, Serialize)]
pub struct Offer {
    name: String,
    mounts: Vec<String>,
    /// It decides which paths a Python index has.
    simple_path: Option<String>,
}

pub fn offers(app: &App) -> Vec<Offer> {
    let repositories = app.engine.repositories();
    let offers = repositories.all().iter().map(|repository| Offer {
        name: repository.name.clone(),
        mounts: repository.mounts.clone(),
        simple_path: repository.place.simple_path.clone(),
    });
    offers.collect()
}

/// The parent, once for each of its repositories. Until it has told of them, for the main one of each ecosystem.
pub(super) fn upstreams(app: &App) -> Result<Vec<UpstreamConfig>> {
    let Some(parent) = app.config.get().parent.upstream(PARENT.section)? else { return Ok(Vec::new()) };
    let main = |about: &ecosystems::About| Offer {
        name: about.name.into(),
        mounts: vec![about.prefix.into()],
        simple_path: None,
    };
    let told = peer::last_copy(app, &PARENT)?.and_then(|copy| peer::read::<Vec<Offer>>(copy.as_bytes()).ok());
    let offers = told.unwrap_or_else(|| ecosystems::ALL.iter().map(|ecosystem| main(ecosystem.about())).collect());
    let upstream = |Offer { name, mounts, simple_path }| {
        // Names and paths end up in shell snippets, so they get the check that those of the config get.
        let is_plain = |path: &String| UpstreamConfig::new(path, "", parent.url.as_str()).is_ok();
        if !mounts.iter().chain([&name]).all(is_plain) {
            return None;
        }
        let mut url = parent.url.clone();
        url.set_path(&format!("{}/{}", parent.url.path().trim_end_matches('/'), mounts.first()?));
        Some(UpstreamConfig { repository: name, url, mounts, simple_path, is_parent: true, ..parent.clone() })
    };
    Ok(offers.into_iter().filter_map(upstream).collect())
}
