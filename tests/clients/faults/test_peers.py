"""Upstreams and clients that misbehave."""

import gzip
import resource
import socket
import socketserver
import struct
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

import pytest

from harness import Depsilo, Document, wait_for
from world import World

from .campaign import IS_LONG, Shop, vitals

Misbehaviour = Callable[[socket.socket, bytes], object]


def head(length: int) -> bytes:
    return f"HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n".encode()


def redirect(location: str) -> bytes:
    return f"HTTP/1.1 302 Found\r\nLocation: {location}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode()


def reset(peer: socket.socket, content: bytes) -> None:
    peer.sendall(head(len(content)) + content[: len(content) // 2])
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()


def drip(peer: socket.socket, content: bytes) -> None:
    peer.sendall(head(len(content)))
    for byte in content[:300]:
        peer.sendall(bytes([byte]))
        time.sleep(1)


QUICK: dict[str, Misbehaviour] = {
    "reset": reset,
    "hang-up": lambda peer, _: None,
    "not-http": lambda peer, content: peer.sendall(content),
    "length-too-long": lambda peer, content: peer.sendall(head(len(content) + 1) + content),
    "length-too-short": lambda peer, content: peer.sendall(head(len(content) - 1) + content),
    "endless-head": lambda peer, _: peer.sendall(b"HTTP/1.1 200 OK\r\nX: " + b"x" * 10_000_000),
    "redirect-loop": lambda peer, _: peer.sendall(redirect("/again")),
    "redirect-to-a-file": lambda peer, _: peer.sendall(redirect("file:///nothing")),
}
# The server takes a minute or two to give these up.
SLOW: dict[str, Misbehaviour] = {"hang": lambda peer, _: peer.recv(1), "drip": drip}
MISBEHAVIOURS = QUICK | SLOW if IS_LONG else QUICK


@pytest.mark.parametrize("name", MISBEHAVIOURS)
def test_a_file_host_that_misbehaves(world: World, name: str) -> None:
    shop = Shop(world.origin(), packages=12)
    path, content = max(shop.files.items(), key=lambda file: len(file[1]))

    class Host(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with suppress(OSError):
                self.request.recv(65536)
                MISBEHAVIOURS[name](self.request, content)

    host = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Host)
    host.daemon_threads = True
    threading.Thread(target=host.serve_forever, args=[0.02], daemon=True).start()
    world.cleanup.callback(host.shutdown)
    address = f"127.0.0.1:{host.server_address[1]}"
    shop.origin.put(path.removeprefix("/npm"), "", status=302, headers={"Location": f"http://{address}/file"})
    depsilo = world.depsilo(npm={"upstreams": [{"url": shop.origin.url, "allowed_hosts": [address]}]})

    with socket.create_connection(("127.0.0.1", depsilo.port), timeout=200) as client:
        client.sendall(f"GET {path} HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n".encode())
        received = b""
        with suppress(ConnectionResetError):
            while more := client.recv(1 << 20):
                received += more
    status, _, body = received.partition(b"\r\n\r\n")
    assert status.startswith(b"HTTP/1.1 503") or f"Content-Length: {len(body)}\r".encode() not in status + b"\r"

    shop.origin.put(path.removeprefix("/npm"), content)
    assert shop.buy_all(depsilo) == len(shop.files)


def test_a_redirect_to_a_neighbour_is_not_followed(world: World) -> None:
    shop, neighbour = Shop(world.origin(), packages=1), world.origin()
    shop.origin.put("/p0", "", status=302, headers={"Location": f"{neighbour.url}/private"})
    assert b"allowed_hosts" in shop.open_at(world.depsilo()).get("/npm/p0").body
    assert not neighbour.requests


def test_a_compression_bomb_is_refused_in_little_memory(world: World) -> None:
    shop = Shop(world.origin(), packages=1)
    bomb = gzip.compress(b" " * (64 << 20)) * 160
    shop.origin.documents["/bomb"] = Document(bomb, "application/json", headers={"Content-Encoding": "gzip"})
    depsilo = shop.open_at(world.depsilo())
    reply = depsilo.get("/npm/bomb")
    assert (reply.status, b"it sent more than" in reply.body) == (503, True)
    assert vitals(depsilo)["memory"] < 50
    assert not list(depsilo.state.glob("data/cache/drafts/*"))
    assert shop.buy_all(depsilo) == 1


def connect(depsilo: Depsilo, sockets: ExitStack, count: int) -> list[socket.socket]:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    address = ("127.0.0.1", depsilo.port)
    return [sockets.enter_context(socket.create_connection(address, timeout=150)) for _ in range(count)]


def test_two_thousand_clients_at_once(world: World) -> None:
    shop = Shop(world.origin(), packages=20)
    depsilo = shop.open_at(world.depsilo())
    before = vitals(depsilo)
    paths = [path for path, content in shop.files.items() if len(content) <= 100_000]
    with ExitStack() as sockets:
        clients = [(client, paths[n % len(paths)]) for n, client in enumerate(connect(depsilo, sockets, 2000))]
        for client, path in clients:
            client.sendall(f"GET {path} HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n".encode())
        for client, path in clients:
            with client.makefile("rb") as reply:
                assert reply.read().endswith(b"\r\n\r\n" + shop.files[path])

    def all_is_given_back() -> bool:
        now = vitals(depsilo)
        return now["threads"] < before["threads"] + 10 and now["descriptors"] < before["descriptors"] + 60

    wait_for(all_is_given_back)


def test_clients_that_never_finish_their_headers(world: World) -> None:
    shop = Shop(world.origin(), packages=5)
    depsilo = shop.open_at(world.depsilo())
    with ExitStack() as sockets:
        clients = connect(depsilo, sockets, 500)
        for client in clients:
            client.sendall(b"GET /npm/p0 HTTP/1.1\r\nHo")
        assert shop.buy_all(depsilo) == 5
        for client in clients if IS_LONG else []:
            with suppress(ConnectionResetError):
                assert client.recv(1) == b""


def test_many_host_values_fill_neither_disk_nor_memory(world: World) -> None:
    shop = Shop(world.origin(), packages=1)
    depsilo = shop.open_at(world.depsilo())
    for number in range(20_000 if IS_LONG else 700):
        reply = depsilo.request("GET", "/npm/p0", headers={"Host": f"host{number}.test"})
        assert f"http://host{number}.test/npm/".encode() in reply.body

    def old_forms_are_removed() -> bool:
        return len(list(depsilo.state.glob("data/cache/??/*"))) <= 513  # The document, and its forms.

    wait_for(old_forms_are_removed)
    assert vitals(depsilo)["memory"] < 50
