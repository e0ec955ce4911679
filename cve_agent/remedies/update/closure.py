"""Whether the updated package is free of a CVE: by the fix's presence, its ancestry, or the stated range."""

from collections.abc import Sequence

from cve_agent.base.errors import Unsupported
from cve_agent.base.identifiers import cve_ids
from cve_agent.base.logs import printable
from cve_agent.base.versions import fixed_later, release_line
from cve_agent.package.components.lines import why_line_is_left_out
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.upstream import upstream_commits
from cve_agent.remedies.update.ancestry import Ancestry, cited
from cve_agent.remedies.update.request import Flaw
from cve_agent.result import Closure

_Finding = tuple[bool | None, str]
"""Whether the CVE is closed, and why."""


def closure(flaw: Flaw, updated: PackageSource, old_version: str, ancestry: Ancestry | None) -> Closure:
    """The code outweighs what is said of versions."""
    is_closed, reason = _by_fix(flaw, updated, ancestry) if flaw.fixes else (None, "no fix is known")
    if is_closed and flaw.doubt:
        is_closed, reason = None, f"{reason}, but {flaw.doubt}"
    if is_closed is None:
        is_closed, said = _by_range(flaw, old_version, updated.spec.builds[0].version)
        reason = said if is_closed is not None else f"{reason}, and {said}"
    if is_closed is None:
        commits = ancestry.releases.commits if ancestry else []
        if naming := [
            each for each in commits if flaw.cve in each.message and flaw.cve in cve_ids(each.message)
        ]:
            reason += f"; the release has upstream's {cited(naming)}, whose message names it"
        return Closure(cve=flaw.cve, state="unknown", reason=printable(reason))
    return Closure(cve=flaw.cve, state="closed" if is_closed else "open", reason=printable(reason))


def least_closed(closes: Sequence[Closure]) -> list[Closure]:
    """One for each CVE. Two tickets may know different fixes for it."""
    cves, order = dict.fromkeys(each.cve for each in closes), ("open", "unknown", "closed")
    return [
        min((each for each in closes if each.cve == cve), key=lambda each: order.index(each.state))
        for cve in cves
    ]


def _by_fix(flaw: Flaw, updated: PackageSource, ancestry: Ancestry | None) -> _Finding:
    # Imported here, since it loads most of the backport engine.
    from cve_agent.remedies.backport.check import check_fix

    try:
        check, ids = check_fix(updated, flaw.fixes), [commit.sha for commit in upstream_commits(flaw.fixes)]
    except Unsupported as error:
        return None, f"the fix cannot be checked ({error})"
    if check.unfixed:
        return False, f"the fix's lines are in the new source, but {check.unfixed}"
    if check.state == "present":
        doubt = f"the fix is in the new source, but that proves nothing ({check.taint})"
        return (None, doubt) if check.taint else (True, "the fix is in the new source")
    if check.state == "applies":
        return False, "the fix still applies to the new source"
    logged = [each for each in ancestry.releases.commits if each.commit in ids] if ancestry else []
    if ancestry and (reverts := list(filter(None, map(ancestry.releases.revert_of, logged)))):
        return False, f"upstream's {cited(reverts)} reverted the fix"
    is_left = any(hunk.state == "fits" and hunk.path in check.paths for hunk in check.hunks)
    if ancestry and len(logged) == len(ids) and not is_left:
        texts = [file.data for path in check.paths if (file := updated.read(path))]
        if later := list(filter(None, (ancestry.undoing(each, check.paths, texts) for each in logged))):
            return False, f"upstream's {cited(later)} removed the fix's lines, or its check"
        return True, f"the release has upstream's fix, {cited(logged)}, whose lines have changed since"
    if is_left and check.state == "partly_present":
        return False, "the new source has only a part of the fix"
    return None, "the fix is not seen in the new source"


def _by_range(flaw: Flaw, old: str, new: str) -> _Finding:
    """A range counts only if it holds the old version, and so numbers releases as the spec does."""
    findings = [*_by_advisories(flaw, old, new)]
    if flaw.fixed_in and fixed_later(flaw.fixed_in, old):
        if (later := fixed_later(flaw.fixed_in, new)) is None:
            findings.append((True, f"the ticket gives {', '.join(flaw.fixed_in)} as fixed"))
        elif release_line(later) == release_line(new):
            findings.append((False, f"the ticket gives only {later} as fixed"))
    order = {False: 0, None: 1, True: 2}
    return min(
        findings, key=lambda each: order[each[0]], default=(None, "no known range covers the two versions")
    )


def _by_advisories(flaw: Flaw, old: str, new: str) -> list[_Finding]:
    if not flaw.ranges:
        return []
    from cve_agent.services.feeds.ranges import fixed_after, holds, spans

    findings: list[_Finding] = []
    # An advisory may have an entry for each release line.
    listed = [span for entry in flaw.ranges for span in spans(entry) or ()]
    for entry in flaw.ranges:
        # A range that ends at the last known release, or a list of them, says nothing of later ones.
        is_affected, fixed = holds(entry, new, entry.ecosystem), fixed_after(entry, old, entry.ecosystem)
        if is_affected:
            findings.append((False, f"an advisory's affected range holds {new}"))
        elif fixed and is_affected is False and (gap := why_line_is_left_out(new, listed, entry.ecosystem)):
            findings.append((None, f"{new} {gap}"))
        elif fixed and is_affected is False:
            findings.append(
                (True, f"{new} is outside the advisory's range, which ends with the fixed {fixed}")
            )
    return findings
