"""The suites, by name. A suite is a module with a `run(bench)` that yields its finished rows."""

from collections.abc import Callable, Iterator

from ..bench import Bench
from ..results import Row
from . import bundles, burst, cold, ecosystems, footprint, hot, installs, policy, scale

SUITES: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "hot": hot.run,
    "burst": burst.run,
    "cold": cold.run,
    "installs": installs.run,
    "ecosystems": ecosystems.run,
    "policy": policy.run,
    "footprint": footprint.run,
    "bundles": bundles.run,
    "scale": scale.run,
}
