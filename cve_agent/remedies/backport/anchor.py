"""Finds the place of one run of changed lines whose neighbours have drifted.

A place counts only if the changed lines are intact there, it lies in the function that upstream changed,
and no other place comes close. Where lines are only added, both sides of the gap must be accounted for.
"""

import re
from bisect import bisect_left
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from typing import NamedTuple

from cve_agent.package.patches.diff import Edit
from cve_agent.package.patches.exact import occurrences
from cve_agent.remedies.backport.scope import Relation, extent, relation, scope_at
from cve_agent.remedies.backport.text import Scope, Syntax, Text

_WORD = re.compile(rb"[A-Za-z_]\w*")
_TOKEN = re.compile(rb"\w+|[^\w\s]")
_FILLER = re.compile(
    rb"(?:[\W\d]|else|break|continue|return|endif|default|NULL|nil|None|true|false|TRUE|FALSE|pass|fi|done|end|do|try)*+"
)
_DECLARATION = re.compile(
    rb"\s*(?!return|goto|else|delete|throw)(?:[A-Za-z_][\w:]*+[\s*]++)++\w++(?:\[\w*\])?(?:\s*=\s*[\w-]+)?\s*;\s*"
)
_INCLUDE = re.compile(rb"\s*(#\s*include|import|from\s+\S+\s+import|use)\s")
_NEAR = 8
_ALIKE = 0.6
_MAX_CANDIDATES = 2000
_MAX_COMPARED = 200
_EDGE = b"\0the edge of the file"


class NoPlace(Exception):
    """The message completes "the hunk does not fit: ..."."""


class Ambiguous(NoPlace):
    pass


def common_length(left: list[bytes], right: list[bytes]) -> int:
    pairs = zip(left, right, strict=False)
    return next((count for count, (a, b) in enumerate(pairs) if a != b), min(len(left), len(right)))


@lru_cache(maxsize=4096)
def is_telling(key: bytes) -> bool:
    """Whether a line says more than `}` or `return 0;` do."""
    return not _FILLER.fullmatch(key)


@lru_cache(maxsize=4096)
def alike(left: bytes, right: bytes) -> bool:
    """Whether two lines of code are the same or one is an edit of the other."""
    if left == right:
        return True
    if not (is_telling(left) and is_telling(right)) or not any(
        is_telling(word) for word in set(_WORD.findall(left)) & set(_WORD.findall(right))
    ):
        return False
    return (
        SequenceMatcher(None, _TOKEN.findall(left[:400]), _TOKEN.findall(right[:400]), autojunk=False).ratio()
        >= _ALIKE
    )


class _Side(NamedTuple):
    """How the file's lines on one side of a place compare with the hunk's, nearest first."""

    run: int
    """Equal lines, without a break."""
    weight: int
    """The telling ones among them."""
    joined: bool
    """The file's nearest line is one of the hunk's, perhaps edited, so nothing unknown lies between."""
    echoes: float
    """The hunk's telling lines that are found nearby; an edited one counts half."""


def _side(context: list[bytes], lines: list[bytes]) -> _Side:
    context = context[:_NEAR]
    run = common_length(context, lines)
    joined = run > 0 or any(alike(key, lines[0]) for key in context[:4] if is_telling(key))
    echoes = sum(
        1 if key in lines else 0.5 * any(alike(key, line) for line in lines)
        for key in context
        if is_telling(key)
    )
    return _Side(run, sum(map(is_telling, context[:run])), joined, echoes)


class _Candidate(NamedTuple):
    position: int
    """In the file's code lines."""
    before: _Side
    after: _Side
    relation: Relation

    @property
    def weight(self) -> int:
        return self.before.weight + self.after.weight

    @property
    def echoes(self) -> float:
        return self.before.echoes + self.after.echoes

    @property
    def enclosed(self) -> bool:
        return self.before.joined and self.after.joined

    @property
    def score(self) -> float:
        return (
            self.weight + self.echoes + bool(self.before.run) / 2 + bool(self.after.run) / 2 + self.enclosed
        )


@dataclass(frozen=True)
class Wanted:
    """One run of changed lines, with the old side of its hunk."""

    old: Text
    edit: Edit
    added: list[bytes]
    """The lines that it adds, without comments."""
    scope: Scope
    previous_function: bytes | None
    """The one that its previous line of code lies in."""
    at_start: bool
    at_end: bool
    """The hunk touches that end of the upstream file."""

    @cached_property
    def removed(self) -> list[bytes]:
        return self.old.code_between(self.edit.start, self.edit.end)

    @cached_property
    def before(self) -> list[bytes]:
        return self.old.code_between(0, self.edit.start)[::-1] + [_EDGE] * self.at_start

    @cached_property
    def after(self) -> list[bytes]:
        return self.old.code_between(self.edit.end, len(self.old.lines)) + [_EDGE] * self.at_end


def anchor(text: Text, wanted: Wanted) -> tuple[int, bool]:
    """The position in `text.code` of the removed lines or the gap, and whether it is firm. Raises NoPlace."""
    removed = wanted.removed
    positions = occurrences(text.code, removed) if removed else _gaps(text, wanted)
    if not positions:
        raise NoPlace(
            "the lines that it changes read differently here" if removed else "its neighbours are not here"
        )
    if len(positions) > _MAX_CANDIDATES:
        raise Ambiguous("it fits in more than one place")
    near = [position for position in positions if _in_reach(text, wanted, position)]
    candidates = [candidate for position in near if (candidate := _candidate(text, wanted, position))]
    if not candidates:
        name = (wanted.scope.name or b"the function that it changes").decode(errors="replace")
        raise NoPlace(f"its lines are not in {name} here")
    best, *rivals = sorted(candidates, key=lambda candidate: -candidate.score)
    if _has_crossed_neighbour(text, wanted, best.position):
        raise NoPlace("its neighbours are in another order here, so this may be another place")
    if not any(map(is_telling, removed)):
        return _gap(text, wanted, best, rivals), _is_firm(text, wanted, best)
    if rivals and not (best.weight and best.score >= rivals[0].score + 2):
        raise Ambiguous("it fits in more than one place")
    if not _is_supported(best):
        raise NoPlace("its lines are here, but among other code")
    return best.position, _is_firm(text, wanted, best)


