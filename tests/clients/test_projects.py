"""Real clients install through a project's prefix, and its bills of materials pass the published validators."""

import json

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL

from ecosystems import cargo, composer, each, helm, npm, nuget, pypi
from ecosystems.base import Client
from harness import Depsilo, wait_for
from world import World


def assert_valid_boms(world: World, depsilo: Depsilo) -> set[str]:
    """Validate both forms for project 1, and return the package URLs, on which they must agree."""
    cyclonedx = depsilo.admin("GET", "projects/1/sbom?format=cyclonedx")
    assert JsonStrictValidator(SchemaVersion.V1_5).validate_str(json.dumps(cyclonedx)) is None
    spdx = depsilo.admin("GET", "projects/1/sbom?format=spdx")
    machine = world.machine()
    machine.run("pyspdxtools", "--infile", machine.write("bom.spdx.json", json.dumps(spdx)), "--version", "SPDX-2.3")

    purls = {component["purl"] for component in cyclonedx["components"]}
    assert purls == {package["externalRefs"][0]["referenceLocator"] for package in spdx["packages"][1:]}
    assert all(PackageURL.from_string(purl).to_string() == purl for purl in purls)
    return purls


def test_installs_under_a_prefix_make_valid_boms(world: World) -> None:
    kinds: list[type[Client]] = [pypi.Uv, npm.Npm, cargo.Cargo]
    upstreams = [world.upstream(kind.upstream_type) for kind in kinds]
    depsilo = world.depsilo(*upstreams)
    depsilo.project = depsilo.admin("POST", "projects", {"name": 'Web "Shop" <é>'})["slug"]
    assert assert_valid_boms(world, depsilo) == set()

    for upstream, kind in zip(upstreams, kinds, strict=True):
        assert world.client(kind, upstream, depsilo).install() == upstream.newer

    def all_counted() -> bool:
        return len(depsilo.admin("GET", "projects/1")["ecosystem_breakdown"]) == len(kinds)

    wait_for(all_counted)
    assert assert_valid_boms(world, depsilo) >= {"pkg:pypi/six@1.17.0", "pkg:npm/ms@2.1.3", "pkg:cargo/itoa@1.0.15"}


@pytest.mark.parametrize("kind", each([composer.Composer, nuget.Dotnet, helm.Helm]))
def test_other_rewritten_links_keep_the_prefix(world: World, kind: type[Client]) -> None:
    upstream = world.upstream(kind.upstream_type)
    depsilo = world.depsilo(upstream)
    depsilo.project = depsilo.admin("POST", "projects", {"name": "shop"})["slug"]

    version = world.client(kind, upstream, depsilo).install()

    def listed() -> bool:
        return version in {item["version"] for item in depsilo.admin("GET", "projects/1/packages")["items"]}

    wait_for(listed)
