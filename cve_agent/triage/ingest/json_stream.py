"""Reads the records of a JSON file one at a time, so a feed of any size takes the memory of one record."""

import json
import re
from collections.abc import Container, Iterator
from typing import Any, TextIO

from cve_agent.base.http import MIB
from cve_agent.services.feeds.advisory import Malformed

MAX_RECORD_CHARACTERS = 32 * MIB
MAX_CHARACTERS = 16 * 1024 * MIB
_READ_CHARACTERS = MIB
# No number is this long, so one that ends further from the buffer's end was not cut in two.
_LOOKAHEAD = 64
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_decode = json.JSONDecoder().raw_decode


def records(file: TextIO, list_keys: Container[str]) -> Iterator[tuple[str | None, Any]]:
    """Each item of a top-level list, or of a list under one of `list_keys`, with that key.

    An object without such a list is itself a record. Several documents may follow each other.
    """
    reader = _Reader(file)
    while first := reader.peek():
        if first == "[":
            yield from ((None, reader.value()) for _ in reader.members("[", "]"))
            continue
        rest, has_list = {}, False
        for _ in reader.members("{", "}"):
            key = str(reader.value())
            reader.take(":")
            if key in list_keys and reader.peek() == "[":
                has_list = True
                yield from ((key, reader.value()) for _ in reader.members("[", "]"))
            else:
                rest[key] = reader.value()
        if not has_list:
            yield None, rest


class _Reader:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._buffer = ""
        self._at = 0
        self._lines_dropped = 0
        self._characters = 0

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def take(self, expected: str) -> None:
        if (found := self.peek()) != expected:
            raise self._damaged(f"expected {expected!r}" if found else "it ends early", self._at)
        self._at += 1

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops at each member of a list or object, for the caller to read it."""
        self.take(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self.take(closing)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - _LOOKAHEAD
                if not (cut_off and self._read_more()):
                    raise self._damaged(error.msg.removesuffix(" starting at"), error.pos) from None
            except (RecursionError, ValueError):
                raise self._damaged("it is nested too deeply, or a number is too long", self._at) from None
            else:
                if end < len(self._buffer) - _LOOKAHEAD or not self._read_more():
                    self._at = end
                    return value

    def _read_more(self) -> bool:
        unread = len(self._buffer) - self._at
        if unread > MAX_RECORD_CHARACTERS:
            raise Malformed(f"one record is larger than the limit of {MAX_RECORD_CHARACTERS // MIB} MiB")
        # Doubling keeps the repeated decoding of a long record linear.
        more = self._file.read(max(_READ_CHARACTERS, unread))
        self._characters += len(more)
        if self._characters > MAX_CHARACTERS:
            raise Malformed(f"it holds more than the limit of {MAX_CHARACTERS // MIB // 1024} GiB")
        if more:
            self._lines_dropped += self._buffer.count("\n", 0, self._at)
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _damaged(self, reason: str, position: int) -> Malformed:
        line = self._lines_dropped + self._buffer.count("\n", 0, position) + 1
        return Malformed(f"the JSON is damaged at line {line}: {reason}")
