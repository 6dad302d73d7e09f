"""Lays out real Debian packages as a small APT repository."""

import gzip
from pathlib import Path

from ..commands import run
from .layout import served, sha256, write_file

PACKAGES = ["wrk", "docker-registry"]
INDEX = "debian/dists/stable/main/binary-amd64/Packages.gz"


def record(_folder: Path) -> None:
    root = served("apt") / "debian"
    pool = root / "pool/main"
    pool.mkdir(parents=True)
    run(["apt-get", "download", *PACKAGES], cwd=pool)
    stanzas = []
    for package in sorted(pool.iterdir()):
        content = package.read_bytes()
        location = f"Filename: {package.relative_to(root)}\nSize: {len(content)}\nSHA256: {sha256(content)}\n"
        stanzas.append(run(["dpkg-deb", "--field", package]) + location)
    index = gzip.compress("\n".join(stanzas).encode())
    write_file(served("apt") / INDEX, index)
    listed = f" {sha256(index)} {len(index)} {INDEX.removeprefix('debian/dists/stable/')}"
    write_file(root / "dists/stable/Release", f"Suite: stable\nComponents: main\nSHA256:\n{listed}\n".encode())
