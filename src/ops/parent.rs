//! A branch office: every repository of the parent, another Depsilo, is one here too, with the parent as its upstream.

use super::{App, peer, upstreams};
use crate::config::UpstreamConfig;
use crate::ecosystems;
use crate::problem::Result;
use crate::store::Layout;

pub(super) const PARENT: peer::Role = peer::Role {
    section: "parent",
    title: "Parent",
    route: "node/repositories",
    settings: |config| &config.parent,
    accept: |_, copy| peer::read::<Vec<Layout>>(copy).map(drop),
    refit: |_, _| Ok(()),
    then: upstreams::apply,
};

pub fn offers(app: &App) -> Vec<Layout> {
    let repositories = app.engine.repositories();
    let offers = repositories.all().iter().map(|repository| Layout {
        name: repository.name.clone(),
        mounts: repository.mounts.clone(),
        simple_path: repository.place.simple_path.clone(),
    });
    offers.collect()
}

/// The parent, once for each of its repositories. Until it has told of them, for the main one of each ecosystem.
pub(super) fn upstreams(app: &App) -> Result<Vec<UpstreamConfig>> {
    let Some(parent) = app.config.get().parent.upstream(PARENT.section)? else { return Ok(Vec::new()) };
    let main = |about: &ecosystems::About| Layout {
        name: about.name.into(),
        mounts: vec![about.prefix.into()],
        simple_path: None,
    };
    let told = peer::last_copy(app, &PARENT)?.and_then(|copy| peer::read::<Vec<Layout>>(copy.as_bytes()).ok());
    let offers = told.unwrap_or_else(|| ecosystems::ALL.iter().map(|ecosystem| main(ecosystem.about())).collect());
    let upstream = |Layout { name, mounts, simple_path }| {
        let mut url = parent.url.clone();
        url.set_path(&format!("{}/{}", parent.url.path().trim_end_matches('/'), mounts.first()?));
        Some(UpstreamConfig { repository: name, url, mounts, simple_path, is_parent: true, ..parent.clone() })
    };
    Ok(offers.into_iter().filter(|offer| offer.check().is_ok()).filter_map(upstream).collect())
}
