"""Finds the place of one run of changed lines whose neighbours have drifted.

A place counts only if the changed lines are intact there, it lies in the function that upstream changed,
and no other place comes close. Where lines are only added, both sides of the gap must be accounted for.
"""

import re
from typing import NamedTuple

from cve_agent.package.syntax.scope import extent, is_declaration, scope_at
from cve_agent.package.syntax.text import Text
from cve_agent.remedies.backport.definitions import is_member
from cve_agent.remedies.backport.guarded import follows_its_call
from cve_agent.remedies.backport.likeness import alike, common_length, is_telling
from cve_agent.remedies.backport.pattern import EDGE, Wanted
from cve_agent.remedies.backport.site import Relation

_DECLARATION = re.compile(
    rb"\s*(?!return|goto|else|delete|throw)(?:[A-Za-z_][\w:]*+[\s*]++)++\w++(?:\[\w*\])?(?:\s*=\s*[\w-]+)?\s*;\s*"
)
_INCLUDE = re.compile(rb"\s*(#\s*include|import|from\s+\S+\s+import|use)\s")
_NEAR = 8
# A line that stands more often than this in a function says nothing of a place.
_COMMON = 40
_LOOKALIKE = 0.65
_MAX_COMPARED = 200


class NoPlace(Exception):
    """The message completes "the hunk does not fit: ..."."""


class Ambiguous(NoPlace):
    pass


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


class Candidate(NamedTuple):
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


def anchor(text: Text, wanted: Wanted) -> tuple[int, bool]:
    """The position in `text.code` of the removed lines or the gap, and whether it is firm. Raises NoPlace."""
    removed = wanted.removed
    candidates = candidates_for(text, wanted)
    if not candidates:
        raise _why_not(text, wanted)
    best, *rivals = sorted(candidates, key=lambda candidate: -candidate.score)
    calls = [each for each in candidates if follows_its_call(text, each.position, wanted)]
    is_after_call = len(calls) == 1 and calls[0].relation is Relation.SAME and not wanted.pattern.undoes
    best = calls[0] if is_after_call else best
    if _has_crossed_neighbour(text, wanted, best.position):
        raise NoPlace("its neighbours are in another order here, so this may be another place")
    if is_after_call:
        return best.position, _is_firm(text, wanted, best)
    if not any(map(is_telling, removed)):
        return _gap(text, wanted, best, rivals), _is_firm(text, wanted, best)
    if rivals and not (best.weight and best.score >= rivals[0].score + 2):
        raise Ambiguous("it fits in more than one place")
    if not _is_supported(best):
        raise NoPlace("its lines are here, but among other code")
    return best.position, _is_firm(text, wanted, best)


def _has_crossed_neighbour(text: Text, wanted: Wanted, position: int) -> bool:
    """Whether one of upstream's neighbours stands only on the wrong side of the place, in this function."""
    rows = extent(text, text.line_of(position))
    above = set(text.code_between(rows.start, text.line_of(position)))
    below = set(text.code_between(text.line_of(position + len(wanted.removed)), rows.stop))
    before, after = set(wanted.before), set(wanted.after)
    crossed = (before - after) & (below - above) | (after - before) & (above - below)
    return any(map(is_telling, crossed))


