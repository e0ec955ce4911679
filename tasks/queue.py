"""The tracker's queue, most urgent first."""

from collections.abc import Iterable

from blocks.services import Services
from cve_agent.result import UNKNOWN, InvestigationResult, Priority
from cve_agent.services.tickets.interface import QueueEntry
from cve_agent.triage.lookup import priorities
from tasks.step import run_step


def read_queue(services: Services) -> list[QueueEntry]:
    """Ties keep the tracker's order, so without triage data that is the order."""
    # Each page has its own retries, so that a long search never starts over.
    queue = run_step("search-tickets", services.tickets.queue, retries=False)
    known = _priorities(services, (cve for entry in queue for cve in entry.cves))

    def urgency(entry: QueueEntry) -> float:
        return max((known[cve].priority if cve in known else UNKNOWN for cve in entry.cves), default=UNKNOWN)

    return sorted(queue, key=urgency, reverse=True)


def with_priority(services: Services, result: InvestigationResult) -> InvestigationResult:
    """Priority decays day by day, so it is added after the cache."""
    known = _priorities(services, result.cves).values()
    return result.model_copy(update={"priority": max(known, key=lambda item: item.priority, default=None)})


def _priorities(services: Services, cves: Iterable[str]) -> dict[str, Priority]:
    return priorities(
        sorted(set(cves)), services.settings.triage, database_url=services.credentials.triage_database_url
    )
