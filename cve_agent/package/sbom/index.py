"""Searches an SBOM and says whether each component found is in a binary RPM."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import Literal
from urllib.parse import unquote

from packageurl import PackageURL

from cve_agent.base import component as names
from cve_agent.base.schema import Record
from cve_agent.package.sbom.spdx import Entry, read_spdx

MAX_MATCHES = 20
BUILD_ENVIRONMENT = "it belongs to the build environment, not to this package"
_MAX_FIELD_CHARS = 300
Presence = Literal["present", "source_only", "unknown"]


class Component(Record):
    name: str
    version: str | None
    purl: str | None
    binary_presence: Presence
    reason: str
    source_info: str


class Matches(Record):
    components: list[Component]
    truncated: bool


class SbomIndex:
    """A plain class on purpose: Prefect walks the fields of dataclasses and models passed to a task."""

    def __init__(self, data: bytes) -> None:
        """Raises CollectionError unless `data` is SPDX 2 JSON."""
        document = read_spdx(data)
        self.nvr = document.nvr
        self.binaries_scanned = document.binaries_scanned
        # What ships comes first, so that a clipped answer drops the harmless matches.
        self._entries = sorted(
            document.entries, key=lambda e: (not e.binary_rpm, not e.doubt, e.in_buildroot)
        )
        self._by_name: dict[str, list[Entry]] = defaultdict(list)
        self._by_purl: dict[str, list[Entry]] = defaultdict(list)
        for entry in self._entries:
            self._by_name[entry.name.lower()].append(entry)
            if entry.purl:
                self._by_purl[entry.purl].append(entry)
        lines = [_search_line(entry) for entry in self._entries]
        self._starts = [0, *accumulate(map(len, lines))]
        self._text = "".join(lines)

    def __len__(self) -> int:
        return len(self._entries)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"SbomIndex({self.nvr}, {len(self)} components)"

    def search(self, query: str) -> Matches:
        """Components whose name or package URL holds `query`, in any letter case; exact names first."""
        needle = " ".join(unquote(query).lower().split())
        found: dict[int, Entry] = {}
        for entry in chain(self._by_name.get(needle, ()), self._containing(needle)):
            found[id(entry)] = entry
            if len(found) > MAX_MATCHES:
                break
        components = [self._component(entry, needle) for entry in list(found.values())[:MAX_MATCHES]]
        return Matches(components=components, truncated=len(found) > MAX_MATCHES)

    def entries(self) -> Iterator[Entry]:
        """Everything that the document lists, what ships first."""
        return iter(self._entries)

    def presence(self, entry: Entry) -> Presence:
        return self._classify(entry)[0]

    def _containing(self, needle: str) -> Iterator[Entry]:
        position = 0
        while needle and (position := self._text.find(needle, position)) >= 0:
            line = bisect_right(self._starts, position)
            yield self._entries[line - 1]
            position = self._starts[line]

    def _component(self, entry: Entry, needle: str) -> Component:
        presence, reason = self._classify(entry)
        if presence == "present" and (other := _other_npm_package(entry, needle)):
            presence, reason = "unknown", f"{other} is another npm package than the one asked for"
        return Component(
            name=entry.name[:_MAX_FIELD_CHARS],
            version=entry.version and entry.version[:_MAX_FIELD_CHARS],
            purl=entry.purl and entry.purl[:_MAX_FIELD_CHARS],
            binary_presence=presence,
            reason=reason[:_MAX_FIELD_CHARS],
            source_info=entry.source_info[:_MAX_FIELD_CHARS],
        )

    def _classify(self, entry: Entry) -> tuple[Presence, str]:
        if entry.is_rpm and entry.binary_rpm:
            return "present", f"it is the binary RPM {entry.binary_rpm}"
        if not _is_content(entry):
            return "unknown", entry.doubt or BUILD_ENVIRONMENT
        namesakes = self._by_name[entry.name.lower()]
        if any(other.version != entry.version and _is_content(other) for other in namesakes):
            return "unknown", "the SBOM lists several versions of this name"
        if entry.purl and entry.version and _purl_version(entry.purl) == entry.version:
            return self._weigh(entry, self._by_purl[entry.purl])
        return self._weigh(entry, [other for other in namesakes if _is_content(other)])

    def _weigh(self, entry: Entry, sightings: list[Entry]) -> tuple[Presence, str]:
        if shipped := [other for other in sightings if other.binary_rpm]:
            if any(other.version != entry.version for other in shipped):
                return "unknown", "a binary RPM holds this package URL under another version"
            return "present", f"found in {shipped[0].binary_rpm}"
        if doubt := next((other.doubt for other in sightings if other.doubt), None):
            return "unknown", doubt
        if not self.binaries_scanned:
            return "unknown", "found in the source RPM, but not every binary RPM was scanned"
        return "source_only", "found in the source RPM only; scanners miss compiled-in and minified code"


def _is_content(entry: Entry) -> bool:
    """False for the RPMs themselves and the buildroot, whose versions say nothing of a bundled namesake."""
    return not entry.is_rpm and bool(entry.binary_rpm or entry.in_source or entry.doubt)


def _other_npm_package(entry: Entry, needle: str) -> str | None:
    """Its whole name, unless that or its scope was asked for: `@types/mime` and `mime-db` are not `mime`."""
    own = names.Component.parse(entry.purl or entry.name)
    if own.ecosystem != "npm":
        return None
    if needle == entry.name.lower() and "/" not in own.name:
        return None  # It is installed under this name.
    asked = names.Component.parse(needle)
    scope = own.name.lower().rpartition("/")[0]
    is_asked = own.is_same(asked) or (scope and asked.name.removeprefix("@") == scope.removeprefix("@"))
    return None if is_asked else own.name


def _search_line(entry: Entry) -> str:
    versioned = f"{entry.name}@{entry.version}" if entry.version else entry.name
    return f"{versioned}\t{unquote(entry.purl or '')}\n".lower()


def _purl_version(purl: str) -> str | None:
    try:
        return PackageURL.from_string(purl).version
    except ValueError:
        return None
