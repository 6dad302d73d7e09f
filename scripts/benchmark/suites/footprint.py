"""The size of the executable, the time from a start to the first hit, and the memory after it."""

import itertools
import time
from collections.abc import Iterator

from ..bench import Bench, ready
from ..corpus import apt, oci
from ..resources import Resource, npm_index, pypi_index, recorded_file
from ..results import Against, Row, Target, attempt
from ..servers import Server

# After a request. Depsilo counts as idle from 20 s on, and does a round of upkeep each minute.
BRIEF_REST, LONG_REST = 1, 90


def run(bench: Bench) -> Iterator[Row]:
    size = Row("Footprint", "executable, without shared libraries", "MB", [Target(Against.LIMIT, 8)])
    start = Row("Footprint", "start to first hit", "ms", [Target(Against.LIMIT, 50)])
    idle, rested = (
        Row("Footprint", f"resident memory {rest} s after a request", "MB", [Target(Against.LIMIT, 6)])
        for rest in (BRIEF_REST, LONG_REST)
    )
    own = Row("Footprint", f"the same after {BRIEF_REST} s, less pages of files", "MB")
    with bench.running(bench.products) as servers:
        for server in servers:
            if server.product.self_contained:
                size.add(server.name, server.product.executable.stat().st_size / 1e6)
            if ready(server, start, idle):
                with attempt(server.name, start, idle):
                    server.get(_first_request(server))
        for server in bench.turns(servers):
            if ready(server, start, idle):
                with attempt(server.name, start, idle):
                    start.add(server.name, restart_ms(server, _first_request(server)))
        # So that this request is not part of the last server's start.
        time.sleep(BRIEF_REST)
        for server in servers:
            with attempt(server.name, idle, own, rested):
                server.get(_first_request(server))
        for rest, fields in (
            (BRIEF_REST, {"VmRSS": idle, "RssAnon": own}),
            (LONG_REST - BRIEF_REST, {"VmRSS": rested}),
        ):
            time.sleep(rest)
            for server, (field, row) in itertools.product(servers, fields.items()):
                with attempt(server.name, row):
                    row.add(server.name, server.process.status_mb(field))
    yield from (size, start, idle, rested, own)


def restart_ms(server: Server, cached: Resource) -> float:
    """Restart a server, and time it from its launch to the end of its first answer."""
    server.stop()
    server.start()
    listening_ms = (time.perf_counter() - server.process.began) * 1000
    return listening_ms + server.get(cached).total_ms


def _first_request(server: Server) -> Resource:
    candidates = [
        npm_index("ms"),
        pypi_index("flask"),
        Resource("apt", apt.INDEX),
        recorded_file("docker", f"{oci.IMAGE}/manifests/*", oci.MANIFEST_TYPE),
    ]
    return next(resource for resource in candidates if resource.ecosystem in server.prefixes)
