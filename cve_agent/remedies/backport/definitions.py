"""Places a new function or prototype beside the one that is its neighbour upstream."""

import re

from cve_agent.package.patches.exact import occurrences
from cve_agent.remedies.backport.anchor import Wanted, line_of, position_of
from cve_agent.remedies.backport.scope import extent, name_in, scope_at
from cve_agent.remedies.backport.text import Syntax, Text

# A type and a name before the bracket, which a call or a macro's use lacks.
_SIGNATURE = re.compile(rb"[A-Za-z_]\w*+[\s*&]++(?:[\w:]++[\s*&]++)*+[\w:]++\s*+\(")


def beside_definition(text: Text, wanted: Wanted) -> int | None:
    """The gap in `text.code`; None unless the edit only adds whole functions and a neighbour is unique."""
    if text.syntax is not Syntax.BRACES or wanted.removed or not _is_whole(wanted.added):
        return None
    if occurrences(text.code, Text(wanted.added, text.syntax).code):
        return None
    gaps = _after_previous(text, wanted) or _before_next(text, wanted)
    return gaps[0] if len(gaps) == 1 else None


def _is_whole(lines: list[bytes]) -> bool:
    code = b"\n".join(line for line in lines if line.strip()).rstrip()
    balanced = code.count(b"{") == code.count(b"}")
    return bool(_SIGNATURE.match(code)) and balanced and code.endswith((b"\n}", b");"))


def _after_previous(text: Text, wanted: Wanted) -> list[int]:
    old, previous = wanted.old, position_of(wanted.old, wanted.edit.start) - 1
    if previous < 0 or old.bare[old.numbers[previous]].rstrip() != b"}" or not wanted.previous_function:
        return []
    name = wanted.previous_function
    rows = (row for row, line in enumerate(text.bare) if name in line and name_in(line) == name)
    starts = (row for row in rows if (scope := scope_at(text, row + 1)).start == row and not scope.closed)
    return [position_of(text, extent(text, row + 1).stop) for row in starts]


def _before_next(text: Text, wanted: Wanted) -> list[int]:
    old = wanted.old
    following = line_of(old, position_of(old, wanted.edit.end))
    if following == len(old.bare) or not _SIGNATURE.match(old.bare[following]):
        return []
    return [
        position
        for position in occurrences(text.code, [old.keys[following]])
        if position
        and _SIGNATURE.match(text.bare[line_of(text, position)])
        and (text.code[position - 1].endswith((b"}", b";")) or text.code[position - 1].startswith(b"#endif"))
    ]
