"""Places a file's hunks in the packaged file, each by the least tolerant method that finds it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from cve_agent.package.patches.diff import Edit, Hunk
from cve_agent.package.patches.exact import occurrences
from cve_agent.remedies.backport.anchor import (
    Ambiguous,
    NoPlace,
    Wanted,
    anchor,
    common_length,
    line_of,
    position_of,
)
from cve_agent.remedies.backport.definitions import beside_definition
from cve_agent.remedies.backport.scope import Relation, hunk_scope, relation
from cve_agent.remedies.backport.text import Syntax, Text

_MAX_MATCHES = 200


class Method(IntEnum):
    EXACT = 0
    SPACING = 1
    """All of the hunk is there, apart from white space, line breaks and comments."""
    ANCHORED = 2
    MERGED = 3


class Place(NamedTuple):
    edit: Edit
    """In the packaged file."""
    method: Method
    renamed_function: bool = False
    firm: bool = True
    """Its surroundings leave no doubt that these are upstream's lines, and not others that read alike."""


class Miss(NamedTuple):
    reason: str
    ambiguous: bool = False


class Pattern:
    """A hunk, prepared for searching."""

    def __init__(self, hunk: Hunk, syntax: Syntax) -> None:
        self.hunk = hunk
        self.old = Text(hunk.old, syntax, fragment=True)
        self.new = Text(hunk.new, syntax, fragment=True)
        leading = hunk.edits[0].start if hunk.edits else 0
        trailing = len(hunk.old) - hunk.edits[-1].end if hunk.edits else 0
        # A diff has as much context after a change as before it, except at an end of the file.
        self.at_start = hunk.old_start == 0 and leading < trailing
        self.at_end = trailing < leading

    @cached_property
    def wanted(self) -> list[Wanted]:
        found = []
        for edit, opposite in zip(self.hunk.edits, self.hunk.reversed().edits, strict=True):
            scope = hunk_scope(self.old, self.hunk.heading, edit.start)
            added = self.new.bare[opposite.start : opposite.end]
            previous = max((row for row in self.old.numbers if row < edit.start), default=0)
            neighbour = hunk_scope(self.old, self.hunk.heading, previous).name
            found.append(Wanted(self.old, edit, added, scope, neighbour, self.at_start, self.at_end))
        return found

    @cached_property
    def added_code(self) -> list[list[bytes]]:
        return [self.new.code_between(edit.start, edit.end) for edit in self.hunk.reversed().edits]

    def changes_code(self, index: int) -> bool:
        """False for an edit of comments or layout alone."""
        removed, added = self.wanted[index].removed, self.added_code[index]
        if self.old.syntax is not Syntax.BRACES or any(key.startswith(b"#") for key in removed):
            return removed != added
        return b"".join(removed).replace(b" ", b"") != b"".join(added).replace(b" ", b"")

    def matches(self, lines: list[bytes], run: list[bytes]) -> list[int]:
        starts = occurrences(lines, run) if run else []
        return [
            start
            for start in starts
            if (start == 0 or not self.at_start) and (start + len(run) == len(lines) or not self.at_end)
        ]


class _Match(NamedTuple):
    """All of a hunk, found in one piece."""

    places: list[Place]
    offset: int


def locate(text: Text, patterns: Sequence[Pattern], *, tolerant: bool) -> list[list[Place | Miss]]:
    """For each hunk, for each of its edits."""
    options = _in_order([_whole_matches(text, pattern, tolerant) for pattern in patterns])
    located: list[list[Place | Miss]] = []
    offset = 0
    for pattern, matches in zip(patterns, options, strict=True):
        if len(matches) > 1:
            matches = [match for match in matches if match.offset == offset] or matches
        if len(matches) == 1:
            offset = matches[0].offset
            located.append([*matches[0].places])
        elif matches and not (tolerant and _adds_definitions(text, pattern)):
            located.append([Miss("it fits in more than one place", ambiguous=True)] * len(pattern.wanted))
        elif tolerant:
            located.append(_anchored(text, pattern))
        else:
            located.append([Miss("it does not apply as it is")] * len(pattern.wanted))
    return located


def _adds_definitions(text: Text, pattern: Pattern) -> bool:
    """The `}` before a new function is found everywhere, but the function that it closes is not."""
    return all(beside_definition(text, wanted) is not None for wanted in pattern.wanted)


def _whole_matches(text: Text, pattern: Pattern, tolerant: bool) -> list[_Match]:
    edits = pattern.hunk.edits
    if not edits:
        return []
    starts = pattern.matches(text.lines, pattern.hunk.old) if text.lines or pattern.hunk.old else [0]
    exact = (
        [Place(Edit(start + edit.start, start + edit.end, edit.lines), Method.EXACT) for edit in edits]
        for start in starts[:_MAX_MATCHES]
    )
    matches = _in_scope(text, pattern, list(exact))
    if matches or not tolerant or len(pattern.old.code) < 2:
        return matches
    spaced = (
        [
            Place(_span(text, wanted, start + position_of(pattern.old, wanted.edit.start)), Method.SPACING)
            for wanted in pattern.wanted
        ]
        for start in pattern.matches(text.code, pattern.old.code)[:_MAX_MATCHES]
    )
    return _in_scope(text, pattern, list(spaced) or list(islice(_rewrapped(text, pattern), _MAX_MATCHES)))


