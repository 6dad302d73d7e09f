//! conda channels. A path goes to the upstream as it is, so one upstream serves all its channels.
//!
//! - `repodata.json` and `repodata.json.zst` are two forms of one entry, fetched compressed where the upstream can.
//!   Both are always there, because clients remember for days whether a channel has the compressed one.
//! - Shards are named by their hash, so they cannot be filtered. Without the shard index, clients read `repodata.json`.
//! - A file that has been taken out of the index is still there for lockfiles.

mod repodata;
#[cfg(test)]
mod tests;

use super::signed::split_folder;
use super::*;
use crate::digest::Algorithm;
use std::io::{self, Read};

pub struct Conda;

const SHARD_INDEX: &str = "repodata_shards.msgpack.zst";
const MAX_SHARD_INDEX: u64 = 16 << 20;
const USUAL_CHANNEL: &str = "conda-forge";
const USUAL_SUBDIR: &str = "linux-64";

impl Adapter for Conda {
    fn about(&self) -> &'static About {
        &About {
            name: "conda",
            title: "conda",
            prefix: "conda",
            purpose: "Channels for conda, mamba and pixi",
            order: Order::Conda,
            purl: "conda",
            ..About::USUAL
        }
    }

    fn normalize(&self, name: &str) -> String {
        name.rsplit("::").next().unwrap_or(name).to_ascii_lowercase()
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        let key = Some(ask.path.joined()).filter(|key| !key.is_empty() && !ask.path.ends_in_slash)?;
        let (folder, file) = split_folder(&key);
        let shard = file.strip_suffix(".msgpack.zst").and_then(|hex| Checksum::from_hex(Algorithm::Sha256, hex));
        let resource = match (release(folder, file), file.split_once('.')) {
            (Some(Release { package, version, .. }), _) => Resource::immutable(&key)
                .in_both_spellings()
                .of(package, version)
                .perhaps_listed_in(repodata_in(folder, "repodata")),
            // What cannot be named cannot be judged.
            _ if stem(file).is_some() => return None,
            _ if shard.is_some() => Resource { checksum: shard, ..Resource::immutable(&key) },
            _ if file == SHARD_INDEX => Resource::index(&key).unfilterable().rendered("shards"),
            (_, Some((list, kind))) if list.contains("repodata") => match kind {
                "json" => repodata_in(folder, list).rendered("json"),
                "json.zst" => Resource { is_text: false, ..repodata_in(folder, list) }.rendered("zst"),
                _ => Resource::index(&key).unfilterable(),
            },
            _ => Resource { is_text: file.ends_with(".json"), ..Resource::index(&key) },
        };
        Some(resource.into())
    }

    fn locate(&self, mut file: Resource, sources: &dyn Sources) -> Result<Resource> {
        if let Some(index) = file.listed_in.as_ref().map(|index| sources.read(index).if_found()).transpose()?.flatten()
            && let Some(folder) = repodata::base_url(&index)?
        {
            let link =
                index.target(&format!("{}/{}", folder.trim_end_matches('/'), encode_path(split_folder(&file.key).1)));
            file.from.splice(..0, link.filter(|link| !file.from.contains(link)));
        }
        Ok(file)
    }

    fn glance(&self, _: &Resource, document: &Document) -> Result<()> {
        repodata::base_url(document).map(drop)
    }

    fn scan(&self, resource: &Resource, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
        if resource.is_vast { repodata::scan(split_folder(&resource.key).0, document, found) } else { Ok(()) }
    }

    fn render(&self, index: &Resource, document: &Document, view: &dyn View, out: &mut dyn Write) -> Result<Headers> {
        let folder = split_folder(&index.key).0;
        match index.form.as_deref() {
            Some("json") => repodata::render(folder, document, view, out)?,
            Some("zst") => repodata::render_compressed(folder, document, view, out)?,
            _ if shards_lead_away(document)? => return Err(Problem::not_found("this channel's shards lie elsewhere")),
            _ => drop(io::copy(&mut document.reader(), out)?),
        }
        Ok(Headers::default().with("Content-Type", if index.is_text { "application/json" } else { "application/zstd" }))
    }

    fn refusal(&self, problem: Problem) -> Reply {
        plain_refusal(problem)
    }

    /// `package` is `[channel[/subdir]::]name`, as in conda's own specifications.
    fn paths_for(&self, package: &str, version: Option<&str>, view: &dyn View) -> Result<Vec<String>> {
        let usual = if view.place().name.is_empty() { USUAL_CHANNEL } else { "" };
        let source = package.rsplit_once("::").map_or(usual, |(source, _)| source);
        let (channel, subdir) = match split_folder(source) {
            (channel, subdir) if is_subdir(subdir) => (channel.into(), subdir),
            _ => (if source.is_empty() { String::new() } else { format!("{source}/") }, USUAL_SUBDIR),
        };
        let mut indexes =
            [subdir, "noarch"].map(|subdir| repodata_in(&format!("{channel}{subdir}/"), "repodata")).to_vec();
        indexes.dedup();
        paths_in(self, &indexes, package, version, view)
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        let url = endpoint.url;
        let config = match endpoint.name {
            // `defaults` does not follow the alias, and would go past this server.
            "" => format!(
                "channel_alias: {url}\nchannels:\n  - {USUAL_CHANNEL}\ndefault_channels:\n  - {url}/pkgs/main\n  - {url}/pkgs/r\n"
            ),
            _ => format!("channels:\n  - {url}\n"),
        };
        Setup { config: Some(config), config_path: Some("~/.condarc"), ..Setup::default() }
    }
}

fn is_subdir(name: &str) -> bool {
    name == "noarch" || ["linux-", "osx-", "win-", "emscripten-", "wasi-"].iter().any(|system| name.starts_with(system))
}

fn repodata_in(folder: &str, list: &str) -> Resource {
    let mut index = Resource::index(format!("{folder}{list}.json")).text("*/*");
    index.from.insert(0, Target::Path(encode_path(&format!("{}.zst", index.key))));
    Resource { is_vast: true, ..index }
}

fn stem(file: &str) -> Option<&str> {
    file.strip_suffix(".conda").or(file.strip_suffix(".tar.bz2"))
}

/// A file is named `{name}-{version}-{build}`, and only the name may hold hyphens.
fn release(folder: &str, file: &str) -> Option<Release> {
    let (name, version) = stem(file).filter(|_| is_segment(file))?.rsplit_once('-')?.0.rsplit_once('-')?;
    Some(Release::new([folder, file].concat(), name.to_ascii_lowercase(), version))
}

/// Whether `base_url` or `shards_base_url` is anything but a folder below the index.
fn shards_lead_away(index: &Document) -> Result<bool> {
    const KEY: &[u8] = b"base_url";
    let mut packed = Vec::new();
    repodata::decoded(index)?.take(MAX_SHARD_INDEX).read_to_end(&mut packed)?;
    let leads_away = |value: &[u8]| match value {
        // MessagePack's nil, and its strings of up to 31 bytes. A longer one is no plain folder.
        [0xc0, ..] => false,
        [mark @ 0xa0..=0xbf, rest @ ..] => rest
            .get(..usize::from(mark & 0x1f))
            .is_none_or(|url| url.starts_with(b"/") || url.contains(&b':') || url.windows(2).any(|pair| pair == b"..")),
        _ => true,
    };
    let mut keys = packed.windows(KEY.len()).enumerate().filter(|(_, window)| *window == KEY);
    Ok(packed.len() as u64 == MAX_SHARD_INDEX || keys.any(|(start, _)| leads_away(&packed[start + KEY.len()..])))
}
