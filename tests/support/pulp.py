"""Pulp's content app: listings sorted as text, and files that redirect to storage."""

import hashlib
import re

from tests.support.server import Reply


class Pulp:
    def __init__(self, server):
        self.server = server
        self.files = {}
        self.config = {"url": f"{server.url}/pulp"}
        server.route("GET", "/pulp/(.*)", self._serve)
        server.route("GET", "/storage/(.*)", lambda request, path: Reply(200, self.files[path][1]))

    def build(self, nvr, uploaded="02-Feb-2026 08:05"):
        self.files[f"source/Packages/{nvr[0].lower()}/{nvr}.src.rpm"] = (uploaded, b"")

    def sbom(self, package, document, uploaded="02-Feb-2026 08:05"):
        folder = re.sub("[._+]", "-", package.lower())
        name = f"sha256-{hashlib.sha256(document).hexdigest()}.sbom"
        self.files[f"metadata/sboms/{folder}-main/{name}"] = (uploaded, document)

    def _serve(self, request, path):
        if path in self.files:
            return Reply(
                302, "", {"Location": f"{self.server.url}/storage/{path}?signature=planted-signature"}
            )
        below = {
            name.removeprefix(path): date for name, (date, _) in self.files.items() if name.startswith(path)
        }
        if not below:
            return Reply(404, "404: Not Found")
        if not path.endswith("/"):
            return Reply(301, "", {"Location": f"{request.path}/"})
        entries = {re.sub("/.*", "/", name): date for name, date in below.items()}
        lines = [
            f'<a href="./{name}">{name}</a>{" " * (100 - len(name))}{date}  1.2 MB'
            for name, date in sorted(entries.items())
        ]
        listing = "\n".join(['<a href="../">../</a>', *lines])
        return Reply(200, f"<html><h1>Index of {request.path}</h1><hr><pre>{listing}\n</pre><hr></html>")
