"""Real package managers, each installing a recorded project from a server into an empty cache.

They all check what they download against the lockfile's or the index's checksums.
"""

import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .commands import run
from .corpus.layout import project
from .corpus.npm import QUIETLY
from .places import ORIGIN
from .resources import Resource
from .servers import Endpoint
from .toolbox import NODE_MODULES, PYTHON_BIN

TIMEOUT_SECONDS = 180


@dataclass(frozen=True)
class Client:
    ecosystem: str
    # Runs the client in a project's folder, against a server's root URL, with these arguments.
    launch: Callable[[Path, str, list[str]], None]
    arguments: list[str]
    # Matches one path for each installed package.
    installed: str
    # The file that the install starts from, if any. Without one it resolves from the indexes.
    lockfile: str | None = None

    def check_out(self, name: str, folder: Path, endpoint: Endpoint) -> Path:
        """Copy a project into `folder`, as it would be had it been locked against `endpoint`."""
        source = project(self.ecosystem, name)
        app = folder / "app"
        shutil.copytree(source, app, ignore=shutil.ignore_patterns("*lock*"))
        if self.lockfile:
            if not (source / self.lockfile).exists():
                _lock(self.ecosystem, source, folder)
            (app / self.lockfile).write_text(self._relink((source / self.lockfile).read_text(), endpoint))
        return app

    def install(self, app: Path, endpoint: Endpoint) -> None:
        self.launch(app, endpoint.root(self.ecosystem), self.arguments)

    def count_installed(self, app: Path) -> int:
        return len(list(app.glob(self.installed)))

    def _relink(self, lockfile: str, endpoint: Endpoint) -> str:
        root = f"{ORIGIN}/{self.ecosystem}/"
        wheel = re.escape(root) + r'(packages/[^"]+)'
        relinked = re.sub(wheel, lambda link: endpoint.url(Resource(self.ecosystem, link[1])), lockfile)
        return relinked.replace(root, endpoint.root(self.ecosystem))


def _npm(app: Path, root: str, arguments: list[str]) -> None:
    options = [f"--registry={root}", "--cache=../cache", "--replace-registry-host=never", "--fetch-retries=0"]
    run(["npm", *arguments, *options, *QUIETLY], cwd=app, timeout=TIMEOUT_SECONDS)


def _pnpm(app: Path, root: str, arguments: list[str]) -> None:
    settings = {
        "registry": root,
        "store_dir": str(app.parent / "store"),
        "cache_dir": str(app.parent / "cache"),
        "state_dir": str(app.parent / "state"),
        "fetch_retries": "0",
        "ignore_scripts": "true",
        "update_notifier": "false",
    }
    env = {f"npm_config_{name}": value for name, value in settings.items()}
    run([NODE_MODULES / ".bin/pnpm", *arguments], cwd=app, env=env, timeout=TIMEOUT_SECONDS)


def _uv(app: Path, root: str, arguments: list[str]) -> None:
    options = [f"--default-index={root}simple/", "--cache-dir=../cache", f"--python={sys.executable}"]
    run([PYTHON_BIN / "uv", *arguments, *options, "--no-python-downloads"], cwd=app, timeout=TIMEOUT_SECONDS)


def _cargo(app: Path, root: str, arguments: list[str]) -> None:
    settings = [
        'source.crates-io.replace-with="measured"',
        f'source.measured.registry="sparse+{root}"',
        "http.multiplexing=false",
        "net.retry=0",
    ]
    command = ["cargo", *arguments, *(f"--config={setting}" for setting in settings)]
    run(command, cwd=app, env={"CARGO_HOME": str(app / "home")}, timeout=TIMEOUT_SECONDS)


def _lock(ecosystem: str, source: Path, scratch: Path) -> None:
    """Write a project's lockfiles against the origin, once. Cargo's was recorded with its crates."""
    app = shutil.copytree(source, scratch / "locking/app")
    root = Endpoint().root(ecosystem)
    if ecosystem == "npm":
        _npm(app, root, ["install", "--package-lock-only", "--omit-lockfile-registry-resolved=false"])
        _pnpm(app, root, ["import"])
    else:
        _uv(app, root, ["lock"])
    for lockfile in app.glob("*lock*"):
        shutil.copy(lockfile, source)


_NODE_PACKAGES, _DISTRIBUTIONS = "node_modules/*/package.json", ".venv/lib/*/site-packages/*.dist-info"
NPM_CI = Client("npm", _npm, ["ci"], _NODE_PACKAGES, "package-lock.json")
NPM_RESOLVING = Client("npm", _npm, ["install"], _NODE_PACKAGES)
PNPM_LOCKED = Client("npm", _pnpm, ["install", "--frozen-lockfile"], "node_modules/.pnpm/*@*", "pnpm-lock.yaml")
UV_LOCKED = Client("pypi", _uv, ["sync", "--frozen"], _DISTRIBUTIONS, "uv.lock")
UV_RESOLVING = Client("pypi", _uv, ["sync"], _DISTRIBUTIONS)
CARGO_FETCH = Client("cargo", _cargo, ["fetch", "--locked"], "home/registry/cache/*/*.crate", "Cargo.lock")
