"""Checks each edit of a fitted fix, or of one that is there, for being in the code that runs."""

import re
from collections.abc import Iterator, Sequence

from cve_agent.package.spec.scripts import build_defines, mentions
from cve_agent.package.syntax.conditionals import conditionals_of
from cve_agent.package.syntax.scope import Arm
from cve_agent.package.syntax.text import words
from cve_agent.remedies.backport.downstream import why_defeated
from cve_agent.remedies.backport.enclosing import why_conditional
from cve_agent.remedies.backport.fit import State
from cve_agent.remedies.backport.likeness import shown
from cve_agent.remedies.backport.overlay import Overlay
from cve_agent.remedies.backport.pattern import Method
from cve_agent.remedies.backport.series import CommitFit, FileFit
from cve_agent.remedies.backport.twins import Spot, why_not_enough

_UNLESS_DEFINED = re.compile(rb"!defined\((\w+)\)")


def why_ineffective(fits: Sequence[CommitFit]) -> str | None:
    """The fits may be of the commits or of their reverses."""
    for fit in fits:
        for file in fit.sources:
            packaged, original = fit.before.base.files.get(file.path), fit.before.original(file.path)
            if reason := _overwrites_patch(fit, file):
                return f"in {file.path}, {reason}"
            for spot in _spots(fit, file):
                reason = why_not_enough(spot) or _never_defined(spot, fit.before, file.path)
                reason = reason or _switched_off(spot, fit.before)
                if not reason and packaged and original:
                    reason = why_defeated(spot, packaged, original)
                if reason := reason or why_conditional(spot):
                    return f"in {file.path}, {reason}"
    return None


def _overwrites_patch(fit: CommitFit, file: FileFit) -> str | None:
    """A merge may replace the release's way of writing a line, but not a patch's change to it."""
    text = fit.before.text(file.path)
    for edit in file.essential:
        if not (edit.place and edit.place.method is Method.MERGED and edit.wanted and edit.wanted.added.code):
            continue
        released = fit.before.original(file.path) or Overlay(fit.before.base).text(file.path)
        replaced = text.code_between(edit.place.edit.start, edit.place.edit.end)
        patched = {word for key in replaced if not released.code_index.places(key) for word in words(key)}
        known = set(words(b" ".join((*edit.place.edit.lines, *edit.wanted.removed))))
        if lost := patched - known:
            return f"it would replace a line to which a patch has added `{shown(min(lost))}`"
    return None


def _spots(fit: CommitFit, file: FileFit) -> Iterator[Spot]:
    placed = [
        (range(edit.place.edit.start, edit.place.edit.end), edit.made, edit.wanted)
        for edit in file.essential
        if edit.place and edit.made and edit.wanted and edit.state is State.FITS
    ]
    others = sorted((rows for rows, _, _ in placed), key=lambda rows: rows.start)
    return (Spot(fit.before.text(file.path), rows, made, located, others) for rows, made, located in placed)


def _switched_off(spot: Spot, overlay: Overlay) -> str | None:
    """Upstream may let a build opt out of its own fix, with a macro that the spec then defines."""
    function, conditionals = spot.scope.function, conditionals_of(spot.text)
    own = (branch for branch in conditionals.branches if branch.start in spot.rows)
    for branch in (*conditionals.at(spot.rows.start), *own) if function and spot.made.added.code else ():
        found = _UNLESS_DEFINED.fullmatch(branch.condition)
        is_part = function and branch.start > function.rows.start and len(branch.group) == 1
        if found and is_part and found[1] in build_defines(overlay.base.scripts):
            return f"its place is under `#ifndef {shown(found[1])}`, and the spec defines that"
    return None


def _never_defined(spot: Spot, overlay: Overlay, path: str) -> str | None:
    """Part of a function, under a macro that nothing in the source or the spec could set."""
    function = spot.scope.function
    for branch in conditionals_of(spot.text).at(spot.rows.start) if function else ():
        names = [name for name in words(branch.condition) if name != b"defined"]
        if not function or branch.start < function.rows.start or branch.holds is not None or len(names) != 1:
            continue
        name = names[0]
        if (
            b"!" in branch.condition
            or name.startswith(b"_")
            or spot.is_upstreams(Arm("branch", branch.condition))
        ):
            continue
        # Autoconf makes such a macro of each function or header that it is asked to probe for.
        if name.startswith(b"HAVE_") and (
            name.endswith(b"_H") or overlay.has_word(name[5:].lower(), but=path)
        ):
            continue
        is_set_here = any(
            not spot.text.keys[row].startswith((b"#if", b"#elif")) for row in spot.text.rows_with(name)
        )
        if not (
            is_set_here or overlay.has_word(name, but=path) or mentions(overlay.base.scripts, name.decode())
        ):
            return f"its place is under `#if {shown(branch.condition)}`, which nothing defines"
    return None
