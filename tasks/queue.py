"""The tracker's queue, most urgent first."""

from collections.abc import Iterable

from prefect import task

from blocks.services import current_services
from cve_agent.result import InvestigationResult, Priority
from cve_agent.services.tickets.interface import QueueEntry
from cve_agent.triage.lookup import priorities
from cve_agent.triage.priority import most_urgent_first
from tasks.policy import step


# Each page has its own retries, so that a long search never starts over.
@task(**step("search-tickets", retried=False))
def search_tickets() -> list[QueueEntry]:
    queue = current_services().tickets.queue()
    return most_urgent_first(queue, _priorities(cve for entry in queue for cve in entry.cves))


def with_priority(result: InvestigationResult) -> InvestigationResult:
    """Priority decays day by day, so it is added after the cache."""
    known = _priorities(result.cves).values()
    return result.model_copy(update={"priority": max(known, key=lambda item: item.priority, default=None)})


def _priorities(cves: Iterable[str]) -> dict[str, Priority]:
    services = current_services()
    url = services.credentials.triage_database_url
    return priorities(sorted(set(cves)), services.settings.triage, database_url=url)
