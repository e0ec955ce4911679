"""Keeps fetched histories, so that a package's many tickets cost one fetch."""

import hashlib
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cve_agent.base.http import MIB
from cve_agent.base.scratch import cache_dir
from cve_agent.remedies.upstream.address import Remote
from cve_agent.remedies.upstream.history import History, LimitReached, size_of
from cve_agent.remedies.upstream.settings import DiscoverySettings


@contextmanager
def kept_history(remote: Remote, settings: DiscoverySettings) -> Iterator[History]:
    """The repository's history, for one thread or process at a time."""
    limits = (settings.history_depth, settings.history_mib, settings.history_seconds)
    name = hashlib.sha256(repr((remote.repository.clone_url, limits)).encode()).hexdigest()[:32]
    folder = cache_dir("upstream") / name
    with _lock(folder):
        history = History(folder, remote, settings)
        _refresh(history, folder, settings)
        folder.touch()
        yield history


def _refresh(history: History, folder: Path, settings: DiscoverySettings) -> None:
    # The stamp is empty after a fetch, holds the reason after a refusal, and is absent after a crash.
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
    return FileLock(folder.with_suffix(".lock"))


def _empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
