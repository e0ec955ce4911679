"""Package directories on this machine."""

import hashlib
import os
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.files import digest_of
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.interface import PackageChanged, VersionOf
from cve_agent.services.packaging.layout import metadata_path_of, repo_path_of
from cve_agent.services.packaging.lookaside import Lookasides
from cve_agent.services.packaging.settings import PackagingSettings

if TYPE_CHECKING:
    from cve_agent.services.packaging.work_tree import WorkTrees

# Larger files are archives, which `sources` pins; size and time stand in for reading them.
_MAX_HASHED_BYTES = 1024 * 1024
# File times are coarse, so a file this young can be edited again without a new one.
_SETTLED_SECONDS = 2


def checkout_of(directory: Path, settings: PackagingSettings) -> PackageCheckout:
    """One such as `<root>/rpms/<name>` belongs to the repository at `<root>`; any other is its own."""
    directory = directory.resolve()
    if repo_path := repo_path_of(directory, settings.directories):
        return _checkout_in(directory.parents[repo_path.count("/")], repo_path, directory.name, settings)
    # The folder may be named for its branch.
    specs = [path.stem for path in directory.glob("*.spec")]
    name = specs[0] if len(specs) == 1 else directory.name
    return PackageCheckout(name, directory, "", lookaside=Lookasides(directory.name, None, settings))


def _checkout_in(root: Path, repo_path: str, package: str, settings: PackagingSettings) -> PackageCheckout:
    metadata_path = metadata_path_of(repo_path)
    path = root / metadata_path if metadata_path else None
    try:
        metadata = path.read_bytes() if path and path.exists() else None
    except OSError as error:
        raise CollectionError(f"{path} cannot be read: {error.strerror}") from None
    lookaside = Lookasides(package, metadata, settings)
    return PackageCheckout(package, (root / repo_path).resolve(), repo_path, metadata, lookaside=lookaside)


class LocalPackaging:
    """A folder that holds rpms/ and metadata/, such as a workspace. It is only read."""

    def __init__(self, root: Path, settings: PackagingSettings) -> None:
        self._root = root
        self._settings = settings

    def state(self, package: str) -> str | None:
        return state_of(_checkout_in(self._root, f"rpms/{package}", package, self._settings))

    @contextmanager
    def checkout(self, package: str, state: str | None = None) -> Iterator[PackageCheckout]:
        checkout = _checkout_in(self._root, f"rpms/{package}", package, self._settings)
        if state and state != state_of(checkout):
            raise PackageChanged
        if not checkout.directory.is_dir():
            raise Unsupported(f"the workspace has no directory {checkout.repo_path}")
        yield checkout
        if state and state != self.state(package):
            raise PackageChanged

    def changed_since(
        self, checkout: PackageCheckout, moment: datetime | None, files: Collection[str]
    ) -> str | None:
        return self._work_trees.changed_since(checkout.directory, moment, files)

    def count_commits(
        self, checkout: PackageCheckout, spec: str, files: Collection[str], version_of: VersionOf
    ) -> int:
        return self._work_trees.count_commits(checkout.directory, spec, files, version_of)

    @cached_property
    def _work_trees(self) -> "WorkTrees":
        # Imported here so that `backport` starts without the git library.
        from cve_agent.services.packaging.work_tree import WorkTrees

        return WorkTrees(self._settings)


def state_of(checkout: PackageCheckout) -> str | None:
    """A digest of the checkout's metadata and of its directory as it is now; None if that is gone."""
    if not checkout.directory.is_dir():
        return None
    try:
        return digest_of(checkout.metadata, _folder_state(checkout.directory))
    except OSError as error:
        raise CollectionError(f"{error.filename} cannot be read: {error.strerror}") from None


def _folder_state(folder: Path, depth: int = 3) -> dict[str, object]:
    """Specs and patches lie at the top; the depth keeps an unpacked source tree from being read whole."""
    state: dict[str, object] = {}
    for path in folder.iterdir():
        status = path.lstat()
        if stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_HASHED_BYTES:
            state[path.name] = _file_digest(path, status)
        elif stat.S_ISDIR(status.st_mode):
            state[path.name] = _folder_state(path, depth - 1) if depth > 1 and path.name != ".git" else None
        else:
            state[path.name] = (status.st_size, status.st_mtime_ns)
    return state


def _file_digest(path: Path, status: os.stat_result) -> str:
    is_settled = time.time() - status.st_ctime > _SETTLED_SECONDS
    stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return (_hashed if is_settled else _hashed.__wrapped__)(path, stamp)


@lru_cache(maxsize=4096)
def _hashed(path: Path, _stamp: tuple[int, ...]) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
