"""PyPI with recorded packages: python-dateutil needs six, and tomli is an sdist that flit_core builds."""

import hashlib
import json
import sys
import zipfile
from collections import defaultdict
from email import message_from_bytes
from pathlib import Path
from typing import Any

from harness import installed

from .base import LockingClient, Upstream, timestamp


class PyPI(Upstream):
    ecosystem = "pypi"
    package, older, newer = "six", "1.16.0", "1.17.0"

    def publish(self) -> None:
        projects: dict[str, dict[str, Any]] = defaultdict(lambda: {"versions": [], "files": []})
        for file in sorted([*installed("recorded/wheels").glob("*.whl"), *installed("recorded/sdists").glob("*.gz")]):
            name, version = file.name.removesuffix(".tar.gz").split("-")[:2]
            name = name.replace("_", "-")
            projects[name]["versions"].append(version)
            projects[name]["files"].append(self._put_file(file, timestamp(self.released_at(name, version))))
        for name, project in projects.items():
            page = {"meta": {"api-version": "1.1"}, "name": name, **project}
            self.origin.put_json(f"/simple/{name}/", page, content_type="application/vnd.pypi.simple.v1+json")

    def _put_file(self, file: Path, uploaded: str) -> dict[str, Any]:
        body = file.read_bytes()
        key = hashlib.blake2b(body, digest_size=32).hexdigest()
        path = f"/packages/{key[:2]}/{key[2:4]}/{key[4:]}/{file.name}"
        self.origin.put(path, body)
        entry = {
            "filename": file.name,
            "url": self.origin.url + path,
            "hashes": {"sha256": hashlib.sha256(body).hexdigest()},
            "size": len(body),
            "upload-time": uploaded,
            "yanked": False,
        }
        if file.suffix == ".whl":
            with zipfile.ZipFile(file) as wheel:
                metadata = wheel.read("-".join(file.name.split("-")[:2]) + ".dist-info/METADATA")
            self.origin.put(f"{path}.metadata", metadata)
            entry["core-metadata"] = {"sha256": hashlib.sha256(metadata).hexdigest()}
            entry["requires-python"] = message_from_bytes(metadata)["Requires-Python"]
        return entry


class PythonClient(LockingClient):
    """Installs into the project's `.venv`."""

    upstream_type = PyPI

    def prepare(self) -> None:
        self.machine.run(sys.executable, "-m", "venv", "--without-pip", ".venv")

    def requirements(self, version: str | None) -> list[str]:
        return ["python-dateutil", "tomli", f"six=={version}" if version else "six"]

    def write_pyproject(self, version: str | None) -> None:
        # Appended, because a snippet may have written to this file.
        with self.machine.path("pyproject.toml").open("a") as pyproject:
            pyproject.write(
                '\n[project]\nname = "app"\nversion = "0"\nrequires-python = ">=3.11"\n'
                f"dependencies = {self.requirements(version)}\n"
            )

    def imported_version(self) -> str:
        script = "import dateutil.parser, tomli, six; print(six.__version__)"
        return self.machine.run(self.machine.path(".venv/bin/python"), "-c", script).strip()


class Pip(PythonClient):
    project_files = ("requirements.txt",)

    def prepare(self) -> None:
        super().prepare()
        self.machine.env["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"

    def install(self, version: str | None = None) -> str:
        self._install("--report", "report.json", *self.requirements(version))
        pins = [
            f"{item['metadata']['name']}=={item['metadata']['version']}"
            f" --hash=sha256:{item['download_info']['archive_info']['hashes']['sha256']}\n"
            for item in json.loads(self.machine.read("report.json"))["install"]
        ]
        self.machine.write("requirements.txt", "".join(pins))
        return self.imported_version()

    def install_locked(self) -> str:
        self._install("--require-hashes", "--requirement", "requirements.txt")
        return self.imported_version()

    def _install(self, *arguments: str) -> None:
        self.machine.run("pip", "--python", ".venv", "install", "--no-compile", *arguments)


class Uv(PythonClient):
    project_files = ("pyproject.toml", "uv.lock")

    def install(self, version: str | None = None) -> str:
        self.write_pyproject(version)
        self.machine.run("uv", "sync")
        return self.imported_version()

    def install_locked(self) -> str:
        # `--frozen` asks for the files by their locked URLs, and for no project page.
        self.machine.run("uv", "sync", "--frozen")
        return self.imported_version()


class Poetry(PythonClient):
    project_files = ("pyproject.toml", "poetry.lock")

    def prepare(self) -> None:
        super().prepare()
        self.machine.env["POETRY_KEYRING_ENABLED"] = "false"

    def install(self, version: str | None = None) -> str:
        self.write_pyproject(version)
        # Poetry takes its sources from the project alone, so it is given the address that pip got.
        self.machine.run("poetry", "source", "add", "--priority=primary", "depsilo", self.machine.env["PIP_INDEX_URL"])
        return self.install_locked()

    def install_locked(self) -> str:
        self.machine.run("poetry", "install", "--no-root")
        return self.imported_version()
