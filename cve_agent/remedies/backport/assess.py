"""Decides how a fix stands against the source at one point of %prep.

A fix applies only if
1. every source edit that changes code has one place, and none is there already;
2. it changes a source file that exists, so that it is known to belong to this package;
3. no downstream patch has put the same lines nearby.
It is present only if
4. every such edit can be taken back out at a firm place, and the fix does not also apply;
5. something is seen to be there: that lines or files are missing proves little by itself.
Either way,
6. each edit's place is in code that runs, and has no twin that goes without the fix.
Taint, copies in other files, names and the patch program's own verdict are left to the callers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from cve_agent.remedies.backport.carriers import (
    as_commit,
    before_likely_carriers,
    begun_downstream,
    carriers,
    has_remnants,
    is_carried,
    near_duplicate,
)
from cve_agent.remedies.backport.fit import State
from cve_agent.remedies.backport.layout import Layout, find_layout, needed_files
from cve_agent.remedies.backport.overlay import Overlay
from cve_agent.remedies.backport.pattern import Method
from cve_agent.remedies.backport.series import CommitFit, FileFit, fit_series, undo_series
from cve_agent.remedies.backport.spelling import respelled
from cve_agent.remedies.backport.spots import why_ineffective
from cve_agent.remedies.backport.upstream import UpstreamCommit

_MAX_ROUNDS = 3
Standing = Literal["applies", "present", "both", "partly_present", "does_not_fit"]


@dataclass(frozen=True)
class Assessment:
    state: Standing
    detail: str
    layout: Layout
    commits: list[CommitFit]
    """Fitted forwards, as far as they go."""
    carried_by: list[str] = field(default_factory=list)
    undone: list[CommitFit] = field(default_factory=list)
    """Their reverses, the last first."""
    unfixed: str | None = None
    """Why the fix's lines, though they are there, do not mend the code that runs."""

    @property
    def paths(self) -> list[str]:
        """The source files that the fix concerns, as the package names them."""
        files = _sources(self.commits)
        moved_to = (self.layout.path(file.diff.new_path) for file in files if file.diff.new_path)
        return list(dict.fromkeys([*(file.path for file in files), *moved_to]))


def assess(
    overlay: Overlay, commits: Sequence[UpstreamCommit], *, tolerant: bool, layout: Layout | None = None
) -> Assessment:
    layout = layout or find_layout(overlay, commits, tolerant=tolerant)
    found = _adapted(overlay, commits, layout) if tolerant else _assess(overlay, commits, layout, False)
    if tolerant and found.state not in ("applies", "present") and not found.unfixed:
        return _as_backported(overlay, commits, found) or found
    return found


def _adapted(overlay: Overlay, commits: Sequence[UpstreamCommit], layout: Layout) -> Assessment:
    found = latest = _assess(overlay, commits, layout, True)
    # A later commit shows its own differences only once the earlier ones fit.
    for _ in commits[:_MAX_ROUNDS]:
        if (
            latest.state in ("applies", "present")
            or latest.unfixed
            or not (rewritten := respelled(latest.commits))
        ):
            break
        latest = _assess(overlay, rewritten, layout, True)
    # Lines that become the fix's only by being rewritten do not show that it was made.
    return latest if latest.state == "applies" else found


def _as_backported(
    overlay: Overlay, commits: Sequence[UpstreamCommit], found: Assessment
) -> Assessment | None:
    """An adapted fix need not reverse. It is present if a downstream patch made the change that we would."""
    for earlier in before_likely_carriers(overlay, found.commits):
        fitted = _adapted(earlier, commits, found.layout)
        if fitted.state == "applies":
            again = _assess(
                overlay, [as_commit(fit) for fit in fitted.commits if fit.sources], Layout(), True
            )
            if again.state == "present":
                detail = "every source change of the fix is there, as it is once adapted to this release"
                return replace(again, detail=detail)
    return None


def _assess(
    overlay: Overlay, commits: Sequence[UpstreamCommit], layout: Layout, tolerant: bool
) -> Assessment:
    forward = fit_series(overlay, commits, layout, tolerant=tolerant)
    undone = undo_series(overlay, commits, layout, tolerant=tolerant)
    carried_by = carriers(overlay, undone)
    state, detail = _decide(overlay, commits, forward, undone, bool(carried_by), tolerant)
    found = Assessment(state, detail, layout, forward, carried_by if state != "applies" else [], undone)
    if state == "present" and (reason := why_ineffective(undone)):
        return replace(
            found, state="partly_present", detail=f"the fix's lines are there, but {reason}", unfixed=reason
        )
    if state == "applies" and (reason := why_ineffective(forward)):
        return replace(found, state="does_not_fit", detail=f"the fix applies, but {reason}")
    return found


