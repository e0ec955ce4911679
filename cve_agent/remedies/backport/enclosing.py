"""Finds a condition of the release's own, under which added code guards less than it does upstream."""

from cve_agent.package.syntax.scope import Arm, Definition, scope_of
from cve_agent.package.syntax.text import words
from cve_agent.remedies.backport.guarded import adds_check, operands_of
from cve_agent.remedies.backport.heading import indent_of
from cve_agent.remedies.backport.likeness import assigned, is_telling, shown, variables
from cve_agent.remedies.backport.twins import Spot

_REACH = 200


def why_conditional(spot: Spot) -> str | None:
    """Completes "in FILE, ..."."""
    function, made = spot.scope.function, spot.made
    # A changed line runs whenever the flawed one did.
    if not (function and made.added.code) or (made.removed and not adds_check(made)):
        return None
    if spot.upstream and len(spot.scope.arms) <= len(spot.upstream.scope.arms):
        return None
    for arm in spot.scope.arms:
        is_unseen = arm.kind != "case" and arm.rows.start > function.rows.start and not spot.is_upstreams(arm)
        if is_unseen and (key := _left_unguarded(spot, arm, function)):
            condition = f"`{shown(arm.label)}`, which upstream is not seen to have"
            return f"its place is under {condition}, and `{shown(key)}` is not"
    return None


def _left_unguarded(spot: Spot, arm: Arm, function: Definition) -> bytes | None:
    """Later code that runs without the arm, and that the edit may be meant for."""
    text, is_check = spot.text, adds_check(spot.made)
    inside, outside = _later_code(spot, arm, function)
    if not spot.upstream and arm.kind == "control" and _is_wrapped(spot, arm):
        return next(iter(outside), None)
    if not (is_check or spot.upstream):
        return None
    names = operands_of(spot.made) if is_check else variables(spot.made.added.code)
    # The arm may make the value, or test it itself.
    above = text.code_between(arm.rows.start, spot.rows.start)
    if names & (assigned([*above, *spot.made.added.code]) | set(words(arm.label))):
        return None
    inside, outside = (
        [key for key in keys if not names or names & set(words(key))] for keys in (inside, outside)
    )
    # No indentation shows whose a preprocessor branch is.
    may_be_for_the_arm = inside and names and arm.kind == "control" and not spot.upstream
    return None if may_be_for_the_arm else next(iter(outside), None)


def _later_code(spot: Spot, arm: Arm, function: Definition) -> tuple[list[bytes], list[bytes]]:
    """Under the arm, and not under it, as in its `else` or past its end."""
    text = spot.text
    inside: list[bytes] = []
    outside: list[bytes] = []
    for position in text.positions_of(range(spot.rows.stop, function.rows.stop))[:_REACH]:
        row, key = text.line_of(position), text.code[position]
        if is_telling(key) and not key.startswith(b"#") and not spot.changes(row):
            is_under = not outside and row in arm.rows and arm in scope_of(text, row).arms
            (inside if is_under else outside).append(key)
    return inside, outside


def _is_wrapped(spot: Spot, arm: Arm) -> bool:
    """Whether the hunk's lines were put under it: they stand deeper than upstream's, or no deeper than it."""
    text, located = spot.text, spot.located
    theirs, start = located.old, located.old.position_of(located.edit.start)
    ours = text.position_of(spot.rows.start)
    for step in (0, -1):
        keys = (
            each.code[at + step].lstrip() if 0 <= at + step < len(each.code) else None
            for each, at in ((text, ours), (theirs, start))
        )
        if (key := next(keys)) and key == next(keys) and not key.startswith((b"#", b"}")):
            here, there = (
                indent_of(each.lines[each.line_of(at + step)]) for each, at in ((text, ours), (theirs, start))
            )
            return here > there or here <= indent_of(text.lines[arm.rows.start])
    return False
