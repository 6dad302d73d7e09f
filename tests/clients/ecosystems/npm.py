"""npm with recorded packages: debug needs ms, and @sindresorhus/is has a scope."""

import base64
import hashlib
import json
import tarfile
from typing import Any, ClassVar

from harness import installed

from .base import LockingClient, Upstream, timestamp


class NpmRegistry(Upstream):
    ecosystem = "npm"
    package, older, newer = "ms", "2.1.2", "2.1.3"

    def publish(self) -> None:
        packuments: dict[str, dict[str, Any]] = {}
        for file in sorted(installed("recorded/npm").glob("*.tgz")):
            with tarfile.open(file) as tarball:
                member = tarball.extractfile("package/package.json")
                assert member
                manifest = json.load(member)
            name, version, body = manifest["name"], manifest["version"], file.read_bytes()
            path = f"/{name}/-/{name.split('/')[-1]}-{version}.tgz"
            self.origin.put(path, body)
            manifest["dist"] = {
                "tarball": self.origin.url + path,
                "shasum": hashlib.sha1(body).hexdigest(),
                "integrity": "sha512-" + base64.b64encode(hashlib.sha512(body).digest()).decode(),
            }
            published = timestamp(self.released_at(name, version))
            packument = packuments.setdefault(name, {"name": name, "versions": {}, "time": {"created": published}})
            packument["versions"][version] = manifest
            packument["time"] |= {version: published, "modified": published}
            packument["dist-tags"] = {"latest": version}
        for name, packument in packuments.items():
            self.origin.put_json(f"/{name}", packument)


class NodeClient(LockingClient):
    upstream_type = NpmRegistry
    install_command: ClassVar[str]
    locked_command: ClassVar[str]

    def prepare(self) -> None:
        self.machine.env |= {
            "npm_config_update_notifier": "false",
            "pnpm_config_update_notifier": "false",
            "YARN_DISABLE_SELF_UPDATE_CHECK": "true",
        }

    def install(self, version: str | None = None) -> str:
        dependencies = {"debug": "^4", "@sindresorhus/is": "^4", "ms": version or "^2"}
        self.machine.write("package.json", json.dumps({"name": "app", "private": True, "dependencies": dependencies}))
        return self._run(self.install_command)

    def install_locked(self) -> str:
        return self._run(self.locked_command)

    def _run(self, command: str) -> str:
        self.machine.run(*command.split())
        script = "require('debug'); require('@sindresorhus/is'); require('ms/package.json').version"
        return self.machine.run("node", "--print", script).strip()


class Npm(NodeClient):
    # The snippet's .npmrc keeps URLs out of the lockfile. With them, `npm ci` asks for tarballs and no document.
    snippet_parts = ("env",)
    project_files = ("package.json", "package-lock.json")
    # An audit is passed through to the upstream by design, which a warm install must not need.
    install_command = "npm install --no-audit"
    locked_command = "npm ci --no-audit"


class Pnpm(NodeClient):
    project_files = ("package.json", "pnpm-lock.yaml")
    install_command = "pnpm install"
    locked_command = "pnpm install --frozen-lockfile"


class Yarn1(NodeClient):
    project_files = ("package.json", "yarn.lock")
    install_command = "yarn install --non-interactive"
    locked_command = "yarn install --non-interactive --frozen-lockfile"


class YarnBerry(NodeClient):
    project_files = ("package.json", "yarn.lock")
    install_command = "yarn install"
    locked_command = "yarn install --immutable"

    def prepare(self) -> None:
        self.machine.prefer(installed("node-next/node_modules/.bin"))
        self.machine.env |= {
            "YARN_ENABLE_TELEMETRY": "false",
            "YARN_HTTPS_PROXY": self.machine.env["https_proxy"],
            "YARN_NODE_LINKER": "node-modules",
            # Its own age gate would hide what ours does.
            "YARN_NPM_MINIMAL_AGE_GATE": "0",
        }
