"""A real docker-registry holding acme/kettle, whose `latest` is the newer image."""

import io
import json
import re
import subprocess
import tarfile
from urllib.parse import urlsplit

from harness import Request, Snippet, wait_for

from .base import Client, Upstream, tar_of


class DockerRegistry(Upstream):
    """The registry takes over the origin's port. The protocol has no publish times."""

    ecosystem = "docker"
    package = "acme/kettle"
    _process: subprocess.Popen[bytes] | None = None

    def make_packages(self) -> None:
        self.origin.stop()
        address = urlsplit(self.origin.url).netloc
        storage = {"filesystem": {"rootdirectory": str(self.workshop.path("storage"))}}
        config = self.workshop.write(
            "config.yml", json.dumps({"version": 0.1, "storage": storage, "http": {"addr": address}})
        )
        with self.workshop.path("log").open("wb") as log:
            command = [self.workshop.which("docker-registry"), "serve", str(config)]
            self._process = subprocess.Popen(command, env=self.workshop.env, stdout=log, stderr=log)
        wait_for(lambda: "listening on" in self.workshop.read("log"))

        shared = self.workshop.write("shared.tar", tar_of({"lid": "in both images"}))
        for version in self.released:
            layer = self.workshop.write(f"{version}.tar", tar_of({"version": version}))
            image = f"{address}/{self.package}:{version}"
            self.workshop.run("crane", "append", "--oci-empty-base", "-f", shared, "-f", layer, "-t", image)
        self.workshop.run("crane", "tag", f"{address}/{self.package}:{self.newer}", "latest")
        self._pushes = len(self._access_log())

    def publish(self) -> None:
        """The images were pushed as they were made."""

    @property
    def requests(self) -> list[Request]:
        return self._access_log()[self._pushes :]

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def _access_log(self) -> list[Request]:
        return [Request(*found) for found in re.findall(r'\] "([A-Z]+) ([^ ?]+)\??(\S*) ', self.workshop.read("log"))]


class ImageClient(Client):
    upstream_type = DockerRegistry

    def follow(self, snippet: Snippet) -> None:
        # The snippet sets up Docker's daemon; these clients take the same host in the image's name.
        self.host = urlsplit(snippet.endpoint).netloc

    def image(self, version: str | None) -> str:
        return f"{self.host}/{self.upstream.package}:{version or 'latest'}"

    def version_in(self, *layers: bytes) -> str:
        for layer in layers:
            with tarfile.open(fileobj=io.BytesIO(layer)) as files:
                files.extractall(self.machine.path("rootfs"))
        assert self.machine.read("rootfs/lid") == "in both images"
        return self.machine.read("rootfs/version")


class Crane(ImageClient):
    def install(self, version: str | None = None) -> str:
        self.machine.run("crane", "export", "--insecure", self.image(version), "rootfs.tar")
        return self.version_in(self.machine.path("rootfs.tar").read_bytes())


class Skopeo(ImageClient):
    def install(self, version: str | None = None) -> str:
        source = f"docker://{self.image(version)}"
        self.machine.run("skopeo", "--insecure-policy", "copy", "--src-tls-verify=false", source, "dir:image")
        digests = [layer["digest"] for layer in json.loads(self.machine.read("image/manifest.json"))["layers"]]
        return self.version_in(*(self.machine.path(f"image/{d.removeprefix('sha256:')}").read_bytes() for d in digests))
