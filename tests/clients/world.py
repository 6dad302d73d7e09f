"""Everything in one test: upstreams, servers, and clients on machines of their own."""

import itertools
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from ecosystems.base import Client, Upstream
from harness import Depsilo, Machine, Origin

U = TypeVar("U", bound=Upstream)
C = TypeVar("C", bound=Client)


class World:
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.folder = folder
        self.cleanup = cleanup
        """Unwound when the test ends."""
        self._numbers = itertools.count(1)

    def origin(self) -> Origin:
        """An empty origin."""
        origin = Origin()
        self.cleanup.callback(origin.close)
        return origin

    def machine(self) -> Machine:
        return Machine(self._new_folder("machine"))

    def upstream(self, kind: type[U]) -> U:
        """An ecosystem's registry, with its packages published."""
        upstream = kind(self.origin(), self.machine())
        self.cleanup.callback(upstream.stop)
        upstream.make_packages()
        upstream.publish()
        return upstream

    def depsilo(self, *upstreams: Upstream, **settings: Any) -> Depsilo:
        """A running server with an empty cache. Each keyword is a table of its config file."""
        urls = {name: url for upstream in upstreams for name, url in upstream.urls.items()}
        depsilo = Depsilo(self._new_folder("depsilo"), urls, settings)
        # pytest shows this only beside a failure.
        self.cleanup.callback(lambda: print(depsilo.log))
        self.cleanup.callback(depsilo.stop)
        depsilo.start()
        return depsilo

    def client(self, kind: type[C], upstream: Upstream, depsilo: Depsilo) -> C:
        """A client with empty caches, set up from the server's snippet."""
        client = kind(self.machine(), upstream)
        client.configure(depsilo)
        return client

    def _new_folder(self, kind: str) -> Path:
        return self.folder / f"{kind}-{next(self._numbers)}"
