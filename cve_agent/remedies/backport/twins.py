"""Finds what makes an edit's place the wrong one, or not the only one, within its file.

The same rules serve a fix that is to be made and one that is there.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from cve_agent.package.syntax.conditionals import Branch, conditionals_of
from cve_agent.package.syntax.scope import Arm, Definition, Scope, extent, scope_at, scope_of
from cve_agent.package.syntax.text import Text, words
from cve_agent.remedies.backport.anchor import lookalikes
from cve_agent.remedies.backport.bypass import Bypass, bypasses, uses
from cve_agent.remedies.backport.guarded import is_bound, operands_of
from cve_agent.remedies.backport.likeness import alike, assigned, is_telling, shown
from cve_agent.remedies.backport.pattern import Wanted
from cve_agent.remedies.backport.site import KnownSite, Relation, namesakes

_NEVER = re.compile(
    rb"(?:el)?(?:if|while)\(?(?:0|false|False|FALSE)(?:(?:&&|and).*)?\)?:?|else:if\(?(?:1|true|True)\)?:?"
)
_STATEMENT = re.compile(rb"[;{}]$|\w\(.*\):?$|^\s*[\w.]+ ?=[^=]|^\s*(if|return|raise) ")
_STUB_LINES = 2


class Spot(NamedTuple):
    """One of a fix's edits, where it goes or where it is."""

    text: Text
    rows: range
    made: Wanted
    """The edit as upstream made it."""
    located: Wanted
    """The same, or its reverse if it is there: the one whose old side is in the file."""
    others: list[range]
    """The lines of all the fix's edits of this file, in order."""

    @property
    def scope(self) -> Scope:
        return scope_at(self.text, self.rows.start)

    @property
    def upstream(self) -> KnownSite | None:
        return self.located.site if isinstance(self.located.site, KnownSite) else None

    def is_upstreams(self, arm: Arm) -> bool:
        """Whether upstream's file, or the hunk, has the edit under that condition too."""
        pattern = self.made.pattern
        if pattern.versions:
            starts = (
                pattern.hunk.old_start + self.made.edit.start,
                pattern.hunk.new_start + self.made.result.start,
            )
            return any(
                arm in scope_at(text, start).arms
                for text, start in zip(pattern.versions, starts, strict=True)
            )
        lines = b"".join(pattern.old.code + pattern.new.code)
        return all(word in lines for word in words(arm.label) if word != b"defined") and (
            b"#" in lines
            if arm.kind == "branch"
            else arm.label.removeprefix(b"else:") in lines.replace(b" ", b"")
        )

    def changes(self, row: int) -> bool:
        count = bisect_left(self.others, row + 1, key=lambda each: each.start)
        return count > 0 and row in self.others[count - 1]

    def touches(self, rows: range) -> bool:
        count = bisect_left(self.others, rows.stop, key=lambda each: each.start)
        return count > 0 and rows.start <= self.others[count - 1].stop


def why_not_enough(spot: Spot) -> str | None:
    """Completes "in FILE, ..."."""
    if spot.text.language is None:
        return None
    return _dead(spot) or _bypassed(spot) or _twin_function(spot) or _twin_branch(spot) or _lookalike(spot)


def _is_code_upstream(spot: Spot) -> bool:
    if upstream := spot.upstream:
        return not upstream.text.is_prose(upstream.row)
    # A hunk alone cannot show that it lies inside a comment, but prose seldom reads like this.
    lines = spot.made.removed + spot.made.added.code
    return any(_STATEMENT.search(key[:400]) for key in lines)


