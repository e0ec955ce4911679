"""What the git repository around a package directory on this machine says of its changes."""

import os
import stat
from collections.abc import Collection, Iterator
from datetime import datetime
from pathlib import Path

from dulwich.object_store import BaseObjectStore, iter_tree_contents
from dulwich.objects import ObjectID

from cve_agent.base.errors import Unsupported
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.commits import open_clone
from cve_agent.services.packaging.git_faults import GIT_FAULTS, unreadable
from cve_agent.services.packaging.interface import VersionOf
from cve_agent.services.packaging.release_count import NOT_ITS_OWN
from cve_agent.services.packaging.settings import PackagingSettings
from cve_agent.services.packaging.snapshot import Snapshot
from cve_agent.services.packaging.timeline import Timeline


class WorkTrees:
    def __init__(self, settings: PackagingSettings) -> None:
        self._settings = settings
        self._timelines: dict[ObjectID, Timeline] = {}

    def changed_since(
        self, checkout: PackageCheckout, moment: datetime | None, files: Collection[str]
    ) -> str | None:
        """A repository further up than the layout's root only keeps a copy, so its dates say nothing."""
        directory = checkout.directory
        for top in (directory, *directory.parents[: max(2, checkout.repo_path.count("/") + 1)]):
            path = "/".join(directory.relative_to(top).parts)
            with open_clone(top, self._timelines) as clone:
                if clone is None:
                    continue
                try:
                    head = Snapshot(clone, clone.head(), self._settings)
                    if tree := head.find(path, stat.S_ISDIR):
                        edits = _uncommitted(directory, head.trees, tree, files)
                        return head.committed_since(path, moment) or _first_since(directory, edits, moment)
                except GIT_FAULTS as error:
                    raise unreadable(top, error) from None
        return None

    def count_commits(self, directory: Path, spec: str, files: Collection[str], version_of: VersionOf) -> int:
        """An edit has no number: the one that its commit would get may have gone to another."""
        with open_clone(directory, self._timelines) as clone:
            if clone is None:
                raise Unsupported(NOT_ITS_OWN)
            try:
                head = Snapshot(clone, clone.head(), self._settings)
                tree = head.find("", stat.S_ISDIR)
                assert tree
                if edit := next(_uncommitted(directory, head.trees, tree, files), None):
                    raise Unsupported(f"{edit.relative_to(directory)} has an edit that is not committed")
                return head.count_for(spec, version_of)
            except GIT_FAULTS as error:
                raise unreadable(directory, error) from None


def _first_since(directory: Path, edits: Iterator[Path], moment: datetime | None) -> str | None:
    for path in edits:
        # A deletion is dated by its folder. Unlike mtime, ctime is not kept by `cp -p` or `mv`.
        status = next(place for place in (path, *path.parents) if os.path.lexists(place)).lstat()
        if moment is None or max(status.st_mtime, status.st_ctime) >= moment.timestamp():
            return f"{path.relative_to(directory)} has a later edit, which is not committed"
    return None


def _uncommitted(
    directory: Path, store: BaseObjectStore, tree: ObjectID, files: Collection[str]
) -> Iterator[Path]:
    tracked = {directory / os.fsdecode(entry.path): entry for entry in iter_tree_contents(store, tree)}
    for path, entry in tracked.items():
        is_file = stat.S_ISREG(entry.mode) or stat.S_ISLNK(entry.mode)
        if is_file and (entry.sha not in store or store[entry.sha].as_raw_string() != _content(path)):
            yield path
    pins = ["sources", *(path.name for path in directory.glob("*.signatures.json"))]
    for name in (*files, *pins):
        for path in dict.fromkeys([directory / name, Path(os.path.realpath(directory / name))]):
            if path not in tracked and path.is_relative_to(directory) and os.path.lexists(path):
                yield path


def _content(path: Path) -> bytes | None:
    if path.is_symlink():
        return os.fsencode(path.readlink())
    return path.read_bytes() if path.is_file() else None
