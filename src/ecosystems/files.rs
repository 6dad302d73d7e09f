//! A plain mirror of whatever lies below a URL, for toolchains and browsers.
//!
//! Nothing says which files may change, so all are revalidated. The mirror's name stands for the package, and the
//! first folder that looks like a version for the version.

use super::*;
use crate::http::encode_path;
use crate::upstream::Target;

pub struct Files;

impl Adapter for Files {
    fn about(&self) -> &'static About {
        &About {
            name: "files",
            title: "Files",
            prefix: "files",
            purpose: "Toolchains, browsers and other plain downloads",
            default_upstreams: &[("files/node", "https://nodejs.org/dist")],
            ..About::USUAL
        }
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        // In a key, `?` starts the query.
        let path = Some(ask.path.joined()).filter(|path| !path.is_empty() && !path.contains('?'))?;
        let segments: Vec<_> = path.split('/').collect();
        let (_, folders) = segments.split_last()?;
        let is_version = |text: &&&str| text.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
        let path = path.clone() + if ask.path.ends_in_slash { "/" } else { "" };
        let file = Resource::new(Class::Replaceable, Target::with_query(path.clone(), ask.query).to_string());
        let file = file.at(Target::with_query(encode_path(&path), ask.query).to_string()).in_both_spellings();
        let package = if ask.place.name.is_empty() { "files" } else { &ask.place.name };
        Some(file.of(package, *folders.iter().find(is_version).unwrap_or(&"")).into())
    }

    fn refusal(&self, problem: Problem) -> Reply {
        plain_refusal(problem)
    }

    /// A file is named by its path.
    fn paths_for(&self, path: &str, _: Option<&str>, _: &dyn View) -> Result<Vec<String>> {
        Ok(vec![encode_path(path.trim_start_matches('/'))])
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        let url = endpoint.url;
        let (note, env) = match endpoint.name {
            "" => (format!("Each [[files]] entry of the config is served at {url}/NAME/."), None),
            name => (
                format!("Use {url}/ in place of the upstream's address."),
                (name == "node").then(|| format!("export NVM_NODEJS_ORG_MIRROR={url}\nexport NODEJS_ORG_MIRROR={url}")),
            ),
        };
        Setup { env, note: Some(note), ..Setup::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::Shelf;
    use super::*;

    #[test]
    fn paths_name_resources() {
        let mut shelf = Shelf::new(&Files);
        shelf.place.name = "node".into();
        for (path, meaning) in [
            ("/v22.1.0/node.tar.xz", Some("Replaceable v22.1.0/node.tar.xz node v22.1.0")),
            ("/builds/1140/a%20b.zip?os=x", Some("Replaceable builds/1140/a b.zip?os=x node 1140")),
            ("/latest/", Some("Replaceable latest/ node")),
            ("/", None),
        ] {
            assert_eq!(shelf.meaning(path).as_deref(), meaning, "{path}");
        }
    }
}
