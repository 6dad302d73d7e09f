"""Every way to install, from a clean directory through to a real `pip install`. Run as root: `pytest -m release`.

Needs qemu-user-static, buildah, systemd, and what docs/operations.md lists for an arm64 build.
"""

import os
import shutil
import socket
import ssl
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pytest

from ecosystems import pypi
from harness import Depsilo
from harness.tools import REPOSITORY, missing
from world import World

pytestmark = pytest.mark.release

SIZE_LIMIT = 8_000_000


def program(name: str) -> str:
    return shutil.which(name) or missing(name, "install it from Debian")


def run(*command: str | Path, **variables: str) -> str:
    """With this machine's own environment, since building needs its toolchain and registry."""
    return subprocess.run(command, env=os.environ | variables, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def release(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("release")
    run(REPOSITORY / "scripts/release", folder, folder)
    return folder


def unpack(release: Path, arch: str, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    run("tar", "-xzf", next(release.glob(f"depsilo_*_linux_{arch}.tar.gz")), "-C", folder, "depsilo")
    return folder / "depsilo"


def serves_pip(world: World, *command: str | Path) -> None:
    upstream = world.upstream(pypi.PyPI)
    depsilo = world.depsilo(upstream)
    depsilo.program = list(map(str, command))
    depsilo.env["PATH"] = os.environ["PATH"]
    depsilo.restart()
    assert world.client(pypi.Pip, upstream, depsilo).install() == upstream.newer


def test_the_published_installer(world: World, release: Path, tmp_path: Path) -> None:
    origin = world.origin()
    origin.put_folder("", release)
    machine = world.machine()
    machine.env["DEPSILO_INSTALL_DIR"] = str(tmp_path / "bin")
    machine.paste(f"curl -fsS {origin.url}/install.sh | DEPSILO_VERSION=v0.9.4 bash")
    assert (tmp_path / "bin/depsilo").stat().st_size <= SIZE_LIMIT
    serves_pip(world, tmp_path / "bin/depsilo")


def test_the_installer_in_a_checkout(world: World, tmp_path: Path) -> None:
    run(REPOSITORY / "install.sh", DEPSILO_INSTALL_DIR=str(tmp_path / "bin"))
    serves_pip(world, tmp_path / "bin/depsilo")


@pytest.mark.parametrize("source", [("--path", str(REPOSITORY)), ("--git", REPOSITORY.as_uri())], ids=["path", "git"])
def test_cargo_install(world: World, tmp_path: Path, source: tuple[str, str]) -> None:
    run("cargo", "install", "--locked", "--root", tmp_path, *source)
    serves_pip(world, tmp_path / "bin/depsilo")


def test_the_arm64_archive(world: World, release: Path, tmp_path: Path) -> None:
    serves_pip(world, program("qemu-aarch64-static"), unpack(release, "arm64", tmp_path))


def test_the_container_image(world: World, release: Path, tmp_path: Path) -> None:
    context = unpack(release, "amd64", tmp_path / "context").parent
    shutil.copy(REPOSITORY / "Dockerfile", context)
    storage = ["--storage-driver", "vfs", "--root", str(tmp_path / "images"), "--runroot", str(tmp_path / "run")]
    buildah = [program("buildah"), *storage]
    build = ["build", "--isolation", "chroot", "--format", "docker", "--pull-never", "--build-arg", "BINARY=prebuilt"]
    run(*buildah, *build, "--tag", "depsilo", context)
    container = run(*buildah, "from", "--pull-never", "depsilo").strip()
    inside = [*buildah, "run", "--isolation", "chroot", "--env", "DEPSILO_SERVER_DEFAULT_UPSTREAMS=false"]

    upstream = world.upstream(pypi.PyPI)
    depsilo = world.depsilo()
    depsilo.env["PATH"] = os.environ["PATH"]
    depsilo.program = [*inside, "--env", f"DEPSILO_UPSTREAMS=pypi={upstream.origin.url}", container, "--", "/depsilo"]
    depsilo.restart()
    assert f"Listening on http://0.0.0.0:{depsilo.port}" in depsilo.log
    assert world.client(pypi.Pip, upstream, depsilo).install() == upstream.newer
    run(*inside, "--env", f"DEPSILO_SERVER_PORT={depsilo.port}", container, "--", "/depsilo", "healthcheck")
    assert "10001:10001" in run(*buildah, "inspect", "--format", "{{.Docker.Config.User}}", container)


def test_the_service_unit_is_hardened() -> None:
    # The threshold is in tenths: an exposure of 2.0 out of 10.
    run(
        program("systemd-analyze"),
        "security",
        "--offline=true",
        "--threshold=20",
        REPOSITORY / "scripts/depsilo.service",
    )


@pytest.fixture
def name_server() -> Iterator[None]:
    """Answers 127.0.0.1 for every name, at the address that a resolver with no settings asks."""

    def answer(server: socket.socket) -> None:
        with suppress(OSError):
            while True:
                query, asker = server.recvfrom(512)
                question = query[12 : query.index(0, 12) + 5]
                is_ipv4 = question[-4:-2] == b"\0\1"
                record = bytes.fromhex("c00c 0001 0001 0000003c 0004 7f000001") if is_ipv4 else b""
                server.sendto(query[:2] + bytes([0x81, 0x80, 0, 1, 0, is_ipv4, 0, 0, 0, 0]) + question + record, asker)

    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 53))
        threading.Thread(target=answer, args=[server], daemon=True).start()
        yield


@pytest.mark.usefixtures("name_server")
def test_names_and_tls_work_in_an_empty_root(world: World, release: Path, tmp_path: Path) -> None:
    root = unpack(release, "amd64", tmp_path / "root").parent
    subject = ["-subj", "/CN=upstream", "-addext", "subjectAltName=DNS:upstream.example"]
    files: list[str | Path] = ["-keyout", tmp_path / "key", "-out", root / "trusted.pem"]
    leaf = ["-addext", "basicConstraints=CA:FALSE"]
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *leaf, *files)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(root / "trusted.pem", tmp_path / "key")
    origin = world.origin()
    origin.put_json("/kettle", {"versions": {"1.0.0": {}}})
    origin.stop()
    origin.start(tls)

    depsilo: Depsilo = world.depsilo()
    depsilo.upstreams = {"npm": f"https://upstream.example:{origin.port}"}
    depsilo.env |= {"DEPSILO_SERVER_DEFAULT_UPSTREAMS": "false", "SSL_CERT_FILE": "/trusted.pem"}
    depsilo.program = [program("chroot"), str(root), "/depsilo"]
    depsilo.restart()
    assert list(depsilo.get("/npm/kettle").json()["versions"]) == ["1.0.0"]
