"""Depsilo alone: each ecosystem's hits beside npm's, and its memory while very large things pass through."""

import dataclasses
import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from ..bench import Bench
from ..commands import BenchError, Command
from ..fetch import exchange, fetch
from ..load import Load, apply
from ..products import AGE_RULE, DEPSILO, NPM_HITS, config_file
from ..resources import Resource
from ..results import RATE, Against, Row, Target, attempt
from ..servers import FILL_SECONDS, Server

MB = 1_000_000
CONNECTIONS = 32
MODEL = f"/huggingface/acme/model/resolve/{'1' * 40}/model.safetensors"
# One small index of each ecosystem: its path on the server, its path below the upstream, and its content.
INDEXES = {
    "npm": ("/npm/tea", "/tea", '{"name":"tea","versions":{"1.0.0":{"dist":{"tarball":"tea-1.0.0.tgz"}}}}'),
    "pypi": ("/pypi/simple/tea/", "/simple/tea/", '<a href="tea-1.0.tar.gz">tea-1.0.tar.gz</a>'),
    "apt": ("/apt/dists/a/Release", "/dists/a/Release", "Suite: a\n"),
    "go": ("/go/a.example/@v/list", "/a.example/@v/list", "v1.0.0\n"),
    "cargo": ("/crates/3/t/tea", "/3/t/tea", '{"name":"tea","vers":"1.0.0"}\n'),
    "maven": ("/maven/a/tea/maven-metadata.xml", "/a/tea/maven-metadata.xml", "<metadata></metadata>"),
    "rubygems": ("/rubygems/info/tea", "/info/tea", f"---\n1.0.0 |checksum:{'0' * 64}\n"),
    "composer": ("/composer/p2/a/tea.json", "/p2/a/tea.json", '{"packages":{"a/tea":[{"version":"1.0.0"}]}}'),
    "nuget": (
        "/nuget/v3/index.json",
        "/v3/index.json",
        '{"resources":[{"@id":"https://upstream.example/","@type":"PackageBaseAddress/3.0.0"}]}',
    ),
    "conda": ("/conda/a/noarch/repodata.json", "/a/noarch/repodata.json", '{"info":{},"packages":{}}'),
    "cran": ("/cran/src/contrib/PACKAGES", "/src/contrib/PACKAGES", "Package: tea\nVersion: 1.0\n"),
    "alpine": ("/alpine/a/Packages.adb", "/a/Packages.adb", "ADB."),
    "helm": ("/helm/index.yaml", "/index.yaml", "apiVersion: v1\nentries: {}\n"),
    "huggingface": ("/huggingface/api/models/a/tea", "/api/models/a/tea", '{"id":"a/tea"}'),
    "docker": ("/v2/a/tea/manifests/1", "/v2/a/tea/manifests/1", '{"schemaVersion":2}'),
    "rpm": ("/rpm/repodata/repomd.xml", "/repodata/repomd.xml", "<repomd></repomd>"),
    "files": ("/files/index.json", "/index.json", "[]"),
}
# What the indexes above lead to, by upstream path.
COMPANIONS = {"/composer/packages.json": '{"metadata-url":"/composer/p2/%package%.json"}'}


def run(bench: Bench) -> Iterator[Row]:
    with _origin() as origin:
        sections = "".join(f'[[{name}.upstreams]]\nurl = "{origin}/{name}"\n' for name in INDEXES)
        config = config_file(
            bench.scratch, "ecosystems.toml", f"[server]\ndefault_upstreams = false\n{sections}{AGE_RULE}"
        )

        def configure(_folder: Path, port: int) -> Command:
            return ["serve", "--port", str(port), "--config", config]

        own = (product for product in bench.products if product.name == DEPSILO)
        with bench.running(
            [dataclasses.replace(one, prefixes={"any": ""}, configure=configure) for one in own]
        ) as servers:
            for server in servers:
                yield from _hits(bench, server)
                for work, (path, size, _) in LARGE.items():
                    yield from _passage(server, f"{work}, {size / MB:,.0f} MB", path, size)


