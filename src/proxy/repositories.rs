//! The table of repositories: which paths lead to which ecosystem and upstreams.

use crate::config::{UpstreamConfig, UpstreamSource};
use crate::ecosystems::{self, Ecosystem, Place};
use crate::http::CleanPath;
use crate::problem::{Problem, Result};
use crate::sorting::Arrange;
use crate::store::Layout;
use crate::upstream::Upstream;
use std::sync::Arc;

/// An ecosystem and a stable name. Its upstreams are interchangeable mirrors.
pub struct Repository {
    /// `ecosystem`, or `ecosystem/name`.
    pub name: String,
    pub ecosystem: Ecosystem,
    pub place: Place,
    /// The paths that it is served at, with no slash at either end. The first is the one to show.
    pub mounts: Vec<String>,
    /// By priority.
    pub upstreams: Vec<Arc<Upstream>>,
}

impl Repository {
    fn new(ecosystem: Ecosystem, name: &str, upstreams: Vec<Arc<Upstream>>) -> Self {
        let configs = || upstreams.iter().map(|upstream| &upstream.config);
        let place = Place {
            name: name.split_once('/').map_or("", |(_, own)| own).into(),
            upstream_host: configs().next().map_or("", |config| config.url.authority()).into(),
            upstream_path: configs().next().map_or("", |config| config.url.path()).into(),
            simple_path: configs().find_map(|config| config.simple_path.clone()),
        };
        let usual = || vec![format!("{}/{}", ecosystem.about().prefix, place.name).trim_end_matches('/').into()];
        let mut mounts =
            configs().map(|config| config.mounts.clone()).find(|mounts| !mounts.is_empty()).unwrap_or_else(usual);
        let aliases = ecosystem.about().aliases.iter().filter(|_| place.name.is_empty());
        for alias in aliases.map(|alias| format!("{}/{alias}", ecosystem.about().prefix)) {
            mounts.extend(Some(alias).filter(|alias| !mounts.contains(alias)));
        }
        Self { name: name.into(), ecosystem, place, mounts, upstreams }
    }

    /// Takes the paths that it had where its entries came from, unless this box's own settings say otherwise.
    fn laid_out(mut self, imported: &[Layout], configs: &[UpstreamConfig]) -> Self {
        let chosen = || {
            configs
                .iter()
                .filter(|config| !matches!(config.source, UpstreamSource::BuiltIn | UpstreamSource::Adopted(_)))
        };
        let layout = imported.iter().find(|layout| layout.name == self.name);
        let Some(layout) = layout.filter(|_| chosen().all(|config| config.repository != self.name)) else {
            return self;
        };
        let prefix = self.ecosystem.about().prefix;
        let is_free = |mount: &&String| {
            let is_main =
                |config: &UpstreamConfig| config.repository == self.ecosystem.about().name && config.mounts.is_empty();
            !chosen().any(|config| config.mounts.contains(mount) || (*mount == prefix && is_main(config)))
        };
        let mut mounts: Vec<_> = layout.mounts.iter().filter(is_free).cloned().collect();
        self.mounts.retain(|mount| !mounts.contains(mount));
        mounts.append(&mut self.mounts);
        self.mounts = mounts;
        self.place.simple_path = self.place.simple_path.or(layout.simple_path.clone());
        self
    }

    /// The upstreams in the order to ask them: those that have just failed come last.
    pub(super) fn mirrors(&self) -> Result<Vec<&Arc<Upstream>>> {
        let mut mirrors: Vec<_> = self.upstreams.iter().collect();
        mirrors.arrange_by_key(|upstream| upstream.health().failed_lately());
        if mirrors.is_empty() {
            return Err(Problem::unavailable(format_args!("{} has no upstream; {}", self.name, self.remedy())));
        }
        Ok(mirrors)
    }

    pub fn upstream_names(&self) -> impl Iterator<Item = &str> {
        self.upstreams.iter().map(|upstream| upstream.name())
    }

    /// What to do about having no upstream.
    pub fn remedy(&self) -> String {
        format!("start the server with --upstream {}=URL", self.name)
    }
}

