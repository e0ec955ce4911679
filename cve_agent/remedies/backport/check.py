"""Answers whether a fix is in the packaged source, without preparing anything."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from cve_agent.base.errors import Unsupported
from cve_agent.package.shipping.rewrites import rewritten_in_build
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.assess import Assessment, Standing, assess
from cve_agent.remedies.backport.copies import Copy, unfixed_copies
from cve_agent.remedies.backport.explain import differences, head_start, listed
from cve_agent.remedies.backport.generated import describe, lacking_output
from cve_agent.remedies.backport.layout import Layout
from cve_agent.remedies.backport.patch_point import (
    PatchPoint,
    PatchPoints,
    finished_trees,
    later_steps,
    taint_of,
    with_changes,
    within,
)
from cve_agent.remedies.backport.upstream import UpstreamCommit, upstream_commits
from cve_agent.remedies.backport.vendored.targets import why_unreached
from cve_agent.remedies.backport.vendored.trimming import trimmed
from cve_agent.remedies.backport.vendored.unpacking import within_reach
from cve_agent.result import HunkReport
from cve_agent.services.forges.fix import Fix

if TYPE_CHECKING:
    from cve_agent.package.components.manifests import Declared


@dataclass(frozen=True)
class FixCheck:
    """Only `present` with no taint proves that the fix is there."""

    state: Standing
    detail: str
    paths: list[str]
    taint: str | None
    carried_by: list[str]
    hunks: list[HunkReport]
    unfixed: str | None = None
    """Code that is built goes without the fix, though its lines are there."""


def check_fix(
    source: PackageSource, fixes: Sequence[Fix], *, adapt: bool = True, copy: Declared | None = None
) -> FixCheck:
    """For the one vendored `copy`, or else for all the code that the fix is for.

    Raises CollectionError if the source cannot be had, and Unsupported if it or the fix cannot be read.
    """
    fixes = [replace(fix, components=(copy.purl,)) for fix in fixes] if copy else fixes
    # A copy has its directory from the spec as it is.
    commits, source = upstream_commits(fixes), source if copy else within_reach(source, fixes)
    point = PatchPoints(source).for_fix(commits)
    targets, unreached = point.targets(commits)
    if copy:
        targets, unreached = [each for each in targets if each.copy.directory == copy.directory], []
        if not targets:
            raise Unsupported(f"the fix changes none of the code in {copy.directory or copy.file}")
    points = [within(point, target) for target in targets] or [point]
    checks = [_check(source, each, commits, adapt) for each in points]
    # The copy that is furthest from being fixed speaks for all.
    worst = min(checks, key=lambda each: (each.state == "present", each.state != "applies", not each.taint))
    doubts = (
        worst.taint,
        *map(why_unreached, unreached),
        point.unmet(commits, worst.paths) if worst.state == "present" else None,
    )
    return replace(worst, taint=next(filter(None, doubts), None))


def _check(
    source: PackageSource, point: PatchPoint, commits: Sequence[UpstreamCommit], adapt: bool
) -> FixCheck:
    found = assess_on(point, commits, adapt=adapt)
    detail = found.detail
    if found.state == "applies":
        adapted = [line for commit in found.commits for line in differences(commit, found.layout)]
        detail += f" once adapted: {listed(adapted, '; ')}" if adapted else " as it is"
    incomplete = why_incomplete(source, point, found)
    taint, hunks = incomplete or doubt_about(source, point, found), head_start(found.commits)
    return FixCheck(
        found.state, detail, found.paths, taint, found.carried_by, hunks, incomplete or found.unfixed
    )


def assess_on(
    point: PatchPoint, commits: Sequence[UpstreamCommit], *, adapt: bool, layout: Layout | None = None
) -> Assessment:
    """The architectures must agree."""
    commits = trimmed(point.overlays[0], commits, tolerant=adapt)
    first, *others = (assess(overlay, commits, tolerant=adapt, layout=layout) for overlay in point.overlays)
    if any(other.state != first.state for other in others):
        detail = (
            "the spec prepares different sources for different architectures, and the fix stands"
            " differently in them"
        )
        return replace(first, state="does_not_fit", detail=detail)
    return first


def doubt_about(source: PackageSource, point: PatchPoint, found: Assessment) -> str | None:
    """Why the code that is built may not be the files that were read."""
    if taint := taint_of(point, found.paths):
        return taint
    later = later_steps(source, point, found.paths)
    return later.lost or later.doubt or rewritten_in_build(source, found.paths)


def why_incomplete(source: PackageSource, point: PatchPoint, found: Assessment) -> str | None:
    """What ships without a fix that is present in its own files."""
    if found.state != "present":
        return None
    if copies := copies_lacking(source, point, found):
        return f"{copies[0].path} has the code that the fix changes, without the fix"
    stale = lacking_output(point.overlays[0], found)
    return describe(stale) if stale else None


def copies_lacking(source: PackageSource, point: PatchPoint, found: Assessment) -> list[Copy]:
    """The shipped files with the code but not the fix, once a fix that applies has been applied."""
    fits = found.undone if found.state == "present" else found.commits[::-1]
    if found.state != "present":
        point = with_changes(
            point, {change.path: change.after for fit in found.commits for change in fit.changes}
        )
    trees = finished_trees(source, point)
    copies = {
        each.path: each
        for overlay, tree in trees
        for each in unfixed_copies(tree, overlay, fits, found.paths)
    }
    return list(copies.values())
