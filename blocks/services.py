"""The clients of one run. Each is made when first used, and shared by the tickets of a sweep."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path

from blocks.forges import ForgesBlock
from blocks.jira import JiraBlock
from blocks.model import ModelBlock
from blocks.packaging import PackagingBlock
from blocks.pulp import PulpBlock
from blocks.setup import load_setup
from blocks.workqueue import WorkqueueBlock
from cve_agent.base import content_cache
from cve_agent.base.errors import AgentError, InputError, Unsupported
from cve_agent.base.files import digest_of
from cve_agent.base.nvr import Nvr
from cve_agent.base.scratch import remove_abandoned
from cve_agent.decisions.budget import Budget
from cve_agent.decisions.build_match import spec_nvr
from cve_agent.decisions.recall import method_digest
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.upstream.discovery import Discovery
from cve_agent.services.builds.folder import FolderStore
from cve_agent.services.builds.interface import BuildStore
from cve_agent.services.forges.client import Forges
from cve_agent.services.model.client import ModelClient
from cve_agent.services.packaging.interface import PackagingRepository
from cve_agent.services.packaging.local import LocalPackaging
from cve_agent.services.store.store import TicketStore
from cve_agent.services.tickets.folder import FolderReader, FolderWriter
from cve_agent.services.tickets.interface import TicketReader, TicketWriter
from cve_agent.services.tickets.jira import JiraReader, JiraWriter
from cve_agent.services.tickets.jira_api import JiraApi
from cve_agent.services.workqueue.sink import FolderSink, MergeRequestSink

_current: ContextVar["Services | None"] = ContextVar("services", default=None)


class Stopped(AgentError):
    """The run was cancelled before this step began."""


class Services:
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

    @cached_property
    def tickets(self) -> TicketReader:
        if self.workspace:
            return FolderReader(self.workspace, self.settings.jira, self.settings.triage.embargoed)
        return JiraReader(self._jira, self.settings.retry, self.settings.triage.embargoed)

    @cached_property
    def ticket_writer(self) -> TicketWriter:
        return FolderWriter(self.workspace) if self.workspace else JiraWriter(self._jira)

    @cached_property
    def builds(self) -> BuildStore:
        if self.workspace:
            return FolderStore(self.workspace, self.spec_nvr)
        return PulpBlock.from_files(self.settings, self.credentials).client()

    @cached_property
    def packaging(self) -> PackagingRepository:
        if self.workspace:
            return LocalPackaging(self.workspace, self.settings.packaging)
        return PackagingBlock.from_files(self.settings, self.credentials).client()

    @cached_property
    def forges(self) -> Forges:
        return ForgesBlock.from_files(self.settings, self.credentials).client()

    @cached_property
    def discovery(self) -> Discovery:
        # Its sources are optional, so an outage should not hold a ticket for long.
        retry = self.settings.retry.model_copy(update={"attempts": min(2, self.settings.retry.attempts)})
        return Discovery(
            self.settings.discovery, self.settings.forges, self.settings.feeds, retry, self.credentials
        )

    @cached_property
    def model(self) -> ModelClient | None:
        return ModelBlock.from_files(self.settings, self.credentials).client()

    @cached_property
    def merge_requests(self) -> MergeRequestSink:
        if self.workspace:
            return FolderSink(self.workspace)
        return WorkqueueBlock.from_files(self.settings, self.credentials).client()

    @cached_property
    def store(self) -> TicketStore:
        return TicketStore(self.tracker, self.credentials.store_database_url)

    @cached_property
    def method(self) -> str:
        return method_digest(self.settings.deciding())

    def require_public(self, key: str) -> None:
        """Raises Embargoed if the ticket has become so."""
        self.tickets.ticket(key)

    @cached_property
    def _jira(self) -> JiraApi:
        return JiraBlock.from_files(self.settings, self.credentials).client()

    def require(self, *, submit_mr: bool = False) -> None:
        """Raises InputError now for what a run would find missing later."""
        _ = self.tickets, submit_mr and self.merge_requests

    def parameters(self) -> dict[str, str | None]:
        """The flow parameters that open these services."""
        names = ("config", "workspace", "blocks")
        return {name: str(value) if value else None for name, value in zip(names, self.origin, strict=True)}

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
    return using(shared if shared and shared.origin == origin else Services(*origin))


@contextmanager
def using(services: Services) -> Iterator[Services]:
    token = _current.set(services)
    try:
        yield services
    finally:
        _current.reset(token)


def current_services() -> Services:
    """Every step begins here, so none begins once the run is cancelled."""
    services = _current.get()
    assert services, "steps run inside open_services()"
    if services.stopping.is_set():
        raise Stopped("the run was cancelled")
    return services


def _path(text: str | Path | None) -> Path | None:
    return Path(text).expanduser().resolve() if text else None
