"""A package that was warmed by name installs from an offline server that no client has used."""

import pytest

from ecosystems import apt, conda, docker, go, huggingface, rpm
from ecosystems.base import Client
from world import World

APT_PACKAGES = ["bookworm/main/{architecture}/lid", "bookworm-security/main/{architecture}/kettle"]


@pytest.mark.parametrize(
    ("kind", "packages"),
    [
        pytest.param(apt.Apt, APT_PACKAGES, id="apt"),
        pytest.param(go.Go, [go.GoProxy.package], id="go"),
        pytest.param(conda.Micromamba, [f"{conda.CHANNEL}/linux-64::kettle"], id="conda"),
        pytest.param(docker.Crane, [docker.DockerRegistry.package], id="docker"),
        pytest.param(huggingface.HuggingFaceHub, [huggingface.ModelHub.package], id="huggingface"),
        pytest.param(rpm.Dnf, [rpm.RpmRepository.package], id="rpm"),
    ],
)
def test_a_name_is_enough(world: World, kind: type[Client], packages: list[str]) -> None:
    upstream = world.upstream(kind.upstream_type)
    depsilo = world.depsilo(upstream)
    architecture = world.machine().run("dpkg", "--print-architecture").strip()

    done = depsilo.command("warmup", upstream.ecosystem, *(name.format(architecture=architecture) for name in packages))
    assert done.returncode == 0, done.stdout + done.stderr
    upstream.stop()
    depsilo.settings["server"]["offline"] = True
    depsilo.restart()

    assert world.client(kind, upstream, depsilo).install() == upstream.newer
