"""The `world` fixture, which makes a test's servers and machines and clears them away."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from world import World


@pytest.fixture
def world(tmp_path: Path) -> Iterator[World]:
    with ExitStack() as cleanup:
        yield World(tmp_path, cleanup)
