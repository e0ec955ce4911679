"""Answers whether a fix is in the packaged source, without preparing anything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.assess import Assessment, Standing, assess
from cve_agent.remedies.backport.explain import differences, head_start, listed
from cve_agent.remedies.backport.patch_point import PatchPoint, PatchPoints, later_steps, taint_of
from cve_agent.remedies.backport.upstream import UpstreamCommit, upstream_commits
from cve_agent.result import HunkReport
from cve_agent.services.forges.fix import Fix


@dataclass(frozen=True)
class FixCheck:
    """Only `present` with no taint proves that the fix is there."""

    state: Standing
    detail: str
    paths: list[str]
    taint: str | None
    carried_by: list[str]
    hunks: list[HunkReport]


def check_fix(source: PackageSource, fixes: Sequence[Fix], *, adapt: bool = True) -> FixCheck:
    """Raises CollectionError if the source cannot be had, and Unsupported if it or the fix cannot be read."""
    commits = upstream_commits(fixes)
    point = PatchPoints(source).for_fix(commits)
    found = assess_on(point, commits, adapt=adapt)
    detail = found.detail
    if found.state == "applies":
        adapted = [line for commit in found.commits for line in differences(commit, found.layout)]
        detail += f" once adapted: {listed(adapted, '; ')}" if adapted else " as it is"
    taint = doubt_about(source, point, found.paths)
    return FixCheck(found.state, detail, found.paths, taint, found.carried_by, head_start(found.commits))


def assess_on(point: PatchPoint, commits: Sequence[UpstreamCommit], *, adapt: bool) -> Assessment:
    """The architectures must agree."""
    first, *others = (assess(overlay, commits, tolerant=adapt) for overlay in point.overlays)
    if any(other.state != first.state for other in others):
        detail = (
            "the spec prepares different sources for different architectures, and the fix stands"
            " differently in them"
        )
        return replace(first, state="does_not_fit", detail=detail)
    return first


def doubt_about(source: PackageSource, point: PatchPoint, paths: Sequence[str]) -> str | None:
    """Why the files that are built may not be the ones that were read."""
    if taint := taint_of(point, paths):
        return taint
    later = later_steps(source, point, paths)
    return later.lost or later.doubt
