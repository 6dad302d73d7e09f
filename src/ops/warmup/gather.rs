//! One task: asks the adapter what an install needs, picks the files that are meant, fetches them and checks them.

use super::go_sum;
use super::plan::{Goal, Options, Task};
use crate::digest::Checksum;
use crate::ecosystems::{Resource, Sources};
use crate::http::encode_path;
use crate::lockfile::Artifact;
use crate::ops::App;
use crate::problem::{IfFound, Problem, Result};
use crate::proxy::{Repository, Visit};
use crate::sorting::Arrange;
use crate::store::{Blob, Class};
use crate::sync::{Lock, in_parallel};
use std::fs::File;
use std::sync::Arc;

const FILES_AT_ONCE: usize = 4;

type Part = (Artifact, Vec<String>);

#[derive(Default)]
pub struct Gathered {
    /// Of everything that was read on the way, known 404s included.
    pub entries: Vec<i64>,
    /// Indexes apart.
    pub files: u64,
    pub bytes: u64,
    pub note: Option<String>,
}

struct Gatherer<'a> {
    app: &'a App,
    repository: &'a Repository,
    visit: Visit,
    options: &'a Options,
    is_cancelled: &'a (dyn Fn() -> bool + Sync),
    gathered: Lock<Gathered>,
}

/// Takes the first repository that knows the package, since a lockfile's URLs are not believed.
pub fn gather(app: &App, task: &Task, options: &Options, is_cancelled: &(dyn Fn() -> bool + Sync)) -> Result<Gathered> {
    let mut first_failure = None;
    for repository in &candidates(app, task)? {
        let visit = Visit::new(&app.engine, repository, String::new()).leaving_a_trail();
        let gatherer = Gatherer { app, repository, visit, options, is_cancelled, gathered: Lock::default() };
        let result = match &task.goal {
            Goal::Release { name, version, parts } => gatherer.release(name, version.as_deref(), parts),
            Goal::Path(path) => gatherer.wanted(path),
        };
        match result {
            Ok(()) => {
                let mut gathered = std::mem::take(&mut *gatherer.gathered.lock());
                gathered.entries = gatherer.visit.trail();
                gathered.entries.arrange();
                gathered.entries.dedup();
                return Ok(gathered);
            }
            Err(problem) if matches!(problem.status, 400 | 404) => first_failure = first_failure.or(Some(problem)),
            Err(problem) => return Err(problem),
        }
    }
    Err(first_failure.expect("there is at least one candidate"))
}

fn candidates(app: &App, task: &Task) -> Result<Vec<Arc<Repository>>> {
    let repositories = app.engine.repositories();
    let named = repositories.named(&task.repository)?;
    let Goal::Release { parts, .. } = &task.goal else { return Ok(vec![named.clone()]) };
    let (adapter, prefix) = (named.ecosystem, named.ecosystem.about().prefix);
    let own = repositories.all().iter().filter(|other| other.ecosystem.about().name == task.ecosystem());
    let mounted = |mount: String| own.clone().rfind(|other| other.mounts.contains(&mount)).cloned();
    let found: Vec<_> = match parts.first() {
        _ if !named.place.name.is_empty() => Vec::new(),
        Some((Artifact::Image { registry: Some(registry), .. }, _)) => {
            let unknown = || Problem::not_found(format_args!("{registry} is not one of this server's registries"));
            vec![mounted(format!("{prefix}/{registry}")).ok_or_else(unknown)?]
        }
        Some((Artifact::Image { .. }, _)) => Vec::from_iter(mounted(prefix.into())),
        Some((Artifact::Conda { channel, .. }, _)) => Vec::from_iter(mounted(format!("{prefix}/{channel}"))),
        _ => own.filter(|other| !other.upstreams.is_empty() && !adapter.is_companion(&other.place)).cloned().collect(),
    };
    Ok(if found.is_empty() { vec![named.clone()] } else { found })
}

