"""Package directories on this machine."""

import hashlib
import os
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.files import digest_of
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.interface import PackageChanged, VersionOf
from cve_agent.services.packaging.layout import NAME, ROOT, absence, locate, repo_path_of
from cve_agent.services.packaging.lookaside import Lookasides
from cve_agent.services.packaging.outside import SHARED, metadata_path_of, outside_paths
from cve_agent.services.packaging.settings import PackagingSettings
from cve_agent.services.packaging.signs import Signs, git_names, signs_of

if TYPE_CHECKING:
    from cve_agent.services.packaging.work_tree import WorkTrees

# Larger files are archives, which `sources` pins; size and time stand in for reading them.
MAX_HASHED_BYTES = 1024 * 1024
# File times are coarse, so a file this young can be edited again without a new one.
SETTLED_SECONDS = 2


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
    try:
        outside = {path: (root / path).read_bytes() for path in outside_paths(repo_path) if _has(root, path)}
    except OSError as error:
        raise CollectionError(f"{error.filename} cannot be read: {error.strerror}") from None
    checkout = PackageCheckout(package, (root / repo_path).resolve(), repo_path, outside)
    return replace(checkout, lookaside=Lookasides(package, checkout.metadata, settings))


def _has(root: Path, path: str) -> bool:
    """A shared file does not count behind a link, which could lead out of the repository."""
    place = root.resolve() / path
    return place.is_file() and place.resolve() == place if path in SHARED else place.exists()


class Place(NamedTuple):
    root: Path
    """The checkout that holds the package."""
    repo_path: str


class LocalPackaging:
    """A workspace, a checkout in any layout, or a folder of checkouts. It is only read."""

    def __init__(self, root: Path, settings: PackagingSettings) -> None:
        self.root = root
        self.settings = settings

    def place_of(self, package: str) -> Place | None:
        patterns = self.settings.directories
        if (path := locate(package, patterns, self._files_in)) is None:
            return None
        directory = self.root / path
        # A workspace's work items are for rpms/<name>, even if that was copied in with its history.
        is_copy = metadata_path_of(path) and not (self.settings.path or self.settings.is_for_branches)
        if is_copy and not self.settings.branch:
            return Place(self.root, path)
        if (directory / ".git").exists():
            return Place(directory, "")
        if (self.root / ".git").exists():
            return Place(self.root, path)
        # The folder may be a part of a repository, such as its SPECS/.
        path = repo_path_of(directory, patterns)
        return Place(directory.parents[path.count("/")] if path else directory, path)

    def root_of(self, package: str) -> Path:
        place = self.place_of(package)
        return place.root if place else self.root

    def nested(self) -> list[Path]:
        """The packages' own checkouts in the folder."""
        patterns = (each.replace(NAME, "*") for each in self.settings.directories if each != ROOT)
        return sorted(path.parent for pattern in patterns for path in self.root.glob(f"{pattern}/.git"))

    def absence(self, package: str) -> Unsupported:
        if self.settings.path or self.settings.directories[0] != f"rpms/{NAME}":
            return absence(self.settings.path or "the workspace", package, self.settings.directories)
        return Unsupported(f"the workspace has no directory rpms/{package}")

    def state(self, package: str) -> str | None:
        checkout = self._checkout(package)
        return state_of(checkout) if checkout else None

    def signs(self, package: str) -> Signs:
        checkout = self._checkout(package)
        return signs_of(checkout, self.root_of(package)) if checkout else Signs(*git_names(self.root))

    @contextmanager
    def checkout(self, package: str, state: str | None = None) -> Iterator[PackageCheckout]:
        checkout = self._checkout(package)
        if state and state != (checkout and state_of(checkout)):
            raise PackageChanged
        if checkout is None:
            raise self.absence(package)
        yield checkout
        if state and state != self.state(package):
            raise PackageChanged

    def _checkout(self, package: str) -> PackageCheckout | None:
        place = self.place_of(package)
        return place and _checkout_in(*place, package, self.settings)

    def _files_in(self, path: str) -> list[str] | None:
        try:
            return [entry.name for entry in (self.root / path).iterdir()]
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise CollectionError(f"{error.filename} cannot be read: {error.strerror}") from None

    def changed_since(
        self, checkout: PackageCheckout, moment: datetime | None, files: Collection[str]
    ) -> str | None:
        return self._work_trees.changed_since(checkout, moment, files)

    def count_commits(
        self, checkout: PackageCheckout, spec: str, files: Collection[str], version_of: VersionOf
    ) -> int:
        return self._work_trees.count_commits(checkout.directory, spec, files, version_of)

    @cached_property
    def _work_trees(self) -> "WorkTrees":
        # Imported here so that `backport` starts without the git library.
        from cve_agent.services.packaging.work_tree import WorkTrees

        return WorkTrees(self.settings)


def state_of(checkout: PackageCheckout) -> str | None:
    """A digest of the checkout's companion files and of its directory as it is now; None if that is gone."""
    if not checkout.directory.is_dir():
        return None
    companions = {path: checkout.outside.get(path) for path in checkout.companion_paths}
    try:
        return digest_of(companions, _folder_state(checkout.directory))
    except OSError as error:
        raise CollectionError(f"{error.filename} cannot be read: {error.strerror}") from None


def _folder_state(folder: Path, depth: int = 3) -> dict[str, object]:
    """Specs and patches lie at the top; the depth keeps an unpacked source tree from being read whole."""
    state: dict[str, object] = {}
    for path in folder.iterdir():
        status = path.lstat()
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_HASHED_BYTES:
            state[path.name] = _file_digest(path, status)
        elif stat.S_ISDIR(status.st_mode):
            state[path.name] = _folder_state(path, depth - 1) if depth > 1 and path.name != ".git" else None
        else:
            state[path.name] = (status.st_size, status.st_mtime_ns)
    return state


def _file_digest(path: Path, status: os.stat_result) -> str:
    is_settled = time.time() - status.st_ctime > SETTLED_SECONDS
    stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return (_hashed if is_settled else _hashed.__wrapped__)(path, stamp)


@lru_cache(maxsize=4096)
def _hashed(path: Path, _stamp: tuple[int, ...]) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