#[derive(Default)]
pub struct Repositories(Vec<Arc<Repository>>);

impl Repositories {
    /// Every ecosystem has its main repository, with or without an upstream.
    pub(super) fn new(mut configs: Vec<UpstreamConfig>, imported: &[Layout], previous: &Self) -> Self {
        configs.arrange_by_key(|config| config.priority);
        let mut repositories = Vec::new();
        for ecosystem in ecosystems::ALL {
            let about = ecosystem.about();
            let mut names = vec![about.name];
            let further =
                configs.iter().map(|config| &config.repository).chain(imported.iter().map(|layout| &layout.name));
            for name in further.filter(|name| name.split('/').next() == Some(about.name)) {
                names.extend(Some(name.as_str()).filter(|name| !names.contains(name)));
            }
            for name in names {
                let upstream = |config: &UpstreamConfig| {
                    let token_prefix = if config.is_parent { "Bearer " } else { about.token_prefix };
                    let kept = previous.upstreams().find(|upstream| upstream.config == *config).cloned();
                    kept.unwrap_or_else(|| Upstream::new(config.clone(), token_prefix).above(about.entry_points).into())
                };
                let upstreams = configs.iter().filter(|config| config.repository == name).map(upstream).collect();
                repositories.push(Repository::new(*ecosystem, name, upstreams).laid_out(imported, &configs).into());
            }
        }
        Self(repositories)
    }

    pub fn all(&self) -> &[Arc<Repository>] {
        &self.0
    }

    pub fn upstreams(&self) -> impl Iterator<Item = &Arc<Upstream>> {
        self.0.iter().flat_map(|repository| &repository.upstreams)
    }

    /// Whether nothing below an ecosystem's own prefix has an upstream.
    pub fn lacks_upstream(&self, ecosystem: &str) -> bool {
        let is_below_prefix = |repository: &Repository| {
            repository.mounts[0].split('/').next() == Some(repository.ecosystem.about().prefix)
        };
        let mut own = self
            .0
            .iter()
            .filter(|repository| repository.ecosystem.about().name == ecosystem && is_below_prefix(repository));
        own.all(|repository| repository.upstreams.is_empty())
    }

    pub fn named(&self, name: &str) -> Result<&Arc<Repository>> {
        let found = self.0.iter().find(|repository| repository.name == name);
        found.ok_or_else(|| Problem::not_found(format_args!("there is no repository {name:?}")))
    }

    /// The repository that serves a path, the mount that it is served under, and the rest of the path.
    pub(super) fn find(&self, path: &CleanPath, query: &str) -> Option<(&Arc<Repository>, &str, CleanPath)> {
        let by_path = self.find_by_path(path)?;
        let ecosystem = by_path.0.ecosystem;
        let Some(name) = ecosystem.repository_in_query(query) else { return Some(by_path) };
        // A name that is not configured finds nothing: another repository's package of that name is not the same.
        let (chosen, mount, _) =
            self.find_by_path(&CleanPath::parse(&format!("{}/{name}", ecosystem.about().prefix)).ok()?)?;
        let rest = if Arc::ptr_eq(chosen, by_path.0) { by_path.2 } else { path.skip(1) };
        mount.contains('/').then_some((chosen, mount, rest))
    }

    fn find_by_path(&self, path: &CleanPath) -> Option<(&Arc<Repository>, &str, CleanPath)> {
        if let Some(repository) = self.0.iter().find(|repository| repository.ecosystem.claims_bare_path(path)) {
            return Some((repository, &repository.mounts[0], path.clone()));
        }
        let segments = path.segments();
        let depth = |mount: &str| mount.split('/').count();
        let mounts = self
            .0
            .iter()
            .flat_map(|repository| repository.mounts.iter().map(move |mount| (repository, mount.as_str())));
        let matching = mounts.filter(|(_, mount)| mount.split('/').eq(segments.iter().copied().take(depth(mount))));
        matching
            .max_by_key(|(_, mount)| depth(mount))
            .map(|(repository, mount)| (repository, mount, path.skip(depth(mount))))
    }
}
