"""Where a file of Go, Python or Java has its imports, and where one of C can take an include."""

import re

from cve_agent.package.syntax.conditionals import conditionals_of
from cve_agent.package.syntax.text import Text

_KINDS = ("import_statement", "import_from_statement", "import_declaration")
_BOUND = {
    "go": re.compile(rb'(\w+)"[^"]+"|"(?:[^"]+?/)??(\w+)(?:/v\d+)?"'),
    "python": re.compile(rb"(?:from [\w.]+ )?import (?:[\w.]+ as )?(\w+)"),
    "java": re.compile(rb"import [\w. ]+\.(\w+);"),
}
_INCLUDE = re.compile(rb'\s*#\s*include\s*([<"])')
# These choose what the system's headers declare, so they must come first.
_SETUP = re.compile(
    rb'\s*#\s*(include\s*[<"]([^">]*(conf|setup|platform|first|includes)[^">/]*|Python\.h)[">]'
    rb"|define\s+_\w*(_SOURCE\w*|_BITS|_MACROS)\b)"
)


def import_rows(text: Text) -> list[int]:
    """Those on a line of their own, outside any condition; in Go, those inside `import (…)`."""
    return text.remember("imports", lambda: _rows(text))


def _rows(text: Text) -> list[int]:
    if not text.language or text.language.grammar not in _BOUND:
        return []
    nodes = [node for node in text.section_at(0)[0].root.named_children if node.type in _KINDS]
    if text.language.grammar == "go":
        lists = (child for node in nodes for child in node.named_children if child.type == "import_spec_list")
        nodes = [
            spec
            for group in lists
            for spec in group.named_children
            if spec.type == "import_spec" and group.start_point[0] < spec.start_point[0] < group.end_point[0]
        ]
    return [node.start_point[0] for node in nodes if node.start_point[0] == node.end_point[0]]


def bound_name(text: Text, row: int) -> bytes | None:
    """The one name that the import on that line gives the file."""
    assert text.language
    found = _BOUND[text.language.grammar].fullmatch(text.keys[row].replace(b"\3", b"/"))
    return found[found.lastindex or 0] if found else None


def include_gap(text: Text) -> int | None:
    """A gap above all code and below the setup, that is compiled whenever any of the code is."""
    conditionals, code, continued = conditionals_of(text), [], set[int]()
    for row, line in enumerate(text.bare):
        if line.rstrip().endswith(b"\\"):
            continued.add(row + 1)
        if line.strip() and row not in continued and not line.lstrip().startswith(b"#"):
            code.append(row)
    ends = (code[0], code[-1]) if code else (0, 0)
    around_all = set(conditionals.at(ends[0])) & set(conditionals.at(ends[1]))
    head = text.bare[: code[0] if code else -1]
    floor = max((row + 1 for row, line in enumerate(head) if _SETUP.match(line)), default=0)

    def rank(gap: int) -> tuple[int, int]:
        above = head[gap - 1] if gap else b""
        if found := _INCLUDE.match(above):
            return (3 if found[1] == b"<" else 2), gap
        return bool(above.strip()), -gap

    gaps = [
        gap
        for gap in range(floor, len(head) + 1)
        if gap not in continued and set(conditionals.at(gap)) <= around_all and not _in_comment(text, gap)
    ]
    return max(gaps, key=rank, default=None)


def _in_comment(text: Text, gap: int) -> bool:
    above = b"".join(text.lines[:gap])
    return above.rfind(b"/*") > above.rfind(b"*/")
