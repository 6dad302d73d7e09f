"""A loopback HTTP server that plays the upstream, and remembers what it was asked."""

import contextlib
import hashlib
import json
import socket
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.message import Message
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    """Percent-decoded, without the query."""
    query: str = ""
    headers: Message = field(default_factory=Message, repr=False)
    body: bytes = field(default=b"", repr=False)


@dataclass
class Document:
    body: bytes = b""
    content_type: str = "application/octet-stream"
    modified: datetime = field(default_factory=lambda: datetime.now(UTC))
    headers: dict[str, str] = field(default_factory=dict)
    status: int = 200


class Origin:
    """Serves `documents` by path. An entry may be a function of the request, to script a fault."""

    def __init__(self) -> None:
        self.documents: dict[str, Document | Callable[[Request], Document]] = {}
        self.requests: list[Request] = []
        self._server: _Server | None = None
        self._placeholder = reserve_port()
        self.port: int = self._placeholder.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.start()

    def put(self, path: str, body: bytes | str, **fields: Any) -> None:
        """Add or replace a document; `fields` are those of `Document`."""
        self.documents[path] = Document(body.encode() if isinstance(body, str) else body, **fields)

    def put_json(self, path: str, value: object, **fields: Any) -> None:
        self.put(path, json.dumps(value), **{"content_type": "application/json", **fields})

    def put_folder(self, prefix: str, folder: Path) -> None:
        """Serve every file below `folder`, last modified when the file was."""
        for file in folder.rglob("*"):
            if file.is_file():
                modified = datetime.fromtimestamp(file.stat().st_mtime, UTC)
                self.put(f"{prefix}/{file.relative_to(folder)}", file.read_bytes(), modified=modified)

    def body(self, path: str) -> bytes:
        return self._find(Request("GET", path)).body

    def start(self, tls: ssl.SSLContext | None = None) -> None:
        self._server = _Server(self)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self) -> None:
        """Drop open connections and refuse new ones, until `start`."""
        if server := self._server:
            self._server = None
            server.shutdown()
            server.server_close()
            for connection in server.connections:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.stop()
        self._placeholder.close()

    def answer(self, request: Request) -> Document:
        self.requests.append(request)
        return self._find(request)

    def _find(self, request: Request) -> Document:
        entry = self.documents.get(request.path, Document(b"not found\n", "text/plain", status=404))
        return entry(request) if callable(entry) else entry


def reserve_port(port: int = 0) -> socket.socket:
    """Hold a port without listening: connections are refused, and port 0 never yields it to another test.

    A server that sets SO_REUSEADDR and names the port can still listen on it.
    """
    placeholder = socket.socket()
    placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    placeholder.bind(("127.0.0.1", port))
    return placeholder


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, origin: Origin) -> None:
        super().__init__(("127.0.0.1", origin.port), _Handler)
        self.origin = origin
        self.connections: list[socket.socket] = []


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.connections.append(self.connection)
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        document = self.server.origin.answer(Request(self.command, unquote(path), query, self.headers, body))
        headers = {
            "Content-Type": document.content_type,
            "Content-Length": str(len(document.body)),
            # MD5, because Bundler 2.3 checks that an ETag is one.
            "ETag": f'"{hashlib.md5(document.body).hexdigest()}"',
            "Last-Modified": format_datetime(document.modified, usegmt=True),
            **document.headers,
        }
        unchanged = document.status == 200 and self._already_holds(headers)
        self.send_response(304 if unchanged else document.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD" and not unchanged:
            self.wfile.write(document.body)

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_POST(self) -> None:
        self.do_GET()

    def _already_holds(self, headers: dict[str, str]) -> bool:
        if etag := self.headers["If-None-Match"]:
            return etag == headers["ETag"]
        return self.headers["If-Modified-Since"] == headers["Last-Modified"]

    def log_message(self, format: str, *args: Any) -> None:
        """`Origin.requests` is the log."""