def _has_crossed_neighbour(text: Text, wanted: Wanted, position: int) -> bool:
    """Whether one of upstream's neighbours stands only on the wrong side of the place, in this function."""
    rows = extent(text, line_of(text, position))
    above = set(text.code_between(rows.start, line_of(text, position)))
    below = set(text.code_between(line_of(text, position + len(wanted.removed)), rows.stop))
    before, after = set(wanted.before), set(wanted.after)
    crossed = (before - after) & (below - above) | (after - before) & (above - below)
    return any(map(is_telling, crossed))


def _is_firm(text: Text, wanted: Wanted, best: _Candidate) -> bool:
    """Whether undoing a change here shows that it was made. `wanted.added` is then what the fix removed."""
    end = best.position + len(wanted.removed)
    nearby = text.code[max(best.position - _NEAR // 2, 0) : best.position] + text.code[end : end + _NEAR // 2]
    strangers = set(nearby).difference(wanted.old.code)
    gone = list(filter(is_telling, Text(wanted.added[:_MAX_COMPARED], text.syntax, fragment=True).code))
    telling = sum(map(is_telling, wanted.removed))
    # A line that the fix removes may still be here, spelled as this release spells it.
    if any(key == line or (not telling and alike(key, line)) for key in gone for line in strangers):
        return False
    if wanted.removed and len(occurrences(wanted.old.code, wanted.removed)) > 1:
        return best.before.run > 0 and best.after.run > 0
    # One line, such as a call to free, may well stand elsewhere in the function for another reason.
    replaces = bool(telling and wanted.added) and len(occurrences(text.code, wanted.removed)) == 1
    return best.enclosed or telling > 1 or best.weight > 1 or replaces


def _gaps(text: Text, wanted: Wanted) -> list[int]:
    before, after = wanted.before[:1], wanted.after[:1]
    gaps = {position + 1 for position in occurrences(text.code, before)} if before else set()
    gaps |= set(occurrences(text.code, after) if after else ())
    return sorted(
        gaps | ({0} if before == [_EDGE] else set()) | ({len(text.code)} if after == [_EDGE] else set())
    )


def _in_reach(text: Text, wanted: Wanted, position: int) -> bool:
    """A cheap test that spares the scoring of every `}` in the file."""
    if any(map(is_telling, wanted.removed)):
        return True
    nearby = {*text.code[max(position - _NEAR, 0) : position + len(wanted.removed) + _NEAR]}
    nearby |= {_EDGE} if position in (0, len(text.code)) else set()
    return any(key in nearby and is_telling(key) for key in wanted.before[:_NEAR] + wanted.after[:_NEAR])


def line_of(text: Text, position: int) -> int:
    return text.numbers[position] if position < len(text.numbers) else len(text.lines)


def position_of(text: Text, line: int) -> int:
    return bisect_left(text.numbers, line)


def _candidate(text: Text, wanted: Wanted, position: int) -> _Candidate | None:
    related = relation(wanted.scope, text, line_of(text, position))
    if related in (Relation.OTHER, Relation.ABSENT):
        return None
    end = position + len(wanted.removed)
    before = [*text.code[max(position - _NEAR, 0) : position][::-1], _EDGE][:_NEAR]
    after = [*text.code[end : end + _NEAR], _EDGE][:_NEAR]
    return _Candidate(position, _side(wanted.before, before), _side(wanted.after, after), related)


def _is_supported(candidate: _Candidate) -> bool:
    if candidate.relation is Relation.UNNAMED:
        return candidate.enclosed and candidate.weight >= 1
    return candidate.echoes > 0 or candidate.enclosed


def _gap(text: Text, wanted: Wanted, best: _Candidate, rivals: list[_Candidate]) -> int:
    needed = 1 if best.relation is Relation.SAME else 2
    if best.enclosed and best.weight + best.echoes >= needed + 0.5:
        if any(
            (rival.enclosed and rival.score + 2 > best.score) or rival.score >= best.score for rival in rivals
        ):
            raise Ambiguous("it fits in more than one place")
        return best.position
    far = [
        rival
        for rival in rivals
        if abs(rival.position - best.position) > _NEAR and rival.score + 2 > best.score
    ]
    if best.relation is Relation.SAME and best.weight and not far and _is_order_free(text, wanted, best):
        return best.position
    raise NoPlace("other code stands where its lines go, so their place is not certain")


def _is_order_free(text: Text, wanted: Wanted, best: _Candidate) -> bool:
    """Whether the added lines mean the same on either side of the unknown lines next to them."""
    added = [line for line in wanted.added if line.strip()]
    if wanted.removed or not added:
        return False
    neighbour = best.position - 1 if best.before.weight else best.position
    if not 0 <= neighbour < len(text.code):
        return False
    beside = text.bare[line_of(text, neighbour)]
    if all(map(_INCLUDE.match, added)):
        return bool(_INCLUDE.match(beside))
    if text.syntax is not Syntax.BRACES:
        return False
    here = scope_at(text, line_of(text, best.position))
    if here.closed or not here.found:
        return not added[0][:1].isspace() and text.code[best.position - 1].endswith((b"}", b";"))
    in_function = b"(" in text.bare[here.start]
    return in_function and all(map(_DECLARATION.fullmatch, [*added, beside]))
