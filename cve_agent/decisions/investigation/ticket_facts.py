"""All that the model is told of the ticket."""

from collections.abc import Iterator, Sequence

from cve_agent.decisions.investigation.observation import Conclusion, Observation
from cve_agent.decisions.investigation.question import Question
from cve_agent.decisions.vetting import NoFix
from cve_agent.services.model.interface import Json
from cve_agent.services.tickets.recommendation import is_recommendation
from cve_agent.services.tickets.ticket import Comment

MAX_TEXT_CHARS = 12_000
MAX_DISCUSSION_CHARS = 24_000
MAX_REMARKS = 50
_TICKET_FIELDS = {"labels", "status", "resolution", "fixed_in_build", "affected_components"}
_BUILD_FIELDS = ("built_nvr", "sbom_nvr", "sbom_url")


def ticket_facts(question: Question) -> Json:
    facts, fix = question.facts, question.found.fix
    # The model could repeat a restricted comment in an open one, or in a public merge request.
    ticket = facts.ticket
    analysis = facts.analysis if facts.analysis and not facts.analysis.comment.restricted else None
    trusted = facts.claim.trusted if analysis else None
    comments = [
        comment
        for comment in ticket.comments
        if not (comment.restricted or is_recommendation(comment) or (trusted and comment == trusted.comment))
    ]
    remarks = _newest(comments)
    shown = {
        "ticket": ticket.key,
        "package": facts.package,
        "cves": list(facts.claim.cves),
        "summary": _clip(ticket.summary),
        "description": _clip(ticket.description),
        **ticket.model_dump(include=_TICKET_FIELDS),
        "cve_analysis_block": _clip(analysis.block) if analysis else None,
        "analysis_trusted": trusted is not None,
        "discussion": remarks,
        "built_nvr": facts.built_nvr,
        "sbom_nvr": question.sbom.nvr if question.sbom is not None else None,
        "sbom_url": facts.shipped.sbom.url if facts.shipped.sbom else None,
    }
    if facts.stream:
        shown["stream"] = facts.stream
    if omitted := len(comments) - len(remarks):
        shown["older_comments_omitted"] = omitted
    if isinstance(fix, NoFix) and fix.refusal:
        shown["fix_obstacle"] = fix.refusal
    return shown


def observations_in(shown: Json) -> Iterator[tuple[str, Observation]]:
    """Each field is cited by its name. Only the trusted analysis can carry an answer."""
    for key, value in shown.items():
        if key == "cve_analysis_block" and shown["analysis_trusted"]:
            yield key, Observation("analysis", {key: value}, bears_on=tuple(Conclusion), passages=[value])
        else:
            yield key, Observation("build" if key in _BUILD_FIELDS else "ticket", {key: value})


def _clip(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    return text if len(text) <= limit else f"{text[:limit]} [cut]"


def _newest(comments: Sequence[Comment]) -> list[Json]:
    kept: list[Json] = []
    left = MAX_DISCUSSION_CHARS
    for comment in reversed(comments[-MAX_REMARKS:]):
        if left > 0:
            body = _clip(comment.body, min(left, MAX_TEXT_CHARS))
            kept.append({**comment.model_dump(mode="json", include={"created"}), "body": body})
            left -= len(body)
    return kept[::-1]
