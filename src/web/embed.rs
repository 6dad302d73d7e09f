//! The crate's build script: compresses each file of `assets/`, and writes the table that `assets.rs` includes.

use flate2::{Compression, read::GzEncoder};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{env, fs};

const ASSETS: &str = "src/web/assets";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={ASSETS}");
    let mut table = String::from("&[\n");
    for file in files_below(ASSETS.as_ref())? {
        let mut packed = Vec::new();
        GzEncoder::new(fs::File::open(&file)?, Compression::best()).read_to_end(&mut packed)?;
        let name = file.strip_prefix(ASSETS).map_err(io::Error::other)?;
        table += &format!("({name:?}, b\"{}\"),\n", packed.escape_ascii());
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("assets.rs"), table + "]")
}

/// In order, so that a build can be repeated exactly.
fn files_below(path: &Path) -> io::Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    for entry in path.read_dir()? {
        files.extend(files_below(&entry?.path())?);
    }
    files.sort();
    Ok(files)
}
