"""Every real client completes a real job through the server. Each install is on a fresh machine."""

import re
import shutil

import pytest

from ecosystems import CLIENTS, LOCKING_CLIENTS, each, npm, pypi
from ecosystems.base import Client, LockingClient
from world import World


@pytest.mark.parametrize("kind", each(CLIENTS))
def test_installs_cold_then_warm_then_with_the_upstream_down(world: World, kind: type[Client]) -> None:
    upstream = world.upstream(kind.upstream_type)
    depsilo = world.depsilo(upstream, cache={"ttl_index": "1h"})

    assert world.client(kind, upstream, depsilo).install() == upstream.newer
    cold = upstream.requests
    assert cold

    assert world.client(kind, upstream, depsilo).install() == upstream.newer
    assert upstream.requests[len(cold) :] == []

    # With every index expired, the server has to notice the outage and serve what it holds.
    upstream.stop()
    depsilo.settings["cache"] = {"ttl_index": "0s"}
    depsilo.restart()
    assert world.client(kind, upstream, depsilo).install() == upstream.newer
    assert re.search(rb'upstream_requests_total\{.*success="false"\} [1-9]', depsilo.get("/metrics").body)


@pytest.mark.parametrize("kind", each(LOCKING_CLIENTS))
def test_installs_from_a_lockfile_on_an_empty_cache(world: World, kind: type[LockingClient]) -> None:
    upstream = world.upstream(kind.upstream_type)
    depsilo = world.depsilo(upstream)
    author = world.client(kind, upstream, depsilo)
    assert author.install(upstream.older) == upstream.older
    for name in kind.project_files:
        assert upstream.origin.url not in author.machine.read(name)

    depsilo.stop()
    shutil.rmtree(depsilo.state)
    depsilo.restart()
    colleague = world.client(kind, upstream, depsilo)
    colleague.check_out(author)
    assert colleague.install_locked() == upstream.older


@pytest.mark.parametrize("part", ["config", "env", "shell"])
@pytest.mark.parametrize("kind", each([pypi.Pip, npm.Npm, npm.Pnpm, npm.Yarn1]))
def test_each_part_of_the_snippet_is_enough_alone(world: World, kind: type[Client], part: str) -> None:
    upstream = world.upstream(kind.upstream_type)
    following_one_part = type(kind.__name__, (kind,), {"snippet_parts": (part,)})

    assert world.client(following_one_part, upstream, world.depsilo(upstream)).install() == upstream.newer
