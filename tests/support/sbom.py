"""Invented SPDX documents in the shape that Konflux merges from per-RPM Syft scans."""

import json
from urllib.parse import quote


class Sbom:
    """`Sbom("demo-1.0-1.hum1").add("tiny-uri", "2.1.7").add("left", "1.0", where="source").bytes()`"""

    def __init__(self, nvr="demo-1.0-1.hum1", *, scan_binaries=True):
        self.nvr = nvr
        name, version, release = nvr.rsplit("-", 2)
        self.packages, self.relationships = [], []
        self._roots = {}
        self._rpm("source", "SPDXRef-SRPM", name, f"{nvr}.src", scanned=True)
        self._rpm("binary", f"SPDXRef-x86-64-{name}", name, f"{nvr}.x86_64", scanned=scan_binaries)
        debug = f"{name}-debugsource"
        self._rpm("debug", f"SPDXRef-x86-64-{debug}", debug, f"{debug}-{version}-{release}.x86_64", True)
        self._roots["buildroot"] = f"SPDXRef-Buildroot-{name}-x86-64"
        self.packages.append({"SPDXID": self._roots["buildroot"], "name": "buildroot-x86_64"})
        self.link(self._roots["buildroot"], "BUILD_TOOL_OF", f"SPDXRef-x86-64-{name}")

    def _rpm(self, where, key, name, nvra, scanned):
        self.packages.append(
            {"SPDXID": key, "name": name, "versionInfo": "1:garbled", "packageFileName": f"{nvra}.rpm"}
        )
        if where != "source":
            self.link(key, "GENERATED_FROM", "SPDXRef-SRPM")
        if scanned:
            self._roots[where] = f"SPDXRef-Directory-Root-{nvra}"
            self.packages.append({"SPDXID": self._roots[where], "name": nvra})
            self.link(key, "CONTAINS", self._roots[where])

    def link(self, left, kind, right):
        self.relationships.append(
            {"spdxElementId": left, "relationshipType": kind, "relatedSpdxElement": right}
        )

    def add(self, name, version, *, where="binary", path=None, purl=None):
        """`where` is binary, source, debug, buildroot or None. `purl=""` leaves the package URL out."""
        key = f"SPDXRef-{'Buildroot-' if where == 'buildroot' else ''}Package-{len(self.packages)}"
        purl = f"pkg:npm/{quote(name)}@{version}" if purl is None else purl
        path = path or f"/usr/lib/node_modules/{name}/package.json"
        reference = {
            "referenceCategory": "PACKAGE-MANAGER",
            "referenceType": "purl",
            "referenceLocator": purl,
        }
        self.packages.append(
            {
                "SPDXID": key,
                "name": name,
                "versionInfo": version,
                "downloadLocation": "NOASSERTION",
                "sourceInfo": f"acquired package info from installed node module manifest file: {path}",
                "externalRefs": [reference] if purl else [],
            }
        )
        if where:
            self.link(self._roots[where], "CONTAINS", key)
        return self

    def document(self):
        return {
            "spdxVersion": "SPDX-2.3",
            "SPDXID": "SPDXRef-DOCUMENT",
            "name": self.nvr,
            "packages": self.packages,
            "relationships": self.relationships,
        }

    def bytes(self):
        return json.dumps(self.document()).encode()
