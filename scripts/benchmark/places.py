"""Where the benchmark keeps what it installs and records, and where its upstream listens."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
HOME = Path(os.environ.get("DEPSILO_TOOLS") or Path.home() / ".cache/depsilo-tools").resolve() / "bench"
PEERS = HOME / "peers"
CORPUS = HOME / "corpus"

# Recorded indexes link to this address. The port is always free, as every run has its own network.
ORIGIN_PORT = 18000
ORIGIN = f"http://127.0.0.1:{ORIGIN_PORT}"


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def make_once(folder: Path, recipe: object, make: Callable[[Path], None]) -> None:
    """Fill `folder` afresh, unless an earlier run finished it from the same recipe."""
    stamp = folder / ".recipe"
    if stamp.exists() and stamp.read_text() == repr(recipe):
        return
    progress(f"preparing {folder}")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    make(folder)
    stamp.write_text(repr(recipe))
