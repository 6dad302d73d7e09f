//! `composer.lock`, development packages included.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::fault::from_json;
use super::{Artifact, Fault, Lockfile, Reason, hash, web_path};

#[derive(Deserialize)]
struct Document {
    packages: Vec<Package>,
    #[serde(rename = "packages-dev")]
    development: Option<Vec<Package>>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    source: Option<IgnoredAny>,
    dist: Option<Dist>,
}

#[derive(Deserialize)]
struct Dist {
    url: String,
    reference: Option<String>,
    shasum: Option<String>,
}

pub fn read(text: &str, lockfile: &mut Lockfile) -> Result<(), Fault> {
    let Document { packages, development } = from_json(text)?;
    for Package { name, version, source, dist } in packages.into_iter().chain(development.unwrap_or_default()) {
        match dist {
            Some(dist) if web_path(&dist.url).is_some() => {
                let artifact =
                    dist.reference.filter(|text| !text.is_empty()).map_or(Artifact::Release, Artifact::Reference);
                let hash = match dist.shasum.as_deref() {
                    None | Some("") => None,
                    Some(digits) => hash::from_hex("sha1", digits)?,
                };
                lockfile.add("composer", &name, &version, artifact, Vec::from_iter(hash))?;
            }
            Some(_) => lockfile.skip(&name, Reason::Path),
            None if source.is_some() => lockfile.skip(&name, Reason::Git),
            // A metapackage has nothing to download.
            None => {}
        }
    }
    Ok(())
}
