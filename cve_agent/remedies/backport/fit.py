"""Judges one file's hunks in both directions: still to be made, already there, or neither."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

from cve_agent.package.patches.diff import Edit, Hunk, apply_edits
from cve_agent.remedies.backport.anchor import position_of
from cve_agent.remedies.backport.locate import Method, Miss, Pattern, Place, locate
from cve_agent.remedies.backport.merge import merged_places
from cve_agent.remedies.backport.text import Text


class State(Enum):
    FITS = "fits"
    PRESENT = "present"
    BOTH = "both"
    MISFIT = "does not fit"


@dataclass(frozen=True)
class EditFit:
    state: State
    changes_code: bool
    place: Place | None = None
    """Where it goes if it fits; where it is if it is present."""
    reason: str = ""


class HunkFit(NamedTuple):
    hunk: Hunk
    edits: list[EditFit]
    exact_both_ways: bool = False
    """Plain patch would apply it and would reverse it, in whatever function."""


def fit_hunks(
    text: Text,
    hunks: Sequence[Hunk],
    *,
    tolerant: bool,
    upstream_after: Callable[[], bytes | None] | None = None,
) -> list[HunkFit]:
    ahead = [Pattern(hunk, text.syntax) for hunk in hunks]
    back = [Pattern(hunk.reversed(), text.syntax) for hunk in hunks]
    forward, backward = (locate(text, side, tolerant=False) for side in (ahead, back))
    # An exact match in one direction outweighs any looser one in the other.
    if tolerant and not (_is_complete(forward) or _is_complete(backward)):
        forward, backward = (locate(text, side, tolerant=True) for side in (ahead, back))
    if tolerant and upstream_after and _has_gaps(forward, backward):
        forward = merged_places(text, hunks, upstream_after(), forward)
    fits = []
    for pattern, opposite, places, reversals in zip(ahead, back, forward, backward, strict=True):
        edits = [
            _judge(text, place, reversal, pattern.changes_code(index))
            for index, (place, reversal) in enumerate(zip(places, reversals, strict=True))
        ]
        both = all(side.matches(text.lines, side.hunk.old) for side in (pattern, opposite))
        fits.append(HunkFit(pattern.hunk, edits, both))
    return _checked(text, ahead, fits)


def _is_complete(located: list[list[Place | Miss]]) -> bool:
    return all(isinstance(place, Place) for places in located for place in places)


def _has_gaps(forward: list[list[Place | Miss]], backward: list[list[Place | Miss]]) -> bool:
    return any(
        isinstance(place, Miss) and isinstance(reversal, Miss)
        for places, reversals in zip(forward, backward, strict=True)
        for place, reversal in zip(places, reversals, strict=True)
    )


def _judge(text: Text, forward: Place | Miss, backward: Place | Miss, changes_code: bool) -> EditFit:
    if isinstance(forward, Miss):
        if isinstance(backward, Miss):
            return EditFit(State.MISFIT, changes_code, reason=forward.reason)
        # Lines that could be in several places are still there to be changed.
        if forward.ambiguous and backward.method > Method.SPACING and not _only_adds(text, backward):
            return EditFit(State.MISFIT, changes_code, reason=forward.reason)
        return EditFit(State.PRESENT, changes_code, backward)
    if isinstance(backward, Miss) or _is_beside(text, forward, backward):
        return EditFit(State.FITS, changes_code, forward)
    if _is_beside(text, backward, forward):
        return EditFit(State.PRESENT, changes_code, backward)
    if forward.method <= Method.SPACING and forward.method < backward.method:
        return EditFit(State.FITS, changes_code, forward)
    if backward.method <= Method.SPACING and backward.method < forward.method:
        return EditFit(State.PRESENT, changes_code, backward)
    return EditFit(State.BOTH, changes_code, reason="it fits, and its result is here already")


def _is_beside(text: Text, removal: Place, gap: Place) -> bool:
    """Whether the lines of `removal` stand just where a loose match would put them in again."""
    first, last = position_of(text, removal.edit.start), position_of(text, removal.edit.end)
    place = {position_of(text, gap.edit.start), position_of(text, gap.edit.end)}
    return gap.method is Method.ANCHORED and removal.firm and first < last and place in ({first}, {last})


def _only_adds(text: Text, reversal: Place) -> bool:
    return not Text(list(reversal.edit.lines), text.syntax, fragment=True).code


def _checked(text: Text, patterns: list[Pattern], fits: list[HunkFit]) -> list[HunkFit]:
    """Refuse edits that collide, and tolerant ones that would change the code in any but upstream's way."""
    planned = sorted(
        (
            (edit.place.edit.start, edit.place.edit.end, number, index, edit.place)
            for number, fit in enumerate(fits)
            for index, edit in enumerate(fit.edits)
            if edit.place and edit.state is State.FITS
        ),
        key=lambda item: item[:4],
    )
    previous = None
    for start, end, number, index, place in planned:
        reason = None
        if previous and (start < previous.end or (start, end) == (previous.start, previous.end)):
            reason = "another hunk claims the same lines"
        elif place.method is not Method.EXACT and not _is_faithful(
            text, place.edit, patterns[number].added_code[index]
        ):
            reason = "the comments around it differ, so that it would start or end inside one"
        if reason:
            edits = fits[number].edits
            edits[index] = replace(edits[index], state=State.MISFIT, place=None, reason=reason)
        else:
            previous = place.edit
    return fits


def _is_faithful(text: Text, edit: Edit, added_code: list[bytes]) -> bool:
    first, last = position_of(text, edit.start), position_of(text, edit.end)
    if edit.start and not text.lines[edit.start - 1].endswith(b"\n"):
        return False
    result = Text(apply_edits(text.lines, [edit]), text.syntax)
    return result.code == [*text.code[:first], *added_code, *text.code[last:]]
