"""A catalogue, a request log and an audit log of any size, made by SQL. No blob files lie behind the entries."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from .corpus import malware
from .places import HOME, make_once

ENTRIES_PER_PACKAGE = 5
PROJECTS = 20

# Row `i` belongs to package `p`. Multiplying by a prime scatters names and times, as real traffic does.
ROWS = f"""
CREATE TEMP TABLE numbered AS
WITH RECURSIVE counter(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM counter WHERE i + 1 < {{count}}),
packaged AS (SELECT i, i * 7919 % ({{count}} / {ENTRIES_PER_PACKAGE}) AS p,
                    i / ({{count}} / {ENTRIES_PER_PACKAGE}) AS nth FROM counter)
SELECT i, nth, CASE p % 3000 WHEN 1 THEN malware_name(p / 3000 * 20)
                            ELSE printf('%x-library-%d', p * 2654435761 % 65536, p) END AS package,
       CASE WHEN p % 1000 = 0 THEN 'cargo' WHEN p % 3 = 0 THEN 'pypi' ELSE 'npm' END AS ecosystem,
       CASE nth WHEN 0 THEN '' ELSE '1.' || nth || '.0' END AS version,
       1000 + i * 31 % 9000 AS size, unixepoch() - {{count}} / 10 + i / 10 AS time, randomblob(32) AS digest
FROM packaged;
"""
KEY = "CASE nth WHEN 0 THEN package ELSE package || '/-/' || package || '-' || version || '.tgz' END"
CATALOGUE = f"""
INSERT INTO blobs (digest, size) SELECT digest, size FROM numbered ORDER BY digest;
INSERT INTO entries (repository, key, ecosystem, class, package, version, digest, size, checksum, headers, source,
                     upstream, fetched_at, checked_at, used_at, hits)
SELECT ecosystem, {KEY}, ecosystem, CASE nth WHEN 0 THEN 'index' ELSE 'immutable' END, package, version, digest,
       size, NULL, '', '', 'origin', time, time, time, 100000 / (1 + i * 104729 % 100003)
FROM numbered;
-- Two files of each release, of which one in 500 is too young whenever the seed is used.
INSERT INTO facts (repository, package, key, version, published, yanked, upstream, first_seen)
SELECT ecosystem, package, {KEY} || value, version, iif(i % 499, time - 40000000, 4000000000), 0, 'origin', time
FROM numbered, json_each('["", ".metadata"]') WHERE nth > 0 ORDER BY 1, 2, 3;
"""
LOG = f"""
INSERT INTO requests (request_id, time, method, ecosystem, repository, key, package, version, outcome, status,
                      upstream, microseconds, bytes, delivered, address)
SELECT i, time, 'GET', ecosystem, ecosystem, {KEY}, package, version, CASE i % 11 WHEN 0 THEN 'miss' ELSE 'hit' END,
       CASE i % 110011 WHEN 0 THEN 503 ELSE 200 END, 'origin', 300, size, 1, '192.0.2.' || (i % 200)
FROM numbered;
-- Each file was fetched, and one in ten for a project.
INSERT INTO fetches
SELECT ecosystem, package, version, '192.0.2.' || (i % 200), 0, iif(i % 10, 0, 1 + i / 10 % {PROJECTS}), time, time, 1
FROM numbered WHERE nth > 0 ORDER BY 1, 2, 3;
"""
# One file in ten has been refused.
AUDIT = """
INSERT INTO audit
SELECT NULL, time, time, 1, 'policy', 'quarantine_blocked', ecosystem, package, version, 'too young', '', '192.0.2.1',
       NULL, NULL, NULL
FROM numbered WHERE nth > 0 AND i % 10 = 0;
"""
# A year of totals for six ecosystems, up to the present.
TRAFFIC = """
WITH RECURSIVE periods(back) AS (SELECT 0 UNION ALL SELECT back + 1 FROM periods WHERE back < 365 * 288)
INSERT OR IGNORE INTO traffic
SELECT (unixepoch() / 300 - back) * 300, value, 'origin', 100, 90, 0, 1000000, 900000, 30000
FROM periods, json_each('["apt", "cargo", "docker", "go", "npm", "pypi"]') ORDER BY back DESC;
INSERT OR IGNORE INTO daily_traffic
SELECT period - period % 86400 AS day, ecosystem, upstream, sum(requests), sum(hits), sum(failures),
       sum(bytes_served), sum(bytes_saved), sum(microseconds)
FROM traffic GROUP BY day, ecosystem, upstream;
"""


def plant(data: Path, count: int) -> None:
    """Replace the empty databases in a stopped server's `data` folder with ones of `count` rows."""
    for name, script, last in (("catalogue.db", CATALOGUE, ""), ("activity.db", LOG, TRAFFIC)):
        seed = _seed(data / name, ROWS.format(count=count) + script, HOME / f"seeds/{count}/{name}")
        for leftover in data.glob(f"{name}*"):
            leftover.unlink()
        shutil.copyfile(seed, data / name)
        _execute(data / name, last)
    _execute(data / "depsilo.db", ROWS.format(count=count) + AUDIT)


def _seed(empty: Path, script: str, folder: Path) -> Path:
    """Made again only when the script or the server's tables have changed."""
    seed = folder / empty.name
    with closing(sqlite3.connect(empty)) as source:

        def make(_folder: Path) -> None:
            with closing(sqlite3.connect(seed)) as copy:
                source.backup(copy)
            _execute(seed, script)

        make_once(folder, (script, source.execute("SELECT sql FROM sqlite_schema").fetchall()), make)
    return seed


def _execute(database: Path, script: str) -> None:
    quickly = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -600000;"
    with closing(sqlite3.connect(database)) as connection:
        connection.create_function("malware_name", 1, malware.package_name)
        connection.executescript(f"{quickly} BEGIN; {script} COMMIT; PRAGMA journal_mode = WAL;")
