"""The packaging, builds and destination of one package in one stream."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from cachetools import LRUCache

from blocks.packaging import PackagingBlock
from blocks.pulp import PulpBlock
from blocks.workqueue import WorkqueueBlock
from cve_agent.base.credentials import Credentials
from cve_agent.base.errors import CollectionError, InputError, Unsupported
from cve_agent.base.nvr import Nvr
from cve_agent.decisions.checkout_stream import Shown, place_subject, placing_of
from cve_agent.decisions.streams import Placement
from cve_agent.package.distribution import Release, dist_tag, has_foreign_host, release_in, release_of_stream
from cve_agent.package.spec.packager import packager_of
from cve_agent.services.branches.repository import Refused, open_repository
from cve_agent.services.builds.choice import NoBuilds, ReleaseBuilds, SharedBuilds
from cve_agent.services.builds.folder import FolderStore
from cve_agent.services.builds.interface import BuildStore
from cve_agent.services.builds.repodata import RepodataStore
from cve_agent.services.builds.settings import PulpSettings
from cve_agent.services.packaging.interface import CurrentPackaging
from cve_agent.services.packaging.layout import NAME
from cve_agent.services.packaging.local import LocalPackaging
from cve_agent.services.packaging.local_branch import LocalBranch
from cve_agent.services.packaging.signs import Signs, git_names
from cve_agent.services.tickets.subject import Subject
from cve_agent.services.workqueue.branch import BranchSink
from cve_agent.services.workqueue.sink import FolderSink, MergeRequestSink
from cve_agent.settings import Settings, is_default

T = TypeVar("T")
# With a repository for each package, a sweep meets many and is soon done with each.
_KEPT_CLIENTS = 32
_UNPLACED = Placement(None)


class Clients:
    """Trees with equal settings share a client, and so what it has fetched."""

    def __init__(self) -> None:
        self._kinds: dict[str, LRUCache[str, object]] = {}
        self._lock = threading.RLock()

    def get(self, kind: str, key: object, make: Callable[[], T]) -> T:
        with self._lock:
            kept = self._kinds.setdefault(kind, LRUCache(_KEPT_CLIENTS))
            if repr(key) not in kept:
                kept[repr(key)] = make()
            return kept[repr(key)]  # type: ignore[return-value]


@dataclass(frozen=True)
class Tree:
    settings: Settings
    stream: str | None
    """Its name in the `streams` setting."""
    workspace: Path | None
    base: Path
    """What the configuration's relative folders start from."""
    credentials: Credentials
    clients: Clients
    is_one_package: bool
    """Its address was made from the package's name."""
    release: Release | None = None
    is_foreign: bool = False
    """The defaults, which are Hummingbird's own services, must not be used."""
    placing: Placement = _UNPLACED
    """What the packaging itself says of its stream."""

    def with_release(self, package: str | None) -> "Tree":
        """With the profile and release that the stream's name gives, or else the packaging's signs."""
        settings, signs = self.settings, self._signs(package)
        implied, seen = release_of_stream(self.stream or ""), release_in(signs, settings.chosen_profile)
        if implied and implied.profile != settings.build.profile:
            implied = None
        settings = settings.for_release(implied or seen, signs)
        is_foreign = self._is_foreign(settings)
        packaging, workqueue = settings.packaging, settings.workqueue
        changes = {"project": ""} if is_foreign and is_default(workqueue, "project") else {}
        branch = packaging.branch or (signs.branches[0] if packaging.path and signs.branches else None)
        if branch and is_foreign and is_default(workqueue, "target_branch"):
            changes["target_branch"] = branch
        settings = settings.model_copy(update={"workqueue": workqueue.model_copy(update=changes)})
        if package and self.work_trees and packaging.branch:
            # A branch is read in a sandbox, where the checkout's own git user would not be found.
            with suppress(Unsupported):
                packager = packager_of(settings.build, self.work_trees.root_of(package))
                build = settings.build.model_copy(update={"packager": packager})
                settings = settings.model_copy(update={"build": build})
        shown = Shown(
            streams=self.settings.streams,
            stream=self.stream,
            build=self.settings.build,
            is_profile_chosen=bool(self.settings.chosen_profile),
            is_work_tree=bool(self.work_trees and not self.settings.packaging.branch),
            signs=signs,
            implied=implied,
            seen=seen,
        )
        return replace(
            self, settings=settings, release=implied or seen, is_foreign=is_foreign, placing=placing_of(shown)
        )

    def place(self, subject: Subject) -> Placement:
        """How the ticket's subject stands to this tree."""
        streams = self.settings.known_streams if self.stream else None
        return place_subject(subject, self.placing, streams, self.settings.build)

    def _is_foreign(self, settings: Settings) -> bool:
        """A chosen profile alone does not say so: Hummingbird's packaging may be read as Fedora's."""
        if settings.packaging.path:
            return settings.chosen_profile != "hummingbird"
        is_inferred = not self.settings.chosen_profile
        is_elsewhere = self.stream or self.is_one_package or has_foreign_host(settings.packaging.url)
        return bool(is_inferred or is_elsewhere) and settings.build.profile != "hummingbird"

    def _signs(self, package: str | None) -> Signs:
        packaging = self.settings.packaging
        if self.work_trees and package:
            return self.packaging.signs(package)
        if self.work_trees:
            root = self.work_trees.root
            remotes, branches = git_names(root, packaging.branch)
            # A folder of checkouts has no repository to ask.
            branches = branches or tuple(filter(None, [packaging.branch]))
            return Signs(remotes, branches, has_metadata=(root / "metadata").is_dir())
        signs = Signs((packaging.url,), (packaging.remote_branch,))
        # A request is spared where the address or the settings give the profile.
        if not package or release_in(Signs(signs.remotes), self.settings.chosen_profile):
            return signs
        return self.settings.retry.call(lambda: self.packaging.signs(package))

    @cached_property
    def work_trees(self) -> LocalPackaging | None:
        """None where the packaging is on a server."""
        packaging = self.settings.packaging
        if not (root := Path(packaging.path) if packaging.path else self._own_workspace):
            return None
        return self.clients.get("work trees", packaging, lambda: LocalPackaging(root, packaging))

    @cached_property
    def packaging(self) -> CurrentPackaging:
        settings, work_trees = self.settings.packaging, self.work_trees
        if work_trees and (branch := settings.branch):
            return self.clients.get("branch", settings, lambda: LocalBranch(work_trees, branch))
        if work_trees:
            return work_trees
        if self.is_foreign and is_default(settings, "url"):
            raise InputError(f"{self._title} needs packaging.path or packaging.url")
        block = PackagingBlock.from_files(self.settings, self.credentials)
        return self.clients.get("remote", settings, lambda: block.client(is_one_package=self.is_one_package))

    def builds(self, spec_nvr: Callable[[str], Nvr | None]) -> BuildStore:
        store, streams = self._store(spec_nvr), self.settings.known_streams
        tag = dist_tag(self.settings.build)
        if self.shares_builds:
            return SharedBuilds(store, tag, has_sboms=self.stream == streams.default)
        return ReleaseBuilds(store, tag) if self.release and self.release.macros else store

    @property
    def shares_builds(self) -> bool:
        streams = self.settings.streams
        own = streams[self.stream].builds if self.stream else None
        return len(streams) > 1 and not (own and own.names_store)

    @property
    def pulp(self) -> PulpSettings | None:
        """Where it is the store of builds."""
        settings = self.settings
        if settings.builds.names_store:
            return settings.builds.pulp
        is_unset = self.is_foreign and is_default(settings.pulp, "url")
        return None if self.workspace or is_unset else settings.pulp

    def near_match(self, package: str) -> str | None:
        """For a package that is not there: one whose name differs only in letter case."""
        names = {package.lower()}
        if self.work_trees:
            root, patterns = self.work_trees.root, self.settings.packaging.directories
            specs = (f"{pattern.replace(NAME, '*')}/*.spec" for pattern in patterns)
            names |= {
                name for glob in specs for path in root.glob(glob) for name in (path.stem, path.parent.name)
            }
        alike = sorted(name for name in names - {package} if name.lower() == package.lower())
        return next((name for name in alike if self.packaging.state(name)), None)

    def merge_requests(self, package: str) -> MergeRequestSink:
        if not self.settings.packaging.is_for_branches:
            return self.workqueue()
        root = self.checkouts().root_of(package)
        try:
            author = packager_of(self.settings.build, root)
        except Unsupported as error:
            raise CollectionError(str(error)) from None
        base = self.settings.packaging.branch
        return BranchSink(root_of=lambda _: root, packaging=self.packaging, base=base, author=author)

    def workqueue(self) -> MergeRequestSink:
        if self.workspace:
            return FolderSink(self.workspace)
        if not self.settings.workqueue.project:
            raise InputError(f"submitting a change needs workqueue.project for {self._title}")
        block = WorkqueueBlock.from_files(self.settings, self.credentials)
        return self.clients.get("workqueue", None, block.client)

    def checkouts(self) -> LocalPackaging:
        if self.work_trees is None:
            raise InputError("packaging.destination: branch needs a local checkout in packaging.path")
        return self.work_trees

    def require(self, *, submit_mr: bool) -> None:
        """Raises InputError now for what a ticket would find missing."""
        _, path = self.packaging, self.settings.packaging.path
        if path and NAME not in path and not Path(path).is_dir():
            raise InputError(f"the packaging's path, {path}, is not a folder")
        if submit_mr:
            _ = self.repositories() if self.settings.packaging.is_for_branches else self.workqueue()

    def repositories(self) -> list[Path]:
        """The checkouts that take branches, as far as they are known without a package's name."""
        root = self.checkouts().root
        found = [] if NAME in str(root) else self.checkouts().nested() or [root]
        try:
            for checkout in found[:1]:
                with open_repository(checkout):
                    pass
        except Refused as refusal:
            raise InputError(f"no branch can be made for a change: {refusal}") from None
        return found

    def _store(self, spec_nvr: Callable[[str], Nvr | None]) -> BuildStore:
        builds = self.settings.builds
        if repodata := builds.repodata:
            return self.clients.get("repodata", repodata, lambda: RepodataStore(repodata, self.base))
        if pulp := self.pulp:
            return self.clients.get("pulp", pulp, PulpBlock(pulp=pulp).client)
        if builds.folder and not Path(builds.folder, "builds.yaml").exists():
            # Taking that for no builds at all would weaken every proof.
            raise CollectionError(f"{builds.folder} has no builds.yaml")
        folder = Path(builds.folder) if builds.folder else self.workspace
        return FolderStore(folder, spec_nvr) if folder else NoBuilds(spec_nvr)

    @property
    def _own_workspace(self) -> Path | None:
        return None if self.stream and self.settings.streams[self.stream].url else self.workspace

    @property
    def _title(self) -> str:
        return f"the stream {self.stream}" if self.stream else f"the profile {self.settings.build.profile}"
