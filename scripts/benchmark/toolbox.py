"""Installs the peers, the clients and the load generator, with no change to the system."""

import sys
from pathlib import Path

from .commands import run
from .places import PEERS, make_once

FROM_PYPI = ["pypiron==0.0.29", "peryx==2026.1010.0", "uv==0.14.0"]
FROM_NPM = ["verdaccio@6.8.0", "@pnpm/pnpr@0.1.0-alpha.8", "pnpm@10.34.11"]
FROM_DEBIAN = ["nginx", "wrk", "apt-cacher-ng", "docker-registry"]

PYTHON_BIN = PEERS / "pypi/bin"
NODE_MODULES = PEERS / "npm/node_modules"
DEBIAN = PEERS / "debian"


def install() -> None:
    make_once(PEERS / "pypi", FROM_PYPI, _install_from_pypi)
    make_once(PEERS / "npm", FROM_NPM, _install_from_npm)
    make_once(DEBIAN, FROM_DEBIAN, _unpack_from_debian)


def versions() -> list[str]:
    return [*FROM_PYPI, *FROM_NPM, *sorted(package.stem for package in DEBIAN.glob("*.deb"))]


def debian_libraries() -> dict[str, str]:
    """The environment in which the unpacked Debian programs find their libraries."""
    folders = [*DEBIAN.glob("lib/*-linux-gnu"), *DEBIAN.glob("usr/lib/*-linux-gnu"), DEBIAN / "usr/lib"]
    return {"LD_LIBRARY_PATH": ":".join(map(str, folders))}


def _install_from_pypi(folder: Path) -> None:
    run([sys.executable, "-m", "venv", folder])
    run([PYTHON_BIN / "pip", "install", *FROM_PYPI])


def _install_from_npm(folder: Path) -> None:
    run(["npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", *FROM_NPM])


def _unpack_from_debian(folder: Path) -> None:
    # Installing these would need root and would start three system services.
    plan = run(["apt-get", "install", "--simulate", "--no-install-recommends", *FROM_DEBIAN])
    missing = {line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")}
    run(["apt-get", "download", *missing.union(FROM_DEBIAN)], cwd=folder)
    for package in folder.glob("*.deb"):
        run(["dpkg-deb", "--extract", package, folder])
