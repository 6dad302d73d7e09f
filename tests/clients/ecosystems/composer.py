"""A Composer 2 repository with minified metadata, whose archives have no checksum, as GitHub's have none."""

import hashlib
import json
from typing import Any

from .base import LockingClient, Upstream, zip_of


class Packagist(Upstream):
    ecosystem = "composer"
    package = "acme/kettle"

    def publish(self) -> None:
        entries: list[dict[str, Any]] = []
        for version in (self.newer, self.older):
            reference = hashlib.sha1(version.encode()).hexdigest()
            path = f"/repos/{self.package}/zipball/{reference}"
            manifest = json.dumps({"name": self.package})
            self.origin.put(path, zip_of({"kettle/composer.json": manifest, "kettle/version": version}))
            published = self.released[version].isoformat(timespec="seconds")
            entries.append(
                {
                    "version": version,
                    "version_normalized": f"{version}.0",
                    "dist": {"type": "zip", "url": self.origin.url + path, "reference": reference, "shasum": ""},
                    "time": published,
                    "published-time": published,
                }
            )
        # Minified: later entries inherit these from the first.
        entries[0] |= {"name": self.package, "type": "library", "license": ["MIT"]}
        for suffix, versions in {"": entries, "~dev": []}.items():
            document = {"minified": "composer/2.0", "packages": {self.package: versions}}
            self.origin.put_json(f"/p2/{self.package}{suffix}.json", document)
        self.origin.put_json("/packages.json", {"packages": [], "metadata-url": "/p2/%package%.json"})


class Composer(LockingClient):
    upstream_type = Packagist
    project_files = ("composer.json", "composer.lock")

    def prepare(self) -> None:
        self.machine.env |= {"COMPOSER_ALLOW_SUPERUSER": "1", "COMPOSER_NO_INTERACTION": "1"}

    def install(self, version: str | None = None) -> str:
        self.machine.run("composer", "require", "--no-audit", f"{self.upstream.package}:{version or '^1'}")
        return self._vendored_version()

    def install_locked(self) -> str:
        self.machine.run("composer", "install")
        return self._vendored_version()

    def _vendored_version(self) -> str:
        return self.machine.read(f"vendor/{self.upstream.package}/version")
