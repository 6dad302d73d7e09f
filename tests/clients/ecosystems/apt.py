"""Two signed APT archives: main has the older kettle and the lid it needs, security the newer kettle."""

import getpass
import gzip
import hashlib
import os
import tempfile

from harness import Depsilo

from .base import Client, Upstream

SUITES = {"debian": "bookworm", "debian-security": "bookworm-security"}
# apt escapes both `+` and `~` in the paths that it asks for.
LID_VERSION = "2.0+dfsg~1"


class AptArchives(Upstream):
    ecosystem = "apt"

    @property
    def urls(self) -> dict[str, str]:
        return {f"apt/{archive}": f"{self.origin.url}/{archive}" for archive in SUITES}

    @property
    def public_key(self) -> str:
        return self.workshop.read("public.asc")

    def make_packages(self) -> None:
        self._with_keyring(
            "gpg --batch --passphrase '' --quick-generate-key archive@upstream.example ed25519 sign never\n"
            "gpg --armor --export >public.asc\n"
            "gpg --export-secret-keys >secret.gpg"
        )
        self.make_deb("debian", "lid", LID_VERSION)
        self.make_deb("debian", "kettle", self.older, "Depends: lid\n")
        self.make_deb("debian-security", "kettle", self.newer, "Depends: lid\n")

    def make_deb(self, archive: str, name: str, version: str, fields: str = "") -> None:
        tree, pool = f"{name}-{version}", f"{archive}/pool/main/{name[0]}/{name}"
        self.workshop.write(
            f"{tree}/DEBIAN/control",
            f"Package: {name}\nVersion: {version}\nArchitecture: all\n{fields}"
            "Maintainer: Archive <archive@upstream.example>\nDescription: A test package\n",
        )
        self.workshop.write(f"{tree}/usr/share/{name}/version", version)
        self.workshop.path(pool).mkdir(parents=True, exist_ok=True)
        self.workshop.run("dpkg-deb", "--root-owner-group", "--build", tree, pool)

    def publish(self) -> None:
        architecture = self.workshop.run("dpkg", "--print-architecture").strip()
        for archive, suite in SUITES.items():
            for deb in self.workshop.path(archive).rglob("*.deb"):
                os.utime(deb, (self.released_at(*deb.name.split("_")[:2]).timestamp(),) * 2)
            dists = f"{archive}/dists/{suite}"
            packages = self.workshop.run("apt-ftparchive", "packages", "pool", cwd=archive).encode()
            compressed = gzip.compress(packages, mtime=0)
            by_hash = f"by-hash/SHA256/{hashlib.sha256(compressed).hexdigest()}"
            for name, body in {"Packages": packages, "Packages.gz": compressed, by_hash: compressed}.items():
                self.workshop.write(f"{dists}/main/binary-{architecture}/{name}", body)
            fields = {"Suite": suite, "Codename": suite, "Components": "main", "Architectures": architecture}
            options = [f"-oAPT::FTPArchive::Release::{key}={value}" for key, value in fields.items()]
            release = self.workshop.run("apt-ftparchive", *options, "--no-sha512", "release", dists)
            self.workshop.write("Release", f"Acquire-By-Hash: yes\n{release}")
            self._with_keyring(f"gpg --import secret.gpg\ngpg --clearsign <Release >{dists}/InRelease")
            self.origin.put_folder(f"/{archive}", self.workshop.path(archive))

    def _with_keyring(self, commands: str) -> None:
        # Not in the workshop, whose path is too long for the agent's socket.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as keyring:
            self.workshop.run("bash", "-ec", f"export GNUPGHOME={keyring}\ntrap 'gpgconf --kill all' EXIT\n{commands}")


class Apt(Client):
    """apt and dpkg, with the machine's folder as their whole file system."""

    upstream_type = AptArchives
    snippet_parts = ("config",)
    upstream: AptArchives

    def prepare(self) -> None:
        root = self.machine.root
        for folder in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/cache/apt", "var/lib/apt", "var/log/apt"):
            (root / folder).mkdir(parents=True)
        self.machine.write("/var/lib/dpkg/status", "")
        self.machine.write("/etc/apt/trusted.gpg.d/archive.asc", self.upstream.public_key)
        settings = (
            f'Dir "{root}/";\n'
            f'APT::Sandbox::User "{getpass.getuser()}";\n'
            f'DPkg::Options {{ "--root={root}"; "--log={root}/var/log/dpkg.log"; "--force-not-root"; }};\n'
        )
        self.machine.env["APT_CONFIG"] = str(self.machine.write("/etc/apt/apt.conf", settings))

    def configure(self, depsilo: Depsilo) -> None:
        for archive in SUITES:
            self.follow(depsilo.snippet("apt", archive))

    def install(self, version: str | None = None) -> str:
        self.machine.run("apt-get", "update", "--error-on=any")
        self.machine.run("apt-get", "install", "--yes", f"kettle={version}" if version else "kettle")
        assert self.machine.read("/usr/share/lid/version") == LID_VERSION
        return self.machine.read("/usr/share/kettle/version")
