"""Maven, Gradle, dotnet, micromamba and helm choose from filtered lists, and say why a pinned version is refused."""

from datetime import UTC, datetime

import pytest

from ecosystems import conda, cran, each, helm, maven, nuget
from ecosystems.base import Client
from harness import CommandError
from world import World

MINIMUM_AGE = {"min_release_age_enabled": True, "min_release_age": {"default": "72h"}}


@pytest.mark.parametrize("kind", each([maven.Maven, maven.Gradle, nuget.Dotnet, conda.Micromamba, helm.Helm]))
def test_a_range_passes_over_a_young_version(world: World, kind: type[Client]) -> None:
    upstream = world.upstream(kind.upstream_type)
    upstream.release(upstream.newer, datetime.now(UTC))
    depsilo = world.depsilo(upstream, supply_chain=MINIMUM_AGE)

    assert world.client(kind, upstream, depsilo).install() == upstream.older


@pytest.mark.parametrize("kind", each([maven.Maven, cran.R]))
def test_a_young_version_that_no_list_hides_is_refused(world: World, kind: type[Client]) -> None:
    upstream = world.upstream(kind.upstream_type)
    upstream.release(upstream.newer, datetime.now(UTC))
    depsilo = world.depsilo(upstream, supply_chain=MINIMUM_AGE)

    with pytest.raises(CommandError, match=r"\b451\b"):
        world.client(kind, upstream, depsilo).install(upstream.newer)