impl Gatherer<'_> {
    fn release(&self, name: &str, version: Option<&str>, parts: &[Part]) -> Result<()> {
        let paths = self.paths(name, version, parts)?;
        let resources = paths.iter().filter(|path| self.options.wheels.allows(path));
        let resources = resources.filter_map(|path| self.visit.resource_at(path).transpose());
        let resources = resources.collect::<Result<Vec<_>>>()?;
        let settled = resources.iter().map(|resource| resource.version.clone()).rfind(|version| !version.is_empty());

        let (mut chosen, mut used) = (Vec::new(), vec![false; parts.len()]);
        for resource in resources {
            let part =
                parts.iter().position(|(artifact, _)| is_part_of(&resource, artifact, version.unwrap_or_default()));
            match part {
                _ if parts.is_empty() || resource.class == Class::Index => chosen.push((resource, &[][..])),
                Some(part) if self.is_passed_over(&resource, &parts[part])? => {}
                Some(part) => {
                    let is_hashed = is_hashed(&resource, &parts[part].0, version.unwrap_or_default());
                    used[part] |= is_hashed;
                    chosen.push((resource, if is_hashed { &parts[part].1 } else { &[] }));
                }
                None => {}
            }
        }
        for (part, _) in parts.iter().zip(used).filter(|(_, is_used)| !is_used) {
            self.explain_unused(part, &paths)?;
        }
        self.fetch_all(&self.visit, chosen)?;
        self.companions(name, settled.as_deref().or(version).unwrap_or_default())
    }

    fn paths(&self, name: &str, version: Option<&str>, parts: &[Part]) -> Result<Vec<String>> {
        let of = |version| self.repository.ecosystem.paths_for(name, version, &self.visit);
        match parts.first() {
            Some((Artifact::Conda { channel, subdir, file }, _)) => {
                let is_own = self
                    .repository
                    .mounts
                    .iter()
                    .any(|mount| mount.split_once('/').is_some_and(|(_, own)| own == channel));
                let channel = if is_own { String::new() } else { format!("{channel}/") };
                Ok(vec![encode_path(&format!("{channel}{subdir}/{file}"))])
            }
            // A client that has the digest never asks for the tag, which may have moved.
            Some((Artifact::Image { digest: Some(digest), .. }, _)) => of(Some(digest)),
            _ => of(version),
        }
    }

    /// A requirement's hashes choose among the files of a release, as they do for pip.
    fn is_passed_over(&self, resource: &Resource, (artifact, hashes): &Part) -> Result<bool> {
        if resource.class == Class::Index
            || *artifact != Artifact::Release
            || self.repository.ecosystem.about().name != "pypi"
        {
            return Ok(false);
        }
        let file = Resource { key: resource.key.trim_end_matches(".metadata").into(), ..resource.clone() };
        let Some(listed) = self.visit.listing(&file)?.and_then(|release| release.checksum) else { return Ok(false) };
        let comparable: Vec<_> = hashes.iter().filter(|hash| hash.starts_with(listed.algorithm.name())).collect();
        Ok(!comparable.is_empty() && !comparable.contains(&&listed.to_string()))
    }

    /// Fails, unless the file was left out on purpose.
    fn explain_unused(&self, part: &Part, paths: &[String]) -> Result<()> {
        let is_narrowed = |path: &String| !self.options.wheels.allows(path);
        let is_meant = |path: &String| {
            let file = self.visit.resource_at(path).ok().flatten();
            file.is_some_and(|file| matches!(self.is_passed_over(&file, part), Ok(false)))
        };
        match &part.0 {
            Artifact::File(file) if is_narrowed(file) => Ok(()),
            Artifact::Release if paths.iter().any(|path| is_narrowed(path) && is_meant(path)) => {
                self.gathered.lock().note = Some("it has no file for the chosen platforms".into());
                Ok(())
            }
            Artifact::File(what) | Artifact::GemPlatform(what) | Artifact::Reference(what) => {
                Err(Problem::not_found(format_args!("the upstream lists no file for {what}")))
            }
            _ => Err(Problem::not_found("none of the files that the upstream lists is the one in the lockfile")),
        }
    }

    fn companions(&self, name: &str, version: &str) -> Result<()> {
        for (visit, paths) in self.visit.companion_paths(name, version)? {
            let resources = paths.iter().filter_map(|path| visit.resource_at(path).transpose());
            self.fetch_all(&visit, resources.map(|resource| Ok((resource?, &[][..]))).collect::<Result<_>>()?)?;
        }
        Ok(())
    }

    /// Fetches what was missed, and what its client would have asked for next, to save another trip.
    fn wanted(&self, path: &str) -> Result<()> {
        let found = self.visit.resource_at(path).and_then(|resource| {
            resource.map(|resource| self.fetch(&self.visit, &resource, &[]).map(|()| resource)).transpose()
        });
        let Some(resource) = found.if_found()?.flatten() else {
            self.gathered.lock().note = Some("the upstream does not have it either".into());
            return Ok(());
        };
        let is_about_a_release = resource.class == Class::Index || !resource.version.is_empty();
        // One file of a model says nothing of its others, which can come to terabytes.
        let is_model = self.repository.ecosystem.about().name == "huggingface";
        if resource.package.is_empty() || !is_about_a_release || is_model {
            return Ok(());
        }
        let version = Some(resource.version.as_str()).filter(|version| !version.is_empty());
        let alone = std::mem::take(&mut *self.gathered.lock());
        match self.release(&resource.package, version, &[]) {
            // Not every ecosystem can tell what a release consists of.
            Err(problem) if matches!(problem.status, 400 | 404) => *self.gathered.lock() = alone,
            result => result?,
        }
        Ok(())
    }

    fn fetch_all(&self, visit: &Visit, files: Vec<(Resource, &[String])>) -> Result<()> {
        let result = Lock::new(Ok(()));
        in_parallel(FILES_AT_ONCE, files, |(resource, hashes)| {
            if let Err(problem) = self.fetch(visit, &resource, hashes) {
                *result.lock() = Err(problem);
            }
        });
        result.lock().clone()
    }

    fn fetch(&self, visit: &Visit, resource: &Resource, hashes: &[String]) -> Result<()> {
        if (self.is_cancelled)() {
            return Err(Problem::new(409, "CANCELLED", "cancelled"));
        }
        let entry = visit.fetch(resource)?.entry;
        let Some(blob) = entry.blob else { return Ok(()) };
        if !self.matches(blob, entry.checksum, hashes, resource)? {
            let message = format!("{} does not have the hash that the lockfile gives", resource.key);
            return Err(Problem::new(409, "CHECKSUM_MISMATCH", message));
        }
        let is_file = u64::from(resource.class != Class::Index);
        let mut gathered = self.gathered.lock();
        (gathered.files, gathered.bytes) = (gathered.files + is_file, gathered.bytes + is_file * blob.size);
        Ok(())
    }

    /// `checked` is what the bytes were checked against when they came.
    fn matches(&self, blob: Blob, checked: Option<Checksum>, hashes: &[String], resource: &Resource) -> Result<bool> {
        let content = || self.app.store.blobs.read(blob)?.ok_or_else(|| Problem::internal("it has just been evicted"));
        let mut known: Vec<_> = checked.into_iter().chain([blob.digest.into()]).collect();
        for hash in hashes {
            let is_match = match Checksum::parse(hash) {
                None if resource.key.ends_with(".mod") => *hash == go_sum::of_go_mod(blob.digest),
                None => *hash == go_sum::of_zip(File::open(self.app.store.blobs.path(blob.digest))?)?,
                Some(hash) => {
                    if !known.iter().any(|sum| sum.algorithm == hash.algorithm) {
                        known.push(Checksum::of_reader(hash.algorithm, content()?.reader())?);
                    }
                    known.contains(&hash)
                }
            };
            if is_match {
                return Ok(true);
            }
        }
        Ok(hashes.is_empty())
    }
}

