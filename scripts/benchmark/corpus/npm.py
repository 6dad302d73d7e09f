"""Records the indexes and tarballs of real npm installs, out of npm's own cache."""

import base64
import hashlib
import json
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ..commands import run
from ..places import ORIGIN
from .layout import OVERSIZED, PUBLISHED, compact, project, served, write_file, write_index

PROJECTS = {
    "service": ["express@4", "eslint@8", "prettier@3", "typescript@5"],
    "dashboard": ["react@18", "react-dom@18", "react-scripts@5", "typescript@4"],
    "site": ["next@14", "react@18", "react-dom@18", "jest@29", "tailwindcss@3"],
}
QUIETLY = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
# What the registry keeps of a version in the abbreviated form of an index.
INSTALL_FIELDS = {
    *("name", "version", "dist", "bin", "directories", "engines", "os", "cpu", "libc", "funding"),
    *("dependencies", "devDependencies", "optionalDependencies", "bundleDependencies"),
    *("peerDependencies", "peerDependenciesMeta", "deprecated", "hasInstallScript"),
}


def record(folder: Path) -> None:
    # No server's age rule hides a release this old.
    cutoff = (datetime.now(UTC) - timedelta(days=10)).date().isoformat()
    cache = folder / "cache"
    for name, packages in PROJECTS.items():
        app = project("npm", name)
        write_file(app / "package.json", compact({"name": name, "version": "1.0.0"}))
        # Later installs of the project must choose the same versions.
        write_file(app / ".npmrc", f"before={cutoff}\n".encode())
        run(["npm", "install", "--cache", cache, *QUIETLY, *packages], cwd=app)
        shutil.rmtree(app / "node_modules")
        (app / "package-lock.json").unlink()
    for url, content in _cached_replies(cache / "_cacache"):
        if url.endswith(".tgz"):
            write_file(served("npm") / _tarball_path(url), content)
        else:
            _publish(json.loads(content), cutoff)
    shutil.rmtree(cache)
    for name, size in OVERSIZED.items():
        _publish(_generated_index(name, size), cutoff)


def checksums(index: dict[str, Any]) -> dict[str, str]:
    """Each version that an index offers, with the strongest checksum of its tarball."""
    dists = {version: release["dist"] for version, release in index["versions"].items()}
    return {version: dist.get("integrity") or dist.get("shasum") for version, dist in dists.items()}


def _cached_replies(cache: Path) -> Iterator[tuple[str, bytes]]:
    for journal in cache.glob("index-v5/*/*/*"):
        entry = json.loads(journal.read_text().rpartition("\t")[2])
        algorithm, _, encoded = entry["integrity"].partition("-")
        name = base64.b64decode(encoded).hex()
        content = cache.joinpath("content-v2", algorithm, name[:2], name[2:4], name[4:])
        yield entry["metadata"]["url"], content.read_bytes()


def _tarball_path(url: str) -> str:
    """`[@scope/]name/-/file`, whatever prefix the machine's registry puts before it."""
    package, _, file = unquote(url).partition("/-/")
    *_, scope, name = package.split("/")
    return f"{scope}/{name}/-/{file}" if scope.startswith("@") else f"{name}/-/{file}"


def _publish(index: dict[str, Any], cutoff: str) -> None:
    name, versions, times = index["name"], index["versions"], index.get("time", {})
    for release in versions.values():
        file = release["dist"]["tarball"].rpartition("/")[2]
        release["dist"]["tarball"] = f"{ORIGIN}/npm/{name}/-/{file}"
    abbreviated = {
        "name": name,
        "modified": times.get("modified", PUBLISHED),
        "dist-tags": index["dist-tags"],
        "versions": {
            version: {field: value for field, value in release.items() if field in INSTALL_FIELDS}
            for version, release in versions.items()
        },
    }
    of_age = {version: sum_ for version, sum_ in checksums(index).items() if times.get(version, cutoff) < cutoff}
    write_index(served("npm") / name, {"full": compact(index), "abbreviated": compact(abbreviated)}, of_age)


def _generated_index(name: str, size: int) -> dict[str, Any]:
    """An index of about `size` bytes: express's latest release under ever more version numbers."""
    express = json.loads((served("npm") / "express/full").read_bytes())
    model = express["versions"][express["dist-tags"]["latest"]]

    def release(version: str) -> dict[str, Any]:
        seed = f"{name}@{version}".encode()
        dist = {
            "tarball": f"{ORIGIN}/npm/{name}/-/{name}-{version}.tgz",
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(seed).digest()).decode(),
            "shasum": hashlib.sha1(seed).hexdigest(),
        }
        return {**model, "_id": seed.decode(), "name": name, "version": version, "dist": dist}

    versions = [f"1.{n // 100}.{n % 100}" for n in range(size // len(compact(release("1.10.10"))))]
    return {
        "name": name,
        "dist-tags": {"latest": versions[-1]},
        "versions": {version: release(version) for version in versions},
        "time": dict.fromkeys(["created", "modified", *versions], PUBLISHED),
    }
