"""One look into an upstream repository's history and advisories."""

import re

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.schema import Section
from cve_agent.decisions.investigation.claims.statements import no_fix_statements
from cve_agent.decisions.investigation.commits import is_upstream
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.ledger import CODE_ABSENT, Claim, Observation, Support, refusal
from cve_agent.decisions.investigation.tools import text
from cve_agent.remedies.upstream.probe import Excerpt, ProbeFailure, ProbeResult, probe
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
    cve = (target.cve or next(iter(inquiry.facts.cves), "")).upper()
    if cve not in inquiry.flaw.cves:
        return refusal("upstream", "that is not a CVE of this ticket", final=False)
    try:
        found = probe(
            target.url,
            cve,
            fix_commit=target.fix_commit,
            base_commit=target.base_commit,
            forges=inquiry.case.settings.forges,
            settings=inquiry.case.settings.discovery,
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
    supports = [item for excerpt in found.advisories for item in _no_fix(excerpt, cve)] if is_own else []
    rules_out = {}
    if any(item.changes_source and item.source != "supplied" for item in resolved) or fixes:
        rules_out[Claim.NO_FIX] = "the probe found a commit for the CVE"
    if base_ships and any(item.ancestor_of_base is False and item.applies_to_base for item in fixes):
        supports.append(Support(Claim.AFFECTED))
        rules_out |= dict.fromkeys([*CODE_ABSENT, Claim.FIXED], "the shipped release lacks an upstream fix")
    elif base_ships and fixes and not found.more_candidates and all(c.ancestor_of_base for c in resolved):
        supports.append(Support(Claim.FIXED, cves=frozenset({cve})))
    outcome: Outcome = "success" if resolved or found.advisories else "empty"
    if len(resolved) < len(found.candidates) or found.base_commit_resolved is False:
        outcome = "partial"
    return Observation(
        "upstream", {**result, "caveat": _CAVEAT}, outcome, _details(found), supports, rules_out
    )


def _ships(inquiry: Inquiry, found: ProbeResult, base: str | None) -> bool:
    """The model chooses the base, and any fix is an ancestor of a late enough one."""
    published = repository_of(inquiry.shipped_commits.get(base or "", ""), inquiry.case.settings.forges)
    return published is not None and identity(published.url) == identity(found.repository)


def _no_fix(excerpt: Excerpt, cve: str) -> list[Support]:
    # An excerpt may begin and end within a line, and one from a list of advisories runs into its neighbours.
    lines = excerpt.text.replace("\r\n", "\n").split("\n")[:-1]
    whole = "\n".join(line for number, line in enumerate(lines) if number or cve in line.upper())
    is_dedicated = cve in excerpt.path.upper()
    return [
        Support(Claim.NO_FIX, statement.passage, frozenset({cve}))
        for statement in no_fix_statements(re.sub(r"(?<!\n)\n(?!\n)", " ", whole))
        if statement.cves == {cve} or (is_dedicated and not statement.cves)
    ]
