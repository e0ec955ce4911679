"""Reads an SPDX 2 JSON document into its components and the RPMs in which each was found."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from cve_agent.base.errors import CollectionError
from cve_agent.base.nvr import Nvr

_NO_VERSION = frozenset({"", "NOASSERTION", "NONE", "UNKNOWN"})
_DEBUG_RPM = re.compile(r"-debug(info|source)(-|$)")
# These list what a build may use. Shipping one does not ship what it lists.
_DEPENDENCY_LIST = re.compile(
    r"(^|/)(go\.(mod|sum|work)|modules\.txt|pom\.xml|requirements[^/]{0,80}\.txt|npm-shrinkwrap\.json"
    r"|[^/]{0,200}[.-]lock(file|\.json|\.yaml)?)$"
)


@dataclass(slots=True)
class Entry:
    """All that the document says about one name, version and package URL."""

    name: str
    version: str | None
    purl: str | None
    is_rpm: bool = False
    binary_rpm: str | None = None
    """A binary RPM that holds the component itself."""
    source_info: str = ""
    in_source: bool = False
    in_buildroot: bool = False
    doubt: str | None = None
    """Why one of its sightings fits neither the binary nor the source side."""

    @property
    def is_build_tool(self) -> bool:
        """Seen in the build environment and nowhere else."""
        return self.in_buildroot and not (self.binary_rpm or self.in_source or self.doubt)


@dataclass(frozen=True)
class Document:
    nvr: str | None
    entries: list[Entry]
    binaries_scanned: bool


def read_spdx(data: bytes) -> Document:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        raise CollectionError("the SBOM is not valid JSON") from None
    if not isinstance(document, dict) or not str(document.get("spdxVersion")).startswith("SPDX-2"):
        raise CollectionError("the SBOM is not an SPDX 2 document: it has no `spdxVersion: SPDX-2.x`")
    packages = _objects(document, "packages")
    graph = _Graph(packages, _objects(document, "relationships"))
    entries: dict[tuple[object, ...], Entry] = {}
    for package in packages:
        graph.record(package, entries)
    named = Nvr.parse(next(iter(graph.source_rpms.values()), _text(document, "name")))
    return Document(str(named) if named else None, list(entries.values()), graph.binaries_scanned)


class _Graph:
    def __init__(self, packages: list[dict[str, Any]], relationships: list[dict[str, Any]]) -> None:
        self._children: dict[str, list[str]] = defaultdict(list)
        tools = set()
        for link in relationships:
            kind = link.get("relationshipType")
            left, right = _text(link, "spdxElementId"), _text(link, "relatedSpdxElement")
            if kind == "CONTAINS" and left != "SPDXRef-DOCUMENT":
                self._children[left].append(right)
            elif kind == "CONTAINED_BY":
                self._children[right].append(left)
            elif kind == "BUILD_TOOL_OF":
                tools.add(left)
        contained = {child for children in self._children.values() for child in children}
        files = {_text(package, "SPDXID"): _text(package, "packageFileName") for package in packages}
        tools.update(key for key in files if key.startswith("SPDXRef-Buildroot-"))
        self._rpms = {
            key: PurePosixPath(file).name
            for key, file in files.items()
            if file.endswith(".rpm") and key not in contained and key not in tools
        }
        self.source_rpms = {key: file for key, file in self._rpms.items() if file.endswith(".src.rpm")}
        built = self._rpms.keys() - self.source_rpms.keys()
        debug = {key for key in built if _DEBUG_RPM.search(self._rpms[key])}
        binaries = sorted(built - debug)
        self.binaries_scanned = bool(binaries) and all(key in self._children for key in binaries)
        self._binary = self._reach(binaries)
        self._debug = self._reach(debug)
        self._source = self._reach(self.source_rpms)
        self._buildroot = self._reach(tools)

    def _reach(self, roots: Iterable[str]) -> dict[str, str]:
        """Every element at or below the roots, with one root that leads to it."""
        found = {root: root for root in roots}
        queue = list(found)
        for parent in queue:
            for child in self._children.get(parent, ()):
                if child not in found:
                    found[child] = found[parent]
                    queue.append(child)
        return found

    def record(self, package: dict[str, Any], entries: dict[tuple[object, ...], Entry]) -> None:
        key, name = _text(package, "SPDXID"), _text(package, "name")
        if not key or not name:
            raise CollectionError("the SBOM is malformed: a package has no SPDXID or no name")
        if key in self.source_rpms or key.startswith("SPDXRef-Directory-Root-"):
            return
        is_rpm, version = key in self._rpms, _text(package, "versionInfo")
        # An epoch garbles an RPM's versionInfo, but not its file name.
        if is_rpm and (nvr := Nvr.parse(self._rpms[key])):
            version = nvr.version
        identity = (name, None if version in _NO_VERSION else version, _purl(package), is_rpm)
        if identity not in entries:
            entries[identity] = Entry(*identity)
        self._place(key, _text(package, "sourceInfo"), entries[identity])

    def _place(self, key: str, source_info: str, entry: Entry) -> None:
        entry.source_info = entry.source_info or source_info
        if key in self._binary and not _only_listed(source_info):
            entry.binary_rpm, entry.source_info = self._rpms[self._binary[key]], source_info
        elif key in self._binary:
            entry.doubt = "a binary RPM holds only a dependency list that names it"
        elif key in self._debug:
            entry.doubt = "it is in a debug RPM, so it may have been compiled in"
        elif key in self._source:
            entry.in_source = True
        elif key in self._buildroot:
            entry.in_buildroot = True
        elif not key.endswith("-origin"):
            entry.doubt = "the SBOM does not say which RPM holds it"


def _only_listed(source_info: str) -> bool:
    paths = source_info.partition(": ")[2].split(", ")
    return all(_DEPENDENCY_LIST.search(path.strip()) for path in paths)


def _purl(package: dict[str, Any]) -> str | None:
    """Without qualifiers and subpath, which differ between sightings of one release."""
    for reference in _objects(package, "externalRefs"):
        if (locator := _text(reference, "referenceLocator")).startswith("pkg:"):
            return locator.partition("#")[0].partition("?")[0]
    return None


def _objects(parent: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    items = parent.get(key) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise CollectionError(f"the SBOM is malformed: `{key}` is not a list of objects")
    return items


def _text(parent: Mapping[str, Any], key: str) -> str:
    value = parent.get(key) or ""
    if not isinstance(value, str):
        raise CollectionError(f"the SBOM is malformed: a `{key}` is not text")
    return value.strip()
