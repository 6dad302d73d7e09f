"""Rows of measurements, and how each compares with its targets."""

import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum

from .commands import BenchError
from .products import DEPSILO, DIRECT, NGINX, NPM_HITS

# The one unit of which more is better.
RATE = "req/s"
OUTCLASSED_FACTOR = 3


class Against(StrEnum):
    AWARE_PEER = "best package-aware peer"
    ANY_PEER = "best peer"
    NGINX = "nginx"
    DIRECT = "direct"
    NPM = "npm's hits"
    LIMIT = "limit"

    def covers(self, name: str) -> bool:
        return {
            Against.AWARE_PEER: name not in (DEPSILO, DIRECT, NGINX),
            Against.ANY_PEER: name not in (DEPSILO, DIRECT),
            Against.NGINX: name == NGINX,
            Against.DIRECT: name == DIRECT,
            Against.NPM: name == NPM_HITS,
            Against.LIMIT: False,
        }[self]


@dataclass(frozen=True)
class Target:
    """Depsilo's median over a rival's must reach `bound`; against LIMIT, the median itself must."""

    against: Against
    bound: float


@dataclass(frozen=True)
class Verdict:
    """A field is None where Depsilo or the rival has no figure."""

    target: Target
    rival: str | None
    ratio: float | None
    met: bool | None


@dataclass
class Row:
    table: str
    work: str
    unit: str
    targets: Sequence[Target] = ()
    samples: dict[str, list[float]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, value: float) -> None:
        self.samples.setdefault(name, []).append(value)

    def medians(self) -> dict[str, float]:
        """A server that failed in any round has no figure."""
        return {name: statistics.median(values) for name, values in self.samples.items() if name not in self.failures}

    def verdicts(self) -> list[Verdict]:
        return [self._judge(target) for target in self.targets]

    def is_outclassed(self, name: str) -> bool:
        """Whether this peer is so far behind another that no further round could make it the rival."""
        medians, best = self.medians(), self._best(Against.AWARE_PEER)
        if best is None or name not in medians or not Against.AWARE_PEER.covers(name):
            return False
        lower, higher = sorted((medians[name], medians[best]))
        return higher > lower * OUTCLASSED_FACTOR

    def _best(self, against: Against) -> str | None:
        medians, pick = self.medians(), max if self.unit == RATE else min
        return pick(filter(against.covers, medians), key=lambda name: medians[name], default=None)

    def _judge(self, target: Target) -> Verdict:
        medians, rival = self.medians(), self._best(target.against)
        if DEPSILO in self.failures:
            return Verdict(target, rival, None, False)
        if DEPSILO not in medians or (rival is None and target.against != Against.LIMIT):
            return Verdict(target, rival, None, None)
        ratio = medians[DEPSILO] / (medians[rival] if rival else target.bound)
        needed = target.bound if rival else 1
        return Verdict(target, rival, ratio, ratio >= needed if self.unit == RATE else ratio <= needed)


@contextmanager
def attempt(name: str, *rows: Row) -> Iterator[None]:
    """Record an error inside the block as this server's failure of the rows, and carry on."""
    try:
        yield
    except BenchError as error:
        for row in rows:
            row.failures.setdefault(name, str(error))
