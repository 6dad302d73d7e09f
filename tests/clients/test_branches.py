"""Every real client installs through a branch office, whose one setting is its parent's address."""

import pytest

from ecosystems import CLIENTS, each
from ecosystems.base import Client
from world import World

ONE_FOR_EACH_UPSTREAM = list({kind.upstream_type: kind for kind in reversed(CLIENTS)}.values())


@pytest.mark.parametrize("kind", each(ONE_FOR_EACH_UPSTREAM))
def test_installs_through_a_branch(world: World, kind: type[Client]) -> None:
    upstream = world.upstream(kind.upstream_type)
    branch = world.depsilo(parent={"url": world.depsilo(upstream).url})

    assert world.client(kind, upstream, branch).install() == upstream.newer
