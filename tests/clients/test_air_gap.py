"""Real clients install on an island that has no route to any upstream, from what bundles have carried there."""

import json
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import pytest

from ecosystems import CLIENTS, apt, cargo, composer, docker, each, go, npm, pypi, rubygems
from ecosystems.base import Client, LockingClient, Upstream
from harness import CommandError, Depsilo
from harness.island import Island, IslandDepsilo, IslandMachine
from world import World

C = TypeVar("C", bound=Client)

LOCKFILES: dict[type[LockingClient], str] = {
    npm.Npm: "package-lock.json",
    npm.Pnpm: "pnpm-lock.yaml",
    pypi.Uv: "uv.lock",
    pypi.Pip: "requirements.txt",
    cargo.Cargo: "Cargo.lock",
    go.Go: "go.sum",
    rubygems.Bundler4: "Gemfile.lock",
    composer.Composer: "composer.lock",
}
COVERED = {docker.DockerRegistry, apt.AptArchives, *(kind.upstream_type for kind in LOCKFILES)}
ONE_FOR_EACH_OTHER_ECOSYSTEM = [
    kind
    for upstream, kind in {kind.upstream_type: kind for kind in reversed(CLIENTS)}.items()
    if upstream not in COVERED
]


class Site:
    """The far side of the gap."""

    def __init__(self, world: World, island: Island) -> None:
        self.world, self.island = world, island
        self.depsilo = IslandDepsilo(world.folder / "offline", island)
        self._machines = 0
        world.cleanup.callback(lambda: print(self.depsilo.log))
        world.cleanup.callback(self.depsilo.stop)

    def client(self, kind: type[C], upstream: Upstream) -> C:
        self._machines += 1
        client = kind(IslandMachine(self.world.folder / f"islander-{self._machines}", self.island), upstream)
        client.configure(self.depsilo)
        return client

    def receive(self, connected: Depsilo, name: str, *flags: str | Path) -> Path:
        bundle = self.world.folder / name
        succeed(connected, "bundle", "export", "--out", bundle, *flags)
        succeed(self.depsilo, "bundle", "import", "--trust", bundle)
        return bundle


@pytest.fixture
def site(world: World) -> Iterator[Site]:
    island = Island()
    yield Site(world, island)
    island.close()


def succeed(depsilo: Depsilo, *arguments: str | Path) -> Any:
    done = depsilo.command(*arguments, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("kind", each(LOCKFILES))
def test_a_lockfile_alone_is_enough(world: World, site: Site, kind: type[LockingClient]) -> None:
    upstream = world.upstream(kind.upstream_type)
    elsewhere = world.depsilo(upstream)
    author = world.client(kind, upstream, elsewhere)
    author.install(upstream.older)

    connected = world.depsilo(upstream)
    succeed(connected, "warmup", "--from", author.machine.path(LOCKFILES[kind]))
    if upstream.ecosystem == "pypi":
        # No lockfile names what it takes to build a source distribution.
        succeed(connected, "warmup", "pypi", "flit_core")
    # Some lockfiles hold the server's address. On the island it leads to the island's own.
    site.depsilo.port = elsewhere.port
    site.depsilo.start()
    site.receive(connected, "all.tar")

    colleague = site.client(kind, upstream)
    colleague.check_out(author)
    assert colleague.install_locked() == upstream.older
    with pytest.raises(CommandError, match=r"curl: \(7\)"):
        colleague.machine.run("curl", "--silent", "--show-error", upstream.origin.url)
    # With no lockfile and no pin, a client is offered only the version that is there.
    assert site.client(kind, upstream).install() == upstream.older


def test_a_go_module_is_checked_against_go_sum(world: World) -> None:
    upstream = world.upstream(go.GoProxy)
    connected, release = world.depsilo(upstream), f"{upstream.package} {upstream.older}"
    for suffix, file in (("", ".zip"), ("/go.mod", ".mod")):
        lockfile = world.machine().write("go.sum", f"{release}{suffix} {go.h1({})}\n")
        assert f"{file} does not have the hash" in connected.command("warmup", "--from", lockfile).stdout


def test_a_list_of_images_is_enough(world: World, site: Site) -> None:
    upstream = world.upstream(docker.DockerRegistry)
    connected = world.depsilo(upstream)
    images = world.machine().write("images.txt", f"{upstream.package}:{upstream.older}\n")
    site.receive(connected, "images.tar", "--from", images)
    site.depsilo.start()

    for kind in (docker.Crane, docker.Skopeo):
        assert site.client(kind, upstream).install(upstream.older) == upstream.older


@pytest.mark.parametrize("kind", each(ONE_FOR_EACH_OTHER_ECOSYSTEM))
def test_what_a_client_has_fetched_is_enough(world: World, site: Site, kind: type[Client]) -> None:
    upstream = world.upstream(kind.upstream_type)
    connected = world.depsilo(upstream)
    assert world.client(kind, upstream, connected).install() == upstream.newer
    site.receive(connected, "all.tar")
    site.depsilo.start()

    assert site.client(kind, upstream).install() == upstream.newer


def test_a_second_bundle_holds_only_the_added_dependency(world: World, site: Site) -> None:
    upstream = world.upstream(npm.NpmRegistry)
    author, connected = world.client(npm.Npm, upstream, world.depsilo(upstream)), world.depsilo(upstream)
    lockfile = author.machine.path("package-lock.json")
    author.machine.write("package.json", json.dumps({"name": "app", "dependencies": {"debug": "^4"}}))
    author.machine.run("npm", "install", "--no-audit")
    first = site.receive(connected, "first.tar", "--from", lockfile)

    author.machine.run("npm", "install", "--no-audit", "@sindresorhus/is")
    second = site.receive(connected, "second.tar", "--from", lockfile, "--since", first)

    with tarfile.open(second) as bundle:
        blobs = [bundle.extractfile(member) for member in bundle if member.name.startswith("blobs/")]
        carried = sorted(blob.read() for blob in blobs if blob)
    index = upstream.origin.body("/@sindresorhus/is")
    (version,) = json.loads(index)["versions"]
    assert carried == sorted([index, upstream.origin.body(f"/@sindresorhus/is/-/is-{version}.tgz")])


def test_a_wanted_list_makes_the_round_trip(world: World, site: Site) -> None:
    upstream = world.upstream(apt.AptArchives)
    connected, wanted = world.depsilo(upstream), world.folder / "wanted.txt"
    world.client(apt.Apt, upstream, connected).machine.run("apt-get", "update")
    indexes = site.receive(connected, "indexes.tar")
    site.depsilo.start()
    with pytest.raises(CommandError, match="not held"):
        site.client(apt.Apt, upstream).install()

    assert len(succeed(site.depsilo, "bundle", "wanted", "--out", wanted)["wanted"]) == 2
    succeed(connected, "warmup", "--from", wanted)
    site.receive(connected, "packages.tar", "--since", indexes)

    assert site.client(apt.Apt, upstream).install() == upstream.newer
    assert succeed(site.depsilo, "bundle", "wanted")["wanted"] == []