def _dead(spot: Spot) -> str | None:
    """Code for another system is fine where it has no twin; upstream fixes such code too."""
    upstream = spot.upstream
    if spot.text.is_prose(spot.rows.start) and _is_code_upstream(spot):
        return "its place is inside a comment or a string"
    if branch := conditionals_of(spot.text).excluding(spot.rows.start):
        is_so_upstream = conditionals_of(upstream.text).excluding(upstream.row) if upstream else None
        function = spot.scope.function
        is_whole = function is None or branch.start < function.rows.start or len(branch.group) > 1
        is_own = spot.is_upstreams(Arm("branch", branch.condition))
        if not (is_so_upstream or is_own or (branch.anywhere and is_whole and not upstream)):
            return f"its place is under `#if {shown(branch.condition)}`, which is not compiled here"
    for arm in spot.scope.arms:
        if _NEVER.fullmatch(arm.label) and not spot.is_upstreams(arm):
            return f"its place is under `{shown(arm.label)}`, which never runs"
    return None


def ways_around(spot: Spot) -> list[Bypass]:
    """Those past the edit's check that upstream's function, if it is known, does not have as well."""
    # What the edit itself computes has no earlier use.
    operands = operands_of(spot.made) - assigned(spot.made.added.code)
    theirs, guarded = Counter[str](), set[bytes]()
    if (upstream := spot.upstream) and operands:
        rows = range(upstream.row, upstream.row + spot.located.edit.end - spot.located.edit.start)
        guarded = set(
            uses(upstream.text, range(rows.stop, extent(upstream.text, rows.start).stop), operands).values()
        )
        theirs.update(each.kind for each in bypasses(upstream.text, rows, operands, guarded))
        if len(spot.scope.arms) <= len(upstream.scope.arms):
            theirs["outside"] += len(spot.scope.arms)
    found = list(bypasses(spot.text, spot.rows, operands, guarded))
    found = [each for each in found if not spot.changes(each.row) and not _is_in_hunk(spot, each)]
    ours = Counter(each.kind for each in found)
    return [each for each in found if ours[each.kind] > theirs[each.kind]]


def _is_in_hunk(spot: Spot, bypass: Bypass) -> bool:
    return not spot.upstream and spot.text.keys[bypass.row] in spot.made.before


def _bypassed(spot: Spot) -> str | None:
    """With the hunk alone, a bound is meant for every use of its value, and another check for the hunk's."""
    found = ways_around(spot)
    if not (spot.upstream or is_bound(spot.made)):
        found = [each for each in found if each.kind == "jump" or spot.text.keys[each.row] in spot.made.after]
    return found[0].reason if found else None


def _share(keys: list[bytes], code: list[bytes]) -> float:
    """Of the telling lines, how many that code has, perhaps edited."""
    telling, present = [key for key in keys[:60] if is_telling(key)], set(code)
    found = sum(key in present or any(alike(key, line) for line in code[:200]) for key in telling)
    return found / len(telling) if telling else 0


def _twins(text: Text, function: Definition) -> Iterator[Definition]:
    """Other definitions of the name that a build may take in its place. An overload is none."""
    conditionals = conditionals_of(text)
    overloads = text.language is not None and text.language.grammar in ("cpp", "java", "rust", "typescript")
    # Where a macro writes the header, its arguments tell the functions apart.
    overloads = overloads or (text.is_c and function.signature.startswith(function.names[-1] + b"("))
    for other in namesakes(text, function.names):
        if other.is_function and other.names == function.names and other.rows != function.rows:
            is_apart = conditionals.at(other.rows.start) != conditionals.at(function.rows.start)
            is_accessor = other.signature.startswith((b"get", b"set", b"static")) or text.code[
                text.position_of(other.rows.start) - 1
            ].lstrip().startswith(b"@")
            if is_apart or not (overloads or is_accessor) or other.signature == function.signature:
                yield other


