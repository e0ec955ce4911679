"""The imports of a Go, Python or Java file that stand on a line of their own, outside any condition."""

import re

from cve_agent.package.syntax.text import Text

_KINDS = ("import_statement", "import_from_statement", "import_declaration")
_BOUND = {
    "go": re.compile(rb'(\w+)"[^"]+"|"(?:[^"]+?/)??(\w+)(?:/v\d+)?"'),
    "python": re.compile(rb"(?:from [\w.]+ )?import (?:[\w.]+ as )?(\w+)"),
    "java": re.compile(rb"import [\w. ]+\.(\w+);"),
}


def import_rows(text: Text) -> list[int]:
    """In Go, those inside `import (…)`."""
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
