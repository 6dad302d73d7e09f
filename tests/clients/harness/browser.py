"""Chromium, driven by the acts in tests/clients/browser."""

import json
import os
from pathlib import Path
from typing import Any

from .machine import Machine
from .tools import REPOSITORY, installed


class Browser:
    """Each act starts with a new profile, so nobody is signed in."""

    def __init__(self, machine: Machine, url: str) -> None:
        self.machine = machine
        self.url = url
        machine.env["NODE_PATH"] = str(installed("node/node_modules"))
        if assets := os.environ.get("DEPSILO_WEB_ASSETS"):
            machine.env["DEPSILO_WEB_ASSETS"] = str(Path(assets).resolve())
        # Chromium makes a socket there, and the path of a socket must be short.
        del machine.env["TMPDIR"]

    def act(self, name: str, /, **parameters: Any) -> Any:
        """Run `FILE.FUNCTION` and return its result. Any console error or request to another origin fails it."""
        parameters |= {"url": self.url, "executablePath": self.machine.which("chromium")}
        driver = REPOSITORY / "tests/clients/browser/drive.mjs"
        return json.loads(self.machine.run("node", driver, *name.split("."), json.dumps(parameters)))
