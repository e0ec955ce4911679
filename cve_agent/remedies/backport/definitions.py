"""Places a new function or prototype beside the one that is its neighbour upstream."""

from cve_agent.package.syntax.conditionals import conditionals_of
from cve_agent.package.syntax.scope import Definition, extent, scope_at, scope_of
from cve_agent.package.syntax.text import Text
from cve_agent.remedies.backport.pattern import Wanted
from cve_agent.remedies.backport.site import KnownSite, namesakes

_PROTOTYPES = ("declaration", "comment")
_MAX_NEIGHBOURS = 12


def beside_definition(text: Text, wanted: Wanted) -> int | None:
    """The gap in `text.code`; None unless the edit only adds whole functions and a neighbour is unique."""
    if not text.has_braces or wanted.removed or not _is_whole(wanted):
        return None
    if text.code_index.find(wanted.added.code):
        return None
    gaps = _after_previous(text, wanted) or _before_next(text, wanted) or _near_farther(text, wanted)
    return gaps[0] if len(gaps) == 1 else None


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


def _next_function(text: Text, row: int) -> Definition | None:
    rows = range(row, min(extent(text, row).stop + 100, len(text.lines)))
    return next(filter(None, (scope_of(text, each).function for each in rows if text.keys[each])), None)


def _conditions(text: Text, row: int) -> int:
    return len(conditionals_of(text).at(row))
