"""Puts a warm server under load with wrk.

Reading bodies in wrk would make it the bottleneck. So every answer is checked in full before the
timed runs, and during them the statuses and the number of bytes received must fit those answers.
"""

import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from .commands import BenchError, run
from .fetch import request_headers
from .resources import Resource
from .servers import Server
from .toolbox import DEBIAN, debian_libraries

WRK = DEBIAN / "usr/bin/wrk"
SCRIPT = Path(__file__).with_name("replay.lua")
# A server that finishes no reply in its turn gets one this many times as long.
PATIENCE = 3
HEAD_BYTES = 2048
# Chunk framing, and indexes that compress a little differently from one answer to the next.
SIZE_TOLERANCE = 0.02


@dataclass(frozen=True)
class Load:
    requests: Sequence[Resource]
    connections: int
    keep_alive: bool = True
    compress: bool = True


@dataclass(frozen=True)
class Outcome:
    rate: float
    median_ms: float
    p99_ms: float
    # Processor time for each reply, the kernel's included.
    server_us: float
    wrk_us: float


def check_all(server: Server, resources: Iterable[Resource], compress: bool = True) -> dict[Resource, int]:
    """Fetch and check each resource once, which also caches it. Returns the sizes on the wire."""
    distinct = list(dict.fromkeys(resources))
    with ThreadPoolExecutor(4) as pool:
        sizes = pool.map(lambda resource: len(server.get(resource, compress).wire), distinct)
        return dict(zip(distinct, sizes, strict=True))


def apply(load: Load, server: Server, sizes: Mapping[Resource, int], seconds: int) -> Outcome:
    heads = {resource: _request_head(load, server.url(resource), resource) for resource in set(load.requests)}
    script_input = server.folder / "requests"
    script_input.write_bytes("".join(heads[resource] for resource in load.requests).encode())
    summary = _wrk(server, script_input, load.connections, seconds)
    if not summary["replies"]:
        seconds *= PATIENCE
        summary = _wrk(server, script_input, load.connections, seconds)

    replies = summary["replies"]
    if summary["refused"] or summary["broken"]:
        raise BenchError(f"{summary['refused']} error statuses and {summary['broken']} broken connections under load")
    if not replies:
        raise BenchError(f"no reply within {seconds} s")
    _check_volume([sizes[resource] for resource in load.requests], replies, load.connections, summary["bytes"])
    rate = replies / summary["microseconds"] * 1e6
    costs = summary["server_us"] / replies, summary["wrk_us"] / replies
    return Outcome(rate, summary["p50"] / 1000, summary["p99"] / 1000, *costs)


def _wrk(server: Server, requests: Path, connections: int, seconds: int) -> dict[str, int]:
    options = ["--threads=1", f"--connections={connections}", f"--duration={seconds}s", "--timeout=60s"]
    before = server.process.cpu_us()
    output = run([WRK, *options, f"--script={SCRIPT}", server.base, "--", requests], env=debian_libraries())
    server.process.settle()
    return {**json.loads(output.splitlines()[-1]), "server_us": server.process.cpu_us() - before}


def _request_head(load: Load, url: str, resource: Resource) -> str:
    parts = urlsplit(url)
    headers = {"Host": parts.netloc, **request_headers(resource.accept, load.compress)}
    if not load.keep_alive:
        headers["Connection"] = "close"
    lines = [f"GET {parts.path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join(lines) + "\r\n\r\n"


def _check_volume(sizes: Sequence[int], replies: int, connections: int, received: int) -> None:
    """When wrk stops, each connection may be anywhere in one more reply."""
    asked = sorted(itertools.islice(itertools.cycle(sizes), replies + connections))
    least = sum(asked[:replies]) * (1 - SIZE_TOLERANCE)
    most = sum(asked) * (1 + SIZE_TOLERANCE) + HEAD_BYTES * len(asked)
    if not least <= received <= most:
        raise BenchError(f"{replies} replies came to {received} bytes, not {least:.0f} to {most:.0f}")
