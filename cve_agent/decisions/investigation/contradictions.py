"""What speaks against a conclusion, whether the model cites it or not. No rule here reads prose."""

from collections.abc import Iterator

from cve_agent.base.versions import parse_ranges
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.observation import CLEARS, Conclusion
from cve_agent.decisions.investigation.question import Question
from cve_agent.decisions.proof import release_lacks_fix
from cve_agent.decisions.vetting import VettedFix
from cve_agent.remedies.backport.outcome import Declined
from cve_agent.remedies.upstream.leads import fixed_releases
from cve_agent.services.forges.links import find_links
from cve_agent.services.tickets.recommendation import is_recommendation

_FIX_LABEL = "upstream-fix-available"


def contradiction(inquiry: Inquiry, conclusion: Conclusion) -> str | None:
    return next(filter(None, _objections(inquiry, conclusion)), None)


def _objections(inquiry: Inquiry, conclusion: Conclusion) -> Iterator[str | None]:
    claim, found = inquiry.claim, inquiry.question.found
    yield from (seen.contradicts.get(conclusion) for seen in inquiry.observations.values())
    if conclusion in CLEARS:
        yield claim.wrong_subject or claim.wider_subject
        yield found.match.detail if found.match.state == "mismatch" else None
    if conclusion is Conclusion.FIXED:
        yield from _against_fixed(inquiry)
    if conclusion is Conclusion.COMPONENT_ABSENT:
        for survey in found.surveys:
            yield f"{survey.name} is the package itself" if survey.is_package else None
            yield f"the SBOM or the spec shows that {survey.name} ships" if survey.ships else None
    if conclusion is Conclusion.NO_FIX:
        yield from _signs_of_a_fix(inquiry.question)


def _against_fixed(inquiry: Inquiry) -> Iterator[str | None]:
    found = inquiry.question.found
    yield found.fix.second_thoughts
    if isinstance(found.fix, VettedFix):
        # A search always may have missed a commit, whereas a named fix has a gap for a specific reason.
        yield found.fix.gap if found.fix.voucher in ("analysis", "operator") else None
        yield found.unsearched
    yield found.fit.outcome.unfixed if found.fit and isinstance(found.fit.outcome, Declined) else None
    for survey in found.surveys:
        if len({copy.version for copy in survey.copies}) > 1:
            yield f"the package has several versions of {survey.name}"
    if not inquiry.is_patched:
        yield release_lacks_fix(inquiry.claim, found)


def _signs_of_a_fix(question: Question) -> Iterator[str]:
    """Text that anyone can write proves nothing, but it can raise a doubt."""
    ticket, analysis, fix = question.facts.ticket, question.facts.analysis, question.found.fix
    if isinstance(fix, VettedFix):
        yield "a fix is known"
    elif fix.refusal:
        yield "commits for the flaw were named or found"
    comments = (comment.body for comment in ticket.comments if not is_recommendation(comment))
    if find_links("\n".join([ticket.summary, ticket.description, *comments]), question.forges.settings):
        yield "the ticket links to a commit or pull request"
    if _FIX_LABEL in map(str.lower, ticket.labels):
        yield f"the ticket is labelled {_FIX_LABEL}"
    if analysis:
        ranges = (each for text in analysis.ranges for each in parse_ranges(text) or ())
        if analysis.fixed_in or any(each.upper and not each.includes_upper for each in ranges):
            yield "the analysis names a fixed version"
    if fixed_releases(question.advisories):
        yield "a public record names a fixed release"
