"""The upstream of every server: serves the corpus, can add a delay, and notes what it is asked."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from .corpus import malware
from .corpus.oci import MANIFEST_TYPE
from .places import ORIGIN_PORT
from .resources import NPM_ABBREVIATED, PYPI_JSON, Resource

PREFIXES = {"npm": "/npm/", "pypi": "/pypi/", "cargo": "/cargo/", "apt": "/apt/", "docker": "/v2/"}
# Of the malware list.
FEED = "/osv"
LAST_MODIFIED = "Mon, 01 Jan 2024 00:00:00 GMT"


class Origin(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", ORIGIN_PORT), _Handler)
        self.delay = 0.0
        self.served: list[Resource] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @contextmanager
    def delayed(self, seconds: float) -> Iterator[None]:
        self.delay = seconds
        try:
            yield
        finally:
            self.delay = 0.0


class _Handler(BaseHTTPRequestHandler):
    server: Origin
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # A server was stopped in the middle of a fetch.
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        time.sleep(self.server.delay)
        path = urlsplit(self.path).path
        if path == PREFIXES["docker"]:
            return self._head(HTTPStatus.OK, {"Content-Length": "0"})
        if path == f"{FEED}/npm/all.zip":
            return self._send(malware.ARCHIVE, {})
        for ecosystem, prefix in PREFIXES.items():
            if path.startswith(prefix):
                resource = Resource(ecosystem, path.removeprefix(prefix), self.headers.get("Accept", "*/*"))
                file, headers = representation(resource, "gzip" in self.headers.get("Accept-Encoding", ""))
                if file.is_file():
                    self.server.served.append(resource)
                    return self._send(file, headers)
        return self._head(HTTPStatus.NOT_FOUND, {"Content-Length": "0"})

    do_HEAD = do_GET

    def _send(self, file: Path, headers: dict[str, str]) -> None:
        with file.open("rb") as content:
            status = os.fstat(content.fileno())
            headers |= {"ETag": f'"{status.st_ino:x}"', "Last-Modified": LAST_MODIFIED}
            if self.headers.get("If-None-Match") == headers["ETag"]:
                return self._head(HTTPStatus.NOT_MODIFIED, headers)
            self._head(HTTPStatus.OK, headers | {"Content-Length": str(status.st_size)})
            if self.command == "GET":
                self.connection.sendfile(content)

    def _head(self, status: HTTPStatus, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


def representation(resource: Resource, gzip: bool) -> tuple[Path, dict[str, str]]:
    """The file that answers a request, and the headers that describe it."""
    if resource.is_rewritten:
        form, media_type = _index_form(resource)
        headers = {"Content-Type": media_type, "Cache-Control": "max-age=600"}
        if gzip:
            return resource.source / f"{form}.gz", headers | {"Content-Encoding": "gzip"}
        return resource.source / form, headers
    headers = {"Content-Type": "application/octet-stream"}
    if resource.ecosystem == "docker":
        headers["Docker-Content-Digest"] = resource.source.name
        if resource.source.parent.name == "manifests":
            headers["Content-Type"] = MANIFEST_TYPE
    return resource.source, headers


def _index_form(index: Resource) -> tuple[str, str]:
    if index.ecosystem == "npm":
        return ("abbreviated", NPM_ABBREVIATED) if NPM_ABBREVIATED in index.accept else ("full", "application/json")
    return ("json", PYPI_JSON) if PYPI_JSON in index.accept else ("html", "text/html")
