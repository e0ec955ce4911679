"""Takes JSON values from a text of any length, and passes over one that is too large without holding it.

Streaming parsers stop for good at a NaN, a long number or half a character, and hold each string whole.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from cve_agent.base.http import MIB
from cve_agent.services.feeds.advisory import Malformed

MAX_RECORD_CHARACTERS = 32 * MIB
# Three characters can make an object of a kilobyte, so length alone does not bound memory.
MAX_VALUES = 1_000_000
MAX_COLLECTIONS = 200_000
# So little is within those limits whatever it holds, and is decoded without being measured first.
CHUNK = 256 * 1024
_LOW = 64 * 1024
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_AFTER_WORD = re.compile(r'[\s,\[\]{}"]')
_TOKEN = re.compile(r'"[^"]*"|[\[\]{}]')
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NO_BRACKET = bytes(set(range(256)) - set(b"[]{}"))
# One such character makes each character of its text take four bytes.
_WIDE = re.compile(r"[\U00010000-\U0010ffff]|\\u[dD][89abAB]")
_NAMED = re.compile(r'"(?:id|cveID|cveId|cve)"\s*:\s*"([\w.:-]{1,60})"')
Pairs = Callable[[list[tuple[str, Any]]], Any]


class CutShort(Malformed):
    """The text ends within a value."""


class Unreadable(Exception):
    """A value was passed over; the text goes on after it."""

    def __init__(self, reason: str, start: str = "") -> None:
        super().__init__(reason)
        named = _NAMED.search(start, 0, 2000)
        self.id = named and named[1]


@dataclass
class Size:
    """Of one record so far."""

    characters: int = 0
    values: int = 0
    collections: int = 0

    def add(self, characters: int, structure: str) -> None:
        self.characters += characters
        self.values += structure.count(",")
        self.collections += structure.count("[") + structure.count("{")

    @property
    def excess(self) -> str | None:
        if self.characters > MAX_RECORD_CHARACTERS:
            return f"it is larger than the limit of {MAX_RECORD_CHARACTERS // MIB} MiB for one record"
        if self.values > MAX_VALUES:
            return f"it holds more than the limit of {MAX_VALUES:,} values for one record"
        if self.collections > MAX_COLLECTIONS:
            return f"it holds more than the limit of {MAX_COLLECTIONS:,} lists and objects for one record"
        return None


def _integer(digits: str) -> float:
    # Python refuses to read an integer of thousands of digits.
    return int(digits) if len(digits) < 100 else float(digits)


class JsonText:
    """Raises Malformed where the text is not JSON. `pairs` builds objects, and may raise Unreadable."""

    def __init__(self, read: Callable[[int], str], line: int = 1, pairs: Pairs | None = None) -> None:
        self._read, self._line = read, line
        self._decoder = json.JSONDecoder(parse_int=_integer, object_pairs_hook=pairs)
        self._buffer, self._at = "", 0

    def peek(self) -> str:
        """The next character that is no white space, or nothing at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._fill():
                return ""
        self._at = found.start()
        return found[0]

    def take(self, expected: str) -> str:
        """The next character, which must be one of these."""
        if not (character := self.peek()) or character not in expected:
            raise self.damaged(f"expecting {' or '.join(expected)}")
        self._at += 1
        return character

    def value(self, size: Size, *, is_part: bool = False) -> Any:
        """The next value, which `size` grows by. Raises Unreadable. A part shares its size with others."""
        first = self.peek()
        if len(self._buffer) - self._at < _LOW:
            self._fill()
        if first and first in '{["':
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._at)
            except (ValueError, RecursionError, Unreadable):
                pass
            else:
                size.add(end - self._at, self._buffer[self._at : end] if is_part else "")
                self._at = end
                return value
        return self._decoded(self._measured(first, size))

    def leave(self) -> None:
        """Pass over the rest of the list or object that is being read."""
        for _ in self._pieces(depth=1, is_quoted=False):
            pass

    def damaged(self, reason: str, *, is_closed: bool = False) -> Malformed:
        line = self._line + self._buffer.count("\n", 0, self._at)
        where = f"the JSON is damaged at line {line}"
        if not (is_closed or self.peek()):
            return CutShort(f"{where}: it ends early")
        return Malformed(f"{where}: {reason}")

    def _fill(self) -> bool:
        if not (more := self._read(CHUNK)):
            return False
        self._line += self._buffer.count("\n", 0, self._at)
        self._buffer, self._at = self._buffer[self._at :] + more, 0
        return True

    def _measured(self, first: str, size: Size) -> str:
        if first and first in '{["':
            kept, pieces = [self.take(first)], self._pieces(int(first != '"'), is_quoted=first == '"')
        else:
            kept, pieces = [""], self._word()
        for piece, structure in pieces:
            size.add(len(piece), structure)
            if size.excess and len(kept) > 1:
                del kept[2:]
            else:
                kept.append(piece)
        if not size.excess and (length := sum(map(len, kept))) > MIB and any(map(_WIDE.search, kept)):
            size.characters += 3 * length
        if size.excess:
            raise Unreadable(size.excess, "".join(kept[:2]))
        return "".join(kept)

    def _decoded(self, text: str) -> Any:
        try:
            return self._decoder.decode(text)
        except RecursionError:
            raise Unreadable("it is nested too deeply", text) from None
        except Unreadable as error:
            raise Unreadable(str(error), text) from None
        except json.JSONDecodeError as error:
            if error.msg.startswith(("Invalid control character", "Invalid \\")):
                raise Unreadable("a text in it has a control character or a bad escape", text) from None
            self._line -= text.count("\n", error.pos)
            raise self.damaged(error.msg.lower(), is_closed=text.endswith(("}", "]"))) from None

    def _word(self) -> Iterator[tuple[str, str]]:
        """A number, or a word such as `null`."""
        while True:
            start, found = self._at, _AFTER_WORD.search(self._buffer, self._at)
            self._at = found.start() if found else len(self._buffer)
            yield self._buffer[start : self._at], ""
            if found or not self._fill():
                return

    def _pieces(self, depth: int, is_quoted: bool) -> Iterator[tuple[str, str]]:
        """The rest of an open value. Each piece comes with what of it is outside quotes."""
        length = 2048
        while True:
            piece = self._buffer[self._at : self._at + length]
            # Without escapes, each quote opens or closes a text. One that is cut in two waits for its end.
            plain = piece.replace("\\\\", "__").replace('\\"', "__").removesuffix("\\")
            if not plain and not self._fill():
                self._at = len(self._buffer)
                raise self.damaged("it ends early")
            structure = "".join(plain.split('"')[is_quoted::2])
            steps = structure.encode("ascii", "ignore").translate(_STEPS, _NO_BRACKET)
            levels = list(accumulate(memoryview(steps.replace(b"\x01\xff", b"")).cast("b"), initial=depth))
            if is_last := min(levels) <= 0 and (depth > 0 or '"' in plain):
                plain = plain[: _end(plain, depth, is_quoted)]
                structure = "".join(plain.split('"')[is_quoted::2])
            self._at += len(plain)
            yield piece[: len(plain)], structure
            if is_last:
                return
            depth, is_quoted = levels[-1], is_quoted ^ bool(plain.count('"') % 2)
            length = min(2 * length, CHUNK)


def _end(plain: str, depth: int, is_quoted: bool) -> int:
    """Where the open value ends, in a piece that is known to hold its end."""
    end = plain.index('"') + 1 if is_quoted else 0
    tokens = _TOKEN.finditer(plain, end)
    while depth:
        token = next(tokens)
        depth, end = depth + (token[0] in "[{") - (token[0] in "]}"), token.end()
    return end
