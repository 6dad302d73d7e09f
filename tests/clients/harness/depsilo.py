"""The server under test: the real binary, with a state directory of its own."""

import http.client
import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

import tomli_w

from .origin import reserve_port
from .tools import REPOSITORY, missing

BINARY = Path(os.environ.get("DEPSILO_BIN") or REPOSITORY / "target/debug/depsilo").resolve()
ADMIN = {"username": "admin", "password": "correct-Horse-battery-9"}
PATIENCE_SECONDS = 60

T = TypeVar("T")


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        assert 200 <= self.status < 300, f"{self.status}: {self.body!r}"
        return json.loads(self.body)


@dataclass(frozen=True)
class Snippet:
    """The client settings that the server hands to people and agents."""

    endpoint: str
    env: str = ""
    shell: str = ""
    config: str = ""
    config_path: str = ""


class Depsilo:
    """`program`, `upstreams`, `settings` (the config file) and `env` may be changed before a `restart`."""

    def __init__(self, folder: Path, upstreams: Mapping[str, str], settings: Mapping[str, Any]) -> None:
        if not BINARY.exists():
            missing(BINARY, "run cargo build, or set DEPSILO_BIN")
        self.program = [str(BINARY)]
        self.folder = folder
        self.state = folder / "state"
        self.upstreams = dict(upstreams)
        self.settings = {**settings, "server": {**settings.get("server", {}), "default_upstreams": False}}
        self.env = {
            "HOME": str(folder),
            "DEPSILO_STATE_DIR": str(self.state),
            "DEPSILO_CONFIG": str(folder / "config.toml"),
            "DEPSILO_ADMIN_USERNAME": ADMIN["username"],
            "DEPSILO_ADMIN_PASSWORD": ADMIN["password"],
        }
        self.project = ""
        """The slug of the project that snippets are made for."""
        self.port = 0
        self.process: subprocess.Popen[bytes] | None = None
        self._login: str | None = None
        self._log = folder / "stderr.log"
        folder.mkdir(parents=True)
        self._log.touch()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self) -> str:
        """Standard error of every start so far."""
        return self._log.read_text(errors="replace")

    def start(self) -> None:
        """Start on a free port, or on the port of the last start: lockfiles hold the address."""
        Path(self.env["DEPSILO_CONFIG"]).write_text(tomli_w.dumps(self.settings))
        command = [*self.program, "serve", "--port", str(self.port)]
        for name, url in self.upstreams.items():
            command += ["--upstream", f"{name}={url}"]
        earlier = len(self.log)
        with self._log.open("ab") as log:
            process = self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)

        def announced() -> re.Match[str] | None:
            assert process.poll() is None, f"the server exited with {process.returncode}:\n{self.log}"
            return re.search(r"Listening on http://\S+:(\d+)\D", self.log[earlier:])

        self.port = int(wait_for(announced)[1])

    def stop(self) -> None:
        if process := self.process:
            self.process = None
            process.terminate()
            try:
                process.wait(PATIENCE_SECONDS)
            finally:
                process.kill()

    def restart(self) -> None:
        self.stop()
        with reserve_port(self.port):
            self.start()

    def request(self, method: str, path: str, body: object = None, headers: Mapping[str, str] | None = None) -> Reply:
        """One request, with `body` sent as JSON. Redirects are not followed."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        content_type = {} if body is None else {"Content-Type": "application/json"}
        try:
            connection.request(
                method, path, None if body is None else json.dumps(body), {**content_type, **(headers or {})}
            )
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path: str) -> Reply:
        return self.request("GET", path)

    def admin(self, method: str, path: str, body: object = None) -> Any:
        """Call `/api/v1/admin/{path}` as the administrator, and return the JSON of a success."""
        self._login = self._login or self.request("POST", "/api/v1/auth/login", ADMIN).json()["token"]
        return self.request(method, f"/api/v1/admin/{path}", body, {"Authorization": f"Bearer {self._login}"}).json()

    def command(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        """Run another subcommand on the server's box."""
        env = {**self.env, "DEPSILO_URL": self.url}
        return subprocess.run(
            [BINARY, *arguments],
            cwd=self.folder,
            env=env,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )

    def snippet(self, ecosystem: str, repository: str | None = None) -> Snippet:
        query = urlencode({"repository": repository or "", "project": self.project})
        answer = self.get(f"/api/v1/setup/{ecosystem}?{query}").json()
        parts = {part: answer["setup"].get(part) or "" for part in ("env", "shell", "config")}
        return Snippet(answer["endpoint"], config_path=answer.get("config_path") or "", **parts)


def wait_for(condition: Callable[[], T | None]) -> T:
    """Poll until `condition` returns something true, and return that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting for {condition.__name__} after {PATIENCE_SECONDS} s"
        time.sleep(0.02)
    return result
