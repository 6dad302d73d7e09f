"""Depsilo alone, with a large catalogue and request log: lists, tools, commands and eviction."""

import json
import math
import os
import random
import re
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from .. import commands, seeds
from ..bench import Bench
from ..commands import BenchError
from ..fetch import exchange, fetch
from ..load import Load, apply, check_all
from ..products import DEPSILO
from ..resources import npm_index
from ..results import RATE, Against, Row, Target, attempt
from ..servers import Server
from .footprint import restart_ms

SIZES = (100_000, 1_000_000)
QUICK = [Target(Against.LIMIT, 50)]
# Several people with a page open, each of which asks about once a second.
POLL_PAUSE = 0.1
EVICTION_SECONDS = 60
TIMED_EVICTIONS = 3000
CACHED = npm_index("ms")

# A search that finds nothing reads the most.
LISTS = (
    "admin/cache",
    "admin/cache?adapter_type=cargo&page=20",
    "admin/cache?search=library",
    "admin/cache?search=nowhere",
    "admin/cache/distribution",
    "admin/cache/indexes",
    "admin/cache/indexes?adapter_type=cargo&status=stale",
    "admin/cache/indexes?search=library&status=fresh",
    "admin/cache/indexes?search=nowhere",
    "admin/cache/cleanup/preview",
    "packages",
    "packages?sort=size&type=cargo",
    "packages?sort=name&q=nowhere",
    "packages?sort=recent&q=nowhere",
    "packages/cargo/0-library-0",
    "admin/logs",
    "admin/logs?result=miss",
    "admin/logs?result=failed&adapter_type=cargo",
    "admin/logs?search=0-library-0",
    "admin/logs?search=nowhere",
    "admin/logs?ip=192.0.2.255",
    "admin/audit-logs",
    "admin/audit-logs?package=nowhere",
    "admin/quarantine/held",
    "admin/quarantine/events",
    "admin/quarantine/events?package=nowhere",
    "admin/security/vulnerabilities",
    "admin/blocklist/exposure",
    "admin/projects",
    "admin/projects/1/packages?search=nowhere",
    "admin/projects/1/sbom",
    "admin/doctor",
    "admin/upstreams",
    "admin/dashboard",
    "admin/dashboard/trends?range=7d",
    "admin/dashboard/recent-downloads",
    "admin/bandwidth?range=90d",
    "stats",
)
TOOLS: tuple[tuple[str, Mapping[str, object]], ...] = (
    ("depsilo_status", {}),
    ("depsilo_doctor", {}),
    ("depsilo_configure", {"ecosystem": "npm"}),
    ("depsilo_search", {"query": "library"}),
    ("depsilo_search", {"query": "nowhere"}),
    ("depsilo_recent", {"ecosystem": "cargo", "only_miss": True}),
    ("depsilo_warmup", {"ecosystem": "npm", "packages": ["ms"]}),
)


class Slice(NamedTuple):
    hits: int
    seconds: float


