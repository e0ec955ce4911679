"""Fits a fix to the package's own code, or to each vendored copy of its component in turn."""

from collections.abc import Sequence
from dataclasses import replace

from cve_agent.base.errors import Unsupported
from cve_agent.base.logs import printable
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.accept import Fitted
from cve_agent.remedies.backport.attempt import attempt, declined
from cve_agent.remedies.backport.explain import listed
from cve_agent.remedies.backport.outcome import AlreadyPresent, Declined, Request
from cve_agent.remedies.backport.patch_point import PatchPoint, within
from cve_agent.remedies.backport.target import Target
from cve_agent.remedies.backport.upstream import UpstreamCommit
from cve_agent.remedies.backport.vendored.targets import why_unreached

_EVERY_COPY = "Check that the fix is in all the code that is built."


def attempt_each(
    source: PackageSource, point: PatchPoint, request: Request, commits: Sequence[UpstreamCommit]
) -> Fitted | AlreadyPresent | Declined:
    try:
        targets, unreached = point.targets(commits)
    except Unsupported as error:
        return declined(request, str(error))
    if not targets:
        return attempt(source, point, request, commits)
    fitted = Fitted([], [], [], point)
    present: list[AlreadyPresent] = []
    misfits: list[tuple[Target, Declined]] = []
    served: list[Target] = []
    for target in targets:
        outcome = attempt(source, within(fitted.point, target), request, commits)
        if isinstance(outcome, Declined):
            misfits.append((target, outcome))
            continue
        served.append(target)
        if isinstance(outcome, AlreadyPresent):
            present.append(outcome)
        else:
            fitted = _stacked(fitted, outcome)
    doubts = [why_unreached(copy) for copy in unreached]
    for target, misfit in misfits:
        if not (fitted.patches and _is_rewritten(target, misfit, served)):
            return _in_copy(misfit, target) if len(targets) > 1 else misfit
        doubts.append(f"{target} is left as it is, since it has none of the lines that the fix changes")
    if requirement := point.unmet(commits, fitted.paths):
        doubts.append(f"the fix may need more than its own code: {requirement}")
    if not fitted.patches:
        return _all_present(request, present, doubts)
    if packed := next((copy for copy in unreached if copy.kind == "packed"), None):
        return declined(request, f"the fix applies, but {why_unreached(packed)}")
    return fitted._replace(caveats=[*fitted.caveats, *doubts])


def _stacked(earlier: Fitted, later: Fitted) -> Fitted:
    return Fitted(
        [*earlier.patches, *later.patches],
        [*earlier.paths, *later.paths],
        [*earlier.caveats, *later.caveats],
        within(later.point, None),
    )


def _is_rewritten(target: Target, misfit: Declined, served: Sequence[Target]) -> bool:
    """A later major version that had the flaw would have been upstream's first to fix."""
    hunks = [hunk for hunk in misfit.report.head_start if hunk.state != "left_out"]
    is_later = all(target.copy.major > each.copy.major for each in served)
    return is_later and bool(hunks) and all(hunk.state == "does_not_fit" for hunk in hunks)


def _in_copy(misfit: Declined, target: Target) -> Declined:
    return replace(misfit, summary=printable(f"{misfit.summary} That is in the copy of {target}."))


def _all_present(
    request: Request, present: Sequence[AlreadyPresent], doubts: Sequence[str]
) -> AlreadyPresent | Declined:
    if doubts:
        reason = f"the fix appears to be in the source already, but that proves nothing ({doubts[0]})"
        return declined(request, reason, _EVERY_COPY)
    first = present[0]
    if len(present) == 1:
        return first
    paths = [path for each in present for path in each.paths]
    carriers = list(dict.fromkeys(name for each in present for name in each.report.carried_by))
    carried = f" It is carried by {listed(carriers)}." if carriers else ""
    return AlreadyPresent(
        summary=printable(f"The fix is already in all {len(present)} vendored copies.{carried}"),
        report=first.report.model_copy(update={"carried_by": carriers}),
        evidence=list(dict.fromkeys(item for each in present for item in each.evidence)),
        paths=paths,
    )