/// Whether a file of a release is the one that a lockfile names, or goes with it.
fn is_part_of(resource: &Resource, artifact: &Artifact, version: &str) -> bool {
    let name = resource.key.rsplit('/').next().unwrap_or_default();
    let gem = name.strip_suffix(".gem").or(name.strip_suffix(".gemspec.rz"));
    match artifact {
        Artifact::Release => gem.is_none_or(|gem| gem.ends_with(&format!("-{version}"))) && !name.ends_with(".mod"),
        Artifact::File(file) => name.trim_end_matches(".metadata") == file,
        Artifact::GemPlatform(platform) => gem.is_some_and(|gem| gem.ends_with(&format!("-{version}-{platform}"))),
        Artifact::GoMod => !name.ends_with(".zip"),
        Artifact::Reference(reference) => resource.key.contains(&format!("/{reference}.")),
        Artifact::Conda { .. } | Artifact::Image { .. } => true,
    }
}

/// Whether a file that `is_part_of` an artifact is the one that its hashes are of.
fn is_hashed(resource: &Resource, artifact: &Artifact, version: &str) -> bool {
    match artifact {
        Artifact::Image { digest, .. } => resource.version == digest.as_deref().unwrap_or(version),
        _ => ![".metadata", ".gemspec.rz", ".info"].iter().any(|ending| resource.key.ends_with(ending)),
    }
}
