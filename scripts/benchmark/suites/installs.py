"""Whole installs by real clients, each with an empty cache of its own, from a warm server."""

import time
from collections.abc import Iterator

from .. import clients
from ..bench import Bench, ready
from ..commands import BenchError
from ..products import NGINX
from ..results import Against, Row, Target, attempt
from ..servers import Endpoint

PROJECT = "service"
TARGETS = [Target(Against.AWARE_PEER, 1)]
INSTALLS = {
    "uv sync": clients.UV_LOCKED,
    "uv sync, no lockfile": clients.UV_RESOLVING,
    "pnpm install": clients.PNPM_LOCKED,
    "npm ci": clients.NPM_CI,
    "cargo fetch": clients.CARGO_FETCH,
}


def run(bench: Bench) -> Iterator[Row]:
    wanted = {client.ecosystem for client in INSTALLS.values()}
    with bench.running([product for product in bench.products if wanted & product.prefixes.keys()]) as everyone:
        for work, client in INSTALLS.items():
            # nginx does not rewrite links, so a client that follows them would bypass it.
            servers = [s for s in everyone if client.ecosystem in s.prefixes and (client.lockfile or s.name != NGINX)]
            if not servers:
                continue
            _, packages = _install(bench, client, Endpoint())
            row = Row("Installs", f"{work}, {packages} packages", "s", TARGETS)
            for server in servers:
                if ready(server, row):
                    with attempt(server.name, row):
                        _install(bench, client, server)
            for server in bench.turns(servers):
                if ready(server, row):
                    with attempt(server.name, row):
                        row.add(server.name, _warm_install(bench, client, server, packages))
            yield row


def _warm_install(bench: Bench, client: clients.Client, server: Endpoint, packages: int) -> float:
    """Time an install that must be complete and must take every file from the server's cache."""
    bench.origin.served.clear()
    seconds, installed = _install(bench, client, server)
    if installed != packages:
        raise BenchError(f"installed {installed} of {packages} packages")
    if files := [resource.path for resource in bench.origin.served if not resource.is_rewritten]:
        raise BenchError(f"the install reached the upstream for {files[0]}")
    return seconds


def _install(bench: Bench, client: clients.Client, endpoint: Endpoint) -> tuple[float, int]:
    """Returns the seconds taken and the number of packages installed."""
    with bench.client_folder() as folder:
        app = client.check_out(PROJECT, folder, endpoint)
        began = time.perf_counter()
        client.install(app, endpoint)
        return time.perf_counter() - began, client.count_installed(app)
