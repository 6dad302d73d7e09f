"""The command line: prepares with the network, then measures in a namespace that has none."""

import argparse
import os
import platform
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from . import corpus, report, toolbox
from .bench import Bench
from .commands import BenchError, run
from .origin import Origin
from .peers import peers
from .places import HOME, REPOSITORY, progress
from .products import DEPSILO, depsilo
from .results import Row
from .suites import SUITES


def main() -> int:
    options = _parse_options()
    if not options.isolated:
        toolbox.install()
        _check_server_names(options.servers)
        corpus.record()
        _restart_in_namespace(_depsilo_executable(options.servers))
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise BenchError("the network namespace has more interfaces than loopback")
    run(["ip", "link", "set", "lo", "up"])
    # Unwind, so that the servers are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rows = _measure(options)
    return int(any(DEPSILO in row.failures for row in rows))


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Measure Depsilo beside its peers. Needs Debian, Python 3.11, Node.js and Cargo.",
        epilog="DEPSILO_BIN names the executable to measure; without it a release build is made. "
        f"Peers, corpus and results are kept in {HOME}, which DEPSILO_TOOLS moves. "
        "The exit status is 1 if Depsilo fails a row; a missed target is only reported.",
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    add("--servers", type=lambda names: names.split(","), metavar="A,B", help="measure only these (default: all)")
    add("--rounds", type=int, default=3, metavar="N", help="turns that each server gets at each row (default: 3)")
    add("--seconds", type=int, default=1, metavar="N", help="length of a turn under load (default: 1)")
    add("--bundle-gb", type=float, default=10, metavar="N", help="size of the bundles suite's store (default: 10)")
    add("--no-policy", action="store_true", help="run Depsilo without the malware list and the age rule")
    add("--json", type=Path, metavar="FILE", help="where to save the results")
    add("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.suites if name not in SUITES]:
        parser.error(f"no suite is named {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if min(options.rounds, options.seconds) < 1:
        parser.error("--rounds and --seconds must be at least 1")
    return options


def _check_server_names(names: list[str] | None) -> None:
    known = [DEPSILO, *(peer.name for peer in peers())]
    if unknown := [name for name in names or [] if name not in known]:
        raise BenchError(f"no server is named {unknown[0]!r}; choose from {', '.join(known)}")


def _depsilo_executable(servers: list[str] | None) -> Path:
    given = os.environ.get("DEPSILO_BIN")
    executable = Path(given or REPOSITORY / "target/release/depsilo").resolve()
    if servers is None or DEPSILO in servers:
        if not given:
            progress("building Depsilo")
            run(["cargo", "build", "--release", "--locked"], cwd=REPOSITORY)
        if not executable.is_file():
            raise BenchError(f"{executable} is not a file; set DEPSILO_BIN to Depsilo's executable")
    return executable


def _restart_in_namespace(executable: Path) -> None:
    # The user's proxy and Depsilo settings must not reach the servers or the clients.
    env = {k: v for k, v in os.environ.items() if not (k.lower().endswith("_proxy") or k.startswith("DEPSILO_"))}
    env |= {"DEPSILO_BIN": str(executable), "DEPSILO_TOOLS": str(HOME.parent)}
    again = [sys.executable, "-m", "benchmark", "--isolated", *sys.argv[1:]]
    os.execvpe("unshare", ["unshare", "--net", "--mount", "--map-root-user", *again], env)


def _measure(options: argparse.Namespace) -> list[Row]:
    began = datetime.now(UTC)
    results = options.json or HOME / f"results/{began:%Y%m%d-%H%M%S}.json"
    conditions = {
        "date": began.isoformat(timespec="seconds"),
        "machine": f"{len(os.sched_getaffinity(0))} cores, {platform.machine()}, Linux {platform.release()}",
        "load before": round(os.getloadavg()[0], 2),
        "rounds": options.rounds,
        "seconds": options.seconds,
        "policy": "none" if options.no_policy else "malware list and age rule, on Depsilo only",
    }
    print("; ".join(f"{name}: {value}" for name, value in conditions.items()), report.LEGEND, "", sep="\n")
    rows: list[Row] = []
    with _scratch_folders() as (scratch, client_scratch):
        everyone = [depsilo(Path(os.environ["DEPSILO_BIN"]), scratch, not options.no_policy), *peers()]
        products = [product for product in everyone if not options.servers or product.name in options.servers]
        bench = Bench(products, Origin(), scratch, client_scratch, options.rounds, options.seconds, options.bundle_gb)
        for name in options.suites or SUITES:
            started = time.monotonic()
            finished = [row for row in SUITES[name](bench) if row.samples or row.failures]
            print(report.markdown(finished), flush=True)
            rows += finished
            report.save(results, {**conditions, "peers": toolbox.versions()}, rows)
            progress(f"{name} took {time.monotonic() - started:.0f} s")
    print(report.summary(rows))
    progress(f"saved {results}")
    return rows


@contextmanager
def _scratch_folders() -> Iterator[tuple[Path, Path]]:
    """A folder on disk, and one in memory that only this run's namespace sees."""
    in_memory = HOME / "memory"
    in_memory.mkdir(exist_ok=True)
    run(["mount", "--types", "tmpfs", "tmpfs", in_memory])
    with tempfile.TemporaryDirectory(prefix="depsilo-bench-") as on_disk:
        yield Path(on_disk), in_memory


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
