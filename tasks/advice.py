"""Adds the update that would fix the flaw to a result's next step."""

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.decisions.origin import metadata_of
from cve_agent.package.components.manifests import vendored_pins
from cve_agent.remedies.upstream.advice import update_advice
from cve_agent.result import InvestigationResult, Verdict
from tasks.case import Case
from tasks.step import step


def advise(case: Case, result: InvestigationResult) -> InvestigationResult:
    if result.status not in (Verdict.NEEDS_CHANGE, Verdict.NEEDS_HUMAN):
        return result
    fixed_in = case.analysis.fixed_in if case.analysis and case.analysis.comment.trusted else []
    # The feeds are slow and rate-limited, so they are asked only where a person would otherwise search.
    ask_feeds = bool(case.claim.links) and not fixed_in and not result.file_actions
    if not (fixed_in or case.advisories or ask_feeds):
        return result
    collected = len(case.records)
    try:
        advice = _find_update(case, fixed_in, ask_feeds=ask_feeds)
    except (CollectionError, Unsupported) as error:
        case.record("find-update", "limitation", str(error))
        advice = None
    opening = "Instead of a backport:" if result.file_actions else "If it is affected, an update fixes it:"
    return result.revised(
        next_step=f"{result.next_step or ''} {opening} {advice}".strip() if advice else result.next_step,
        collection_records=result.collection_records + case.records[collected:],
    )


@step("find-update")
def _find_update(case: Case, fixed_in: list[str], *, ask_feeds: bool) -> str | None:
    source = case.source
    if ask_feeds:
        case.advisories = case.services.discovery.advisories(case.subject.cves[0], case.records)
    products = (metadata_of(source.checkout) or {}).get("cve_product") or []
    component = next(iter(case.ticket.affected_components), None)
    if not component and case.analysis and case.analysis.is_about_bundled_code:
        # Its fixed versions are those of some bundled component, and must not be taken for the package's.
        fixed_in = []
    return update_advice(
        case.package,
        source.spec.builds[0].version,
        source.spec_name,
        fixed_in=fixed_in,
        component=component,
        advisories=case.advisories,
        pins=vendored_pins(source),
        products=map(str, products if isinstance(products, list) else [products]),
    )
