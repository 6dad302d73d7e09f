"""What a measured product is, and how Depsilo is set up as one."""

import functools
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .commands import Command, run
from .corpus import malware
from .places import ORIGIN

DEPSILO, NGINX, DIRECT = "depsilo", "nginx", "direct"
# Depsilo's own npm hits, as the rival of its other ecosystems.
NPM_HITS = "depsilo (npm)"


@dataclass(frozen=True)
class Product:
    name: str
    # The path under which it serves each ecosystem that it knows.
    prefixes: Mapping[str, str]
    executable: Path
    # Given a folder and a port, writes the configuration and returns the arguments.
    configure: Callable[[Path, int], Command]
    # A server runs in its own folder, so paths here may be relative to it.
    env: Mapping[str, str] = field(default_factory=dict)
    # False where the executable is only a script or a launcher, whose size says nothing.
    self_contained: bool = True


def config_file(folder: Path, name: str, text: str) -> Path:
    (folder / name).write_text(text)
    return folder / name


UPSTREAMS = "".join(
    f'[[{ecosystem}.upstreams]]\nname = "origin"\nurl = "{ORIGIN}/{ecosystem}"\n'
    for ecosystem in ("npm", "pypi", "cargo", "apt")
)
CONFIG = f"""
[server]
default_upstreams = false
{UPSTREAMS}
[[docker.registries]]
name = "origin"
url = "{ORIGIN}"
"""
AGE_RULE = """
[supply_chain]
min_release_age_enabled = true
[supply_chain.min_release_age]
default = "72h"
"""


def depsilo(executable: Path, scratch: Path, policy: bool) -> Product:
    """Depsilo with default settings, and with `policy` a full malware list and an age rule."""

    @functools.cache
    def state_with_malware_list() -> Path:
        state = scratch / "malware-state"
        env = {"DEPSILO_STATE_DIR": str(state), "DEPSILO_CONFIG": str(config_file(scratch, "import.toml", CONFIG))}
        run([executable, "blocklist", "import", malware.ARCHIVE], env=env)
        return state

    def configure(folder: Path, port: int) -> Command:
        if policy and not (folder / "state").exists():
            shutil.copytree(state_with_malware_list(), folder / "state")
        config = config_file(folder, "config.toml", CONFIG + AGE_RULE if policy else CONFIG)
        return ["serve", "--port", str(port), "--config", config]

    prefixes = {"npm": "/npm/", "pypi": "/pypi/", "cargo": "/crates/", "apt": "/apt/", "docker": "/v2/"}
    return Product(DEPSILO, prefixes, executable, configure, {"DEPSILO_STATE_DIR": "state"})
