//! From names, lockfiles and wanted lists to tasks, one for each release.

use super::{wanted, wheels::Wheels};
use crate::ecosystems;
use crate::lockfile::{self, Artifact, Locked};
use crate::ops::App;
use crate::problem::{Problem, Result};
use crate::text::is_made_of;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

const MAX_NAMES: usize = 100;
const MAX_NAME_BYTES: usize = 256;
const MAX_TASKS: usize = 50_000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// Of `packages`. It may name one repository, as `pypi/internal` does.
    ecosystem: String,
    packages: Vec<String>,
    lockfiles: Vec<Upload>,
    platforms: Vec<String>,
    pythons: Vec<String>,
    pin: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Upload {
    #[serde(default)]
    name: String,
    content: String,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Options {
    pub wheels: Wheels,
    pub pin: bool,
}

#[derive(Default)]
pub struct Plan {
    pub tasks: Vec<Task>,
    pub skipped: Vec<Skipped>,
    pub options: Options,
}

/// What a lockfile names and no registry serves.
#[derive(Clone, Deserialize, Serialize)]
pub struct Skipped {
    file: String,
    package: String,
    reason: String,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Task {
    pub label: String,
    /// A bare ecosystem stands for any of its repositories, except with `Goal::Path`.
    pub repository: String,
    pub goal: Goal,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum Goal {
    /// With no version, the newest that is offered. `parts` are the files that a lockfile names, each with its
    /// hashes; with none, every file is meant.
    Release { name: String, version: Option<String>, parts: Vec<(Artifact, Vec<String>)> },
    /// A client's path below the repository.
    Path(String),
}

impl Task {
    pub fn ecosystem(&self) -> &str {
        self.repository.split('/').next().unwrap_or_default()
    }
}

pub fn plan(app: &App, request: Request) -> Result<Plan> {
    let options = Options { wheels: Wheels::new(&request.platforms, &request.pythons)?, pin: request.pin };
    let mut plan = Plan { options, ..Plan::default() };
    if !request.packages.is_empty() || request.lockfiles.is_empty() {
        plan.tasks = named(app, &request.ecosystem, &request.packages)?;
    }
    for Upload { name, content } in &request.lockfiles {
        if let Some(tasks) = wanted::read(name, content) {
            plan.tasks.extend(tasks?);
            continue;
        }
        let lockfile = lockfile::parse(name, content.as_bytes()).map_err(Problem::bad_request)?;
        let is_same_release = |a: &Locked, b: &Locked| {
            (&a.name, &a.version) == (&b.name, &b.version) && !matches!(a.ecosystem, "conda" | "docker")
        };
        plan.tasks.extend(lockfile.packages.chunk_by(is_same_release).map(locked));
        plan.skipped.extend(lockfile.skipped.into_iter().map(|skipped| Skipped {
            file: name.clone(),
            package: skipped.what,
            reason: skipped.why.to_string(),
        }));
    }
    let mut seen = HashSet::new();
    plan.tasks.retain(|task| seen.insert(task.clone()));
    if plan.tasks.len() > MAX_TASKS {
        return Err(Problem::bad_request(format_args!("one job may have at most {MAX_TASKS} packages")));
    }
    Ok(plan)
}

/// `files` are those of one release.
fn locked(files: &[Locked]) -> Task {
    let Locked { ecosystem, name, version, artifact, .. } = &files[0];
    let label = match artifact {
        Artifact::Conda { subdir, file, .. } => format!("{subdir}/{file}"),
        Artifact::Image { registry: Some(registry), .. } => format!("{registry}/{name} {version}"),
        _ => format!("{name} {version}"),
    };
    let parts = files.iter().map(|file| (file.artifact.clone(), file.hashes.clone())).collect();
    let goal = Goal::Release { name: name.clone(), version: Some(version.clone()), parts };
    Task { label, repository: ecosystem.to_string(), goal }
}

fn named(app: &App, repository: &str, packages: &[String]) -> Result<Vec<Task>> {
    let repository = repository.trim().trim_end_matches('/');
    let (ecosystem, own_name) = repository.split_at(repository.find('/').unwrap_or(repository.len()));
    let ecosystem = ecosystems::named(ecosystem)?.about().name;
    let (repository, repositories) = (format!("{ecosystem}{own_name}"), app.engine.repositories());
    let known = repositories.named(&repository).map_err(Problem::bad_request)?;
    if !repositories.upstreams().any(|upstream| upstream.config.ecosystem() == ecosystem) {
        return Err(Problem::bad_request(format_args!("{ecosystem} has no upstream; {}", known.remedy())));
    }
    let specs =
        packages.iter().map(|spec| spec.trim()).filter(|spec| !spec.is_empty() && !spec.starts_with(['#', '-']));
    if !(1..=MAX_NAMES).contains(&specs.clone().count()) {
        return Err(Problem::bad_request(format_args!("give 1 to {MAX_NAMES} packages, or else lockfiles")));
    }
    let task = |spec: &str| {
        let (name, version) = split(ecosystem, spec);
        let is_plain = |text: &str| is_made_of(text, "._-+~!@/:");
        let is_name = is_plain(name) && name.split('/').all(|segment| !matches!(segment, "" | "." | ".."));
        if spec.len() > MAX_NAME_BYTES || !is_name || !version.is_none_or(is_plain) {
            return Err(Problem::bad_request(format_args!(
                "\"{:.80}\" is not a package",
                spec.escape_debug().to_string()
            )));
        }
        let mut task = if ecosystem == "docker" {
            locked(&lockfile::parse("images.txt", spec.as_bytes()).map_err(Problem::bad_request)?.packages)
        } else {
            let goal = Goal::Release { name: name.into(), version: version.map(Into::into), parts: Vec::new() };
            Task { label: String::new(), repository: String::new(), goal }
        };
        (task.label, task.repository) = (if version.is_some() { spec } else { name }.into(), repository.clone());
        Ok(task)
    };
    specs.map(task).collect()
}

/// A name, and the version if it is an exact one, as the ecosystem's own tools write them. Ranges and extras go.
fn split<'a>(ecosystem: &str, spec: &'a str) -> (&'a str, Option<&'a str>) {
    // A Maven name holds one colon of its own, a conda name may follow `CHANNEL::`, and an npm scope starts with `@`.
    let start = match ecosystem {
        "maven" => spec.find(':').map_or(0, |colon| colon + 1),
        "conda" => spec.find("::").map_or(0, |colons| colons + 2),
        _ => 0,
    };
    let ends_name =
        |(at, c): &(usize, char)| *at >= start.max(1) && ("@:=<>~^[;".contains(*c) || spec[*at..].starts_with("!="));
    let (name, mut rest) = spec.split_at(spec.char_indices().find(ends_name).map_or(spec.len(), |(at, _)| at));
    if rest.starts_with('[') {
        rest = rest.split_once(']').map_or("", |(_, after)| after.trim_start());
    }
    let rest = rest.split(';').next().unwrap_or_default();
    let version = rest.strip_prefix(['@', ':', '=']).map(|version| version.trim_start_matches('=').trim());
    let is_exact = |version: &&str| {
        version.starts_with(|c: char| c.is_ascii_alphanumeric())
            && !version.contains(['*', ',', '|', ' '])
            && !version.ends_with(".x")
            && *version != "latest"
    };
    (name.trim_end(), version.filter(is_exact))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_exact_version_is_kept() {
        for (ecosystem, spec, name, version) in [
            ("pypi", "requests[socks] == 2.32.3 ; os_name == 'posix'", "requests", Some("2.32.3")),
            ("pypi", "numpy>=1.26,<2", "numpy", None),
            ("pypi", "numpy!=1.26", "numpy", None),
            ("pypi", "numpy==1.*", "numpy", None),
            ("pypi", "calendar==1!2.0+cpu", "calendar", Some("1!2.0+cpu")),
            ("npm", "@types/node", "@types/node", None),
            ("npm", "@types/node@20.1.0", "@types/node", Some("20.1.0")),
            ("npm", "react@^18", "react", None),
            ("npm", "react@latest", "react", None),
            ("cargo", "serde@=1.0.0", "serde", Some("1.0.0")),
            ("go", "golang.example/x/text@v0.3.0", "golang.example/x/text", Some("v0.3.0")),
            ("maven", "org.example:core", "org.example:core", None),
            ("maven", "org.example:core:1.2", "org.example:core", Some("1.2")),
            ("composer", "acme/log:dev-feature/x", "acme/log", Some("dev-feature/x")),
            ("conda", "zlib=1.3", "zlib", Some("1.3")),
            ("conda", "acme/linux-64::zlib=1.3", "acme/linux-64::zlib", Some("1.3")),
        ] {
            assert_eq!(split(ecosystem, spec), (name, version), "{spec}");
        }
    }

    #[test]
    fn any_text_splits_into_parts_of_itself() {
        crate::fuzz::text_mutations(&["@a/b[x]==1;y", "g:a:1", "é@é"], 2000, |spec| {
            let (name, version) = split("maven", spec);
            assert!(spec.starts_with(name) && spec.contains(version.unwrap_or_default()));
        });
    }
}