def _sources(commits: Sequence[CommitFit]) -> list[FileFit]:
    return [file for commit in commits for file in commit.sources]


def _decide(
    overlay: Overlay,
    commits: Sequence[UpstreamCommit],
    forward: list[CommitFit],
    undone: list[CommitFit],
    carried: bool,
    tolerant: bool,
) -> tuple[Standing, str]:
    files = _sources(forward)
    if not any(file.essential for file in files):
        return "does_not_fit", "the fix changes only tests, documentation, comments or file modes"
    if not needed_files(overlay, commits):
        return "does_not_fit", "the fix only adds files, so nothing shows that it belongs to this source"
    applies = all(file.fits for file in files)
    if applies and all(forward[-1].after.read(file.path) == overlay.read(file.path) for file in files):
        return "does_not_fit", "the fix's commits undo one another"
    reverses = len(undone) == len(commits) and all(file.fits for file in _sources(undone))
    hunks = [hunk for file in files for hunk in file.hunks]
    if (applies and reverses) or (hunks and all(hunk.exact_both_ways for hunk in hunks)):
        return "both", "the fix both applies and reverses, so the source does not show whether it is there"
    if reverses:
        return _presence(overlay, undone, carried)
    if applies:
        return _application(forward, tolerant)
    return _failure(files)


def _presence(overlay: Overlay, undone: list[CommitFit], carried: bool) -> tuple[Standing, str]:
    files = _sources(undone)
    places = [(file, edit.place) for file in files for edit in file.essential if edit.place]
    if not places:
        return (
            "does_not_fit",
            "the files that the fix deletes are absent, which does not show that it was made",
        )
    if loose := next((file for fit in undone for file in fit.sources if not _is_firm(fit, file)), None):
        return (
            "partly_present",
            f"{loose.path} has lines like the fix's, but they may be there for another reason",
        )
    adds_code = any(
        commit.before.text(file.path).code_between(edit.place.edit.start, edit.place.edit.end)
        for commit in undone
        for file in commit.sources
        for edit in file.essential
        if edit.place
    )
    exact = all(place.method <= Method.SPACING and not place.renamed_function for _, place in places)
    if not carried and not adds_code and (not exact or has_remnants(undone)):
        return (
            "does_not_fit",
            "the fix only removes code, and this release may hold that code in another form",
        )
    how = "exactly" if exact else "among lines that differ from upstream's"
    return "present", f"every source change of the fix is there, {how}"


def _is_firm(undone: CommitFit, file: FileFit) -> bool:
    return all(edit.place.firm or is_carried(undone, file, edit) for edit in file.essential if edit.place)


def _application(forward: list[CommitFit], tolerant: bool) -> tuple[Standing, str]:
    others = [file for commit in forward for file in commit.files]
    if not tolerant and (
        failed := [file for file in others if any(edit.state is not State.FITS for edit in file.edits)]
    ):
        return "does_not_fit", f"{failed[0].path} does not take the fix as it is, and backport.adapt is off"
    if duplicate := near_duplicate(forward[0]) or begun_downstream(forward[0]):
        return "partly_present", duplicate
    return "applies", "the fix applies"


def _failure(files: list[FileFit]) -> tuple[Standing, str]:
    edits = [(file, edit) for file in files for edit in file.essential]
    present = [file.path for file, edit in edits if edit.state is State.PRESENT and edit.place]
    failed = [(file.path, edit) for file, edit in edits if edit.state is not State.FITS]
    misfits = [(path, edit) for path, edit in failed if edit.state is not State.PRESENT]
    if misfits and all(edit.state is State.BOTH for _, edit in failed):
        return "both", f"a change to {misfits[0][0]} fits, yet its result is there already"
    if present or not misfits:
        share = _share(len(failed) - len(misfits), len(edits), "seems", "seem")
        path = present[0] if present else failed[0][0]
        return (
            "partly_present",
            f"{share} to be there already, in {path}, but the whole fix cannot be shown to be",
        )
    path, edit = misfits[0]
    return (
        "does_not_fit",
        f"{_share(len(misfits), len(edits), 'does', 'do')} not fit; in {path}, {edit.reason}",
    )


def _share(count: int, total: int, singular: str, plural: str) -> str:
    if total == 1:
        return f"the fix's only source change {singular}"
    if count == total:
        return f"the fix's {total} source changes {plural}"
    return f"{count} of the fix's {total} source changes {singular if count == 1 else plural}"
