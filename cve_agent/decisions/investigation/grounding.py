"""Decides what becomes of the model's answer. It judges no wording, so a clear is only ever a proposal.

1. Every citation names something that the model was shown, and its quote is there.
2. Nothing that code has found contradicts the answer, cited or not.
3. At least one citation is of a kind that bears on the answer, for every CVE of the ticket.
4. Only commits that the model was shown are passed on. The caller vets them.
"""

from dataclasses import replace

from cve_agent.base.errors import Unsupported
from cve_agent.base.identifiers import cve_ids
from cve_agent.decisions.investigation.answer import Answer, Citation
from cve_agent.decisions.investigation.commits import shown_link
from cve_agent.decisions.investigation.contradictions import contradiction
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.observation import Conclusion
from cve_agent.decisions.investigation.question import Finding
from cve_agent.result import Evidence, Proposal, Verdict

_REVIEW = "Settle the open question by hand, starting from the evidence listed."
_NEXT_STEPS = {
    Verdict.NEEDS_CHANGE: "Update the package to a fixed release, or backport the fix by hand.",
    Verdict.ALREADY_FIXED: "If the evidence holds, set Fixed in Build.",
    Verdict.NOT_AFFECTED: "If the evidence holds, set the VEX justification and close as Not a Bug.",
    Verdict.NO_UPSTREAM_FIX: "Label the ticket cve-next-release and wait for upstream.",
    Verdict.NEEDS_HUMAN: _REVIEW,
}
_CONCLUSIONS = {
    "needs_change": Conclusion.AFFECTED,
    "no_upstream_fix": Conclusion.NO_FIX,
    "already_fixed": Conclusion.FIXED,
}
_NEEDED = {
    Conclusion.AFFECTED: "check, source, SBOM entry or trusted analysis that bears on it",
    Conclusion.NO_FIX: "passage of the trusted analysis or of upstream's own advisory",
}


def needs_human(reason: str, evidence: tuple[Evidence, ...] = ()) -> Finding:
    return Finding(
        status=Verdict.NEEDS_HUMAN, confidence="low", summary=reason, next_step=_REVIEW, evidence=evidence
    )


def ground(inquiry: Inquiry, answer: Answer) -> Finding:
    faults = [_fault(inquiry, citation) for citation in answer.evidence]
    real = [citation for citation, fault in zip(answer.evidence, faults, strict=True) if not fault]
    status = Verdict(answer.status)
    finding = Finding(
        status=status,
        confidence=answer.confidence,
        summary=answer.summary,
        next_step=_NEXT_STEPS[status],
        evidence=tuple(_evidence(inquiry, citation) for citation in real),
    )
    if status is Verdict.NEEDS_HUMAN:
        return finding
    try:
        for number, fault in enumerate(faults, 1):
            _refuse(fault and f"its evidence item {number} {fault}")  # 1
        conclusion = _conclusion(inquiry, answer)
        _refuse(contradiction(inquiry, conclusion))  # 2
        _require_grounds(inquiry, answer, conclusion)  # 3
    except Unsupported as gap:
        refused = f"The model answered {status}, which is not accepted: {gap}."
        return needs_human(f"{refused} Its unverified reasoning: {answer.summary}", finding.evidence)
    if status is Verdict.NEEDS_CHANGE:
        return _with_links(inquiry, finding, real)  # 4
    finding = replace(finding, confidence="medium")
    return finding if status is Verdict.NO_UPSTREAM_FIX else _proposed(inquiry, finding, answer, conclusion)


def _refuse(gap: str | None) -> None:
    if gap:
        raise Unsupported(gap)


def _ref(citation: Citation) -> str:
    """`ticket_facts.discussion[2].body` is the field `discussion`."""
    return citation.ref.strip().removeprefix("ticket_facts.").partition("[")[0].partition(".")[0]


