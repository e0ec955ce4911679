"""What becomes of tickets' results when their fixes go into one change to the package."""

from collections.abc import Mapping

from cve_agent.decisions.claim import Claim
from cve_agent.decisions.facts import subject_in
from cve_agent.decisions.options import joins_group
from cve_agent.decisions.streams import Lane, Streams
from cve_agent.decisions.verdicts import sentence, with_outcome, with_preparation
from cve_agent.remedies.backport.outcome import Change, Outcome
from cve_agent.result import BackportReport, InvestigationResult, Verdict
from cve_agent.services.tickets.ticket import Ticket


def is_stacked(result: InvestigationResult, claim: Claim) -> bool:
    """Only an affected package takes a fix."""
    return joins_group(result) and is_affected(result, claim)


def is_affected(result: InvestigationResult, claim: Claim) -> bool:
    return result.status is Verdict.NEEDS_CHANGE or not claim.doubt


def is_misfit(result: InvestigationResult) -> bool:
    return joins_group(result) and not result.is_prepared


def stays_on_branch(ticket: Ticket, lane: Lane, streams: Streams) -> bool:
    """Whether a ticket whose fix is on the package's branch is still the agent's to work on."""
    subject = subject_in(ticket)
    return not ticket.closed and ticket.in_scope and streams.lane(subject.package, subject.stream) == lane


def grouped(
    alone: Mapping[str, InvestigationResult], outcomes: Mapping[str, Outcome]
) -> dict[str, InvestigationResult]:
    """The first ticket in the change holds it, and the others name that ticket, so it is there once."""
    holder = next((key for key, outcome in outcomes.items() if isinstance(outcome, Change)), None)
    results = {}
    for key, outcome in outcomes.items():
        if isinstance(outcome, Change):
            results[key] = _included(alone[key], outcome, None if key == holder else holder)
        else:
            results[key] = left_out(alone[key], outcome.summary)
    return results


def left_out(alone: InvestigationResult, reason: str) -> InvestigationResult:
    if not alone.file_actions:
        return alone
    assert alone.backport
    return alone.revised(
        summary=f"The fix fits alone, but is left out of the group: {sentence(reason, capital=False)}",
        next_step="Run this ticket again once the package's merge request is merged.",
        file_actions=[],
        commit_message=None,
        backport=BackportReport(commits=alone.backport.commits),
    )


def _included(alone: InvestigationResult, change: Change, holder: str | None) -> InvestigationResult:
    assert alone.backport
    caveats = [caveat for caveat in alone.backport.caveats if caveat not in change.report.caveats]
    base = alone.revised(evidence=[item for item in alone.evidence if item.kind != "fix_check" or item.ref])
    result = (with_preparation if alone.decided_by == "model" else with_outcome)(base, change, caveats)
    if holder is None:
        return result
    assert result.backport
    share = result.backport.model_copy(update={"diff": None})
    return result.revised(file_actions=[], commit_message=None, change_in=holder, backport=share)
