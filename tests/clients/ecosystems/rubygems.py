"""A RubyGems compact index: kettle needs kettle-lid."""

import hashlib
from base64 import b64encode

from harness import installed

from .base import LONG_AGO, LockingClient, Upstream, timestamp


class GemServer(Upstream):
    ecosystem = "rubygems"

    @property
    def gems(self) -> dict[str, list[str]]:
        return {"kettle": list(self.released), "kettle-lid": ["2.0.0"]}

    def make_packages(self) -> None:
        for name, versions in self.gems.items():
            for version in versions:
                dependency = "s.add_dependency 'kettle-lid', '>= 2'" if name == "kettle" else ""
                self.workshop.write(f"lib/{name}.rb", f"{name.upper().replace('-', '_')} = '{version}'\n")
                self.workshop.write(
                    "gemspec",
                    f"Gem::Specification.new('{name}', '{version}') {{ |s| s.summary = 'A test gem'\n"
                    f"s.authors = ['Acme']; s.files = ['lib/{name}.rb']; {dependency} }}\n",
                )
                self.workshop.run("gem", "build", "gemspec")
        # `gem install` reads a gem's specification before the gem.
        deflate = "File.binwrite(_1 + 'spec.rz', Zlib.deflate(Marshal.dump(Gem::Package.new(_1).spec)))"
        self.workshop.run("ruby", "-rzlib", "-rrubygems/package", "-e", f"Dir['*.gem'].each {{ {deflate} }}")

    def publish(self) -> None:
        listing = f"created_at: {timestamp(LONG_AGO)}\n---\n"
        for name, versions in self.gems.items():
            info = "---\n"
            for version in versions:
                gem = self.workshop.path(f"{name}-{version}.gem").read_bytes()
                self.origin.put(f"/gems/{name}-{version}.gem", gem)
                spec = f"{name}-{version}.gemspec.rz"
                self.origin.put(f"/quick/Marshal.4.8/{spec}", self.workshop.path(spec).read_bytes())
                needs = "kettle-lid:>= 2" if name == "kettle" else ""
                created = timestamp(self.released_at(name, version))
                info += f"{version} {needs}|checksum:{hashlib.sha256(gem).hexdigest()},created_at:{created}\n"
            self._put_index(f"/info/{name}", info)
            listing += f"{name} {','.join(versions)} {hashlib.md5(info.encode()).hexdigest()}\n"
        self._put_index("/versions", listing)

    def _put_index(self, path: str, text: str) -> None:
        digest = b64encode(hashlib.sha256(text.encode()).digest()).decode()
        self.origin.put(path, text, content_type="text/plain", headers={"Repr-Digest": f"sha-256=:{digest}:"})


class Bundler2(LockingClient):
    """Debian's Bundler 2.3, which checks an index against its ETag."""

    upstream_type = GemServer
    project_files = ("Gemfile", "Gemfile.lock")

    def prepare(self) -> None:
        self.machine.env["BUNDLE_PATH"] = str(self.machine.path("vendor"))

    def install(self, version: str | None = None) -> str:
        self.machine.write("Gemfile", f"source 'https://rubygems.org'\ngem 'kettle', '{version or '>= 0'}'\n")
        return self._bundle()

    def install_locked(self) -> str:
        self.machine.env["BUNDLE_FROZEN"] = "true"
        return self._bundle()

    def _bundle(self) -> str:
        self.machine.run("bundle", "install")
        return self.machine.run("ruby", "-e", "%w[bundler/setup kettle-lid kettle].each { require _1 }; print KETTLE")


class Bundler4(Bundler2):
    """Bundler 4, which checks an index against its Repr-Digest."""

    def prepare(self) -> None:
        super().prepare()
        self.machine.prefer(installed("ruby/bin"))
