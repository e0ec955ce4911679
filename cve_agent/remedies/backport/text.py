"""A file or a hunk seen three ways: as it is, without white space, and as code without comments."""

import posixpath
import re
from enum import Enum
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple


class Scope(NamedTuple):
    name: bytes | None = None
    """Of the nearest definition that starts in the first column."""
    closed: bool = False
    """That definition has ended, so the line is outside any function."""
    label: bytes | None = None
    """The nearest `goto` label after its start, which git takes for a heading."""
    inner: tuple[bytes, ...] = ()
    """Indented definitions around the line, innermost first."""
    start: int = 0
    found: bool = False


class Syntax(Enum):
    BRACES = "comments as in C; white space only separates"
    SCRIPT = "comments start with #; indentation means nothing"
    INDENTED = "comments start with #; indentation has meaning"
    PLAIN = "unknown, so only the end of a line is free"


_SUFFIXES = {
    Syntax.BRACES: "c h cc cpp cxx hh hpp hxx inc inl tcc y l go rs java js mjs cjs ts cs",
    Syntax.SCRIPT: "sh bash pl pm rb cmake ac m4",
    Syntax.INDENTED: "py pyi pyx am mk yml yaml",
}
_SYNTAXES = {f".{suffix}": syntax for syntax, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_STRING = rb'"(?:[^"\\\n]|\\.){0,4000}+"'
# `//go:` lines instruct the compiler, so they are code.
_C_TOKEN = re.compile(
    rb"/\*[^*]*+(?:\*(?!/)[^*]*+)*+(?:\*/)?|//(?!go:)[^\n]*|%s|'(?:[^'\\\n]|\\.){1,200}+'" % _STRING,
    re.DOTALL,
)
_SCRIPT_TOKEN = re.compile(rb"^[ \t]*+#(?!!)[^\n]*|%s|'[^'\n]{0,4000}+'" % _STRING, re.MULTILINE)
_IDLE_SPACE = re.compile(rb" (?:(?!\w)|(?<!\w ))")
_STARRED = re.compile(rb"\s*(\*+(\s[^;{}=]*)?)?\s*")


def suffix_of(path: str) -> str:
    return posixpath.splitext(path.removesuffix(".in"))[1]


def syntax_of(path: str) -> Syntax:
    if posixpath.basename(path).startswith(("Makefile", "GNUmakefile")):
        return Syntax.INDENTED
    return _SYNTAXES.get(suffix_of(path), Syntax.PLAIN)


def without_comments(data: bytes, syntax: Syntax) -> bytes:
    """Every line keeps its number. White space in a string is masked, since there it has meaning."""
    if syntax is Syntax.PLAIN:
        return data
    return (_C_TOKEN if syntax is Syntax.BRACES else _SCRIPT_TOKEN).sub(_mask, data)


def _mask(token: re.Match[bytes]) -> bytes:
    text = token[0]
    if text[0] in b"\"'":
        return text.replace(b" ", b"\1").replace(b"\t", b"\2")
    return b" " + b"\n" * text.count(b"\n")


class Text:
    def __init__(self, lines: list[bytes], syntax: Syntax, *, fragment: bool = False) -> None:
        self.lines = lines
        self.syntax = syntax
        self._fragment = fragment
        self.scopes: dict[int, Scope] = {}
        self.defined: dict[bytes, bool] = {}
        """Both are filled by the `scope` module, which is asked the same for many hunks."""

    @cached_property
    def squeezed(self) -> list[bytes]:
        return self._squeeze(self.lines)

    @cached_property
    def bare(self) -> list[bytes]:
        """Each line without its comments."""
        data = b"".join(self.lines)
        if data.count(b"\n") < len(self.lines):
            data = b"".join(line.removesuffix(b"\n") + b"\n" for line in self.lines)
        bare = without_comments(data, self.syntax)
        if self._fragment and self.syntax is Syntax.BRACES:
            starred = b"*" in data and all(_STARRED.fullmatch(line) for line in self.lines)
            if starred or b"*/" in re.sub(_STRING, b"", bare):
                bare = without_comments(b"/* " + data, self.syntax)
        return bare.split(b"\n")[: len(self.lines)]

    @cached_property
    def keys(self) -> list[bytes]:
        """Each line's code, for comparing; empty for a blank line or a comment."""
        return self._squeeze(self.bare)

    @cached_property
    def numbers(self) -> list[int]:
        """The index in `lines` of each line of `code`."""
        return [number for number, key in enumerate(self.keys) if key]

    @cached_property
    def code(self) -> list[bytes]:
        return list(filter(None, self.keys))

    @cached_property
    def flow(self) -> tuple[bytes, list[int]]:
        """The code without line breaks, and the offset in it of each line of `code` and of its end."""
        # A preprocessor directive ends with its line, so there the breaks count.
        pieces = [b"\n%s\n" % key if key.startswith(b"#") else key.replace(b" ", b"") for key in self.code]
        return b"".join(pieces), [0, *accumulate(map(len, pieces))]

    def code_between(self, start: int, end: int) -> list[bytes]:
        return list(filter(None, self.keys[start:end]))

    def _squeeze(self, lines: list[bytes]) -> list[bytes]:
        if self.syntax in (Syntax.INDENTED, Syntax.PLAIN):
            return [line.rstrip() for line in lines]
        spaced = [b" ".join(line.split()) for line in lines]
        if self.syntax is Syntax.BRACES:
            return _IDLE_SPACE.sub(b"", b"\n".join(spaced)).split(b"\n")[: len(lines)]
        return spaced
