"""What a client can ask for, and how to tell that the answer is right."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from .commands import BenchError
from .corpus import npm, pypi
from .corpus.layout import CHECKSUMS, served

NPM_ABBREVIATED = "application/vnd.npm.install-v1+json"
PYPI_JSON = "application/vnd.pypi.simple.v1+json"


@dataclass(frozen=True)
class Resource:
    """One thing in the corpus. `path` is relative to the root of the ecosystem's upstream."""

    ecosystem: str
    path: str
    accept: str = "*/*"

    @property
    def source(self) -> Path:
        return served(self.ecosystem) / unquote(self.path)

    @property
    def is_rewritten(self) -> bool:
        """Whether this is an index whose links a server changes, so that its bytes may differ."""
        return self.source.is_dir()

    @property
    def is_large_file(self) -> bool:
        return not self.is_rewritten and self.source.stat().st_size >= 1_000_000

    def check(self, content: bytes) -> None:
        if not self.is_rewritten:
            if content != self.source.read_bytes():
                raise BenchError(f"{self.path} differs from the upstream's bytes")
            return
        try:
            listed = _CHECKSUM_READERS[self.ecosystem](json.loads(content))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise BenchError(f"{self.path} is not an index: {error!r}") from error
        if wrong := [name for name, checksum in _expected(self.source).items() if listed.get(name) != checksum]:
            raise BenchError(f"{self.path} lacks or misstates {len(wrong)} releases, such as {wrong[0]}")


def npm_index(name: str) -> Resource:
    return Resource("npm", name, f"{NPM_ABBREVIATED}; q=1.0, application/json; q=0.8, */*")


def pypi_index(name: str) -> Resource:
    return Resource("pypi", f"simple/{name}/", PYPI_JSON)


def recorded_file(ecosystem: str, pattern: str, accept: str = "*/*") -> Resource:
    """The largest file that matches: which versions the corpus holds depends on its date."""
    root = served(ecosystem)
    largest = max(root.glob(pattern), key=lambda file: file.stat().st_size)
    return Resource(ecosystem, str(largest.relative_to(root)), accept)


_CHECKSUM_READERS = {"npm": npm.checksums, "pypi": pypi.checksums}


@functools.cache
def _expected(index: Path) -> dict[str, str]:
    return dict(json.loads((index / CHECKSUMS).read_bytes()))
