"""A person's decision on tickets: check the evidence, record the decision, publish what was approved."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, NamedTuple

from prefect import flow
from prefect.client.schemas.objects import State
from pydantic import Field

from blocks.services import current_services, in_stream_of, open_services
from cve_agent.base.errors import CollectionError, Outdated
from cve_agent.base.logs import log_scope, name_package
from cve_agent.base.wording import first_of
from cve_agent.decisions.facts import subject_in
from cve_agent.decisions.options import Options
from cve_agent.decisions.streams import Lane
from cve_agent.decisions.verdicts import undecidable
from cve_agent.reporting.batch import Batch
from cve_agent.reporting.queue import siblings_of
from cve_agent.reporting.reviewing import (
    Choice,
    EvidenceChanged,
    NotReviewed,
    Request,
    ReviewReport,
    clears,
    concerned,
    pinned_keys,
)
from cve_agent.reporting.shown import Shown
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.result import Verdict, VexJustification
from cve_agent.services.tickets.ticket import Embargoed, Ticket
from flows.boundary import foreseeable, outcome_of, unless_failed
from flows.decide import collect
from flows.parameters import BlockName, ConfigFile, PostComment, Workspace
from flows.publish import write_batch
from flows.run import run
from tasks.artifacts import show_review
from tasks.collect import read_ticket
from tasks.dashboard import show_queue
from tasks.erasure import forget_tickets
from tasks.limits import ticket_locks, writer_turn
from tasks.package import match_latest_build
from tasks.queue import search_tickets
from tasks.release_state import group_branch
from tasks.review import check_evidence, read_shown, record_review
from tasks.runs import current_run, end_children, name_run, run_child
from tasks.store import note_outcome, store_result

log = logging.getLogger(f"cve_agent.{__name__}")
_HOOKS: list[Any] = [end_children]


class _Writing(NamedTuple):
    post_comment: bool
    siblings: Callable[[], dict[Lane | None, str]]
    """Searched for once, and only if a merge request has to name them."""


@flow(name="review", persist_result=False, on_crashed=_HOOKS, on_cancellation=_HOOKS)
@foreseeable
def review(
    tickets: Annotated[
        str,
        Field(description="Keys, with spaces between. HUM-1@ID, as in the queue, takes only what it showed."),
    ],
    decision: Annotated[
        Choice, Field(description="Approve or reject the change or the proposal, or give your own verdict.")
    ],
    reviewer: Annotated[str, Field(description="Your name, which is recorded with the decision.")],
    reason: Annotated[str, Field(description="Why. Only an approval may go without.")] = "",
    justification: Annotated[
        VexJustification | None, Field(description="For VEX, with not_affected.")
    ] = None,
    post_comment: PostComment = False,
    config: ConfigFile = None,
    workspace: Workspace = None,
    blocks: BlockName = None,
) -> ReviewReport | State:
    """Record your decision on tickets. Approving a change submits it as a draft merge request."""
    request = Request.of(decision, reviewer, reason, justification)
    with open_services(config, workspace, blocks) as services:
        pins = pinned_keys(tickets, services.settings.jira.project)
        name_run(f"{decision} {first_of(list(pins), 3)}")
        services.require()
        writing = _Writing(post_comment, cache(lambda: siblings_of(search_tickets(), services.streams)))
        outcomes = [_outcome(key, pin, request, writing) for key, pin in pins.items()]
        show_queue()
        show_review(outcomes)
    return unless_failed(ReviewReport(tickets=outcomes), outcomes)


def _outcome(key: str, pin: str | None, request: Request, writing: _Writing) -> TicketOutcome:
    """Whatever goes wrong with one ticket leaves the others to be reviewed."""
    with log_scope(key):
        try:
            if (ticket := read_ticket(key)) is None:
                raise Embargoed(key)
            name_package((subject := subject_in(ticket)).package)
            with in_stream_of(subject):
                return _review(ticket, pin, request, writing)
        except Embargoed as embargo:
            forget_tickets([embargo.key])
            outcome = TicketOutcome(ticket=key, error=f"not reviewed: {embargo}")
        except CollectionError as error:
            outcome = TicketOutcome.failed(key, error, None)
        except NotReviewed as refusal:
            if isinstance(refusal, EvidenceChanged):
                current_services().store.keep_state(refusal.key, outdated=refusal.what)
            outcome = TicketOutcome(ticket=key, error=f"not reviewed: {refusal}")
        except Outdated as change:
            outcome = TicketOutcome(ticket=key, error=f"not submitted: {change}")
        log.error(outcome.error)
    return outcome


def _review(ticket: Ticket, pin: str | None, request: Request, writing: _Writing) -> TicketOutcome:
    key, lane = ticket.key, current_services().lane
    seen = read_shown(key)
    if request.choice != "approve" and (seen.result is None or seen.rows.has_failed):
        seen, pin = _decided_first(ticket), None
    if request.choice == "approve" and seen.change and lane:
        current_services().tree.require(submit_mr=True)
    keys = list(concerned(request, seen))
    with ticket_locks(keys, lane), writer_turn(keys, lane):
        facts = check_evidence(key, request)
        match = match_latest_build(facts[key]) if clears(request, seen) else None
        is_new = record_review(key, request, pin or seen.id, facts, match)
        log.info("recorded the decision" if is_new else "the decision had been recorded before")
        if request.status is not Verdict.NEEDS_CHANGE:
            return _publish(read_shown(key), request, lane, writing)
    # Now that the package is known to be affected, its change can be prepared.
    return _run(key, post_comment=writing.post_comment)


def _decided_first(ticket: Ticket) -> Shown:
    """A decision needs a result to stand on."""
    if _run(ticket.key).error:
        facts = collect(ticket)
        store_result(undecidable(facts), facts)
    return read_shown(ticket.key)


def _run(key: str, *, post_comment: bool = False) -> TicketOutcome:
    outcome: TicketOutcome = outcome_of(run_child(run, key, {"key": key, "post_comment": post_comment})[1])
    return outcome


def _publish(shown: Shown, request: Request, lane: Lane | None, writing: _Writing) -> TicketOutcome:
    """An approved change is submitted from the store, byte for byte. Nothing is prepared again."""
    assert shown.result
    batch, branch, siblings, submit_mr = Batch({shown.key: shown.result}), None, [], False
    if request.choice == "approve" and (change := shown.change) and lane:
        stacked = tuple(change.rows) if shown.group else ()
        batch = Batch(change.approved_results(), package_state=change.package_state, stacked=stacked)
        # A branch or a file that was deleted since is made again.
        is_missed = current_services().merge_requests.is_local and change.was_submitted_as_it_is
        submit_mr = is_missed or not all(map(change.submitted_to, change.rows))
        if shown.group:
            branch = group_branch(lane)
        elif submit_mr:
            siblings = writing.siblings().get(lane, "").split()
    others = [key for key in siblings if key != shown.key]
    batch = write_batch(batch, Options(writing.post_comment, submit_mr), branch, others, {})
    outcomes = {each.ticket: each for each in batch.outcomes(str(current_run().id))}
    for key in concerned(request, shown):
        note_outcome(outcomes[key], is_alone=False)
    outcome, change = outcomes[shown.key], read_shown(shown.key).change
    return outcome.model_copy(update={"branch": change and change.submitted_to(shown.key)})
