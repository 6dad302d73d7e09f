"""A conda channel of noarch packages, under the name that micromamba asks for by default."""

import bz2
import hashlib
import json

from .base import Client, Upstream, tar_of

CHANNEL = "conda-forge"


class CondaChannel(Upstream):
    ecosystem = "conda"

    def publish(self) -> None:
        records = {}
        for version, released in self.released.items():
            record = {
                "name": self.package,
                "version": version,
                "build": "0",
                "build_number": 0,
                "depends": [],
                "noarch": "generic",
                "subdir": "noarch",
            }
            files = {"info/index.json": json.dumps(record), "info/files": "share/version\n", "share/version": version}
            name, body = f"{self.package}-{version}-0.tar.bz2", bz2.compress(tar_of(files))
            self.origin.put(f"/{CHANNEL}/noarch/{name}", body)
            records[name] = record | {
                "size": len(body),
                "md5": hashlib.md5(body).hexdigest(),
                "sha256": hashlib.sha256(body).hexdigest(),
                "timestamp": int(released.timestamp() * 1000),
            }
        for subdir, packages in {"noarch": records, "linux-64": {}, "linux-aarch64": {}}.items():
            repodata = {"info": {"subdir": subdir}, "packages": packages, "packages.conda": {}, "repodata_version": 1}
            self.origin.put_json(f"/{CHANNEL}/{subdir}/repodata.json", repodata)


class Micromamba(Client):
    upstream_type = CondaChannel

    def prepare(self) -> None:
        self.machine.env["MAMBA_ROOT_PREFIX"] = str(self.machine.path("~/micromamba"))

    def install(self, version: str | None = None) -> str:
        wanted = f"kettle=={version}" if version else "kettle"
        self.machine.run("micromamba", "create", "--yes", "--prefix", self.machine.path("env"), wanted)
        return self.machine.read("env/share/version")
