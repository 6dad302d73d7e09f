//! Tells a lockfile's format from its name, or else from its content.

use super::{
    Fault, Lockfile, bundler, cargo, composer, conda, go, images, npm, nuget, pnpm, poetry, pylock, requirements, uv,
    yarn,
};

type Reader = fn(&str, &mut Lockfile) -> Result<(), Fault>;

pub fn reader(file_name: &str, text: &str) -> Result<Reader, Fault> {
    let name = file_name.rsplit(['/', '\\']).next().unwrap_or_default().to_ascii_lowercase();
    by_name(&name).or_else(|| by_content(text)).or_else(|| by_hint(&name)).ok_or_else(|| {
        Fault::new(
            "not a known lockfile; use package-lock.json, pnpm-lock.yaml, yarn.lock, uv.lock, poetry.lock, \
             pylock.toml, requirements.txt, Cargo.lock, go.sum, Gemfile.lock, composer.lock, packages.lock.json, \
             the output of `conda list --explicit`, or images.txt with one image a line",
        )
    })
}

fn by_name(name: &str) -> Option<Reader> {
    Some(match name {
        "package-lock.json" | "npm-shrinkwrap.json" => npm::read,
        "pnpm-lock.yaml" => pnpm::read,
        "yarn.lock" => yarn::read,
        "uv.lock" => uv::read,
        "poetry.lock" => poetry::read,
        "cargo.lock" => cargo::read,
        "go.sum" | "go.work.sum" => go::read,
        "gemfile.lock" | "gems.locked" => bundler::read,
        "composer.lock" => composer::read,
        "packages.lock.json" => nuget::read,
        "images.txt" => images::read,
        _ if name.starts_with("pylock.") && name.ends_with(".toml") => pylock::read,
        _ => return None,
    })
}

fn by_content(text: &str) -> Option<Reader> {
    let has_line = |start: &str| text.lines().any(|line| line.starts_with(start));
    if text.trim_start().starts_with('{') {
        let keys: [(&str, Reader); 3] = [
            ("\"lockfileVersion\"", npm::read),
            ("\"packages-dev\"", composer::read),
            ("\"contentHash\"", nuget::read),
        ];
        return keys.into_iter().find(|(key, _)| text.contains(key)).map(|(_, reader)| reader);
    }
    Some(match () {
        () if text.lines().any(conda::is_header) => conda::read,
        () if has_line("lockfileVersion:") => pnpm::read,
        () if has_line("# yarn lockfile v1") || has_line("__metadata:") => yarn::read,
        () if has_line("[[packages]]") => pylock::read,
        () if has_line("[[package]]") && has_line("content-hash") => poetry::read,
        () if has_line("[[package]]") && has_line("source = {") => uv::read,
        () if has_line("[[package]]") && has_line("source = \"") => cargo::read,
        () if has_line("DEPENDENCIES") && has_line("  specs:") => bundler::read,
        () if text.contains("/go.mod h1:") => go::read,
        () if images::is_list(text) => images::read,
        () if text.lines().any(requirements::is_pin) => requirements::read,
        () => return None,
    })
}

/// These names have no fixed form, and people also give them to conda's lists.
fn by_hint(name: &str) -> Option<Reader> {
    if name.contains("requirements") || name.contains("constraints") {
        Some(requirements::read)
    } else if name.contains("images") {
        Some(images::read)
    } else {
        None
    }
}
