"""install.sh, against a release folder that holds the binary under test."""

import hashlib
import platform
import tarfile
from pathlib import Path

import pytest

from harness import CommandError, Machine
from harness.depsilo import BINARY
from harness.tools import REPOSITORY
from world import World

ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
ARCHIVE = f"depsilo_0.9.4_linux_{ARCH}.tar.gz"


@pytest.fixture
def release(tmp_path: Path) -> Path:
    folder = tmp_path / "usb disk"
    folder.mkdir()
    with tarfile.open(folder / ARCHIVE, "w:gz", compresslevel=0) as archive:
        archive.add(BINARY, "depsilo")
    # As Windows would save it.
    digest = hashlib.sha256((folder / ARCHIVE).read_bytes()).hexdigest()
    (folder / "checksums.txt").write_bytes(f"\ufeff{digest.upper()} *{ARCHIVE}\r\n".encode())
    return folder


def install(machine: Machine, **variables: str) -> str:
    """Pipe the script to bash, as `curl ... | bash` does."""
    machine.env |= {"DEPSILO_INSTALL_DIR": str(machine.path("~/bin")), **variables}
    return machine.run("bash", "-c", 'bash < "$0"', REPOSITORY / "install.sh")


def test_a_release_installs_from_a_folder_and_from_a_url(world: World, release: Path) -> None:
    origin = world.origin()
    origin.put_folder("/download/v0.9.4", release)
    for variables in (
        {"DEPSILO_BASE_URL": f"{release}/"},
        {"DEPSILO_BASE_URL": origin.url + "/download/{tag}", "DEPSILO_VERSION": "v0.9.4"},
    ):
        machine = world.machine()
        old = machine.write("~/bin/depsilo", "an older binary")
        with old.open() as still_running:
            assert "Installed Depsilo 0.9.4" in install(machine, **variables)
            assert still_running.read() == "an older binary"
        assert machine.run(old, "version").startswith("Depsilo 0.9.4")
        assert list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize(
    ("file", "content", "version", "message"),
    [
        (ARCHIVE, "tampered", "", "does not match checksums.txt"),
        ("checksums.txt", None, "", "cannot get checksums.txt"),
        ("checksums.txt", "00  depsilo_0.9.4_plan9_mips.tar.gz", "", "cargo install --locked --path ."),
        ("unrelated", "", "v1.2.3", f"no version 1.2.3; it has {ARCHIVE}"),
    ],
)
def test_a_bad_release_installs_nothing(
    world: World, release: Path, file: str, content: str | None, version: str, message: str
) -> None:
    if content is None:
        (release / file).unlink()
    else:
        (release / file).write_text(content)
    machine = world.machine()
    with pytest.raises(CommandError, match=message):
        install(machine, DEPSILO_BASE_URL=str(release), DEPSILO_VERSION=version)
    assert not machine.path("~/bin").exists()


def test_with_no_release_and_no_checkout_it_says_what_to_set(world: World) -> None:
    with pytest.raises(CommandError, match="set DEPSILO_BASE_URL"):
        install(world.machine())
