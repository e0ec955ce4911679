"""The ways in which a function can use a value without passing the check on it."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from cve_agent.package.syntax.scope import scope_at
from cve_agent.package.syntax.text import Text, words
from cve_agent.remedies.backport.heading import label_in
from cve_agent.remedies.backport.likeness import assigned, shown

_GOTO = re.compile(rb"\bgoto (\w+)")
_TEST = re.compile(rb"\s*(?:\}?else )?(?:if|elif|while|for|assert|switch)\b|.*(?:&&|\|\||\)\{$)")
_INSIDE = re.compile(rb"\w\((.*)|\[(.*)")
_MAX_LINES = 3000


class Bypass(NamedTuple):
    kind: Literal["before", "jump", "outside"]
    row: int
    """Of the line that makes it."""
    reason: str


def uses(text: Text, rows: range, operands: set[bytes]) -> dict[int, bytes]:
    """The statements that pass one of the values to a function, or index with it."""
    found = {}
    for row in rows[:_MAX_LINES]:
        key = text.keys[row][:400]
        inside = _INSIDE.search(key) if any(name in key for name in operands) else None
        if inside and not _TEST.match(key) and not operands.isdisjoint(words(inside[0][1:])):
            found[row] = key
    return found


def _is_header(text: Text, row: int) -> bool:
    """A function's own parameters read like a call."""
    function = scope_at(text, row + 1).function
    return bool(function and text.keys[row].replace(b" ", b"").rstrip(b"{") in function.signature)


def bypasses(text: Text, check: range, operands: set[bytes], guarded: set[bytes]) -> Iterator[Bypass]:
    """`check` is its lines, or its gap. `guarded` are statements that are known to belong after it."""
    scope = scope_at(text, check.start)
    if not (scope.function and operands):
        return
    rows = scope.function.rows
    # Above its last assignment, a value is another value.
    above = range(max(rows.start + 1, check.start - _MAX_LINES), check.start)
    since = max((row for row in above if operands & assigned([text.keys[row]])), default=above.start - 1) + 1
    below = uses(text, range(check.stop, rows.stop), operands)
    guarded = guarded | set(below.values())
    for row, key in uses(text, range(since, check.start), operands).items():
        if (key in guarded or not guarded) and not _is_header(text, row):
            yield Bypass("before", row, f"`{shown(key)}` runs before the check")
    labels = {label_in(text.bare[row].strip()): row for row in range(check.stop, max(below, default=0))}
    for row in above:
        if (jump := _GOTO.search(text.keys[row])) and jump[1] in labels:
            yield Bypass("jump", row, f"`{shown(text.keys[row])}` jumps past the check")
    for arm in scope.arms:
        is_own = arm.kind != "case" and since <= arm.rows.start and operands.isdisjoint(words(arm.label))
        if is_own and arm.rows.start > rows.start and below and min(below) >= arm.rows.stop:
            reason = f"the check is under `{shown(arm.label)}`, and `{shown(below[min(below)])}` is not"
            yield Bypass("outside", arm.rows.start, reason)
