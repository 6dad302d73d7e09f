"""Misses, with a delay added upstream, beside a direct fetch. Every round starts on empty caches."""

import hashlib
import time
from collections.abc import Iterator
from dataclasses import dataclass

from ..bench import Bench, ready
from ..commands import BenchError
from ..corpus.layout import OVERSIZED
from ..resources import Resource, npm_index, pypi_index, recorded_file
from ..results import Against, Row, Target, attempt
from ..servers import Endpoint, Server

DELAY_MS = 50
TIMEOUT_SECONDS = 15
# What each ecosystem's index promises of a file. No last byte can leave before it is known.
CHECKSUMS = {"npm": "sha512", "pypi": "sha256"}
FILE_TARGETS = [Target(Against.DIRECT, 1.1)]
INDEX_TARGETS = [Target(Against.AWARE_PEER, 1)]


@dataclass(frozen=True)
class Miss:
    resource: Resource
    total: Row
    first_byte: Row | None = None
    peak: Row | None = None
    sent: Row | None = None
    checksum: Row | None = None
    # A client reads this index before it asks for the file.
    after: Resource | None = None

    @property
    def rows(self) -> list[Row]:
        return [row for row in (self.first_byte, self.total, self.peak, self.sent, self.checksum) if row]


def run(bench: Bench) -> Iterator[Row]:
    for ecosystem in ("npm", "pypi"):
        misses = _misses(ecosystem)
        with bench.origin.delayed(DELAY_MS / 1000):
            for product in bench.turns([None, *bench.products_for(ecosystem)]):
                with bench.running([product] if product else []) as servers:
                    for miss in misses:
                        _measure(servers[0] if product else Endpoint(), miss)
        yield from (row for miss in misses for row in miss.rows)
        yield from _growth(*misses[-2:])


def _misses(ecosystem: str) -> list[Miss]:
    table = f"Cold misses, {DELAY_MS} ms upstream: {ecosystem}"
    index = npm_index if ecosystem == "npm" else pypi_index

    def file_miss(package: str, is_large: bool) -> Miss:
        file = recorded_file(ecosystem, f"{package}/-/*.tgz" if ecosystem == "npm" else f"packages/{package}-*.whl")
        work = f"file, {file.source.stat().st_size / 1000:,.0f} kB"
        first_byte, total = (Row(table, f"{work}: {part}", "ms", FILE_TARGETS) for part in ("first byte", "total"))
        checksum = Row(table, f"{work}: its {CHECKSUMS[ecosystem]} alone, by OpenSSL", "ms") if is_large else None
        return Miss(file, total, first_byte, checksum=checksum, after=index(package))

    def index_miss(package: str) -> Miss:
        work = f"index, {OVERSIZED[package] // 10**6} MB" if package in OVERSIZED else f"index, {package}"
        peak = Row(table, f"{work}: peak memory", "MB") if package in OVERSIZED else None
        total, sent = Row(table, f"{work}: total", "ms", INDEX_TARGETS), Row(table, f"{work}: sent", "kB")
        return Miss(index(package), total, peak=peak, sent=sent)

    small, large, usual = {"npm": ("debug", "prettier", "express"), "pypi": ("flask", "numpy", "pandas")}[ecosystem]
    return [file_miss(small, False), file_miss(large, True), *map(index_miss, [usual, *OVERSIZED])]


def _measure(endpoint: Endpoint, miss: Miss) -> None:
    server = endpoint if isinstance(endpoint, Server) else None
    if server and not ready(server, *miss.rows):
        return
    with attempt(endpoint.name, *miss.rows):
        if miss.after:
            endpoint.get(miss.after)
        if server:
            server.process.settle()
            server.process.forget_peak()
        reply = endpoint.get(miss.resource, timeout=TIMEOUT_SECONDS)
        if reply.first_byte_ms < DELAY_MS:
            raise BenchError(f"{miss.resource.path} came too soon to have been a miss")
        miss.total.add(endpoint.name, reply.total_ms)
        if miss.first_byte:
            miss.first_byte.add(endpoint.name, reply.first_byte_ms)
        if miss.peak and server:
            miss.peak.add(server.name, server.process.peak_mb())
        if miss.sent:
            miss.sent.add(endpoint.name, len(reply.wire) / 1000)
        if miss.checksum and not server:
            began = time.perf_counter()
            hashlib.new(CHECKSUMS[miss.resource.ecosystem], reply.wire)
            miss.checksum.add(endpoint.name, (time.perf_counter() - began) * 1000)


def _growth(smaller: Miss, larger: Miss) -> Iterator[Row]:
    """Ten times the document may take ten times the time, in about the same memory."""
    for what, limit, before, after in zip(("time", "memory"), (10, 1.25), smaller.rows, larger.rows, strict=False):
        row = Row(before.table, f"ten times the index: {what}", "times", [Target(Against.LIMIT, limit)])
        row.failures = before.failures | after.failures
        for name in before.medians().keys() & after.medians().keys():
            row.add(name, after.medians()[name] / before.medians()[name])
        yield row
