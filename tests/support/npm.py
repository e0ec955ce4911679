"""An npm registry that serves the full, the abbreviated and the single-release form of its metadata."""

from urllib.parse import unquote

from tests.support.server import Reply


class Npm:
    def __init__(self, server):
        self.url = f"{server.url}/npm"
        self.packages = {}
        # A scope's slash must be escaped; unescaped, the name would be read as a version.
        server.route("GET", r"/npm/([^/]+)(?:/([0-9][^/]*))?", self._serve)

    def publish(self, name, version, **fields):
        package = self.packages.setdefault(name, {"name": name, "time": {}, "versions": {}})
        package["time"][version] = "2026-01-01T00:00:00.000Z"
        package["versions"][version] = {"version": version, "dist": {"integrity": "sha512-AA=="}, **fields}
        return package

    def _serve(self, request, name, version):
        document = self.packages.get(unquote(name))
        if document and version:
            document = document["versions"].get(version)
        elif document and "install-v1" in request.headers.get("Accept", ""):
            document = {
                "versions": {key: {"dist": item["dist"]} for key, item in document["versions"].items()}
            }
        return Reply(200, document) if document else Reply(404, {"error": "Not found"})
