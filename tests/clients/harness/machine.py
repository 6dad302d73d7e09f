"""A developer's machine in a folder: its own home, caches and environment, and one project."""

import functools
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

from .origin import reserve_port
from .tools import missing, search_path

COMMAND_TIMEOUT_SECONDS = 240


class CommandError(AssertionError):
    """A command exited non-zero. Tests of refusals expect this, and read `output`."""

    def __init__(self, command: list[str], status: int, output: str) -> None:
        super().__init__(f"`{shlex.join(command)}` exited with {status}:\n{output}")
        self.output = output


class Machine:
    """Nothing of the real machine's client settings is inherited: `env` is built from scratch."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.home = root / "home"
        self.project = root / "project"
        for folder in (self.home, self.project, root / "tmp"):
            folder.mkdir(parents=True)
        # A client that tries to leave loopback meets a proxy that refuses the connection.
        port = _dead_end().getsockname()[1]
        proxies = dict.fromkeys(["http_proxy", "https_proxy"], f"http://127.0.0.1:{port}")
        proxies["no_proxy"] = "127.0.0.1,localhost"
        java_proxies = " ".join(f"-D{s}.proxyHost=127.0.0.1 -D{s}.proxyPort={port}" for s in ("http", "https"))
        self.env = {
            "PATH": search_path(),
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
            # Java reads neither HOME nor the proxy variables. The last flags halve its start-up.
            "JAVA_TOOL_OPTIONS": f"-Duser.home={self.home} {java_proxies} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
        }

    def prefer(self, folder: Path) -> None:
        """Put a folder first on PATH, to choose between two versions of one program."""
        self.env["PATH"] = f"{folder}:{self.env['PATH']}"

    def path(self, name: str | Path) -> Path:
        """Where a path that a user would type lies: `~/` is home, `/` is `root`, and the rest is in the project."""
        name = str(name)
        if name.startswith("~/"):
            return self.home / name[2:]
        return self.root / name[1:] if name.startswith("/") else self.project / name

    def write(self, name: str | Path, content: str | bytes) -> Path:
        file = self.path(name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def read(self, name: str | Path) -> str:
        return self.path(name).read_text()

    def which(self, program: str) -> str:
        return shutil.which(program, path=self.env["PATH"]) or missing(program)

    def run(self, program: str | Path, *arguments: str | Path, cwd: str = ".") -> str:
        """Run a command in the project and return its standard output, or raise `CommandError`."""
        command = [self.which(str(program)), *map(str, arguments)]
        done = subprocess.run(
            command,
            cwd=self.path(cwd),
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=COMMAND_TIMEOUT_SECONDS,
            check=False,
        )
        if done.returncode != 0:
            raise CommandError(command, done.returncode, done.stdout + done.stderr)
        return done.stdout

    def paste(self, commands: str) -> None:
        """Run commands as if pasted into this machine's shell: what they export stays set."""
        variables = self.run("bash", "-ec", f"{{\n{commands}\n}} >&2\nenv -0")
        self.env = dict(entry.split("=", 1) for entry in variables.split("\0") if entry)
        del self.env["PWD"]


@functools.cache
def _dead_end() -> socket.socket:
    return reserve_port()
