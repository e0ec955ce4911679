"""Tells, without starting a flow run, whether a ticket of a sweep needs one."""

from collections.abc import Sequence
from datetime import UTC, datetime

from prefect import task

from blocks.services import current_services, in_stream_of
from cve_agent.base.errors import CollectionError, Outdated
from cve_agent.base.logs import log_scope
from cve_agent.decisions.facts import Facts
from cve_agent.decisions.grouping import stays_on_branch
from cve_agent.decisions.options import Options
from cve_agent.decisions.recall import has_moved_on, spares_a_run
from cve_agent.decisions.reviews import reviewed
from cve_agent.decisions.streams import Lane
from cve_agent.decisions.vetting import is_searchable
from cve_agent.reporting import pending
from cve_agent.reporting.dashboard.needs import standing_of
from cve_agent.reporting.queue import Screened
from cve_agent.reporting.shown import shown
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.result import InvestigationResult
from cve_agent.services.store.rows import GroupBranch, StoredResult
from cve_agent.services.tickets.interface import QueueEntry
from cve_agent.services.tickets.ticket import Embargoed, Ticket
from tasks.collect import read_ticket, reread
from tasks.fan_out import fan_out
from tasks.fixes import discover_fix
from tasks.package import fetch_package, sandbox
from tasks.policy import step
from tasks.release_state import group_branch
from tasks.store import as_reviewed, note_outcome


def screen(queue: list[QueueEntry], options: Options, workers: int) -> Screened:
    store = current_services().store
    stored, failed = store.queued(), store.failures()
    due = _undecided_though_analyzed(queue, stored)
    asked = [
        entry
        for entry in queue
        if options.screens(entry.standing, is_stored=entry.key in stored, has_failed=entry.key in failed)
        and entry.key not in due
    ]
    found = fan_out(screen_ticket, [{"entry": entry, "options": options} for entry in asked], workers)
    answers = {entry.key: answer for entry, answer in zip(asked, found, strict=True)}
    return Screened.of(queue, answers | dict.fromkeys(due))


def _undecided_though_analyzed(queue: list[QueueEntry], stored: set[str]) -> set[str]:
    """The dashboard leaves these to a sweep."""
    entries = {entry.key: entry for entry in queue if entry.is_open}
    keys = [key for key, entry in entries.items() if entry.standing == "analyzed" and key in stored]
    found = shown(current_services().store, keys)
    return {
        each.key for each in found if standing_of(entries[each.key], each, entries.keys()).need == "undecided"
    }


@task(**step("screen-ticket", retried=False))
def screen_ticket(entry: QueueEntry, options: Options) -> TicketOutcome | QueueEntry | None:
    """The cached outcome, the entry of a ticket to skip, or None if the ticket needs a run."""
    services = current_services()
    try:
        with log_scope(entry.key, entry.package):
            facts = services.settings.retry.call(lambda: reread(entry.key))
            with in_stream_of(facts.subject):
                return _screened(entry, facts, services.store.result(entry.key), options)
    except Embargoed:
        return QueueEntry(entry.key, "embargoed")
    except (CollectionError, Outdated):
        # The ticket's own run meets the fault again, and reports it.
        return None


def _screened(
    entry: QueueEntry, facts: Facts, stored: StoredResult | None, options: Options
) -> TicketOutcome | QueueEntry | None:
    if entry.standing == "analyzed":
        is_due = has_moved_on(stored, facts, datetime.now(UTC))
        return None if is_due or (options.refresh and _has_news(facts, stored, options)) else entry
    if not spares_a_run(stored, facts.fingerprint(current_services().method), datetime.now(UTC)):
        return None
    if has_pending_write(facts.ticket, result := as_reviewed(stored), options):
        return None
    outcome = TicketOutcome(ticket=entry.key, result=result, cached=True, decided_in=stored.run_url)
    note_outcome(outcome, is_alone=not options.leaves_to_group(result))
    return outcome


def has_pending_write(ticket: Ticket, result: InvestigationResult, options: Options) -> bool:
    services = current_services()
    sink = services.merge_requests if options.submit_mr and result.file_actions else None
    return pending.has_pending_write(
        ticket, result, options, services.lane, services.settings.workqueue, services.store, sink
    )


def _has_news(facts: Facts, stored: StoredResult | None, options: Options) -> bool:
    services = current_services()
    stored = stored and stored.model_copy(update={"result": reviewed(stored, facts.reviews)})
    if stored and pending.has_unconfirmed_work_item(stored.result, services.lane, options, services.store):
        return True
    if not (examined := pending.examined_evidence(facts, stored, options, datetime.now(UTC))):
        return True
    if facts.claim.names_fix or facts.claim.wrong_subject:
        return False
    with sandbox():
        origin = fetch_package.fn(facts.revision)
    if not is_searchable(facts.claim, origin, services.settings.discovery):
        return False
    found = [link.url for link in discover_fix.fn(facts.claim.cves[0], origin).links]
    return bool(found) and facts.evidence_digest(found) not in examined


@task(**step("find-earlier-member"))
def may_join_group(key: str) -> bool:
    """For an analyzed ticket. One whose last run failed gets another, since misfits wait for it."""
    try:
        ticket = read_ticket.fn(key)
        has_failed = current_services().store.failures().get(key) == "passing"
    except CollectionError:
        return True
    return ticket is not None and (has_failed or pending.may_be_in_open_merge_request(ticket))


@task(**step("find-members", retried=False))
def find_members(lane: Lane, known: list[str]) -> list[str]:
    """The other tickets on the lane's branch that its next work item has to keep."""
    try:
        branch = group_branch(lane)
    except CollectionError:
        # Publishing reads the branch again, and reports the fault.
        return []
    return members_of(branch, lane, known)


def members_of(branch: GroupBranch, lane: Lane, known: Sequence[str]) -> list[str]:
    return [key for key in branch.tickets if key not in known and _stays(key, lane)]


def _stays(key: str, lane: Lane) -> bool:
    try:
        ticket = current_services().settings.retry.call(lambda: read_ticket.fn(key))
    except CollectionError as error:
        return error.retryable
    return ticket is not None and stays_on_branch(ticket, lane, current_services().streams)
