"""What code has found, put before the model ahead of its first call."""

from collections.abc import Callable, Iterator
from functools import partial

from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.observation import CLEARS, EITHER_WAY, Conclusion, Observation
from cve_agent.decisions.investigation.tools import fix_check, sboms, text
from cve_agent.decisions.vetting import VettedFix
from cve_agent.package.components.survey import Survey
from cve_agent.result import EvidenceKind

MAX_COMPONENTS = 5
_MAX_COPIES = 20
Check = tuple[str, EvidenceKind, Callable[[], Observation]]


def checks(inquiry: Inquiry) -> Iterator[Check]:
    found = inquiry.question.found
    if isinstance(found.fix, VettedFix):
        yield "check_known_fix", "fix_check", partial(fix_check.check_known_fix, inquiry, found.fix)
    for survey in found.surveys[:MAX_COMPONENTS]:
        yield "match_sbom", "sbom", partial(_sbom_hits, inquiry, survey)
        yield "match_spec", "spec", partial(_copies, inquiry, survey)
    if len(found.surveys) == 1 and inquiry.claim.ranges:
        yield "compare_versions", "spec", partial(_versions, inquiry, found.surveys[0])
    if found.surveys and not any(survey.is_package or survey.ships for survey in found.surveys):
        yield "scan_for_components", "source", partial(_traces, inquiry)
    if patches := fix_check.patches_for_the_cve(inquiry):
        yield "check_carried_patches", "fix_check", partial(fix_check.check_carried, inquiry, patches)


def _sbom_hits(inquiry: Inquiry, survey: Survey) -> Observation:
    found = sboms.search_sbom(inquiry, text.Query.model_construct(query=survey.name))
    found.result.update(component=survey.name)
    return found


def _copies(inquiry: Inquiry, survey: Survey) -> Observation:
    provenance = inquiry.provenance()
    result = {
        "component": survey.name,
        "is_the_package": survey.is_package,
        "shown_to_ship": survey.ships,
        "copies": [str(copy) for copy in survey.copies[:_MAX_COPIES]],
        "named_in": survey.traces,
        "truncated": len(survey.copies) > _MAX_COPIES,
        "provenance": provenance,
    }
    outcome = text.outcome(result, bool(survey.copies or survey.traces))
    details = {"copies_count": len(survey.copies), **provenance}
    # The package's own version says nothing until it is compared with a range.
    is_telling = survey.copies and not survey.is_package
    return Observation("spec", result, outcome, details, EITHER_WAY if is_telling else ())


def _versions(inquiry: Inquiry, survey: Survey) -> Observation:
    doubt = survey.why_not_outside(inquiry.claim.ranges)
    result = {
        "versions": sorted({copy.version or "unknown" for copy in survey.copies})[:_MAX_COPIES],
        "affected": inquiry.claim.ranges,
        "all_outside_the_ranges": doubt is None,
        "not_shown_because": doubt,
    }
    details = {"all_outside_the_ranges": doubt is None}
    return Observation("spec", result, "success", details, {Conclusion.AFFECTED} if doubt else CLEARS)


def _traces(inquiry: Inquiry) -> Observation:
    surveys, provenance = inquiry.question.found.surveys, inquiry.provenance()
    doubt = next(filter(None, (survey.why_not_absent() for survey in surveys)), None)
    traces = list(dict.fromkeys(trace for survey in surveys for trace in survey.traces))
    result = {
        "files_that_name_a_component": traces[:_MAX_COPIES],
        "absent_from_sbom_packaging_and_source": doubt is None,
        "inconclusive_because": doubt,
        "provenance": provenance,
    }
    is_blind = any(survey.blind_spot for survey in surveys)
    details = {"paths_count": len(traces), "absent": doubt is None, **provenance}
    return Observation(
        "source", result, "partial" if is_blind else "success", details, () if doubt else CLEARS
    )
