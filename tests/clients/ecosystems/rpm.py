"""An RPM repository made by rpmbuild and createrepo_c."""

import os

from .base import Client, Upstream

# dnf escapes the `+` in the path that it asks for.
RELEASE = "1+acme"


class RpmRepository(Upstream):
    ecosystem = "rpm"

    def make_packages(self) -> None:
        for version in self.released:
            spec = self.workshop.write(
                "kettle.spec",
                f"Name: kettle\nVersion: {version}\nRelease: {RELEASE}\nBuildArch: noarch\n"
                "Summary: A test package\nLicense: MIT\n%description\nA test package.\n"
                f"%install\nprintf {version} >%{{buildroot}}/version\n%files\n/version\n",
            )
            self.workshop.run("rpmbuild", "-bb", "--define", f"_rpmdir {self.workshop.path('site')}", spec)

    def publish(self) -> None:
        site = self.workshop.path("site")
        for version, released in self.released.items():
            os.utime(site / f"noarch/kettle-{version}-{RELEASE}.noarch.rpm", (released.timestamp(),) * 2)
        self.workshop.run("createrepo_c", site)
        self.origin.put_folder("", site)


class Dnf(Client):
    """dnf, with the machine's folder as its whole file system."""

    upstream_type = RpmRepository
    snippet_parts = ("config",)

    def install(self, version: str | None = None) -> str:
        # dnf installs only as root, which a user namespace lets anyone be.
        as_root = ["unshare", "--map-root-user"] if os.geteuid() else []
        options = [
            f"--installroot={self.machine.root}",
            f"--setopt=reposdir={self.machine.path('/etc/yum.repos.d')}",
            "--setopt=skip_if_unavailable=false",
            "--releasever=1",
            "--nogpgcheck",
            "--assumeyes",
        ]
        self.machine.run(*as_root, "dnf", *options, "install", f"kettle-{version}" if version else "kettle")
        return self.machine.read("/version")
