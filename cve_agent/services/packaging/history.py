"""The packaging repository as it was at a past moment, on its server or in a workspace's git history."""

import stat
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from dulwich.objects import ObjectID

from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.commits import RemoteCommits, open_clone
from cve_agent.services.packaging.git_remote import GitRemote
from cve_agent.services.packaging.interface import VersionOf
from cve_agent.services.packaging.local import LocalPackaging, Place
from cve_agent.services.packaging.lookaside import ArchivesAtHand
from cve_agent.services.packaging.settings import PackagingSettings
from cve_agent.services.packaging.snapshot import Snapshot
from cve_agent.services.packaging.timeline import Timeline


class RemoteHistory:
    """Fetches the branch's commits once, without their files, and then the trees of those it needs."""

    def __init__(self, settings: PackagingSettings) -> None:
        self._settings = settings
        self._commits = RemoteCommits(GitRemote(settings.url, settings.remote_branch))

    def before(self, moment: datetime, package: str) -> Snapshot | None:
        """None if the history does not reach back that far."""
        return self._head.before(moment, lambda past: past.state(package))

    @cached_property
    def _head(self) -> Snapshot:
        return Snapshot(self._commits, self._commits.head(), self._settings)


class WorkspaceHistory:
    """The workspace may be a git repository, and so may a package's directory. Neither is written to."""

    def __init__(self, root: Path, settings: PackagingSettings) -> None:
        self._root = root
        self._settings = settings
        self._timelines: dict[ObjectID, Timeline] = {}

    def before(self, moment: datetime, package: str, resources: ExitStack) -> "PastPackage | None":
        """None if git does not track the package, or its history does not reach back that far."""
        today = LocalPackaging(self._root, self._settings)
        place = today.place_of(package) or Place(self._root, f"rpms/{package}")
        directory = place.root / place.repo_path
        is_own = (directory / ".git").exists()
        top = directory if is_own else place.root
        clone = resources.enter_context(open_clone(top, self._timelines, self._settings.branch))
        if clone is None:
            return None
        head = Snapshot(clone, clone.head(), self._settings, is_one_package=is_own)
        if directory.is_dir() and head.state(package) is None:
            return None
        then = head.before(moment, lambda past: past.state(package))
        return PastPackage(then, directory, today) if then else None

    def file_before(self, moment: datetime, path: str) -> bytes | None:
        """No bytes if the file did not exist yet; None if git cannot tell."""

        def blob(snapshot: Snapshot) -> ObjectID | None:
            return snapshot.find(path, stat.S_ISREG)

        with open_clone(self._root, self._timelines) as clone:
            head = clone and Snapshot(clone, clone.head(), self._settings)
            if not (head and blob(head) and (then := head.before(moment, blob))):
                return None
            return then.trees[found].as_raw_string() if (found := blob(then)) else b""


@dataclass(frozen=True)
class PastPackage:
    """One package of a workspace. Its archives are not in git, so they are looked for where they lie now."""

    snapshot: Snapshot
    directory: Path
    today: LocalPackaging

    def state(self, package: str) -> str | None:
        return self.snapshot.state(package)

    @contextmanager
    def checkout(self, package: str, state: str | None = None) -> Iterator[PackageCheckout]:
        with self.snapshot.checkout(package, state) as past:
            if self.snapshot.is_one_package:
                # The metadata lies outside such a repository. It names the upstream and the caches.
                with self.today.checkout(package) as now:
                    past = replace(now, directory=past.directory, revision=past.revision)
            assert past.lookaside
            yield replace(past, lookaside=ArchivesAtHand(self.directory, past.lookaside))

    def changed_since(
        self, checkout: PackageCheckout, moment: datetime | None, files: Collection[str]
    ) -> str | None:
        return self.snapshot.changed_since(checkout, moment, files)

    def count_commits(
        self, checkout: PackageCheckout, spec: str, files: Collection[str], version_of: VersionOf
    ) -> int:
        return self.snapshot.count_commits(checkout, spec, files, version_of)
