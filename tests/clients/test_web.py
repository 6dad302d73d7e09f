"""The portal and Admin in Chromium. The steps in the browser are in browser/*.mjs."""

import json
import re
import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.client import IncompleteRead
from urllib.parse import quote

import pytest

from ecosystems.base import timestamp, zip_of
from ecosystems.npm import Npm, NpmRegistry
from harness import CommandError, Depsilo, Origin, reserve_port, wait_for
from harness.browser import Browser
from harness.depsilo import ADMIN
from harness.tools import REPOSITORY
from world import World

ASSETS = REPOSITORY / "src/web/assets"
READER = {"username": "rita", "password": "only-Looking-around-7"}
# npm's paths allow no space or slash in a name, and anything else.
HOSTILE_NAME = "\"'><marquee><script>alert(1)&amp;"
HOSTILE_TEXT = "<img src=x onerror=alert(1)></td><script>alert(1)</script>"


def test_from_first_start_to_a_blocked_package(world: World) -> None:
    upstream = world.upstream(NpmRegistry)
    depsilo = Depsilo(world.folder / "depsilo", {}, {})
    del depsilo.env["DEPSILO_ADMIN_USERNAME"], depsilo.env["DEPSILO_ADMIN_PASSWORD"]
    world.cleanup.callback(depsilo.stop)
    depsilo.start()
    bootstrap = wait_for(lambda: re.search(r"Bootstrap token: (\S+)", depsilo.log))[1]
    browser = Browser(world.machine(), depsilo.url)

    copied = browser.act("journey.setUp", bootstrap=bootstrap, admin=ADMIN, upstream=upstream.origin.url)

    bearer = {"Authorization": f"Bearer {copied['token']}"}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "depsilo_status"}}
    status = depsilo.request("POST", "/mcp", call, bearer).json()["result"]["content"][0]["text"]
    assert json.loads(status)["ecosystems"] == ["npm"]
    assert depsilo.request("POST", "/api/v1/admin/cache/cleanup", {}, bearer).status == 403
    assert depsilo.admin("GET", "policy/status")["min_release_age_seconds"]["npm"] == 3 * 86400

    def install() -> str:
        client = Npm(world.machine(), upstream)
        client.machine.paste(copied["settings"])
        return client.install()

    assert install() == upstream.newer
    reason = "use the clock of the standard library"
    browser.act("journey.findAndBlock", admin=ADMIN, name="ms", version=upstream.newer, reason=reason)
    with pytest.raises(CommandError, match=reason):
        install()
    browser.act("journey.seeWhy", admin=ADMIN, name="ms", reason=reason)


def test_an_administrator_can_use_every_page(world: World) -> None:
    depsilo, origin = busy_server(world)
    browser = Browser(world.machine(), depsilo.url)
    browser.act("tour.asAdministrator", admin=ADMIN, paths=page_paths())
    events = re.findall(r'Kind { name: "(?!test")(\w+)"', (REPOSITORY / "src/webhooks/message.rs").read_text())
    browser.act("changes.makeEveryChange", admin=ADMIN, origin=origin.url, events=events)
    wait_for(lambda: any(request.path == "/chat" for request in origin.requests))


def test_a_readonly_user_meets_no_control_that_fails(world: World) -> None:
    depsilo, _ = busy_server(world)
    depsilo.settings["server"]["offline"] = True
    depsilo.restart()
    assert depsilo.get("/npm/absent").status == 404
    Browser(world.machine(), depsilo.url).act("tour.asReader", reader=READER, paths=page_paths())


def test_nothing_from_an_upstream_runs_as_a_page(world: World) -> None:
    origin = world.origin()
    publish(origin, HOSTILE_NAME, "1.0.0")
    script = "<script>document.title = 'ran'; fetch('/api/v1/stats')</script>"
    origin.put("/tools/page.html", f"<title>inert</title><p>From upstream</p>{script}", content_type="text/html")
    depsilo = world.depsilo(files=[{"name": "tools", "url": f"{origin.url}/tools"}])
    depsilo.admin("POST", "upstreams", {"adapter_type": "npm", "name": HOSTILE_TEXT, "url": origin.url})
    fetch(depsilo, HOSTILE_NAME, "1.0.0")
    import_records(depsilo, {"MAL-2026-1": HOSTILE_NAME}, HOSTILE_TEXT)
    rule = {"ecosystem": "npm", "package_name": HOSTILE_NAME, "action": "deny", "reason": HOSTILE_TEXT}
    depsilo.admin("POST", "rules", rule)
    fetch(depsilo, HOSTILE_NAME, "1.0.0", status=403)

    browser = Browser(world.machine(), depsilo.url)
    browser.act("hostile.staysInert", admin=ADMIN, name=HOSTILE_NAME, text=HOSTILE_TEXT, file="files/tools/page.html")


