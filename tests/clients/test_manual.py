"""The manual works as written: its commands run, its config loads, and what it names exists."""

import json
import re
import tomllib
from collections import defaultdict

import pytest

from ecosystems import npm, pypi
from ecosystems.base import zip_of
from harness import Depsilo, Machine, Origin, manual
from harness.certificate import Certificate
from harness.depsilo import BINARY
from harness.tools import REPOSITORY
from world import World

CONFIGS = [
    pytest.param(block, id=f"{page}-{number}")
    for page in manual.PAGES
    for number, block in enumerate(manual.blocks(page, "toml"), 1)
]
CURL = 'curl() { command curl --fail --silent --show-error --write-out "\\n" "$@"; }\n'
"""A refusal is a failure, and each answer is a line."""


def shell_of(world: World, depsilo: Depsilo) -> Machine:
    """A shell on the server's own machine."""
    machine = world.machine()
    machine.prefer(BINARY.parent)
    machine.env |= {name: depsilo.env[name] for name in ("DEPSILO_STATE_DIR", "DEPSILO_CONFIG")}
    machine.env |= {"DEPSILO_URL": depsilo.url, "DEPSILO_SERVER_PORT": str(depsilo.port)}
    return machine


def run(machine: Machine, *commands: str) -> str:
    script = "\n".join(commands).replace("http://localhost:23333", machine.env["DEPSILO_URL"])
    return machine.run("bash", "-ec", CURL + script)


def command_lines(page: str) -> list[str]:
    """What follows `depsilo` in the page's code, up to the end of that command."""
    lines = "".join(manual.blocks(page, "(?:sh|console)")).splitlines()
    lines += re.findall(r"`([^`]+)`", manual.prose(page).replace("\n", " "))
    start = r"(?:^|\$ |\$\(|until |=\S+ )depsilo ([a-z][^#|;&)>]*)"
    return [command for line in lines for command in re.findall(start, line)]


def test_every_command_line_has_a_real_command_and_real_flags(world: World) -> None:
    depsilo = world.depsilo()
    lines = [line for page in manual.PAGES for line in command_lines(page)]
    cells = re.findall(r"^\| (`[a-z].*?) \|", manual.text("docs/cli.md"), re.MULTILINE)
    listed = [re.findall(r"`(.*?)`", cell)[0] for cell in cells]
    commands = re.findall(r"^  (\S+)", depsilo.command("--help").stdout, re.MULTILINE)
    usages = {command: depsilo.command(command, "--help").stdout for command in commands}

    assert len(lines) > 40
    assert [command for command in commands if f"`{command}" not in "".join(cells)] == []
    for line in lines + listed:
        command, *words = line.split()
        known = set(re.findall(r"[\w-]+", usages[command]))
        actions = words[:1] if command in ("token", "blocklist", "bundle") else []
        assert known.issuperset(actions + [word for word in words if word.startswith("-")]), line


@pytest.mark.parametrize("block", CONFIGS)
def test_a_server_starts_with_each_config(world: World, block: str) -> None:
    origins: defaultdict[str, Origin] = defaultdict(world.origin)
    secrets = Certificate(world.machine()).machine
    for file in re.findall(r"/etc/depsilo/([\w-]+)\"", block):
        secrets.write(file, "secret")
    block = re.sub(r"https://[\w.:-]+", lambda host: origins[host[0]].url, block)
    block = block.replace("/etc/depsilo", str(secrets.project)).replace("0.0.0.0", "127.0.0.1").replace("23443", "0")
    settings = tomllib.loads(block)

    depsilo = Depsilo(world.folder / "depsilo", {}, settings)
    depsilo.env |= dict.fromkeys(re.findall(r'_env = "(\w+)"', block), origins["variable"].url)
    world.cleanup.callback(depsilo.stop)
    depsilo.start()
    assert "has no effect" not in depsilo.log


