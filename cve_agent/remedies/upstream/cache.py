"""Keeps fetched histories, so that a package's many tickets cost one fetch."""

import hashlib
import logging
import shutil
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from cve_agent.base.errors import CollectionError, Unsupported, storing
from cve_agent.base.files import digest_of, write_whole
from cve_agent.base.http import MIB
from cve_agent.base.scratch import cache_dir
from cve_agent.remedies.upstream.address import Remote
from cve_agent.remedies.upstream.history import History, LimitReached, size_of
from cve_agent.remedies.upstream.settings import DiscoverySettings

_log = logging.getLogger(__name__)
_SEAL = "intact.digest"
_T = TypeVar("_T")


@contextmanager
def kept_history(remote: Remote, settings: DiscoverySettings) -> Iterator[History]:
    """The repository's history, for one thread or process at a time."""
    limits = (settings.history_depth, settings.history_mib, settings.history_seconds)
    name = hashlib.sha256(repr((remote.repository.clone_url, limits)).encode()).hexdigest()[:32]
    with storing("upstream's history"), _lock(folder := cache_dir("upstream") / name):
        history = History(folder, remote, settings)
        with _sealed(history, folder):
            _refresh(history, folder, settings)
            folder.touch()
            yield history


class KeptRepository:
    """The kept history, as the backport engine reads it. It is fetched when first asked, and never held.

    A history that cannot be had answers nothing, so the fix is fitted as it would be without one.
    """

    def __init__(self, remote: Callable[[], Remote], settings: DiscoverySettings) -> None:
        self._remote = cache(remote)
        self._settings = settings
        self._failed = False

    def fetch(self) -> None:
        """Raises what the other methods only log."""
        with kept_history(self._remote(), self._settings):
            pass

    def query(self, *arguments: str, stdin: bytes = b"") -> bytes | None:
        return self._ask(lambda history: history.query(*arguments, stdin=stdin))

    def fetch_blobs(self, blobs: Collection[str]) -> None:
        self._ask(
            lambda history: history.fetch_blobs(filter(None, (_id_of(history, name) for name in blobs)))
        )

    def tags(self) -> dict[str, str]:
        return self._ask(History.tags) or {}

    def _ask(self, question: Callable[[History], _T]) -> _T | None:
        if self._failed:
            return None
        try:
            with kept_history(self._remote(), self._settings) as history:
                return question(history)
        except (CollectionError, Unsupported) as error:
            self._failed = True
            _log.warning("upstream's history is not used: %s", error)
            return None


def _id_of(history: History, name: str) -> str | None:
    """A server hands out a blob only by its full id."""
    if ":" in name:
        name = (history.query("rev-parse", "--verify", "--quiet", name) or b"").decode().strip()
    return name if len(name) >= 40 else None


@contextmanager
def _sealed(history: History, folder: Path) -> Iterator[None]:
    """Empties a copy that is not as its last user left it.

    Git reads some damage, such as a lost branch, as a shorter history, and a follow-up would go unseen.
    """
    seal = folder / _SEAL
    if not seal.is_file() or seal.read_bytes() != _listing(folder):
        _empty(folder)
    seal.unlink(missing_ok=True)
    try:
        yield
    finally:
        if not history.unreadable:
            write_whole(seal, _listing(folder), private=True)


def _listing(folder: Path) -> bytes:
    files = (
        (path, path.stat()) for path in sorted(folder.rglob("*")) if path.is_file() and path.name != _SEAL
    )
    return digest_of([(path, status.st_size, status.st_mtime_ns) for path, status in files]).encode()


def _refresh(history: History, folder: Path, settings: DiscoverySettings) -> None:
    # The stamp is empty after a fetch, holds the reason after a refusal, and is absent after a failure.
    stamp = folder / "fetched"
    if stamp.exists() and time.time() - stamp.stat().st_mtime < settings.cache_minutes * 60:
        if refusal := stamp.read_text():
            raise LimitReached(refusal)
        return
    if not stamp.exists():
        _empty(folder)
    stamp.unlink(missing_ok=True)
    try:
        history.fetch()
    except LimitReached as error:
        _empty(folder)
        stamp.write_text(str(error))
        raise
    stamp.touch()
    _evict(folder, settings)


def _evict(current: Path, settings: DiscoverySettings) -> None:
    others = {}
    for folder in current.parent.glob("*/"):
        with suppress(FileNotFoundError):
            others[folder] = folder.stat().st_mtime
    total = size_of(current)
    for folder in sorted(others.keys() - {current}, key=others.__getitem__, reverse=True):
        with suppress(Timeout), _lock(folder).acquire(blocking=False):
            total += size_of(folder)
            if total > settings.cache_mib * MIB:
                shutil.rmtree(folder, ignore_errors=True)


def _lock(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"), mode=0o600)


def _empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.unlink(missing_ok=True)  # A file in the folder's place.
    folder.mkdir(mode=0o700)
