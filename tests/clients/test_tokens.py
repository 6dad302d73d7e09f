"""With `require_for_proxy`, real clients are refused until they are given a token as docs/api.md describes."""

from collections.abc import Callable

import pytest

from ecosystems import cargo, docker, each, npm, pypi
from ecosystems.base import Client
from harness import Machine
from harness.machine import CommandError
from world import World


def netrc(machine: Machine, _host: str, token: str) -> None:
    machine.write("~/.netrc", f"machine 127.0.0.1 login ci password {token}\n").chmod(0o600)


def npmrc(machine: Machine, host: str, token: str) -> None:
    machine.write(".npmrc", f"//{host}/npm/:_authToken={token}\n")


def cargo_registry(machine: Machine, host: str, token: str) -> None:
    machine.env |= {
        "CARGO_REGISTRIES_DEPSILO_INDEX": f"sparse+http://{host}/crates/",
        "CARGO_REGISTRIES_DEPSILO_CREDENTIAL_PROVIDER": "cargo:token",
        "CARGO_REGISTRIES_DEPSILO_TOKEN": token,
    }


def registry_login(machine: Machine, host: str, token: str) -> None:
    machine.run("crane", "auth", "login", host, "--username", "ci", "--password", token)


GIVE_TOKEN: dict[type[Client], Callable[[Machine, str, str], None]] = {
    pypi.Pip: netrc,
    pypi.Uv: netrc,
    npm.Npm: npmrc,
    npm.Pnpm: npmrc,
    cargo.Cargo: cargo_registry,
    docker.Crane: registry_login,
    docker.Skopeo: registry_login,
}


@pytest.mark.parametrize("kind", each(list(GIVE_TOKEN)))
def test_installs_only_with_a_token(world: World, kind: type[Client]) -> None:
    upstream = world.upstream(kind.upstream_type)
    depsilo = world.depsilo(upstream, auth={"require_for_proxy": True})
    with pytest.raises(CommandError):
        world.client(kind, upstream, depsilo).install()
    assert upstream.requests == []

    token = depsilo.admin("POST", "tokens", {"name": "ci"})
    client = world.client(kind, upstream, depsilo)
    GIVE_TOKEN[kind](client.machine, f"127.0.0.1:{depsilo.port}", token["token"])
    assert client.install() == upstream.newer
    assert {row["token_id"] for row in depsilo.admin("GET", "logs")["items"]} == {token["id"]}
