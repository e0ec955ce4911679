"""Fetches the fix that a ticket or the model names, and fits it to the package."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.decisions.listed_fixes import read_listed
from cve_agent.decisions.origin import upstream_of
from cve_agent.remedies.backport.check import check_fix
from cve_agent.remedies.backport.outcome import Declined, Outcome, Prepared, Request
from cve_agent.remedies.backport.prepare import prepare
from cve_agent.result import Evidence
from cve_agent.services.forges.fix import Fix
from cve_agent.services.forges.links import Link
from cve_agent.services.forges.release_line import for_version
from tasks.case import Case
from tasks.step import run_step, step


@dataclass
class Fetched:
    """A whole fix, in apply order."""

    origin: Literal["analysis", "discovery"]
    fixes: list[Fix]
    links: Sequence[Link] = ()
    caveats: list[str] = field(default_factory=list)
    incomplete: str | None = None
    """Why these commits may not be all of the fix, so that finding them present proves nothing."""


def fetch_named(case: Case) -> Fetched:
    """Raises Unsupported if the ticket's fix is for another release line, or is not upstream's."""
    if case.claim.listed:
        return Fetched("analysis", fetch_patches(case, case.claim.listed))
    case.evidence += [
        Evidence(kind="analysis", detail="The analysis names this fix.", url=link.url)
        for link in case.claim.links
    ]
    fetched = fetch_links(case, for_version(list(case.claim.links), case.source.spec.builds[0].version))
    fetched.incomplete = fetched.incomplete or case.claim.roles.gap
    fetched.caveats += [
        f"Not included: the analysis also links {link.url}" for link in case.claim.roles.others
    ]
    return fetched


def fetch_links(case: Case, links: Sequence[Link]) -> Fetched:
    """For links that came from a ticket or the model."""
    upstream_of(case.source, case.settings.forges).require(links)
    fetched = Fetched("analysis", fetch_patches(case, [link.url for link in links]), links)
    check_upstream_took(case, fetched)
    return fetched


@step("fetch-patches")
def fetch_patches(case: Case, listed: Sequence[str]) -> list[Fix]:
    fixes = read_listed(case.services.workspace, listed, case.services.forges)
    origins = {f"patch {number}": fix.origin for number, fix in enumerate(fixes, start=1)}
    case.record("fetch-patches", "success", f"{len(fixes)} in apply order", retryable=False, **origins)
    return fixes


@step("check-upstream")
def check_upstream_took(case: Case, fetched: Fetched) -> None:
    """A forge serves a fork's commit under the parent's URL too, and upstream may have thought again."""
    discovery = case.services.discovery
    for link in (link for link in fetched.links if link.kind == "commit"):
        taken = discovery.taken(link)
        if taken.answer == "no":
            raise Unsupported(f"upstream has not taken {link.url}: {taken.detail}")
        if taken.retryable:
            raise CollectionError(
                f"whether upstream took {link.url} is unknown: {taken.detail}", retryable=True
            )
        if taken.answer == "unknown":
            fetched.caveats.append(
                f"Check that upstream took {link.url}, and not only a fork: {taken.detail}"
            )
    later = discovery.follow_ups(fetched.links, case.subject.cves[0])
    case.records += later.records
    case.evidence += later.evidence
    if later.reverts:
        raise Unsupported(f"upstream reverted the fix: {later.reverts[0].detail}")
    for gap in (record for record in later.records if record.outcome == "partial"):
        fetched.caveats.append(f"Check upstream for follow-ups and reverts: {gap.detail}")
        if gap.retryable:
            fetched.incomplete = "upstream's history could not be read, so follow-ups are unknown"
    if later.follow_ups:
        fetched.incomplete = "upstream followed the fix up, and the ticket does not name the later commits"
        fetched.caveats += not_included(later.follow_ups)


def not_included(follow_ups: Sequence[Evidence]) -> list[str]:
    return [f"Not included: {item.detail} {item.url or ''}".strip() for item in follow_ups]


def backport(case: Case, fetched: Fetched) -> Outcome:
    """If a pull request does not fit, upstream's own backport of it to the shipped line may."""
    outcome = prepare_backport(case, fetched.fixes)
    if not (isinstance(outcome, Declined) and outcome.report.head_start):
        return outcome
    if any(link.kind == "pull" for link in fetched.links):
        version = case.source.spec.builds[0].version
        lookup = run_step(
            "find-backport-pr", lambda: case.services.forges.backport_pull(fetched.links, version)
        )
        case.records.append(lookup.record)
        # Only its title ties it to the fix, so finding it present proves nothing.
        if lookup.fix and _changes_a_file_of(outcome, lookup.fix):
            second = prepare_backport(case, [lookup.fix])
            return second if isinstance(second, Prepared) else outcome
    return outcome


def _changes_a_file_of(original: Declined, fix: Fix) -> bool:
    misfits = (hunk for hunk in original.report.head_start if hunk.state == "does_not_fit")
    return any(f"/{hunk.path.rpartition('/')[2]}\n".encode() in fix.patch for hunk in misfits)


def request_for(case: Case, fixes: Sequence[Fix]) -> Request:
    return Request(
        tuple(case.subject.cves), tuple(fixes), case.key, case.subject.title, case.settings.backport.adapt
    )


@step("prepare-backport")
def prepare_backport(case: Case, fixes: Sequence[Fix]) -> Outcome:
    outcome = prepare(case.source, request_for(case, fixes))
    declined = isinstance(outcome, Declined)
    case.record_source("prepare-backport", "limitation" if declined else "success", outcome.summary)
    return outcome


@step("check-fix")
def is_present(case: Case, fetched: Fetched) -> bool:
    """For a package that is not known to be affected, where the check is only evidence."""
    check = check_fix(case.source, fetched.fixes, adapt=case.settings.backport.adapt)
    case.record_source("check-fix", "success", check.detail)
    if check.state != "present":
        case.evidence.append(Evidence(kind="fix_check", detail=check.detail))
    return check.state == "present"
