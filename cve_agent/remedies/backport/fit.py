"""Judges one file's hunks in both directions: still to be made, already there, or neither."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

from cve_agent.package.patches.diff import Hunk, apply_edits
from cve_agent.package.syntax.text import Text, fragment
from cve_agent.remedies.backport.guarded import other_guarded_code
from cve_agent.remedies.backport.locate import locate
from cve_agent.remedies.backport.pattern import Method, Miss, Pattern, Place, Versions, Wanted
from cve_agent.remedies.backport.site import KnownSite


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
    wanted: Wanted | None = None
    """None for a change to a file as a whole."""
    made: Wanted | None = None
    """The edit in the fix's own direction: `wanted`, or its reverse."""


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
    versions: Versions | None = None,
    undoing: bool = False,
) -> list[HunkFit]:
    """With `undoing`, the hunks are the reverse of a fix's."""
    ahead = [Pattern(hunk, text.language, versions, undoes=undoing) for hunk in hunks]
    back = [
        Pattern(hunk.reversed(), text.language, versions and versions.reversed(), undoes=not undoing)
        for hunk in hunks
    ]
    forward, backward = (locate(text, side, tolerant=False) for side in (ahead, back))
    # An exact match in one direction outweighs any looser one in the other.
    if tolerant and not (_is_complete(forward) or _is_complete(backward)):
        forward, backward = (locate(text, side, tolerant=True) for side in (ahead, back))
    fits = []
    for pattern, opposite, places, reversals in zip(ahead, back, forward, backward, strict=True):
        edits = [
            replace(
                _judge(text, *_without_echo(text, wanted, reverse, place, reversal), wanted.changes_code),
                wanted=wanted,
                made=reverse if undoing else wanted,
            )
            for wanted, reverse, place, reversal in zip(
                pattern.wanted, opposite.wanted, places, reversals, strict=True
            )
        ]
        edits = [_if_guarding(text, *each) for each in zip(edits, opposite.wanted, strict=True)]
        fits.append(HunkFit(pattern.hunk, edits, _is_exact_both_ways(text, pattern, opposite)))
    return _checked(text, fits if undoing or not tolerant else _without_known_imports(fits))


def _is_exact_both_ways(text: Text, pattern: Pattern, opposite: Pattern) -> bool:
    """Unless that is so in one of upstream's own files too, and in no more places."""

    def counts(file: Text) -> list[int]:
        return [len(side.exact_starts(file)) for side in (pattern, opposite)]

    return all(here := counts(text)) and here not in map(counts, pattern.versions or ())


def _without_echo(
    text: Text, wanted: Wanted, reverse: Wanted, forward: Place | Miss, backward: Place | Miss
) -> tuple[Place | Miss, Place | Miss]:
    """Lines that end like those before them leave a gap in which they would fit once more."""
    if isinstance(forward, Place) and isinstance(backward, Place):
        if _is_echo(text, wanted, forward, backward):
            return Miss("its lines are here already"), backward
        if _is_echo(text, reverse, backward, forward):
            return forward, Miss("its lines are still here")
    return forward, backward


def _is_echo(text: Text, adding: Wanted, gap: Place, removal: Place) -> bool:
    """Only upstream's file shows that the edit does not repeat lines on purpose."""
    site, added = adding.site, adding.added.code
    if adding.removed or not isinstance(site, KnownSite) or not _touches(text, removal, gap):
        return False
    position = site.text.position_of(site.row)
    return added not in (
        site.text.code[max(position - len(added), 0) : position],
        site.text.code[position : position + len(added)],
    )


def _without_known_imports(fits: list[HunkFit]) -> list[HunkFit]:
    """That the release has an import which the fix adds does not show that part of the fix is there."""
    if not any(edit.state is State.FITS and edit.changes_code for fit in fits for edit in fit.edits):
        return fits

    def spared(edit: EditFit) -> EditFit:
        is_known = edit.state is State.PRESENT and edit.wanted and edit.wanted.only_adds_imports
        return replace(edit, changes_code=False) if is_known else edit

    return [fit._replace(edits=list(map(spared, fit.edits))) for fit in fits]


def _if_guarding(text: Text, fit: EditFit, opposite: Wanted) -> EditFit:
    """A check counts, whether it is to be added or is there, only above the code that it guards upstream."""
    if not (fit.place and fit.wanted and fit.made and text.language):
        return fit
    located = fit.wanted if fit.state is State.FITS else opposite
    reason = other_guarded_code(text, fit.place, located, fit.made)
    return _refused(fit, reason) if reason else fit


def _refused(fit: EditFit, reason: str) -> EditFit:
    return replace(fit, state=State.MISFIT, place=None, reason=reason)