def _hits(bench: Bench, server: Server) -> list[Row]:
    rows = {name: Row("Hits in each ecosystem", name, RATE, [Target(Against.NPM, 0.85)]) for name in INDEXES}
    for name in bench.turns(list(rows)):
        with attempt(DEPSILO, rows[name]):
            index = Resource("any", INDEXES[name][0])
            size = len(fetch(server.url(index), index.accept, compress=True, timeout=FILL_SECONDS).wire)
            rows[name].add(DEPSILO, apply(Load([index], CONNECTIONS), server, {index: size}, bench.seconds).rate)
    npm = rows.pop("npm")
    for row in rows.values():
        if npm.failures:
            row.failures |= npm.failures
        else:
            row.samples[NPM_HITS] = npm.samples[DEPSILO]
    return list(rows.values())


def _passage(server: Server, work: str, path: str, size: int) -> Iterator[Row]:
    peak = Row("Very large misses", f"{work}: peak memory", "MB", [Target(Against.LIMIT, 100)])
    total = Row(peak.table, f"{work}: total", "s")
    with attempt(DEPSILO, peak, total):
        server.process.forget_peak()
        received, began = 0, time.perf_counter()
        with exchange("GET", server.base + path, {}, FILL_SECONDS) as reply:
            while block := reply.read(MB):
                received += len(block)
        total.add(DEPSILO, time.perf_counter() - began)
        # A rewritten document differs a little in size.
        if reply.length or received < size * 0.95:
            raise BenchError(f"GET {path}: {received} of about {size} bytes")
        server.process.settle()
        peak.add(DEPSILO, server.process.peak_mb())
    yield from (peak, total)


def _document(opening: str, member: Callable[[int], str], size: int) -> Iterator[bytes]:
    """JSON of exactly `size` bytes: `opening`, as many members as fit, and padding."""
    left = size - len(opening) - len("}}")
    yield opening.encode()
    for first in range(0, size, 10):
        block = ",".join(member(number) for number in range(first, first + 10))
        block = f",{block}" if first else block
        if len(block) > left:
            break
        left -= len(block)
        yield block.encode()
    yield b" " * left + b"}}"


def _conda_index(size: int) -> Iterator[bytes]:
    depends = json.dumps([f"library-{number} >=1.2.3,<2.0a0" for number in range(12)])

    def record(number: int) -> str:
        name, version = f"package-{number // 20}", f"1.{number % 20}"
        return (
            f'"{name}-{version}-h0_0.conda":{{"name":"{name}","version":"{version}","build":"h0_0",'
            f'"depends":{depends},"md5":"{number:032x}","sha256":"{number:064x}","size":1,"timestamp":1700000000000}}'
        )

    return _document('{"info":{"subdir":"linux-64"},"packages":{},"packages.conda":{', record, size)


def _npm_document(size: int) -> Iterator[bytes]:
    needs = json.dumps({f"@scope/dependency-{number}": "^10.20.30" for number in range(300)})

    def version(number: int) -> str:
        dist = f'{{"tarball":"huge/-/huge-1.{number}.0.tgz","shasum":"{number:040x}"}}'
        return f'"1.{number}.0":{{"name":"huge","version":"1.{number}.0","dependencies":{needs},"dist":{dist}}}'

    return _document('{"name":"huge","dist-tags":{"latest":"1.0.0"},"versions":{', version, size)


def _model(size: int) -> Iterator[bytes]:
    block = bytes(MB)
    return (block for _ in range(size // MB))


# Each has the same path on the server and on the origin.
LARGE: dict[str, tuple[str, int, Callable[[int], Iterator[bytes]]]] = {
    "conda index": ("/conda/a/linux-64/repodata.json", 250 * MB, _conda_index),
    "npm document": ("/npm/huge", 100 * MB, _npm_document),
    "model file": (MODEL, 5000 * MB, _model),
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        small = {f"/{name}{source}": text for name, (_, source, text) in INDEXES.items()} | COMPANIONS
        answers: dict[str, tuple[int, Iterable[bytes]]] = {
            **{path: (len(text), [text.encode()]) for path, text in small.items()},
            **{path: (size, make(size)) for path, size, make in LARGE.values()},
        }
        size, blocks = answers.get(self.path, (0, []))
        self.send_response(HTTPStatus.OK if size else HTTPStatus.NOT_FOUND)
        self.send_header("Content-Length", str(size))
        self.send_header("Content-Type", "text/html" if "/simple/" in self.path else "application/json")
        self.end_headers()
        if self.command == "GET":
            self.wfile.writelines(blocks)

    do_HEAD = do_GET


@contextmanager
def _origin() -> Iterator[str]:
    """An upstream that makes its content as it sends it, so that the corpus need not hold gigabytes."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
