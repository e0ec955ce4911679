"""Checks an upstream fix against the packaged source."""

from collections.abc import Sequence
from dataclasses import replace

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.schema import Section
from cve_agent.decisions.investigation.case import KnownFix
from cve_agent.decisions.investigation.claims.patches import changed_code, cves_patched_by
from cve_agent.decisions.investigation.commits import is_upstream, shown_link
from cve_agent.decisions.investigation.inquiry import MAX_READ_CHARS, Inquiry
from cve_agent.decisions.investigation.ledger import CODE_ABSENT, Claim, Observation, Support, refusal
from cve_agent.decisions.investigation.tools import text
from cve_agent.remedies.backport.check import FixCheck, check_fix
from cve_agent.remedies.upstream.discovery import Discovery
from cve_agent.services.forges.fix import Fix
from cve_agent.services.forges.links import Link
from cve_agent.services.forges.patch_text import message, picked_from
from cve_agent.services.model.interface import Json

_MAX_PATHS = 100
_MEANINGS = {
    "applies": "This diff is absent from the inspected source. That does not show the flaw is reachable.",
    "present": "The inspected source already holds this diff.",
    "both": "It both applies and reverses. Inconclusive.",
    "partly_present": "Only a part of this diff is in the inspected source.",
    "does_not_fit": "It neither applies nor reverses. Inconclusive: the code may differ and still be flawed.",
}


class Commit(Section):
    url: text.Name
    """A commit or pull request that appears in the facts or a tool result."""


def check_upstream_fix(inquiry: Inquiry, arguments: Commit) -> Observation:
    """Test whether a known upstream fix applies to the packaged source or is in it. Once only."""
    inquiry.require_read_budget()
    if inquiry.fix_check_used:
        raise Unsupported("the one fix check of this ticket is used up")
    if (link := shown_link(inquiry, arguments.url)) is None:
        return refusal("fix_check", "that is no commit from the facts or a tool result", final=False)
    if link.refusal:
        raise Unsupported(link.refusal)
    inquiry.prepared()
    try:
        observation = _check(inquiry, [link], inquiry.case.forges.fixes([link]), origin="model")
    except Unsupported as reason:
        observation = refusal("fix_check", str(reason))
    except CollectionError as error:
        # Otherwise a dead link in any comment would fail the ticket on every sweep.
        if error.status != 404:
            raise
        observation = refusal("fix_check", str(error))
    inquiry.fix_check_used = True
    return observation


def check_known_fix(inquiry: Inquiry, known: KnownFix) -> Observation:
    fixes = known.fixes or inquiry.case.forges.fixes(known.links)
    inquiry.known_origins = {fix.origin for fix in fixes}
    found = _check(inquiry, known.links, fixes, origin=known.origin)
    if not known.incomplete:
        return found
    # Any search may miss a commit, whereas a named fix is called incomplete for a specific reason.
    objection = {Claim.FIXED: known.incomplete} if known.origin == "analysis" else {}
    return replace(
        found,
        result={**found.result, "may_be_incomplete": known.incomplete},
        rules_out={**{c: why for c, why in found.rules_out.items() if c is not Claim.AFFECTED}, **objection},
    )


