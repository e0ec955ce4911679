"""Which group a ticket is in, why, and what comes next."""

from collections.abc import Set
from typing import NamedTuple

from cve_agent.reporting.dashboard.report import Need
from cve_agent.reporting.shown import Shown
from cve_agent.result import CLEARS, InvestigationResult, Verdict
from cve_agent.services.tickets.interface import QueueEntry


class Standing(NamedTuple):
    need: Need
    reason: str
    next_step: str
    branch: str | None = None


def standing_of(entry: QueueEntry, shown: Shown, open_keys: Set[str]) -> Standing:
    rows, result = shown.rows, shown.result
    is_swept = entry.standing == "eligible" or (entry.is_open and rows.stored)
    again = "Sweep, or run it." if is_swept else "Run it: a sweep passes over this ticket."
    if rows.state.error:
        return Standing(
            "failed", rows.state.error, "Mend the cause, then retry its run or repeat the command."
        )
    if rows.has_failed or (rows.stored and rows.stored.cited):
        return Standing("undecided", "Its latest run did not finish.", again)
    if result is None:
        return Standing("undecided", "The store has no result for it.", again)
    if rows.state.outdated:
        return Standing("undecided", f"Since it was decided, {rows.state.outdated}.", again)
    if shown.change and (branch := shown.change.submitted_to(shown.key)):
        next_step = "Merge its draft, and have the package built. The next sweep then settles the ticket."
        if result.update and result.update.uploads:
            next_step = f"Upload {', '.join(result.update.uploads)} to the lookaside cache. {next_step}"
        return Standing("waiting", f"Its change was submitted for the branch {branch}.", next_step, branch)
    # A group's texts and diff tell of all its tickets, and one that has left may be embargoed.
    is_short = not shown.group <= open_keys
    if outdated := "a ticket of its group has left the queue" if is_short else shown.outdated:
        return Standing("undecided", f"Its package's change has to be made again: {outdated}.", again)
    return _by_result(shown, result)


def _by_result(shown: Shown, result: InvestigationResult) -> Standing:
    assert shown.rows.stored
    next_step = result.next_step or ""
    if (submitted := shown.rows.state.submitted) and submitted.is_void and result.decided_by == "person":
        next_step = f"Close the merge request of {submitted.branch}, if it is open. {next_step}"
    if shown.change and shown.approval:
        reason = f"It was approved by {shown.approval.signature}, but has not been submitted."
        return Standing("approve", reason, "Approve it again.")
    if shown.change:
        return Standing("approve", result.summary, next_step)
    if proposal := result.proposal:
        why = f" ({proposal.vex_justification})" if proposal.vex_justification else ""
        reason = f"The model proposes {proposal.status}{why}. {proposal.reasoning}"
        return Standing(
            "confirm", reason, "Check the evidence. Approve it to make it your verdict, or reject it."
        )
    if result.status in CLEARS:
        return Standing("settled", result.summary, next_step)
    if result.status is Verdict.NO_UPSTREAM_FIX or (shown.rows.stored.awaits_build and not result.review):
        return Standing("waiting", result.summary, next_step or "Wait for upstream's fix.")
    return Standing("by_hand", result.summary, next_step)
