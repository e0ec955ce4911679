"""Applies hunks in memory, in the cases where every patch program would do the same."""

from collections.abc import Sequence

from cve_agent.package.patches.diff import Edit, Hunk, apply_edits, split_lines


def occurrences(lines: list[bytes], run: list[bytes]) -> list[int]:
    """Every index at which the non-empty `run` stands in `lines`."""
    # The longest line is the rarest, as a rule, and list.index finds it without a Python loop.
    key = max(range(len(run)), key=lambda index: len(run[index]))
    last = len(run) - 1
    found: list[int] = []
    position = key
    while True:
        try:
            position = lines.index(run[key], position, max(len(lines) - last + key, 0)) + 1
        except ValueError:
            return found
        start = position - 1 - key
        if lines[start + last] == run[last] and lines[start : start + last + 1] == run:
            found.append(start)


def apply_unambiguous(data: bytes, hunks: Sequence[Hunk]) -> bytes | None:
    """None unless each hunk matches at its stated line or in one place only."""
    lines = split_lines(data)
    edits: list[Edit] = []
    shifted = False
    for hunk in hunks:
        start = hunk.old_start
        if shifted or start > len(lines) or lines[start : start + len(hunk.old)] != hunk.old:
            places = occurrences(lines, hunk.old) if hunk.old else []
            if len(places) != 1:
                return None
            start, shifted = places[0], True
        if (edits and start < edits[-1].end) or not _keeps_to_the_ends(hunk, start, len(lines)):
            return None
        edits += [Edit(start + edit.start, start + edit.end, edit.lines) for edit in hunk.edits]
    return b"".join(apply_edits(lines, edits))


def _keeps_to_the_ends(hunk: Hunk, start: int, length: int) -> bool:
    """A program may tie a hunk at line 1 to the start, and one with less context after it to the end."""
    if not hunk.edits:
        return False
    before, after = hunk.edits[0].start, len(hunk.old) - hunk.edits[-1].end
    ends_file = start + len(hunk.old) == length
    return (hunk.old_start > 0 or start == 0) and (ends_file or after >= max(before, 1))
