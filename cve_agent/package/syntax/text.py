"""A file or a hunk seen three ways: as it is, without white space, and as code without comments."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Hashable
from functools import cached_property
from itertools import accumulate
from typing import Any, Self, TypeVar, cast

from cve_agent.package.patches.diff import split_lines
from cve_agent.package.patches.exact import occurrences
from cve_agent.package.syntax.languages import Language, language_of
from cve_agent.package.syntax.sections import Section, section, split

_T = TypeVar("_T")
# Indexing every line costs as much as this many scans for one.
_SCANS = 50
_IDLE_SPACE = re.compile(rb" (?:(?!\w)|(?<!\w ))")
_STARRED = re.compile(rb"\s*(\*+(\s[^;{}=]*)?)?\s*")


class Index:
    """Finds runs of lines by their rarest, so that many searches do not each cost the length of the file."""

    def __init__(self, lines: list[bytes]) -> None:
        self._lines = lines
        self._counts = Counter(lines)
        self._places: dict[bytes, list[int]] = {}

    def places(self, line: bytes, within: range | None = None) -> list[int]:
        if line in self._counts and line not in self._places:
            self._look_up(line)
        places = self._places.get(line, [])
        if within is None:
            return places
        return places[bisect_left(places, within.start) : bisect_left(places, within.stop)]

    def _look_up(self, line: bytes) -> None:
        if len(self._places) < _SCANS:
            self._places[line] = occurrences(self._lines, [line])
            return
        self._places = {}
        for place, each in enumerate(self._lines):
            self._places.setdefault(each, []).append(place)

    def find(self, run: list[bytes]) -> list[int]:
        """Every index at which the non-empty run stands."""
        offset = min(range(len(run)), key=lambda index: self._counts[run[index]])
        starts = (place - offset for place in self.places(run[offset]) if place >= offset)
        return [start for start in starts if self._lines[start : start + len(run)] == run]


class Text:
    """With no language, every line is code, and only its ending is free."""

    def __init__(self, lines: list[bytes], language: Language | None) -> None:
        self.lines = lines
        self.language = language
        self._known: dict[Hashable, Any] = {}

    def remember(self, key: Hashable, work: Callable[[], _T]) -> _T:
        """Many hunks ask the same of one file."""
        if key not in self._known:
            self._known[key] = work()
        return cast(_T, self._known[key])

    @classmethod
    def of(cls, path: str, data: bytes) -> Self:
        return cls(split_lines(data), language_of(path, data))

    @property
    def has_braces(self) -> bool:
        """White space only separates."""
        return self.language is not None and not self.language.is_indented

    @property
    def is_c(self) -> bool:
        return self.language is not None and self.language.is_c

    @cached_property
    def data(self) -> bytes:
        """With every line ended."""
        data = b"".join(self.lines)
        if data.count(b"\n") < len(self.lines):
            return b"".join(line.removesuffix(b"\n") + b"\n" for line in self.lines)
        return data

    @cached_property
    def _pieces(self) -> tuple[list[bytes], list[int]]:
        assert self.language
        pieces = split(self.language, self.data)
        return pieces, [0, *accumulate(piece.count(b"\n") for piece in pieces)]

    def section_at(self, row: int) -> tuple[Section, range]:
        """The part of the file that is parsed with that line, and its lines."""
        assert self.language
        pieces, starts = self._pieces
        index = min(bisect_right(starts, row), len(pieces)) - 1
        return section(self.language, pieces[index]), range(starts[index], starts[index + 1])

    @cached_property
    def bare(self) -> list[bytes]:
        """Each line with its comments blanked, and without its ending."""
        data = self.data
        if self.language:
            data = b"".join(section(self.language, piece).bare for piece in self._pieces[0])
        return data.split(b"\n")[: len(self.lines)]

    def is_prose(self, row: int) -> bool:
        """Whether that line starts inside a comment or a string."""
        part, rows = self.section_at(row)
        return part.continues(row - rows.start)

    def rows_with(self, word: bytes) -> list[int]:
        """The lines on which the word stands outside comments. Only their sections are parsed."""
        pattern = word_pattern(word)
        pieces, starts = self._pieces if self.language else ([self.data], [0])
        rows: list[int] = []
        for piece, row in zip(pieces, starts, strict=False):
            if word in piece and pattern.search(piece):
                code, counted = section(self.language, piece).bare if self.language else piece, 0
                for found in pattern.finditer(code):
                    row += code.count(b"\n", counted, counted := found.start())
                    rows += [row] if row not in rows[-1:] else []
        return rows

    @cached_property
    def squeezed(self) -> list[bytes]:
        return self._squeeze(self.lines)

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
    def line_index(self) -> Index:
        return Index(self.lines)

    @cached_property
    def code_index(self) -> Index:
        return Index(self.code)

    @cached_property
    def flow(self) -> tuple[bytes, list[int]]:
        """The code without line breaks, and the offset in it of each line of `code` and of its end."""
        # A preprocessor directive ends with its line, so there the breaks count.
        pieces = [b"\n%s\n" % key if key.startswith(b"#") else key.replace(b" ", b"") for key in self.code]
        return b"".join(pieces), [0, *accumulate(map(len, pieces))]

    def code_between(self, start: int, end: int) -> list[bytes]:
        return list(filter(None, self.keys[start:end]))

    def line_of(self, position: int) -> int:
        return self.numbers[position] if position < len(self.numbers) else len(self.lines)

    def position_of(self, line: int) -> int:
        """In `code`, of the first line of code from that line on."""
        return bisect_left(self.numbers, line)

    def positions_of(self, rows: range) -> range:
        return range(self.position_of(rows.start), self.position_of(rows.stop))

    def excerpt(self, start: int, end: int) -> "Text":
        """Those lines, with their comments and strings as the whole file shows them."""
        part = Text(self.lines[start:end], self.language)
        part.bare = self.bare[start:end]
        return part

    def _squeeze(self, lines: list[bytes]) -> list[bytes]:
        if self.language is None:
            return [line.rstrip(b"\r\n") if line.strip() else b"" for line in lines]
        if self.language.is_indented:
            return [line.rstrip() for line in lines]
        spaced = b"\n".join([b" ".join(line.split()) for line in lines])
        return _IDLE_SPACE.sub(b"", spaced).split(b"\n")[: len(lines)]


def fragment(lines: list[bytes], language: Language | None) -> Text:
    """Lines cut out of a file that is not at hand, so they may start or end inside a comment."""
    text = Text(lines, language)
    if text.has_braces and b"*" in text.data:
        starred = all(_STARRED.fullmatch(line) for line in lines)
        outside = re.sub(rb'"(?:[^"\\\n]|\\.)*+"', b"", text.data)
        closed, opened = outside.find(b"*/"), outside.find(b"/*")
        inside = starred or (closed >= 0 and not 0 <= opened < closed)
        if inside or outside.rfind(b"/*") > outside.rfind(b"*/"):
            text.bare = Text([b"/*\n" if inside else b"\n", *lines, b"*/\n"], language).bare[1:-1]
    return text


def word_pattern(word: bytes) -> re.Pattern[bytes]:
    # The word comes first in the pattern, so that the search can skip ahead to it.
    return re.compile(rb"%s(?!\w)(?<!\w.{%d})" % (re.escape(word), len(word)))


def has_word(data: bytes, word: bytes) -> bool:
    return word in data and bool(word_pattern(word).search(data))


def words(data: bytes) -> list[bytes]:
    return re.findall(rb"(?<!\w)[A-Za-z_]\w*", data)
