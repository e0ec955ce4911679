"""Decides, without starting a flow run, whether a ticket of a sweep needs one."""

from blocks.services import Services
from cve_agent.base.errors import CollectionError
from cve_agent.base.logs import log_scope
from cve_agent.decisions.options import Options
from cve_agent.reporting.comment import lacks_attachment, lacks_comment, last_posted
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.reporting.work_item import work_item
from cve_agent.services.tickets.interface import QueueEntry
from cve_agent.services.tickets.ticket import Embargoed
from tasks.cache import Entry, cache_of
from tasks.case import Case
from tasks.collect import collect_identities, read_ticket
from tasks.discovery import look_again
from tasks.queue import with_priority


def screen(services: Services, queued: QueueEntry, options: Options) -> TicketOutcome | QueueEntry | None:
    """The cached outcome, the entry of a ticket to skip, or None if the ticket needs a run."""
    refreshing = queued.standing == "analyzed" and options.refresh
    if queued.standing != "eligible" and not refreshing:
        return queued
    entry = cache_of(services).read(queued.key)
    if not refreshing and (entry is None or entry.unprepared or options.refresh):
        return None
    with log_scope(queued.key, queued.package), Case(services, queued.key) as case:
        try:
            read_ticket(case)
            collect_identities(case)
            if refreshing:
                return None if _has_news(case, entry, options) else queued
        except Embargoed:
            return QueueEntry(queued.key, "embargoed")
        except CollectionError:
            # The ticket's own run meets the fault again, and reports it.
            return None
        if entry is None or not entry.answers(case.fingerprint) or _has_pending_write(case, entry, options):
            return None
    return TicketOutcome(ticket=queued.key, result=with_priority(services, entry.result), cached=True)


def _has_pending_write(case: Case, entry: Entry, options: Options) -> bool:
    result = entry.result
    if options.leaves_to_group(result):
        return False
    if options.post_comment and (lacks_comment(case.ticket, result) or lacks_attachment(case.ticket)):
        return True
    if not (options.submit_mr and result.file_actions):
        return False
    item = work_item([result], case.settings.workqueue)
    held = case.services.merge_requests.holds(item)
    return entry.submitted != item.idempotency_key if held is None else not held


def _has_news(case: Case, entry: Entry | None, options: Options) -> bool:
    """Whether an analyzed ticket's evidence differs from what its recommendation was last checked against."""
    posted = last_posted(case.ticket)
    if posted is None or (options.post_comment and not posted.attached):
        return True
    examined = {posted.evidence}
    if entry and entry.result.evidence_digest and not lacks_comment(case.ticket, entry.result):
        # A later run came to the same recommendation, so it left no mark on the ticket.
        examined.add(entry.result.evidence_digest)
    if not any(digest.startswith(case.stated_digest) for digest in examined):
        return True
    return look_again(case) and case.evidence_digest not in examined
