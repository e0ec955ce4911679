"""Yum repositories, in local folders or over HTTPS, as the store of one stream's builds."""

import hashlib
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from cve_agent.base.compression import Damaged, decompressed
from cve_agent.base.errors import CollectionError, Outdated, Unsupported, storing
from cve_agent.base.http import MIB, safe_url
from cve_agent.base.nvr import Nvr
from cve_agent.services.builds.interface import Build, SbomLocation, is_miss
from cve_agent.services.builds.places import Files, Place
from cve_agent.services.builds.repodata_xml import Listed, Location, Primary, read_primary, read_repomd
from cve_agent.services.builds.settings import RepodataSettings
from cve_agent.services.builds.source_rpm import SourceRpm, read_source_rpm

MAX_REPOMD_BYTES = MIB
MAX_PRIMARY_BYTES = 512 * MIB
MAX_XML_BYTES = 4096 * MIB
MAX_BUILDS = 500_000
# A server's repomd.xml is asked for again after this long; a folder's is read each time.
_FRESH_SECONDS = 60
_READINGS = 3

_Index = dict[str, dict[Nvr, list[Listed]]]


class RepodataStore:
    has_builds = True

    def __init__(self, settings: RepodataSettings, base: Path = Path()) -> None:
        """Relative folders are below `base`, such as the configuration's folder. Nothing is read yet."""
        self._files = Files()
        roots = list(dict.fromkeys(_configured(text, base) for text in settings.repositories))
        allowed = [*roots, *(_configured(text, base) for text in settings.package_locations)]
        self._repositories = [_Repository(root, allowed, self._files) for root in roots]

    def builds(self, package: str) -> list[Build]:
        found: dict[Nvr, list[tuple[Place, Listed]]] = {}
        for repository in self._repositories:
            for nvr, entries in repository.index().get(package, {}).items():
                found.setdefault(nvr, []).extend((repository.root, entry) for entry in entries)
        return [_build(listings) for listings in found.values()]

    def source_rpm(self, build: Build) -> SourceRpm | None:
        """Every listed copy is read, because a package can be rebuilt without a new Release."""
        listed = [(each, entry) for each in self._repositories for entry in each.entries(build.nvr)]
        if not listed:
            raise Outdated(f"{build.nvr} has left its repository")
        copies = (each.header(entry.location) for each, entry in listed if entry.location)
        headers = [header for header in copies if header]
        if any(header != headers[0] for header in headers):
            raise Unsupported("the repositories hold different source RPMs of that name")
        return next(iter(headers), None)

    def sboms(self, package: str) -> list[SbomLocation]:
        return []

    def read_sbom(self, location: SbomLocation) -> bytes:
        raise CollectionError("a yum repository has no SBOMs")


def _configured(text: str, base: Path) -> Place:
    return Place.parse(text if "://" in text else str((base / Path(text).expanduser()).resolve()))


def _build(listings: Sequence[tuple[Place, Listed]]) -> Build:
    root, entry = min(listings, key=lambda listing: listing[1].remoteness)
    whole = _merged(each for _, each in listings)
    if not whole.built:
        # A file time alone may be that of a mirror's copy, and later than any change.
        return Build(entry.nvr, None, str(root), whole.epoch)
    built = min(whole.built, whole.file_time or whole.built)
    uploaded = max(whole.built, whole.file_time)
    return Build(entry.nvr, _moment(uploaded), str(root), whole.epoch, _moment(built))


def _merged(entries: Iterable[Listed]) -> Listed:
    """The earliest times, since an earlier time can only block a clear."""
    entries = list(entries)
    nearest = min(entries, key=lambda entry: (entry.remoteness, -entry.epoch))
    built, file_time = min(entry.built for entry in entries), min(entry.file_time for entry in entries)
    return replace(nearest, built=built, file_time=file_time)


