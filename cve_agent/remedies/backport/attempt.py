"""Tries one request on top of what is already stacked."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.base.logs import printable
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.accept import Fitted, Lacking, accept
from cve_agent.remedies.backport.assess import Assessment
from cve_agent.remedies.backport.check import (
    assess_on,
    doubt_about,
    why_incomplete,
)
from cve_agent.remedies.backport.explain import head_start, listed
from cve_agent.remedies.backport.outcome import AlreadyPresent, Declined, Request
from cve_agent.remedies.backport.patch_point import PatchPoint, taint_of
from cve_agent.remedies.backport.prerequisites import prerequisites_of
from cve_agent.remedies.backport.renames import with_old_names
from cve_agent.remedies.backport.supplies import with_helpers, with_imports
from cve_agent.remedies.backport.upstream import UpstreamCommit
from cve_agent.result import BackportReport, Evidence

_log = logging.getLogger(__name__)
_BY_HAND = "Backport the fix by hand, or update the package."
_REVENDOR = "Regenerate the vendored sources, or backport the component's own fix with --component."
_NEXT_STEPS = {
    "does_not_fit": "Finish the backport by hand, in a work tree from --hand-off, or update the package.",
    "partly_present": "Compare the source with the fix, hunk by hunk, and add what is missing.",
    "both": "Read the source at the hunks' places and decide whether the fix is there.",
}


class _Failure(NamedTuple):
    outcome: Declined
    found: Assessment | None = None
    """Set if upstream's history may hold what the fix lacks here."""
    missing: Collection[bytes] = ()


def attempt(
    source: PackageSource, point: PatchPoint, request: Request, commits: Sequence[UpstreamCommit]
) -> Fitted | AlreadyPresent | Declined:
    outcome = _with_history(source, point, request, commits)
    # It may have been a test or a header, whose reader took the failure for a misfit.
    if failed := min(source.files.failed_patches, default=None):
        return declined(request, failed, "Mend the package's patches first: its %prep would fail.")
    return outcome


def _with_history(
    source: PackageSource, point: PatchPoint, request: Request, commits: Sequence[UpstreamCommit]
) -> Fitted | AlreadyPresent | Declined:
    """As it is; else with the imports, this release's names, or the commits or functions that it needs."""
    first = _attempt(source, point, request, commits)
    if not isinstance(first, _Failure):
        return first
    if first.found and request.adapt and first.missing:
        importing = with_imports(first.found.commits, first.missing)
        if importing and isinstance(whole := _attempt(source, point, request, importing), Fitted):
            return whole
    if not (first.found and request.adapt and any(commit.history for commit in commits)):
        return first.outcome
    try:
        renamed = with_old_names(first.found.commits, first.missing)
        if renamed and not isinstance(second := _attempt(source, point, request, renamed), _Failure):
            return second
        # Where part of the fix is there, a downstream patch has most likely adapted the rest.
        if first.found.carried_by:
            return first.outcome
        needed = prerequisites_of(first.found.commits, first.found.layout, first.missing)
    except Unsupported as error:
        _log.warning("upstream's history is not used for the backport: %s", error)
        return first.outcome
    if needed.series and isinstance(third := _attempt(source, point, request, needed.series), Fitted):
        return third
    helped = with_helpers(first.found.commits, first.missing)
    if helped and isinstance(fourth := _attempt(source, point, request, helped), Fitted):
        return fourth
    lacking = f" It builds on upstream commits that this release lacks: {listed(needed.named, '; ')}."
    return replace(
        first.outcome,
        next_step=printable(first.outcome.next_step + lacking * bool(needed.named)),
        report=first.outcome.report.model_copy(update={"prerequisites": [*map(printable, needed.named)]}),
    )


def _attempt(
    source: PackageSource, point: PatchPoint, request: Request, commits: Sequence[UpstreamCommit]
) -> Fitted | AlreadyPresent | _Failure:
    found = None
    try:
        found = assess_on(point, commits, adapt=request.adapt)
        if not point.overlays[0].target and (requirement := point.unmet(commits, found.paths)):
            reason = f"a manifest does not fix vendored code: {requirement}"
            return _Failure(replace(declined(request, reason, _REVENDOR, found), unfixed=reason))
        if found.state == "present":
            return _present(source, point, request, found)
        if taint := taint_of(point, found.paths):
            raise Unsupported(f"the fix cannot be checked against {taint}")
        if found.state != "applies":
            return _Failure(declined(request, found.detail, _NEXT_STEPS[found.state], found), found)
        return accept(source, point, request, found)
    except Lacking as error:
        return _Failure(declined(request, str(error), found=found), found, error.names)
    except Unsupported as error:
        return _Failure(declined(request, str(error), found=found))


def declined(
    request: Request, reason: str, next_step: str = _BY_HAND, found: Assessment | None = None
) -> Declined:
    report = BackportReport(
        commits=origins(request),
        head_start=head_start(found.commits) if found else [],
        carried_by=found.carried_by if found else [],
    )
    summary = printable(f"No backport was prepared: {reason}.")
    return Declined(
        summary=summary,
        next_step=next_step,
        report=report,
        evidence=commit_evidence(request),
        unfixed=found.unfixed if found else None,
    )


def origins(request: Request) -> list[str]:
    return list(dict.fromkeys(fix.origin for fix in request.fixes))


def commit_evidence(request: Request) -> list[Evidence]:
    return [
        Evidence(
            kind="upstream_commit",
            detail=printable(f"The fix: {origin}"),
            url=origin if "://" in origin else None,
        )
        for origin in origins(request)
    ]


def source_caveats(source: PackageSource) -> list[str]:
    pins = source.files.pins
    weak = [
        f"{name} is pinned only by MD5, which is weak"
        for name in source.archives
        if name in pins and pins[name].weak
    ]
    unpinned = [
        f"{name} lies in the package directory and has no checksum"
        for name in source.archives
        if name not in pins
    ]
    return [*weak, *unpinned, *dict.fromkeys(note for build in source.spec.builds for note in build.notes)]


def _present(
    source: PackageSource, point: PatchPoint, request: Request, found: Assessment
) -> AlreadyPresent | _Failure:
    unfixed = why_incomplete(source, point, found)
    if doubt := unfixed or doubt_about(source, point, found):
        reason = f"the fix appears to be in the source already, but that proves nothing ({doubt})"
        outcome = declined(request, reason, "Check that the fix is in all the code that is built.", found)
        return _Failure(replace(outcome, unfixed=unfixed))
    carrier = (
        f"It is carried by {listed(found.carried_by)}."
        if found.carried_by
        else "No downstream patch adds it, so it comes with the release."
    )
    summary = printable(f"The fix is already in the packaged source: {found.detail}. {carrier}")
    proof = Evidence(
        kind="fix_check", detail=f"The fix reverses in {listed(found.paths)}, and does not apply again."
    )
    report = BackportReport(
        commits=origins(request), carried_by=found.carried_by, caveats=source_caveats(source)
    )
    return AlreadyPresent(
        summary=summary, report=report, evidence=[*commit_evidence(request), proof], paths=found.paths
    )
