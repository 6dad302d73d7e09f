"""A sparse Cargo registry with recorded crates: itoa, and form_urlencoded, which needs percent-encoding."""

import json
from collections import defaultdict

from harness import installed

from .base import LockingClient, Upstream, timestamp


class CargoRegistry(Upstream):
    ecosystem = "cargo"
    package, older, newer = "itoa", "1.0.14", "1.0.15"

    def publish(self) -> None:
        recorded = installed("recorded/cargo/registry")
        crates = {file.stem: file for file in recorded.glob("cache/*/*.crate")}
        indexes: dict[str, str] = defaultdict(str)
        for index in recorded.glob("index/*/.cache/*/*/*"):
            # Cargo keeps an index file as NUL-separated fields, its lines among them.
            for line in (json.loads(field) for field in index.read_bytes().split(b"\0") if field.startswith(b"{")):
                name, version = line["name"], line["vers"]
                if crate := crates.get(f"{name}-{version}"):
                    self.origin.put(f"/downloads/{name}/{version}/download", crate.read_bytes())
                    line["pubtime"] = timestamp(self.released_at(name, version))
                    indexes["/".join(index.parts[-3:])] += json.dumps(line, separators=(",", ":")) + "\n"
        for path, lines in indexes.items():
            self.origin.put(f"/{path}", lines, content_type="text/plain")
        self.origin.put_json("/config.json", {"dl": f"{self.origin.url}/downloads"})


class Cargo(LockingClient):
    upstream_type = CargoRegistry
    project_files = ("Cargo.toml", "Cargo.lock", "src/main.rs")

    def install(self, version: str | None = None) -> str:
        self.machine.write(
            "Cargo.toml",
            '[package]\nname = "app"\nedition = "2021"\n\n'
            f'[dependencies]\nform_urlencoded = "1"\nitoa = "{f"={version}" if version else "1"}"\n',
        )
        self.machine.write("src/main.rs", "use {form_urlencoded as _, itoa as _};\nfn main() {}\n")
        return self._compile()

    def install_locked(self) -> str:
        return self._compile("--locked")

    def _compile(self, *flags: str) -> str:
        messages = self.machine.run("cargo", "check", "--message-format=json", *flags).splitlines()
        compiled = dict(
            message["package_id"].rpartition("#")[2].split("@")
            for message in map(json.loads, messages)
            if message["reason"] == "compiler-artifact"
        )
        assert compiled.keys() == {"app", "form_urlencoded", "percent-encoding", "itoa"}
        return str(compiled["itoa"])
