"""A CRAN mirror: the index lists the newer kettle, and the older one has moved to the archive."""

import os

from .base import Client, Upstream

CONTRIB = "site/src/contrib"


class CranMirror(Upstream):
    ecosystem = "cran"

    def make_packages(self) -> None:
        for version, folder in {self.older: f"{CONTRIB}/Archive/kettle", self.newer: CONTRIB}.items():
            self.workshop.write("kettle/NAMESPACE", "")
            self.workshop.write(
                "kettle/DESCRIPTION",
                f"Package: kettle\nVersion: {version}\nTitle: A Test Package\nDescription: A test package.\n"
                "Author: Acme\nMaintainer: Acme <acme@upstream.example>\nLicense: MIT\n",
            )
            self.workshop.path(folder).mkdir(parents=True, exist_ok=True)
            self.workshop.run("R", "CMD", "build", self.workshop.path("kettle"), cwd=folder)
        self.workshop.run("Rscript", "-e", f"tools::write_PACKAGES('{CONTRIB}')")

    def publish(self) -> None:
        site = self.workshop.path("site")
        for version, released in self.released.items():
            (tarball,) = site.rglob(f"kettle_{version}.tar.gz")
            os.utime(tarball, (released.timestamp(),) * 2)
        self.origin.put_folder("", site)


class R(Client):
    upstream_type = CranMirror

    def install(self, version: str | None = None) -> str:
        wanted = "'kettle'"
        if version == self.upstream.older:
            wanted = f"paste0(contrib.url(getOption('repos')), '/Archive/kettle/kettle_{version}.tar.gz'), repos = NULL"
        self.machine.path("library").mkdir()
        # A failed install is only a warning; the second line then fails.
        script = (
            f"install.packages({wanted}, lib = 'library', quiet = TRUE, INSTALL_opts = '--no-test-load')\n"
            "cat(format(packageVersion('kettle', lib.loc = 'library')))"
        )
        return self.machine.run("Rscript", self.machine.write("install.R", script))