def _moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class _Repository:
    """Parses the list of packages once for all threads, and again when repomd.xml names another."""

    def __init__(self, root: Place, allowed: Sequence[Place], files: Files) -> None:
        self.root = root
        self._allowed = allowed
        self._files = files
        self._lock = threading.Lock()
        self._primary: Primary | None = None
        self._index: _Index = {}
        self._fresh_until = 0.0

    def index(self, *, afresh: bool = False) -> _Index:
        with self._lock:
            if afresh or time.monotonic() >= self._fresh_until:
                self._fresh_until = 0
                self._refresh()
                self._fresh_until = time.monotonic() + (_FRESH_SECONDS if self.root.server else 0)
            return self._index

    def entries(self, nvr: Nvr) -> list[Listed]:
        return self.index().get(nvr.name, {}).get(nvr, [])

    def header(self, location: Location) -> SourceRpm | None:
        if (place := self._place(location)) is None:
            raise Unsupported(
                f"{self.root} places its source RPM outside the repositories, at {_shown(location)}; "
                "to have it read, add that to package_locations"
            )
        listed_in = self._index
        try:
            return read_source_rpm(partial(self._files.read_range, place))
        except CollectionError as error:
            if not is_miss(error):
                raise
        if self.index(afresh=True) is not listed_in:
            raise Outdated(f"{self.root} was regenerated while it was being read")
        return None

    def _place(self, location: Location) -> Place | None:
        """Only what the operator named is ever read, and a server cannot name a file of this machine."""
        base = location.base or ""
        is_absolute = base.startswith(("/", "file:")) or "://" in base
        try:
            start = Place.parse(base) if is_absolute else self.root / base
            place = Place.parse(location.href) if "://" in location.href else start / location.href
        except ValueError:
            return None
        if "\0" in place.path or (self.root.server and not place.server):
            return None
        return place if any(folder.holds(place) for folder in self._allowed) else None

    def _refresh(self) -> None:
        primary = self._read_repomd()
        for _ in range(_READINGS):
            if primary == self._primary:
                return
            if (index := self._read_index(primary)) is not None:
                self._primary, self._index = primary, index
                return
            tried, primary = primary, self._read_repomd()
            if tried == primary:
                break
        raise CollectionError(
            f"{self.root} has no list of packages with the checksum that its repomd.xml gives; "
            "it may be in the middle of an update",
            retryable=True,
        )

    def _read_repomd(self) -> Primary:
        place, chunks = self.root / "repodata/repomd.xml", list[bytes]()
        try:
            self._files.copy(place, chunks.append, MAX_REPOMD_BYTES)
            return read_repomd(b"".join(chunks))
        except Damaged as fault:
            # It may be half written.
            raise CollectionError(f"{place} {fault}", retryable=True) from None
        except CollectionError as error:
            if not is_miss(error):
                raise
            if self._primary:
                # createrepo_c moves the old folder away before it puts the new one there.
                raise CollectionError(str(error), retryable=True) from None
            raise CollectionError(f"{error}; name the folder that holds repodata/") from None

    def _read_index(self, primary: Primary) -> _Index | None:
        """None if the file is missing, or is another. Nothing is parsed before its checksum is right."""
        if (place := self._place(primary.location)) is None:
            where = _shown(primary.location)
            raise CollectionError(
                f"{self.root} places its list of packages outside the repositories: {where}"
            )
        index: _Index = {}
        count = 0

        def take(entry: Listed) -> None:
            nonlocal count
            entries = index.setdefault(entry.nvr.name, {}).setdefault(entry.nvr, [])
            # A build's binary packages share one entry.
            if entries and not (entry.location or entries[-1].location):
                entries[-1] = _merged((entries[-1], entry))
            elif (count := count + 1) > MAX_BUILDS:
                raise Damaged(f"lists more than the limit of {MAX_BUILDS:,} builds")
            else:
                entries.append(entry)

        with storing("temporary files"), tempfile.TemporaryFile() as file:
            try:
                self._files.copy(place, file.write, MAX_PRIMARY_BYTES)
            except CollectionError as error:
                if is_miss(error):
                    return None
                raise
            file.seek(0)
            found = hashlib.file_digest(file, lambda: hashlib.new(primary.algorithm, usedforsecurity=False))
            if found.hexdigest() != primary.digest:
                return None
            file.seek(0)
            try:
                read_primary(decompressed(file, MAX_XML_BYTES), take)
            except Damaged as fault:
                raise CollectionError(f"{place} {fault}") from None
        return index


def _shown(location: Location) -> str:
    """A repository's own text, so it is quoted."""
    text = f"{location.base}/{location.href}" if location.base else location.href
    try:
        return repr(safe_url(text) if "://" in text else text[:300])
    except ValueError:
        return "an address that is not valid"
