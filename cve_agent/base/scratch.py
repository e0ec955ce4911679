"""Where the agent keeps its own files: a cache, lasting data and scratch space, all private."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from cve_agent.base.errors import AgentError, describe, storing

APPLICATION = "hummingbird-cve-agent"
_PREFIX = "cve-agent-sandbox-"
_own: set[Path] = set()


def cache_dir(name: str) -> Path:
    """A folder of data that can be deleted at any time. Raises OSError if it cannot be made."""
    return _private_dir(user_cache_path(APPLICATION), name)


def data_dir(name: str) -> Path:
    """A folder of data that must be kept."""
    try:
        return _private_dir(user_data_path(APPLICATION), name)
    except OSError as error:
        raise AgentError(f"the data folder cannot be used: {describe(error)}") from None


def _private_dir(root: Path, name: str) -> Path:
    """Closing the root also hides what an earlier release stored there with wider modes."""
    for folder in (root, root / name):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        _close(folder)
    return root / name


def close_folders() -> None:
    """Makes the folders private at once, also for a command that only reads them."""
    for root in (user_cache_path(APPLICATION), user_data_path(APPLICATION)):
        with suppress(OSError):
            _close(root)


def _close(folder: Path) -> None:
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)


@contextmanager
def scratch_dir() -> Iterator[Path]:
    """A private folder, removed on exit. Its lock tells `remove_abandoned` that its owner lives."""
    # It gets its final name only once locked, so that no other process takes it for abandoned.
    with storing("temporary files"), _locked(fresh := Path(tempfile.mkdtemp(prefix=f".{_PREFIX}"))):
        folder = fresh.rename(fresh.with_name(fresh.name.lstrip(".")))
        _own.add(folder)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            _own.discard(folder)


def remove_own() -> None:
    """For a process that is about to end without waiting for its threads."""
    for folder in _own.copy():
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned() -> None:
    """Remove the scratch folders of processes that were killed."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(folder):
            shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
