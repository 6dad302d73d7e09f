"""The table of real clients. Each module beside this one holds an ecosystem's upstream and its clients."""

from collections.abc import Iterable
from typing import Any

import pytest

from . import apt, cargo, composer, conda, cran, docker, go, helm, huggingface, maven, npm, nuget, pypi, rpm, rubygems
from .base import Client, LockingClient

CLIENTS: list[type[Client]] = [
    pypi.Pip,
    pypi.Uv,
    pypi.Poetry,
    npm.Npm,
    npm.Pnpm,
    npm.Yarn1,
    npm.YarnBerry,
    cargo.Cargo,
    apt.Apt,
    go.Go,
    docker.Crane,
    docker.Skopeo,
    maven.Maven,
    maven.Gradle,
    rubygems.Bundler2,
    rubygems.Bundler4,
    composer.Composer,
    nuget.Dotnet,
    conda.Micromamba,
    cran.R,
    helm.Helm,
    huggingface.HuggingFaceHub,
    rpm.Dnf,
]
LOCKING_CLIENTS = [kind for kind in CLIENTS if issubclass(kind, LockingClient)]


def each(kinds: Iterable[type[Client]]) -> list[Any]:
    """Test parameters named so that `pytest -k` picks an ecosystem or a client, as in `pypi-uv`."""
    return [pytest.param(kind, id=f"{kind.upstream_type.ecosystem}-{kind.__name__.lower()}") for kind in kinds]
