"""Real resolvers steer round what policy hides, and a lockfile that pins it fails with the reason."""

import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import pytest

from ecosystems import cargo, composer, conda, each, go, helm, maven, npm, nuget, pypi, rubygems
from ecosystems.base import Client, LockingClient, Upstream, zip_of
from harness import CommandError, Depsilo
from world import World

AGE_RULE = {"min_release_age_enabled": True, "min_release_age": {"default": "72h"}}
FEED_NAMES = {
    "pypi": "PyPI",
    "npm": "npm",
    "cargo": "crates.example",
    "go": "Go",
    "rubygems": "RubyGems",
    "composer": "Packagist",
}
LOCKING: list[type[LockingClient]] = [
    pypi.Pip,
    pypi.Uv,
    npm.Npm,
    npm.Pnpm,
    cargo.Cargo,
    go.Go,
    rubygems.Bundler2,
    rubygems.Bundler4,
    composer.Composer,
]
RESOLVING: list[type[Client]] = [*LOCKING, maven.Gradle, nuget.Dotnet, conda.Micromamba, helm.Helm]
# These check a lockfile against the index and report only that the version is not in it.
WITHOUT_REASON: dict[type[LockingClient], str] = {
    pypi.Pip: "No matching distribution found for six==1.17.0",
    npm.Pnpm: "ms@2.1.3 could not be checked",
    rubygems.Bundler2: "kettle (1.1.0)",
    rubygems.Bundler4: "kettle (1.1.0)",
}


def with_a_young_release(world: World, kind: type[Client]) -> Upstream:
    upstream = world.upstream(kind.upstream_type)
    # Past the day that pnpm waits of its own accord.
    upstream.release(upstream.newer, datetime.now(UTC) - timedelta(days=2))
    return upstream


@pytest.mark.parametrize("kind", each(RESOLVING))
def test_a_young_release_is_passed_over(world: World, kind: type[Client]) -> None:
    upstream = with_a_young_release(world, kind)
    depsilo = world.depsilo(upstream, supply_chain=AGE_RULE)

    assert world.client(kind, upstream, depsilo).install() == upstream.older


def require_an_age(depsilo: Depsilo, _upstream: Upstream) -> str:
    depsilo.admin("PUT", "settings", {"supply_chain": AGE_RULE})
    return "blocked by the minimum release age"


def report_as_malware(depsilo: Depsilo, upstream: Upstream) -> str:
    package = {"ecosystem": FEED_NAMES[upstream.ecosystem], "name": upstream.package}
    affected = {"package": package, "versions": [upstream.newer.removeprefix("v")]}
    record = {"id": "MAL-2025-1", "modified": "2025-01-01T00:00:00Z", "affected": [affected]}
    (depsilo.folder / "all.zip").write_bytes(zip_of({"MAL-2025-1.json": json.dumps(record)}))
    depsilo.command("blocklist", "import", "all.zip").check_returncode()
    return "blocked as malware (MAL-2025-1)"


@pytest.mark.parametrize("forbid", [require_an_age, report_as_malware])
@pytest.mark.parametrize("kind", each(LOCKING))
def test_a_lockfile_does_not_get_a_cached_release_that_is_now_refused(
    world: World, kind: type[LockingClient], forbid: Callable[[Depsilo, Upstream], str]
) -> None:
    upstream = with_a_young_release(world, kind)
    depsilo = world.depsilo(upstream)
    author = world.client(kind, upstream, depsilo)
    assert author.install() == upstream.newer

    reason = forbid(depsilo, upstream)
    colleague = world.client(kind, upstream, depsilo)
    colleague.check_out(author)
    with pytest.raises(CommandError) as failure:
        colleague.install_locked()
    assert WITHOUT_REASON.get(kind, reason) in " ".join(failure.value.output.split())
