"""Which verdict the evidence gives. Each function is a rule, from values to a result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cve_agent.decisions.proof import Proof, Unproved, has_fixed_release
from cve_agent.decisions.vetting import NoFix, VettedFix
from cve_agent.remedies.backport.outcome import AlreadyPresent, Change, Declined, Outcome
from cve_agent.result import Evidence, InvestigationResult, Verdict, record
from cve_agent.services.store.rows import Decision

if TYPE_CHECKING:
    from cve_agent.base.errors import CollectionError
    from cve_agent.decisions.budget import BudgetSpent
    from cve_agent.decisions.facts import Facts
    from cve_agent.decisions.fitting import Fit
    from cve_agent.decisions.investigation.question import Finding
    from cve_agent.decisions.investigation.settings import InvestigationSettings

REVIEW = "Review the prepared change, and have it built: nothing has been compiled yet."
CHECK_FIX = "Check the fix, and backport it by hand."
_MAX_QUOTE = 1000


def wrong_subject(facts: Facts) -> InvestigationResult | None:
    if not facts.claim.wrong_subject:
        return None
    return facts.undecided(
        sentence(facts.claim.wrong_subject), "Check the ticket's summary, or settle it by hand."
    )


def remedied(facts: Facts, version: str | None, fix: VettedFix | NoFix, fit: Fit | None) -> Decision | None:
    """A package that is known to be affected gets its backport, or the reason why not."""
    if facts.claim.doubt or has_fixed_release(facts.claim, version, fit):
        return None
    if isinstance(fix, VettedFix) and fit and not fit.is_present:
        base = facts.undecided().revised(evidence=[_affected(facts), *facts.evidence])
        return Decision(result=with_outcome(base, fit.outcome, fix.caveats), patches=fix.patches)
    if isinstance(fix, NoFix) and fix.refusal and facts.claim.names_fix:
        has_package = facts.shipped.package_state is not None
        step = CHECK_FIX if has_package else "Check the package's name on the ticket."
        return Decision(result=facts.undecided(sentence(fix.refusal), step))
    return None


def by_proof(
    base: InvestigationResult, fix: VettedFix | NoFix, fit: Fit | None, proof: Proof | Unproved
) -> InvestigationResult | None:
    """The clear, or a person's task where a named fix is present without one. No model could add to that."""
    if fit and fit.is_present and isinstance(fix, VettedFix):
        base = _with_report(base, fit.outcome, fix.caveats)
    if isinstance(proof, Proof):
        return _cleared(base, proof)
    if proof.unbuilt:
        return base.revised(
            summary=f"{proof.unbuilt} That does not settle it: {proof.reason}.",
            next_step="Wait for a build of this packaging. The next sweep then settles the ticket.",
        )
    if fit and fit.is_present and isinstance(fix, VettedFix) and fix.voucher not in ("discovery", "model"):
        return base.revised(
            summary=f"{fit.outcome.summary} That does not settle it: {proof.reason}.",
            next_step="Check that a published build holds the whole fix, then set Fixed in Build.",
        )
    return None


def _cleared(base: InvestigationResult, proof: Proof) -> InvestigationResult:
    summary, built = proof.statement, base.built_nvr
    if proof.report.speaks_of == "packaging":
        summary, built = f"{summary} This speaks of the packaging, as no build is on record.", None
    return base.revised(
        status=proof.status,
        confidence="high",
        summary=summary,
        next_step=next_step_after(proof.status, built),
        built_nvr=built,
        vex_justification=proof.justification,
        proof=proof.report,
    )


def next_step_after(status: Verdict, built: str | None) -> str:
    if status is Verdict.NEEDS_CHANGE:
        return "Make the change by hand, or name the whole fix on the ticket."
    if status is Verdict.NO_UPSTREAM_FIX:
        return "Wait for upstream's fix."
    if built is None:
        return "Check that a published build was made from this packaging."
    if status is Verdict.ALREADY_FIXED:
        return f"Set Fixed in Build to {built}.src.rpm."
    return "Set the VEX justification, and close the ticket as Not a Bug."


