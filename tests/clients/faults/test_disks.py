"""A disk that is full, or that cannot be written."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from harness import Depsilo, wait_for
from harness.tools import missing
from world import World

from .campaign import Shop


@contextmanager
def mounted(folder: Path, *how: str | Path) -> Iterator[None]:
    if os.geteuid() != 0:
        missing("the right to mount", "run as root")
    subprocess.run(["mount", *how, folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def on_small_disk(world: World, megabytes: int) -> Depsilo:
    depsilo = world.depsilo()
    depsilo.stop()
    world.cleanup.enter_context(mounted(depsilo.state, "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs"))
    return depsilo


def test_a_disk_that_someone_else_fills(world: World) -> None:
    shop, depsilo = Shop(world.origin()), on_small_disk(world, 64)
    shop.open_at(depsilo)
    token = depsilo.admin("POST", "tokens", {"name": "before", "permissions": "readonly"})
    assert shop.buy(depsilo, next(iter(shop.files)))

    with suppress(OSError), (depsilo.state / "ballast").open("wb", buffering=0) as ballast:
        while ballast.write(bytes(1 << 20)):
            pass
    assert shop.buy_all(depsilo) < len(shop.files)
    assert depsilo.get("/health").status == 200

    (depsilo.state / "ballast").unlink()
    shop.await_recovery(depsilo)
    assert token["id"] in [token["id"] for token in depsilo.admin("GET", "tokens")]


def test_eviction_keeps_a_small_disk_from_filling(world: World) -> None:
    shop, depsilo = Shop(world.origin(), packages=300), on_small_disk(world, 48)
    assert sum(map(len, shop.files.values())) > 48 << 20
    shop.open_at(depsilo)
    for path in shop.files:
        wait_for(lambda path=path: shop.buy(depsilo, path))  # type: ignore[misc]

    def a_twentieth_is_free() -> bool:
        return shutil.disk_usage(depsilo.state).free > (48 << 20) / 20

    wait_for(a_twentieth_is_free)


def test_a_cache_that_turns_read_only(world: World) -> None:
    shop = Shop(world.origin())
    depsilo = shop.open_at(world.depsilo())
    held, other, *_ = shop.files
    assert shop.buy(depsilo, held)
    cache = depsilo.state / "data/cache"
    with mounted(cache, "--bind", "--read-only", cache):
        assert shop.buy(depsilo, held)
        assert b"cannot write to the cache" in depsilo.get(other).body
        assert depsilo.get("/ready").status == 503
    assert shop.buy(depsilo, other)
    assert depsilo.get("/ready").status == 200


def test_starting_on_a_read_only_disk_names_the_cause_and_loses_nothing(world: World) -> None:
    shop = Shop(world.origin(), packages=5)
    depsilo = shop.open_at(world.depsilo())
    shop.await_recovery(depsilo)
    depsilo.stop()
    shop.origin.stop()
    read_only = mounted(depsilo.state, "--bind", "--read-only", depsilo.state)
    with read_only, pytest.raises(AssertionError, match="Read-only file system"):
        depsilo.start()
    depsilo.restart()
    assert shop.buy_all(depsilo) == 5
