"""Decides whether the model's verdict stands.

1. Every citation names something that the model was shown, and its quote is there.
2. The cited passages are of a kind that can carry the verdict, for every CVE of the ticket.
3. Nothing seen in this run contradicts it, cited or not.
4. What clears a package was read from the spec that has the built NVR.
5. Only commits that the model was shown are passed on. The caller checks whose they are.
"""

from collections.abc import Callable

from cve_agent.base.errors import Unsupported
from cve_agent.decisions.investigation.answer import Answer, Citation
from cve_agent.decisions.investigation.case import Finding
from cve_agent.decisions.investigation.claims.exclusions import leaves_out
from cve_agent.decisions.investigation.claims.flaw import Component, words
from cve_agent.decisions.investigation.claims.patches import naming_patches
from cve_agent.decisions.investigation.claims.versions import predates
from cve_agent.decisions.investigation.commits import same_change, shown_link
from cve_agent.decisions.investigation.components import MAX_COMPONENTS, surviving_copy
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.ledger import Claim, Support
from cve_agent.decisions.investigation.tools.package_files import text_files
from cve_agent.remedies.upstream.leads import fixed_releases
from cve_agent.result import Evidence, Verdict, VexJustification
from cve_agent.services.forges.branches import closeness
from cve_agent.services.forges.links import Link

_FIX_LABEL = "upstream-fix-available"
_REVIEW = "Settle the open question by hand, starting from the evidence listed."
_OTHER_ABSENCE: dict[VexJustification | None, VexJustification] = {
    "Component not Present": "Vulnerable Code not Present",
    "Vulnerable Code not Present": "Component not Present",
}
_NEXT_STEPS = {
    Verdict.NEEDS_CHANGE: "Update the package to a fixed release, or backport the fix by hand.",
    Verdict.ALREADY_FIXED: "Check the evidence, then set Fixed in Build.",
    Verdict.NOT_AFFECTED: "Check the evidence, then set the VEX justification and close as Not a Bug.",
    Verdict.NO_UPSTREAM_FIX: "Label the ticket cve-next-release and wait for upstream.",
    Verdict.NEEDS_HUMAN: _REVIEW,
}


def needs_human(reason: str, evidence: list[Evidence] | None = None) -> Finding:
    return Finding(
        status=Verdict.NEEDS_HUMAN,
        confidence="low",
        summary=reason,
        next_step=_REVIEW,
        evidence=evidence or [],
    )


def ground(inquiry: Inquiry, answer: Answer) -> Finding:
    """People and models mix up the two "not present" justifications, so the evidence chooses between them."""
    finding = _grounded(inquiry, answer)
    other = _OTHER_ABSENCE.get(answer.vex_justification) if answer.status == "not_affected" else None
    if other and finding.status is Verdict.NEEDS_HUMAN:
        second = _grounded(inquiry, answer.model_copy(update={"vex_justification": other}))
        return second if second.status is Verdict.NOT_AFFECTED else finding
    return finding


def _grounded(inquiry: Inquiry, answer: Answer) -> Finding:
    faults = [_fault(inquiry, citation) for citation in answer.evidence]
    sound = [citation for citation, fault in zip(answer.evidence, faults, strict=True) if not fault]
    evidence = [_evidence(inquiry, citation) for citation in sound]
    status = Verdict(answer.status)
    finding = Finding(
        status=status,
        confidence=answer.confidence,
        summary=answer.summary,
        next_step=_NEXT_STEPS[status],
        evidence=evidence,
    )
    if status is Verdict.NEEDS_HUMAN:
        return finding
    try:
        for number, fault in enumerate(faults, 1):  # 1
            _require(not fault, f"its evidence item {number} {fault}")
        basis = _RULES[status](inquiry, answer, _cited(inquiry, sound))  # 2, 3, 4
    except Unsupported as gap:
        claim = f"The model answered {status}, which is not accepted: {gap}."
        return needs_human(f"{claim} Its unverified reasoning: {answer.summary}", evidence)
    if status is Verdict.NEEDS_CHANGE:
        return _with_fix(inquiry, finding, sound)  # 5
    return finding.model_copy(
        update={
            "confidence": answer.confidence if all(item.conclusive for item in basis) else "medium",
            "vex_justification": answer.vex_justification if status is Verdict.NOT_AFFECTED else None,
        }
    )


def _require(condition: object, gap: str) -> None:
    if not condition:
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


