//! The wanted list as a file: plain lines of `REPOSITORY /PATH`, so that a person can vet what crosses the gap.

use super::plan::{Goal, Task};
use crate::http::{CleanPath, encode_path};
use crate::problem::{Problem, Result};
use crate::sorting::Arrange;
use crate::store::Wanted;

const HEADING: &str = "# Depsilo wanted list";

pub fn write(wanted: &[Wanted]) -> String {
    let mut lines: Vec<_> =
        wanted.iter().map(|wanted| format!("{} /{}\n", wanted.repository, path_of(wanted))).collect();
    lines.arrange();
    format!("{HEADING}\n# On a connected box: depsilo warmup --from THIS_FILE\n{}", lines.concat())
}

fn path_of(wanted: &Wanted) -> String {
    let (path, query) = wanted.key.split_at(wanted.key.find('?').unwrap_or(wanted.key.len()));
    encode_path(path) + query
}

/// `None` when the text is something else.
pub(super) fn read(file_name: &str, text: &str) -> Option<Result<Vec<Task>>> {
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let mut comments = lines.clone().take_while(|(_, line)| line.is_empty() || line.starts_with('#'));
    comments.find(|(_, line)| line.eq_ignore_ascii_case(HEADING))?;
    let task = |(number, line): (usize, &str)| {
        let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        match words[..] {
            [] => None,
            [repository, path] if path.starts_with('/') && CleanPath::parse(path.split('?').next()?).is_ok() => {
                Some(Ok(Task {
                    label: format!("{repository} {path}"),
                    repository: repository.into(),
                    goal: Goal::Path(path[1..].into()),
                }))
            }
            _ => Some(Err(Problem::bad_request(format_args!("{file_name}, line {number}: expected REPOSITORY /PATH")))),
        }
    };
    Some(lines.filter_map(task).collect())
}
