"""`kill -9` at random moments of fills, eviction, imports, admin changes and first-start migrations."""

import itertools
import random
import subprocess
import time
from contextlib import suppress
from typing import Any

from harness import Depsilo
from world import World

from .campaign import FAILURES, IS_LONG, SEED, Shop, meanwhile

KILLS = 1000 if IS_LONG else 24
# Every fourth kill is of a first start, and the rest of a server at work.
FIRST_STARTS = KILLS // 4
PASSWORD = "Seven-long-words-and-7"


class Operator:
    """Makes changes, and remembers those that the server acknowledged."""

    def __init__(self, depsilo: Depsilo, shop: Shop) -> None:
        self.depsilo, self.shop = depsilo, shop
        self.numbers = itertools.count()
        self.acknowledged: dict[str, list[Any]] = {"users": [], "tokens": [], "rules": []}
        self.pinned: list[str] = []
        self.small_files = iter([path for path, content in shop.files.items() if len(content) <= 5000])
        token = depsilo.admin("POST", "tokens", {"name": "operator", "permissions": "readwrite"})["token"]
        self.headers = {"Authorization": f"Bearer {token}"}

    def post(self, path: str, body: object) -> Any:
        with suppress(*FAILURES):
            return self.depsilo.request("POST", f"/api/v1/admin/{path}", body, self.headers).json()

    def add(self, kind: str, **fields: str) -> None:
        if created := self.post(kind, fields):
            self.acknowledged[kind].append(created["id"])

    def add_user(self) -> None:
        self.add("users", username=f"user{next(self.numbers)}", password=PASSWORD, role="readonly")

    def add_token_and_rule(self) -> None:
        name = f"name{next(self.numbers)}"
        self.add("tokens", name=name, permissions="readonly")
        self.add("rules", ecosystem="npm", package_name=name, version="*", action="deny", reason="a test")
        time.sleep(0.1)

    def pin_one(self) -> None:
        if (path := next(self.small_files, None)) and self.shop.buy(self.depsilo, path):
            answer = self.post("cache/pin", {"ecosystem": "npm", "package": path.split("/")[2]})
            # Eviction may have taken the index or the file just before.
            if answer and answer["entries"] == 2:
                self.pinned.append(path)

    def check(self) -> None:
        for kind, ids in self.acknowledged.items():
            listed = self.depsilo.admin("GET", kind)
            held = {item["id"] for item in (listed["items"] if isinstance(listed, dict) else listed)}
            assert held >= set(ids), f"acknowledged {kind} were lost"
        self.shop.origin.stop()
        assert all(self.shop.buy(self.depsilo, path) for path in self.pinned), "a pinned file was lost"
        self.shop.origin.start()


def kill(process: subprocess.Popen[bytes] | None) -> None:
    assert process
    assert process.poll() is None, "the server had ended by itself"
    process.kill()
    process.wait()


def test_kills_of_a_server_at_work(world: World) -> None:
    shop, chance = Shop(world.origin(), packages=400 if IS_LONG else 60), random.Random(SEED)
    exporter, bundle = shop.open_at(world.depsilo()), world.folder / "bundle.tar"
    assert all(shop.buy(exporter, path) for path in list(shop.files)[:20])
    assert exporter.command("bundle", "export", "--out", bundle).returncode == 0
    exporter.stop()

    depsilo = shop.open_at(world.depsilo(cache={"max_size_gb": 0.006, "ttl_index": "1s"}))
    operator = Operator(depsilo, shop)
    operator.add_user()
    for number in range(KILLS - FIRST_STARTS):
        tasks = [shop.customer(depsilo, random.Random(chance.random())) for _ in range(2)]
        tasks.append(chance.choice([operator.add_user, operator.add_token_and_rule, operator.add_token_and_rule]))
        if number % 4 == 0:
            operator.pin_one()
        importing = [*depsilo.program, "bundle", "import", "--trust", str(bundle)] if number % 3 == 0 else ["/bin/true"]
        quiet = subprocess.DEVNULL
        with meanwhile(*tasks), subprocess.Popen(importing, env=depsilo.env, stdout=quiet, stderr=quiet) as importer:
            time.sleep(chance.uniform(0, 0.05) if chance.random() < 0.5 else chance.uniform(0.15, 0.3))
            kill(depsilo.process)
            importer.kill()
        shop.origin.requests.clear()
        depsilo.restart()

    print({kind: len(ids) for kind, ids in operator.acknowledged.items()}, f"and {len(operator.pinned)} pins survived")
    assert operator.pinned
    assert all(operator.acknowledged.values())
    operator.check()
    assert shop.buy_all(depsilo) == len(shop.files)
    assert depsilo.command("bundle", "import", "--trust", bundle).returncode == 0
    assert "damaged" not in depsilo.log


def test_kills_of_a_first_start(world: World) -> None:
    shop, chance = Shop(world.origin(), packages=2), random.Random(SEED)
    depsilo = shop.open_at(world.depsilo())
    del depsilo.env["DEPSILO_ADMIN_USERNAME"], depsilo.env["DEPSILO_ADMIN_PASSWORD"]
    first_start = 0.0
    for number in range(FIRST_STARTS + 1):
        depsilo.stop()
        depsilo.env["DEPSILO_STATE_DIR"] = str(depsilo.folder / f"state-{number}")
        command = [*depsilo.program, "serve", "--port", "0"]
        with subprocess.Popen(command, env=depsilo.env, stderr=subprocess.PIPE) as server:
            started = time.monotonic()
            if first_start:
                time.sleep(chance.uniform(0, first_start))
            else:
                # The first round only measures how long the migrations take.
                assert any(line.startswith(b"Listening") for line in server.stderr or [])
                first_start = time.monotonic() - started
            kill(server)
        depsilo.restart()
        assert shop.buy_all(depsilo) == 2
    assert "damaged" not in depsilo.log
