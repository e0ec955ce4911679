"""Turns a fix that applies into patches.

A fix is accepted only if
1. it applies, by the rules of `assess`, on every architecture;
2. no command that is not replayed has touched its files, and none deletes or overwrites them later;
3. the package has no patch that is already named for the CVE;
4. it reaches every copy of its code, and every file that is generated from it;
5. its added code needs nothing that this release lacks;
6. the spec's own patch program turns the files into exactly the planned ones.
`change.compose` then proves that the edited spec applies the patches.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.base.identifiers import cve_ids
from cve_agent.package.shipping.rewrites import rewritten_in_build
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.assess import Assessment
from cve_agent.remedies.backport.check import assess_on, copies_lacking
from cve_agent.remedies.backport.copies import Copy, extended_to
from cve_agent.remedies.backport.explain import differences, listed
from cve_agent.remedies.backport.generated import describe, outdated_by
from cve_agent.remedies.backport.includes import with_includes
from cve_agent.remedies.backport.outcome import Request
from cve_agent.remedies.backport.overlay import Overlay
from cve_agent.remedies.backport.patch_file import PatchFile, proven_patch
from cve_agent.remedies.backport.patch_point import PatchPoint, later_steps, may_match, taint_of, with_changes
from cve_agent.remedies.backport.series import CommitFit, fit_series
from cve_agent.remedies.backport.upstream import path_of
from cve_agent.remedies.backport.vendored.cargo import with_checksums
from cve_agent.remedies.backport.vendored.needs import lacking


class Fitted(NamedTuple):
    patches: list[PatchFile]
    paths: list[str]
    caveats: list[str]
    point: PatchPoint
    """With the patches applied."""


class Lacking(Unsupported):
    """The guard's objection, with the names that the release lacks."""

    def __init__(self, reason: str, names: Collection[bytes]) -> None:
        super().__init__(reason)
        self.names = names


def accept(source: PackageSource, point: PatchPoint, request: Request, found: Assessment) -> Fitted:
    """Raises Unsupported with the reason."""
    _check_spec(source, point, request)
    if not (copies := copies_lacking(source, point, found)):
        return _patches(source, point, request, found)
    # Upstream's own patch, unchanged, is right as far as it goes. `why_incomplete` still clears nothing.
    if all(each.is_sibling for each in copies) and not any(
        differences(fit, found.layout) for fit in found.commits
    ):
        fitted = _patches(source, point, request, found)
        paths = listed([each.path for each in copies], ", ")
        caveat = f"the fix leaves much the same code, in another function, in {paths}; check that it is safe"
        return fitted._replace(caveats=[*fitted.caveats, caveat])
    return _patches(source, point, request, _with_copies(source, point, request, found, copies))


def _check_spec(source: PackageSource, point: PatchPoint, request: Request) -> None:
    if point.slot is None:
        raise Unsupported(f"the fix fits the source, but the spec takes no new patch: {point.obstacle}")
    for step in source.spec.builds[0].stack:
        # A person who finishes the fix by hand has been told of that patch.
        named = set(cve_ids(step.file)) & set(request.cves)
        if named and not request.adaptation and not _is_for_another_copy(point.overlays[0], step.file):
            raise Unsupported(
                f"the fix applies, but the package already has {step.file}, which may mend {min(named)}"
                " in another way"
            )


def _is_for_another_copy(overlay: Overlay, patch: str) -> bool:
    target = overlay.target
    own, others = (
        any(overlay.is_patched(path, [patch]) for path in paths)
        for paths in ((target.files, target.others) if target else ((), ()))
    )
    return others and not own


def _with_copies(
    source: PackageSource, point: PatchPoint, request: Request, found: Assessment, copies: Sequence[Copy]
) -> Assessment:
    """The fix, extended to every other copy of its code. Raises Unsupported if one cannot take it."""
    if stranger := next((each for each in copies if not each.is_namesake), None):
        raise Unsupported(f"the fix applies, but {stranger.path} has the same code under another name")
    reason = f"the fix applies, but {copies[0].path} has the same code"
    if not request.adapt or not all(point.overlays[0].exists(each.path) for each in copies):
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


def _patches(source: PackageSource, point: PatchPoint, request: Request, found: Assessment) -> Fitted:
    assert point.slot
    fits, caveats = _guarded(request, point, found)
    for stale in outdated_by(fits):
        if stale.used:
            raise Unsupported(f"the fix applies, but {describe(stale)}")
        caveats.append(describe(stale))
    if rewrite := rewritten_in_build(source, found.paths):
        raise Unsupported(f"the fix applies, but {rewrite}")
    if need := next(lacking(fits), None):
        raise Unsupported(f"the fix applies, but {need}")
    slot, patches = point.slot, []
    for planned in fits:
        # The checksums that an earlier commit updated are not in the overlay that it was fitted on.
        fit, notes = with_checksums(planned._replace(before=point.overlays[0]))
        caveats += notes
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
        raise Lacking(f"the fix applies, but {listed(findings.problems, '; ')}", findings.missing)
    includes = findings.includes
    tests = check_fix_names(fits, "test") if request.adapt else None
    if tests and (problems := tests.problems or _regenerated(fits)):
        reason = f"the fix's tests need what this release lacks ({problems[0]})"
        commits = [fit.commit for fit in fits]
        fits = fit_series(point.overlays[0], commits, found.layout, tolerant=True, without_tests=reason)
    elif tests:
        includes |= tests.includes
    elif includes:
        needs = [f"{path} needs {b', '.join(headers).decode()}" for path, headers in includes.items()]
        raise Unsupported(f"the fix applies, but {listed(needs, '; ')}, which it does not include")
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
