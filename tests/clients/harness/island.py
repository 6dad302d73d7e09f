"""A network namespace with only its own loopback: an air-gapped site, with a server and machines inside."""

import http.client
import subprocess
from pathlib import Path

from .depsilo import Depsilo, Reply
from .machine import Machine
from .tools import missing, search_path


class Island:
    def __init__(self) -> None:
        hold = "ip link set lo up && echo ready && cat"
        self._holder = subprocess.Popen(
            ["unshare", "--net", "--map-root-user", "sh", "-c", hold],
            env={"PATH": search_path()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout
        if not self._holder.stdout.readline():
            missing("a network namespace", "allow unprivileged user namespaces, and install iproute2")
        self.enter = ["/usr/bin/nsenter", f"--target={self._holder.pid}", "--net", "--user", "--preserve-credentials"]
        """What stands before a command to run it here."""

    def close(self) -> None:
        self._holder.communicate()


class IslandMachine(Machine):
    def __init__(self, root: Path, island: Island) -> None:
        super().__init__(root)
        self._island = island

    def run(self, program: str | Path, *arguments: str | Path, cwd: str = ".") -> str:
        return super().run(*self._island.enter, self.which(str(program)), *arguments, cwd=cwd)


class IslandDepsilo(Depsilo):
    """Offline, and with no upstream settings at all. Its commands reach it through the state directory."""

    def __init__(self, folder: Path, island: Island) -> None:
        super().__init__(folder, {}, {"server": {"offline": True}})
        self._island = island
        self.program = [*island.enter, *self.program]

    def get(self, path: str) -> Reply:
        curl = ["curl", "--silent", "--noproxy", "*", "--write-out", "%{http_code}", self.url + path]
        answer = subprocess.check_output([*self._island.enter, *curl])
        return Reply(int(answer[-3:]), http.client.HTTPMessage(), answer[:-3])
