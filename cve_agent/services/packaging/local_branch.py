"""A branch of git repositories on this machine. Their work trees may be on any other, and are only read."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime

from dulwich.objects import ObjectID

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.commits import open_clone
from cve_agent.services.packaging.git_faults import GIT_FAULTS, unreadable
from cve_agent.services.packaging.git_remote import NoSuchBranch
from cve_agent.services.packaging.interface import PackageChanged, VersionOf
from cve_agent.services.packaging.layout import absence
from cve_agent.services.packaging.local import LocalPackaging
from cve_agent.services.packaging.lookaside import ArchivesAtHand
from cve_agent.services.packaging.signs import Signs, git_names
from cve_agent.services.packaging.snapshot import Snapshot
from cve_agent.services.packaging.timeline import Timeline


class LocalBranch:
    def __init__(self, work_trees: LocalPackaging, branch: str) -> None:
        self._work_trees = work_trees
        self._branch = branch
        self._timelines: dict[ObjectID, Timeline] = {}

    def state(self, package: str) -> str | None:
        try:
            with self._snapshot(package) as snapshot:
                return snapshot.state(package)
        except Unsupported:
            return None

    def signs(self, package: str) -> Signs:
        signs = Signs(*git_names(self._work_trees.root_of(package), self._branch))
        try:
            with self._snapshot(package) as snapshot:
                return snapshot.with_signs(signs, package)
        except Unsupported:
            return signs

    @contextmanager
    def checkout(self, package: str, state: str | None = None) -> Iterator[PackageCheckout]:
        with ExitStack() as sandbox:
            try:
                with self._snapshot(package) as snapshot:
                    if snapshot.state(package) is None and not state:
                        where = f"the branch {self._branch} of {self._work_trees.root_of(package)}"
                        raise absence(where, package, self._work_trees.settings.directories)
                    checkout = sandbox.enter_context(snapshot.checkout(package, state))
            except Unsupported:
                if state and self.state(package) is None:
                    raise PackageChanged from None
                raise
            assert checkout.lookaside
            directory = self._work_trees.root_of(package) / checkout.repo_path
            yield replace(checkout, lookaside=ArchivesAtHand(directory, checkout.lookaside))

    def changed_since(
        self, checkout: PackageCheckout, moment: datetime | None, files: Collection[str]
    ) -> str | None:
        with self._snapshot(checkout.name, checkout.revision) as snapshot:
            return snapshot.changed_since(checkout, moment, files)

    def count_commits(
        self, checkout: PackageCheckout, spec: str, files: Collection[str], version_of: VersionOf
    ) -> int:
        with self._snapshot(checkout.name, checkout.revision) as snapshot:
            return snapshot.count_commits(checkout, spec, files, version_of)

    @contextmanager
    def _snapshot(self, package: str, revision: str | None = None) -> Iterator[Snapshot]:
        """Raises Unsupported if the package has no repository, or has one of its own without the branch."""
        place, top = self._work_trees.place_of(package), self._work_trees.root_of(package)
        is_own = place is not None and not place.repo_path
        try:
            with open_clone(top, self._timelines, self._branch) as clone:
                if clone:
                    commit = ObjectID(revision.encode()) if revision else clone.head()
                    yield Snapshot(clone, commit, self._work_trees.settings)
                elif place:
                    raise CollectionError(
                        f"{top} is not a git repository, so it has no branch {self._branch}"
                    )
                else:
                    raise self._work_trees.absence(package)
        except NoSuchBranch as error:
            # Not every package is in every release.
            raise Unsupported(str(error)) if is_own else error from None
        except GIT_FAULTS as error:
            raise unreadable(top, error) from None
