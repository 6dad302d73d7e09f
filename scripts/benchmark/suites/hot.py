"""Hits on one URL at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..bench import Bench, ready
from ..corpus import apt, oci
from ..load import Load, apply, check_all
from ..resources import Resource, npm_index, pypi_index, recorded_file
from ..results import RATE, Against, Row, Target, attempt
from ..servers import Server

SMALL_HIT_TARGETS = [Target(Against.AWARE_PEER, 2), Target(Against.NGINX, 0.85)]
LARGE_FILE_TARGETS = [Target(Against.ANY_PEER, 1)]


@dataclass(frozen=True)
class Case:
    work: str
    resource: Resource
    # Large answers need few connections to keep a server busy.
    connections: int = 32


def run(bench: Bench) -> Iterator[Row]:
    with bench.running(bench.products) as servers:
        for title, cases in _cases().items():
            for case in cases:
                able = [server for server in servers if case.resource.ecosystem in server.prefixes]
                yield _measure(bench, able, f"Hot hits: {title}", case)


def _cases() -> dict[str, list[Case]]:
    return {
        "npm": [
            Case("small index, ms", npm_index("ms")),
            Case("medium index, express", npm_index("express")),
            Case("large index, typescript", npm_index("typescript"), connections=4),
            Case("small file", recorded_file("npm", "ms/-/*.tgz")),
            Case("large file", recorded_file("npm", "typescript/-/typescript-5.*.tgz"), connections=8),
        ],
        "PyPI": [
            Case("small index, flask", pypi_index("flask")),
            Case("medium index, pandas", pypi_index("pandas")),
            Case("large index, grpcio", pypi_index("grpcio"), connections=4),
            Case("small file", recorded_file("pypi", "packages/blinker-*.whl")),
            Case("large file", recorded_file("pypi", "packages/numpy-*.whl"), connections=8),
        ],
        "APT": [
            Case("index", Resource("apt", apt.INDEX)),
            Case("small file", recorded_file("apt", "debian/pool/main/wrk_*.deb")),
            Case("large file", recorded_file("apt", "debian/pool/main/*.deb"), connections=8),
        ],
        "OCI": [
            Case("manifest by digest", recorded_file("docker", f"{oci.IMAGE}/manifests/*", oci.MANIFEST_TYPE)),
            Case("layer", recorded_file("docker", f"{oci.IMAGE}/blobs/*"), connections=8),
        ],
    }


def _measure(bench: Bench, servers: list[Server], table: str, case: Case) -> Row:
    resource = case.resource
    work = case.work if resource.is_rewritten else f"{case.work}, {resource.source.stat().st_size / 1000:,.1f} kB"
    row = Row(table, work, RATE, LARGE_FILE_TARGETS if resource.is_large_file else SMALL_HIT_TARGETS)
    load = Load([resource], case.connections)
    sizes = {}
    for server in servers:
        if ready(server, row):
            with attempt(server.name, row):
                server.get(resource)
                sizes[server] = check_all(server, load.requests)
    for server in bench.turns(servers):
        if ready(server, row):
            with attempt(server.name, row):
                row.add(server.name, apply(load, server, sizes[server], bench.seconds).rate)
                server.get(resource)
    return row