def _rewrapped(text: Text, pattern: Pattern) -> Iterator[list[Place]]:
    """The hunk with other line breaks, as another formatter leaves it. Each edit must cover whole lines."""
    if text.syntax is not Syntax.BRACES or pattern.at_start or pattern.at_end:
        return
    (code, offsets), (sought, marks) = text.flow, pattern.old.flow
    bounds = [
        marks[position_of(pattern.old, line)]
        for edit in pattern.hunk.edits
        for line in (edit.start, edit.end)
    ]
    start = -1
    while (start := code.find(sought, start + 1)) >= 0:
        rows = [bisect_left(offsets, start + bound) for bound in bounds]
        if all(offsets[row] == start + bound for row, bound in zip(rows, bounds, strict=True)):
            yield [
                Place(_span(text, wanted, first, end - first), Method.SPACING)
                for wanted, first, end in zip(pattern.wanted, rows[::2], rows[1::2], strict=True)
            ]


def _in_scope(text: Text, pattern: Pattern, candidates: list[list[Place]]) -> list[_Match]:
    """Those in upstream's function. Only if the file lacks that function may another one stand in."""
    by_relation: dict[Relation, list[_Match]] = {}
    for places in candidates:
        related = relation(pattern.wanted[0].scope, text, places[0].edit.start)
        if related is Relation.ABSENT:
            places = [Place(place.edit, place.method, renamed_function=True) for place in places]
        offset = places[0].edit.start - pattern.hunk.edits[0].start - pattern.hunk.old_start
        by_relation.setdefault(related, []).append(_Match(places, offset))
    named = by_relation.get(Relation.SAME, []) + by_relation.get(Relation.UNNAMED, [])
    return sorted(named, key=lambda match: match.offset) or by_relation.get(Relation.ABSENT, [])


def _in_order(options: list[list[_Match]]) -> list[list[_Match]]:
    """Of a hunk's several matches, keep those that leave room for the hunks before and after it."""
    narrowed = []
    floor = -1
    for matches in options:
        matches = [match for match in matches if _start(match) > floor] or matches
        floor = _start(matches[0]) if matches else floor
        narrowed.append(matches)
    ceiling = float("inf")
    for matches in reversed(narrowed):
        matches[:] = [match for match in matches if _start(match) < ceiling] or matches
        ceiling = _start(matches[-1]) if matches else ceiling
    return narrowed


def _start(match: _Match) -> int:
    return match.places[0].edit.start


def _anchored(text: Text, pattern: Pattern) -> list[Place | Miss]:
    located: list[Place | Miss] = []
    end = 0
    for wanted in pattern.wanted:
        try:
            position, firm = _anchor(text, wanted)
        except NoPlace as error:
            located.append(Miss(str(error), isinstance(error, Ambiguous)))
            continue
        edit = _span(text, wanted, position)
        place = Place(edit, Method.ANCHORED, firm=firm)
        located.append(place if edit.start >= end else Miss("its lines are in another order here"))
        end = edit.end
    return located


def _anchor(text: Text, wanted: Wanted) -> tuple[int, bool]:
    position = beside_definition(text, wanted)
    return anchor(text, wanted) if position is None else (position, False)


def _span(text: Text, wanted: Wanted, position: int, count: int | None = None) -> Edit:
    """The edit at that line of code, with as many of upstream's comments and blank lines as match there.

    `count` is the number of lines of code that it replaces, if that is not upstream's.
    """
    old, edit = wanted.old, wanted.edit
    lines = _with_endings(edit.lines, text)
    count = len(wanted.removed) if count is None else count
    low = text.numbers[position - 1] + 1 if position else 0
    high = line_of(text, position + count)
    if not count:
        return _gap_span(text, wanted, low, high, lines)
    first = position_of(old, edit.start)
    start, end = text.numbers[position], text.numbers[position + count - 1] + 1
    start -= common_length(
        old.squeezed[edit.start : old.numbers[first]][::-1], text.squeezed[low:start][::-1]
    )
    last = old.numbers[first + len(wanted.removed) - 1]
    end += common_length(old.squeezed[last + 1 : edit.end], text.squeezed[end:high])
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


def _with_endings(lines: tuple[bytes, ...], text: Text) -> tuple[bytes, ...]:
    ending = b"\r\n" if text.lines and text.lines[0].endswith(b"\r\n") else b"\n"
    return tuple(line.removesuffix(b"\n").removesuffix(b"\r") + ending for line in lines)
