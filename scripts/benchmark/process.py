"""A server's processes: starting and stopping them, and reading their memory and CPU time."""

import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .commands import BenchError, Command

START_SECONDS = 30
STOP_SECONDS = 2
SETTLE_SECONDS = 10


class Process:
    """Starts `command` in `folder` and returns once it accepts connections on `port`."""

    def __init__(self, command: Command, folder: Path, env: Mapping[str, str], port: int) -> None:
        self._log = folder / "output.log"
        self.began = time.perf_counter()
        with self._log.open("w") as log:
            self._child = subprocess.Popen(
                command,
                cwd=folder,
                env={**os.environ, "HOME": str(folder), **env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            self._await_port(port)
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        self._child.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(STOP_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()

    def status_mb(self, field: str) -> float:
        statuses = "".join((member / "status").read_text() for member in self._members())
        return sum(map(int, re.findall(rf"{field}:\s+(\d+) kB", statuses))) * 1024 / 1e6

    def memory_mb(self) -> float:
        return self.status_mb("VmRSS")

    def peak_mb(self) -> float:
        return self.status_mb("VmHWM")

    def forget_peak(self) -> None:
        for member in self._members():
            (member / "clear_refs").write_text("5")

    def cpu_us(self) -> int:
        stats = [(member / "stat").read_text().rpartition(")")[2].split() for member in self._members()]
        ticks = sum(int(fields[11]) + int(fields[12]) for fields in stats)  # utime and stime
        return ticks * 10**6 // os.sysconf("SC_CLK_TCK")

    def settle(self) -> None:
        """Wait until the server is idle, so that its backlog does not slow the next one's turn."""
        deadline = time.monotonic() + SETTLE_SECONDS
        before = None
        while (used := self.cpu_us()) != before and time.monotonic() < deadline:
            before = used
            time.sleep(0.03)

    def _await_port(self, port: int) -> None:
        while self._child.poll() is None and time.perf_counter() - self.began < START_SECONDS:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return
            time.sleep(0.001)
        raise BenchError(f"did not start: {self._last_words()}")

    def _members(self) -> list[Path]:
        """The /proc folders of the server and of its workers."""
        if self._child.poll() is not None:
            raise BenchError(f"exited with {self._child.returncode}: {self._last_words()}")
        members = []
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(ProcessLookupError):
                if os.getsid(int(folder.name)) == self._child.pid:
                    members.append(folder)
        return members

    def _last_words(self) -> str:
        return self._log.read_text(errors="replace")[-600:]
