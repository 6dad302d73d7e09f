"""A self-signed certificate for loopback."""

import http.client
import ssl

from .machine import Machine


class Certificate:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.file, self.key = self.machine.path("cert.pem"), self.machine.path("key.pem")
        self.renew()

    def renew(self) -> None:
        subject = ["-subj", "/CN=depsilo", "-addext", "subjectAltName=IP:127.0.0.1"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", str(self.key)]
        self.machine.run("openssl", "req", "-x509", "-days", "2", "-out", self.file, *key, *subject)

    def connect(self, port: int, source: str = "127.0.0.1") -> http.client.HTTPSConnection:
        trust = ssl.create_default_context(cafile=self.file)
        return http.client.HTTPSConnection("127.0.0.1", port, timeout=60, context=trust, source_address=(source, 0))
