"""git's own way to replace one of its files: write `NAME.lock`, which keeps others out, and rename it."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dulwich.file import adjust_shared_perm

from cve_agent.services.branches.repository import Refused, Repository

# An editor's `git status` holds a lock for a moment; an open commit message, for long.
_PATIENCE_SECONDS = 2.0


class Busy(Refused):
    """Another program holds one of git's locks."""


class LockFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = path.with_name(f"{path.name}.lock")
        self.is_held = False

    def replace(self, data: bytes) -> None:
        """Ends the lock."""
        with self.lock.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        self.lock.replace(self.path)
        self.is_held = False


@contextmanager
def lock_file(repository: Repository, path: Path) -> Iterator[LockFile]:
    """The lock is a hard link to a token, which tells one that a killed run left from a running git's."""
    file = LockFile(path)
    token = path.with_name(f".{path.name}.cve-agent")
    make_folder(repository, path.parent)
    with suppress(FileNotFoundError):
        if file.lock.samefile(token):
            file.lock.unlink()
    token.unlink(missing_ok=True)
    token.touch()
    try:
        if path.is_file():
            token.chmod(stat.S_IMODE(path.stat().st_mode))
        adjust_shared_perm(token, repository.store.shared_perm)
        _take(file, token)
        yield file
    finally:
        if file.is_held:
            file.lock.unlink(missing_ok=True)
        token.unlink()


def make_folder(repository: Repository, folder: Path) -> None:
    for missing in reversed([each for each in (folder, *folder.parents) if not each.is_dir()]):
        missing.mkdir(exist_ok=True)
        adjust_shared_perm(missing, repository.store.shared_perm)


def _take(file: LockFile, token: Path) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not file.is_held:
        try:
            _create(file.lock, token)
            file.is_held = True
        except FileExistsError:
            if time.monotonic() > deadline:
                raise Busy(f"git is at work in the repository; if it is not, remove {file.lock}") from None
            time.sleep(0.05)


def _create(lock: Path, token: Path) -> None:
    try:
        lock.hardlink_to(token)
    except OSError:
        # Not every file system has hard links. A lock that exists fails here too.
        lock.touch(stat.S_IMODE(token.stat().st_mode), exist_ok=False)
