"""Reads a yum repository's repomd.xml and primary.xml as streams, keeping only what names a build."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from xml.parsers import expat

from cve_agent.base.compression import Damaged
from cve_agent.base.nvr import Nvr

_REPO = "http://linux.duke.edu/metadata/repo "
_COMMON = "http://linux.duke.edu/metadata/common "
_RPM = "http://linux.duke.edu/metadata/rpm "
_XML_BASE = "http://www.w3.org/XML/1998/namespace base"
# A kernel's list of symbols, the longest entry there is, takes about 3 MiB.
_MAX_ENTRY_BYTES = 16 * 1024 * 1024
_MAX_DEPTH = 16
_MAX_VALUE = 2048
_ALGORITHMS = {"sha": "sha1"} | {
    name: name for name in ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
}
_NUMBER = re.compile(r"[0-9]{1,10}")

Fields = dict[str, str]
"""An entry's texts by element, and its attributes as `element.attribute`."""


@dataclass(frozen=True, slots=True)
class Location:
    href: str
    base: str | None


@dataclass(frozen=True)
class Primary:
    """What repomd.xml says of the list of packages."""

    location: Location
    algorithm: str
    digest: str


@dataclass(frozen=True, slots=True)
class Listed:
    """A source build, as its source RPM or one of its binary packages shows it."""

    nvr: Nvr
    epoch: int
    remoteness: int
    """A subpackage can have an Epoch of its own, so the entry that is least remote has the build's."""
    built: int
    """Seconds since 1970; 0 if unknown."""
    file_time: int
    location: Location | None
    """Of the source RPM."""


def read_repomd(content: bytes) -> Primary:
    """Raises Damaged."""
    entries: list[Fields] = []
    wanted = {f"{_REPO}{name}": name for name in ("data", "checksum", "location")}
    _Reader(f"{_REPO}repomd", wanted, entries.append).read([content])
    if (primary := next((entry for entry in entries if entry.get("data.type") == "primary"), None)) is None:
        raise Damaged("names no primary list of packages")
    algorithm = _ALGORITHMS.get(primary.get("checksum.type", "").lower())
    if not (algorithm and primary.get("checksum") and (location := _location(primary))):
        raise Damaged("lacks the location of its primary list, or a checksum of a known type")
    return Primary(location, algorithm, primary["checksum"].lower())


def read_primary(chunks: Iterable[bytes], take: Callable[[Listed], object]) -> None:
    """Raises Damaged, also for one bad entry: it may be the latest build."""
    wanted = {f"{_COMMON}{name}": name for name in ("package", "name", "arch", "version", "time", "location")}
    wanted[f"{_RPM}sourcerpm"] = "sourcerpm"
    _Reader(f"{_COMMON}metadata", wanted, lambda entry: take(_listed(entry))).read(chunks)


def _listed(entry: Fields) -> Listed:
    parts = [entry.get(key, "") for key in ("name", "version.ver", "version.rel")]
    epoch = entry.get("version.epoch") or "0"
    own = Nvr(*parts)
    is_source = entry.get("arch") in ("src", "nosrc")
    named = None if is_source else entry.get("sourcerpm")
    nvr = Nvr.parse(named.removesuffix(".nosrc.rpm")) if named else own
    if not (nvr and all(parts) and _NUMBER.fullmatch(epoch)):
        raise Damaged(f"lists a package, {own.name[:80]!r}, without a valid name, version or source RPM")
    remoteness = 0 if is_source else 1 + (own.name != nvr.name) + (own.version != nvr.version) * 2
    times = (entry.get(key, "") for key in ("time.build", "time.file"))
    built, file_time = (int(time) if _NUMBER.fullmatch(time) else 0 for time in times)
    return Listed(nvr, int(epoch), remoteness, built, file_time, _location(entry) if is_source else None)


def _location(entry: Fields) -> Location | None:
    href = entry.get("location.href")
    return Location(href, entry.get(f"location.{_XML_BASE}") or None) if href else None


class _Reader:
    """Hands each child of the root to `take`. No tree is built, and no entity is ever declared."""

    def __init__(self, root: str, wanted: dict[str, str], take: Callable[[Fields], object]) -> None:
        self._root, self._wanted, self._take = root, wanted, take
        self._depth = self._entry_start = 0
        self._entry: Fields = {}
        self._open = ""
        self._parser = expat.ParserCreate(namespace_separator=" ")
        self._parser.StartDoctypeDeclHandler = _refuse_doctype
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end

    def read(self, chunks: Iterable[bytes]) -> None:
        size = 0
        try:
            for chunk in chunks:
                self._parser.Parse(chunk)
                size += len(chunk)
                if size - self._entry_start > _MAX_ENTRY_BYTES:
                    raise Damaged(f"has an entry past the limit of {_MAX_ENTRY_BYTES >> 20} MiB")
            self._parser.Parse(b"", True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            # The last two are for an encoding that expat cannot use.
            raise Damaged(f"is not well-formed XML ({str(error)[:80]})") from None

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth == 1 and tag != self._root:
            raise Damaged("is not yum metadata")
        if self._depth > _MAX_DEPTH:
            raise Damaged(f"is nested more than {_MAX_DEPTH} deep")
        if name := self._wanted.get(tag):
            for key, value in attributes.items():
                self._entry[f"{name}.{key}"] = _short(value)
            if self._depth > 2:
                self._open, self._entry[name] = name, ""
                self._parser.CharacterDataHandler = self._text

    def _text(self, text: str) -> None:
        self._entry[self._open] = _short(self._entry[self._open] + text)

    def _end(self, tag: str) -> None:
        self._depth -= 1
        if self._open:
            self._entry[self._open] = self._entry[self._open].strip()
            self._open, self._parser.CharacterDataHandler = "", None
        if self._depth == 1:
            if tag in self._wanted:
                self._take(self._entry)
            self._entry, self._entry_start = {}, self._parser.CurrentByteIndex


def _short(value: str) -> str:
    if len(value) > _MAX_VALUE:
        raise Damaged(f"has a name or location past the limit of {_MAX_VALUE} characters")
    return value


def _refuse_doctype(*_: object) -> None:
    raise Damaged("has a DOCTYPE, which yum metadata never needs")
