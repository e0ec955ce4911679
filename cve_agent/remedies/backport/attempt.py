"""Tries one request on top of what is already stacked.

A fix is accepted only if
1. it applies, by the rules of `assess`, on every architecture;
2. no command that is not replayed has touched its files, and none deletes or overwrites them later;
3. the package has no patch that is already named for the CVE;
4. it reaches every copy of its code, and every file that is generated from it;
5. its added code needs nothing that this release lacks;
6. the spec's own patch program turns the files into exactly the planned ones.
`change.compose` then proves that the edited spec applies the patches.
"""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.base.identifiers import cve_ids
from cve_agent.base.logs import printable
from cve_agent.package.shipping.rewrites import rewritten_in_build
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.assess import Assessment
from cve_agent.remedies.backport.check import (
    assess_on,
    copies_lacking,
    doubt_about,
    why_incomplete,
)
from cve_agent.remedies.backport.copies import extended_to
from cve_agent.remedies.backport.explain import head_start, listed
from cve_agent.remedies.backport.generated import describe, outdated_by
from cve_agent.remedies.backport.includes import with_includes
from cve_agent.remedies.backport.outcome import AlreadyPresent, Declined, Request
from cve_agent.remedies.backport.patch_file import PatchFile, proven_patch
from cve_agent.remedies.backport.patch_point import PatchPoint, later_steps, may_match, taint_of, with_changes
from cve_agent.remedies.backport.prerequisites import prerequisites_of
from cve_agent.remedies.backport.renames import with_old_names
from cve_agent.remedies.backport.series import CommitFit, fit_series
from cve_agent.remedies.backport.upstream import UpstreamCommit, path_of
from cve_agent.result import BackportReport, Evidence

_log = logging.getLogger(__name__)
_BY_HAND = "Backport the fix by hand, or update the package."
_NEXT_STEPS = {
    "does_not_fit": "Backport the fix by hand, starting from the hunks that fit, or update the package.",
    "partly_present": "Compare the source with the fix, hunk by hunk, and add what is missing.",
    "both": "Read the source at the hunks' places and decide whether the fix is there.",
}


class Fitted(NamedTuple):
    patches: list[PatchFile]
    paths: list[str]
    caveats: list[str]
    point: PatchPoint
    """With the patches applied."""


class _Lacking(Unsupported):
    """The guard's objection, with the names that the release lacks."""

    def __init__(self, reason: str, names: Collection[bytes]) -> None:
        super().__init__(reason)
        self.names = names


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
    """As it is; else with this release's names; else after the commits that it needs."""
    first = _attempt(source, point, request, commits)
    if not isinstance(first, _Failure):
        return first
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
    lacking = f" It builds on upstream commits that this release lacks: {listed(needed.named, '; ')}."
    return replace(first.outcome, next_step=printable(first.outcome.next_step + lacking * bool(needed.named)))


def _attempt(
    source: PackageSource, point: PatchPoint, request: Request, commits: Sequence[UpstreamCommit]
) -> Fitted | AlreadyPresent | _Failure:
    found = None
    try:
        found = assess_on(point, commits, adapt=request.adapt)
        if found.state == "present":
            return _present(source, point, request, found)
        if taint := taint_of(point, found.paths):
            raise Unsupported(f"the fix cannot be checked against {taint}")
        if found.state != "applies":
            return _Failure(declined(request, found.detail, _NEXT_STEPS[found.state], found), found)
        _check_spec(source, point, request)
        return _accept(source, point, request, _with_copies(source, point, request, found))
    except _Lacking as error:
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


def _check_spec(source: PackageSource, point: PatchPoint, request: Request) -> None:
    if point.slot is None:
        raise Unsupported(f"the fix fits the source, but the spec takes no new patch: {point.obstacle}")
    for step in source.spec.builds[0].stack:
        if named := set(cve_ids(step.file)) & set(request.cves):
            raise Unsupported(
                f"the fix applies, but the package already has {step.file}, which may mend {min(named)}"
                " in another way"
            )


