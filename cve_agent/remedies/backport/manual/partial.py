"""Applies the hunks of a fix that fit, each as a whole, and sets the others aside."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cve_agent.package.patches.diff import Hunk
from cve_agent.remedies.backport.assess import Assessment
from cve_agent.remedies.backport.explain import differences
from cve_agent.remedies.backport.fit import EditFit, HunkFit, State
from cve_agent.remedies.backport.overlay import Overlay
from cve_agent.remedies.backport.series import CommitFit, FileFit, fit_series
from cve_agent.remedies.backport.upstream import UpstreamCommit


class Reject(NamedTuple):
    commit: UpstreamCommit
    file: FileFit
    hunk: Hunk | None
    """None: the change to the file as a whole."""
    reason: str

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def hunks(self) -> Sequence[Hunk]:
        return [self.hunk] if self.hunk else self.file.diff.hunks


class Partial(NamedTuple):
    overlay: Overlay
    """With what fits."""
    rejects: list[Reject]
    differences: list[str]
    applied: list[str]
    """The source files whose code it has changed."""


def apply_what_fits(found: Assessment) -> Partial:
    overlay = found.commits[0].before
    files = [file for fit in found.commits for file in fit.files]
    without_tests = next((file.left_out for file in files if file.role == "test" and file.left_out), None)
    rejects: list[Reject] = []
    notes: list[str] = []
    sources: list[str] = []
    # Each commit is fitted again, because the assessment has also made the fitting edits of rejected hunks.
    for commit in (fit.commit for fit in found.commits):
        (fit,) = fit_series(overlay, [commit], found.layout, tolerant=True, without_tests=without_tests)
        parts = [_split(commit, file) for file in fit.files]
        applied = CommitFit(commit, overlay, [file for file, _ in parts])
        sources += (change.path for file in applied.sources if file.essential for change in file.changes)
        rejects += (reject for _, each in parts for reject in each)
        notes += differences(applied, found.layout)
        notes += (
            f"{file.path}: hunk {number} is there already"
            for file in fit.sources
            for number, hunk in enumerate(file.hunks, 1)
            if _states(hunk.edits) == {State.PRESENT}
        )
        overlay = applied.after
    return Partial(overlay, rejects, list(dict.fromkeys(notes)), list(dict.fromkeys(sources)))


def _split(commit: UpstreamCommit, file: FileFit) -> tuple[FileFit, list[Reject]]:
    if file.left_out or file.fits:
        return file, []
    if file.whole:
        is_there = file.whole.state is State.PRESENT
        rejects = [] if is_there else [Reject(commit, file, None, _reason(file.edits))]
        return replace(file, hunks=[], changes=[]), rejects
    fitting = [hunk if _states(hunk.edits) <= {State.FITS} else HunkFit(hunk.hunk, []) for hunk in file.hunks]
    kept = {edit.place.edit for hunk in fitting for edit in hunk.edits if edit.place}
    changes = [
        change._replace(edits=tuple(edit for edit in change.edits if edit in kept)) for change in file.changes
    ]
    rejects = [
        Reject(commit, file, hunk.hunk, _reason(hunk.edits))
        for hunk in file.hunks
        if _states(hunk.edits) not in (set(), {State.FITS}, {State.PRESENT})
    ]
    return replace(file, hunks=fitting, changes=changes), rejects


def _states(edits: Sequence[EditFit]) -> set[State]:
    return {edit.state for edit in edits if edit.changes_code}


def _reason(edits: Sequence[EditFit]) -> str:
    return next((edit.reason for edit in edits if edit.reason), "part of it is there already")
