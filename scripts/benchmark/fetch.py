"""One timed HTTP request."""

import gzip
import http.client
import time
import zlib
from contextlib import closing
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


def fetch(url: str, accept: str, compress: bool, timeout: float) -> Reply:
    """GET on a new connection. The first byte is the body's, since a head alone is of no use."""
    parts = urlsplit(url)
    began = time.perf_counter()
    try:
        with closing(http.client.HTTPConnection(parts.netloc, timeout=timeout)) as connection:
            connection.request("GET", parts.path, headers=request_headers(accept, compress))
            response = connection.getresponse()
            first = response.read(1)
            first_byte = time.perf_counter()
            rest = response.read()
            ended = time.perf_counter()
    except (OSError, http.client.HTTPException) as error:
        raise BenchError(f"GET {parts.path}: {error!r}") from error
    if response.status != http.HTTPStatus.OK:
        raise BenchError(f"GET {parts.path}: status {response.status}: {(first + rest)[:200]!r}")
    gzipped = response.getheader("Content-Encoding") == "gzip"
    return Reply(first + rest, gzipped, (first_byte - began) * 1000, (ended - began) * 1000)
