"""Turns a place among a file's lines of code into the lines, comments included, that an edit replaces."""

from cve_agent.package.patches.diff import Edit
from cve_agent.package.syntax.text import Text
from cve_agent.remedies.backport.likeness import common_length
from cve_agent.remedies.backport.pattern import Wanted


def span(text: Text, wanted: Wanted, position: int, count: int | None = None) -> Edit:
    """The edit at that line of code, with as many of upstream's comments and blank lines as match there.

    `count` is the number of lines of code that it replaces, if that is not upstream's.
    """
    old, edit = wanted.old, wanted.edit
    lines = with_endings(edit.lines, text)
    count = len(wanted.removed) if count is None else count
    low = text.numbers[position - 1] + 1 if position else 0
    high = text.line_of(position + count)
    if not count:
        return _gap_span(text, wanted, low, high, lines)
    first = old.position_of(edit.start)
    start, end = text.numbers[position], text.numbers[position + count - 1] + 1
    start -= common_length(
        old.squeezed[edit.start : old.numbers[first]][::-1], text.squeezed[low:start][::-1]
    )
    last = old.numbers[first + len(wanted.removed) - 1]
    end += common_length(old.squeezed[last + 1 : edit.end], text.squeezed[end:high])
    # A comment of which only the last lines are upstream's stays whole.
    if text.has_braces and wanted.added.data.count(b"/*") == wanted.added.data.count(b"*/"):
        while start < text.numbers[position] and text.is_prose(start):
            start += 1
    return Edit(start, end, lines)


def _gap_span(text: Text, wanted: Wanted, low: int, high: int, lines: tuple[bytes, ...]) -> Edit:
    """Among the comments and blank lines between two lines of code, the spot most like upstream's."""
    old, edit = wanted.old.squeezed, wanted.edit
    removed = old[edit.start : edit.end]

    def likeness(start: int) -> tuple[bool, int]:
        end = start + len(removed)
        before = common_length(old[: edit.start][::-1], text.squeezed[max(start - 8, 0) : start][::-1])
        after = common_length(old[edit.end :], text.squeezed[end : end + 8])
        return end <= high and text.squeezed[start:end] == removed, before + after

    start = max(range(low, high + 1), key=likeness)
    return Edit(start, start + len(removed) * likeness(start)[0], lines)


def with_endings(lines: tuple[bytes, ...], text: Text) -> tuple[bytes, ...]:
    ending = b"\r\n" if text.lines and text.lines[0].endswith(b"\r\n") else b"\n"
    return tuple(line.removesuffix(b"\n").removesuffix(b"\r") + ending for line in lines)
