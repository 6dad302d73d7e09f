"""The official MCP clients, the conformance suite, and the commands of docs/agents.md."""

import asyncio
import http.client
import json
import re
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from harness import Depsilo, installed, manual, reserve_port
from harness.depsilo import BINARY
from world import World

TOOLS = [f"depsilo_{name}" for name in ("status", "doctor", "configure", "search", "recent", "warmup")]
ARGUMENTS = {"ecosystem": "npm", "package": "kettle", "query": "kettle", "packages": ["kettle"]}
"""Enough for every tool."""

HANDSHAKE_SCENARIOS = "server-initialize ping tools-list resources-list prompts-list dns-rebinding-protection"
PER_REQUEST_SCENARIOS = (
    "tools-list resources-list prompts-list caching http-header-validation sep-2164-resource-not-found "
    "dns-rebinding-protection server-stateless"
)
NEED_THE_SUITES_OWN_TOOLS = (
    "server-rejects-undeclared-capability",
    "missing-capability-http-400",
    "http-server-no-independent-requests-on-stream",
    "server-no-log-without-loglevel",
)


@pytest.fixture
def depsilo(world: World) -> Depsilo:
    return world.depsilo()


@pytest.fixture
def authorization(depsilo: Depsilo) -> str:
    return f"Bearer {depsilo.command('token', 'create', 'agent').stdout.strip()}"


@pytest.fixture
def authorized_url(depsilo: Depsilo, authorization: str) -> Iterator[str]:
    """A front end that adds the token and passes on all else, since the conformance suite can send no header."""

    class AddToken(BaseHTTPRequestHandler):
        def relay(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            connection = http.client.HTTPConnection("127.0.0.1", depsilo.port)
            connection.request(self.command, self.path, body, {**self.headers, "Authorization": authorization})
            reply = connection.getresponse()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(reply.read())
            connection.close()

        do_GET = do_POST = do_DELETE = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), AddToken) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{server.server_port}/mcp"
        server.shutdown()


def test_the_documented_commands_work_from_an_empty_state_directory(world: World) -> None:
    commands = "".join(manual.blocks("docs/agents.md", "sh", "From nothing to a first tool call"))
    machine = world.machine()
    machine.prefer(BINARY.parent)
    with reserve_port() as held:
        port = held.getsockname()[1]
        machine.env["DEPSILO_URL"] = f"http://127.0.0.1:{port}"
        machine.env |= {"DEPSILO_SERVER_PORT": str(port), "DEPSILO_SERVER_DEFAULT_UPSTREAMS": "false"}
        output = machine.run("timeout", "60", "bash", "-ec", f"trap 'kill $!' EXIT\n{commands}")

    hello, listing, status = (json.loads(line)["result"] for line in output.splitlines() if line.startswith("{"))
    assert (hello["serverInfo"]["name"], hello["protocolVersion"]) == ("depsilo", "2024-11-05")
    assert [tool["name"] for tool in listing["tools"]] == TOOLS
    assert status["structuredContent"]["service"]["status"] == "healthy"
    assert f"http://127.0.0.1:{port}/npm/" in machine.read("AGENTS.md")


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_python_client(depsilo: Depsilo, authorization: str, mode: str, version: str) -> None:
    async def converse() -> None:
        async with (
            httpx2.AsyncClient(headers={"Authorization": authorization}, trust_env=False) as http_client,
            mcp.Client(streamable_http_client(f"{depsilo.url}/mcp", http_client=http_client), mode=mode) as client,
        ):
            # A client that falls back would hide a broken discovery.
            assert client.protocol_version == version
            assert [tool.name for tool in (await client.list_tools()).tools] == TOOLS
            for name in TOOLS:
                result = await client.call_tool(name, ARGUMENTS)
                assert not result.is_error, result
                assert result.structured_content
            assert (await client.call_tool("depsilo_search", {})).is_error
            resources = (await client.list_resources()).resources
            assert [len((await client.read_resource(one.uri)).contents) for one in resources] == [1, 1]
            assert depsilo.url in str((await client.get_prompt("setup")).messages[0].content)

    asyncio.run(converse())


@pytest.mark.parametrize(
    ("client", "version"), [("sdk", "2025-11-25"), ("legacy", "2025-11-25"), ("auto", "2026-07-28")]
)
def test_the_typescript_clients(world: World, depsilo: Depsilo, authorization: str, client: str, version: str) -> None:
    machine = world.machine()
    machine.env |= {"NODE_PATH": str(installed("node/node_modules")), "AUTHORIZATION": authorization}
    script = Path(__file__).with_name("mcp_client.mjs")

    seen = json.loads(machine.run("node", script, client, f"{depsilo.url}/mcp", json.dumps(ARGUMENTS)))

    assert seen == {"version": version, "tools": TOOLS, "resources": 2, "prompt": "user"}


@pytest.mark.parametrize("scenario", HANDSHAKE_SCENARIOS.split())
def test_conformance_with_a_handshake(world: World, authorized_url: str, scenario: str) -> None:
    output = world.machine().run("conformance", "server", "--url", authorized_url, "--scenario", scenario)
    assert re.search(r"Passed: [1-9]\d*/\d+, 0 failed", output), output


@pytest.mark.parametrize("scenario", PER_REQUEST_SCENARIOS.split())
def test_conformance_per_request(world: World, authorized_url: str, scenario: str) -> None:
    machine = world.machine()
    excused = [f"server-stateless:sep-2575-{check}" for check in NEED_THE_SUITES_OWN_TOOLS]
    baseline = machine.write("baseline.yml", json.dumps({"server": excused}))
    options = ["--spec-version", "2026-07-28", "--scenario", scenario, "--expected-failures", str(baseline)]

    output = machine.run("conformance-next", "server", "--url", authorized_url, *options)

    failures = len(excused) if scenario == "server-stateless" else 0
    assert re.search(rf"Passed: [1-9]\d*/\d+, {failures} failed", output), output