def test_the_api_page_has_every_route_and_no_other(world: World) -> None:
    routes = world.depsilo().admin("GET", "routes")
    access = {f"{route['method']} {route['path']}".replace("/api/v1/", "").replace("*", ""): route for route in routes}
    page = manual.text("docs/api.md").replace("`admin/cache/unpin", "`POST admin/cache/unpin")
    found = re.findall(r"`(GET|POST|PUT|DELETE) ([^`]+)`", page)
    # One table leaves out `admin/`.
    named = {f"{verb} {path}" if f"{verb} {path}" in access else f"{verb} admin/{path}" for verb, path in found}

    assert named - access.keys() == set()
    assert {name for name, route in access.items() if route["access"] != "on_box"} - named == set()


@pytest.mark.parametrize("page", manual.PAGES)
def test_every_link_leads_somewhere(page: str) -> None:
    for file, anchor in re.findall(r"\]\((?!https:)([^#)]*)#?([^)]*)\)", manual.prose(page)):
        target = ((REPOSITORY / page).parent / file).resolve() if file else REPOSITORY / page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], file


def test_the_first_screen_ends_in_cached_installs(world: World) -> None:
    upstreams = world.upstream(pypi.PyPI), world.upstream(npm.NpmRegistry)
    depsilo = world.depsilo(*upstreams)
    installs = manual.blocks("README.md", "sh")[1].replace(" requests", " six").replace(" express", " debug")

    for _ in ("fetched", "cached"):
        machine = shell_of(world, depsilo)
        machine.write("package.json", "{}")
        run(machine, installs)
        assert list(machine.project.glob("six-*.whl"))
        assert machine.path("node_modules/ms").exists()
        for upstream in upstreams:
            upstream.stop()


def test_the_api_examples(world: World) -> None:
    upstream = world.upstream(pypi.PyPI)
    machine = shell_of(world, world.depsilo(upstream))
    examples = [*manual.blocks("docs/api.md", "sh"), *manual.blocks("docs/policy.md", "sh", "Rules")]

    output = run(machine, *examples, *manual.blocks("docs/projects.md", "sh"))

    found, settings, rule, project = map(json.loads, output.strip().splitlines())
    assert (found["total"], rule["action"], project["slug"]) == (0, "deny", "web-shop")
    assert settings["effective"]["cache"]["max_size_gb"] == 100
    assert json.loads(machine.read("web-shop.cdx.json"))["bomFormat"] == "CycloneDX"


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "rules", {"ecosystem": "npm", "package_name": "kettle", "action": "allow"}),
        ("PUT", "rules/1", {}),
        ("POST", "rules/test", {"ecosystem": "npm", "package": "kettle"}),
        ("POST", "blocklist/overrides", {"ecosystem": "npm", "package": "kettle", "reason": "a false alarm"}),
        ("POST", "blocklist/sync", {}),
        ("POST", "tamper/alerts/1/accept", {"reason": "reviewed"}),
    ],
)
def test_a_misspelt_field_widens_no_decision(world: World, method: str, path: str, body: dict[str, str]) -> None:
    with pytest.raises(AssertionError, match=r"^400: .*unknown field `versions`"):
        world.depsilo().admin(method, path, body | {"versions": "1.0.0"})


def test_the_malware_commands(world: World) -> None:
    feed = world.origin()
    for folder in ("PyPI", "npm"):
        affected = [{"package": {"ecosystem": folder, "name": "kettle"}, "versions": ["1.0.0"]}]
        record = {"id": f"MAL-{folder}", "modified": "2025-01-01T00:00:00Z", "affected": affected}
        feed.put(f"/{folder}/all.zip", zip_of({"record.json": json.dumps(record)}))
    machine = shell_of(world, world.depsilo(supply_chain={"blocklist": {"mirror_url": feed.url}}))
    machine.write("all.zip", feed.body("/npm/all.zip"))

    output = run(machine, *manual.blocks("docs/policy.md", "sh", "Known malware"), "depsilo why npm kettle 1.0.0")

    assert "kettle 1.0.0 is blocked as malware (MAL-npm)" in output


def test_the_backup_commands(world: World) -> None:
    depsilo = world.depsilo()
    machine = shell_of(world, depsilo)
    while_running, *while_stopped = manual.blocks("docs/operations.md", "sh", "Backup")[0].splitlines()

    run(machine, while_running)
    depsilo.stop()
    assert "0 damaged, 0 missing, 0 stray" in run(machine, *while_stopped)
