"""Servers that share a bucket, against a real MinIO."""

import hashlib
import random
import re
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from ecosystems import npm, pypi
from ecosystems.base import Client
from harness import Depsilo, Machine, Origin, reserve_port, wait_for
from world import World

ACCESS_KEY, SECRET_KEY = "depsilo-test", "kept-out-of-every-log"


class Minio:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.process: subprocess.Popen[bytes] | None = None
        self._placeholder = reserve_port()
        self.address = f"127.0.0.1:{self._placeholder.getsockname()[1]}"
        self.storage: dict[str, Any] = {
            "type": "s3",
            "endpoint": f"http://{self.address}",
            "bucket": "packages",
            "prefix": "team",
            "access_key": ACCESS_KEY,
            "secret_key": SECRET_KEY,
        }

    def start(self) -> None:
        env = {"MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY}
        env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        command = [self.machine.which("minio"), "server", "--quiet", "--address", self.address, "data"]
        self.process = subprocess.Popen(command, cwd=self.machine.project, env=self.machine.env | env)
        wait_for(lambda: self.call("PUT", "")[0] in (200, 409))

    def signal(self, number: int) -> None:
        assert self.process
        self.process.send_signal(number)

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def call(self, method: str, name: str, *options: str) -> tuple[int, str]:
        """A request that curl signs, which makes it a second opinion on the bucket's contents."""
        command = [self.machine.which("curl"), "-sS", "-w", "%{http_code}", "-X", method, *options]
        command += ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{ACCESS_KEY}:{SECRET_KEY}"]
        command += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", f"http://{self.address}/packages{name}"]
        output = subprocess.run(command, env=self.machine.env, capture_output=True, text=True, check=False).stdout
        return int(output[-3:]), output[:-3]


@pytest.fixture
def minio(world: World) -> Iterator[Minio]:
    minio = Minio(world.machine())
    try:
        minio.start()
        yield minio
    finally:
        minio.stop()


def node(world: World, minio: Minio, origin: Origin, **settings: Any) -> Depsilo:
    return world.depsilo(storage=minio.storage, npm={"upstreams": [{"name": "main", "url": origin.url}]}, **settings)


def publish(origin: Origin, name: str, content: bytes, *, with_checksum: bool = True) -> str:
    """Returns the file's path on a server."""
    path = f"/{name}/-/{name}-1.0.0.tgz"
    dist = {"tarball": origin.url + path} | ({"shasum": hashlib.sha1(content).hexdigest()} if with_checksum else {})
    origin.put(path, content)
    origin.put_json(f"/{name}", {"name": name, "versions": {"1.0.0": {"version": "1.0.0", "dist": dist}}})
    return f"/npm{path}"


def blob(content: bytes) -> str:
    return f"/team/blobs/{hashlib.sha256(content).hexdigest()}"


def bucket_check(depsilo: Depsilo) -> str:
    checks = depsilo.admin("GET", "doctor")["checks"]
    return next(f"{check['level']}: {check['message']}" for check in checks if check["name"] == "Bucket")


def catch_up(depsilo: Depsilo) -> None:
    wait_for(lambda: re.fullmatch("ok: .*waiting uploads: 0", bucket_check(depsilo)))


def peak_kilobytes(depsilo: Depsilo) -> int:
    assert depsilo.process
    status = Path(f"/proc/{depsilo.process.pid}/status").read_text()
    sizes = dict(re.findall(r"(\w+):\s+(\d+) kB", status))
    return int(sizes["VmHWM"]) - int(sizes["RssFile"])


@pytest.mark.parametrize("kind", [pypi.Pip, npm.Npm])
def test_a_new_node_installs_without_asking_the_upstream(world: World, minio: Minio, kind: type[Client]) -> None:
    upstream = world.upstream(kind.upstream_type)
    first = world.depsilo(upstream, storage=minio.storage)
    assert world.client(kind, upstream, first).install() == upstream.newer
    first.stop()
    asked = upstream.requests

    assert world.client(kind, upstream, world.depsilo(upstream, storage=minio.storage)).install() == upstream.newer
    assert upstream.requests == asked

    # An index that has expired in the bucket is better than none.
    upstream.stop()
    third = world.depsilo(upstream, storage=minio.storage, cache={"ttl_index": "0s"})
    assert world.client(kind, upstream, third).install() == upstream.newer


def test_a_large_file_goes_in_parts_and_in_little_memory(world: World, minio: Minio) -> None:
    origin, content = world.origin(), random.Random(1).randbytes(61 << 20)
    path = publish(origin, "anvil", content)
    first = node(world, minio, origin)
    assert first.get(path).body == content
    catch_up(first)
    assert peak_kilobytes(first) < 25_000
    assert '-13"' in minio.call("GET", blob(content), "-o", "/dev/null", "-D", "-")[1]

    origin.stop()
    reply = node(world, minio, origin).get(path)
    assert (reply.headers["X-Depsilo-Cache"], reply.body == content) == ("hit", True)


@pytest.mark.parametrize("with_checksum", [True, False])
def test_a_damaged_blob_is_never_served_and_is_mended(world: World, minio: Minio, with_checksum: bool) -> None:
    origin = world.origin()
    path = publish(origin, "kettle", b"sound bytes", with_checksum=with_checksum)
    first = node(world, minio, origin)
    first.get(path)
    catch_up(first)
    assert minio.call("PUT", blob(b"sound bytes"), "--data-binary", "wrong bytes")[0] == 200

    second = node(world, minio, origin)
    assert second.get(path).body == b"sound bytes"
    catch_up(second)
    assert minio.call("GET", blob(b"sound bytes")) == (200, "sound bytes")


@pytest.mark.parametrize("outage", [signal.SIGKILL, signal.SIGSTOP], ids=["refusing", "hanging"])
def test_an_outage_is_served_through_and_caught_up(world: World, minio: Minio, outage: int) -> None:
    origin = world.origin()
    paths = {publish(origin, name, name.encode()): name.encode() for name in ("kettle", "teapot", "saucer")}
    first = node(world, minio, origin)
    minio.signal(outage)
    for path, content in paths.items():
        assert first.get(path).body == content
    assert re.match("warn: .*cannot be read.*waiting uploads: 6", bucket_check(first))
    assert first.log.count("serving without it") == 1

    first.restart()
    minio.stop()
    minio.start()
    catch_up(first)
    origin.stop()
    second = node(world, minio, origin)
    assert {path: second.get(path).body for path in paths} == paths


def test_what_one_node_saw_first_is_guarded_by_all(world: World, minio: Minio) -> None:
    origin = world.origin()
    path = publish(origin, "kettle", b"first bytes")
    first = node(world, minio, origin)
    first.get(path)
    catch_up(first)
    publish(origin, "kettle", b"other bytes")

    second = node(world, minio, origin, cache={"ttl_index": "0s"})
    second.get("/npm/kettle")
    assert b"TAMPER" in second.get(path).body
    assert minio.call("GET", blob(b"first bytes")) == (200, "first bytes")

    (alert,) = second.admin("GET", "tamper/alerts")["items"]
    second.admin("POST", f"tamper/alerts/{alert['id']}/accept", {"reason": "rebuilt upstream"})
    assert second.get(path).body == b"other bytes"
    catch_up(second)
    assert node(world, minio, origin).get(path).body == b"other bytes"


def test_the_serving_node_applies_its_own_policy_and_reserved_names(world: World, minio: Minio) -> None:
    public, private = world.origin(), world.origin()
    denied, reserved = publish(public, "kettle", b"denied"), publish(public, "house", b"an impostor")
    publish(private, "house", b"our own")
    first = node(world, minio, public)
    assert [first.get(path).status for path in (denied, reserved)] == [200, 200]
    catch_up(first)

    second = world.depsilo(
        storage=minio.storage,
        npm={"upstreams": [{"name": "main", "url": public.url}, {"name": "private", "url": private.url}]},
        supply_chain={"reserved": [{"ecosystem": "npm", "names": ["house"], "upstream": "private"}]},
    )
    second.admin("POST", "rules", {"ecosystem": "npm", "package_name": "kettle", "version": "*", "action": "deny"})
    assert second.get(denied).status == 403
    assert second.get(reserved).body == b"our own"


def test_a_removed_entry_does_not_come_back_from_the_bucket(world: World, minio: Minio) -> None:
    origin = world.origin()
    path = publish(origin, "kettle", b"unwanted")
    first = node(world, minio, origin)
    first.get(path)
    catch_up(first)
    for entry in first.admin("GET", "cache")["items"]:
        first.admin("DELETE", f"cache/{entry['id']}")
    origin.stop()
    assert first.get(path).status == 503
    catch_up(first)
    assert node(world, minio, origin).get(path).status == 503


def test_what_was_held_before_the_bucket_was_set_is_shared_too(world: World, minio: Minio) -> None:
    origin = world.origin()
    path = publish(origin, "kettle", b"held already")
    first = world.depsilo(npm={"upstreams": [{"name": "main", "url": origin.url}]})
    first.get(path)
    first.settings["storage"] = minio.storage
    first.restart()
    catch_up(first)
    origin.stop()
    assert node(world, minio, origin).get(path).body == b"held already"


@pytest.mark.parametrize(("key", "code"), [("bucket", "NoSuchBucket"), ("access_key", "InvalidAccessKeyId")])
def test_doctor_names_a_wrong_setting_and_no_secret(world: World, minio: Minio, key: str, code: str) -> None:
    minio.storage[key] = "mistaken"
    depsilo = node(world, minio, world.origin())
    wait_for(lambda: code in bucket_check(depsilo))
    said = bucket_check(depsilo) + depsilo.log
    assert SECRET_KEY not in said
    assert minio.storage["access_key"] not in said