def without_model(
    facts: Facts, fix: VettedFix | NoFix, fit: Fit | None, proof: Unproved
) -> InvestigationResult:
    doubt = facts.claim.doubt
    refusal = fix.refusal if isinstance(fix, NoFix) else None
    unproved = proof.reason and f"it looks clear, but {proof.reason}"
    reasons = "; ".join(filter(None, [doubt, refusal, unproved])) or "no fix is named, and none was found"
    next_step = "Decide whether the package is affected." if doubt or unproved else "Find the upstream fix."
    if isinstance(fix, VettedFix) and not unproved:
        next_step += f" If it is, backport {', then '.join(fix.origins)} to it."
    if facts.ticket.url is None and not facts.ticket.affected:
        how = (
            "reword the ticket's `reason`"
            if facts.ticket.verdict
            else "give the ticket `affected: false` and a `reason`"
        )
        next_step += f" If the package is not affected, record that verdict, or {how}."
    summary = f"The ticket needs judgement, and no model is configured: {sentence(reasons, capital=False)}"
    result = facts.undecided(summary, next_step)
    if fit is None:
        return result
    tried = "The fix fits the source." if isinstance(fit.outcome, Change) else fit.outcome.summary
    return result.revised(evidence=[*result.evidence, Evidence(kind="fix_check", detail=tried)])


def by_model(
    facts: Facts, finding: Finding, fix: VettedFix | NoFix, fit: Fit | None, settings: InvestigationSettings
) -> Decision:
    base = facts.noting(finding).undecided(finding.summary, finding.next_step)
    result = base.revised(
        status=finding.status,
        confidence=finding.confidence,
        decided_by="model",
        proposal=finding.proposal,
        model_usage=finding.usage,
    )
    if finding.proposal and settings.accept == "cited":
        return Decision(result=_approved(result))
    if finding.status is not Verdict.NEEDS_CHANGE:
        return Decision(result=result)
    if len(facts.claim.cves) > 1:
        return Decision(
            result=unprepared(result, "the ticket covers several CVEs, which one fix may not settle")
        )
    if isinstance(fix, VettedFix) and fit:
        # The known fix is what is prepared, whatever else the model cites.
        known = {*fix.origins, *(link.url for link in fix.links)}
        extra = [f"Not included: the model also cites {i.url}" for i in finding.links if i.url not in known]
        return Decision(
            result=with_preparation(result, fit.outcome, [*fix.caveats, *extra]), patches=fix.patches
        )
    # What code has refused, such as another release line's commit, the model cannot bring back.
    if isinstance(fix, NoFix) and fix.refusal:
        return Decision(result=unprepared(result, fix.refusal))
    return Decision(result=result, cited=tuple(link.url for link in finding.links))


def _approved(proposed: InvestigationResult) -> InvestigationResult:
    """`investigation.accept: cited` is a person's standing decision. VEX still waits for a proof."""
    assert proposed.proposal
    return proposed.revised(
        status=proposed.proposal.status,
        vex_justification=proposed.proposal.vex_justification,
        confidence="medium",
        summary=f"{proposed.proposal.reasoning} It is unproved; investigation.accept lets it stand.",
        next_step="Check the evidence before you set Fixed in Build or close the ticket.",
    )


def with_cited(finding: InvestigationResult, fix: VettedFix | NoFix, fit: Fit | None) -> Decision:
    records = [*finding.collection_records, *fix.records, *(fit.records if fit else ())]
    evidence = list(dict.fromkeys([*finding.evidence, *fix.evidence]))
    finding = finding.revised(collection_records=records, evidence=evidence)
    if isinstance(fix, NoFix):
        return Decision(result=unprepared(finding, fix.refusal or ""))
    assert fit
    return Decision(result=with_preparation(finding, fit.outcome, fix.caveats), patches=fix.patches)


def noting_fix(decision: Decision, fix: VettedFix | NoFix) -> Decision:
    doubt = (fix.unattributed or fix.gap or fix.second_thoughts) if isinstance(fix, VettedFix) else None
    return decision.model_copy(update={"fix_doubt": doubt})


def with_outcome(base: InvestigationResult, outcome: Outcome, caveats: Sequence[str]) -> InvestigationResult:
    """For a package that is known to be affected, and whose fix is not present."""
    found = _with_report(base, outcome, caveats).revised(summary=outcome.summary)
    if not isinstance(outcome, Change):
        assert not isinstance(outcome, AlreadyPresent), "a present fix is judged by its proof"
        return found.revised(status=Verdict.NEEDS_HUMAN, next_step=outcome.next_step)
    return found.revised(
        status=Verdict.NEEDS_CHANGE,
        confidence="medium" if outcome.report.differences or caveats else "high",
        next_step=REVIEW,
        file_actions=outcome.file_actions,
        commit_message=outcome.commit_message,
    )


