//! Projects in temporary directories, before and after `install`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use tempfile::TempDir;

use super::Action::{Created, Error, Skipped, Updated, WouldCreate, WouldUpdate};
use super::{AGENTS, Action, CLAUDE, CURSOR, Format, block, check_prompt, install};
use crate::fuzz;

const ENDPOINT: &str = "http://depsilo.example";
const PROMPT: &str = "Use the mirror.\n```sh\npip install x\n```";

fn project(files: &[(&str, &str)]) -> TempDir {
    let project = TempDir::new().unwrap();
    files.iter().for_each(|(name, text)| fs::write(project.path().join(name), text).unwrap());
    project
}

fn run(project: &TempDir, format: Format) -> Vec<Action> {
    install(project.path(), format, ENDPOINT, PROMPT, false).unwrap().iter().map(|outcome| outcome.action).collect()
}

fn text(project: &TempDir, name: &str) -> String {
    fs::read_to_string(project.path().join(name)).unwrap()
}

#[test]
fn auto_selects_the_file_of_each_agent_in_use() {
    for (sign, file) in
        [("other", AGENTS), (".claude", CLAUDE), (CLAUDE, CLAUDE), (".cursor", CURSOR), (CURSOR, CURSOR)]
    {
        let project = project(&[(sign, "")]);
        assert_eq!(run(&project, Format::Auto).len(), 1);
        assert!(text(&project, file).contains(PROMPT));
        assert_eq!(run(&project, Format::Auto), [Skipped]);
    }
}

#[test]
fn only_the_block_changes() {
    let project = project(&[(CURSOR, "\u{feff}mine\r\n# depsilo:start\r\nold\r\n# depsilo:end\r\nalso mine")]);
    let path = project.path().join(CURSOR);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    assert_eq!(run(&project, Format::All), [Created, Created, Updated]);
    let block = block::rules(ENDPOINT, PROMPT).replace('\n', "\r\n");
    assert_eq!(text(&project, CURSOR), format!("\u{feff}mine\r\n{block}\r\nalso mine"));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(text(&project, AGENTS).contains("\n````text\n"));
}

#[test]
fn broken_markers_and_utf16_leave_the_file_untouched() {
    let (start, end) = ("<!-- depsilo:start -->\n", "<!-- depsilo:end -->\n");
    for content in [start, end, &[end, start].concat(), &[start, start, end].concat(), "a\0b\0"] {
        let project = project(&[(AGENTS, content)]);
        assert_eq!(run(&project, Format::Auto), [Error]);
        assert_eq!(text(&project, AGENTS), content);
    }
}

#[test]
fn a_new_claude_file_imports_the_agents_file() {
    for (format, has_own_block) in [(Format::Auto, false), (Format::ClaudeMd, true)] {
        let project = project(&[(AGENTS, "mine\n"), (".claude", "")]);
        assert_eq!(run(&project, format)[0], Created);
        assert!(text(&project, CLAUDE).contains("\n@AGENTS.md\n"));
        assert_eq!(text(&project, CLAUDE).contains(PROMPT), has_own_block);
        assert_eq!(text(&project, AGENTS).contains(PROMPT), !has_own_block);
    }
}

#[test]
fn links_are_kept_and_never_followed_out_of_the_project() {
    let (outside, project) = (project(&[("file", "theirs")]), project(&[]));
    symlink(AGENTS, project.path().join(CLAUDE)).unwrap();
    symlink(outside.path().join("file"), project.path().join(CURSOR)).unwrap();
    assert_eq!(run(&project, Format::All), [Created, Skipped, Error]);
    assert!(project.path().join(CLAUDE).is_symlink() && text(&project, AGENTS).contains(PROMPT));
    assert_eq!(text(&outside, "file"), "theirs");
}

#[test]
fn a_dry_run_shows_the_change_and_writes_nothing() {
    let project = project(&[(AGENTS, "mine")]);
    let outcomes = install(project.path(), Format::All, ENDPOINT, PROMPT, true).unwrap();
    assert_eq!(
        outcomes.iter().map(|outcome| outcome.action).collect::<Vec<_>>(),
        [WouldCreate, WouldUpdate, WouldCreate]
    );
    assert_eq!((project.path().read_dir().unwrap().count(), &*text(&project, AGENTS)), (1, "mine"));
    run(&project, Format::All);
    let patch = diffy::Patch::from_str(outcomes[1].diff.as_ref().unwrap()).unwrap();
    assert_eq!(diffy::apply("mine", &patch).unwrap(), text(&project, AGENTS));
}

#[test]
fn a_reply_that_is_not_a_prompt_is_refused() {
    for (reply, cause) in
        [(" ", "empty"), ("\n<!DOCTYPE html>", "web page"), ("a\n# depsilo:end", "markers"), ("a\0", "plain")]
    {
        assert!(check_prompt(reply).unwrap_err().contains(cause), "{reply}");
    }
}

#[test]
fn splicing_keeps_the_bytes_around_the_block_and_is_repeatable() {
    let block = block::markdown(PROMPT);
    fuzz::mutations(&[format!("a\r\n{block}\nb"), "# depsilo:start\nx\n# depsilo:end\n".to_owned()], 500, |old| {
        let Ok(new) = block::splice(old, &block, true) else { return };
        let span = block::find(old, true).unwrap().unwrap_or(old.len()..old.len());
        assert!(new.starts_with(&old[..span.start]) && new.ends_with(&old[span.end..]));
        let again = block::splice(&new, &block, true).unwrap();
        assert_eq!(block::splice(&again, &block, true).unwrap(), again);
        assert!(again.ends_with(&old[span.end..]));
    });
}
