"""Finds what scripts/install-tools installed."""

import functools
import os
import shutil
import subprocess
from pathlib import Path
from typing import NoReturn

import pytest

REPOSITORY = Path(__file__).resolve().parents[3]
TOOLS = Path(os.environ.get("DEPSILO_TOOLS") or Path.home() / ".cache/depsilo-tools").resolve()


def missing(what: object, remedy: str = "run scripts/install-tools") -> NoReturn:
    """Skip the test, or fail it in CI, where a skip would go unnoticed."""
    outcome = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    outcome(f"{what} is missing: {remedy}")


def installed(name: str) -> Path:
    """A file or folder in the tools directory."""
    if not (TOOLS / name).exists():
        missing(TOOLS / name)
    return TOOLS / name


@functools.cache
def search_path() -> str:
    """The PATH of a client: our pinned tools first, and no version manager's shims."""
    # rustup's shims need the real HOME, so go straight to the toolchain.
    sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    folders = [TOOLS / "bin", TOOLS / "python/bin", Path(sysroot, "bin"), Path("/usr/bin"), Path("/usr/sbin")]
    if micromamba := shutil.which("micromamba"):
        folders.append(Path(micromamba).parent)
    return os.pathsep.join(map(str, folders))
