"""Prepares one change to a package from one request or from several."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from email.utils import mktime_tz, parsedate_tz

from cve_agent.base.errors import Unsupported
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.accept import Fitted
from cve_agent.remedies.backport.attempt import declined
from cve_agent.remedies.backport.change import Member, compose
from cve_agent.remedies.backport.each_copy import attempt_each
from cve_agent.remedies.backport.explain import listed
from cve_agent.remedies.backport.outcome import (
    AlreadyPresent,
    Declined,
    Outcome,
    Request,
)
from cve_agent.remedies.backport.patch_point import PatchPoint, PatchPoints
from cve_agent.remedies.backport.requested import identity_of, left_out_paths, requested_commits
from cve_agent.remedies.backport.upstream import UpstreamCommit
from cve_agent.remedies.backport.vendored.unpacking import within_reach


@dataclass(frozen=True)
class _Job:
    index: int
    request: Request
    commits: list[UpstreamCommit]
    point: PatchPoint


@dataclass
class _Stack:
    point: PatchPoint
    members: dict[int, Member] = field(default_factory=dict)
    """By the index of the request, in apply order."""
    held: set[str] = field(default_factory=set)
    """The identities of the commits in it."""
    refusals: dict[int, Declined] = field(default_factory=dict)


def prepare(source: PackageSource, request: Request) -> Outcome:
    """Raises only CollectionError: an archive could not be had, or is damaged."""
    return prepare_group(source, [request])[0]


def prepare_group(source: PackageSource, requests: Sequence[Request]) -> list[Outcome]:
    """One outcome for each request. A fix that does not fit holds back no other. Raises as `prepare` does."""
    for request in requests:
        source = source if source.edit else within_reach(source, request.fixes)
    outcomes: dict[int, Outcome] = {}
    jobs = _jobs(source, requests, outcomes)
    # The latest point of %prep that any fix needs serves the others too.
    editable = [job.point for job in jobs if job.point.slot]
    point = max(editable, key=lambda point: point.after is not None, default=None)
    alone: dict[int, Fitted | Declined] = {}
    for job in jobs:
        found = attempt_each(
            source, point if point and job.point.slot else job.point, job.request, job.commits
        )
        if isinstance(found, AlreadyPresent):
            outcomes[job.index] = _if_whole(job, found)
        elif isinstance(found, Declined) and not job.point.slot:
            outcomes[job.index] = found
        else:
            alone[job.index] = found
    if point and alone:
        stack = _best_stack(source, point, [job for job in jobs if job.index in alone], alone)
        outcomes |= stack.refusals
        outcomes |= _finish(source, stack) if stack.members else {}
    return [outcomes[index] for index in range(len(requests))]


def _jobs(source: PackageSource, requests: Sequence[Request], outcomes: dict[int, Outcome]) -> list[_Job]:
    points = PatchPoints(source)
    jobs = []
    for index, request in enumerate(requests):
        try:
            jobs.append(_job(source, points, index, request))
        except Unsupported as error:
            outcomes[index] = declined(request, str(error))
    return jobs


def _job(source: PackageSource, points: PatchPoints, index: int, request: Request) -> _Job:
    if adapted := request.adaptation:
        # A person's version is of one fix to one release, and is not needed once upstream's own is there.
        plain = _job(source, points, index, replace(request, adaptation=None))
        if (adapted.of, adapted.version) != (identity_of(request.fixes), source.spec.builds[0].version):
            return plain
        if isinstance(attempt_each(source, plain.point, plain.request, plain.commits), AlreadyPresent):
            return plain
    commits = requested_commits(request)
    return _Job(index, request, commits, points.for_fix(commits))


def _if_whole(job: _Job, present: AlreadyPresent) -> AlreadyPresent | Declined:
    """A person may choose to add less than upstream's fix, but finding that much of it proves nothing."""
    request, overlay = job.request, job.point.overlays[0]
    left_out = left_out_paths(request) if request.leave_out else []
    namesakes = (path for each in left_out for path in overlay.named(posixpath.basename(each)))
    shipped = [path for path in namesakes if overlay.role(path) == "source"]
    gap = request.adaptation.gap if request.adaptation else None
    if gap := f"the change to {listed(shipped)} is left out" if shipped else gap:
        reason = f"what was asked for is in the source already, but that proves nothing ({gap})"
        return declined(request, reason, "Decide whether the package needs the rest of upstream's fix.")
    caveats = [*present.report.caveats, *(remark for commit in job.commits for remark in commit.remarks)]
    return replace(present, report=present.report.model_copy(update={"caveats": caveats}))