def _is_firm(text: Text, wanted: Wanted, best: Candidate) -> bool:
    """Whether undoing a change here shows that it was made. `wanted.added` is then what the fix removed."""
    end = best.position + len(wanted.removed)
    nearby = text.code[max(best.position - _NEAR // 2, 0) : best.position] + text.code[end : end + _NEAR // 2]
    strangers = set(nearby).difference(wanted.old.code)
    gone = list(filter(is_telling, wanted.added.code[:_MAX_COMPARED]))
    telling = sum(map(is_telling, wanted.removed))
    # A line that the fix removes may still be here, spelled as this release spells it.
    if any(key == line or (not telling and alike(key, line)) for key in gone for line in strangers):
        return False
    if wanted.removed and len(wanted.old.code_index.find(wanted.removed)) > 1:
        return best.before.run > 0 and best.after.run > 0
    # One line, such as a call to free, may well stand elsewhere in the function for another reason.
    replaces = bool(telling and wanted.added.lines) and len(text.code_index.find(wanted.removed)) == 1
    return best.enclosed or telling > 1 or best.weight > 1 or replaces


def candidates_for(text: Text, wanted: Wanted) -> list[Candidate]:
    """The places in upstream's function where the removed lines stand, or beside a neighbour of the gap."""
    homes = [text.positions_of(each.rows) for each in wanted.site.homes(text)] or [range(len(text.code))]
    positions = sorted({position for home in homes for position in _positions(text, wanted, home)})
    return [candidate for position in positions if (candidate := _candidate(text, wanted, position))]


def lookalikes(text: Text, wanted: Wanted) -> list[int]:
    """Where, anywhere in the file, the edit is still to be made among most of its context."""
    removed = sum(map(is_telling, wanted.removed))
    context = sum(map(is_telling, wanted.before[:_NEAR] + wanted.after[:_NEAR]))
    added = wanted.added.code
    found: list[int] = []
    for position in sorted(_positions(text, wanted, range(len(text.code)))) if removed + context > 2 else ():
        before, after = _sides(text, wanted, position)
        if not (before.joined and after.joined) or before.echoes + after.echoes < _LOOKALIKE * context:
            continue
        around = text.code[
            max(position - len(added) - 1, 0) : position + len(wanted.removed) + len(added) + 1
        ]
        is_made = len(added) > len(wanted.removed) and b"\n".join(added) in b"\n".join(around)
        if (
            before.weight + after.weight + removed > 1
            and not is_made
            and not (found and position - found[-1] <= 3)
        ):
            found.append(position)
    return found


def _positions(text: Text, wanted: Wanted, home: range) -> set[int]:
    removed, index = wanted.removed, text.code_index
    own = [(index.places(key, home), offset) for offset, key in enumerate(removed[:50]) if is_telling(key)]
    rarest, offset = min(own, key=lambda found: len(found[0]), default=(None, 0))
    if rarest is not None and len(rarest) <= _COMMON:
        near = {place - offset for place in rarest}
    else:
        near = {0, len(text.code) - len(removed)} if EDGE in wanted.before + wanted.after else set()
        for keys, steps in ((wanted.before, range(1, _NEAR + 1)), (wanted.after, range(-_NEAR + 1, 1))):
            shift = len(removed) if keys is wanted.after else 0
            for key in filter(is_telling, keys[:_NEAR]):
                if len(places := index.places(key, home)) <= _COMMON:
                    near |= {place + step - shift for place in places for step in steps}
    return {position for position in near if position >= 0 and _stands_at(text, wanted, position)}


def _stands_at(text: Text, wanted: Wanted, position: int) -> bool:
    if wanted.removed:
        return text.code[position : position + len(wanted.removed)] == wanted.removed
    before, after = (
        text.code[position - 1 : position] if position else [EDGE],
        text.code[position : position + 1],
    )
    return position <= len(text.code) and (
        before == wanted.before[:1] or (after or [EDGE]) == wanted.after[:1]
    )


def _why_not(text: Text, wanted: Wanted) -> NoPlace:
    own = wanted.removed or [key for key in wanted.after[:1] if is_telling(key)]
    if not own or not text.code_index.find(own):
        return NoPlace(
            "the lines that it changes read differently here"
            if wanted.removed
            else "its neighbours are not here"
        )
    if not wanted.site.names and len(text.code_index.places(own[0])) > _COMMON:
        return Ambiguous("it fits in more than one place")
    name = b"::".join(wanted.site.names).decode(errors="replace") or "the function that it changes"
    return NoPlace(f"its lines are not in {name} here, or not in upstream's part of it")


def _candidate(text: Text, wanted: Wanted, position: int) -> Candidate | None:
    related = wanted.site.relation(text, text.line_of(position))
    if related in (Relation.OTHER, Relation.ABSENT):
        return None
    return Candidate(position, *_sides(text, wanted, position), related)


def _sides(text: Text, wanted: Wanted, position: int) -> tuple[_Side, _Side]:
    end = position + len(wanted.removed)
    before = [*text.code[max(position - _NEAR, 0) : position][::-1], EDGE][:_NEAR]
    after = [*text.code[end : end + _NEAR], EDGE][:_NEAR]
    return _side(wanted.before, before), _side(wanted.after, after)


def _is_supported(candidate: Candidate) -> bool:
    if candidate.relation is Relation.UNNAMED:
        return candidate.enclosed and candidate.weight >= 1
    return candidate.echoes > 0 or candidate.enclosed


def _gap(text: Text, wanted: Wanted, best: Candidate, rivals: list[Candidate]) -> int:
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
    if (
        best.relation is not Relation.UNNAMED
        and best.weight
        and not far
        and _is_order_free(text, wanted, best)
    ):
        return best.position
    raise NoPlace("other code stands where its lines go, so their place is not certain")


def _is_order_free(text: Text, wanted: Wanted, best: Candidate) -> bool:
    """Whether the added lines mean the same on either side of the unknown lines next to them."""
    added = [line for line in wanted.added.bare if line.strip()]
    if wanted.removed or not added:
        return False
    neighbour = best.position - 1 if best.before.weight else best.position
    if not 0 <= neighbour < len(text.code):
        return False
    beside = text.bare[text.line_of(neighbour)]
    if all(map(_INCLUDE.match, added)):
        return bool(_INCLUDE.match(beside))
    if not text.has_braces:
        return False
    here = scope_at(text, text.line_of(best.position))
    if not here.definitions:
        return not added[0][:1].isspace() and text.code[best.position - 1].endswith((b"}", b";"))
    if not here.function:
        return is_member(text, wanted, text.line_of(best.position))
    return all(map(_DECLARATION.fullmatch, added)) and is_declaration(text, text.line_of(neighbour))
