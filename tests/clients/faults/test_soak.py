"""A mixed load with constant eviction, under which memory, threads and descriptors must stay flat."""

import random
import statistics
import time

from world import World

from .campaign import IS_LONG, SEED, Shop, meanwhile, vitals

SECONDS = 20 * 60 if IS_LONG else 10
SAMPLES = 40
# How much the last quarter may exceed the second. The first is the warm-up.
GROWTH = {"memory": 4, "threads": 6, "descriptors": 16}


def test_a_long_mixed_load_leaks_nothing(world: World) -> None:
    shop, chance = Shop(world.origin(), packages=200), random.Random(SEED)
    depsilo = shop.open_at(world.depsilo(cache={"max_size_gb": 0.01, "ttl_index": "2s"}))
    paths = list(shop.files)

    def customer() -> None:
        assert shop.buy(depsilo, chance.choice(paths))

    def stranger() -> None:
        assert depsilo.get(f"/npm/absent{chance.randrange(10**9)}").status == 404
        path = chance.choice(paths)
        assert depsilo.request("GET", path, headers={"Range": "bytes=3-9"}).body == shop.files[path][3:10]
        # The origin's own record of requests would otherwise grow without end.
        shop.origin.requests.clear()

    def operator() -> None:
        depsilo.admin("GET", chance.choice(["cache?search=p1", "logs", "dashboard", "cache/distribution"]))
        time.sleep(0.2)

    samples = []
    with meanwhile(customer, customer, customer, stranger, operator, pause=0.05):
        for _ in range(SAMPLES):
            time.sleep(SECONDS / SAMPLES)
            samples.append(vitals(depsilo))

    quarter = SAMPLES // 4
    for vital, allowed in GROWTH.items():
        early, late = (statistics.median(s[vital] for s in samples[n * quarter :][:quarter]) for n in (1, 3))
        print(f"{vital}: {early} in the second quarter, {late} in the last")
        assert late <= early + allowed
    held = sum(file.stat().st_size for file in depsilo.state.glob("data/cache/??/*") if file.exists())
    assert held < sum(map(len, shop.files.values())) / 2
