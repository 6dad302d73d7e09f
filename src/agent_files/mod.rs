//! The files in which a project instructs its coding agents, and Depsilo's block in each of them.

mod block;
mod disk;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Serialize;

pub use block::check_prompt;

const CLAUDE: &str = "CLAUDE.md";
const AGENTS: &str = "AGENTS.md";
const CURSOR: &str = ".cursorrules";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Auto,
    ClaudeMd,
    AgentsMd,
    CursorRules,
    All,
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Format, String> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Ok(Format::Auto),
            "claudemd" => Ok(Format::ClaudeMd),
            "agentsmd" => Ok(Format::AgentsMd),
            "cursorrules" => Ok(Format::CursorRules),
            "all" => Ok(Format::All),
            _ => Err(format!("unknown format {text:?}; use auto, claudemd, agentsmd, cursorrules or all")),
        }
    }
}

impl Format {
    fn file_names(self, project: &Path) -> Vec<&'static str> {
        match self {
            Format::ClaudeMd => vec![CLAUDE],
            Format::AgentsMd => vec![AGENTS],
            Format::CursorRules => vec![CURSOR],
            Format::All => vec![CLAUDE, AGENTS, CURSOR],
            Format::Auto => {
                let has = |name: &str| project.join(name).symlink_metadata().is_ok();
                let signs = [(CLAUDE, ".claude"), (AGENTS, AGENTS), (CURSOR, ".cursor")];
                let found: Vec<_> =
                    signs.iter().filter(|(file, sign)| has(file) || has(sign)).map(|sign| sign.0).collect();
                if found.is_empty() { vec![AGENTS] } else { found }
            }
        }
    }
}

/// What became of one file.
#[derive(Debug, Serialize)]
pub struct Outcome {
    pub path: String,
    pub action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A unified diff, in a dry run that would change the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum Action {
    Created,
    Updated,
    Skipped,
    WouldCreate,
    WouldUpdate,
    /// The file is untouched.
    Error,
}

impl From<Action> for &'static str {
    fn from(action: Action) -> Self {
        match action {
            Action::Created => "created",
            Action::Updated => "updated",
            Action::Skipped => "skipped",
            Action::WouldCreate => "would-create",
            Action::WouldUpdate => "would-update",
            Action::Error => "error",
        }
    }
}

/// Puts `prompt` in each file that `format` selects. `endpoint` must be free of credentials.
///
/// `Err` means that nothing was tried. A fault in one file is that file's outcome, and does not stop the others.
pub fn install(
    directory: &Path,
    format: Format,
    endpoint: &str,
    prompt: &str,
    dry_run: bool,
) -> Result<Vec<Outcome>, String> {
    let prompt = check_prompt(prompt)?;
    block::check_endpoint(endpoint)?;
    let project = directory.canonicalize().map_err(|error| format!("cannot use {}: {error}", directory.display()))?;
    if !project.is_dir() {
        return Err(format!("{} is not a directory", directory.display()));
    }
    let names = format.file_names(&project);
    let mut run = Run { project, names: &names, endpoint, prompt, dry_run, visited: Vec::new() };
    let outcomes = names.iter().map(|name| {
        let path = directory.join(name).display().to_string();
        let (action, message, diff) = run.visit(name).unwrap_or_else(|cause| (Action::Error, Some(cause), None));
        Outcome { path, action, message, diff }
    });
    Ok(outcomes.collect())
}

struct Run<'a> {
    project: PathBuf,
    names: &'a [&'static str],
    endpoint: &'a str,
    prompt: &'a str,
    dry_run: bool,
    /// Real files and the names that led to them, since one name is often a link to another.
    visited: Vec<(PathBuf, &'static str)>,
}

impl Run<'_> {
    /// The action, its message and its diff.
    fn visit(&mut self, name: &'static str) -> Result<(Action, Option<String>, Option<String>), String> {
        let skipped = |why: String| Ok((Action::Skipped, Some(why), None));
        let real = disk::resolve(&self.project, name)?;
        if let Some((_, first)) = self.visited.iter().find(|(path, _)| *path == real) {
            return skipped(format!("the same file as {first}"));
        }
        self.visited.push((real.clone(), name));

        let old = disk::read(&real)?;
        let base = old.clone().unwrap_or_else(|| self.opening(name));
        let is_delegated =
            name == CLAUDE && block::find(&base, false)?.is_none() && self.gets_block_by_import(&base, &real);
        let note = is_delegated.then(|| format!("imports {AGENTS}, which holds the block"));
        let new = if is_delegated { base } else { self.with_block(&base, &real)? };
        if old.as_ref() == Some(&new) {
            return skipped(note.unwrap_or_else(|| "already up to date".to_owned()));
        }
        if self.dry_run {
            let action = if old.is_some() { Action::WouldUpdate } else { Action::WouldCreate };
            return Ok((action, note, Some(diff(name, old.as_deref(), &new))));
        }
        disk::replace(&real, &new).map_err(|error| format!("cannot write it: {error}"))?;
        Ok((if old.is_some() { Action::Updated } else { Action::Created }, note, None))
    }

    /// Claude Code reads AGENTS.md only where there is no CLAUDE.md, so a new one must import it.
    fn opening(&self, name: &str) -> Vec<u8> {
        let import = if name == CLAUDE && self.project.join(AGENTS).is_file() { "\n@AGENTS.md\n" } else { "" };
        format!("# Project instructions\n{import}").into_bytes()
    }

    fn gets_block_by_import(&self, content: &[u8], real: &Path) -> bool {
        let text = String::from_utf8_lossy(content);
        let mut lines = text.trim_start_matches('\u{feff}').lines();
        if !lines.any(|line| matches!(line.trim(), "@AGENTS.md" | "@./AGENTS.md")) {
            return false;
        }
        let is_current = |agents: &Path| {
            disk::read(agents)
                .ok()
                .flatten()
                .is_some_and(|old| self.with_block(&old, agents).is_ok_and(|new| new == old))
        };
        disk::resolve(&self.project, AGENTS)
            .is_ok_and(|agents| agents != real && (self.names.contains(&AGENTS) || is_current(&agents)))
    }

    /// The real file decides the style, so that every name that leads to it writes the same block.
    fn with_block(&self, content: &[u8], real: &Path) -> Result<Vec<u8>, String> {
        let is_rules = real.ends_with(CURSOR);
        let block = if is_rules { block::rules(self.endpoint, self.prompt) } else { block::markdown(self.prompt) };
        block::splice(content, &block, is_rules)
    }
}

fn diff(name: &str, old: Option<&[u8]>, new: &[u8]) -> String {
    let old_name = if old.is_some() { format!("a/{name}") } else { "/dev/null".to_owned() };
    diffy::DiffOptions::new()
        .set_original_filename(old_name)
        .set_modified_filename(format!("b/{name}"))
        .create_patch(&String::from_utf8_lossy(old.unwrap_or_default()), &String::from_utf8_lossy(new))
        .to_string()
}
