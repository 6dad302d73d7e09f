"""A Maven repository, read by Maven and by Gradle with no plugin, since plugins would need a real one."""

import hashlib
import re
import zipfile
from datetime import datetime
from pathlib import Path

from harness import Snippet

from .base import LONG_AGO, Client, Upstream, zip_of

GROUP = "example.upstream"
ANY_VERSION = "[1.0,2)"


class MavenRepository(Upstream):
    ecosystem = "maven"
    package = f"{GROUP}:kettle"

    def publish(self) -> None:
        for version, released in self.released.items():
            self._put_artifact(GROUP, "kettle", version, released)
        # Maven 3.8 adds this to every build extension.
        self._put_artifact("org.codehaus.plexus", "plexus-utils", "1.1", LONG_AGO)
        updated = max(self.released.values())
        versions = "".join(f"<version>{version}</version>" for version in self.released)
        metadata = (
            f"<metadata><groupId>{GROUP}</groupId><artifactId>kettle</artifactId><versioning>"
            f"<latest>{self.newer}</latest><release>{self.newer}</release><versions>{versions}</versions>"
            f"<lastUpdated>{updated:%Y%m%d%H%M%S}</lastUpdated></versioning></metadata>"
        )
        self._put(f"/{GROUP.replace('.', '/')}/kettle/maven-metadata.xml", metadata.encode(), updated)

    def _put_artifact(self, group: str, name: str, version: str, released: datetime) -> None:
        stem = f"/{group.replace('.', '/')}/{name}/{version}/{name}-{version}"
        self._put(f"{stem}.pom", pom(coordinates(group, name, version)).encode(), released)
        self._put(f"{stem}.jar", zip_of({"version": version}), released)

    def _put(self, path: str, body: bytes, modified: datetime) -> None:
        self.origin.put(path, body, modified=modified)
        self.origin.put(f"{path}.sha1", hashlib.sha1(body).hexdigest(), modified=modified)


class Maven(Client):
    upstream_type = MavenRepository

    def install(self, version: str | None = None) -> str:
        extension = f"<extension>{coordinates(GROUP, 'kettle', version or ANY_VERSION)}</extension>"
        build = f"<packaging>pom</packaging><build><extensions>{extension}</extensions></build>"
        self.machine.write("pom.xml", pom(coordinates("app", "app", "0") + build))
        self.machine.run("mvn", "--batch-mode", "--strict-checksums", "validate")
        return version_of_kettle_in(self.machine.path("~/.m2/repository"))


class Gradle(Client):
    upstream_type = MavenRepository

    def follow(self, snippet: Snippet) -> None:
        # Gradle does not read Maven's settings, so it is given the mirror that they name.
        (self.mirror,) = re.findall(r"<url>(.*?)</url>", snippet.config)

    def install(self, version: str | None = None) -> str:
        self.machine.write("settings.gradle", "")
        self.machine.write(
            "build.gradle",
            f"repositories {{ maven {{ url = '{self.mirror}'; allowInsecureProtocol = true }} }}\n"
            "configurations { wanted }\n"
            f"dependencies {{ wanted '{self.upstream.package}:{version or ANY_VERSION}' }}\n"
            "tasks.register('fetch', Copy) { from configurations.wanted; into 'lib' }\n",
        )
        self.machine.run("gradle", "--no-daemon", "--no-watch-fs", "fetch")
        return version_of_kettle_in(self.machine.path("lib"))


def coordinates(group: str, name: str, version: str) -> str:
    return f"<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"


def pom(content: str) -> str:
    return f"<project><modelVersion>4.0.0</modelVersion>{content}</project>"


def version_of_kettle_in(folder: Path) -> str:
    (jar,) = folder.rglob("kettle-*.jar")
    return zipfile.Path(jar, "version").read_text()
