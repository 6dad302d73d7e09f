"""Forty CI runners at once on a warm cache, replaying the requests of real installs."""

import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

from .. import traces
from ..bench import Bench, ready
from ..load import Load, apply, check_all
from ..origin import representation
from ..resources import Resource
from ..results import RATE, Against, Row, Target, attempt
from ..servers import Server
from .hot import SMALL_HIT_TARGETS

# How many answers are checked in full again after the load.
RECHECKED = 100
RATE_TARGETS = [Target(Against.AWARE_PEER, 2)]
P99_TARGETS = [Target(Against.AWARE_PEER, 0.5)]
PEAK_TARGETS = [Target(Against.LIMIT, 50)]

# Bytes on the wire, by whether gzip was asked for.
Sizes = dict[bool, dict[Resource, int]]


def run(bench: Bench) -> Iterator[Row]:
    bursts = {ecosystem: traces.burst(bench, ecosystem) for ecosystem in traces.JOBS if bench.products_for(ecosystem)}
    with ExitStack() as stack:
        fillings: dict[str, dict[Server, Future[Sizes]]] = {}
        # Nothing is timed yet, so all servers fill their caches side by side.
        with ThreadPoolExecutor(max_workers=len(bench.products) * len(traces.JOBS)) as pool:
            for ecosystem, requests in bursts.items():
                servers = stack.enter_context(bench.running(bench.products_for(ecosystem)))
                fillings[ecosystem] = {server: pool.submit(_fill, server, requests) for server in servers}
        # Writing the new caches out must not fall into anyone's turn.
        os.sync()
        for ecosystem, requests in bursts.items():
            yield from _measure(bench, fillings[ecosystem], _title(ecosystem, requests), requests)


def _title(ecosystem: str, requests: list[Resource]) -> str:
    sizes = {resource.source: representation(resource, gzip=False)[0].stat().st_size for resource in set(requests)}
    return f"CI burst: {ecosystem}, {len(requests):,} requests, {len(sizes):,} URLs, {sum(sizes.values()) / 1e6:.0f} MB"


def _measure(bench: Bench, fillings: dict[Server, Future[Sizes]], table: str, requests: list[Resource]) -> list[Row]:
    usual = Load(requests, traces.RUNNERS)
    small = {resource for resource in set(requests) if not resource.is_large_file}
    spread = replace(usual, requests=[resource for resource in requests if resource in small])
    variants = [
        ("keep-alive, gzip", usual, RATE_TARGETS, P99_TARGETS),
        ("no keep-alive, gzip", replace(usual, keep_alive=False), RATE_TARGETS, P99_TARGETS),
        ("keep-alive, no gzip", replace(usual, compress=False), RATE_TARGETS, P99_TARGETS),
        ("spread: indexes and small files", spread, SMALL_HIT_TARGETS, []),
    ]
    measured = [
        (
            load,
            Row(table, work, RATE, rate_targets),
            Row(table, f"{work}: p99", "ms", p99_targets),
            Row(table, f"{work}: median", "ms"),
            Row(table, f"{work}: processor time a reply", "µs"),
            Row(table, f"{work}: the rate that would fill wrk's core", RATE),
        )
        for work, load, rate_targets, p99_targets in variants
    ]
    peak = Row(table, "peak memory, filling the cache included", "MB", PEAK_TARGETS)
    rows = [*(row for _, *figures in measured for row in figures), peak]

    sizes = {}
    for server, filling in fillings.items():
        with attempt(server.name, *rows):
            sizes[server] = filling.result()
    for load, rate, p99, median, cost, ceiling in measured:
        for server in bench.turns(list(sizes)):
            if ready(server, rate, p99):
                with attempt(server.name, rate, p99, median, cost, ceiling):
                    outcome = apply(load, server, sizes[server][load.compress], bench.seconds)
                    rate.add(server.name, outcome.rate)
                    p99.add(server.name, outcome.p99_ms)
                    median.add(server.name, outcome.median_ms)
                    cost.add(server.name, outcome.server_us)
                    ceiling.add(server.name, 1e6 / outcome.wrk_us)
    for server in sizes:
        with attempt(server.name, *rows):
            peak.add(server.name, server.process.peak_mb())
            check_all(server, requests[:RECHECKED])
    return rows


def _fill(server: Server, requests: list[Resource]) -> Sizes:
    """Cache everything in both encodings."""
    server.process.settle()  # Fails with the reason if the server did not start.
    plain = check_all(server, requests, compress=False)
    # Archives do not compress, so their size is the same whatever the client accepts.
    text = [item for item in plain if item.is_rewritten or item.path.endswith(".metadata")]
    gzipped = plain | check_all(server, text)
    server.process.settle()
    return {True: gzipped, False: plain}
