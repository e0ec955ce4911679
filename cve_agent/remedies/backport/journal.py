"""The record of a write in progress, by which it is finished or undone, even after a kill."""

import hashlib
import json
import logging
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cve_agent.base.logs import printable
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.outside import REGISTRATIONS, SHARED, SPEC_FOLDERS, outside_paths

_log = logging.getLogger(__name__)
_NAME = ".cve-agent-write.json"


class Entry(NamedTuple):
    path: str
    """As in a file action."""
    old: str | None
    """The digest of what the file held; None for a new file."""
    new: str | None
    """None for a file that is deleted."""


class Journal:
    def __init__(self, checkout: PackageCheckout) -> None:
        self.directory = checkout.directory
        self.root = checkout.root
        written = [*checkout.companion_paths, *checkout.outside.keys() & {REGISTRATIONS}]
        self.companions = [self.root / path for path in written]
        self.path = self.directory / _NAME
        self._outside = {self.root / path for path in outside_paths(checkout.repo_path)}

    def exists(self) -> bool:
        return os.path.lexists(self.path)

    def shared_folder(self) -> Path | None:
        """What to lock if this write, or the one that was cut short, may replace other packages' files."""
        return self.root if self._are_shared([*self.companions, *self._entries()]) else None

    def others(self) -> list["Journal"]:
        """Those of other packages that name a shared file."""
        places = (path.parent for folder in SPEC_FOLDERS for path in self.root.glob(f"{folder}/*/{_NAME}"))
        journals = (
            Journal(PackageCheckout(place.name, place, str(place.relative_to(self.root))))
            for place in sorted(places)
            if place != self.directory and place.resolve() == place
        )
        return [journal for journal in journals if self._are_shared([*journal._entries()])]

    def _are_shared(self, paths: Sequence[Path]) -> bool:
        return any(self.root / shared in paths and self.root / shared in self._outside for shared in SHARED)

    def begin(self, entries: Sequence[Entry]) -> None:
        """It reaches the disk before any other file is made."""
        _create(self.path, json.dumps(entries).encode())
        sync(self.path)

    def settle(self) -> bool:
        """Finishes the write if the spec has it, else undoes it, and says which. An edited file stays."""
        entries = self._entries()
        added = [os.fsencode(path.name) for path, entry in entries.items() if entry.old is None]
        is_committed = any(_took(entry, content(path), added) for path, entry in entries.items())
        for path, entry in entries.items():
            now = digest(content(path))
            if not is_committed:
                if entry.old is None and now == entry.new:
                    path.unlink(missing_ok=True)
            elif now != entry.new and digest(content(staged(path))) == entry.new:
                if now != entry.old:
                    _log.warning("%s was edited meanwhile; make its change by hand", printable(entry.path))
                elif entry.new is None:
                    path.unlink()
                else:
                    staged(path).replace(path.resolve())
            _remove(staged(path))
        sync(*entries)
        _remove(self.path)
        return is_committed

    def _entries(self) -> dict[Path, Entry]:
        """A journal that was itself cut short has none. Like any package file, it may be anyone's text."""
        try:
            entries = [Entry(*row) for row in json.loads(content(self.path) or b"")]
            places = {self.root / entry.path: entry for entry in entries if entry.path.isprintable()}
        except (ValueError, TypeError, AttributeError, RecursionError):
            return {}
        return {
            path: entry
            for path, entry in places.items()
            # Outside the directory a write creates and deletes nothing, so no journal deletes a file there.
            if (path in self._outside and None not in (entry.old, entry.new))
            or (path.parent == self.directory and path.name != "..")
        }


def _took(entry: Entry, text: bytes | None, added: Sequence[bytes]) -> bool:
    """Whether this is the spec, with the change. It still names the new files after a person's edit."""
    if not entry.path.endswith(".spec") or text is None or digest(text) == entry.old:
        return False
    return digest(text) == entry.new or any(name in text for name in added)


def staged(path: Path) -> Path:
    """Beside the file that a link leads to, so that the link stays and one rename suffices."""
    target = Path(os.path.realpath(path))
    return target.with_name(f".{target.name[:200]}.cve-agent-new")


def stage(path: Path, data: bytes) -> None:
    _remove(staged(path))
    _create(staged(path), data, path.stat() if path.exists() else None)


def sync(*paths: Path) -> None:
    """Makes the names in these files' folders survive a power cut."""
    for folder in filter(Path.is_dir, {staged(path).parent for path in paths}):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def _create(path: Path, data: bytes, like: os.stat_result | None = None) -> None:
    with path.open("xb") as file:
        if like:
            # Only root may give a file away.
            with suppress(OSError):
                os.fchown(file.fileno(), like.st_uid, like.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(like.st_mode))
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _remove(path: Path) -> None:
    # A read-only file system refuses even to remove what is not there.
    if os.path.lexists(path):
        path.unlink()
