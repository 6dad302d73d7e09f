"""The requests that real installs make, recorded once and woven into a burst of CI runners."""

import json
import random
from dataclasses import astuple
from pathlib import Path

from . import clients
from .bench import Bench
from .corpus import npm, pypi
from .places import CORPUS, make_once
from .resources import Resource
from .servers import Endpoint

RUNNERS = 40
# Every project is installed both ways: from a lockfile, and resolving from the indexes.
JOBS = {
    "npm": [(client, name) for name in npm.PROJECTS for client in (clients.NPM_CI, clients.NPM_RESOLVING)],
    "pypi": [(client, name) for name in pypi.PROJECTS for client in (clients.UV_LOCKED, clients.UV_RESOLVING)],
}


def burst(bench: Bench, ecosystem: str) -> list[Resource]:
    """The requests of all runners, in the order in which they would reach a server.

    Each runner is at a different point of its job, so any stretch of the burst holds the same mix.
    That matters because a slow server gets less far than a fast one in the same time.
    """
    folder = CORPUS / ecosystem / "traces"
    recipe = [(client.arguments, name) for client, name in JOBS[ecosystem]]
    make_once(folder, recipe, lambda _: _record(bench, ecosystem, folder))
    jobs = [[Resource(*fields) for fields in json.loads(file.read_text())] for file in sorted(folder.glob("*.json"))]
    chance = random.Random(0)
    timed = []
    for runner in range(RUNNERS):
        job, head_start = jobs[runner % len(jobs)], chance.random()
        timed += [((head_start + step / len(job)) % 1, resource) for step, resource in enumerate(job)]
    return [resource for _, resource in sorted(timed, key=lambda request: request[0])]


def _record(bench: Bench, ecosystem: str, folder: Path) -> None:
    origin = Endpoint()
    for number, (client, name) in enumerate(JOBS[ecosystem]):
        with bench.client_folder() as scratch:
            app = client.check_out(name, scratch, origin)
            bench.origin.served.clear()
            client.install(app, origin)
        (folder / f"{number}.json").write_text(json.dumps(list(map(astuple, bench.origin.served))))
