"""What every suite is given: the options, the origin, and servers to measure in turn."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .origin import Origin
from .products import Product
from .results import Row, attempt
from .servers import Server

Contender = TypeVar("Contender")


@dataclass(frozen=True)
class Bench:
    products: Sequence[Product]
    origin: Origin
    # On disk, as a server's cache is.
    scratch: Path
    # In memory, so that the disk's moods stay out of a client's time.
    client_scratch: Path
    rounds: int
    seconds: int
    bundle_gb: float

    def products_for(self, ecosystem: str) -> list[Product]:
        return [product for product in self.products if ecosystem in product.prefixes]

    def turns(self, contenders: Sequence[Contender]) -> Iterator[Contender]:
        """Each contender once a round. The order reverses, so that drift favours none of them."""
        for number in range(self.rounds):
            yield from reversed(contenders) if number % 2 else contenders

    def client_folder(self) -> AbstractContextManager[Path]:
        return _temporary_folder(self.client_scratch)

    @contextmanager
    def running(self, products: Sequence[Product]) -> Iterator[list[Server]]:
        """Start the products, each with an empty cache."""
        with ExitStack() as stack:
            servers = [Server(product, stack.enter_context(_temporary_folder(self.scratch))) for product in products]
            for server in servers:
                stack.callback(server.stop)
                server.start()
            yield servers


def ready(server: Server, *rows: Row) -> bool:
    """Wait for the server to be idle, and say whether it should take a turn at these rows.

    The first row is the one that ranks the servers.
    """
    if rows[0].is_outclassed(server.name):
        return False
    with attempt(server.name, *rows):
        server.process.settle()
    return not any(server.name in row.failures for row in rows)


@contextmanager
def _temporary_folder(parent: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        yield Path(folder)