class Operator:
    """Uses a server's API and commands with a token made on its box."""

    def __init__(self, server: Server) -> None:
        self.server, self._token = server, ""
        self._token = self.command("token", "create", "bench", "--permissions", "readwrite").strip()

    def command(self, *words: str) -> str:
        env = {**self.server.product.env, "DEPSILO_URL": self.server.base, "DEPSILO_TOKEN": self._token}
        return commands.run([self.server.product.executable, *words], cwd=self.server.folder, env=env)

    def call(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        with exchange(method, self.server.base + path, headers, 60, json.dumps(body) if body else None) as response:
            return dict(json.load(response))

    def get(self, path: str) -> dict[str, Any]:
        return self.call("GET", f"/api/v1/{path}")

    def tool(self, name: str, arguments: Mapping[str, object]) -> None:
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        answer = self.call("POST", "/mcp", request)
        if "error" in answer or answer["result"]["isError"]:
            raise BenchError(f"{name}: {answer}")


def run(bench: Bench) -> Iterator[Row]:
    for count in SIZES:
        with bench.running([product for product in bench.products if product.name == DEPSILO]) as servers:
            for server in servers:
                table = f"Scale: {count:,} entries and log rows"
                prepared = Row(table, "start to first hit", "ms", QUICK)
                with attempt(DEPSILO, prepared):
                    operator = _prepare(server, count)
                    for _ in range(bench.rounds):
                        prepared.add(DEPSILO, restart_ms(server, CACHED))
                yield prepared
                if not prepared.failures:
                    yield from _timings(bench, table, operator)
                    yield from _hit_rates(bench, table, operator)
                    yield _eviction(table, operator)


def _prepare(server: Server, count: int) -> Operator:
    server.stop()
    seeds.plant(server.folder / "state/data", count)
    # Or the server's first commit would wait for the copies to reach the disk.
    os.sync()
    server.start()
    operator = Operator(server)
    totals = [operator.get(path)["total"] for path in ("admin/cache", "admin/logs")]
    if totals != [count, count]:
        raise BenchError(f"the server sees {totals} entries and log rows, not {count}")
    for number in range(seeds.PROJECTS):
        operator.call("POST", "/api/v1/admin/projects", {"name": f"project {number}"})
    seeded = ["admin/quarantine/events", "admin/projects/1/packages"]
    if operator.get("admin/blocklist/status")["entry_count"]:
        seeded += ["admin/quarantine/held", "admin/security/vulnerabilities", "admin/blocklist/exposure"]
    if empty := [path for path in seeded if not operator.get(path)["total"]]:
        raise BenchError(f"{empty} list nothing, so timing them would show nothing")
    server.get(CACHED)
    return operator


def _calls(operator: Operator) -> dict[str, Callable[[], object]]:
    lists: dict[str, Callable[[], object]] = {f"GET {path}": partial(operator.get, path) for path in LISTS}
    return lists | {f"MCP {name} {json.dumps(given)}": partial(operator.tool, name, given) for name, given in TOOLS}


def _timings(bench: Bench, table: str, operator: Operator) -> Iterator[Row]:
    processes = {f"depsilo {name}": partial(operator.command, name) for name in ("status", "init-agent")}
    works: dict[str, Callable[[], object]] = {**_calls(operator), **processes}
    for title, work in works.items():
        row = Row(table, title, "ms", QUICK)
        with attempt(DEPSILO, row):
            for _ in range(bench.rounds):
                began = time.perf_counter()
                work()
                row.add(DEPSILO, (time.perf_counter() - began) * 1000)
        yield row


def _hit_rates(bench: Bench, table: str, operator: Operator) -> Iterator[Row]:
    """Under one unbroken load, a slice of time with a list or tool in it is paired with one that has a trifling call.

    The rate of a load drifts by far more than a list costs, but hardly from one slice to the next. Each pair's order
    is drawn by lot, or the server's own periodic work would always fall on the same side.
    """
    quiet, polled = Row(table, "hits", RATE), Row(table, "hits beside ten lists or tools a second", RATE)
    lost = Row(table, "hits lost", "%", [Target(Against.LIMIT, 5)])
    server, load = operator.server, Load([CACHED], connections=32)

    def hits() -> int:
        metrics = fetch(f"{server.base}/metrics", "*/*", compress=False, timeout=60).wire.decode()
        return sum(map(int, re.findall(r'^depsilo_requests_total{.*hit="true"} (\d+)$', metrics, re.MULTILINE)))

    def slice_of(call: Callable[[], object]) -> Slice:
        before, began = hits(), time.perf_counter()
        call()
        # What a call leaves for the server to do counts as its own.
        time.sleep(max(POLL_PAUSE / 4, began + POLL_PAUSE - time.perf_counter()))
        return Slice(hits() - before, time.perf_counter() - began)

    def pair(call: Callable[[], object]) -> tuple[Slice, Slice]:
        if lot.getrandbits(1):
            return slice_of(trifle), slice_of(call)
        beside = slice_of(call)
        return slice_of(trifle), beside

    calls, trifle, lot = _calls(operator).values(), partial(operator.call, "GET", "/health"), random.Random(0)
    with attempt(DEPSILO, quiet, polled, lost), ThreadPoolExecutor(1) as pool:
        sizes = check_all(server, load.requests)
        for _ in range(bench.rounds):
            loading = pool.submit(apply, load, server, sizes, math.ceil(2 * len(calls) * POLL_PAUSE) + 6)
            time.sleep(0.5)
            pairs = list(map(pair, calls))
            if loading.done():
                raise BenchError("the load ended before the last list")
            loading.result()
            without, beside = (
                sum(part.hits for part in side) / sum(part.seconds for part in side)
                for side in zip(*pairs, strict=True)
            )
            quiet.add(DEPSILO, without)
            polled.add(DEPSILO, beside)
            lost.add(DEPSILO, (1 - beside / without) * 100)
    yield from (quiet, polled, lost)


def _eviction(table: str, operator: Operator) -> Row:
    """Lowers the limit to just under what is held, and times the start of the eviction that follows."""
    row = Row(table, "evicting 1,000 entries, without their files", "ms")

    def held() -> tuple[int, int]:
        cache = operator.get("admin/cache/distribution")
        return sum(kind["file_count"] for kind in cache["by_type"]), cache["total_size"]

    with attempt(DEPSILO, row):
        entries, size = held()
        limits = {"max_size_gb": size * 0.999 / 2**30, "lru_threshold": 100}
        operator.call("PUT", "/api/v1/admin/settings", {"cache": limits})
        deadline, began = time.perf_counter() + EVICTION_SECONDS, None
        while entries - (left := held()[0]) < TIMED_EVICTIONS:
            if began is None and left < entries:
                began, entries = time.perf_counter(), left
            if time.perf_counter() > deadline:
                raise BenchError(f"eviction took more than {EVICTION_SECONDS} s")
            time.sleep(0.005)
        if began is None:
            raise BenchError("eviction ended before it was seen to begin")
        row.add(DEPSILO, (time.perf_counter() - began) * 1e6 / (entries - left))
    return row
