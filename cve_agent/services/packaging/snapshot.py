"""One commit of a packaging repository, from which single packages are written out."""

import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath

from dulwich.errors import NotTreeError
from dulwich.object_store import BaseObjectStore, iter_tree_contents, tree_lookup_path
from dulwich.objects import Commit, ObjectID

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.files import digest_of
from cve_agent.base.scratch import scratch_dir
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.lookaside import Lookasides
from cve_agent.services.packaging.settings import PackagingSettings


@dataclass(frozen=True)
class Snapshot:
    commit: ObjectID
    trees: BaseObjectStore
    """Holds the commit and its trees."""
    fetch_blobs: Callable[[Sequence[ObjectID]], BaseObjectStore]
    settings: PackagingSettings
    is_one_package: bool = False
    """The repository is a dist-git, with the spec at its top."""

    def state(self, package: str) -> str | None:
        directory, metadata = self._locate(package)
        return digest_of(directory, metadata) if directory else None

    @contextmanager
    def checkout(self, package: str) -> Iterator[PackageCheckout]:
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
        blobs = self.fetch_blobs([*set(files.values()), *filter(None, [metadata_id])])
        metadata = blobs[metadata_id].as_raw_string() if metadata_id else None
        with scratch_dir() as sandbox:
            folder = sandbox / package
            try:
                folder.mkdir()
                for path, blob in files.items():
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (folder / path).write_bytes(blobs[blob].as_raw_string())
            except OSError as error:
                raise CollectionError(f"{repo_path} cannot be written out: {error.strerror}") from None
            except KeyError:
                raise CollectionError(f"the clone lacks files of {repo_path}; it may be partial") from None
            del blobs
            lookaside = Lookasides(package, metadata, self.settings)
            yield PackageCheckout(package, folder, repo_path, metadata, self.commit.decode(), lookaside)

    def _locate(self, package: str) -> tuple[ObjectID | None, ObjectID | None]:
        if self.is_one_package:
            return self._top(), None
        return self.find(f"rpms/{package}", stat.S_ISDIR), self.find(f"metadata/{package}.json", stat.S_ISREG)

    def find(self, path: str, is_kind: Callable[[int], bool]) -> ObjectID | None:
        try:
            mode, found = tree_lookup_path(self.trees.__getitem__, self._top(), path.encode())
        except (KeyError, NotTreeError):
            return None
        return found if is_kind(mode) else None

    def _top(self) -> ObjectID:
        commit = self.trees[self.commit]
        assert isinstance(commit, Commit)
        return ObjectID(commit.tree)


def _inside(name: bytes) -> PurePosixPath:
    path = PurePosixPath(name.decode(errors="surrogateescape"))
    if path.is_absolute() or not {"..", ".git"}.isdisjoint(part.lower() for part in path.parts):
        raise Unsupported(f"the package directory holds the unsafe path {name[:200]!r}")
    return path
