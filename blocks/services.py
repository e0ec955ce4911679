"""The clients of one run. Each is made when first used, and shared by the tickets of a sweep."""

import copy
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from blocks.forges import ForgesBlock
from blocks.jira import JiraBlock
from blocks.model import ModelBlock
from blocks.setup import load_setup
from blocks.tree import Clients, Tree
from cve_agent.base import content_cache
from cve_agent.base.errors import AgentError, CollectionError, InputError, Unsupported
from cve_agent.base.files import digest_of
from cve_agent.base.nvr import Nvr
from cve_agent.base.scratch import remove_abandoned
from cve_agent.decisions.budget import Budget
from cve_agent.decisions.build_match import spec_nvr
from cve_agent.decisions.facts import Facts
from cve_agent.decisions.recall import method_digest
from cve_agent.decisions.reviews import informed
from cve_agent.decisions.streams import Lane, Placement
from cve_agent.package.distribution import dist_tag
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.upstream.discovery import Discovery
from cve_agent.reporting.dashboard.board import Board, open_board
from cve_agent.result import Priority
from cve_agent.services.builds.interface import BuildStore
from cve_agent.services.forges.client import Forges
from cve_agent.services.forges.fix import Adaptation
from cve_agent.services.model.client import ModelClient
from cve_agent.services.packaging.interface import PackagingRepository
from cve_agent.services.packaging.layout import NAME
from cve_agent.services.store.store import TicketStore
from cve_agent.services.tickets.folder import FolderReader, FolderWriter
from cve_agent.services.tickets.interface import TicketReader, TicketWriter
from cve_agent.services.tickets.jira import JiraReader, JiraWriter
from cve_agent.services.tickets.jira_api import JiraApi
from cve_agent.services.tickets.subject import Subject
from cve_agent.services.workqueue.sink import MergeRequestSink
from cve_agent.settings import config_file
from cve_agent.triage.lookup import priorities

T = TypeVar("T")
ORIGIN = ("config", "workspace", "blocks")
_current: ContextVar["Services | None"] = ContextVar("services", default=None)


class Stopped(AgentError):
    """The run was cancelled before this step began."""


def _shared(make: Callable[["Services"], T]) -> cached_property[T]:
    """Made once for the run, whichever of its views asks first."""
    return cached_property(
        lambda self: make(self) if self is self.whole else getattr(self.whole, make.__name__)
    )


