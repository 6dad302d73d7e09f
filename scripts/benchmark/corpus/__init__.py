"""Records real packages once, with their ordinary clients, and lays them out as an upstream.

Each ecosystem has a folder: `www` is what the upstream serves and `projects` what clients install.
"""

from ..places import CORPUS, make_once
from . import apt, cargo, malware, npm, oci, pypi
from .layout import OVERSIZED


def record() -> None:
    make_once(CORPUS / "npm", (npm.PROJECTS, OVERSIZED), npm.record)
    make_once(CORPUS / "pypi", (pypi.PROJECTS, OVERSIZED), pypi.record)
    make_once(CORPUS / "cargo", cargo.MANIFEST, cargo.record)
    make_once(CORPUS / "apt", apt.PACKAGES, apt.record)
    make_once(CORPUS / "docker", oci.LAYER_BYTES, oci.generate)
    make_once(malware.ARCHIVE.parent, malware.RECORDS, malware.generate)
