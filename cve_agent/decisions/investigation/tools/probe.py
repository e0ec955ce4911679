"""One look into an upstream repository's history and advisories."""

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.identifiers import cve_ids
from cve_agent.base.schema import Section
from cve_agent.decisions.investigation.commits import is_upstream
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.observation import ABSENCES, CLEARS, Conclusion, Observation, refusal
from cve_agent.decisions.investigation.tools import text
from cve_agent.remedies.upstream.probe import ProbeFailure, ProbeResult, probe
from cve_agent.result import Outcome
from cve_agent.services.forges.repository import identity, repository_of

_CAVEAT = (
    "An unresolved candidate is no evidence. Finding none does not mean that no fix exists. "
    "Whether a patch applies does not show affectedness or that the fix is included."
)


class Target(Section):
    url: text.Name
    """The official upstream repository, over HTTPS."""
    cve: text.Name | None = None
    """Needed only if the ticket has several."""
    fix_commit: text.Name | None = None
    base_commit: text.Name | None = None
    """The exact commit that is shipped, such as an npm gitHead, to test the fix's ancestry."""


def probe_upstream(inquiry: Inquiry, target: Target) -> Observation:
    """Search an upstream Git repository's history and advisories for the CVE or a fix commit. Once only."""
    if inquiry.probe_used:
        raise Unsupported("the one upstream probe of this ticket is used up")
    cve = (target.cve or inquiry.claim.cves[0]).upper()
    if cve not in inquiry.claim.cves:
        return refusal("upstream", "that is not a CVE of this ticket", final=False)
    try:
        found = probe(
            target.url,
            cve,
            fix_commit=target.fix_commit,
            base_commit=target.base_commit,
            forges=inquiry.question.forges.settings,
            settings=inquiry.question.discovery_settings,
        )
        observation = _observed(inquiry, found, cve, target.base_commit)
    except Unsupported as reason:
        observation = refusal("upstream", str(reason))
    inquiry.probe_used = True
    return observation


def partial_details(error: CollectionError) -> dict[str, str]:
    """What a probe had found when the network failed."""
    found = error.partial if isinstance(error, ProbeFailure) else None
    return _details(found) if found and (found.candidates or found.advisories) else {}


def _details(found: ProbeResult) -> dict[str, str]:
    return {
        "repository": found.repository,
        "resolved": " ".join(candidate.commit for candidate in found.candidates if candidate.resolved),
        "candidates_count": str(len(found.candidates)),
        "advisories_count": str(len(found.advisories)),
    }


def _observed(inquiry: Inquiry, found: ProbeResult, cve: str, base: str | None) -> Observation:
    is_own, base_ships = is_upstream(inquiry, found.repository), _ships(inquiry, found, base)
    result = {**found.model_dump(), "is_known_upstream": is_own, "base_is_shipped": base_ships}
    for candidate in result["candidates"]:
        # An id that git cannot find must not become a commit that the model was shown.
        candidate["commit"] = candidate["commit"] if candidate["resolved"] else None
    resolved = [candidate for candidate in found.candidates if candidate.resolved]
    fixes = [item for item in resolved if item.claims_fix and item.changes_source and item.on_a_branch]
    # An excerpt from a list of advisories runs into its neighbours, whose words are not about this CVE.
    excerpts = [item.text for item in found.advisories if is_own and set(cve_ids(item.text)) <= {cve}]
    passages: list[str] | None = excerpts
    bears_on, contradicts = CLEARS | {Conclusion.NO_FIX}, {}
    if any(item.changes_source and item.source != "supplied" for item in resolved) or fixes:
        contradicts[Conclusion.NO_FIX] = "the probe found a commit for the CVE"
    if base_ships and any(item.ancestor_of_base is False and item.applies_to_base for item in fixes):
        bears_on, passages = frozenset({Conclusion.AFFECTED}), None
        contradicts |= dict.fromkeys(
            [*ABSENCES, Conclusion.FIXED], "the shipped release lacks an upstream fix"
        )
    elif base_ships and fixes and not found.more_candidates and all(c.ancestor_of_base for c in resolved):
        bears_on, passages = frozenset({Conclusion.FIXED}), None
    outcome: Outcome = "success" if resolved or found.advisories else "empty"
    if len(resolved) < len(found.candidates) or found.base_commit_resolved is False:
        outcome = "partial"
    return Observation(
        "upstream", {**result, "caveat": _CAVEAT}, outcome, _details(found), bears_on, passages, contradicts
    )


def _ships(inquiry: Inquiry, found: ProbeResult, base: str | None) -> bool:
    """The model chooses the base, and any fix is an ancestor of a late enough one."""
    published = repository_of(inquiry.shipped_commits.get(base or "", ""), inquiry.question.forges.settings)
    return published is not None and identity(published.url) == identity(found.repository)