def _check(inquiry: Inquiry, links: Sequence[Link], fixes: Sequence[Fix], *, origin: str) -> Observation:
    cves, is_known = inquiry.flaw.cves, origin != "model"
    changes = [changed_code(fix.patch) for fix in fixes]
    paths = {path for change in changes for path in change}
    named = frozenset(cve for fix in fixes for cve in cves_patched_by(fix.patch, cves))
    from_upstream = all(is_upstream(inquiry, link.repository) for link in links)
    if is_known or from_upstream:
        inquiry.fix_paths |= paths
        inquiry.flawed_lines.update(*(lines for change in changes for lines in change.values()))
    check = check_fix(inquiry.prepared(), fixes)
    # A record may list the commit that brought the flaw in, but no packager carries that as a patch.
    tied = bool(origin == "analysis" or named or (is_known and check.carried_by))
    doubt = _doubt(inquiry, links, fixes, is_known=is_known, tied=tied, from_upstream=from_upstream)
    # The caller has looked at what became of the analysis's fix.
    later = (
        _afterthought(inquiry, links)
        if not doubt and origin != "analysis" and check.state == "present"
        else None
    )
    whole = text.decode(b"".join(fix.patch[: 4 * MAX_READ_CHARS + 1] for fix in fixes))
    excerpt = inquiry.excerpt(whole)
    result: Json = {
        "commits": [fix.origin for fix in fixes][:_MAX_PATHS],
        "named_by": origin,
        "state": check.state,
        "meaning": _MEANINGS[check.state],
        "detail": check.detail[:1000],
        "paths": check.paths[:_MAX_PATHS],
        "taint": check.taint,
        "not_shown_to_be_the_fix": doubt or later,
        "patch_diff": excerpt,
        "patch_truncated": len(excerpt) < len(whole),
        "provenance": inquiry.provenance(),
    }
    supports = []
    if paths and not (doubt or later or check.taint) and check.state == "present":
        supports = [Support(Claim.FIXED, cves=named, conclusive=origin == "analysis")]
    elif paths and not check.taint and (is_known or from_upstream) and check.state == "applies":
        supports = [Support(Claim.AFFECTED)]
    rules_out = (
        _rules_out(check, proved=any(s.conclusive for s in supports)) if is_known or from_upstream else {}
    )
    if later:
        rules_out[Claim.FIXED] = later
    if named and from_upstream:
        rules_out[Claim.NO_FIX] = f"{fixes[0].origin} is an upstream commit for the CVE"
    details = {**text.counts(result), "state": check.state, "commits": " ".join(result["commits"])}
    return Observation("fix_check", result, "success", details, supports, rules_out)


def _doubt(
    inquiry: Inquiry,
    links: Sequence[Link],
    fixes: Sequence[Fix],
    *,
    is_known: bool,
    tied: bool,
    from_upstream: bool,
) -> str | None:
    """Any old commit is present in the source, so presence counts only for the flaw's real fix."""
    if not from_upstream:
        return "it is not in the package's known upstream repository"
    if not tied:
        return "neither the trusted analysis nor its own message ties it to the CVE"
    if not is_known and (obstacle := inquiry.case.fix_obstacle):
        return f"one commit cannot settle it: {obstacle}"
    if not is_known and len(inquiry.known_origins) > 1:
        return "the known fix has several commits, and one cannot stand for them all"
    if not is_known and inquiry.known_origins and not _is_copy(fixes, inquiry.known_origins):
        return "it is not the known fix or a copy of it, so it may be an earlier attempt"
    for link in links:
        # A forge serves the commits of every fork under the upstream's address too.
        taken = inquiry.case.forges.taken(link)
        if taken.answer == "no" or (taken.answer == "unknown" and not is_known):
            return f"upstream is not shown to have accepted it: {taken.detail}"
    return None


def _is_copy(fixes: Sequence[Fix], origins: set[str]) -> bool:
    picked = [commit for fix in fixes for commit in picked_from(message(fix.patch))]
    return any(fix.origin in origins for fix in fixes) or any(c in url for c in picked for url in origins)


def _afterthought(inquiry: Inquiry, links: Sequence[Link]) -> str | None:
    """A commit that upstream had to revert or complete is not the whole fix."""
    settings = inquiry.case.settings
    discovery = Discovery(settings.discovery, settings.forges, settings.feeds, settings.retry)
    later = [item for cve in inquiry.facts.cves for item in discovery.follow_ups(links, cve).evidence]
    return f"upstream came back to the fix. {later[0].detail}" if later else None


def _rules_out(check: FixCheck, *, proved: bool) -> dict[Claim, str]:
    if check.state == "does_not_fit":
        return {}
    if check.state != "present":
        reason = "a fix check found the code that an upstream fix changes, without the whole fix"
        return dict.fromkeys([*CODE_ABSENT, Claim.FIXED], reason)
    claims = [*CODE_ABSENT, Claim.AFFECTED] if proved else CODE_ABSENT
    return dict.fromkeys(claims, "a fix check found an upstream fix in the packaged source")