def _cited(inquiry: Inquiry, citations: list[Citation]) -> list[Support]:
    return [
        support
        for citation in citations
        for support in inquiry.observations[_ref(citation)].supports
        if support.is_quoted_by(citation.quote or "")
    ]


def _of(claim: Claim, cited: list[Support]) -> list[Support]:
    return [support for support in cited if support.claim is claim]


def _uncontradicted(inquiry: Inquiry, claim: Claim) -> None:
    for observation in inquiry.observations.values():
        _require(claim not in observation.rules_out, observation.rules_out.get(claim, ""))


def _require_closing(inquiry: Inquiry, answer: Answer, basis: list[Support], needed: str) -> None:
    """What the three verdicts that end or pause the work have in common."""
    _require(basis, f"it cites no {needed}")
    _require(answer.confidence != "low", "the model itself has low confidence")
    if len(inquiry.flaw.cves) > 1:
        open_cves = sorted(inquiry.flaw.cves.difference(*(support.cves for support in basis)))
        _require(not open_cves, f"no cited evidence is specific to {', '.join(open_cves)}")


def _require_built(inquiry: Inquiry) -> None:
    spec, built = inquiry.spec_nvr or "of unknown NVR", inquiry.facts.built_nvr or "unknown"
    _require(inquiry.spec_is_built, f"the inspected spec is {spec}, while the built NVR is {built}")


def _needs_change(inquiry: Inquiry, _: Answer, cited: list[Support]) -> list[Support]:
    _uncontradicted(inquiry, Claim.AFFECTED)
    needed = "fix check that applies, flawed source, shipped copy of the component or trusted analysis"
    _require(basis := _of(Claim.AFFECTED, cited), f"it cites no {needed}")
    return basis


def _already_fixed(inquiry: Inquiry, answer: Answer, cited: list[Support]) -> list[Support]:
    _uncontradicted(inquiry, Claim.FIXED)
    basis = _of(Claim.FIXED, cited)
    needed = "present upstream fix, applied patch for the CVE, or line of the source that calls it fixed"
    _require_closing(inquiry, answer, basis, needed)
    _require_built(inquiry)
    if all(support.passage for support in basis):
        _require_credible(inquiry)
    proofs = [support for support in basis if support.conclusive]
    return proofs if proofs and len(inquiry.flaw.cves) == 1 else basis


def _require_credible(inquiry: Inquiry) -> None:
    """A note or a patch's name only says that the flaw is fixed, so the rest of the package must agree."""
    patches = list(naming_patches(inquiry.source.spec, text_files(inquiry)[0], inquiry.flaw.cves))
    for patch in patches:
        _require(not patch.objection, patch.objection or "")
    analysis, version = inquiry.flaw.analysis, inquiry.source.spec.builds[0].version
    if analysis and not analysis.is_about_bundled_code and not any(patch.fixes for patch in patches):
        # The note may describe a first attempt, which a later release completed.
        for fixed in analysis.fixed_in:
            later = closeness(fixed, version) and predates(version, f">= {fixed}")
            _require(not later, f"the analysis puts the fix in {fixed}, after the shipped {version}")


def _no_upstream_fix(inquiry: Inquiry, answer: Answer, cited: list[Support]) -> list[Support]:
    _require(inquiry.case.known_fix is None, "a fix is known")
    _require(not inquiry.case.fix_obstacle, "commits for the flaw were named or found")
    _require(_FIX_LABEL not in map(str.lower, inquiry.facts.labels), f"the ticket is labelled {_FIX_LABEL}")
    _require(not fixed_releases(inquiry.case.advisories), "a public record names a fixed release")
    _uncontradicted(inquiry, Claim.NO_FIX)
    for observation in inquiry.observations.values():
        _require(not _of(Claim.FIXED, observation.supports), "the package itself speaks of a fix")
    # A statement about another CVE says nothing of this one.
    basis = [item for item in _of(Claim.NO_FIX, cited) if not item.cves or item.cves & inquiry.flaw.cves]
    needed = "quoted statement, by upstream or the trusted analysis, that no fix exists"
    _require_closing(inquiry, answer, basis, needed)
    return basis


