"""The packaging repository on its git server."""

import threading
from contextlib import AbstractContextManager

from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.git_remote import GitRemote
from cve_agent.services.packaging.settings import PackagingSettings
from cve_agent.services.packaging.snapshot import Snapshot


class RemotePackaging:
    """Fetches the branch's trees once per commit, and a package's files only when they are asked for."""

    def __init__(self, settings: PackagingSettings) -> None:
        self._settings = settings
        self._remote = GitRemote(settings.url, settings.branch)
        self._snapshot: Snapshot | None = None
        self._lock = threading.Lock()

    def state(self, package: str) -> str | None:
        return self._latest().state(package)

    def checkout(self, package: str) -> AbstractContextManager[PackageCheckout]:
        return self._latest().checkout(package)

    def _latest(self) -> Snapshot:
        head = self._remote.head()
        with self._lock:
            if self._snapshot is None or self._snapshot.commit != head:
                trees = self._remote.fetch([head], depth=1, leave_out=b"blob:none")
                self._snapshot = Snapshot(head, trees, self._remote.fetch, self._settings)
            return self._snapshot
