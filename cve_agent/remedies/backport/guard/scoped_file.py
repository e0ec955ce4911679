"""A patched file of a language other than C, with its names and imports indexed."""

import posixpath
import re
from typing import NamedTuple

from tree_sitter import Node

from cve_agent.package.syntax.grammar import (
    descendants,
    text_of,
)
from cve_agent.package.syntax.languages import language_of
from cve_agent.package.syntax.text import Text
from cve_agent.remedies.backport.guard.languages import Library
from cve_agent.remedies.backport.guard.patched import Patched
from cve_agent.remedies.backport.guard.scoped_nodes import (
    IMPORTS,
    defines,
)

_WILDCARDS = {
    "python": rb"import \*",
    "go": rb'\. "',
    "rust": rb"::\*",
    "java": rb"import [\w.]+\.\*|import static|\bextends\b|\bimplements\b",
}


class ScopedFile(NamedTuple):
    patched: Patched
    path: str
    library: Library
    names: dict[bytes, list[Node]]
    imports: list[Node]
    open_ended: bool
    """It takes in names that it does not list, by a wildcard import or by inheritance."""

    @property
    def grammar(self) -> str:
        return self.library.grammars[0]

    def is_kin(self, path: str) -> bool:
        return bool((language := language_of(path)) and language.grammar in self.library.grammars)

    def is_added(self, node: Node) -> bool:
        return node.start_point[0] in self.patched.added[self.path]

    def in_project(self, name: bytes, directory: str | None = None) -> bool:
        """Whether code in this language had the name before the fix, or the fix defines it."""

        def select(path: str) -> bool:
            return self.is_kin(path) and directory in (None, posixpath.dirname(path))

        def elsewhere(path: str) -> bool:
            return select(path) and (directory is None or path != self.path)

        changed = (
            load_file(self.patched, path, self.library)
            for path in filter(elsewhere, self.patched.added)
            if self.patched.rows(path, name)
        )
        return self.patched.anywhere(name, elsewhere) or any(
            defines(node) for file in changed for node in file.names.get(name, ())
        )


def load_file(patched: Patched, path: str, library: Library, text: Text | None = None) -> ScopedFile:
    text = text or Text.of(path, patched.overlay.read(path) or b"")
    names: dict[bytes, list[Node]] = {}
    imports = []
    for node in descendants(text.section_at(0)[0].root):
        if node.type.endswith(("identifier", "identifier_pattern")) and not node.named_child_count:
            names.setdefault(text_of(node), []).append(node)
        elif node.type in IMPORTS and not ("go" in library.grammars and node.type == "import_declaration"):
            imports.append(node)
    wildcard = _WILDCARDS.get(library.grammars[0])
    return ScopedFile(
        patched, path, library, names, imports, bool(wildcard and re.search(wildcard, text.data))
    )
