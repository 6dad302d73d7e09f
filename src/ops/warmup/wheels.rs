//! Narrows a Python release's wheels to some platforms and interpreters. In doubt a wheel is kept: one too many costs
//! some disk, and one too few costs a trip across the gap.

use crate::problem::{Problem, Result};
use serde::{Deserialize, Serialize};

/// Each with the starts of the words that mean it.
const SYSTEMS: [(&str, &[&str]); 4] = [
    ("musl", &["musl", "alpine"]),
    ("linux", &["linux", "manylinux"]),
    ("macos", &["macos", "darwin"]),
    ("windows", &["win"]),
];
/// Each with the texts that mean it. A fat macOS wheel is for several.
const MACHINES: [(&str, &[&str]); 7] = [
    ("x86_64", &["x86_64", "amd64", "x64", "universal", "intel"]),
    ("aarch64", &["aarch64", "arm64", "universal2"]),
    ("i686", &["i686", "386", "win32"]),
    ("armv7l", &["armv7"]),
    ("ppc64le", &["ppc64le"]),
    ("s390x", &["s390x"]),
    ("riscv64", &["riscv64"]),
];

/// An empty list narrows nothing.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Wheels {
    platforms: Vec<String>,
    /// Minor versions of Python 3.
    pythons: Vec<u32>,
}

impl Wheels {
    pub fn new(platforms: &[String], pythons: &[String]) -> Result<Self> {
        let words = |list: &[String]| -> Vec<String> {
            list.iter().flat_map(|text| text.split(',')).map(|word| word.trim().to_ascii_lowercase()).collect()
        };
        let platforms = words(platforms);
        let is_unclear = |text: &&String| {
            let names_only_a_system =
                SYSTEMS.iter().any(|(name, starts)| name == text || starts.contains(&text.as_str()));
            system(text).is_none() || (machines(text).is_empty() && !names_only_a_system)
        };
        if let Some(text) = platforms.iter().find(is_unclear) {
            return Err(Problem::bad_request(format_args!(
                "{text:?} is not a platform; use one like linux_x86_64, musllinux_aarch64, macosx_arm64 or win_amd64"
            )));
        }
        let minor = |text: &String| {
            let minor = text.trim_start_matches("cp").strip_prefix('3').map(|rest| rest.trim_start_matches('.'));
            let minor = minor.and_then(|rest| rest.split('.').next()?.trim_end_matches('t').parse().ok());
            minor.ok_or_else(|| Problem::bad_request(format_args!("{text:?} is not a Python version like 3.12")))
        };
        Ok(Self { platforms, pythons: words(pythons).iter().map(minor).collect::<Result<_>>()? })
    }

    /// True of anything that is no wheel.
    pub fn allows(&self, path: &str) -> bool {
        let tags = path
            .trim_end_matches(".metadata")
            .strip_suffix(".whl")
            .map(|stem| stem.rsplitn(4, '-').collect::<Vec<_>>());
        let Some([platforms, abi, pythons, _]) = tags.as_deref() else { return true };
        let runs_on = |wanted: &String| platforms.split('.').any(|tag| fits_platform(tag, wanted));
        let runs_in = |wanted: &u32| pythons.split('.').any(|tag| fits_python(tag, abi, *wanted));
        (self.platforms.is_empty() || self.platforms.iter().any(runs_on))
            && (self.pythons.is_empty() || self.pythons.iter().any(runs_in))
    }
}

fn fits_platform(tag: &str, wanted: &str) -> bool {
    let (offered, machines) = (machines(tag), machines(wanted));
    tag == "any"
        || (system(tag) == system(wanted) && (machines.is_empty() || machines.iter().any(|one| offered.contains(one))))
}

fn fits_python(tag: &str, abi: &str, wanted: u32) -> bool {
    let (kind, minor) = match tag.split_at_checked(3) {
        Some((kind, minor)) => (kind, minor.parse().unwrap_or(0)),
        None => return false,
    };
    match kind {
        "cp3" if !abi.contains("abi3") => minor == wanted,
        "cp3" | "py3" => minor <= wanted,
        _ => false,
    }
}

fn system(platform: &str) -> Option<&'static str> {
    let names = |starts: &[&str]| {
        platform.split(['-', '_', '/']).any(|word| starts.iter().any(|start| word.starts_with(start)))
    };
    SYSTEMS.iter().find(|(_, starts)| names(starts)).map(|(name, _)| *name)
}

fn machines(platform: &str) -> Vec<&'static str> {
    let named = MACHINES.iter().filter(|(_, texts)| texts.iter().any(|text| platform.contains(text)));
    named.map(|(name, _)| *name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wheel_is_kept_where_it_could_be_installed() {
        for (platform, python, tags, is_kept) in [
            ("linux_x86_64", "3.12", "py2.py3-none-any", true),
            ("linux/amd64", "3.12.4", "cp312-cp312-manylinux_2_17_x86_64.manylinux2014_x86_64", true),
            ("x86_64-unknown-linux-gnu", "312", "cp38-abi3-manylinux_2_28_x86_64", true),
            ("linux", "3.9", "cp310-abi3-manylinux_2_28_aarch64", false),
            ("linux", "3.10,3.11", "cp311-cp311-manylinux_2_28_aarch64", true),
            ("linux_x86_64", "3.12", "cp311-cp311-manylinux1_x86_64", false),
            ("linux_x86_64", "3.12", "cp312-cp312-musllinux_1_2_x86_64", false),
            ("x86_64-unknown-linux-musl", "3.12", "cp312-cp312-musllinux_1_2_x86_64", true),
            ("aarch64-apple-darwin", "3.12", "cp312-cp312-macosx_10_9_universal2", true),
            ("macosx_arm64", "3.12", "cp312-cp312-macosx_10_9_x86_64", false),
            ("Win_AMD64", "3.12", "cp312-cp312-win32", false),
            ("windows", "3.10", "pp310-pypy310_pp73-win_amd64", false),
        ] {
            let wheels = Wheels::new(&[platform.into()], &[python.into()]).unwrap();
            assert_eq!(wheels.allows(&format!("files/a/a-1.0-{tags}.whl")), is_kept, "{platform} {python} {tags}");
            assert!(wheels.allows("files/a/a-1.0.tar.gz"));
        }
        assert!(Wheels::new(&["linux_x68_64".into()], &[]).is_err() && Wheels::new(&[], &["2.7".into()]).is_err());
    }
}
