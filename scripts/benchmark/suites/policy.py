"""What a full malware list and many rules cost: Depsilo with both, against Depsilo with neither."""

import json
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import replace

from ..bench import Bench, ready
from ..commands import BenchError
from ..commands import run as run_command
from ..corpus import malware
from ..load import Load, apply, check_all
from ..origin import FEED
from ..places import ORIGIN
from ..products import DEPSILO, depsilo
from ..resources import npm_index, recorded_file
from ..results import RATE, Against, Row, Target, attempt
from ..servers import Server
from .footprint import BRIEF_REST

TABLE = "Policy"
PLAIN = "no policy"
RULES = 1_000
SYNC_SECONDS = 300
FEED_SETTINGS = {
    "DEPSILO_SUPPLY_CHAIN_BLOCKLIST_MIRROR_URL": ORIGIN + FEED,
    # Only when asked, so that the sync is measured alone.
    "DEPSILO_SUPPLY_CHAIN_BLOCKLIST_SYNC_INTERVAL": "0",
}


def run(bench: Bench) -> Iterator[Row]:
    executable = next((product.executable for product in bench.products if product.name == DEPSILO), None)
    if executable is None:
        return
    sync_time = Row(TABLE, f"sync of {malware.RECORDS:,} records", "s")
    sync_peak = Row(TABLE, "peak memory of that sync", "MB", [Target(Against.LIMIT, 50)])
    hits = Row(TABLE, f"hits, with those records and {RULES:,} rules", RATE)
    lost = Row(TABLE, "hits lost", "%", [Target(Against.LIMIT, 5)])
    idle = Row(TABLE, "idle memory", "MB")
    grown = Row(TABLE, "idle memory added", "MB", [Target(Against.LIMIT, 2)])

    plain = depsilo(executable, bench.scratch, policy=False)
    products = [replace(plain, env={**plain.env, **FEED_SETTINGS}), replace(plain, name=PLAIN)]
    with bench.running(products) as servers:
        with attempt(DEPSILO, sync_time, sync_peak, hits, lost, idle, grown):
            _sync(servers[0], sync_time, sync_peak)
            _add_rules(servers[0])
        _measure(bench, servers, hits, idle)
    if len(rates := hits.medians()) == len(products):
        lost.add(DEPSILO, 100 * (1 - rates[DEPSILO] / rates[PLAIN]))
    if len(sizes := idle.medians()) == len(products):
        grown.add(DEPSILO, sizes[DEPSILO] - sizes[PLAIN])
    yield from (sync_time, sync_peak, hits, lost, idle, grown)


def _sync(server: Server, seconds: Row, peak: Row) -> None:
    began = time.perf_counter()
    status = json.loads(_on_box(server, "blocklist", "sync", "npm", "--json"))
    seconds.add(DEPSILO, time.perf_counter() - began)
    peak.add(DEPSILO, server.process.peak_mb())
    if status["entry_count"] != malware.RECORDS:
        raise BenchError(f"the list has {status['entry_count']} records")


def _add_rules(server: Server) -> None:
    token = _on_box(server, "token", "create", "benchmark", "--permissions", "readwrite").strip()
    for number in range(RULES):
        name, version = (f"unwanted-{number}", ">=1.0.0, <2.0.0") if number % 2 else (f"@unwanted-{number}/*", "*")
        rule = {"ecosystem": "npm", "package_name": name, "version": version, "action": "deny", "reason": "unwanted"}
        headers = {"Authorization": f"Bearer {token}"}
        request = urllib.request.Request(f"{server.base}/api/v1/admin/rules", json.dumps(rule).encode(), headers)
        try:
            urllib.request.urlopen(request).close()
        except OSError as error:
            raise BenchError(f"cannot add a rule: {error}") from error


def _measure(bench: Bench, servers: list[Server], hits: Row, idle: Row) -> None:
    load = Load([npm_index("ms"), recorded_file("npm", "ms/-/*.tgz")], connections=32)
    sizes = {}
    for server in servers:
        with attempt(server.name, hits, idle):
            check_all(server, load.requests)
            server.stop()
            server.start()
            sizes[server] = check_all(server, load.requests)
    time.sleep(BRIEF_REST)
    for server in servers:
        with attempt(server.name, idle):
            idle.add(server.name, server.process.memory_mb())
    for server in bench.turns(servers):
        if ready(server, hits):
            with attempt(server.name, hits):
                hits.add(server.name, apply(load, server, sizes[server], bench.seconds).rate)


def _on_box(server: Server, *arguments: str) -> str:
    return run_command([server.product.executable, *arguments], server.folder, server.product.env, SYNC_SECONDS)
