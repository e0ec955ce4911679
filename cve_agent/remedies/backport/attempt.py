"""Tries one request on top of what is already stacked.

A fix is accepted only if
1. it applies, by the rules of `assess`, on every architecture;
2. no command that is not replayed has touched its files, and none deletes or overwrites them later;
3. the package has no patch that is already named for the CVE;
4. its added code needs nothing that this release lacks;
5. the spec's own patch program turns the files into exactly the planned ones.
`change.compose` then proves that the edited spec applies the patches.
"""

from collections.abc import Sequence
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.base.identifiers import cve_ids
from cve_agent.base.logs import printable
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.assess import Assessment
from cve_agent.remedies.backport.check import assess_on, doubt_about
from cve_agent.remedies.backport.explain import head_start, listed
from cve_agent.remedies.backport.includes import with_includes
from cve_agent.remedies.backport.outcome import AlreadyPresent, Declined, Request
from cve_agent.remedies.backport.patch_file import PatchFile, proven_patch
from cve_agent.remedies.backport.patch_point import PatchPoint, later_steps, taint_of, with_changes
from cve_agent.remedies.backport.series import CommitFit, fit_series
from cve_agent.remedies.backport.upstream import UpstreamCommit, path_of
from cve_agent.result import BackportReport, Evidence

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


def attempt(
    source: PackageSource, point: PatchPoint, request: Request, commits: Sequence[UpstreamCommit]
) -> Fitted | AlreadyPresent | Declined:
    found = None
    try:
        found = assess_on(point, commits, adapt=request.adapt)
        if found.state == "present":
            return _present(source, point, request, found)
        if taint := taint_of(point, found.paths):
            raise Unsupported(f"the fix cannot be checked against {taint}")
        if found.state != "applies":
            return declined(request, found.detail, _NEXT_STEPS[found.state], found)
        return _accept(source, point, request, commits, found)
    except Unsupported as error:
        return declined(request, str(error), found=found)


def declined(
    request: Request, reason: str, next_step: str = _BY_HAND, found: Assessment | None = None
) -> Declined:
    report = BackportReport(
        commits=origins(request),
        head_start=head_start(found.commits) if found else [],
        carried_by=found.carried_by if found else [],
    )
    summary = printable(f"No backport was prepared: {reason}.")
    return Declined(summary=summary, next_step=next_step, report=report, evidence=commit_evidence(request))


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
) -> AlreadyPresent | Declined:
    if doubt := doubt_about(source, point, found.paths):
        reason = f"the fix appears to be in the source already, but that proves nothing ({doubt})"
        return declined(request, reason, "Run %prep and check that the fix is in its result.", found)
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


def _accept(
    source: PackageSource,
    point: PatchPoint,
    request: Request,
    commits: Sequence[UpstreamCommit],
    found: Assessment,
) -> Fitted:
    if point.slot is None:
        raise Unsupported(f"the fix fits the source, but the spec takes no new patch: {point.obstacle}")
    for step in source.spec.builds[0].stack:
        if named := set(cve_ids(step.file)) & set(request.cves):
            raise Unsupported(
                f"the fix applies, but the package already has {step.file}, which may mend {min(named)}"
                " in another way"
            )
    fits, caveats = _guarded(request, point, commits, found)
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
    caveats += [f"after the last patch, {later.doubt}"] if later.doubt else []
    return Fitted(patches, found.paths, caveats, point)


def _guarded(
    request: Request, point: PatchPoint, commits: Sequence[UpstreamCommit], found: Assessment
) -> tuple[list[CommitFit], list[str]]:
    """The commits, without their tests if those could not be built, and the guard's caveats."""
    # Imported here, so that a fix which is present or does not fit loads no grammar.
    from cve_agent.remedies.backport.guard.check import check_fix_names

    fits = found.commits
    findings = check_fix_names(fits, "source")
    if findings.problems:
        raise Unsupported(f"the fix applies, but {listed(findings.problems, '; ')}")
    includes = findings.includes
    if request.adapt and (tests := check_fix_names(fits, "test")).problems:
        reason = f"the fix's tests need what this release lacks ({tests.problems[0]})"
        fits = fit_series(point.overlays[0], commits, found.layout, tolerant=True, without_tests=reason)
    elif request.adapt:
        includes |= tests.includes
    elif includes:
        lacking = [f"{path} needs {b', '.join(headers).decode()}" for path, headers in includes.items()]
        raise Unsupported(f"the fix applies, but {listed(lacking, '; ')}, which it does not include")
    _check_left_out_files(fits)
    return with_includes(fits, includes), findings.caveats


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
