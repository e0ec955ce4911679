"""The tracker's queue, most urgent first."""

from prefect import task

from blocks.services import current_services
from cve_agent.result import InvestigationResult
from cve_agent.services.tickets.interface import QueueEntry
from cve_agent.triage.priority import most_urgent_first
from tasks.policy import step


# Each page has its own retries, so that a long search never starts over.
@task(**step("search-tickets", retried=False))
def search_tickets() -> list[QueueEntry]:
    queue = current_services().tickets.queue()
    return most_urgent_first(
        queue, current_services().priorities(cve for entry in queue for cve in entry.cves)
    )


def with_priority(result: InvestigationResult) -> InvestigationResult:
    """Priority decays day by day, so it is added after the cache."""
    known = current_services().priorities(result.cves).values()
    return result.model_copy(update={"priority": max(known, key=lambda item: item.priority, default=None)})
