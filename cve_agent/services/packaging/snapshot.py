"""One commit of a packaging repository, from which single packages are written out."""

import os
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import PurePosixPath

from dulwich.errors import NotTreeError
from dulwich.object_store import BaseObjectStore, iter_tree_contents, tree_lookup_path
from dulwich.objects import Commit, ObjectID, RawObjectID, ShaFile, SubmoduleEncountered

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.files import digest_of
from cve_agent.base.scratch import scratch_dir
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.commits import Commits
from cve_agent.services.packaging.interface import PackageChanged, VersionOf
from cve_agent.services.packaging.lookaside import Lookasides
from cve_agent.services.packaging.release_count import NOT_ITS_OWN, count_commits
from cve_agent.services.packaging.settings import PackagingSettings


@dataclass
class Snapshot:
    commits: Commits
    commit: ObjectID
    settings: PackagingSettings
    is_one_package: bool = False
    """The repository is a dist-git, with the spec at its top."""
    trees: BaseObjectStore = field(init=False)
    """Holds the commit and its trees."""

    def __post_init__(self) -> None:
        self.trees = self.commits.trees(self.commit)

    def state(self, package: str) -> str | None:
        directory, metadata = self._locate(package)
        return digest_of(directory, metadata) if directory else None

    @contextmanager
    def checkout(self, package: str, state: str | None = None) -> Iterator[PackageCheckout]:
        if state and state != self.state(package):
            raise PackageChanged
        directory, metadata_id = self._locate(package)
        repo_path = f"rpms/{package}"
        if directory is None:
            raise Unsupported(f"the packaging repository has no directory {repo_path}")
        # Links and submodules are left out: either could lead outside the directory.
        files = {
            _inside(entry.path): entry.sha
            for entry in iter_tree_contents(self.trees, directory)
            if stat.S_ISREG(entry.mode)
        }
        blobs = self.commits.blobs(frozenset([*files.values(), *filter(None, [metadata_id])]))
        metadata = blobs[metadata_id] if metadata_id else None
        with scratch_dir() as sandbox:
            folder = sandbox / package
            try:
                folder.mkdir()
                for path, blob in files.items():
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (folder / path).write_bytes(blobs[blob])
            except OSError as error:
                raise CollectionError(f"{repo_path} cannot be written out: {error.strerror}") from None
            del blobs
            lookaside = Lookasides(package, metadata, self.settings)
            yield PackageCheckout(package, folder, repo_path, metadata, self.commit.decode(), lookaside)

    def changed_since(
        self, checkout: PackageCheckout, moment: datetime | None, files: Collection[str]
    ) -> str | None:
        return self.committed_since("" if self.is_one_package else checkout.repo_path, moment)

    def count_commits(
        self, checkout: PackageCheckout, spec: str, files: Collection[str], version_of: VersionOf
    ) -> int:
        if checkout.repo_path and not self.is_one_package:
            raise Unsupported(NOT_ITS_OWN)
        return self.count_for(spec, version_of)

    def count_for(self, spec: str, version_of: VersionOf) -> int:
        def spec_at(commit: ObjectID) -> ObjectID | None:
            return self._at(commit).find(spec, lambda mode: not stat.S_ISDIR(mode))

        return count_commits(self.commits, self.commit, spec_at, version_of)

    def committed_since(self, directory: str, moment: datetime | None) -> str | None:
        """Says so unless the directory was the same at that moment. That takes two trees, not every one."""
        if moment is None:
            return "git dates the package's commits"
        then = self.commits.timeline(self.commit).surely_before(moment)
        if then is None:
            return "the package's git history starts later"
        if self._at(then).find(directory, stat.S_ISDIR) != self.find(directory, stat.S_ISDIR):
            return f"the package was changed by a later commit than {then.decode()[:12]}"
        return None

    def before(self, moment: datetime, state: Callable[["Snapshot"], object]) -> "Snapshot | None":
        """The branch at that moment, as far as `state` goes. None if the history does not reach back."""
        found = self.commits.timeline(self.commit).last_before(moment, lambda commit: state(self._at(commit)))
        return self._at(found) if found else None

    def _at(self, commit: ObjectID) -> "Snapshot":
        return self if commit == self.commit else replace(self, commit=commit)

    def _locate(self, package: str) -> tuple[ObjectID | None, ObjectID | None]:
        if self.is_one_package:
            return self._top(), None
        return self.find(f"rpms/{package}", stat.S_ISDIR), self.find(f"metadata/{package}.json", stat.S_ISREG)

    def find(self, path: str, is_kind: Callable[[int], bool]) -> ObjectID | None:
        try:
            mode, found = tree_lookup_path(self._object, self._top(), os.fsencode(path))
        except (KeyError, NotTreeError, SubmoduleEncountered):
            return None
        return found if is_kind(mode) else None

    def _object(self, name: ObjectID | RawObjectID) -> ShaFile:
        """A missing tree must not read as a missing path."""
        try:
            return self.trees[name]
        except KeyError:
            raise CollectionError("the git history lacks a commit or tree; it may be partial") from None

    def _top(self) -> ObjectID:
        commit = self._object(self.commit)
        assert isinstance(commit, Commit)
        return ObjectID(commit.tree)


def _inside(name: bytes) -> PurePosixPath:
    path = PurePosixPath(name.decode(errors="surrogateescape"))
    if path.is_absolute() or not {"..", ".git"}.isdisjoint(part.lower() for part in path.parts):
        raise Unsupported(f"the package directory holds the unsafe path {name[:200]!r}")
    return path
