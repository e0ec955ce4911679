"""Places additions whose exact line means little: functions, prototypes, members and includes."""

import re

from cve_agent.package.syntax.conditionals import conditionals_of
from cve_agent.package.syntax.imports import bound_name, import_rows, include_gap
from cve_agent.package.syntax.scope import Definition, extent, scope_at, scope_of
from cve_agent.package.syntax.text import Text
from cve_agent.remedies.backport.pattern import Wanted
from cve_agent.remedies.backport.site import KnownSite, namesakes

_PROTOTYPES = ("declaration", "comment")
_MEMBER = re.compile(rb"[\w *:<>,\[\]]+;|[A-Z_]+\(\w+\);")
_MAX_NEIGHBOURS = 12


def beside_definition(text: Text, wanted: Wanted) -> int | None:
    """The gap in `text.code`; None unless the edit only adds whole functions and a neighbour is unique."""
    if not text.has_braces or wanted.removed or not _is_whole(wanted):
        return None
    if text.code_index.find(wanted.added.code):
        return None
    gaps = _after_previous(text, wanted) or _before_next(text, wanted) or _near_farther(text, wanted)
    gaps = gaps or _after_farther(text, wanted)
    return gaps[0] if len(gaps) == 1 else None


def is_member(text: Text, wanted: Wanted, gap: int) -> bool:
    """Whether the edit only adds data members to a struct or class, where their order means nothing."""
    here = scope_at(text, gap)
    if not (text.is_c and here.definition and re.match(rb"struct|class", here.definition.signature)):
        return False
    if here.function or wanted.removed or not all(map(_MEMBER.fullmatch, wanted.added.code)):
        return False
    # A table of functions is mostly filled in by position.
    members = text.code_between(here.definition.rows.start, here.definition.rows.stop)
    is_table = 2 * sum(b"(*" in key for key in members) > len(members) - 2
    return not is_table and text.code[text.position_of(gap) - 1].endswith((b";", b"{", b"#endif"))


def _last_member(text: Text, wanted: Wanted) -> list[int]:
    """For a member none of whose neighbours this release has."""
    site = wanted.site
    if not isinstance(site, KnownSite) or len(homes := site.homes(text)) != 1:
        return []
    last = homes[0].rows.stop - 1
    is_alike = _conditions(text, last) == _conditions(site.text, site.row)
    return [text.position_of(last)] if is_alike and is_member(text, wanted, last) else []


def _among_includes(text: Text, wanted: Wanted) -> list[int]:
    """After the nearest of upstream's includes that this release has under the same conditions."""
    site = wanted.site
    if not isinstance(site, KnownSite) or not wanted.only_adds_imports:
        return []
    if not text.is_c:
        # One of the release's own imports could hide the new one.
        names = {bound_name(wanted.added, row) for row in wanted.added.numbers} - {None}
        is_clash = any(bound_name(text, row) in names for row in import_rows(text))
        return [] if is_clash else _among_imports(text, site)
    for key in site.text.code_between(0, site.row)[::-1][:_MAX_NEIGHBOURS]:
        for place in text.code_index.places(key) if key.startswith(b"#include") else ():
            if scope_at(text, text.line_of(place) + 1) == site.scope:
                return [place + 1]
    gap = include_gap(text) if all(key.startswith(b"#include<") for key in wanted.added.code) else None
    return [] if gap is None or scope_at(text, gap) != site.scope else [text.position_of(gap)]


def _among_imports(text: Text, site: KnownSite) -> list[int]:
    """After the nearest earlier import of upstream's that this release has; else before the next."""
    ours = {text.keys[row]: text.position_of(row) for row in import_rows(text)}
    shared = [(row, ours[key]) for row in import_rows(site.text) if (key := site.text.keys[row]) in ours]
    after = [position + 1 for row, position in reversed(shared) if row < site.row]
    return after or [position for _, position in shared]


def anywhere(text: Text, wanted: Wanted) -> int | None:
    """A gap for members, includes or imports whose own neighbours are gone."""
    if (
        wanted.removed
        or not wanted.added.code
        or (any(map(text.code_index.places, wanted.added.code)) and not wanted.site.names)
    ):
        return None
    return next(iter(_last_member(text, wanted) or _among_includes(text, wanted)), None)


def _is_whole(wanted: Wanted) -> bool:
    added = Text(wanted.added.lines, wanted.added.language)
    if not added.code or added.lines[added.numbers[0]][:1].isspace() or added.code[0].startswith(b"#"):
        return False
    last = scope_of(added, added.numbers[-1]).function
    if last:
        return last.rows.stop == added.numbers[-1] + 1 and added.data.count(b"{") == added.data.count(b"}")
    nodes = added.section_at(0)[0].root.named_children
    return added.code[-1].endswith(b");") and all(node.type in _PROTOTYPES for node in nodes)


def _after_previous(text: Text, wanted: Wanted) -> list[int]:
    old, previous = wanted.old, wanted.old.position_of(wanted.edit.start) - 1
    if previous < 0 or old.bare[old.numbers[previous]].rstrip() != b"}":
        return []
    names = wanted.pattern.site_at(old.numbers[previous]).names
    return [text.position_of(each.rows.stop) for each in namesakes(text, names)]


def _before_next(text: Text, wanted: Wanted) -> list[int]:
    if not wanted.after or b"(" not in wanted.after[0]:
        return []
    return [
        position
        for position in text.code_index.find(wanted.after[:1])
        if position
        and not scope_at(text, text.line_of(position)).function
        and (text.code[position - 1].endswith((b"}", b";")) or text.code[position - 1].startswith(b"#endif"))
    ]


def _near_farther(text: Text, wanted: Wanted) -> list[int]:
    """Before the first of the following functions that this release has, so that its callers come after."""
    if not isinstance(site := wanted.site, KnownSite):
        return []
    row = site.row
    for _ in range(_MAX_NEIGHBOURS):
        following = _next_function(site.text, row)
        if following is None:
            break
        if found := namesakes(text, following.names):
            return [
                text.position_of(each.rows.start)
                for each in found
                if _conditions(text, each.rows.start) == _conditions(site.text, site.row)
            ]
        row = following.rows.stop
    return []


def _after_farther(text: Text, wanted: Wanted) -> list[int]:
    """After the nearest earlier function or prototype that this release has."""
    if not isinstance(site := wanted.site, KnownSite) or site.scope.definitions or wanted.pattern.undoes:
        return []
    upstream, position = site.text, site.text.position_of(site.row)
    for _ in range(_MAX_NEIGHBOURS):
        if not position:
            break
        key, function = (
            upstream.code[position - 1],
            scope_of(upstream, upstream.line_of(position - 1)).function,
        )
        if function:
            ends = [each.rows.stop for each in namesakes(text, function.names)]
        else:
            ends = [text.line_of(each) + 1 for each in text.code_index.places(key) if key.endswith(b");")]
        if ends:
            return [text.position_of(end) for end in ends if scope_at(text, end) == site.scope]
        position = upstream.position_of(function.rows.start) if function else position - 1
    return []


def _next_function(text: Text, row: int) -> Definition | None:
    rows = range(row, min(extent(text, row).stop + 100, len(text.lines)))
    return next(filter(None, (scope_of(text, each).function for each in rows if text.keys[each])), None)


def _conditions(text: Text, row: int) -> int:
    return len(conditionals_of(text).at(row))
