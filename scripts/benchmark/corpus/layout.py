"""How files and indexes lie in the corpus.

An index is a folder with one file for each of its forms, a gzipped copy of each, and the checksums
that a correct answer must list.
"""

import gzip
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from ..places import CORPUS

# Old enough for any age rule. Recorded packages whose true date is unknown carry it too.
PUBLISHED = "2024-01-01T00:00:00Z"
CHECKSUMS = "checksums.json"
# Generated packages, and the size in bytes of each one's index.
OVERSIZED = {"index-10mb": 10_000_000, "index-100mb": 100_000_000}


def served(ecosystem: str) -> Path:
    return CORPUS / ecosystem / "www"


def project(ecosystem: str, name: str) -> Path:
    return CORPUS / ecosystem / "projects" / name


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def compact(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def write_index(folder: Path, forms: Mapping[str, bytes], checksums: Mapping[str, str]) -> None:
    write_file(folder / CHECKSUMS, compact(checksums))
    for name, content in forms.items():
        write_file(folder / name, content)
        write_file(folder / f"{name}.gz", gzip.compress(content, compresslevel=6))
