"""Whether a declaration under `#if` is compiled whenever a use of it is."""

import re
from collections.abc import Callable, Iterable

from cve_agent.package.syntax.conditionals import Branch, conditionals_of
from cve_agent.package.syntax.text import Text, words

_MAX_CONDITION = 1000


def conditions_at(text: Text, row: int) -> tuple[bytes, ...]:
    return tuple(branch.condition for branch in conditionals_of(text).at(row))


def assumed_at(text: Text, row: int) -> set[bytes]:
    """What holds wherever that line is compiled. `defined(X)` and `X` are both spelled `X`."""
    assumed = set()
    for branch in conditionals_of(text).at(row):
        earlier = branch.group[: branch.group.index(branch)]
        for condition in (branch.condition, *(b"!(%s)" % each.condition for each in earlier)):
            assumed |= _terms(_plain(condition), negated=False)
    return assumed


def _plain(condition: bytes) -> bytes:
    return re.sub(rb"defined\((\w+)\)", rb"\1", condition[:_MAX_CONDITION])


def _parts(condition: bytes, operator: bytes) -> list[bytes]:
    parts, depth, start = [], 0, 0
    for token in re.finditer(rb"[()]|&&|\|\|", condition):
        depth += (token[0] == b"(") - (token[0] == b")")
        if token[0] == operator and not depth:
            parts.append(condition[start : token.start()])
            start = token.end()
    return [*parts, condition[start:]]


def _split(condition: bytes, *, negated: bool) -> tuple[bool, list[tuple[bytes, bool]]]:
    """Whether all of its parts must hold or only one, and the parts. A single term has none."""
    for operator in (b"||", b"&&"):
        if len(parts := _parts(condition, operator)) > 1:
            return (operator == b"&&") != negated, [(part, negated) for part in parts]
    if condition.startswith(b"!"):
        return True, [(condition[1:], not negated)]
    if condition.startswith(b"(") and condition.endswith(b")") and condition.count(b"(") < 50:
        return True, [(condition[1:-1], negated)]
    return True, []


def _terms(condition: bytes, *, negated: bool) -> set[bytes]:
    needs_all, parts = _split(condition, negated=negated)
    own = {b"!" * negated + condition}
    return own.union(*(_terms(part, negated=flip) for part, flip in parts if needs_all))


def follows(condition: bytes, holds: Callable[[bytes], bool], *, negated: bool = False) -> bool:
    """Whether it follows from the terms that hold."""
    condition = _plain(condition)
    needs_all, parts = _split(condition, negated=negated)
    results = (follows(part, holds, negated=flip) for part, flip in parts)
    return holds(b"!" * negated + condition) or (bool(parts) and (all if needs_all else any)(results))


def is_compiler_fact(term: bytes) -> bool:
    """Such a test picks among compilers and standards, not among the project's options."""
    return bool(names := words(term)) and all(name.startswith(b"__") for name in names)


def is_guard(text: Text, branch: Branch) -> bool:
    """`#ifndef X` around `#define X`: an include guard or a default."""
    found = re.fullmatch(rb"!defined\((\w+)\)", branch.condition)
    inside = b"\n".join(text.bare[branch.start : branch.end])
    return bool(found and re.search(rb"#\s*define\s+%s\b" % found[1], inside))


def obstacle(text: Text, rows: Iterable[int], is_granted: Callable[[Branch], bool]) -> Branch | None:
    """A branch that may keep all those lines out of the build; None if every configuration has one."""
    conditionals = conditionals_of(text)

    def search(chains: list[list[Branch]]) -> Branch | None:
        if not all(chains):
            return None
        inner: dict[Branch, list[list[Branch]]] = {}
        for chain in chains:
            inner.setdefault(chain[0], []).append(chain[1:])
        found = {branch: search(rest) for branch, rest in inner.items()}
        whole = {branch for branch, blocked in found.items() if blocked is None}
        if any(
            branch.holds or is_guard(text, branch) or _is_exhaustive(text, branch.group, whole)
            for branch in whole
        ):
            return None
        if any(map(is_granted, whole)):
            return None
        return next(blocked or branch for branch, blocked in found.items())

    return search([conditionals.at(row) for row in rows])


def _is_exhaustive(text: Text, group: list[Branch], whole: set[Branch]) -> bool:
    def stops(branch: Branch) -> bool:
        return any(re.match(rb"\s*#\s*error\b", text.bare[row]) for row in branch.rows)

    has_rest = bool(re.match(rb"\s*#\s*else\b", text.bare[group[-1].start])) or any(
        each.holds for each in group
    )
    return has_rest and all(each in whole or each.holds is False or stops(each) for each in group)


def are_exclusive(text: Text, one: int, other: int) -> bool:
    """Whether a build may well compile only one of the two lines."""
    chains = sorted((conditionals_of(text).at(row) for row in (one, other)), key=len)
    rest = chains[1][len(chains[0]) :]
    return chains[1][: len(chains[0])] != chains[0] or any(
        branch.holds is False for branch in (*chains[0], *rest)
    )
