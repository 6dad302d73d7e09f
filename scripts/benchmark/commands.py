"""Runs a program to its end, and names the error that costs one server one row."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

Command = Sequence[str | Path]


class BenchError(Exception):
    """A server or a program did not do its job."""


def run(
    command: Command,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> str:
    """Return the program's output; `env` adds to this process's environment."""
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"{name}: {error}") from error
    if done.returncode:
        raise BenchError(f"{name} exited with {done.returncode}: {(done.stdout + done.stderr)[-600:]}")
    return done.stdout
