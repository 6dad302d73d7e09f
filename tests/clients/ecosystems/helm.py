"""A Helm chart repository whose index gives absolute URLs in a subfolder."""

import re

from .base import Client, Upstream, timestamp


class ChartRepository(Upstream):
    ecosystem = "helm"

    def make_packages(self) -> None:
        self.workshop.write("kettle/Chart.yaml", "apiVersion: v2\nname: kettle\nversion: 0.0.0\n")
        self.workshop.write(
            "kettle/templates/version.yaml",
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: kettle\ndata:\n  version: {{ .Chart.Version }}\n",
        )
        for version in self.released:
            self.workshop.run("helm", "package", "kettle", "--version", version, "--destination", "site/charts")
        self.workshop.run("helm", "repo", "index", "site", "--url", self.origin.url)

    def publish(self) -> None:
        self.origin.put_folder("", self.workshop.path("site"))
        # helm lists the newest first, and dates each entry by its own clock.
        times = (timestamp(self.released[version]) for version in (self.newer, self.older))
        index = re.sub(r"created: .*", lambda _: f'created: "{next(times)}"', self.workshop.read("site/index.yaml"))
        self.origin.put("/index.yaml", index, content_type="text/yaml")


class Helm(Client):
    upstream_type = ChartRepository

    def install(self, version: str | None = None) -> str:
        rendered = self.machine.run("helm", "template", "depsilo/kettle", "--version", version or "^1")
        return rendered.split("version: ")[-1].strip()
