"""A place to fetch resources from: the origin itself, or a product that runs in front of it."""

import hashlib
import itertools
import json
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin

from .commands import BenchError
from .corpus.pypi import project_of
from .fetch import Reply, fetch
from .origin import PREFIXES
from .places import ORIGIN, ORIGIN_PORT
from .process import Process
from .products import DIRECT, Product
from .resources import Resource, pypi_index

# A peer may need most of a minute to cache a long index on a busy disk.
FILL_SECONDS = 90
# Below the range that the kernel gives to outgoing connections.
_ports = itertools.count(ORIGIN_PORT + 1)
# Answers already found right, since parsing each index again would take most of a run.
_checked: set[tuple[Resource, bytes]] = set()


class Endpoint:
    def __init__(self, name: str = DIRECT, base: str = ORIGIN, prefixes: Mapping[str, str] = PREFIXES) -> None:
        self.name, self.base, self.prefixes = name, base, prefixes
        self._wheel_links: dict[str, str] = {}

    def root(self, ecosystem: str) -> str:
        return self.base + self.prefixes[ecosystem]

    def url(self, resource: Resource) -> str:
        if resource.ecosystem == "pypi" and not resource.is_rewritten:
            wheel, extension, suffix = resource.source.name.rpartition(".whl")
            return self._wheel_link(wheel + extension) + suffix
        return self.root(resource.ecosystem) + resource.path

    def get(self, resource: Resource, compress: bool = True, timeout: float = FILL_SECONDS) -> Reply:
        """Fetch a resource and check its bytes."""
        reply = fetch(self.url(resource), resource.accept, compress, timeout)
        content = reply.content()
        if not resource.is_rewritten:
            resource.check(content)
        elif (answer := (resource, hashlib.sha256(content).digest())) not in _checked:
            resource.check(content)
            _checked.add(answer)
        return reply

    def _wheel_link(self, wheel: str) -> str:
        """Each product has its own URLs for wheels, so read them from its index as a client does."""
        if wheel not in self._wheel_links:
            index = pypi_index(project_of(wheel))
            files = json.loads(self.get(index).content())["files"]
            link = next(file["url"] for file in files if file["filename"] == unquote(wheel))
            # nginx leaves links as they are.
            link = urldefrag(urljoin(self.url(index), link)).url.replace(ORIGIN, self.base)
            if not link.startswith(f"{self.base}/"):
                raise BenchError(f"{wheel} is linked to another server: {link}")
            self._wheel_links[wheel] = link
        return self._wheel_links[wheel]


class Server(Endpoint):
    """A product with its own folder and port. It keeps both, and so its cache, over a restart."""

    def __init__(self, product: Product, folder: Path) -> None:
        self.product, self.folder, self._port = product, folder, next(_ports)
        self._process: Process | None = None
        self._not_running = "is not running"
        super().__init__(product.name, f"http://127.0.0.1:{self._port}", product.prefixes)

    @property
    def process(self) -> Process:
        if self._process is None:
            raise BenchError(self._not_running)
        return self._process

    def start(self) -> None:
        """A failure to start is kept, and fails each row that needs the server."""
        try:
            command = [self.product.executable, *self.product.configure(self.folder, self._port)]
            self._process = Process(command, self.folder, self.product.env, self._port)
        except (BenchError, OSError) as error:
            self._not_running = str(error)

    def stop(self) -> None:
        if self._process:
            self._process.stop()
            self._process = None
