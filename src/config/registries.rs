//! The two sections whose entries are repositories rather than mirrors: `[docker]` and `[[files]]`.

use super::UpstreamConfig;
use super::upstreams::Entry;
use serde::Deserialize;
use toml::Spanned;

/// The names that mean Docker Hub, which is the repository `docker` itself.
const HUB_NAMES: [&str; 6] = ["docker.io", "index.docker.io", "registry-1.docker.io", "dockerhub", "docker-hub", "hub"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Docker {
    /// The name or host of the registry for images that name none; else the first.
    pub default_registry: Option<Spanned<String>>,
    #[serde(default)]
    pub registries: Vec<Spanned<Entry>>,
    #[serde(default)]
    pub upstreams: Vec<Spanned<Entry>>,
}

/// Settles the repository and paths of each registry. A repository's name comes from the entry's name and never from
/// its address, so that bundles fit a box that reaches the same registry another way. `None` if no entry is `default`.
pub(super) fn place_registries(mut registries: Vec<UpstreamConfig>, default: &str) -> Option<Vec<UpstreamConfig>> {
    let name_of = |registry: &UpstreamConfig| registry.repository["docker/".len()..].to_ascii_lowercase();
    let is_hub = |name: &str| HUB_NAMES.contains(&name);
    let is_default = |registry: &&UpstreamConfig| {
        let (name, default) = (name_of(registry), default.trim().to_ascii_lowercase());
        let names = [name.as_str(), registry.url.authority()];
        default.is_empty() || names.contains(&default.as_str()) || (is_hub(&default) && names.into_iter().any(is_hub))
    };
    let Some(default) = registries.iter().find(is_default).map(name_of) else {
        return (default.is_empty() || is_hub(default)).then_some(registries);
    };
    let has_hub = registries.iter().any(|registry| is_hub(&name_of(registry)));
    for registry in &mut registries {
        let name = name_of(registry);
        // A default with a plain name, such as `mirror`, stands in for Docker Hub.
        let is_main = is_hub(&name) || (name == default && !has_hub && !name.contains(['.', ':']));
        registry.repository = if is_main { "docker".into() } else { format!("docker/{name}") };
        registry.mounts = vec![format!("v2/{name}"), format!("v2/{}", registry.url.authority())];
        if name == default {
            registry.mounts.insert(if is_main { 0 } else { 2 }, "v2".into());
        }
    }
    Some(registries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_is_named_by_its_entry_and_reached_by_name_or_host() {
        for (names, default, placed) in [
            (["mirror", "ghcr.io"], "", "docker v2 v2/mirror v2/0.example; docker/ghcr.io v2/ghcr.io v2/1.example"),
            (["Hub", "own"], "1.example", "docker v2/hub v2/0.example; docker/own v2/own v2/1.example v2"),
            (["own", "hub"], "docker.io", "docker/own v2/own v2/0.example; docker v2 v2/hub v2/1.example"),
            (["a", "b"], "c", ""),
        ] {
            let entry = |(n, name)| UpstreamConfig::new(&format!("docker/{name}"), "", &format!("http://{n}.example"));
            let entries = names.iter().enumerate().flat_map(entry).collect();
            let found = place_registries(entries, default).unwrap_or_default();
            let found: Vec<_> =
                found.iter().map(|one| format!("{} {}", one.repository, one.mounts.join(" "))).collect();
            assert_eq!(found.join("; "), placed);
        }
    }
}