def _fault(inquiry: Inquiry, citation: Citation) -> str | None:
    observation = inquiry.observations.get(_ref(citation))
    if observation is None:
        return "refers to no fact or tool result of this run"
    if citation.quote and not observation.holds(citation.quote):
        return f"quotes text that is not in {_ref(citation)}"
    return None


def _evidence(inquiry: Inquiry, citation: Citation) -> Evidence:
    link = shown_link(inquiry, citation.url) if citation.url else None
    return Evidence(
        kind="upstream_commit" if link else inquiry.observations[_ref(citation)].kind,
        detail=citation.detail,
        ref=_ref(citation),
        quote=citation.quote or None,
        url=link.url if link else None,
    )


def _conclusion(inquiry: Inquiry, answer: Answer) -> Conclusion:
    if answer.status != "not_affected":
        return _CONCLUSIONS[answer.status]
    _refuse(None if answer.vex_justification else "it gives no VEX justification")
    if answer.vex_justification == "Component not Present":
        return Conclusion.COMPONENT_ABSENT
    if answer.vex_justification != "Vulnerable Code not Present":
        return Conclusion.NOT_EXPLOITABLE
    cited = (inquiry.observations[_ref(item)] for item in _grounds(inquiry, answer, Conclusion.NOT_BUILT))
    quotes_packaging = any(observation.kind == "package_file" for observation in cited)
    return Conclusion.NOT_BUILT if quotes_packaging else Conclusion.CODE_ABSENT


def _grounds(inquiry: Inquiry, answer: Answer, conclusion: Conclusion) -> list[Citation]:
    seen = inquiry.observations
    return [item for item in answer.evidence if seen[_ref(item)].is_grounds(conclusion, item.quote or "")]


def _require_grounds(inquiry: Inquiry, answer: Answer, conclusion: Conclusion) -> None:
    grounds = _grounds(inquiry, answer, conclusion)
    needed = _NEEDED.get(
        conclusion, "check that found this, and no passage of the package or a trusted source"
    )
    _refuse(None if grounds else f"it cites no {needed}")
    if conclusion is Conclusion.AFFECTED:
        return
    _refuse("the model itself has low confidence" if answer.confidence == "low" else None)
    if len(inquiry.claim.cves) > 1 and conclusion is not Conclusion.COMPONENT_ABSENT:
        named = cve_ids("\n".join(item.quote or "" for item in grounds))
        unnamed = ", ".join(cve for cve in inquiry.claim.cves if cve not in named)
        _refuse(unnamed and f"no quoted evidence is specific to {unnamed}")


def _proposed(inquiry: Inquiry, finding: Finding, answer: Answer, conclusion: Conclusion) -> Finding:
    reasoning = answer.summary
    if conclusion is Conclusion.NOT_BUILT and (held := contradiction(inquiry, Conclusion.CODE_ABSENT)):
        reasoning += f" This rests on how the package is built, since {held}."
    if conclusion is Conclusion.FIXED:
        proposal = Proposal(status=Verdict.ALREADY_FIXED, reasoning=reasoning)
    else:
        justification = answer.vex_justification
        proposal = Proposal(status=Verdict.NOT_AFFECTED, vex_justification=justification, reasoning=reasoning)
    summary = f"The model proposes {proposal.status}, which code cannot prove: {reasoning}"
    return replace(finding, status=Verdict.NEEDS_HUMAN, summary=summary, proposal=proposal)


def _with_links(inquiry: Inquiry, finding: Finding, citations: list[Citation]) -> Finding:
    shown = [shown_link(inquiry, citation.url) for citation in citations if citation.url]
    # Half a fix would be published under the CVE's name, so one doubtful commit withholds them all.
    if None in shown:
        note = "The commits that it cites are set aside, as one appears in no fact or tool result."
        return replace(finding, summary=f"{finding.summary} {note}")
    return replace(finding, links=tuple(dict.fromkeys(filter(None, shown))))
