"""A git repository on this machine, opened for one piece of work."""

import os
import posixpath
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dulwich.config import StackedConfig
from dulwich.errors import NotGitRepository, NotTreeError
from dulwich.object_store import tree_lookup_path
from dulwich.objects import Commit, ObjectID, SubmoduleEncountered, Tree
from dulwich.refs import DiskRefsContainer, SymrefLoop
from dulwich.repo import Repo

from cve_agent.base.errors import InputError, describe
from cve_agent.base.files import folder_lock
from cve_agent.base.logs import printable
from cve_agent.base.wording import first_of
from cve_agent.services.packaging.git_faults import GIT_FAULTS

_MAX_LINKS = 40
_MAX_NAMED = 10


class Refused(InputError):
    """No commit is made, for a reason that the user can mend."""


class File(NamedTuple):
    path: bytes
    """From the top of the repository."""
    mode: int
    blob: ObjectID


class Repository:
    """For one thread, because dulwich's pack files cannot be shared."""

    def __init__(self, repo: Repo, root: Path) -> None:
        self.repo = repo
        self.store = repo.object_store
        self.config = StackedConfig([])
        """As it was when the turn began."""
        self.top = Path(repo.path).resolve()
        self.own_folder = Path(repo.controldir()).resolve()
        """Has this work tree's HEAD and index."""
        self.shared_folder = Path(repo.commondir()).resolve()
        """Has what all work trees share."""
        self._root = root
        self._object = cache(self.store.__getitem__)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """All work is done in one. It keeps the agent's other threads and processes out, but not git."""
        with _faults_explained(self._root), folder_lock(self.shared_folder, quiet=True):
            self.config = self.repo.get_config_stack()
            yield

    def path_of(self, file_path: str) -> bytes:
        """Where git has a file action's path."""
        parts = file_path.split("/") if file_path else []
        if any(part.lower() in ("", ".", "..", ".git") or "\0" in part for part in parts):
            raise Refused(f"git cannot hold a file named {file_path[:200]!r}")
        return os.fsencode("/".join([*self._root.relative_to(self.top).parts, *parts]))

    def setting(self, section: tuple[bytes, ...], name: bytes) -> bytes | None:
        try:
            return self.config.get(section, name)
        except KeyError:
            return None

    def on_disk(self, path: bytes) -> Path:
        return self.top / os.fsdecode(path)

    def commit(self, name: ObjectID) -> Commit:
        found = self._object(name)
        if not isinstance(found, Commit):
            raise ValueError(name)
        return found

    def listing(self, folder: File) -> list[File]:
        tree = self._object(folder.blob)
        assert isinstance(tree, Tree)
        return [File(posixpath.join(folder.path, name), mode, blob) for name, mode, blob in tree.items()]

    def content(self, file: File) -> bytes:
        return self.store[file.blob].as_raw_string()

    def find(self, commit: ObjectID, path: bytes) -> File | None:
        """A missing tree must not read as a missing path."""

        def read(name: bytes) -> Tree:
            if ObjectID(name) not in self.store:
                raise ValueError(name)
            found = self._object(ObjectID(name))
            if not isinstance(found, Tree):
                raise NotTreeError(name)
            return found

        try:
            return File(path, *tree_lookup_path(read, ObjectID(self.commit(commit).tree), path))
        except (KeyError, NotTreeError, SubmoduleEncountered):
            return None

    def follow(self, commit: ObjectID, path: bytes) -> File | None:
        """The regular file at the path, or the one of this commit that a link there leads to."""
        for _ in range(_MAX_LINKS):
            file = self.find(commit, path)
            if file is None or not stat.S_ISLNK(file.mode):
                return file if file and stat.S_ISREG(file.mode) else None
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), self.content(file)))
            if path.startswith(b"/"):
                break
        return None


@contextmanager
def open_repository(root: Path) -> Iterator[Repository]:
    """The repository around `root`, where the paths of file actions start."""
    root = root.resolve()
    with ExitStack() as resources:
        with _faults_explained(root):
            if not root.is_dir():
                raise NotGitRepository
            repo = resources.enter_context(Repo.discover(root))
            if repo.object_format.name != "sha1" or not isinstance(repo.refs, DiskRefsContainer):
                raise Refused(f"{root} is in a SHA-256 or reftable repository, which is not supported")
            repository = Repository(repo, root)
        yield repository


@contextmanager
def _faults_explained(root: Path) -> Iterator[None]:
    try:
        yield
    except NotGitRepository:
        raise Refused(f"{root} is not in a git repository") from None
    except (*GIT_FAULTS, SymrefLoop) as error:
        cause = describe(error) if isinstance(error, OSError) else "it is damaged, partial or of a new format"
        raise Refused(f"the git repository at {root} cannot be used: {cause}") from None


def named(paths: Iterable[bytes]) -> str:
    names = [printable(path.decode(errors="replace")) for path in sorted(set(paths))]
    return first_of(names, _MAX_NAMED)
