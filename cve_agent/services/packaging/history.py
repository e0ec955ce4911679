"""The packaging repository as it was at a past moment, on its server or in a workspace's git history."""

import hashlib
import shutil
import stat
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path

from dulwich.errors import NotGitRepository
from dulwich.objects import ObjectID
from dulwich.repo import Repo

from cve_agent.base.errors import CollectionError
from cve_agent.services.packaging.checkout import Lookaside, PackageCheckout
from cve_agent.services.packaging.git_remote import GitRemote
from cve_agent.services.packaging.local import LocalPackaging
from cve_agent.services.packaging.settings import PackagingSettings
from cve_agent.services.packaging.snapshot import Snapshot
from cve_agent.services.packaging.timeline import Timeline


class RemoteHistory:
    """Fetches the branch's commits once, without their files, and then the trees of those it needs."""

    def __init__(self, settings: PackagingSettings) -> None:
        self._settings = settings
        self._remote = GitRemote(settings.url, settings.branch)
        self._snapshot = lru_cache(maxsize=8)(self._fetch)
        self._lock = threading.Lock()

    def before(self, moment: datetime, package: str) -> Snapshot | None:
        """None if the history does not reach back that far."""
        with self._lock:
            timeline = self._timeline
        commit = timeline.last_before(moment, lambda commit: self._snapshot(commit).state(package))
        return self._snapshot(commit) if commit else None

    @cached_property
    def _timeline(self) -> Timeline:
        head = self._remote.head()
        return Timeline(self._remote.fetch([head], leave_out=b"tree:0"), head)

    def _fetch(self, commit: ObjectID) -> Snapshot:
        trees = self._remote.fetch([commit], depth=1, leave_out=b"blob:none")
        return Snapshot(commit, trees, self._remote.fetch, self._settings)


class WorkspaceHistory:
    """The workspace may be a git repository, and so may a package's directory. Neither is written to."""

    def __init__(self, root: Path, settings: PackagingSettings) -> None:
        self._root = root
        self._settings = settings
        self._timelines: dict[Path, Timeline] = {}

    def before(self, moment: datetime, package: str, resources: ExitStack) -> "PastPackage | None":
        """None if git does not track the package, or its history does not reach back that far."""
        directory = self._root / "rpms" / package
        is_own = (directory / ".git").exists()
        if (tip := self._tip(directory if is_own else self._root, resources)) is None:
            return None
        timeline, head = tip[0], replace(tip[1], is_one_package=is_own)
        if directory.is_dir() and head.state(package) is None:
            return None
        commit = timeline.last_before(moment, lambda commit: replace(head, commit=commit).state(package))
        today = LocalPackaging(self._root, self._settings)
        return PastPackage(replace(head, commit=commit), directory, today) if commit else None

    def file_before(self, moment: datetime, path: str) -> bytes | None:
        """No bytes if the file did not exist yet; None if git cannot tell."""
        with ExitStack() as resources:
            if (tip := self._tip(self._root, resources)) is None:
                return None
            timeline, head = tip

            def blob(commit: ObjectID) -> ObjectID | None:
                return replace(head, commit=commit).find(path, stat.S_ISREG)

            if not blob(head.commit) or (commit := timeline.last_before(moment, blob)) is None:
                return None
            return head.trees[found].as_raw_string() if (found := blob(commit)) else b""

    def _tip(self, folder: Path, resources: ExitStack) -> tuple[Timeline, Snapshot] | None:
        # Opened for each caller, because dulwich's pack files cannot be shared between threads.
        try:
            repository = resources.enter_context(Repo(folder))
            head = repository.head()
        except (NotGitRepository, KeyError):
            return None
        except OSError as error:
            raise CollectionError(f"the git history of {folder} cannot be read: {error.strerror}") from None
        store = repository.object_store
        if folder not in self._timelines:
            self._timelines[folder] = Timeline(store, head)
        timeline = self._timelines[folder]
        return timeline, Snapshot(timeline.head, store, lambda _: store, self._settings)


@dataclass(frozen=True)
class PastPackage:
    """One package of a workspace. Its archives are not in git, so they are looked for where they lie now."""

    snapshot: Snapshot
    directory: Path
    today: LocalPackaging

    def state(self, package: str) -> str | None:
        return self.snapshot.state(package)

    @contextmanager
    def checkout(self, package: str) -> Iterator[PackageCheckout]:
        with self.snapshot.checkout(package) as past:
            if self.snapshot.is_one_package:
                # The metadata lies outside such a repository. It names the upstream and the caches.
                with self.today.checkout(package) as now:
                    past = replace(past, metadata=now.metadata, lookaside=now.lookaside)
            assert past.lookaside
            yield replace(past, lookaside=_ArchivesAtHand(self.directory, past.lookaside))


@dataclass(frozen=True)
class _ArchivesAtHand:
    directory: Path
    caches: Lookaside

    def download(self, filename: str, algorithm: str, digest: str, destination: Path) -> str:
        path = self.directory / Path(filename).name
        if path.is_file():
            with path.open("rb") as file:
                found = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
            if found.hexdigest() == digest:
                shutil.copyfile(path, destination)
                return str(path)
        return self.caches.download(filename, algorithm, digest, destination)
