"""Finds what the package's own patches have done to keep an edit from taking effect."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from cve_agent.package.source.tree import File
from cve_agent.package.syntax.scope import Definition, scope_at
from cve_agent.package.syntax.text import Text, words
from cve_agent.remedies.backport.anchor import lookalikes
from cve_agent.remedies.backport.bypass import uses
from cve_agent.remedies.backport.guarded import operands_of
from cve_agent.remedies.backport.likeness import assigned, shown
from cve_agent.remedies.backport.site import namesakes
from cve_agent.remedies.backport.twins import Spot, ways_around

_MACRO = re.compile(rb"#(?:define|undef) (\w+)")
_CONDITIONAL_BUILD = re.compile(rb"\s*(#!?\[cfg|//go:build|// ?\+build|@)")
# With no grammar, words can only raise doubt.
_STEERING = re.compile(
    rb"\s*(if\w*|unless|case|while|until|=begin|=pod|exit|return|goto|dnl)\b|.*(<<|/\*|--\[\[)"
)
_REACH = 200


def why_defeated(spot: Spot, file: File, original: Text) -> str | None:
    """`original` is the file as the archive has it. Completes "in FILE, ..."."""
    for what, key in _changes(spot, original):
        return f"{_patch_with(file, key)} {what}"
    return None


def _patch_with(file: File, key: bytes) -> str:
    sought = set(re.findall(rb"\w+", key)) - {b"defined", b"else"}
    versions = [version for version in file.history() if version.patch]
    for version in versions:
        added = (line for line in version.diff.split(b"\n") if line.startswith(b"+"))
        if any(sought <= set(re.findall(rb"\w+", line)) for line in added):
            return version.patch or ""
    return "a downstream patch"


def _changes(spot: Spot, original: Text) -> Iterator[tuple[str, bytes]]:
    text = spot.text
    new = _new_lines(spot, original)
    if text.language is None:
        for key in text.code_between(max(spot.rows.start - _REACH, 0), spot.rows.start):
            if key in new and _STEERING.match(key):
                yield f"puts `{shown(key)}` above its place", key
        return
    used = {word for key in spot.made.added.code for word in words(key)}
    for key in new:
        if (found := _MACRO.match(key)) and found[1] in used and _is_redefinition(spot, original, found[1]):
            yield f"defines `{shown(found[1])}` anew", key
        elif key.startswith((b"//go:build", b"#![cfg")):
            yield "changes when the file is built", key
    function = spot.scope.function
    earlier = _earlier(original, function) if function else None
    gap, unmatched = _gap_in(original, earlier, spot, function)
    before = scope_at(original, gap).arms if gap is not None else ()
    # A condition that was there may have been edited, so long as it depends on nothing new.
    known = {
        word
        for arm in (*before, *(spot.upstream.scope.arms if spot.upstream else ()))
        for word in words(arm.label)
    }
    for arm in spot.scope.arms:
        is_new = gap is not None or any(key in new for key in text.keys[arm.rows.start : arm.rows.start + 1])
        is_edited = (
            len(spot.scope.arms) == len(before) and arm.kind == "control" and known >= set(words(arm.label))
        )
        if arm.kind != "case" and arm not in before and is_new and not (is_edited or spot.is_upstreams(arm)):
            yield f"puts its place under `{shown(arm.label)}`", arm.label
    if function:
        yield from _bypasses(spot, function, new, unmatched)
    for position in lookalikes(text, spot.made) if new else ():
        copy = scope_at(text, text.line_of(position)).function
        if copy and copy != function and not spot.touches(copy.rows) and not namesakes(original, copy.names):
            yield f"adds `{shown(copy.names[-1])}`, which has such code without the fix", copy.names[-1]


def _upstreams_lines(spot: Spot) -> set[bytes]:
    pattern = spot.made.pattern
    sides = pattern.versions or (pattern.old, pattern.new)
    return spot.text.remember(("upstream", *sides), lambda: {key for side in sides for key in side.code})


def _new_lines(spot: Spot, original: Text) -> set[bytes]:
    """The lines of code that neither the archive's file nor upstream's has."""
    added = spot.text.remember(("added", original), lambda: set(spot.text.code).difference(original.code))
    own = spot.text.remember(
        ("own", spot.others[0], spot.others[-1], len(spot.others)),
        lambda: {key for rows in spot.others for key in spot.text.code_between(rows.start, rows.stop)},
    )
    return added - own - _upstreams_lines(spot)


def _is_redefinition(spot: Spot, original: Text, name: bytes) -> bool:
    """As against a definition that a backport had to bring along."""
    rows = [
        row
        for row in spot.text.rows_with(name)
        if (found := _MACRO.match(spot.text.keys[row])) and found[1] == name
    ]
    return len(rows) > 1 or bool(original.rows_with(name))


def _earlier(original: Text, function: Definition) -> Definition | None:
    found = namesakes(original, function.names)
    found = [each for each in found if each.signature == function.signature] or found
    return min(found, key=lambda each: abs(each.rows.start - function.rows.start), default=None)


def _gap_in(
    original: Text, earlier: Definition | None, spot: Spot, function: Definition | None
) -> tuple[int | None, set[int]]:
    """Where the spot lies in the archive's function, and the lines of the function that patches put there."""
    if not (earlier and function):
        return None, set()
    ours, theirs = spot.text.positions_of(function.rows), original.positions_of(earlier.rows)

    def blocks() -> list[tuple[int, int, int]]:
        sides = (spot.text.code[ours.start : ours.stop], original.code[theirs.start : theirs.stop])
        return [*SequenceMatcher(None, *sides, autojunk=len(ours) > 2000).get_matching_blocks()]

    matched = spot.text.remember(("patched", original, ours), blocks)
    at = spot.text.position_of(spot.rows.start) - ours.start
    gap = max(
        (right + min(size, at - left) for left, right, size in matched if left < at and size), default=1
    )
    kept = {left + step for left, _, size in matched for step in range(size)}
    rows = {spot.text.line_of(position) for index, position in enumerate(ours) if index not in kept}
    return original.line_of(theirs.start + gap - 1) + 1, rows


def _bypasses(
    spot: Spot, function: Definition, new: set[bytes], unmatched: set[int]
) -> Iterator[tuple[str, bytes]]:
    text, operands = spot.text, operands_of(spot.made)
    for key in text.code_between(0, function.rows.start)[-3:]:
        if key in new and _CONDITIONAL_BUILD.match(key):
            yield f"puts `{shown(key)}` above its function", key
    for bypass in ways_around(spot):
        if bypass.row in unmatched:
            yield f"opens a way around it: {bypass.reason}", text.keys[bypass.row]
    last_use = max(uses(text, range(spot.rows.stop, function.rows.stop), operands), default=spot.rows.stop)
    for row in sorted(unmatched):
        key = text.keys[row]
        if key not in new:
            continue
        if spot.rows.stop <= row < last_use and (changed := operands & assigned([key])):
            yield f"changes `{shown(min(changed))}` after the check", key
        elif row < spot.rows.start and b"return" in key and uses(text, range(row, row + 1), operands):
            yield f"has `{shown(key)}` before the check", key
