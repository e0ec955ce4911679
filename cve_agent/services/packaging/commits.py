"""Where a repository's commits, trees and files are read from: its server, or a clone on this machine."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from cachetools import LRUCache, cached
from dulwich.errors import NotGitRepository
from dulwich.object_store import BaseObjectStore
from dulwich.objects import ObjectID
from dulwich.refs import Ref
from dulwich.repo import Repo

from cve_agent.base.errors import CollectionError
from cve_agent.services.packaging.git_faults import GIT_FAULTS, unreadable
from cve_agent.services.packaging.git_remote import GitRemote, NoSuchBranch
from cve_agent.services.packaging.timeline import Timeline

_KEPT_COMMITS = 8
_KEPT_BLOB_BYTES = 32 * 1024 * 1024

Blobs = Mapping[ObjectID, bytes]


class Commits(Protocol):
    def head(self) -> ObjectID: ...

    def timeline(self, commit: ObjectID) -> Timeline:
        """The branch up to this commit."""
        ...

    def trees(self, commit: ObjectID) -> BaseObjectStore:
        """Holds the commit and its trees."""
        ...

    def has(self, blob: ObjectID) -> bool:
        """A partial clone lacks some."""
        ...

    def blobs(self, wanted: frozenset[ObjectID]) -> Blobs: ...


class RemoteCommits:
    """Keeps what was last fetched. Threads that want the same thing wait for one request."""

    def __init__(self, remote: GitRemote) -> None:
        self._remote = remote
        self._timeline: Timeline | None = None
        self._lock = threading.Lock()
        self._trees = cached(LRUCache(_KEPT_COMMITS), condition=threading.Condition())(self._fetch_trees)
        packages: LRUCache[object, Blobs] = LRUCache(_KEPT_BLOB_BYTES, _size)
        self._blobs = cached(packages, condition=threading.Condition())(self._fetch_blobs)

    def head(self) -> ObjectID:
        return self._remote.head()

    def timeline(self, commit: ObjectID) -> Timeline:
        with self._lock:
            if not (known := self._timeline and self._timeline.until(commit)):
                known = self._timeline = Timeline.of(
                    self._remote.fetch([commit], leave_out=b"tree:0"), commit
                )
            return known

    def trees(self, commit: ObjectID) -> BaseObjectStore:
        return self._trees(commit)

    def has(self, blob: ObjectID) -> bool:
        return True

    def blobs(self, wanted: frozenset[ObjectID]) -> Blobs:
        return self._blobs(wanted)

    def _fetch_trees(self, commit: ObjectID) -> BaseObjectStore:
        return self._remote.fetch([commit], depth=1, leave_out=b"blob:none")

    def _fetch_blobs(self, wanted: frozenset[ObjectID]) -> Blobs:
        return _contents(self._remote.fetch(sorted(wanted)), wanted) if wanted else {}


class Clone:
    """For one thread, because dulwich's pack files cannot be shared. It is never written to."""

    def __init__(self, store: BaseObjectStore, head: ObjectID, timelines: dict[ObjectID, Timeline]) -> None:
        self._store = store
        self._head = head
        self._timelines = timelines

    def head(self) -> ObjectID:
        return self._head

    def timeline(self, commit: ObjectID) -> Timeline:
        if self._head not in self._timelines:
            self._timelines[self._head] = Timeline.of(self._store, self._head)
        return self._timelines[self._head].until(commit) or Timeline.of(self._store, commit)

    def trees(self, commit: ObjectID) -> BaseObjectStore:
        return self._store

    def has(self, blob: ObjectID) -> bool:
        return blob in self._store

    def blobs(self, wanted: frozenset[ObjectID]) -> Blobs:
        return _contents(self._store, wanted)


@contextmanager
def open_clone(
    folder: Path, timelines: dict[ObjectID, Timeline], branch: str | None = None
) -> Iterator[Clone | None]:
    """None if the folder is not the top of a repository with a commit. `timelines` outlives the clone.

    Its head is the local `branch`, or else origin's; by default, what is checked out.
    """
    refs = [f"refs/heads/{branch}", f"refs/remotes/origin/{branch}"] if branch else ["HEAD"]
    with ExitStack() as resources:
        try:
            repository = resources.enter_context(Repo(folder))
            head = next(filter(None, (_tip(repository, Ref(ref.encode())) for ref in refs)), None)
            if head and head not in repository.object_store:
                raise KeyError(head)
            if branch and not head:
                raise NoSuchBranch(f"{folder} has no branch {branch}")
        except NotGitRepository:
            head = None
        except GIT_FAULTS as error:
            raise unreadable(folder, error) from None
        yield Clone(repository.object_store, head, timelines) if head else None


def _tip(repository: Repo, ref: Ref) -> ObjectID | None:
    packed = Path(repository.commondir(), "packed-refs")
    if not packed.exists() or repository.refs.read_loose_ref(ref):
        return repository.refs.follow(ref)[1]
    status = packed.stat()
    return _packed_refs(repository.path, (status.st_ino, status.st_size, status.st_ctime_ns)).get(ref)


@lru_cache(maxsize=8)
def _packed_refs(folder: str, _stamp: tuple[int, ...]) -> Mapping[Ref, ObjectID]:
    """A distribution's clone has many thousands, and each step of a ticket opens it again."""
    with Repo(folder) as repository:
        return repository.refs.get_packed_refs()


def _contents(store: BaseObjectStore, wanted: frozenset[ObjectID]) -> Blobs:
    try:
        return {blob: store[blob].as_raw_string() for blob in wanted}
    except KeyError:
        raise CollectionError("the clone lacks files of the package; it may be partial") from None


def _size(blobs: Blobs) -> int:
    return sum(map(len, blobs.values())) + 200 * len(blobs)
