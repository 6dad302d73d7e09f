"""Export and import of a store, beside `tar` and `sha256sum` on the same files, which stand in the `direct` column.

Depsilo waits for the disk before it reports success, so the plain tools are made to wait too.
"""

import hashlib
import io
import json
import random
import shutil
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..bench import Bench
from ..commands import BenchError
from ..commands import run as run_command
from ..process import Process
from ..products import DEPSILO, DIRECT
from ..results import Against, Row, Target, attempt

LARGE_FILE, SMALL_FILE = 20_000_000, 4_000
SMALL_FILES_PER_GB = 10_000
# The store, the bundle and the copy made from it, with some to spare.
COPIES_ON_DISK = 3.3
PORTS = {"near": 18101, "far": 18102}
HASH_ALL = "find . -type f -print0 | xargs -0 sha256sum >/dev/null"


class Box:
    """An offline server. Commands do their work inside it, so its memory is theirs."""

    def __init__(self, executable: Path, folder: Path) -> None:
        folder.mkdir()
        self.executable, self.cache = executable, folder / "data/cache"
        self.env = {"DEPSILO_STATE_DIR": str(folder), "DEPSILO_SERVER_DEFAULT_UPSTREAMS": "false"}
        port = PORTS[folder.name]
        self.process = Process([executable, "serve", "--offline", "--port", str(port)], folder, self.env, port)

    def bundle(self, files: int, *arguments: str | Path) -> None:
        carried = json.loads(run_command([self.executable, "bundle", *arguments, "--json"], env=self.env))["files"]
        if carried != files:
            raise BenchError(f"the bundle has {carried} files, and not {files}")


def run(bench: Bench) -> Iterator[Row]:
    for product in (product for product in bench.products if product.name == DEPSILO):
        small_files = max(1, round(bench.bundle_gb * SMALL_FILES_PER_GB))
        # One round of the first or the last takes minutes.
        for files, size, rounds in (
            (max(1, round(bench.bundle_gb * 1e9 / LARGE_FILE)), LARGE_FILE, 1),
            (small_files, SMALL_FILE, bench.rounds),
            (small_files * 10, SMALL_FILE, 1),
        ):
            what = f"{files:,} files, {files * size / 1e9:g} GB"
            export, load = (
                Row("Bundles", f"{verb} {what}", "ms", [Target(Against.DIRECT, 1.5)]) for verb in ("export", "import")
            )
            memory = Row("Bundles", f"peak memory, {what}", "MB", [Target(Against.LIMIT, 50)])
            with attempt(DEPSILO, export, load, memory), tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
                if shutil.disk_usage(folder).free < files * size * COPIES_ON_DISK:
                    raise BenchError("too little disk; lower --bundle-gb, or set TMPDIR")
                with _box(product.executable, Path(folder, "near")) as near:
                    seed = _seed_bundle(Path(folder), files, size)
                    near.bundle(files, "import", "--trust", seed)
                    seed.unlink()
                    for name in replace(bench, rounds=rounds).turns([DEPSILO, DIRECT]):
                        if name == DEPSILO:
                            _carry_bundle(near, Path(folder), files, (export, load, memory))
                        else:
                            _carry_tar(near, Path(folder), export, load)
            yield from (export, load, memory)


def _carry_bundle(near: Box, folder: Path, files: int, rows: tuple[Row, Row, Row]) -> None:
    (export, load, memory), bundle = rows, folder / "bundle.tar"
    with _box(near.executable, folder / "far") as far:
        near.process.forget_peak()
        with _timed(export, DEPSILO):
            near.bundle(files, "export", "--out", bundle)
        with _timed(load, DEPSILO):
            far.bundle(files, "import", "--trust", bundle)
        memory.add(DEPSILO, max(near.process.peak_mb(), far.process.peak_mb()))
    bundle.unlink()


def _carry_tar(near: Box, folder: Path, export: Row, load: Row) -> None:
    with _timed(export, DIRECT):
        run_command(["sh", "-ec", f'{HASH_ALL}; tar -cf "$0" .; sync "$0"', folder / "plain.tar"], cwd=near.cache)
    with tempfile.TemporaryDirectory(dir=folder) as far, _timed(load, DIRECT):
        run_command(["sh", "-ec", f"tar -xf ../plain.tar; {HASH_ALL}; sync --file-system ."], cwd=Path(far))
    (folder / "plain.tar").unlink()


@contextmanager
def _box(executable: Path, folder: Path) -> Iterator[Box]:
    box = Box(executable, folder)
    try:
        yield box
    finally:
        box.process.stop()
        shutil.rmtree(folder)


@contextmanager
def _timed(row: Row, name: str) -> Iterator[None]:
    # What the last turn wrote or deleted is not this one's to wait for.
    run_command(["sync"])
    began = time.perf_counter()
    yield
    row.add(name, (time.perf_counter() - began) * 1000)


def _seed_bundle(folder: Path, files: int, size: int) -> Path:
    """Fills a store far sooner than downloads would. It is written from docs/air-gap.md."""
    noise, now = random.Random(0).randbytes(size - 8), int(time.time())

    def content(number: int) -> bytes:
        return number.to_bytes(8) + noise

    digests = [hashlib.sha256(content(number)).hexdigest() for number in range(files)]
    repositories = [{"name": "npm", "mounts": ["npm"]}]
    lines: list[object] = [{"format": "depsilo-bundle", "version": 1, "created_at": now, "repositories": repositories}]
    for number, digest in enumerate(digests):
        package, version = f"package-{number // 4}", f"1.0.{number % 4}"
        known = {"version": version, "checksum": f"sha256:{digest}", "upstream": "origin"}
        entry = {
            **known,
            "repository": "npm",
            "key": f"{package}/-/{package}-{version}.tgz",
            "class": "immutable",
            "package": package,
            "blob": {"sha256": digest, "size": size, "carried": True},
            "headers": "Content-Type: application/octet-stream\r\n",
            "source": "",
            "fetched_at": now,
            "checked_at": now,
            "listing": {**known, "published": now, "yanked": False, "first_seen": now},
        }
        lines.append({"entry": entry})
    manifest = "".join(json.dumps(line) + "\n" for line in lines).encode()

    with tarfile.open(folder / "seed.tar", "w", format=tarfile.GNU_FORMAT) as archive:

        def add(name: str, body: bytes) -> None:
            member = tarfile.TarInfo(name)
            member.size = len(body)
            archive.addfile(member, io.BytesIO(body))

        add("bundle.json", _seal(folder, hashlib.sha256(manifest).hexdigest()))
        add("manifest.jsonl", manifest)
        for number, digest in enumerate(digests):
            add(f"blobs/{digest}", content(number))
    return folder / "seed.tar"


def _seal(folder: Path, digest: str) -> bytes:
    (folder / "text").write_text(f"depsilo-bundle 1 {digest}")
    for command in (
        "genpkey -algorithm ed25519 -out key",
        "pkey -in key -pubout -outform DER -out public",
        "pkeyutl -sign -rawin -inkey key -in text -out signature",
    ):
        run_command(["openssl", *command.split()], cwd=folder)
    key, signature = (folder / "public").read_bytes()[-32:].hex(), (folder / "signature").read_bytes().hex()
    seal = {"format": "depsilo-bundle", "version": 1, "key": key, "manifest_sha256": digest, "signature": signature}
    return json.dumps(seal).encode()