class Services:
    """Packaging, builds and merge requests depend on the stream, so only a ticket's view has them."""

    def __init__(self, config: Path | None, workspace: Path | None, blocks: str | None) -> None:
        if workspace and not workspace.is_dir():
            raise InputError(f"the workspace {workspace} is not a folder")
        remove_abandoned()
        content_cache.trim()
        self.origin = (config, workspace, blocks)
        self.workspace = workspace
        self.settings, self.credentials = load_setup(config, workspace, blocks)
        self.tracker_url = None if workspace else self.settings.jira.url
        self.tracker = digest_of(workspace or self.settings.jira.url)
        """What the store's rows are keyed by."""
        self.budget = Budget()
        self.stopping = threading.Event()
        """Set when the run is cancelled; no further step starts."""
        self.whole = self
        self.streams = self.settings.known_streams
        self.clients = Clients()
        self.lane: Lane | None = None
        self._tree: Tree | None = None

    def for_subject(self, subject: Subject) -> "Services":
        """The view for a ticket. One that no stream takes gets the run's own, which has no tree."""
        lane = self.streams.lane(subject.package, subject.stream)
        return self.for_lane(lane) if lane else self.whole

    def for_lane(self, lane: Lane) -> "Services":
        try:
            tree = self.tree_of(lane.stream, lane.package)
        except CollectionError as error:
            error.step = error.step or "find-packaging"
            raise
        view = copy.copy(self.whole)
        vars(view).pop("method", None)
        view.settings, view.lane, view._tree = tree.settings, lane, tree
        return view

    def tree_of(self, stream: str | None, package: str | None) -> Tree:
        """Without a package, what holds for all of them."""
        whole, config = self.whole.settings, config_file(*self.origin[:2])
        settings = whole.for_stream(stream, package, in_workspace=bool(self.workspace))
        url = (stream and whole.streams[stream].url) or whole.packaging.url
        base = config.parent if config else Path()
        tree = Tree(settings, stream, self.workspace, base, self.credentials, self.clients, NAME in url)
        return tree.with_release(package)

    def trees(self) -> list[Tree]:
        """Raises InputError if one stream would take another's builds."""
        trees = [self.tree_of(stream, None) for stream in self.streams.known or [None]]
        owners: dict[str, str | None] = {}
        for tree in trees:
            tag = dist_tag(tree.settings.build)
            if not (tree.shares_builds and tree.builds(lambda _: None).has_builds):
                continue
            if (other := owners.setdefault(tag, tree.stream)) != tree.stream:
                raise InputError(
                    f"streams: {other} and {tree.stream} share their builds and the dist tag {tag};"
                    " give one its own `builds`, or its `dist` in `macros`"
                )
        return trees

    @property
    def tree(self) -> Tree:
        assert self._tree, "a package is read inside the view for its ticket"
        return self._tree

    def place(self, subject: Subject) -> Placement:
        if self._tree:
            return self._tree.place(subject)
        return self.streams.place(subject.stream, subject.tags) if self.streams.known else Placement(None)

    @_shared
    def tickets(self) -> TicketReader:
        if self.workspace:
            return FolderReader(self.workspace, self.settings.jira, self.settings.triage.embargoed)
        return JiraReader(self._jira, self.settings.retry, self.settings.triage.embargoed)

    @_shared
    def ticket_writer(self) -> TicketWriter:
        return FolderWriter(self.workspace) if self.workspace else JiraWriter(self._jira)

    @cached_property
    def builds(self) -> BuildStore:
        return self.tree.builds(self.spec_nvr)

    @cached_property
    def packaging(self) -> PackagingRepository:
        return self.tree.packaging

    @_shared
    def forges(self) -> Forges:
        return ForgesBlock.from_files(self.settings, self.credentials).client()

    @_shared
    def discovery(self) -> Discovery:
        # Its sources are optional, so an outage should not hold a ticket for long.
        retry = self.settings.retry.model_copy(update={"attempts": min(2, self.settings.retry.attempts)})
        return Discovery(
            self.settings.discovery, self.settings.forges, self.settings.feeds, retry, self.credentials
        )

    @_shared
    def model(self) -> ModelClient | None:
        return ModelBlock.from_files(self.settings, self.credentials).client()

    @cached_property
    def merge_requests(self) -> MergeRequestSink:
        assert self.lane
        return self.tree.merge_requests(self.lane.package)

    @_shared
    def store(self) -> TicketStore:
        return TicketStore(self.tracker, self.credentials.store_database_url)

    @cached_property
    def method(self) -> str:
        return method_digest(self.settings.deciding())

    def handed_back(self, key: str) -> Adaptation | None:
        return self.store.adaptation(key)

    def informed(self, facts: Facts) -> Facts:
        key = facts.ticket.key
        return informed(
            facts, self.store.reviews(key), self.store.state(key).fixed_release, datetime.now(UTC)
        )

    def priorities(self, cves: Iterable[str]) -> dict[str, Priority]:
        return priorities(
            sorted(set(cves)), self.settings.triage, database_url=self.credentials.triage_database_url
        )

    def board(self) -> AbstractContextManager[Board]:
        return open_board(self.tickets, self.store, self.tracker_url, self.priorities)

    def require_public(self, key: str) -> None:
        """Raises Embargoed if the ticket has become so."""
        self.tickets.ticket(key)

    @_shared
    def _jira(self) -> JiraApi:
        return JiraBlock.from_files(self.settings, self.credentials).client()

    def require(self, *, submit_mr: bool = False) -> None:
        """Raises InputError now for what a run would find missing later."""
        _ = self.tickets
        for tree in self.trees():
            tree.require(submit_mr=submit_mr)

    def parameters(self) -> dict[str, str | None]:
        """The flow parameters that open these services."""
        return {name: str(value) if value else None for name, value in zip(ORIGIN, self.origin, strict=True)}

    def spec_nvr(self, package: str) -> Nvr | None:
        try:
            with (
                self.packaging.checkout(package) as checkout,
                PackageSource(checkout, self.settings.build, self.settings.source) as source,
            ):
                return spec_nvr(source, self.packaging)
        except Unsupported:
            return None


def open_services(
    config: str | Path | None, workspace: str | Path | None, blocks: str | None
) -> AbstractContextManager[Services]:
    """The services for these flow parameters; a caller in this process that has them open shares them."""
    origin = (_path(config), _path(workspace), blocks or None)
    shared = _current.get()
    return using(shared.whole if shared and shared.origin == origin else Services(*origin))


@contextmanager
def using(services: Services) -> Iterator[Services]:
    token = _current.set(services)
    try:
        yield services
    finally:
        _current.reset(token)


def in_stream_of(subject: Subject) -> AbstractContextManager[Services]:
    """Inside it, `current_services()` has the packaging, builds and settings of the ticket's stream."""
    return using(current_services().for_subject(subject))


def current_services() -> Services:
    """Every step begins here, so none begins once the run is cancelled."""
    services = _current.get()
    assert services, "steps run inside open_services()"
    if services.stopping.is_set():
        raise Stopped("the run was cancelled")
    return services


def _path(text: str | Path | None) -> Path | None:
    return Path(text).expanduser().resolve() if text else None
