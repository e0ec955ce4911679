"""Puts a fitted fix into words: how it differs from upstream, or what is left for a person."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from cve_agent.base.logs import printable
from cve_agent.package.syntax.text import Text, words
from cve_agent.remedies.backport.fit import EditFit, HunkFit, State
from cve_agent.remedies.backport.layout import Layout
from cve_agent.remedies.backport.likeness import is_telling
from cve_agent.remedies.backport.pattern import Method
from cve_agent.remedies.backport.series import CommitFit, FileFit
from cve_agent.remedies.backport.upstream import path_of
from cve_agent.result import HunkReport

_METHODS = {
    Method.SPACING: "matched apart from white space and comments",
    Method.ANCHORED: "re-anchored, since the lines around it differ",
    Method.MERGED: "placed by a three-way merge of its tokens",
}
_MAX_REPORTS = 200
_MAX_EXCERPTS = 20
_EXCERPT_LINES = 30
_EXCERPT_CHARACTERS = 2000
_MAX_LISTED = 8


def differences(commit: CommitFit, layout: Layout) -> list[str]:
    found = list(commit.commit.notes)
    if layout.stripped:
        found.append(f"the directory prefix {layout.stripped} is stripped from its paths")
    if layout.added:
        found.append(f"its paths are placed under {layout.added}")
    found += (f"{change.path} is updated to match" for change in commit.bookkeeping)
    left_out: dict[str, list[str]] = {}
    for file in commit.files:
        if file.left_out:
            left_out.setdefault(file.left_out, []).append(path_of(file.diff))
            continue
        if path_of(file.diff) in layout.moved:
            found.append(f"{path_of(file.diff)} is {file.path} in this release")
        found += (
            f"{file.path}: hunk {number} {how}"
            for number, hunk in enumerate(file.hunks, 1)
            for how in _how(hunk)
        )
    return [*found, *(f"left out, as {reason}: {', '.join(paths)}" for reason, paths in left_out.items())]


def _how(hunk: HunkFit) -> Iterator[str]:
    places = [edit.place for edit in hunk.edits if edit.place and edit.state is State.FITS]
    if places and (method := max(place.method for place in places)) is not Method.EXACT:
        yield f"is {_METHODS[method]} (line {places[0].edit.start + 1})"
    if any(place.renamed_function for place in places):
        names = hunk.edits[0].wanted.site.names if hunk.edits[0].wanted else ()
        name = b"::".join(names).decode(errors="replace") or "such function"
        yield f"applies at line {places[0].edit.start + 1}, in another function: this release has no {name}"
    for trifle in dict.fromkeys(_trifle(edit) for edit in hunk.edits if edit.state is not State.FITS):
        yield f"has a change to {trifle} alone that does not fit and is left out"


def _trifle(edit: EditFit) -> str:
    """What an edit that can be spared changes."""
    return (edit.wanted and edit.wanted.trifle) or "imports that this release has"


def head_start(commits: Sequence[CommitFit]) -> list[HunkReport]:
    """Every hunk in upstream's order; past the limit, those that need work are the ones kept."""
    reports: list[HunkReport] = []
    excerpts = 0
    for commit in commits:
        for file in commit.files:
            common = {"origin": printable(commit.commit.origin), "path": file.path}
            if file.left_out:
                reports.append(HunkReport(**common, hunk="", state="left_out", reason=file.left_out))
                continue
            if file.whole:
                state, reason = _standing([file.whole])
                reports.append(HunkReport(**common, hunk="", state=state, reason=reason))
            for hunk in file.hunks:
                state, reason = _standing(hunk.edits)
                excerpts += state == "does_not_fit"
                line, code = (
                    _nearest(commit, file, hunk)
                    if state == "does_not_fit" and excerpts <= _MAX_EXCERPTS
                    else (None, None)
                )
                header = printable(hunk.hunk.header.decode(errors="replace"))
                reports.append(
                    HunkReport(
                        **common,
                        hunk=header,
                        state=state,
                        reason=reason,
                        nearest_line=line,
                        nearest_code=code,
                    )
                )
    if len(reports) > _MAX_REPORTS:
        reports.sort(key=lambda report: report.state != "does_not_fit")
    return reports[:_MAX_REPORTS]


def _standing(edits: list[EditFit]) -> tuple[Literal["fits", "present", "left_out", "does_not_fit"], str]:
    judged = [edit for edit in edits if edit.changes_code] or edits
    states = {edit.state for edit in judged}
    if states <= {State.FITS}:
        return "fits", _METHODS.get(
            max((edit.place.method for edit in judged if edit.place), default=Method.EXACT), ""
        )
    if states == {State.PRESENT}:
        return "present", ""
    if not any(edit.changes_code for edit in edits):
        return "left_out", f"it changes only {_trifle(edits[0])}"
    return "does_not_fit", next(
        (edit.reason for edit in judged if edit.reason), "part of it is there already"
    )


def _nearest(commit: CommitFit, file: FileFit, hunk: HunkFit) -> tuple[int | None, str | None]:
    """The stretch of the file that shares the most rare words with the hunk."""
    text: Text = commit.before.text(file.path)
    wanted = {
        word for line in (*hunk.hunk.old, hunk.hunk.heading) for word in words(line) if is_telling(word)
    }
    shared = [wanted.intersection(words(line)) for line in text.lines]
    frequency = Counter(word for line in shared for word in line)
    size = min(len(hunk.hunk.old) + 4, _EXCERPT_LINES)

    def likeness(start: int) -> float:
        return sum(frequency[word] ** -0.5 for word in sorted(set().union(*shared[start : start + size])))

    start = max((row for row, line in enumerate(shared) if line), key=likeness, default=None)
    if start is None:
        return None, None
    start = max(start - 2, 0)
    return start + 1, b"".join(text.lines[start : start + size + 2]).decode(errors="replace")[
        :_EXCERPT_CHARACTERS
    ]


def listed(items: Sequence[str], separator: str = ", ") -> str:
    more = f"{separator}and {len(items) - _MAX_LISTED} more" if len(items) > _MAX_LISTED else ""
    return separator.join(items[:_MAX_LISTED]) + more
