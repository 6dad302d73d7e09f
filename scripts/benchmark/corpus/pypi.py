"""Records the wheels of real Python installs. pip keeps no index pages, so those are generated.

A page lists the real wheels after a made-up history, about as long as such a project's real one.
"""

import email
import html
import platform
import re
import sys
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from ..commands import run
from ..places import ORIGIN
from .layout import OVERSIZED, PUBLISHED, compact, project, served, sha256, write_file, write_index

PROJECTS = {
    "service": ["flask", "requests", "sqlalchemy", "gunicorn", "pytest", "numpy"],
    "analysis": ["pandas", "scipy", "scikit-learn", "matplotlib", "pyarrow", "jupyterlab"],
    "platform": ["django", "celery", "boto3", "fastapi", "uvicorn", "grpcio", "sphinx", "mypy", "ruff"],
}
# Compiled projects publish a wheel for every platform and Python version.
PURE_HISTORY, COMPILED_HISTORY = 60, 1000
LONG_HISTORIES = {"numpy": 4000, "boto3": 4000, "botocore": 4000, "grpcio": 8000}

Listing = dict[str, Any]


def record(_folder: Path) -> None:
    wheels = served("pypi") / "packages"
    for name, packages in PROJECTS.items():
        run([sys.executable, "-m", "pip", "download", "--only-binary=:all:", "--dest", wheels, *packages])
        write_file(project("pypi", name) / "pyproject.toml", _manifest(name, packages).encode())
    recorded: dict[str, list[Listing]] = defaultdict(list)
    for wheel in sorted(wheels.glob("*.whl")):
        recorded[project_of(wheel.name)].append(_recorded_listing(wheel))
    for name, files in recorded.items():
        usual = PURE_HISTORY if files[0]["filename"].endswith("-any.whl") else COMPILED_HISTORY
        _publish(name, _history(name, LONG_HISTORIES.get(name, usual)) + files)
    for name, size in OVERSIZED.items():
        _publish(name, _history(name, size // len(compact(_history(name, 1)))))


def project_of(filename: str) -> str:
    return re.sub(r"[_.]+", "-", filename.partition("-")[0]).lower()


def checksums(index: dict[str, Any]) -> dict[str, str]:
    return {file["filename"]: file["hashes"]["sha256"] for file in index["files"]}


def _manifest(name: str, packages: list[str]) -> str:
    # Wheels were recorded for this Python and platform alone, so uv must not resolve for others.
    return f"""
[project]
name = "{name}"
version = "1.0.0"
requires-python = "=={platform.python_version()}"
dependencies = {packages}

[tool.uv]
environments = ["sys_platform == 'linux' and os_name == 'posix' and implementation_name == 'cpython' \
and platform_python_implementation == 'CPython'"]
"""


def _recorded_listing(wheel: Path) -> Listing:
    with zipfile.ZipFile(wheel) as archive:
        (member,) = (name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
        metadata = archive.read(member)
    write_file(wheel.with_suffix(".whl.metadata"), metadata)
    python = email.message_from_bytes(metadata).get("Requires-Python", ">=3")
    return _listing(wheel.name, wheel.read_bytes(), metadata, python)


def _history(name: str, length: int) -> list[Listing]:
    """Ten files a release, under version numbers that sort before every real one."""
    stem = name.replace("-", "_")
    files = (f"{stem}-0.0.0.{n // 10}-cp3{n % 10}-abi3-manylinux2014_x86_64.whl" for n in range(length))
    return [_listing(file, file.encode(), file[::-1].encode(), ">=3") for file in files]


def _listing(filename: str, content: bytes, metadata: bytes, python: str) -> Listing:
    return {
        "filename": filename,
        "url": f"{ORIGIN}/pypi/packages/{filename}",
        "size": len(content),
        "hashes": {"sha256": sha256(content)},
        "core-metadata": {"sha256": sha256(metadata)},
        "requires-python": python,
        "upload-time": PUBLISHED,
        "yanked": False,
    }


def _publish(name: str, files: list[Listing]) -> None:
    versions = list(dict.fromkeys(file["filename"].split("-")[1] for file in files))
    index = {"meta": {"api-version": "1.1"}, "name": name, "versions": versions, "files": files}
    page = "<!DOCTYPE html>\n<html><body>\n" + "".join(map(_anchor, files)) + "</body></html>\n"
    write_index(served("pypi") / "simple" / name, {"json": compact(index), "html": page.encode()}, checksums(index))


def _anchor(file: Listing) -> str:
    return (
        f'<a href="{file["url"]}#sha256={file["hashes"]["sha256"]}"'
        f' data-requires-python="{html.escape(file["requires-python"])}"'
        f' data-core-metadata="sha256={file["core-metadata"]["sha256"]}">{file["filename"]}</a><br>\n'
    )
