"""Places a file's hunks in the packaged file, each by the least tolerant method that finds it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from cve_agent.package.patches.diff import Edit
from cve_agent.package.syntax.text import Text
from cve_agent.remedies.backport.anchor import Ambiguous, NoPlace, anchor
from cve_agent.remedies.backport.definitions import anywhere, beside_definition
from cve_agent.remedies.backport.heading import git_heading
from cve_agent.remedies.backport.merge import merged
from cve_agent.remedies.backport.pattern import Method, Miss, Pattern, Place, Wanted
from cve_agent.remedies.backport.site import Relation
from cve_agent.remedies.backport.span import span
from cve_agent.remedies.backport.unparsed import between_neighbours

_MAX_MATCHES = 200
_INEXACT = Miss("it does not apply as it is")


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
        elif tolerant and not text.language and not matches:
            located.append([between_neighbours(text, wanted) or _INEXACT for wanted in pattern.wanted])
        elif matches and not (tolerant and _adds_definitions(text, pattern)):
            doubt = Miss("it fits in more than one place", ambiguous=True)
            located.append([(tolerant and merged(text, wanted)) or doubt for wanted in pattern.wanted])
        elif tolerant:
            located.append(_anchored(text, pattern))
        else:
            located.append([_INEXACT] * len(pattern.wanted))
    return located


def _adds_definitions(text: Text, pattern: Pattern) -> bool:
    """The `}` before a new function is found everywhere, but the function that it closes is not."""
    return all(beside_definition(text, wanted) is not None for wanted in pattern.wanted)


def _whole_matches(text: Text, pattern: Pattern, tolerant: bool) -> list[_Match]:
    edits = pattern.hunk.edits
    if not edits:
        return []
    starts = pattern.exact_starts(text)
    exact = (
        [Place(Edit(start + edit.start, start + edit.end, edit.lines), Method.EXACT) for edit in edits]
        for start in starts[:_MAX_MATCHES]
    )
    matches = _in_scope(text, pattern, list(exact))
    if matches or not (tolerant and text.language) or len(pattern.old.code) < 2:
        return matches
    code = pattern.old.code
    spaced = (
        [
            Place(span(text, wanted, start + pattern.old.position_of(wanted.edit.start)), Method.SPACING)
            for wanted in pattern.wanted
        ]
        for start in pattern.at_edges(text.code_index.find(code), len(code), len(text.code))[:_MAX_MATCHES]
    )
    return _in_scope(text, pattern, list(spaced) or list(islice(_rewrapped(text, pattern), _MAX_MATCHES)))


def _rewrapped(text: Text, pattern: Pattern) -> Iterator[list[Place]]:
    """The hunk with other line breaks, as another formatter leaves it. Each edit must cover whole lines."""
    if not text.has_braces or pattern.at_start or pattern.at_end:
        return
    (code, offsets), (sought, marks) = text.flow, pattern.old.flow
    bounds = [
        marks[pattern.old.position_of(line)] for edit in pattern.hunk.edits for line in (edit.start, edit.end)
    ]
    start = -1
    while (start := code.find(sought, start + 1)) >= 0:
        rows = [bisect_left(offsets, start + bound) for bound in bounds]
        if all(offsets[row] == start + bound for row, bound in zip(rows, bounds, strict=True)):
            yield [
                Place(span(text, wanted, first, end - first), Method.SPACING)
                for wanted, first, end in zip(pattern.wanted, rows[::2], rows[1::2], strict=True)
            ]


def _in_scope(text: Text, pattern: Pattern, candidates: list[list[Place]]) -> list[_Match]:
    """Those in upstream's function. Only if the file lacks that function may another one stand in."""
    by_relation: dict[Relation, list[_Match]] = {}
    for places in candidates:
        related = _relation(text, pattern, places)
        if related in (Relation.ABSENT, Relation.MOVED):
            places = [Place(place.edit, place.method, renamed_function=True) for place in places]
        offset = places[0].edit.start - pattern.hunk.edits[0].start - pattern.hunk.old_start
        by_relation.setdefault(related, []).append(_Match(places, offset))
    named = [
        match
        for related in (Relation.SAME, Relation.MOVED, Relation.UNNAMED)
        for match in by_relation.get(related, [])
    ]
    return sorted(named, key=lambda match: match.offset) or by_relation.get(Relation.ABSENT, [])


def _relation(text: Text, pattern: Pattern, places: list[Place]) -> Relation:
    heading, start = pattern.hunk.heading, places[0].edit.start - pattern.hunk.edits[0].start
    is_headed_alike = git_heading(text, max(start, 0)).startswith(heading)
    if text.language is None:
        # With no grammar, git's own heading is all that tells one function from another.
        return (
            Relation.OTHER
            if not is_headed_alike and b"\n" + heading in b"\n" + text.data
            else Relation.UNNAMED
        )
    related = pattern.wanted[0].site.relation(text, places[0].edit.start)
    # A heading that we misread is still git's, if git would give the same one here.
    is_confirmed = heading and is_headed_alike and places[0].method is Method.EXACT and not pattern.versions
    return Relation.SAME if is_confirmed else related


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
            if (place := merged(text, wanted) or _placed_anywhere(text, wanted)) is None:
                located.append(Miss(str(error), isinstance(error, Ambiguous)))
                continue
        else:
            place = Place(
                span(text, wanted, position),
                Method.ANCHORED,
                wanted.site.relation(text, text.line_of(position)) is Relation.MOVED,
                firm,
            )
        located.append(place if place.edit.start >= end else Miss("its lines are in another order here"))
        end = place.edit.end
    return located


def _placed_anywhere(text: Text, wanted: Wanted) -> Place | None:
    position = None if wanted.pattern.undoes else anywhere(text, wanted)
    return None if position is None else Place(span(text, wanted, position), Method.ANCHORED, firm=False)


def _anchor(text: Text, wanted: Wanted) -> tuple[int, bool]:
    position = beside_definition(text, wanted)
    return anchor(text, wanted) if position is None else (position, False)
