"""One timed HTTP request."""

import gzip
import http.client
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from .commands import BenchError


@dataclass(frozen=True)
class Reply:
    wire: bytes
    gzipped: bool
    first_byte_ms: float
    total_ms: float

    def content(self) -> bytes:
        try:
            return gzip.decompress(self.wire) if self.gzipped else self.wire
        except (OSError, EOFError, zlib.error) as error:
            raise BenchError(f"broken gzip: {error}") from error


def request_headers(accept: str, compress: bool) -> dict[str, str]:
    return {"Accept": accept, "Accept-Encoding": "gzip" if compress else "identity"}


@contextmanager
def exchange(
    method: str, url: str, headers: Mapping[str, str], timeout: float, body: str | None = None
) -> Iterator[http.client.HTTPResponse]:
    """A request on a new connection, and its successful reply. Any failure, in reading too, is a `BenchError`."""
    parts = urlsplit(url)
    target = url.removeprefix(f"{parts.scheme}://{parts.netloc}")
    try:
        with closing(http.client.HTTPConnection(parts.netloc, timeout=timeout)) as connection:
            connection.request(method, target, body, headers)
            response = connection.getresponse()
            if response.status not in (http.HTTPStatus.OK, http.HTTPStatus.CREATED):
                raise BenchError(f"{method} {target}: status {response.status}: {response.read(200)!r}")
            yield response
    except (OSError, http.client.HTTPException) as error:
        raise BenchError(f"{method} {target}: {error!r}") from error


def fetch(url: str, accept: str, compress: bool, timeout: float) -> Reply:
    """The first byte is the body's, since a head alone is of no use."""
    began = time.perf_counter()
    with exchange("GET", url, request_headers(accept, compress), timeout) as response:
        first = response.read(1)
        first_byte = time.perf_counter()
        rest = response.read()
        ended = time.perf_counter()
    gzipped = response.getheader("Content-Encoding") == "gzip"
    return Reply(first + rest, gzipped, (first_byte - began) * 1000, (ended - began) * 1000)
