"""Turns the backport engine's outcome into a verdict. `base` holds everything but the conclusion."""

import re
from collections.abc import Sequence

from cve_agent.base.nvr import Nvr
from cve_agent.remedies.backport.outcome import AlreadyPresent, Outcome, Prepared
from cve_agent.result import BackportReport, InvestigationResult, Verdict

REVIEW = "Review the prepared change; Konflux builds it once it is submitted as a merge request."
_DIST_TAG = re.compile(r"\.[a-z]+[0-9]+")


def from_outcome(
    base: InvestigationResult, outcome: Outcome, *, caveats: Sequence[str] = (), unproven: str | None = None
) -> InvestigationResult:
    """For a package that is known to be affected. `unproven` says why a present fix is no proof."""
    found = _with_report(base, outcome, caveats).revised(summary=outcome.summary)
    if isinstance(outcome, Prepared):
        return found.revised(
            status=Verdict.NEEDS_CHANGE,
            confidence="medium" if outcome.report.differences or caveats else "high",
            next_step=REVIEW,
            file_actions=outcome.file_actions,
            commit_message=outcome.commit_message,
        )
    if not isinstance(outcome, AlreadyPresent):
        return found.revised(status=Verdict.NEEDS_HUMAN, next_step=outcome.next_step)
    if unproven:
        return found.revised(
            status=Verdict.NEEDS_HUMAN,
            summary=f"{outcome.summary} That does not settle it: {unproven}.",
            next_step="Check that a published build holds the whole fix, then set Fixed in Build.",
        )
    next_step = f"Set Fixed in Build to {base.built_nvr}.src.rpm." if base.built_nvr else None
    return found.revised(status=Verdict.ALREADY_FIXED, confidence="high", next_step=next_step)


def with_preparation(
    finding: InvestigationResult, outcome: Outcome, caveats: Sequence[str] = ()
) -> InvestigationResult:
    """For the model's needs_change. A backport that cannot be prepared leaves its verdict standing."""
    found = _with_report(finding, outcome, caveats)
    if isinstance(outcome, Prepared):
        return found.revised(
            summary=f"{finding.summary} {outcome.summary}",
            next_step=REVIEW,
            file_actions=outcome.file_actions,
            commit_message=outcome.commit_message,
        )
    if isinstance(outcome, AlreadyPresent):
        return found.revised(
            status=Verdict.NEEDS_HUMAN,
            confidence="low",
            summary=f"{finding.summary} But the source has the cited fix already. {outcome.summary}",
            next_step="Decide whether the cited commits are the whole fix.",
        )
    return unprepared(found, outcome.summary).revised(next_step=outcome.next_step)


def unprepared(finding: InvestigationResult, reason: str) -> InvestigationResult:
    return finding.revised(
        summary=f"{finding.summary} No backport was prepared: {sentence(reason, capital=False)}",
        next_step="Backport the fix by hand, or update the package.",
    )


def in_group(alone: InvestigationResult, outcome: Prepared) -> InvestigationResult:
    """The result for a ticket whose fix is now part of its package's one change."""
    assert alone.backport
    caveats = [caveat for caveat in alone.backport.caveats if caveat not in outcome.report.caveats]
    base = alone.revised(evidence=[item for item in alone.evidence if item.kind != "fix_check" or item.ref])
    grouped = from_outcome(base, outcome, caveats=caveats)
    if alone.decided_by == "code":
        return grouped
    return grouped.revised(
        confidence=alone.confidence, summary=f"{alone.summary} In the group: {outcome.summary}"
    )


def left_out_of_group(alone: InvestigationResult, reason: str) -> InvestigationResult:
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


def unbuilt(spec: Nvr, built: Nvr | None) -> str | None:
    """Why the spec may not be what ships, or None if it is."""
    if built is None:
        return f"no published build of {spec.name} is known"
    # A hand-written list of builds may leave the dist tag out.
    rest = str(spec).removeprefix(str(built))
    if str(spec).startswith(str(built)) and (not rest or _DIST_TAG.fullmatch(rest)):
        return None
    return f"the spec describes {spec}, and the latest published build is {built}"


def sentence(text: str, *, capital: bool = True) -> str:
    first = text.split(" ", 1)[0]
    # Names, paths and URLs keep their case.
    opening = text[:1].upper() if capital and first in ("the", "a", "no", "nothing", "line") else text[:1]
    return opening + text[1:] + ("" if text.endswith(".") else ".")


def _with_report(base: InvestigationResult, outcome: Outcome, caveats: Sequence[str]) -> InvestigationResult:
    report = outcome.report.model_copy(update={"caveats": [*outcome.report.caveats, *caveats]})
    added = [item for item in outcome.evidence if item not in base.evidence]
    return base.revised(evidence=base.evidence + added, backport=report)
