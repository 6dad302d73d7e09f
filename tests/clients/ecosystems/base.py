"""The two things that each ecosystem's module defines: an upstream, and clients to drive."""

import io
import tarfile
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import ClassVar, Literal

from harness import Depsilo, Machine, Origin, Request, Snippet

LONG_AGO = datetime(2024, 1, 1, tzinfo=UTC)


class Upstream(ABC):
    """A registry that offers `package` in an `older` and a `newer` version, both released long ago."""

    ecosystem: ClassVar[str]
    package: ClassVar[str] = "kettle"
    older: ClassVar[str] = "1.0.0"
    newer: ClassVar[str] = "1.1.0"

    def __init__(self, origin: Origin, workshop: Machine) -> None:
        self.origin = origin
        self.workshop = workshop
        """Where packages are made."""
        self.released = {self.older: LONG_AGO, self.newer: LONG_AGO.replace(month=2)}

    def make_packages(self) -> None:  # noqa: B027
        """Run once, before the first `publish`: a published file must keep its bytes."""

    @abstractmethod
    def publish(self) -> None:
        """Put the packages and their indexes on the origin, dated as `released` says."""

    def release(self, version: str, at: datetime) -> None:
        """Change when one of the two versions was published."""
        self.released[version] = at
        self.publish()

    def released_at(self, name: str, version: str) -> datetime:
        """The publish time of any package here, `package`'s companions included."""
        return self.released[version] if name == self.package else LONG_AGO

    @property
    def urls(self) -> dict[str, str]:
        """The server's `--upstream NAME=URL` pairs."""
        return {self.ecosystem: self.origin.url}

    @property
    def requests(self) -> list[Request]:
        return list(self.origin.requests)

    def stop(self) -> None:
        self.origin.stop()


class Client(ABC):
    """One package manager on one fresh machine."""

    upstream_type: ClassVar[type[Upstream]]
    snippet_parts: ClassVar[tuple[Literal["config", "env", "shell"], ...]] = ("config", "env", "shell")
    """Leave out "shell" where the commands would change the real system."""

    def __init__(self, machine: Machine, upstream: Upstream) -> None:
        self.machine = machine
        self.upstream = upstream
        self.prepare()

    def prepare(self) -> None:  # noqa: B027
        """Set the machine up with whatever has nothing to do with Depsilo."""

    def configure(self, depsilo: Depsilo) -> None:
        """Do what the server's own snippet says."""
        self.follow(depsilo.snippet(self.upstream.ecosystem))

    def follow(self, snippet: Snippet) -> None:
        if "config" in self.snippet_parts and snippet.config:
            self.machine.write(snippet.config_path, snippet.config)
        if "env" in self.snippet_parts and snippet.env:
            self.machine.paste(snippet.env)
        if "shell" in self.snippet_parts and snippet.shell:
            self.machine.paste(snippet.shell)

    @abstractmethod
    def install(self, version: str | None = None) -> str:
        """Install the upstream's `package`, pinned or the newest on offer.

        Returns the version found in the installed files, or raises `CommandError`.
        """


class LockingClient(Client):
    """A client whose `install` leaves `project_files` that repeat it elsewhere."""

    project_files: ClassVar[tuple[str, ...]]

    def check_out(self, author: "LockingClient") -> None:
        for name in self.project_files:
            self.machine.write(name, author.machine.read(name))

    @abstractmethod
    def install_locked(self) -> str:
        """Install exactly what the lockfile says, and return the version as `install` does."""


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def zip_of(files: Mapping[str, str]) -> bytes:
    """A zip file that is the same at every call, as a published file must be."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return buffer.getvalue()


def tar_of(files: Mapping[str, str]) -> bytes:
    """An uncompressed tar file that is the same at every call."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()
