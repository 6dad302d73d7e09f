"""A model hub with one repository: each version is a tagged commit, and `main` is the newer."""

import hashlib
import json
from pathlib import Path
from typing import Any

from .base import Client, Upstream, timestamp


def weights(version: str) -> bytes:
    return hashlib.shake_128(version.encode()).digest(300_000)


class ModelHub(Upstream):
    ecosystem = "huggingface"
    package = "acme/kettle"

    def publish(self) -> None:
        for version, released in self.released.items():
            commit = hashlib.sha1(version.encode()).hexdigest()
            for revision in [commit, version, *(["main"] if version == self.newer else [])]:
                tree = [self._put_config(revision, commit, version), self._put_weights(revision, commit, version)]
                siblings = [{"rfilename": file["path"]} for file in tree]
                model = {"id": self.package, "sha": commit, "lastModified": timestamp(released), "siblings": siblings}
                self.origin.put_json(f"/api/models/{self.package}/revision/{revision}", model)
                self.origin.put_json(f"/api/models/{self.package}/tree/{revision}", tree)
                if revision == "main":
                    self.origin.put_json(f"/api/models/{self.package}", model)

    def _put_config(self, revision: str, commit: str, version: str) -> dict[str, Any]:
        """A small file is served in place, named by its git hash."""
        body = json.dumps({"version": version}).encode()
        oid = hashlib.sha1(b"blob %d\0%s" % (len(body), body)).hexdigest()
        headers = {"X-Repo-Commit": commit, "ETag": f'"{oid}"'}
        self.origin.put(f"/{self.package}/resolve/{revision}/config.json", body, headers=headers)
        return {"type": "file", "path": "config.json", "oid": oid, "size": len(body)}

    def _put_weights(self, revision: str, commit: str, version: str) -> dict[str, Any]:
        """A large file is a redirect to a signed URL, and only the redirect describes it."""
        body = weights(version)
        digest = hashlib.sha256(body).hexdigest()
        self.origin.put(f"/storage/{digest}", body)
        headers = {
            "Location": f"{self.origin.url}/storage/{digest}?signature=1",
            "X-Repo-Commit": commit,
            "X-Linked-ETag": f'"{digest}"',
            "X-Linked-Size": str(len(body)),
        }
        self.origin.put(f"/{self.package}/resolve/{revision}/model.safetensors", b"", status=302, headers=headers)
        lfs = {"oid": digest, "size": len(body), "pointerSize": 131}
        return {"type": "file", "path": "model.safetensors", "oid": digest[:40], "size": len(body), "lfs": lfs}


class HuggingFaceHub(Client):
    upstream_type = ModelHub

    def prepare(self) -> None:
        self.machine.env["HF_HUB_DISABLE_TELEMETRY"] = "1"

    def install(self, version: str | None = None) -> str:
        script = (
            "from huggingface_hub import snapshot_download\n"
            f"print(snapshot_download({self.upstream.package!r}, revision={version!r}))"
        )
        snapshot = Path(self.machine.run("python", "-c", script).strip())
        found: str = json.loads((snapshot / "config.json").read_text())["version"]
        assert (snapshot / "model.safetensors").read_bytes() == weights(found)
        return found
