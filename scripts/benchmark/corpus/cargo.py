"""Records the index files and crates of a real `cargo fetch`, out of Cargo's own cache."""

import json
import shutil
from pathlib import Path

from ..commands import run
from ..places import ORIGIN
from .layout import PUBLISHED, compact, project, served, write_file

MANIFEST = """
[package]
name = "service"
version = "1.0.0"
edition = "2021"

[dependencies]
axum = "0.8"
clap = { version = "4", features = ["derive"] }
regex = "1"
serde = { version = "1", features = ["derive"] }
tokio = { version = "1", features = ["full"] }

[workspace]
"""


def record(folder: Path) -> None:
    app, home = project("cargo", "service"), folder / "home"
    write_file(app / "Cargo.toml", MANIFEST.encode())
    write_file(app / "src/lib.rs", b"")
    run(["cargo", "fetch"], cwd=app, env={"CARGO_HOME": str(home)})
    (cache,) = home.glob("registry/index/*/.cache")
    for cached in filter(Path.is_file, cache.rglob("*")):
        # Cargo separates the lines of an index, and its own notes on them, with NUL.
        releases = [json.loads(part) for part in cached.read_bytes().split(b"\0") if part.startswith(b'{"')]
        # Cargo has just locked the newest releases, which an age rule could refuse.
        lines = [compact({**release, "pubtime": PUBLISHED}) + b"\n" for release in releases]
        write_file(served("cargo") / cached.relative_to(cache), b"".join(lines))
        for release in releases:
            name, version = release["name"], release["vers"]
            for crate in home.glob(f"registry/cache/*/{name}-{version}.crate"):
                write_file(served("cargo") / "files" / name / version / "download", crate.read_bytes())
    write_file(served("cargo") / "config.json", compact({"dl": f"{ORIGIN}/cargo/files"}))
    shutil.rmtree(home)
