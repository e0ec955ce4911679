"""Adds to a fitted fix the standard headers that upstream's file had by then and this release's lacks."""

import re
from dataclasses import replace

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.diff import Edit
from cve_agent.package.patches.render import FileChange
from cve_agent.package.syntax.imports import include_gap
from cve_agent.remedies.backport.guard.c_standard import headers_of
from cve_agent.remedies.backport.series import CommitFit


def with_includes(fits: list[CommitFit], includes: dict[str, list[bytes]]) -> list[CommitFit]:
    """Each header goes into the first commit that changes the file. Raises Unsupported if it has no place."""
    for path, headers in includes.items():
        fits = _with_headers(fits, path, headers)
    return fits


def _with_headers(fits: list[CommitFit], path: str, headers: list[bytes]) -> list[CommitFit]:
    first = next(i for i, fit in enumerate(fits) if any(change.path == path for change in fit.changes))
    text = fits[first].after.text(path)
    gap = include_gap(text)
    if gap is None:
        raise Unsupported(f"the fix applies, but {path} needs {headers[0].decode()} and has no place for it")
    ending = b"\r\n" if text.lines[0].endswith(b"\r\n") else b"\n"
    lines = tuple(b"#include " + header + ending for header in headers)
    notes = [
        f"{path}: `#include {header.decode()}` is added{_purpose(fits, path, header)}" for header in headers
    ]
    result = fits[:first]
    for fit in fits[first:]:
        old = next((change for change in fit.changes if change.path == path), None)
        if len(result) == first:
            assert old
            fit = fit._replace(commit=replace(fit.commit, notes=(*fit.commit.notes, *notes)))
            fit = _with_change(fit, _inserted(old, gap, lines))
        else:
            fit = fit._replace(before=result[-1].after)
            if old:
                edits, gap = _around(old.edits, gap, len(lines))
                fit = _with_change(fit, old._replace(before=fit.before.read(path), edits=edits))
        result.append(fit)
    return result


def _purpose(fits: list[CommitFit], path: str, header: bytes) -> str:
    edits = (edit for fit in fits for change in fit.changes if change.path == path for edit in change.edits)
    names = (name for edit in edits for line in edit.lines for name in re.findall(rb"(?:std::)?\w+", line))
    name = next((name for name in names if header[1:-1] in headers_of(name)[:2]), None)
    return f", for {name.decode()}" if name else ""


def _with_change(fit: CommitFit, new: FileChange) -> CommitFit:
    files = [
        replace(file, changes=[new if change.path == new.path else change for change in file.changes])
        for file in fit.files
    ]
    return fit._replace(files=files)


def _inserted(change: FileChange, gap: int, lines: tuple[bytes, ...]) -> FileChange:
    """The gap is counted in the file as the change leaves it."""
    edits, index = list(change.edits), 0
    for edit in change.edits:
        if gap < edit.start:
            break
        if (offset := gap - edit.start) <= len(edit.lines):
            edits[index] = edit._replace(lines=edit.lines[:offset] + lines + edit.lines[offset:])
            return change._replace(edits=tuple(edits))
        gap -= len(edit.lines) - (edit.end - edit.start)
        index += 1
    edits.insert(index, Edit(gap, gap, lines))
    return change._replace(edits=tuple(edits))


def _around(edits: tuple[Edit, ...], gap: int, count: int) -> tuple[tuple[Edit, ...], int]:
    """The edits once the gap holds that many lines, and where they then leave those lines."""
    above = [edit._replace(end=min(edit.end, gap)) for edit in edits if edit.start < gap]
    below = [
        Edit(max(edit.start, gap) + count, edit.end + count, edit.lines if edit.start >= gap else ())
        for edit in edits
        if edit.start >= gap or edit.end > gap
    ]
    return (*above, *below), gap + sum(len(edit.lines) - (edit.end - edit.start) for edit in above)