def not_taken_back(earlier: InvestigationResult, outcome: Declined) -> InvestigationResult:
    """For a person's work that fails a check, whatever was prepared for the ticket before."""
    base = earlier.revised(confidence="low", file_actions=[], commit_message=None, change_in=None)
    return with_outcome(base, outcome, ())


def with_preparation(
    finding: InvestigationResult, outcome: Outcome, caveats: Sequence[str]
) -> InvestigationResult:
    """For the model's needs_change. A backport that cannot be prepared leaves its verdict standing."""
    if isinstance(outcome, Change):
        # The summary stays the model's alone, for a merge request to quote.
        result = with_outcome(finding, outcome, caveats)
        evidence = [*result.evidence, Evidence(kind="fix_check", detail=outcome.summary)]
        return result.revised(summary=finding.summary, confidence=finding.confidence, evidence=evidence)
    found = _with_report(finding, outcome, caveats)
    if isinstance(outcome, AlreadyPresent):
        return found.revised(
            status=Verdict.NEEDS_HUMAN,
            confidence="low",
            summary=f"{finding.summary} But the source has the cited fix already. {outcome.summary}",
            next_step="Decide whether the cited commits are the whole fix.",
        )
    return unprepared(found, outcome.summary).revised(next_step=outcome.next_step)


def unprepared(finding: InvestigationResult, reason: str) -> InvestigationResult:
    reason = reason.removeprefix("No backport was prepared: ")
    return finding.revised(
        summary=f"{finding.summary} No backport was prepared: {sentence(reason, capital=False)}",
        next_step="Backport the fix by hand, or update the package.",
    )


def undecidable(facts: Facts) -> Decision:
    """For a ticket whose run fails, so that a person's decision has a result to stand on."""
    result = facts.undecided("The agent could not decide it.", "Run it again, for the cause.")
    return Decision(result=result.revised(evidence_digest=facts.evidence_digest([])))


def embargoed(key: str) -> InvestigationResult:
    return InvestigationResult(
        ticket=key,
        package=None,
        cves=[],
        status=Verdict.NEEDS_HUMAN,
        confidence="high",
        summary="The ticket is embargoed, so the agent does not work on it.",
        next_step="Handle it under the embargo process.",
    )


def over_budget(cap: BudgetSpent) -> InvestigationResult:
    assert isinstance(cap.known, InvestigationResult)
    next_step = "Sweep again; it stays eligible."
    return cap.known.revised(summary=f"The ticket needs the model, but {cap}.", next_step=next_step)


def failed(key: str, error: CollectionError, known: InvestigationResult | None) -> InvestigationResult:
    advice = "Run it again later." if error.retryable else "Mend the cause, then run it again."
    failure = record(error.step or "collect", "failure", str(error)).model_copy(
        update={"retryable": error.retryable}
    )
    known = known or InvestigationResult(
        ticket=key, package=None, cves=[], status=Verdict.ERROR, confidence="low", summary=""
    )
    return known.revised(
        status=Verdict.ERROR,
        summary=error.report,
        next_step=f"{advice} The ticket stays eligible.",
        collection_records=[*known.collection_records, failure],
    )


def sentence(text: str, *, capital: bool = True) -> str:
    first = text.split(" ", 1)[0]
    # Names, paths and URLs keep their case.
    is_word = first in ("the", "a", "no", "nothing", "neither", "line", "upstream")
    opening = text[:1].upper() if capital and is_word else text[:1]
    return opening + text[1:] + ("" if text.endswith(".") else ".")


def _affected(facts: Facts) -> Evidence:
    if facts.ticket.affected or facts.analysis is None:
        return Evidence(kind="ticket", detail="The ticket states that the package is affected.")
    quote = None if facts.analysis.comment.restricted else facts.analysis.values("assessment")[0][:_MAX_QUOTE]
    detail = f"The analysis finds {facts.built_nvr or facts.package} affected."
    return Evidence(kind="analysis", detail=detail, quote=quote)


def _with_report(base: InvestigationResult, outcome: Outcome, caveats: Sequence[str]) -> InvestigationResult:
    report = outcome.report.model_copy(update={"caveats": [*outcome.report.caveats, *caveats]})
    return base.revised(evidence=list(dict.fromkeys([*base.evidence, *outcome.evidence])), backport=report)
