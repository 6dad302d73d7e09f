"""What every fault test shares: the seed, packages whose right bytes are known, and clients that check them."""

import base64
import hashlib
import http.client
import os
import random
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import Depsilo, Origin, wait_for

SEED = int(os.environ.get("DEPSILO_FAULT_SEED", "1"))
IS_LONG = os.environ.get("DEPSILO_FAULTS") == "long"

# What a client may meet while a fault lasts. Wrong bytes are not among them.
FAILURES = (OSError, http.client.HTTPException)


class Shop:
    """An npm upstream whose files range from a few bytes to beyond the size at which they are streamed."""

    def __init__(self, origin: Origin, packages: int = 60) -> None:
        self.origin = origin
        self.urls = {"npm": origin.url}
        self.files: dict[str, bytes] = {}
        chance = random.Random(SEED)
        for number in range(packages):
            name, content = f"p{number}", chance.randbytes(chance.choice([50, 5_000, 100_000, 700_000]))
            path = f"/{name}/-/{name}-1.0.0.tgz"
            integrity = "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode()
            dist = {"tarball": origin.url + path, "integrity": integrity}
            origin.put_json(f"/{name}", {"name": name, "versions": {"1.0.0": {"dist": dist}}})
            origin.put(path, content)
            self.files[f"/npm{path}"] = content

    def open_at(self, depsilo: Depsilo) -> Depsilo:
        depsilo.upstreams |= self.urls
        depsilo.restart()
        return depsilo

    def buy(self, depsilo: Depsilo, path: str) -> bool:
        """Ask for a package's index and its file. False for an honest failure; an assertion error for a lie."""
        try:
            index, file = depsilo.get(path.split("/-/")[0]), depsilo.get(path)
        except FAILURES:
            return False
        assert 404 not in (index.status, file.status), f"{path}: an outage was reported as absence"
        if index.status == 200:
            assert index.json()["versions"]["1.0.0"]["dist"]["tarball"].endswith(path)
        if file.status == 200:
            assert file.body == self.files[path], f"{path}: wrong bytes as a success"
        return index.status == file.status == 200

    def buy_all(self, depsilo: Depsilo) -> int:
        return sum(self.buy(depsilo, path) for path in self.files)

    def await_recovery(self, depsilo: Depsilo) -> None:
        def everything_is_served() -> bool:
            return self.buy_all(depsilo) == len(self.files)

        wait_for(everything_is_served)

    def customer(self, depsilo: Depsilo, chance: random.Random) -> Callable[[], object]:
        paths = list(self.files)
        return lambda: self.buy(depsilo, chance.choice(paths))


@contextmanager
def meanwhile(*tasks: Callable[[], object], pause: float = 0) -> Iterator[None]:
    """Repeat each task on a thread of its own while the block runs. A task's error fails the test."""
    done = threading.Event()
    errors: list[Exception] = []

    def repeat(task: Callable[[], object]) -> None:
        try:
            while not done.wait(pause):
                task()
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=repeat, args=[task]) for task in tasks]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()
    if errors:
        raise errors[0]


def vitals(depsilo: Depsilo) -> dict[str, float]:
    """Memory in megabytes, apart from the binary's own pages; threads; descriptors."""
    assert depsilo.process
    folder = Path(f"/proc/{depsilo.process.pid}")
    status = dict(re.findall(r"(\w+):\s+(\d+)", (folder / "status").read_text()))
    return {
        "memory": int(status["RssAnon"]) / 1000,
        "threads": int(status["Threads"]),
        "descriptors": len(list((folder / "fd").iterdir())),
    }
