"""Parses a file in sections, so that its versions share the work and a slip of the grammar stays local."""

import re
from bisect import bisect_right
from functools import cached_property, lru_cache

from tree_sitter import Node

from cve_agent.package.syntax.grammar import nodes_of, parse
from cve_agent.package.syntax.languages import Language

# A `}` in the first column that no indented code follows.
_CUT = re.compile(rb"\n\}(?:(?!else|while)[^\n{\\])*+\n(?!(?:[ \t\r]*+\n){0,4}[ \t]++[^\s/])")
_MACRO_WITH_STRING = re.compile(
    rb'#[ \t]*define\b(?:[^\n"\\]|\\.|\\\r\n)*+"(?:[^\n\\]|\\\r\n|\\.)*+', re.DOTALL
)
_MACRO_TOKEN = re.compile(rb'''/\*.*?(?:\*/|\Z)|'(?:[^'\\]|\\.)'|"(?:[^"\\\n]|\\.)*+"''', re.DOTALL)
# The grammar takes `class LIB_API Page {` for a function, and its members for local variables.
_EXPORT_MACRO = re.compile(rb"(class|struct) +[A-Z][A-Z0-9_]++(?= +(?!final\b)\w++\s*+[{:])")
_MASK = bytes.maketrans(b" \t", b"\1\2")
_BLANK = bytes(10 if byte == 10 else 32 for byte in range(256))
# These comments instruct the compiler, so they are code.
_DIRECTIVES = (b"#!/", b"#! /", b"//go:", b"// +build")


class Section:
    def __init__(self, language: Language, data: bytes) -> None:
        self.language = language
        self.data = data

    @cached_property
    def _guarded(self) -> bytes:
        """The grammar does not see strings in a macro's body, and would start a comment at `"*/*"`."""
        if not self.language.is_c or b"define" not in self.data:
            return self.data
        return _MACRO_WITH_STRING.sub(lambda macro: _MACRO_TOKEN.sub(_hidden, macro[0]), self.data)

    @cached_property
    def _lexed(self) -> tuple[bytes, list[range]]:
        data, language = self._guarded, self.language
        bare, end, root = bytearray(data), 0, tree_of(language, data)
        is_lost, continued = root.has_error, []
        for node in nodes_of(language.grammar, root, language.comments + language.strings):
            if node.start_byte < end:
                continue
            start, end = node.byte_range
            if node.type in language.strings:
                bare[start:end] = data[start:end].translate(_MASK)
            elif not data.startswith(_DIRECTIVES, start) and not (is_lost and _is_quoted(bare, start)):
                bare[start:end] = data[start:end].translate(_BLANK)
            if data.find(b"\n", start, end - 1) >= 0:
                continued.append(range(node.start_point.row + 1, node.end_point.row + 1))
        return bytes(bare), continued

    @property
    def bare(self) -> bytes:
        """Comments are blanked. White space in a string is masked, since there it has meaning."""
        return self._lexed[0]

    def continues(self, row: int) -> bool:
        """Whether that line starts inside a comment or a string."""
        spans = self._lexed[1]
        count = bisect_right(spans, row, key=lambda span: span.start)
        return count > 0 and row in spans[count - 1]

    @property
    def root(self) -> Node:
        """Of every preprocessor branch at once. Its rows count from the section's first."""
        return tree_of(self.language, self.bare if self.language.is_c else self.data)


def _is_quoted(bare: bytearray, start: int) -> bool:
    """While it recovers from an error, the grammar may take the `//` of a URL for a comment."""
    line = bare[max(bare.rfind(b"\n", 0, start) + 1, start - 1000) : start]
    return re.sub(rb"""\\.|'"'""", b"", line).count(b'"') % 2 == 1


def _hidden(token: re.Match[bytes]) -> bytes:
    return token[0].translate(_MASK).replace(b"/", b"\3") if token[0].startswith(b'"') else token[0]


@lru_cache(maxsize=256)
def tree_of(language: Language, code: bytes) -> Node:
    if language.is_c:
        code = _EXPORT_MACRO.sub(lambda found: found[1].ljust(len(found[0])), code)
    return parse(language.grammar, code)


@lru_cache(maxsize=4096)
def section(language: Language, data: bytes) -> Section:
    return Section(language, data)


def split(language: Language, data: bytes) -> list[bytes]:
    """C is cut after a definition, where no comment or string can be open. Other files stay whole."""
    if not language.is_c or re.search(rb'R"[^\s()\\"]{0,16}\(', data):
        return [data]
    pieces, start, searched, in_comment = [], 0, 0, False
    for cut in _CUT.finditer(data):
        opened, closed = (data.rfind(mark, searched, cut.end()) for mark in (b"/*", b"*/"))
        in_comment = closed < opened + 2 if opened >= 0 else in_comment and closed < 0
        searched = cut.end()
        if not in_comment:
            pieces.append(data[start:searched])
            start = searched
    return [*pieces, data[start:]] if start < len(data) or not pieces else pieces