def test_pages_work_on_plain_http_under_a_path_prefix(world: World) -> None:
    depsilo = world.depsilo(world.upstream(NpmRegistry), server={"trusted_proxies": ["127.0.0.1"]})
    machine = world.machine()
    port = world.cleanup.enter_context(reserve_port()).getsockname()[1]
    folders = "".join(f"{use}_temp_path tmp;" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; {folders} server {{ listen 127.0.0.1:{port}; location /tools/mirror/ {{
            proxy_pass {depsilo.url}/;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Prefix /tools/mirror;
        }} }} }}"""
    machine.write("nginx.conf", config)
    command = [machine.which("nginx"), "-e", "stderr", "-p", str(machine.project), "-c", "nginx.conf"]
    nginx = world.cleanup.enter_context(subprocess.Popen(command))
    world.cleanup.callback(nginx.terminate)
    wait_for(machine.path("nginx.pid").exists)

    url = f"http://box.example:{port}/tools/mirror"
    assert Browser(machine, url).act("journey.copyAndBrowse", admin=ADMIN) == f"npm config set registry {url}/npm/"


def test_every_text_has_a_translation_and_every_translation_a_use() -> None:
    source = "".join(file.read_text() for file in ASSETS.rglob("*.js"))
    assert re.findall(r'(?<!function )\bt\((?!\s*").*', source) == [], "t() takes a literal"
    used = {json.loads(text) for text in re.findall(r'\bt\(\s*("(?:[^"\\]|\\.)*")', source)}
    chinese = json.loads((ASSETS / "zh-CN.json").read_text())
    assert set(chinese) == used
    for english, translation in chinese.items():
        assert set(re.findall(r"{\w+}", english)) == set(re.findall(r"{\w+}", translation)), english


def page_paths() -> list[str]:
    """The address of every page but Setup, from the files of the pages."""
    special = {
        "portal": "",
        "admin/dashboard": "admin",
        "admin/cache/package": "admin/cache/package?ecosystem=npm&name=kettle",
        "admin/projects/project": "admin/projects/project?id=1",
    }
    names = sorted(str(file.relative_to(ASSETS / "pages").with_suffix("")) for file in ASSETS.glob("pages/**/*.js"))
    return [special.get(name, name) for name in names if name != "setup"]


def busy_server(world: World) -> tuple[Depsilo, Origin]:
    """A server that has something to show on every page."""
    origin = world.origin()
    depsilo = world.depsilo(supply_chain={"min_release_age_enabled": True})
    depsilo.admin("POST", "upstreams", {"adapter_type": "npm", "name": "origin", "url": origin.url})
    depsilo.admin("POST", "users", {**READER, "role": "readonly"})
    depsilo.admin("POST", "tokens", {"name": "build agent", "permissions": "readonly"})
    depsilo.admin("POST", "projects", {"name": "Shop", "description": "The storefront"})
    depsilo.admin("POST", "rules", {"ecosystem": "npm", "package_name": "left-*", "action": "deny", "reason": "Unkept"})
    depsilo.admin("POST", "webhooks", {"name": "On call", "platform": "slack", "url": f"{origin.url}/on-call"})
    for name in ("kettle", "teapot", "saucer", "trojan"):
        publish(origin, name, "1.0.0", young="1.1.0")
        fetch(depsilo, name, "1.0.0", prefix="/p/shop")
    fetch(depsilo, "kettle", "1.0.0")
    fetch(depsilo, "kettle", "1.1.0", status=451)
    import_records(depsilo, {"MAL-2026-1": "trojan", "GHSA-0000-0000-0001": "kettle"}, "Sends away what it is given")

    depsilo.admin("POST", "cache/warmup", {"ecosystem": "npm", "packages": ["teapot", "spoon"]})
    wait_for(lambda: depsilo.admin("GET", "cache/warmup")["items"][0]["status"] == "partial")

    for entry in depsilo.admin("GET", "cache?search=saucer")["items"]:
        if entry["version"]:
            depsilo.admin("DELETE", f"cache/{entry['id']}")
    origin.put("/saucer/-/saucer-1.0.0.tgz", "other bytes")
    with suppress(IncompleteRead):
        depsilo.get("/npm/saucer/-/saucer-1.0.0.tgz")
    return depsilo, origin


def publish(origin: Origin, name: str, version: str, young: str | None = None) -> None:
    ages = {version: timedelta(days=90)} | ({young: timedelta(hours=5)} if young else {})
    versions = {}
    for each in ages:
        path = f"/{name}/-/{name}-{each}.tgz"
        origin.put(path, f"{name} {each}" * 500)
        versions[each] = {"name": name, "version": each, "dist": {"tarball": origin.url + quote(path)}}
    times = {each: timestamp(datetime.now(UTC) - age) for each, age in ages.items()}
    origin.put_json(f"/{name}", {"name": name, "dist-tags": {"latest": version}, "versions": versions, "time": times})


def fetch(depsilo: Depsilo, name: str, version: str, status: int = 200, prefix: str = "") -> None:
    depsilo.get(quote(f"{prefix}/npm/{name}"))
    assert depsilo.get(quote(f"{prefix}/npm/{name}/-/{name}-{version}.tgz")).status == status


def import_records(depsilo: Depsilo, packages: dict[str, str], summary: str) -> None:
    """Import an OSV record, by its id, against version 1.0.0 of each package."""
    records = {}
    for record_id, name in packages.items():
        affected = [{"package": {"ecosystem": "npm", "name": name}, "versions": ["1.0.0"]}]
        record = {"id": record_id, "modified": "2026-01-01T00:00:00Z", "summary": summary, "affected": affected}
        records[f"{record_id}.json"] = json.dumps(record)
    (depsilo.folder / "all.zip").write_bytes(zip_of(records))
    depsilo.command("blocklist", "import", "all.zip").check_returncode()
