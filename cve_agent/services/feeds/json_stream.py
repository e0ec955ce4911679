"""Reads the records of a JSON file one at a time, so a feed of any size takes the memory of one record."""

from collections.abc import Container, Iterator
from typing import Any, TextIO

import ijson

from cve_agent.base.http import MIB
from cve_agent.services.feeds.advisory import Malformed

MAX_RECORD_CHARACTERS = 32 * MIB
MAX_CHARACTERS = 16 * 1024 * MIB
MAX_DEPTH = 200
_READ_CHARACTERS = 16 * 1024
_OPENING = frozenset({"start_map", "start_array"})
Events = Iterator[tuple[str, Any]]


def records(file: TextIO, list_keys: Container[str]) -> Iterator[tuple[str | None, Any]]:
    """Each item of a top-level list, or of a list under one of `list_keys`, with that key.

    An object without such a list is itself a record. Several documents may follow each other.
    """
    source = _Source(file)
    try:
        for record in assemble(ijson.basic_parse(source, multiple_values=True, use_float=True), list_keys):
            source.record_start = source.characters
            yield record
    except UnicodeDecodeError:
        raise Malformed("it is not UTF-8 text, or escapes half a character; save it as UTF-8") from None
    except ijson.JSONError as error:
        if not source.blank:
            raise source.damaged(_reason(error)) from None


def assemble(events: Events, list_keys: Container[str]) -> Iterator[tuple[str | None, Any]]:
    """As `records`, from a parser's events."""
    for kind, value in events:
        if kind == "start_array":
            yield from ((None, item) for item in _items(events, 1))
        elif kind != "start_map":
            yield None, value
        else:
            rest, has_list = {}, False
            while (key := next(events)[1]) is not None:
                kind, value = next(events)
                if key in list_keys and kind == "start_array":
                    has_list = True
                    yield from ((key, item) for item in _items(events, 2))
                else:
                    rest[key] = _container(events, kind, 2) if kind in _OPENING else value
            if not has_list:
                yield None, rest


def _items(events: Events, depth: int) -> Iterator[Any]:
    for kind, value in events:
        if kind == "end_array":
            return
        yield _container(events, kind, depth + 1) if kind in _OPENING else value


def _container(events: Events, opening: str, depth: int) -> Any:
    """ijson's own builders have no limit on depth, and `items` takes memory in proportion to its square."""
    if depth > MAX_DEPTH:
        raise Malformed(f"the JSON is nested too deeply: the limit is {MAX_DEPTH} levels")
    if opening == "start_array":
        return list(_items(events, depth))
    members = {}
    for _, key in events:
        if key is None:
            break
        kind, value = next(events)
        members[key] = _container(events, kind, depth + 1) if kind in _OPENING else value
    return members


def _reason(error: Exception) -> str:
    """The parser's first line; the others quote the file."""
    message = error.args[0]
    text = message.decode(errors="replace") if isinstance(message, bytes) else str(message)
    return text.partition("\n")[0].rpartition("error: ")[2].rstrip(".")


class _Source:
    """Hands the text to the parser, within the size limits."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._first_line = self._last_line = 1
        self.characters = self.record_start = 0
        self.blank, self._ended = True, False

    def read(self, size: int) -> bytes:
        if not size or self._ended:  # ijson first asks for nothing, to learn the type.
            return b""
        pending = self.characters - self.record_start
        if pending > MAX_RECORD_CHARACTERS:
            raise Malformed(f"one record is larger than the limit of {MAX_RECORD_CHARACTERS // MIB} MiB")
        # The parser scans an unfinished string again after each read, so a long record gets longer reads.
        text = self._file.read(min(max(_READ_CHARACTERS, pending), MIB))
        self.characters += len(text)
        if self.characters > MAX_CHARACTERS:
            raise Malformed(f"it holds more than the limit of {MAX_CHARACTERS // MIB // 1024} GiB")
        self._first_line, self._last_line = self._last_line, self._last_line + text.count("\n")
        self.blank, self._ended = self.blank and not text.strip(), not text
        # Without a last line break, the parser overlooks an unfinished string after a whole document.
        return text.encode() or b"\n"

    def damaged(self, reason: str) -> Malformed:
        first, last = self._first_line, self._last_line
        place = f"at line {first}" if first == last else f"between lines {first} and {last}"
        return Malformed(f"the JSON is damaged {place}: {'it ends early' if self._ended else reason}")
