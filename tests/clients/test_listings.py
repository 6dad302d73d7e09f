"""Real clients against version lists that the server has filtered or rewritten."""

from datetime import UTC, datetime

import pytest

from ecosystems import composer, conda, cran, each, helm, maven, nuget, rubygems
from ecosystems.base import Client
from harness import CommandError
from world import World

MINIMUM_AGE = {"min_release_age_enabled": True, "min_release_age": {"default": "72h", "cran": "72h"}}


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


@pytest.mark.parametrize("kind", each([rubygems.Bundler2, rubygems.Bundler4]))
def test_bundler_brings_its_copy_of_a_filtered_list_up_to_date(world: World, kind: type[Client]) -> None:
    upstream = world.upstream(kind.upstream_type)
    upstream.release(upstream.newer, datetime.now(UTC))
    depsilo = world.depsilo(upstream, supply_chain=MINIMUM_AGE)
    client = world.client(kind, upstream, depsilo)
    assert client.install() == upstream.older

    depsilo.settings["supply_chain"] = {}
    depsilo.restart()
    assert client.install(upstream.newer) == upstream.newer


def test_gem_installs_without_bundler(world: World) -> None:
    upstream = world.upstream(rubygems.GemServer)
    upstream.release(upstream.newer, datetime.now(UTC))
    source = f"{world.depsilo(upstream, supply_chain=MINIMUM_AGE).url}/rubygems/"

    printed = world.machine().run("gem", "install", "kettle", "-i", "gems", "-N", "--clear-sources", "--source", source)
    assert f"installed kettle-{upstream.older}" in printed


def test_dotnet_finds_the_newest_allowed_version_in_the_registration(world: World) -> None:
    upstream = world.upstream(nuget.NuGetFeed)
    upstream.release(upstream.newer, datetime.now(UTC))
    client = world.client(nuget.Dotnet, upstream, world.depsilo(upstream, supply_chain=MINIMUM_AGE))
    client.install()

    client.machine.run("dotnet", "add", "package", upstream.package)
    assert f'Version="{upstream.older}"' in client.machine.read("app.csproj")


def test_composer_converts_a_lockfile_that_bypasses_the_server(world: World) -> None:
    upstream = world.upstream(composer.Packagist)
    depsilo = world.depsilo(upstream)
    client = world.client(composer.Composer, upstream, depsilo)
    client.install(upstream.older)
    lockfile = client.machine.read("composer.lock")
    client.machine.write("composer.lock", lockfile.replace(depsilo.url, upstream.origin.url))

    client.machine.run("composer", "update", "--no-audit", "mirrors")
    assert client.machine.read("composer.lock") == lockfile


@pytest.mark.parametrize(
    "kind",
    each([maven.Gradle, rubygems.Bundler4, composer.Composer, nuget.Dotnet, conda.Micromamba, cran.R, helm.Helm]),
)
def test_warmup_by_name_is_enough_to_install_offline(world: World, kind: type[Client]) -> None:
    upstream = world.upstream(kind.upstream_type)
    depsilo = world.depsilo(upstream)
    dependencies = ["kettle-lid"] if upstream.ecosystem == "rubygems" else []
    warmed = depsilo.command("warmup", upstream.ecosystem, upstream.package, *dependencies)
    assert warmed.returncode == 0, warmed.stdout + warmed.stderr

    upstream.stop()
    depsilo.settings["server"] = {"offline": True, "default_upstreams": False}
    depsilo.restart()
    assert world.client(kind, upstream, depsilo).install() == upstream.newer
