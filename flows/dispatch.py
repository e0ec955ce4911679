"""Starts a sweep's ticket runs."""

import logging
from collections.abc import Sequence
from functools import partial

from httpx import HTTPError
from prefect.concurrency.asyncio import ConcurrencySlotAcquisitionError

from blocks.services import Services
from cve_agent.base.errors import AgentError
from cve_agent.base.logs import log_scope
from cve_agent.decisions.options import Options
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.services.tickets.interface import QueueEntry
from flows.boundary import outcome_of
from flows.run import run
from tasks.pool import each
from tasks.progress import Progress
from tasks.runs import ChildRuns

log = logging.getLogger(f"cve_agent.{__name__}")
_MAX_MESSAGE = 500


class Dispatcher:
    def __init__(self, services: Services, queue: Sequence[QueueEntry], workers: int) -> None:
        self.services = services
        self.workers = workers
        self._children = ChildRuns(run)
        self._open_tickets: dict[str, list[str]] = {}
        for entry in queue:
            if entry.package and entry.standing in ("eligible", "analyzed"):
                self._open_tickets.setdefault(entry.package, []).append(entry.key)

    def run_all(self, entries: Sequence[QueueEntry], options: Options) -> list[TicketOutcome]:
        if not entries:
            return []
        total = len(entries)
        progress = Progress(f"0 of {total} tickets", total)

        def count(done: int) -> None:
            progress.update(f"{done} of {total} tickets", done, total)

        return each(self.services, partial(self._run, options=options), entries, self.workers, on_done=count)

    def _run(self, entry: QueueEntry, options: Options) -> TicketOutcome:
        siblings = [key for key in self._open_tickets.get(entry.package or "", []) if key != entry.key]
        parameters = {
            "key": entry.key,
            "post_comment": options.post_comment,
            "submit_mr": options.submit_mr,
            "refresh": options.refresh,
            "from_sweep": {"siblings": siblings, "grouped": options.grouped},
            **self.services.parameters(),
        }
        run_id = None
        try:
            run_id, state = self._children.run(
                entry.key, parameters, [entry.package] if entry.package else []
            )
            outcome: TicketOutcome = outcome_of(state)
        except Exception as error:  # noqa: BLE001 - whatever ends one ticket must not stop the others
            return broken(entry.key, error).model_copy(update={"flow_run": run_id and str(run_id)})
        return outcome


def broken(key: str, error: Exception) -> TicketOutcome:
    """For a run that ended without an outcome."""
    message = (str(error) if isinstance(error, AgentError) else f"{type(error).__name__}: {error}")[
        :_MAX_MESSAGE
    ]
    with log_scope(key):
        log.error(message)
    is_prefects = isinstance(error, HTTPError | ConcurrencySlotAcquisitionError)
    return TicketOutcome(
        ticket=key, error=message, retryable=is_prefects or getattr(error, "retryable", False)
    )
