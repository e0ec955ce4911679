"""Pulp's content app: listings sorted as text, and files that redirect to storage."""

import hashlib
import re
from urllib.parse import unquote

from tests.support.server import Reply

UPLOADED = "02-Feb-2026 08:05"
"""A month after the default date of commits and patches."""


def ranged(request, content):
    if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", ""))):
        return Reply(200, content)
    start = int(wanted[1])
    if not (part := content[start : int(wanted[2]) + 1]):
        return Reply(416, "", {"Content-Range": f"bytes */{len(content)}"})
    return Reply(206, part, {"Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(content)}"})


class Pulp:
    def __init__(self, server):
        self.server = server
        self.files = {}
        self.honours_ranges = True
        self.config = {"url": f"{server.url}/pulp"}
        server.route("GET", "/pulp/(.*)", self._serve)
        server.route("GET", "/storage/(.*)", self._stored)

    def build(self, nvr, uploaded=UPLOADED, content=b""):
        """With no content, the build is listed but has no header."""
        self.files[f"source/Packages/{nvr[0].lower()}/{nvr}.src.rpm"] = (uploaded, content)

    def sbom(self, package, document, uploaded=UPLOADED):
        folder = re.sub("[._+]", "-", package.lower())
        name = f"sha256-{hashlib.sha256(document).hexdigest()}.sbom"
        self.files[f"metadata/sboms/{folder}-main/{name}"] = (uploaded, document)

    def _stored(self, request, path):
        content = self.files[unquote(path)][1]
        return ranged(request, content) if self.honours_ranges else Reply(200, content)

    def _serve(self, request, path):
        if unquote(path) in self.files:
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