def _written(job: _Job) -> float:
    date = job.commits[-1].mail.headers.partition(b"\nDate: ")[2].partition(b"\n")[0]
    try:
        parsed = parsedate_tz(date.decode(errors="replace"))
        return mktime_tz(parsed) if parsed else 0
    except (ValueError, OverflowError):
        return 0


def _takes_prerequisites(job: _Job, alone: Fitted | Declined) -> bool:
    """They may be another request's fix, which should then have them under its own name."""
    own = {commit.sha for commit in job.commits}
    return isinstance(alone, Fitted) and any(patch.commit.sha not in own for patch in alone.patches)


def _best_stack(
    source: PackageSource, point: PatchPoint, jobs: list[_Job], alone: dict[int, Fitted | Declined]
) -> _Stack:
    """Upstream's order is the likeliest to apply. A fix that it crowds out is then tried first."""
    jobs = sorted(jobs, key=lambda job: (_takes_prerequisites(job, alone[job.index]), _written(job)))
    stack = _stacked(source, point, jobs, alone)
    for job in [job for job in jobs if job.index in stack.refusals and isinstance(alone[job.index], Fitted)]:
        by_index = {other.index: other for other in jobs}
        order = [job, *(by_index[index] for index in stack.members)]
        other = _stacked(source, point, order, alone)
        if not other.refusals:
            other.refusals = {index: why for index, why in stack.refusals.items() if index != job.index}
            stack = other
    for index in stack.refusals:
        if isinstance(found := alone[index], Declined):
            stack.refusals[index] = found
        else:
            refusal = stack.refusals[index]
            stack.refusals[index] = replace(
                refusal,
                summary=f"The fix conflicts with another in the group. {refusal.summary}",
                next_step="Run this ticket again once the others are merged.",
            )
    return stack


def _stacked(
    source: PackageSource, point: PatchPoint, jobs: list[_Job], alone: dict[int, Fitted | Declined]
) -> _Stack:
    """Goes round until nothing more fits, since one fix may bring what another needs."""
    stack = _Stack(point)
    tried_on: dict[int, PatchPoint] = {}
    while pending := [
        job for job in jobs if job.index not in stack.members and tried_on.get(job.index) is not stack.point
    ]:
        for job in pending:
            tried_on[job.index] = stack.point
            found = _on_top(source, stack, job) if stack.members else alone[job.index]
            if isinstance(found, Declined):
                stack.refusals[job.index] = found
                continue
            stack.refusals.pop(job.index, None)
            stack.members[job.index] = Member(job.request, found)
            stack.held |= {commit.identity for commit in job.commits}
            stack.point = found.point
    return stack


def _on_top(source: PackageSource, stack: _Stack, job: _Job) -> Fitted | Declined:
    commits = [commit for commit in job.commits if commit.identity not in stack.held]
    found = attempt_each(source, stack.point, job.request, commits) if commits else None
    # What is present now and was not before came with a fix that is already in the stack.
    return Fitted([], [], [], stack.point) if found is None or isinstance(found, AlreadyPresent) else found


def _finish(source: PackageSource, stack: _Stack) -> dict[int, Outcome]:
    try:
        return dict(
            zip(stack.members, compose(source, stack.point, list(stack.members.values())), strict=True)
        )
    except Unsupported as error:
        step = "The fix fits the source. Mend the cause and run again, or add the fix to the package by hand."
        return {index: declined(member.request, str(error), step) for index, member in stack.members.items()}
