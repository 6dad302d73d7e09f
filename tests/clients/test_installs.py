"""Every real client completes a real job through the server. Each install is on a fresh machine."""

import shutil

import pytest

from ecosystems import CLIENTS, LOCKING_CLIENTS, each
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
    depsilo.settings["cache"] = {"ttl_index": "1s"}
    depsilo.restart()
    assert world.client(kind, upstream, depsilo).install() == upstream.newer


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
