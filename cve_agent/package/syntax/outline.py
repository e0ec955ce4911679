"""A file's code by the function that it stands in, without comments."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from cve_agent.package.syntax.grammar import nodes_of
from cve_agent.package.syntax.scope import scope_of
from cve_agent.package.syntax.sections import tree_of
from cve_agent.package.syntax.text import Text

Name = tuple[str, ...]
"""A function's own name last, after those of its type and modules."""
OUTSIDE_FUNCTIONS: Name = ()
_UNNAMED: Name = ("(unnamed)",)


@dataclass(frozen=True)
class Code:
    lines: tuple[bytes, ...] = ()

    @cached_property
    def flow(self) -> bytes:
        """Equal for code that differs only in how its lines are broken."""
        is_indented = any(line[:1].isspace() for line in self.lines)
        pieces = (
            line[: len(line) - len(line.lstrip())] + b"".join(line.split()) + b"\n" * is_indented
            for line in self.lines
        )
        return re.sub(rb",(?=[)\]}])|;(?=\})", b"", b"".join(pieces))


@lru_cache(maxsize=256)
def outline(path: str, data: bytes) -> dict[Name, Code]:
    """Empty for a language with no grammar. Raises Unsupported if the file is too large to parse."""
    text = Text.of(path, data)
    if not (language := text.language):
        return {}
    root = tree_of(language, text.data)
    owners = [OUTSIDE_FUNCTIONS] * len(text.lines)
    for node in nodes_of(language.grammar, root, language.functions):
        if owners[row := node.start_point.row] == OUTSIDE_FUNCTIONS:
            outermost = next((each for each in scope_of(text, row).definitions if each.is_function), None)
            name = tuple(each.decode(errors="replace") for each in outermost.names) if outermost else _UNNAMED
            rows = outermost.rows if outermost else range(row, node.end_point.row + 1)
            owners[rows.start : rows.stop] = [name] * len(rows)
    docstrings = {
        row
        for node in (nodes_of("python", root, ("expression_statement",)) if language.is_indented else ())
        if [child.type for child in node.children] == ["string"]
        and node.next_sibling
        and node.next_sibling.start_point.row > node.end_point.row
        for row in range(node.start_point.row, node.end_point.row + 1)
    }
    lines: dict[Name, list[bytes]] = {}
    for row, (owner, key) in enumerate(zip(owners, text.keys, strict=False)):
        if (
            key
            and row not in docstrings
            and not (owner and language.grammar == "go" and key.startswith(b"//"))
        ):
            lines.setdefault(owner, []).append(key)
    return {name: Code(tuple(each)) for name, each in lines.items()}
