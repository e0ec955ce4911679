"""Whether a ticket has anything left to write, or anything new to look at."""

from datetime import datetime

from cve_agent.decisions.facts import Facts
from cve_agent.decisions.options import Options
from cve_agent.decisions.recall import has_expired
from cve_agent.decisions.streams import Lane
from cve_agent.reporting.batch import ticket_branch, ticket_item
from cve_agent.reporting.comment import lacks_attachment, lacks_comment, last_posted
from cve_agent.reporting.work_item import group_name, numbered
from cve_agent.result import CLEARS, InvestigationResult
from cve_agent.services.store.rows import GroupBranch, StoredResult, Submission
from cve_agent.services.store.store import TicketStore
from cve_agent.services.tickets.ticket import Ticket
from cve_agent.services.workqueue.item import BRANCH_PREFIX, WorkItem
from cve_agent.services.workqueue.settings import WorkqueueSettings
from cve_agent.services.workqueue.sink import MergeRequestSink


def next_submission(item: WorkItem, last: Submission | None) -> Submission:
    """The branch's last one again if it has these files, and otherwise a new one."""
    if last and last.content == item.idempotency_key:
        return last
    return Submission(number=last.number + 1 if last else 1, content=item.idempotency_key, stream=item.stream)


def stored_branch(store: TicketStore, lane: Lane) -> GroupBranch | None:
    """The default stream goes on with the branch that the package had before there were streams."""
    return store.branch(lane.key) or (store.branch(lane.package) if lane.stream and lane.is_default else None)


def has_pending_write(
    ticket: Ticket,
    result: InvestigationResult,
    options: Options,
    lane: Lane | None,
    settings: WorkqueueSettings,
    store: TicketStore,
    sink: MergeRequestSink | None,
) -> bool:
    """`sink` is None unless work items are asked for."""
    if options.leaves_to_group(result):
        return False
    if options.post_comment and (lacks_comment(ticket, result) or lacks_attachment(ticket)):
        return True
    if sink is None or lane is None or not result.file_actions:
        return False
    item = ticket_item(result, settings, lane, store)
    submission = next_submission(item, store.submission(item.source_branch))
    return not submission.is_confirmed or sink.holds(numbered(item, submission.number)) is False


def has_unconfirmed_work_item(
    result: InvestigationResult, lane: Lane | None, options: Options, store: TicketStore
) -> bool:
    """Whether the last work item with this ticket's fix may not have arrived. Its ticket does not show it."""
    if not (options.submit_mr and lane and result.ticket):
        return False
    if options.leaves_to_group(result):
        group = stored_branch(store, lane)
        name = group_name(lane.package, group) if group and result.ticket in group.tickets else None
    else:
        name = ticket_branch(result.ticket, lane, store) if result.file_actions else None
    submission = store.submission(BRANCH_PREFIX + name) if name else None
    return submission is not None and not submission.is_confirmed


def may_be_in_open_merge_request(ticket: Ticket) -> bool:
    posted = last_posted(ticket)
    return posted is not None and posted.needs_change


def examined_evidence(facts: Facts, stored: StoredResult | None, options: Options, now: datetime) -> set[str]:
    """The digests that an analyzed ticket's recommendation was checked against; none if it is due again."""
    posted = last_posted(facts.ticket)
    if posted is None or (options.post_comment and not posted.attached):
        return set()
    examined = {posted.evidence}
    if stored and not lacks_comment(facts.ticket, stored.result):
        if stored.result.status in CLEARS and has_expired(stored, now):
            return set()
        # A later run came to the same recommendation, so it left no mark on the ticket.
        examined.add(stored.result.evidence_digest or "")
    return {digest for digest in examined if digest.startswith(facts.stated_digest)}