def _with_copies(source: PackageSource, point: PatchPoint, request: Request, found: Assessment) -> Assessment:
    """The fix, extended to every other copy of its code. Raises Unsupported if one cannot take it."""
    copies = copies_lacking(source, point, found)
    if not copies:
        return found
    reason = f"the fix applies, but {copies[0].path} has the same code"
    if not request.adapt or not all(
        each.is_namesake and point.overlays[0].exists(each.path) for each in copies
    ):
        raise Unsupported(f"{reason}, and this patch cannot reach it")
    extended = assess_on(point, extended_to(found, copies), adapt=True, layout=found.layout)
    if extended.state != "applies":
        raise Unsupported(f"{reason}, and does not take it: {extended.detail}")
    if taint := taint_of(point, extended.paths):
        raise Unsupported(f"{reason}, and the fix cannot be checked against {taint}")
    if left := copies_lacking(source, point, extended):
        raise Unsupported(
            f"the fix applies, but {left[0].path} has the same code, and this patch cannot reach it"
        )
    return extended


def _accept(source: PackageSource, point: PatchPoint, request: Request, found: Assessment) -> Fitted:
    assert point.slot
    fits, caveats = _guarded(request, point, found)
    for stale in outdated_by(fits):
        if stale.used:
            raise Unsupported(f"the fix applies, but {describe(stale)}")
        caveats.append(describe(stale))
    if rewrite := rewritten_in_build(source, found.paths):
        raise Unsupported(f"the fix applies, but {rewrite}")
    slot, patches = point.slot, []
    for fit in fits:
        if fit.changes:
            patches.append(proven_patch(fit, found.layout, point, slot))
            point = with_changes(point, {change.path: change.after for change in fit.changes})
        else:
            caveats.append(
                f"nothing of {fit.commit.origin} is included: it changes no source, and the rest does not fit"
            )
    later = later_steps(source, point, found.paths)
    if later.lost:
        raise Unsupported(f"the fix applies, but {later.lost}")
    added = b"".join(
        line for fit in fits for change in fit.changes for edit in change.edits for line in edit.lines
    )
    if edit := next((reason for reason in later.edits if may_match(reason, added)), None):
        raise Unsupported(f"the fix applies, but after the last patch its own lines may be edited: {edit}")
    caveats += [f"after the last patch, {later.doubt}"] if later.doubt else []
    return Fitted(patches, found.paths, caveats, point)


def _guarded(request: Request, point: PatchPoint, found: Assessment) -> tuple[list[CommitFit], list[str]]:
    """The commits, without their tests if those could not be built, and the guard's caveats."""
    # Imported here, so that a fix which is present or does not fit does not load it.
    from cve_agent.remedies.backport.guard.check import check_fix_names

    fits = found.commits
    findings = check_fix_names(fits, "source")
    if findings.problems:
        raise _Lacking(f"the fix applies, but {listed(findings.problems, '; ')}", findings.missing)
    includes = findings.includes
    tests = check_fix_names(fits, "test") if request.adapt else None
    if tests and (problems := tests.problems or _regenerated(fits)):
        reason = f"the fix's tests need what this release lacks ({problems[0]})"
        commits = [fit.commit for fit in fits]
        fits = fit_series(point.overlays[0], commits, found.layout, tolerant=True, without_tests=reason)
    elif tests:
        includes |= tests.includes
    elif includes:
        lacking = [f"{path} needs {b', '.join(headers).decode()}" for path, headers in includes.items()]
        raise Unsupported(f"the fix applies, but {listed(lacking, '; ')}, which it does not include")
    _check_left_out_files(fits)
    return with_includes(fits, includes), findings.caveats


def _regenerated(fits: list[CommitFit]) -> list[str]:
    """A changed Makefile.am has make run automake, which the build may lack."""
    tests = [file.path for fit in fits for file in fit.files if file.role == "test" and not file.left_out]
    return [
        describe(each) for each in (outdated_by(fits) if tests else ()) if each.used and each.input in tests
    ]


def _check_left_out_files(fits: list[CommitFit]) -> None:
    """A makefile that is kept must not name a new test or manual page that is left out."""
    files = [file for fit in fits for file in fit.files]
    added = b"".join(
        line
        for file in files
        if file.role == "source"
        for change in file.changes
        for edit in change.edits
        for line in edit.lines
    )
    for file in files:
        if (
            file.left_out
            and file.diff.old_path is None
            and path_of(file.diff).rpartition("/")[2].encode() in added
        ):
            raise Unsupported(
                f"the fix's source changes name {file.path}, which is left out, as {file.left_out}"
            )
