"""What the `triage`, `ingest` and `sync` flows share. It also works with no flow run to record it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from prefect import Task
from prefect.context import FlowRunContext
from prefect.utilities.annotations import opaque

from blocks.services import Services, current_services, open_services
from cve_agent.base.errors import CollectionError
from cve_agent.base.extras import MissingExtra
from cve_agent.base.identifiers import cve_ids
from cve_agent.services.tickets.interface import TicketReader
from cve_agent.triage.context import Context
from cve_agent.triage.embargo import may_leave
from cve_agent.triage.progress import Counts, Progress
from cve_agent.triage.store import Store
from cve_agent.triage.update import SourceOutcome, UpdateReport, attempt, embed_new
from tasks import markdown, progress
from tasks.limits import model_slot
from tasks.policy import step

T = TypeVar("T")
log = logging.getLogger(f"cve_agent.{__name__}")


@contextmanager
def open_context(
    config: str | None,
    workspace: str | None,
    blocks: str | None,
    data_dir: str | None,
    *,
    create: bool = True,
) -> Iterator[Context]:
    with open_services(config, workspace, blocks) as services:
        settings, secrets = services.settings, services.credentials
        folder = settings.triage.folder(Path(data_dir) if data_dir else None)
        with Store(folder, secrets.triage_database_url, create=create) as store:
            yield Context(
                settings.triage,
                settings.feeds,
                store,
                lambda: services.model,
                secrets.nvd_api_key,
                partial(tracker_of, services),
                settings.packaging,
                settings.build,
                settings.source,
            )


def tracker_of(services: Services) -> TicketReader | None:
    """These commands also work with no tracker, and with a workspace that holds only settings."""
    is_set = (services.workspace / "tickets").exists() if services.workspace else services.settings.jira.url
    return services.tickets if is_set else None


def steps(name: str, work: Callable[[], T], /) -> T:
    """Each step is a task run, and one that calls the model waits for a slot."""
    if name.startswith("model ") and FlowRunContext.get():
        work = partial(_in_model_slot, work)
    return run_step(name, work)


def run_step(name: str, work: Callable[[], T], *, retried: bool = True) -> T:
    """The loop chooses its steps as it goes, and they share an open database, so each is given as a call."""
    retry = current_services().settings.retry
    if FlowRunContext.get() is None:
        return retry.call(work) if retried else work()
    return cast(T, _task(name, retried)(opaque(work)).unwrap())


@cache
def _task(name: str, retried: bool) -> Task[..., Any]:
    # A page of a feed is large, and Prefect would walk it.
    return Task(lambda work: opaque(work()), **step(name, retried=retried))


def _in_model_slot(work: Callable[[], T]) -> T:
    with model_slot(current_services().settings.limits):
        return work()


def load(source: str, work: Callable[[Progress], Counts], *, label: str | None = None) -> SourceOutcome:
    """Load one source with live counts. `label` stands in for a name that is not the agent's own text."""
    live = _LiveCounts(label or source)
    outcome = attempt(source, partial(work, live))
    if outcome.error is None:
        live.finish(str(outcome))
    return outcome


def embed(context: Context, report: UpdateReport) -> UpdateReport:
    if context.settings.embedding.provider == "none":
        return report
    live = _LiveCounts("Embedding")
    try:
        count = run_step("embed", partial(embed_new, context, live))
    except (MissingExtra, CollectionError) as error:
        note = f"embedding stopped, so new entries are found by keyword only: {error}"
        log.warning("%s", note)
        return report.model_copy(update={"notes": [note]})
    live.finish(f"{count:,} embedded")
    return report.model_copy(update={"embedded": count})


def publish(context: Context, flow: str, text: str) -> None:
    if FlowRunContext.get():
        # A product's findings may include an embargoed one, and the server may be someone else's.
        if not may_leave(cve_ids(text), context.settings, context.tracker):
            text = "The report may name an embargoed CVE, so only the command prints it."
        markdown.show(f"{flow}-report", f"The report of `{flow}`", [markdown.prose([text])])


class _LiveCounts:
    def __init__(self, label: str) -> None:
        self._label = label
        self._progress = progress.Progress(label, 1)

    def __call__(self, line: str, share: float) -> None:
        # Only `finish` says done: a file's last record may be read long before it is stored.
        self._progress.update(f"{self._label}: {line}", min(share, 0.99), 1)

    def finish(self, line: str) -> None:
        self._progress.update(f"{self._label}: {line}", 1, 1)
