"""The writes. Each reads the ticket again in every attempt, since a POST that timed out may have landed."""

import logging
from collections.abc import Sequence

from filelock import FileLock

from blocks.services import Services
from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.files import digest_of
from cve_agent.base.scratch import cache_dir
from cve_agent.reporting.comment import lacks_attachment, lacks_comment, render
from cve_agent.reporting.sweep_report import Write
from cve_agent.result import InvestigationResult
from cve_agent.services.tickets.ticket import Ticket, attachment_name
from cve_agent.services.workqueue.item import WorkItem
from tasks.step import step

log = logging.getLogger(f"cve_agent.{__name__}")
PREPARATIONS = 3
"""How often a backport is prepared for a package that keeps changing."""


class TicketClosed(Unsupported):
    """The ticket is closed, so nothing more is written for it."""


class PackageChanged(Unsupported):
    """A work item carries whole files, so one prepared from an older directory would undo the change."""

    def as_failure(self) -> CollectionError:
        error = CollectionError(f"{self}, {PREPARATIONS} times in a row", retryable=True)
        error.step = "submit-work-item"
        return error


def write_all(
    services: Services,
    results: Sequence[InvestigationResult],
    written: dict[str, list[Write]],
    *,
    post_comment: bool,
    item: WorkItem | None = None,
    package_state: str | None = None,
) -> None:
    """Submit the item, then comment on each result's ticket. `written` tells what was done, even on failure.

    The attachment takes a ticket out of later sweeps, so it is added only after everything else.
    """
    failure = None
    if item:
        try:
            if submit_work_item(services, item, package_state):
                for key in item.tickets:
                    written.setdefault(key, []).append("work_item")
        except CollectionError as error:
            failure = error
    for result in results if post_comment else ():
        assert result.ticket
        # Commands with temporary servers share no Prefect limit, so they take turns here.
        with FileLock(cache_dir("locks") / digest_of(services.workspace, result.ticket)):
            if comment(services, result.ticket, result):
                written.setdefault(result.ticket, []).append("comment")
            if not failure and attach(services, result.ticket, result):
                written.setdefault(result.ticket, []).append("attachment")
    if failure:
        raise failure


@step("submit-work-item")
def submit_work_item(services: Services, item: WorkItem, package_state: str | None) -> bool:
    for key in item.tickets:
        _still_open(services, key)
    if services.packaging.state(item.package) != package_state:
        raise PackageChanged(f"rpms/{item.package} changed while the backport was prepared")
    is_new = services.merge_requests.submit(item)
    log.info("submitted the work item" if is_new else "the work item had been submitted before")
    return is_new


@step("post-comment")
def comment(services: Services, key: str, result: InvestigationResult) -> bool:
    if not lacks_comment(_still_open(services, key), result):
        log.info("the ticket has this recommendation already")
        return False
    services.ticket_writer.post_comment(key, render(result))
    log.info("posted the recommendation")
    return True


@step("attach-result")
def attach(services: Services, key: str, result: InvestigationResult) -> bool:
    if not lacks_attachment(_still_open(services, key)):
        return False
    services.ticket_writer.attach(key, attachment_name(key), f"{result.model_dump_json(indent=2)}\n".encode())
    log.info("attached the result")
    return True


def _still_open(services: Services, key: str) -> Ticket:
    """Raises Embargoed or TicketClosed if the ticket has become either."""
    ticket = services.tickets.ticket(key)
    if ticket.closed:
        raise TicketClosed(f"{key} is closed, so nothing is written")
    return ticket
