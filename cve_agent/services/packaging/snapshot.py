"""One commit of a packaging repository, from which single packages are written out."""

import os
import stat
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import PurePosixPath

from dulwich.errors import NotTreeError
from dulwich.object_store import BaseObjectStore, iter_tree_contents, tree_lookup_path
from dulwich.objects import Commit, ObjectID, RawObjectID, ShaFile, SubmoduleEncountered, Tree

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.files import digest_of
from cve_agent.base.scratch import scratch_dir
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.commits import Commits
from cve_agent.services.packaging.interface import PackageChanged, VersionOf
from cve_agent.services.packaging.layout import absence, locate
from cve_agent.services.packaging.lookaside import Lookasides
from cve_agent.services.packaging.outside import SHARED, companion_paths, metadata_path_of, outside_paths
from cve_agent.services.packaging.release_count import NOT_ITS_OWN, count_commits
from cve_agent.services.packaging.settings import PackagingSettings
from cve_agent.services.packaging.signs import SIGNATURES, Signs


@dataclass
class Snapshot:
    commits: Commits
    commit: ObjectID
    settings: PackagingSettings
    is_one_package: bool = False
    """The repository is known to be the package's own, whatever its spec is called."""
    trees: BaseObjectStore = field(init=False)
    """Holds the commit and its trees."""

    def __post_init__(self) -> None:
        self.trees = self.commits.trees(self.commit)

    def state(self, package: str) -> str | None:
        repo_path, directory, outside = self._locate(package)
        if directory is None:
            return None
        companions = companion_paths(repo_path, self._shared(outside))
        return digest_of(directory, {path: outside.get(path) for path in companions})

    def with_signs(self, signs: Signs, package: str) -> Signs:
        repo_path, directory, outside = self._locate(package)
        files = (directory and self._files_in(repo_path)) or []
        has_signatures = any(name.endswith(SIGNATURES) for name in files)
        return replace(
            signs, has_metadata=metadata_path_of(repo_path) in outside, has_signatures=has_signatures
        )

    @contextmanager
    def checkout(self, package: str, state: str | None = None) -> Iterator[PackageCheckout]:
        if state and state != self.state(package):
            raise PackageChanged
        repo_path, directory, outside_ids = self._locate(package)
        if directory is None:
            raise absence("the packaging repository", package, self.settings.directories)
        # Links and submodules are left out: either could lead outside the directory.
        files = {
            _inside(entry.path): entry.sha
            for entry in iter_tree_contents(self.trees, directory)
            if stat.S_ISREG(entry.mode)
        }
        own = {path: blob for path, blob in outside_ids.items() if path not in SHARED}
        blobs = self.commits.blobs(frozenset([*files.values(), *own.values()]))
        outside = {path: blobs[blob] for path, blob in own.items()} | self._shared(outside_ids)
        with scratch_dir() as sandbox:
            folder = sandbox / package
            try:
                folder.mkdir()
                for path, blob in files.items():
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (folder / path).write_bytes(blobs[blob])
            except OSError as error:
                raise CollectionError(f"{package} cannot be written out: {error.strerror}") from None
            del blobs
            checkout = PackageCheckout(package, folder, repo_path, outside, self.commit.decode())
            yield replace(checkout, lookaside=Lookasides(package, checkout.metadata, self.settings))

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

    def _locate(self, package: str) -> tuple[str, ObjectID | None, dict[str, ObjectID]]:
        """The package's path, its directory and the files outside that."""
        path = "" if self.is_one_package else locate(package, self.settings.directories, self._files_in)
        if path is None:
            return "", None, {}
        outside = {each: blob for each in outside_paths(path) if (blob := self.find(each, stat.S_ISREG))}
        return path, self.find(path, stat.S_ISDIR), outside

    def _shared(self, outside: Mapping[str, ObjectID]) -> dict[str, bytes]:
        """They are asked for apart from a package's files, so that one fetch serves every package."""
        wanted = {path: blob for path, blob in outside.items() if path in SHARED and self.commits.has(blob)}
        blobs = self.commits.blobs(frozenset(wanted.values()))
        return {path: blobs[blob] for path, blob in wanted.items()}

    def _files_in(self, path: str) -> list[str] | None:
        found = self.find(path, stat.S_ISDIR)
        tree = self._object(found) if found else None
        return list(map(os.fsdecode, tree)) if isinstance(tree, Tree) else None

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