def _is_complete(located: list[list[Place | Miss]]) -> bool:
    return all(isinstance(place, Place) for places in located for place in places)


def _judge(text: Text, forward: Place | Miss, backward: Place | Miss, changes_code: bool) -> EditFit:
    if isinstance(forward, Miss):
        if isinstance(backward, Miss):
            return EditFit(State.MISFIT, changes_code, reason=forward.reason)
        # Lines that could be in several places are still there to be changed.
        if forward.ambiguous and backward.method > Method.SPACING and not _only_adds(text, backward):
            return EditFit(State.MISFIT, changes_code, reason=forward.reason)
        if backward.method is Method.MERGED and _is_gap(text, backward):
            return EditFit(State.MISFIT, changes_code, reason=forward.reason)
        return EditFit(State.PRESENT, changes_code, backward)
    if isinstance(backward, Miss) or _is_beside(text, forward, backward):
        return EditFit(State.FITS, changes_code, forward)
    if _is_beside(text, backward, forward):
        return EditFit(State.PRESENT, changes_code, backward)
    # Lines that are seen to be there outweigh a gap in which they would fit once more.
    if (
        backward.method >= Method.ANCHORED
        and forward.firm
        and _is_gap(text, backward)
        and not _is_gap(text, forward)
    ):
        return EditFit(State.FITS, changes_code, forward)
    if forward.firm and not backward.firm:
        return EditFit(State.FITS, changes_code, forward)
    if forward.method <= Method.SPACING and forward.method < backward.method:
        return EditFit(State.FITS, changes_code, forward)
    if backward.method <= Method.SPACING and backward.method < forward.method:
        return EditFit(State.PRESENT, changes_code, backward)
    return EditFit(State.BOTH, changes_code, reason="it fits, and its result is here already")


def _is_beside(text: Text, removal: Place, gap: Place) -> bool:
    """Whether the lines of `removal` stand just where a loose match would put them in again."""
    return gap.method >= Method.ANCHORED and _touches(text, removal, gap)


def _touches(text: Text, removal: Place, gap: Place) -> bool:
    first, last = text.position_of(removal.edit.start), text.position_of(removal.edit.end)
    place = {text.position_of(gap.edit.start), text.position_of(gap.edit.end)}
    return removal.firm and first < last and place in ({first}, {last})


def _is_gap(text: Text, place: Place) -> bool:
    return not text.code_between(place.edit.start, place.edit.end)


def _only_adds(text: Text, reversal: Place) -> bool:
    return not fragment(list(reversal.edit.lines), text.language).code


def _checked(text: Text, fits: list[HunkFit]) -> list[HunkFit]:
    """Refuse edits that collide, and tolerant ones that would change the code in any but upstream's way."""
    planned = [
        (edit.place, fit.edits, index)
        for fit in fits
        for index, edit in enumerate(fit.edits)
        if edit.place and edit.state is State.FITS
    ]
    previous = None
    for place, edits, index in sorted(planned, key=lambda item: item[0].edit[:2]):
        if previous and (place.edit.start < previous.end or place.edit[:2] == previous[:2]):
            edits[index] = _refused(edits[index], "another hunk claims the same lines")
        else:
            previous = place.edit
    # Edits of comments are the likely cause, and can be spared.
    for essential in (False, True):
        if _is_faithful(text, [edits[index] for _, edits, index in planned]):
            break
        for place, edits, index in planned:
            if place.method is not Method.EXACT and edits[index].changes_code is essential:
                reason = "the comments around it differ, so that it would start or end inside one"
                edits[index] = _refused(edits[index], reason)
    return fits


def _is_faithful(text: Text, fits: list[EditFit]) -> bool:
    placed = sorted(((fit.place, fit.wanted) for fit in fits if fit.place), key=lambda each: each[0].edit[:2])
    if all(place.method is Method.EXACT for place, _ in placed):
        return True
    expected: list[bytes] = []
    end = 0
    for place, wanted in placed:
        if place.edit.start and not text.lines[place.edit.start - 1].endswith(b"\n"):
            return False
        is_upstreams = wanted and [line.rstrip() for line in place.edit.lines] == [
            line.rstrip() for line in wanted.edit.lines
        ]
        added = wanted.added if wanted and is_upstreams else fragment(list(place.edit.lines), text.language)
        expected += [*text.code_between(end, place.edit.start), *added.code]
        end = place.edit.end
    result = Text(apply_edits(text.lines, [place.edit for place, _ in placed]), text.language)
    return _flat(result.code) == _flat([*expected, *text.code_between(end, len(text.lines))])


def _flat(code: list[bytes]) -> bytes:
    """A hunk that starts inside a string cannot show which white space is the string's."""
    return b"\n".join(code).translate(None, b" \t\1\2").replace(b"\3", b"/")
