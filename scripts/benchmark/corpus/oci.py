"""Generates an OCI image with one layer that does not compress."""

import gzip
import io
import random
import tarfile
from pathlib import Path

from .layout import PUBLISHED, compact, served, sha256, write_file

IMAGE = "library/sample"
LAYER_BYTES = 8_000_000
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"


def generate(_folder: Path) -> None:
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        member = tarfile.TarInfo("payload")
        member.size = LAYER_BYTES
        archive.addfile(member, io.BytesIO(random.Random(0).randbytes(LAYER_BYTES)))
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{sha256(layer.getvalue())}"]}
    config = compact({"created": PUBLISHED, "architecture": "amd64", "os": "linux", "rootfs": rootfs})
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": _store("blobs", "application/vnd.oci.image.config.v1+json", config),
        "layers": [_store("blobs", "application/vnd.oci.image.layer.v1.tar+gzip", gzip.compress(layer.getvalue()))],
    }
    _store("manifests", MANIFEST_TYPE, compact(manifest))


def _store(kind: str, media_type: str, content: bytes) -> dict[str, object]:
    digest = f"sha256:{sha256(content)}"
    write_file(served("docker") / IMAGE / kind / digest, content)
    return {"mediaType": media_type, "digest": digest, "size": len(content)}