def _twin_function(spot: Spot) -> str | None:
    text, upstream = spot.text, spot.upstream
    function = spot.scope.function or (
        scope_of(text, spot.rows.start).function if spot.made.removed else None
    )
    if function is None:
        return None
    twins = list(_twins(text, function))
    known = len(namesakes(upstream.text, function.names)) - 1 if upstream else 0
    for twin in twins:
        code = text.code_between(twin.rows.start, twin.rows.stop)
        if spot.touches(twin.rows) or conditionals_of(text).excluding(twin.rows.start + 1):
            continue
        if spot.made.added.code and _has_run(code, spot.made.added.code):
            continue
        is_stub = (
            sum(map(is_telling, code[1:])) <= max(_STUB_LINES, min(len(function.rows) // 8, 8))
            and _share(spot.made.old.code, code[1:]) < 0.3
        )
        is_unknown = len(twins) > known and not is_stub
        if is_unknown or (len(code) > 6 and set(filter(is_telling, spot.made.old.code)) <= set(code)):
            name = shown(b"::".join(function.names))
            return f"`{name}` is defined again at line {twin.rows.start + 1}, without the fix"
    return None


def _has_run(code: list[bytes], run: list[bytes]) -> bool:
    return any(map(is_telling, run)) and b"\n".join(run) in b"\n".join(code)


def _twin_branch(spot: Spot) -> str | None:
    text, function = spot.text, spot.scope.function
    for branch in conditionals_of(text).at(spot.rows.start):
        if function and branch.start < function.rows.start:
            continue
        own = set(text.code_between(branch.start + 1, branch.end))
        keys = [key for key in spot.made.old.code if key in own or key in spot.made.removed]
        for other in branch.group:
            if (
                other is branch
                or other.holds is False
                or spot.touches(other.rows)
                or _has_branch(spot, other)
            ):
                continue
            code = text.code_between(other.start + 1, other.end)
            if not function and sum(map(is_telling, keys)) <= _STUB_LINES:
                continue
            is_only_one = branch.holds is False and function and not spot.upstream and len(code) > _STUB_LINES
            if (_share(keys, code) >= 0.5 or is_only_one) and not _has_run(code, spot.made.added.code):
                return f"the branch at line {other.start + 1} has such code too, without the fix"
    return None


def _has_branch(spot: Spot, branch: Branch) -> bool:
    """Whether upstream has that branch beside the edit as well, and so has left it as it is."""
    if not (upstream := spot.upstream):
        own = next(
            each for each in conditionals_of(spot.text).at(spot.rows.start) if each.group is branch.group
        )
        dividing = spot.text.keys[max(branch.start, own.start)]
        return dividing in spot.made.old.code and not _has_run(
            spot.text.code_between(branch.start + 1, branch.end), spot.made.removed or spot.made.after[:1]
        )
    groups = conditionals_of(upstream.text).at(upstream.row)
    return any(other.condition == branch.condition for each in groups for other in each.group)


def _is_ruled_out(spot: Spot, other: Scope) -> bool:
    """Whether the hunk's own lines open the spot's function or case, and the other place is not in that."""
    above, function = b"".join(spot.made.before).replace(b" ", b""), spot.scope.function
    if function and function != other.function and function.signature in above:
        return True
    return any(
        arm.kind == "case" and arm not in other.arms and arm.label + b":" in above for arm in spot.scope.arms
    )


def _lookalike(spot: Spot) -> str | None:
    text, made = spot.text, spot.made
    if made.only_adds_imports and not text.is_c:
        return None
    found = [text.line_of(position) for position in lookalikes(text, made)]
    rows = [row for row in found if not spot.touches(range(row - 2, row + 3))]
    rows = [row for row in rows if not (text.is_c and conditionals_of(text).excluding(row))]
    if rows and spot.upstream:
        # Those that upstream left as they are were its own decision.
        theirs = [spot.upstream.text.line_of(position) for position in lookalikes(spot.upstream.text, made)]
        left = [row for row in theirs if abs(row - spot.upstream.row) > 2]
        is_own_alike = any(abs(row - spot.rows.start) <= 2 for row in found)
        rows = rows if len(found) - is_own_alike > len(left) else []
    else:
        rows = [row for row in rows if made.site.relation(text, row) in (Relation.SAME, Relation.UNNAMED)]
        rows = [row for row in rows if not _is_ruled_out(spot, scope_at(text, row))]
    return f"it fits in more than one place: line {rows[0] + 1} has such code too" if rows else None
