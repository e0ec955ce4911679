"""The ways in which a function can use a value without passing the check on it."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from cve_agent.package.syntax.scope import scope_at
from cve_agent.package.syntax.text import Text, words
from cve_agent.remedies.backport.heading import label_in
from cve_agent.remedies.backport.likeness import assigned, shown

_GOTO = re.compile(rb"\bgoto (\w+)")
_TEST = re.compile(rb"\s*(?:\}?else )?(?:if|elif|while|for|assert|switch)\b|.*(?:&&|\|\||\)\{$)")
_INSIDE = re.compile(rb"\w\((.*)|\[(.*)")


class Bypass(NamedTuple):
    kind: Literal["before", "jump", "outside"]
    row: int
    """Of the line that makes it."""
    reason: str


def _rows(text: Text, word: bytes, test: Callable[[bytes, bytes], object], rows: range) -> list[int]:
    """Those of the lines that have the word and pass the test, which is made once for a file's many edits."""
    found = text.remember(
        (word, test), lambda: [row for row in text.rows_with(word) if test(text.keys[row][:400], word)]
    )
    return found[bisect_left(found, rows.start) : bisect_left(found, rows.stop)]


def _is_use(key: bytes, name: bytes) -> bool:
    inside = _INSIDE.search(key)
    return bool(inside and not _TEST.match(key) and name in words(inside[0][1:]))


def _is_assignment(key: bytes, name: bytes) -> bool:
    return name in assigned([key])


def _is_jump(key: bytes, _: bytes) -> bool:
    return bool(_GOTO.search(key))


def _is_label(key: bytes, name: bytes) -> bool:
    return label_in(key) == name


def uses(text: Text, rows: range, operands: set[bytes]) -> dict[int, bytes]:
    """The statements that pass one of the values to a function, or index with it."""
    return {row: text.keys[row] for name in sorted(operands) for row in _rows(text, name, _is_use, rows)}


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
    above = range(rows.start + 1, check.start)
    since = (
        max(
            (row for name in operands for row in _rows(text, name, _is_assignment, above)[-1:]),
            default=rows.start,
        )
        + 1
    )
    below = uses(text, range(check.stop, rows.stop), operands)
    guarded = guarded | set(below.values())
    for row, key in uses(text, range(since, check.start), operands).items():
        if (key in guarded or not guarded) and not _is_header(text, row):
            yield Bypass("before", row, f"`{shown(key)}` runs before the check")
    for row in _rows(text, b"goto", _is_jump, above):
        if any(
            _rows(text, label, _is_label, range(check.stop, max(below, default=0)))
            for label in _GOTO.findall(text.keys[row])
        ):
            yield Bypass("jump", row, f"`{shown(text.keys[row])}` jumps past the check")
    for arm in scope.arms:
        is_own = arm.kind != "case" and since <= arm.rows.start and operands.isdisjoint(words(arm.label))
        if is_own and arm.rows.start > rows.start and below and min(below) >= arm.rows.stop:
            reason = f"the check is under `{shown(arm.label)}`, and `{shown(below[min(below)])}` is not"
            yield Bypass("outside", arm.rows.start, reason)
