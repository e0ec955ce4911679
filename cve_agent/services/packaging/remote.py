"""The packaging repository on its git server."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from datetime import datetime

from dulwich.objects import ObjectID

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.commits import RemoteCommits
from cve_agent.services.packaging.git_remote import GitRemote, NoSuchBranch
from cve_agent.services.packaging.interface import VersionOf
from cve_agent.services.packaging.settings import PackagingSettings
from cve_agent.services.packaging.signs import Signs
from cve_agent.services.packaging.snapshot import Snapshot


class RemotePackaging:
    """Fetches the branch's trees once per commit, and a package's files only when they are asked for."""

    def __init__(self, settings: PackagingSettings, *, is_one_package: bool = False) -> None:
        """`is_one_package`: the address was made from a package's name, so there may be nothing there."""
        self._settings = settings
        self._is_one_package = is_one_package
        self._commits = RemoteCommits(GitRemote(settings.url, settings.remote_branch))
        self._last_seen: Snapshot | None = None

    def state(self, package: str) -> str | None:
        try:
            return self._latest().state(package)
        except Unsupported:
            return None

    def signs(self, package: str) -> Signs:
        signs = Signs((self._settings.url,), (self._settings.remote_branch,))
        try:
            return (self._last_seen or self._latest()).with_signs(signs, package)
        except Unsupported:
            return signs

    def checkout(self, package: str, state: str | None = None) -> AbstractContextManager[PackageCheckout]:
        seen = self._last_seen
        snapshot = seen if state and seen and seen.state(package) == state else self._latest()
        return snapshot.checkout(package, state)

    def changed_since(
        self, checkout: PackageCheckout, moment: datetime | None, files: Collection[str]
    ) -> str | None:
        return self._of(checkout).changed_since(checkout, moment, files)

    def count_commits(
        self, checkout: PackageCheckout, spec: str, files: Collection[str], version_of: VersionOf
    ) -> int:
        return self._of(checkout).count_commits(checkout, spec, files, version_of)

    def _of(self, checkout: PackageCheckout) -> Snapshot:
        assert checkout.revision
        commit, seen = ObjectID(checkout.revision.encode()), self._last_seen
        return seen if seen and seen.commit == commit else Snapshot(self._commits, commit, self._settings)

    def _latest(self) -> Snapshot:
        try:
            head, seen = self._commits.head(), self._last_seen
        except CollectionError as error:
            if self._is_one_package and (isinstance(error, NoSuchBranch) or error.status == 404):
                raise Unsupported(f"the package has no repository with that branch: {error}") from None
            raise
        if seen is None or seen.commit != head:
            seen = self._last_seen = Snapshot(self._commits, head, self._settings)
        return seen
