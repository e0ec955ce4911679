"""The ticket's facts as the model sees them, and the checks that code runs before the first call."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from cve_agent.decisions.investigation import components
from cve_agent.decisions.investigation.claims.statements import no_fix_statements, speaks_of_a_fix
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.ledger import Claim, Observation, Support
from cve_agent.decisions.investigation.tools.fix_check import check_known_fix
from cve_agent.result import EvidenceKind
from cve_agent.services.forges.links import find_links
from cve_agent.services.model.interface import Json
from cve_agent.services.tickets.analysis import Analysis

MAX_TEXT_CHARS = 12_000
MAX_DISCUSSION_CHARS = 24_000
MAX_REMARKS = 50
_BUILD_FIELDS = ("built_nvr", "sbom_nvr", "sbom_url")
_PROSE_FIELDS = {"summary": "the summary", "description": "the description", "discussion": "a comment"}
_CUT = " [cut]"

Check = tuple[str, EvidenceKind, Callable[[], Observation]]


def ticket_facts(inquiry: Inquiry) -> Json:
    """Each field is entered as an observation under its own name."""
    facts = inquiry.facts.model_dump(mode="json")
    for key in ("summary", "description", "cve_analysis_block"):
        facts[key] = facts[key] and _clip(facts[key], MAX_TEXT_CHARS)
    remarks = _newest(facts["discussion"])
    if omitted := len(facts["discussion"]) - len(remarks):
        facts["older_comments_omitted"] = omitted
    facts["discussion"] = remarks
    if inquiry.case.fix_obstacle:
        facts["fix_obstacle"] = inquiry.case.fix_obstacle
    for key, value in facts.items():
        observation = Observation("build" if key in _BUILD_FIELDS else "ticket", {key: value})
        # Text that anyone can write proves nothing, but it can raise a doubt.
        if key in _PROSE_FIELDS and (sign := _sign_of_a_fix(inquiry, observation.text)):
            observation = replace(observation, rules_out={Claim.NO_FIX: f"{_PROSE_FIELDS[key]} {sign}"})
        inquiry.observations[key] = observation
    if analysis := inquiry.flaw.analysis:
        inquiry.observations["cve_analysis_block"] = _analysis(inquiry, analysis, facts["cve_analysis_block"])
    return facts


def _sign_of_a_fix(inquiry: Inquiry, text: str) -> str | None:
    if find_links(text, inquiry.case.settings.forges):
        return "links to a commit or pull request"
    return "speaks of a fix or a fixed version" if speaks_of_a_fix(text) else None


def _clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + _CUT


def _newest(remarks: list[Json]) -> list[Json]:
    kept: list[Json] = []
    left = MAX_DISCUSSION_CHARS
    for remark in reversed(remarks[-MAX_REMARKS:]):
        if left > 0:
            kept.append({**remark, "body": _clip(remark["body"], min(left, MAX_TEXT_CHARS))})
            left -= len(kept[-1]["body"])
    return kept[::-1]


def _analysis(inquiry: Inquiry, analysis: Analysis, shown: str) -> Observation:
    rules_out = {}
    if analysis.fixed_in or _sign_of_a_fix(inquiry, analysis.block):
        rules_out[Claim.NO_FIX] = "the analysis names a fix or a fixed version"
    supports = [Support(Claim.AFFECTED, shown), *no_fix_statements(analysis.block)]
    return Observation("analysis", {"cve_analysis_block": shown}, supports=supports, rules_out=rules_out)


def checks(inquiry: Inquiry) -> Iterator[Check]:
    named = inquiry.flaw.components
    if known := inquiry.case.known_fix:
        yield "check_known_fix", "fix_check", partial(check_known_fix, inquiry, known)
    for component in named[: components.MAX_COMPONENTS]:
        yield "match_sbom", "sbom", partial(components.sbom_hits, inquiry, component)
        yield "match_spec", "spec", partial(components.spec_hits, inquiry, component)
    if len(named) == 1 and components.affected_ranges(inquiry):
        yield "compare_versions", "spec", partial(components.version_check, inquiry, named[0])
    # This one downloads the source, so it waits until the cheaper checks have found nothing.
    seen = any(Claim.COMPONENT_ABSENT in found.rules_out for found in inquiry.observations.values())
    if 0 < len(named) <= components.MAX_COMPONENTS and not seen and all(item.is_foreign for item in named):
        yield "scan_for_components", "source", partial(components.component_scan, inquiry)
