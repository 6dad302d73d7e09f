//! Holds the source to what docs/architecture.md says of it.

use crate::harness::files_below;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Every Rust file below `src`, as its path from there and its text.
fn sources() -> Vec<(PathBuf, String)> {
    let folder = root().join("src");
    let files = files_below(&folder).into_iter().filter(|file| file.extension().is_some_and(|ending| ending == "rs"));
    files.map(|file| (file.strip_prefix(&folder).unwrap().into(), std::fs::read_to_string(file).unwrap())).collect()
}

fn module_of(path: &Path) -> &str {
    path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs")
}

/// The modules in the first column of the code map, from the top down.
fn code_map() -> Vec<String> {
    let page = std::fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Code map")).unwrap();
    let cells = section.lines().filter_map(|line| line.strip_prefix("| `")?.split('|').next());
    cells.flat_map(|cell| cell.split(',')).map(|name| name.trim_matches([' ', '`']).into()).collect()
}

/// The first word of each path after `crate::`, those in braces included.
fn imports(text: &str) -> BTreeSet<&str> {
    let first_word = |path| str::trim_start(path).split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
    let paths = text.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(first_word).collect()
}

#[test]
fn imports_point_down_the_code_map() {
    let (map, mut faults) = (code_map(), Vec::new());
    for (path, text) in sources().iter().filter(|(path, _)| module_of(path) != "main") {
        let Some(rank) = map.iter().position(|module| module == module_of(path)) else {
            faults.push(format!("{} is not in the code map", path.display()));
            continue;
        };
        let upward = imports(text).into_iter().filter(|import| map[..rank].iter().any(|above| above == import));
        faults.extend(upward.map(|import| format!("{} imports {import}", path.display())));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_outside_effect_stays_in_its_module() {
    let mut faults = Vec::new();
    for (path, text) in sources() {
        let (module, code) = (module_of(&path), text.split("#[cfg(test)]").next().unwrap());
        let mut forbid = |words: &[&str], is_forbidden: bool| {
            let used = words.iter().filter(|word| is_forbidden && code.contains(**word));
            faults.extend(used.map(|word| format!("{} uses {word}", path.display())));
        };
        forbid(&["tiny_http::"], module != "http");
        forbid(&["ureq::"], module != "upstream");
        forbid(&["unsafe "], module != "sys");
        forbid(&["rusqlite::", "database::"], ["api", "mcp", "web", "ecosystems"].contains(&module));
        forbid(&["std::fs", "std::net", "clock::now", "SystemTime"], ["ecosystems", "lockfile"].contains(&module));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_file_opens_with_its_job() {
    let silent: Vec<_> =
        sources().into_iter().filter(|(_, text)| !text.starts_with("//! ")).map(|(path, _)| path).collect();
    assert!(silent.is_empty(), "{silent:?}");
}
