"""Where upstream made an edit, and how a place in the packaged file relates to that."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from cve_agent.package.syntax.scope import Definition, Scope, arms_in, definitions_named, scope_at, scope_of
from cve_agent.package.syntax.text import Text
from cve_agent.remedies.backport.heading import Heading, label_in
from cve_agent.remedies.backport.likeness import is_telling

_NEAR = 30


class Relation(Enum):
    SAME = "in the function that upstream changed, or like it outside any"
    UNNAMED = "upstream's hunk does not say which function it changes"
    MOVED = "upstream's function is not in this file, and this one holds its code"
    ABSENT = "upstream's function is not in this file"
    OTHER = "upstream's function, or its part of that function, is elsewhere in this file"


def is_namesake(left: tuple[bytes, ...], right: tuple[bytes, ...]) -> bool:
    """A namespace may be spelled out in one and not in the other."""
    count = min(len(left), len(right))
    return left[-count:] == right[-count:] if count else left == right


def namesakes(text: Text, names: tuple[bytes, ...]) -> list[Definition]:
    found = definitions_named(text, names[-1]) if names else []
    return [each for each in found if is_namesake(each.names, names)]


@dataclass(frozen=True)
class KnownSite:
    """A gap in upstream's own file."""

    text: Text
    row: int
    inclusive: bool = False
    """The line after the gap is meant."""

    @cached_property
    def scope(self) -> Scope:
        return (scope_of if self.inclusive else scope_at)(self.text, self.row)

    @property
    def names(self) -> tuple[bytes, ...]:
        return self.scope.names

    def homes(self, text: Text) -> list[Definition]:
        """The definitions of the packaged file in which it may lie; none if they cannot be told."""
        return namesakes(text, self.names) or text.remember(self, lambda: self._earlier_home(text))

    def _earlier_home(self, text: Text) -> list[Definition]:
        """The function from which upstream's was renamed or split off: it has the lines that are unique."""
        if (function := self.scope.function) is None:
            return []
        rows = range(max(function.rows.start, self.row - _NEAR), min(function.rows.stop, self.row + _NEAR))
        keys = filter(is_telling, self.text.code_between(rows.start, rows.stop))
        places = (text.code_index.places(key) for key in keys if len(self.text.code_index.places(key)) == 1)
        votes = Counter(
            scope_of(text, text.line_of(found[0])).function for found in places if len(found) == 1
        )
        return [home for home, count in votes.items() if home and count >= max(3, 0.8 * votes.total())]

    def relation(self, text: Text, gap: int) -> Relation:
        here = scope_at(text, gap)
        if is_namesake(self.names, here.names):
            return Relation.OTHER if self._is_sibling(text, here) else Relation.SAME
        if not self.scope.function and not here.function and not (self.names and here.names):
            return Relation.UNNAMED
        if homes := self.homes(text):
            is_earlier = here.function in homes and not self._is_sibling(text, here)
            return Relation.MOVED if is_earlier else Relation.OTHER
        if not self.names:
            return Relation.OTHER
        return Relation.ABSENT

    def _is_sibling(self, text: Text, here: Scope) -> bool:
        """Another overload, case or branch, where either file has both."""
        ours, theirs = here.definition, self.scope.definition
        if not (ours and theirs):
            return False
        if ours.signature != theirs.signature and (
            any(each.signature == theirs.signature for each in namesakes(text, self.names))
            or any(each.signature == ours.signature for each in namesakes(self.text, self.names))
        ):
            return True
        lacking, extra = set(self.scope.arms) - set(here.arms), set(here.arms) - set(self.scope.arms)
        elsewhere = lacking & arms_in(text, ours) if lacking else set()
        upstreams = extra & arms_in(self.text, theirs) if extra else set()
        in_cases = all(any(arm.kind == "case" for arm in arms) for arms in (lacking, extra))
        return bool(elsewhere and upstreams) or (
            in_cases and any(arm.kind == "case" for arm in elsewhere | upstreams)
        )


@dataclass(frozen=True)
class HeadedSite:
    """A gap in a hunk, of which only the hunk's lines and heading are known."""

    heading: Heading

    @property
    def names(self) -> tuple[bytes, ...]:
        return (self.heading.inner,) if self.heading.inner else self.heading.names

    def homes(self, text: Text) -> list[Definition]:
        # A heading also stands over whatever follows its definition.
        return namesakes(text, self.names) if self.heading.inside or self.heading.inner else []

    def relation(self, text: Text, gap: int) -> Relation:
        upstream, here = self.heading, scope_at(text, gap)
        if upstream.inner and here.definitions and upstream.inner not in here.names:
            return Relation.OTHER if definitions_named(text, upstream.inner) else Relation.ABSENT
        if own := next((each for each in here.definitions if is_namesake(each.names, upstream.names)), None):
            return Relation.OTHER if self._is_overload(text, own) else Relation.SAME
        if not here.function and not (here.names and namesakes(text, upstream.names)):
            return Relation.UNNAMED if upstream.inside or upstream.label or here.names else Relation.SAME
        if not upstream.names:
            labelled = upstream.label and _label_above(text, here, gap) not in (None, upstream.label)
            return Relation.OTHER if labelled else Relation.UNNAMED
        # An indented definition leaves an earlier one's heading standing.
        is_indented = bool(here.definitions) and text.lines[here.definitions[0].rows.start][:1].isspace()
        if is_indented and not text.is_c:
            return Relation.UNNAMED
        return Relation.OTHER if namesakes(text, upstream.names) else Relation.ABSENT

    def _is_overload(self, text: Text, own: Definition) -> bool:
        line = self.heading.line.rstrip(b"{:")
        return line not in own.signature and any(
            line in each.signature for each in namesakes(text, own.names)
        )


def _label_above(text: Text, here: Scope, gap: int) -> bytes | None:
    rows = range(gap - 1, here.definitions[0].rows.start, -1) if here.definitions else range(0)
    return next(filter(None, (label_in(text.bare[row]) for row in rows)), None)


Site = KnownSite | HeadedSite
