"""How each peer is set up: as a cache of the origin, with no request log and no malware list."""

import os
from pathlib import Path

from .commands import Command
from .origin import PREFIXES
from .places import ORIGIN
from .products import NGINX, Product, config_file
from .toolbox import DEBIAN, NODE_MODULES, PYTHON_BIN, debian_libraries


def peers() -> list[Product]:
    pnpr = next(NODE_MODULES.glob("@pnpm/pnpr.linux-*/pnpr"))
    libraries = debian_libraries()
    return [
        Product(NGINX, PREFIXES, DEBIAN / "usr/sbin/nginx", _nginx, libraries),
        Product("pnpr", {"npm": "/"}, pnpr, _pnpr),
        Product("verdaccio", {"npm": "/"}, NODE_MODULES / ".bin/verdaccio", _verdaccio, self_contained=False),
        Product("pypiron", {"pypi": "/"}, PYTHON_BIN / "pypiron", _pypiron),
        Product("peryx", {"pypi": "/pypi/"}, PYTHON_BIN / "peryx", _peryx),
        Product(
            "apt-cacher-ng",
            {"apt": "/"},
            DEBIAN / "usr/sbin/apt-cacher-ng",
            _apt_cacher_ng,
            libraries,
            self_contained=False,
        ),
        Product("docker-registry", {"docker": "/v2/"}, DEBIAN / "usr/bin/docker-registry", _docker_registry),
    ]


def _nginx(folder: Path, port: int) -> Command:
    buffers = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    text = f"""
daemon off;
user root;
pid nginx.pid;
worker_processes {len(os.sched_getaffinity(0))};
events {{ worker_connections 4096; }}
http {{
    access_log off;
    sendfile on;
    keepalive_requests 10000000;
    {" ".join(f"{kind}_temp_path {kind};" for kind in buffers)}
    proxy_cache_path cache levels=1:2 keys_zone=packages:16m use_temp_path=off;
    server {{
        listen 127.0.0.1:{port} reuseport;
        location = /cargo/config.json {{ return 200 '{{"dl":"http://127.0.0.1:{port}/cargo/files"}}'; }}
        location / {{
            proxy_pass {ORIGIN};
            proxy_cache packages;
            proxy_cache_valid 200 1d;
            proxy_cache_key "$request_uri $http_accept $http_accept_encoding";
        }}
    }}
}}
"""
    return ["-p", folder, "-e", "stderr", "-c", config_file(folder, "nginx.conf", text)]


def _pnpr(folder: Path, port: int) -> Command:
    text = f"""
storage: {folder}/storage
defaultRegistry: origin
registries:
  origin:
    type: upstream
    url: {ORIGIN}/npm/
    public: true
log:
  type: stdout
  level: error
"""
    config = config_file(folder, "config.yaml", text)
    return ["--config", config, "--listen", f"127.0.0.1:{port}", "--packument-ttl-secs", "3600"]


def _verdaccio(folder: Path, port: int) -> Command:
    text = f"""
storage: {folder}/storage
uplinks:
  origin:
    url: {ORIGIN}/npm/
    maxage: 1h
packages:
  "**":
    access: $all
    proxy: origin
log:
  type: stdout
  level: error
"""
    return ["--config", config_file(folder, "config.yaml", text), "--listen", f"127.0.0.1:{port}"]


def _pypiron(folder: Path, port: int) -> Command:
    return [
        "serve",
        f"--bind-addr=127.0.0.1:{port}",
        f"--data-dir={folder}/storage",
        f"--proxy-upstream={ORIGIN}/pypi",
        "--allow-insecure-upstream",
        # Left to itself it would ask the public advisory feed and the cloud's metadata service.
        "--advisory-feed=",
        "--node-region=local",
    ]


def _peryx(folder: Path, port: int) -> Command:
    text = f"""
[[index]]
name = "pypi"
ecosystem = "pypi"
upstream = [{{ name = "origin", url = "{ORIGIN}/pypi/simple/" }}]
"""
    config = config_file(folder, "config.toml", text)
    return ["serve", "--config", config, f"--port={port}", f"--data-dir={folder}/storage", "--log-level=error"]


def _apt_cacher_ng(folder: Path, port: int) -> Command:
    (folder / "cache").mkdir(exist_ok=True)
    text = f"""
ForeGround: 1
BindAddress: 127.0.0.1
Port: {port}
CacheDir: {folder}/cache
LogDir:
SocketPath: {folder}/control
SupportDir: {DEBIAN}/usr/lib/apt-cacher-ng
Remap-origin: /debian ; {ORIGIN}/apt/debian
"""
    return ["-c", config_file(folder, "acng.conf", text).parent]


def _docker_registry(folder: Path, port: int) -> Command:
    text = f"""
version: 0.1
log:
  level: error
  accesslog:
    disabled: true
storage:
  cache:
    blobdescriptor: inmemory
  filesystem:
    rootdirectory: {folder}/storage
http:
  addr: 127.0.0.1:{port}
proxy:
  remoteurl: {ORIGIN}
"""
    return ["serve", config_file(folder, "config.yaml", text)]