def _not_affected(inquiry: Inquiry, answer: Answer, cited: list[Support]) -> list[Support]:
    if answer.vex_justification == "Component not Present":
        basis = _component_absent(inquiry, cited)
        needed = "scan that found the component absent everywhere, or spec line that removes it"
    else:
        _require(answer.vex_justification, "it gives no VEX justification")
        _require(
            answer.vex_justification == "Vulnerable Code not Present",
            f'code cannot check "{answer.vex_justification}"',
        )
        basis = _built_without(inquiry, cited) or _code_absent(inquiry, cited)
        needed = "setting that leaves the flawed feature out, version older than the flaw, or absent function"
    _require_closing(inquiry, answer, basis, needed)
    _require_built(inquiry)
    return basis


def _component_absent(inquiry: Inquiry, cited: list[Support]) -> list[Support]:
    components = inquiry.flaw.components
    _require(components, "the ticket names no upstream component")
    _require(len(components) <= MAX_COMPONENTS, f"the ticket names more than {MAX_COMPONENTS} components")
    _require(all(item.is_foreign for item in components), "the CVE names the package itself")
    _uncontradicted(inquiry, Claim.COMPONENT_ABSENT)
    if scans := _of(Claim.COMPONENT_ABSENT, cited):
        return scans
    removals = _built_without(inquiry, cited)
    removed = all(any(_names(item, component) for item in removals) for component in components)
    return removals if removed and inquiry.sbom_is_built else []


def _names(support: Support, component: Component) -> bool:
    return any(words(term) <= support.feature for term in component.terms) or (
        words(component.name) <= support.feature
    )


def _built_without(inquiry: Inquiry, cited: list[Support]) -> list[Support]:
    """A fix may apply to code that is never compiled, but then the setting must name all of that code."""
    settings = _of(Claim.BUILT_WITHOUT, cited)
    if not settings:
        return []
    for component in inquiry.flaw.components:
        naming = [item for item in settings if component.is_foreign and _names(item, component)]
        copy = naming and surviving_copy(inquiry, component, naming)
        _require(not copy, copy or "")
        _require(naming or len(inquiry.flaw.components) == 1, f"no cited setting names {component.name}")
    if not inquiry.fix_paths:
        _require(not inquiry.case.known_fix, "the files that the known fix changes are unknown")
        located = any(item.feature <= inquiry.flaw.subject_words for item in settings)
        _require(located, "no fix is known, and the ticket does not place the flaw in the disabled feature")
    for path in sorted(inquiry.fix_paths):
        covered = leaves_out((item.feature for item in settings), path)
        _require(covered, f"the fix changes {path}, which the cited setting does not name")
    return settings


def _code_absent(inquiry: Inquiry, cited: list[Support]) -> list[Support]:
    _uncontradicted(inquiry, Claim.SYMBOL_ABSENT)
    missing = _of(Claim.SYMBOL_ABSENT, cited) if _of(Claim.FIXED_FILE_READ, cited) else []
    return _of(Claim.BELOW_RANGE, cited) or missing


_RULES: dict[Verdict, Callable[[Inquiry, Answer, list[Support]], list[Support]]] = {
    Verdict.NEEDS_CHANGE: _needs_change,
    Verdict.ALREADY_FIXED: _already_fixed,
    Verdict.NOT_AFFECTED: _not_affected,
    Verdict.NO_UPSTREAM_FIX: _no_upstream_fix,
}


def _with_fix(inquiry: Inquiry, finding: Finding, citations: list[Citation]) -> Finding:
    shown = [shown_link(inquiry, citation.url) for citation in citations if citation.url]
    # Half a fix would be published under the CVE's name, so one doubtful commit withholds them all.
    if None in shown:
        return _noted(finding, "a commit that the model cites appears in no fact or tool result")
    if len(inquiry.flaw.cves) > 1:
        return _noted(finding, "the ticket has several CVEs")
    links: list[Link] = list(dict.fromkeys(filter(None, shown)))
    known = inquiry.case.known_fix
    if known is None:
        return finding.model_copy(update={"links": links})
    others = [link for link in links if not _is_part_of_known_fix(inquiry, link)]
    if not others:
        return finding.model_copy(update={"links": list(known.links), "use_known_fix": True})
    return finding.model_copy(update={"links": links if others == links else [*known.links, *others]})


def _is_part_of_known_fix(inquiry: Inquiry, link: Link) -> bool:
    known = inquiry.case.known_fix
    listed = known is not None and any(same_change(link, other) for other in known.links)
    return listed or link.url in inquiry.known_origins


def _noted(finding: Finding, reason: str) -> Finding:
    return finding.model_copy(update={"summary": f"{finding.summary} No backport is prepared: {reason}."})
