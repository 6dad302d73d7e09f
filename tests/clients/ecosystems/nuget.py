"""A NuGet v3 feed: a service index, the flat container, and gzip-encoded registrations."""

import gzip
import json

from harness import installed

from .base import Client, Upstream, timestamp, zip_of


class NuGetFeed(Upstream):
    ecosystem = "nuget"
    package = "Acme.Kettle"

    @property
    def urls(self) -> dict[str, str]:
        return {"nuget": f"{self.origin.url}/v3/index.json"}

    def publish(self) -> None:
        url, name = self.origin.url, self.package.lower()
        registration = f"/v3/registration5-gz-semver2/{name}"
        leaves = []
        for version, released in self.released.items():
            folder = f"/v3-flatcontainer/{name}/{version}"
            nuspec = (
                '<package xmlns="http://schemas.microsoft.com/packaging/2013/05/nuspec.xsd"><metadata>'
                f"<id>{self.package}</id><version>{version}</version><authors>Acme</authors>"
                "<description>A test package</description></metadata></package>"
            )
            nupkg = zip_of({f"{self.package}.nuspec": nuspec, "version.txt": version})
            self.origin.put(f"{folder}/{name}.nuspec", nuspec)
            self.origin.put(f"{folder}/{name}.{version}.nupkg", nupkg)
            entry = {"id": self.package, "version": version, "listed": True, "published": timestamp(released)}
            leaves.append(
                {
                    "@id": f"{url}{registration}/{version}.json",
                    "catalogEntry": entry,
                    "packageContent": f"{url}{folder}/{name}.{version}.nupkg",
                }
            )
        self.origin.put_json(f"/v3-flatcontainer/{name}/index.json", {"versions": list(self.released)})

        index = f"{url}{registration}/index.json"
        page = {"@id": f"{index}#page", "count": 2, "lower": self.older, "upper": self.newer, "items": leaves}
        self.origin.put(
            f"{registration}/index.json",
            gzip.compress(json.dumps({"@id": index, "count": 1, "items": [page]}).encode(), mtime=0),
            content_type="application/json",
            headers={"Content-Encoding": "gzip"},
        )
        resources = [
            {"@id": f"{url}/v3-flatcontainer/", "@type": "PackageBaseAddress/3.0.0"},
            {"@id": f"{url}/v3/registration5-gz-semver2/", "@type": "RegistrationsBaseUrl/3.6.0"},
        ]
        self.origin.put_json("/v3/index.json", {"version": "3.0.0", "resources": resources})


class Dotnet(Client):
    upstream_type = NuGetFeed

    def prepare(self) -> None:
        self.machine.env |= {
            "DOTNET_ROOT": str(installed("dotnet/lib/dotnet")),
            "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
            "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "true",
            "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
            "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
        }

    def install(self, version: str | None = None) -> str:
        # Any framework but the SDK's own would have to be downloaded too.
        self.machine.write(
            "app.csproj",
            '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net10.0</TargetFramework></PropertyGroup>'
            f'<ItemGroup><PackageReference Include="{self.upstream.package}"'
            f' Version="{f"[{version}]" if version else "1.*"}"/></ItemGroup></Project>',
        )
        self.machine.run("dotnet", "restore", "--disable-build-servers")
        (restored,) = self.machine.path("~/.nuget/packages").glob("*/*/version.txt")
        return restored.read_text()
