"""Looks upstream for what the ticket does not say: the fix, and the release to update to."""

from contextlib import suppress

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.decisions.origin import metadata_of, upstream_of
from cve_agent.remedies.upstream.outcome import Discovered
from cve_agent.result import Evidence
from tasks.case import Case
from tasks.fixes import Fetched, fetch_patches, not_included
from tasks.step import run_step


def fetch_discovered(case: Case) -> Fetched | None:
    """Raises Unsupported if there are candidates, but no single fix among them."""
    found = _discover(case)
    if found and found.outcome == "ambiguous":
        raise Unsupported(f"the ticket names no fix, and the search for one is ambiguous: {found.reason}")
    if not found or not found.links:
        return None
    return Fetched(
        "discovery",
        fetch_patches(case, case.discovered),
        found.links,
        caveats=[
            f"The ticket names no fix. These commits were found because {found.reason}.",
            *not_included(found.follow_ups),
        ],
        incomplete="the commits were found by a search, which may have missed a part of the fix",
    )


def look_again(case: Case) -> bool:
    """Whether upstream has a fix for a ticket that names none. An outage counts as no."""
    with suppress(CollectionError, Unsupported):
        if not case.claim.names_fix:
            _discover(case)
    return bool(case.discovered)


def _discover(case: Case) -> Discovered | None:
    if len(case.subject.cves) != 1 or not case.settings.discovery.sources:
        return None
    source, cve = case.source, case.subject.cves[0]
    question = (
        cve,
        upstream_of(source, case.settings.forges),
        source.spec.builds[0].version,
        metadata_of(source.checkout),
    )
    found = run_step("discover-fix", lambda: case.services.discovery.find(*question))
    case.records += found.records
    case.evidence += found.evidence
    case.advisories = found.advisories
    case.discovered = [link.url for link in found.links]
    if found.outcome == "nothing":
        case.evidence.append(Evidence(kind="upstream", detail=found.reason))
    return found
