"""HTTPS for clients: built in, and behind nginx with a path prefix."""

import contextlib
import http.client
import json
import random
import re
import socket
import sqlite3
import ssl
import subprocess
import threading

import pytest

from ecosystems import npm, pypi
from ecosystems.base import Client, Upstream
from harness import Depsilo, Snippet, manual, reserve_port, wait_for
from harness.certificate import Certificate
from world import World


@pytest.fixture
def certificate(world: World) -> Certificate:
    return Certificate(world.machine())


def secure(world: World, certificate: Certificate, *upstreams: Upstream, **settings: object) -> tuple[Depsilo, int]:
    """A server with HTTPS, and the port for it."""
    tls = {"cert_file": str(certificate.file), "key_file": str(certificate.key), "port": 0}
    depsilo = world.depsilo(*upstreams, tls=tls, **settings)
    return depsilo, int(re.findall(r"Listening on https://\S+:(\d+)", depsilo.log)[0])


def get(connection: http.client.HTTPConnection, path: str, **headers: str) -> bytes:
    connection.request("GET", path, headers={name.replace("_", "-"): value for name, value in headers.items()})
    reply = connection.getresponse()
    assert reply.status == 200
    return reply.read()


def install(
    world: World, kind: type[Client], upstream: Upstream, certificate: Certificate, port: int, prefix: str
) -> None:
    answer = json.loads(get(certificate.connect(port), f"{prefix}/api/v1/setup/{upstream.ecosystem}"))
    assert answer["endpoint"] == f"https://127.0.0.1:{port}{prefix}"
    client = kind(world.machine(), upstream)
    client.machine.env |= dict.fromkeys(["PIP_CERT", "NODE_EXTRA_CA_CERTS"], str(certificate.file))
    client.follow(Snippet(answer["endpoint"], env=answer["setup"]["env"]))
    assert client.install() == upstream.newer


def serving(world: World, content: bytes) -> dict[str, object]:
    """The `[npm]` section for an upstream with one file."""
    origin = world.origin()
    origin.put(FILE.removeprefix("/npm"), content)
    origin.put_json("/anvil", packument(origin.url))
    return {"upstreams": [{"url": origin.url}]}


def packument(url: str) -> object:
    dist = {"tarball": url + FILE.removeprefix("/npm")}
    return {"name": "anvil", "versions": {"1.0.0": {"version": "1.0.0", "dist": dist}}}


FILE = "/npm/anvil/-/anvil-1.0.0.tgz"


@pytest.mark.parametrize("kind", [pypi.Pip, npm.Npm])
def test_installs_over_built_in_https(world: World, certificate: Certificate, kind: type[Client]) -> None:
    upstream = world.upstream(kind.upstream_type)
    install(world, kind, upstream, certificate, secure(world, certificate, upstream)[1], "")


@pytest.mark.parametrize("kind", [pypi.Pip, npm.Npm])
def test_installs_behind_nginx_as_the_manual_has_it(world: World, certificate: Certificate, kind: type[Client]) -> None:
    upstream = world.upstream(kind.upstream_type)
    depsilo = world.depsilo(upstream, server={"trusted_proxies": ["127.0.0.1"]})
    port = world.cleanup.enter_context(reserve_port()).getsockname()[1]
    (server,) = manual.blocks("docs/scaling.md", "nginx")
    ours = {"listen 443": f"listen 127.0.0.1:{port}", "23333": depsilo.port}
    for theirs, here in (ours | {"/etc/depsilo": certificate.file.parent}).items():
        server = server.replace(theirs, str(here))
    folders = "".join(f"{name}_temp_path .;" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    machine = world.machine()
    head = "daemon off; master_process off; pid nginx.pid; events {}"
    config = machine.write("nginx.conf", f"{head} http {{ access_log off; {folders} {server} }}")
    nginx = subprocess.Popen([machine.which("nginx"), "-p", machine.project, "-c", config, "-e", "stderr"])
    world.cleanup.callback(nginx.wait)
    world.cleanup.callback(nginx.kill)
    wait_for(machine.path("nginx.pid").exists)

    install(world, kind, upstream, certificate, port, "/depsilo")


def test_the_log_has_the_true_address_and_a_stranger_cannot_claim_another(
    world: World, certificate: Certificate
) -> None:
    depsilo, port = secure(world, certificate, npm=serving(world, b"x"), server={"trusted_proxies": ["127.0.0.1"]})
    get(certificate.connect(port, source="127.0.0.9"), FILE, X_Forwarded_For="192.0.2.1")
    depsilo.stop()
    with contextlib.closing(sqlite3.connect(depsilo.state / "data/activity.db")) as database:
        rows = database.execute("SELECT * FROM requests").fetchall()
    assert ["127.0.0.9" in row for row in rows] == [True]


def test_a_reply_in_progress_outlasts_a_stop(world: World, certificate: Certificate) -> None:
    content = random.Random(1).randbytes(24 << 20)
    depsilo, port = secure(world, certificate, npm=serving(world, content))
    connection = certificate.connect(port)
    assert get(connection, FILE) == content
    connection.request("GET", FILE)
    reply = connection.getresponse()
    assert depsilo.process
    depsilo.process.terminate()
    assert reply.read() == content
    assert depsilo.process.wait() == 0


@pytest.mark.parametrize(
    "framing", [b"Content-Length: 2000000\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n1e8480\r\n"]
)
def test_a_cut_reply_looks_cut(world: World, certificate: Certificate, framing: bytes) -> None:
    listener = world.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    files, origin, has_begun = f"127.0.0.1:{listener.getsockname()[1]}", world.origin(), threading.Event()
    origin.put_json("/anvil", packument(f"http://{files}"))

    def send_half() -> None:
        with listener.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 200 OK\r\n" + framing + bytes(1_000_000))
            has_begun.wait(60)

    threading.Thread(target=send_half, daemon=True).start()
    _, port = secure(world, certificate, npm={"upstreams": [{"url": origin.url, "allowed_hosts": [files]}]})
    connection = certificate.connect(port)
    connection.request("GET", FILE)
    reply = connection.getresponse()
    has_begun.set()
    assert reply.status == 200
    with pytest.raises(http.client.IncompleteRead):
        reply.read()


def test_endless_headers_and_plain_http_are_cut_off(world: World, certificate: Certificate) -> None:
    _, port = secure(world, certificate)
    connection = certificate.connect(port)
    connection.send(b"GET / HTTP/1.1\r\nX: ")
    with pytest.raises((ConnectionError, ssl.SSLError)):
        connection.send(b"x" * (1 << 20) for _ in range(1000))
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        get(http.client.HTTPConnection("127.0.0.1", port, timeout=60), "/health")
    get(certificate.connect(port), "/health")


def test_a_renewed_certificate_is_used_at_once_and_a_broken_one_is_not(world: World, certificate: Certificate) -> None:
    depsilo, port = secure(world, certificate)
    certificate.renew()
    get(certificate.connect(port), "/health")
    certificate.key.write_text("half a key")
    get(certificate.connect(port), "/health")
    assert "keeping the certificate in use" in depsilo.log


def test_a_key_that_does_not_fit_stops_the_start(world: World, certificate: Certificate) -> None:
    depsilo, _ = secure(world, certificate)
    depsilo.stop()
    certificate.key.write_bytes(Certificate(world.machine()).key.read_bytes())
    result = depsilo.command("serve", "--port", "0")
    assert result.returncode != 0
    assert f"cannot use {certificate.file} with {certificate.key}" in result.stderr
