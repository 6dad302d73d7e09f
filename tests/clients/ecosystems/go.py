"""A Go module proxy, and a signed checksum database that vouches for its two module versions."""

import hashlib
from base64 import b64encode
from collections.abc import Mapping

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from harness import installed

from .base import LockingClient, Upstream, timestamp, zip_of

DATABASE = "sum.upstream.example"
ED25519 = b"\x01"


class GoProxy(Upstream):
    ecosystem = "go"
    # The capital travels as `!a`.
    package, older, newer = "upstream.example/Acme/kettle", "v1.0.0", "v1.1.0"

    @property
    def urls(self) -> dict[str, str]:
        return {"go": f"{self.origin.url}/proxy", f"go/sumdb/{DATABASE}": f"{self.origin.url}/sums"}

    def make_packages(self) -> None:
        self._key = Ed25519PrivateKey.generate()
        public = ED25519 + self._key.public_key().public_bytes_raw()
        self._key_id = sha256(f"{DATABASE}\n".encode() + public)[:4]
        self.verifier = f"{DATABASE}+{self._key_id.hex()}+{b64encode(public).decode()}"
        """The value of GOSUMDB that trusts this database."""

    def publish(self) -> None:
        escaped = self.package.replace("A", "!a")
        module, go_mod = f"/proxy/{escaped}", f"module {self.package}\n\ngo 1.21\n"
        records = {}
        for version, released in self.released.items():
            sources = {"go.mod": go_mod, "kettle.go": f'package kettle\n\nconst Version = "{version}"\n'}
            files = {f"{self.package}@{version}/{name}": text for name, text in sources.items()}
            self.origin.put(f"{module}/@v/{version}.zip", zip_of(files))
            self.origin.put(f"{module}/@v/{version}.mod", go_mod)
            self.origin.put_json(f"{module}/@v/{version}.info", {"Version": version, "Time": timestamp(released)})
            records[f"{escaped}@{version}"] = (
                f"{self.package} {version} {h1(files)}\n{self.package} {version}/go.mod {h1({'go.mod': go_mod})}\n"
            )
        self.origin.put(f"{module}/@v/list", "".join(f"{version}\n" for version in self.released))
        self.origin.put(f"{module}/@latest", self.origin.body(f"{module}/@v/{self.newer}.info"))
        self._publish_database(records)

    def _publish_database(self, records: Mapping[str, str]) -> None:
        """A Merkle tree (RFC 6962) of exactly two records, so its root is one step above the leaves."""
        left, right = (sha256(b"\x00" + record.encode()) for record in records.values())
        root = sha256(b"\x01" + left + right)
        tree = f"go.sum database tree\n2\n{b64encode(root).decode()}\n"
        signature = b64encode(self._key_id + self._key.sign(tree.encode())).decode()
        signed_tree = f"{tree}\n\N{EM DASH} {DATABASE} {signature}\n"
        self.origin.put("/sums/latest", signed_tree)
        self.origin.put("/sums/tile/8/0/000.p/2", left + right)
        for number, (release, record) in enumerate(records.items()):
            self.origin.put(f"/sums/lookup/{release}", f"{number}\n{record}\n{signed_tree}")


class Go(LockingClient):
    upstream_type = GoProxy
    project_files = ("go.mod", "go.sum", "main.go")
    upstream: GoProxy

    def prepare(self) -> None:
        self.machine.env |= {
            "GOSUMDB": self.upstream.verifier,
            "GOTOOLCHAIN": "local",
            "GOFLAGS": "-modcacherw",
            # Shared, since compiling Go's runtime takes long. Downloads are kept elsewhere, under HOME.
            "GOCACHE": str(installed("programs") / "go-build-cache"),
        }
        self.machine.write("~/.config/go/telemetry/mode", "off")

    def install(self, version: str | None = None) -> str:
        module = self.upstream.package
        self.machine.write("go.mod", "module app\n\ngo 1.21\n")
        self.machine.write("main.go", f'package main\n\nimport "{module}"\n\nfunc main() {{ print(kettle.Version) }}\n')
        self.machine.run("go", "get", f"{module}@{version or 'latest'}")
        return self.install_locked()

    def install_locked(self) -> str:
        self.machine.run("go", "build")
        return self.machine.run("sh", "-c", "./app 2>&1")


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def h1(files: Mapping[str, str]) -> str:
    """The hash that go.sum holds for a set of files."""
    listing = "".join(f"{sha256(files[name].encode()).hex()}  {name}\n" for name in sorted(files))
    return "h1:" + b64encode(sha256(listing.encode())).decode()
