"""Reads the records of a JSON file one at a time, so a feed of any size takes the memory of one record."""

import io
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, TextIO

from cve_agent.services.feeds.advisory import Malformed
from cve_agent.services.feeds.items import Header, Item, Items
from cve_agent.services.feeds.json_text import CHUNK, CutShort, JsonText, Size, Unreadable

_LIST_KEYS = ("vulnerabilities", "vulns", "data")
_MAX_KEYS = 10_000


def as_text(file: Any) -> TextIO:
    """Bytes that are not UTF-8 become halves of characters, so that only their record is odd."""
    return io.TextIOWrapper(file, "utf-8-sig", "surrogateescape")


def items(file: TextIO) -> Items:
    """Each item of a top-level list, or of a feed's list. An object without such a list is itself a record.

    Several documents may follow each other. Raises Malformed if the text is cut short or is not JSON.
    """
    return documents(JsonText(file.read))


def line_items(file: TextIO) -> Items:
    """As `items`, for JSON lines. A damaged line is an odd record, unless the file ends within it."""
    for number in count(1):
        if not (start := file.readline(CHUNK)):
            return
        if start.isspace():
            continue
        line = _Line(file, start)
        if number == 1 and start.strip() in ("{", "["):
            yield from documents(JsonText(_then(start, file.read)))
            return
        try:
            yield from documents(JsonText(line.read, number), f"line {number}")
        except Malformed as error:
            while line.read(CHUNK):
                pass
            if isinstance(error, CutShort) and not line.is_whole:
                raise
            yield _odd(Unreadable(str(error), start), f"line {number}")


def documents(text: JsonText, place: str | None = None) -> Items:
    """`place` is that of the text in its file."""
    numbers = count(1)

    def in_list() -> str:
        return f"{f'{place}, ' if place else ''}record {next(numbers)}"

    def alone() -> str:
        return place or in_list()

    while first := text.peek():
        if first == "[":
            yield from (_item(text, in_list()) for _ in _members(text, "[]"))
        elif first == "{":
            yield from _object(text, alone, in_list)
        else:
            yield _item(text, alone())


def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key, or YAML's merge key, would hide a part of the record."""
    members = dict(pairs)
    if len(members) < len(pairs) or "<<" in members:
        raise Unreadable("a key in it is repeated or merged")
    return members


def _members(text: JsonText, brackets: str) -> Iterator[None]:
    """Stops before each member of a list or object."""
    opening, closing = brackets[0], brackets[1]
    text.take(opening)
    if text.peek() == closing:
        text.take(closing)
        return
    yield
    while text.take(f",{closing}") == ",":
        yield


def _item(text: JsonText, place: str, *, is_listed: bool = False) -> Item:
    size = Size()
    try:
        return Item(text.value(size), place, size.characters, is_listed)
    except Unreadable as error:
        return _odd(error, place)._replace(is_listed=is_listed)


def _odd(error: Unreadable, place: str) -> Item:
    return Item({"id": error.id}, place, problem=str(error))


def _object(text: JsonText, alone: Callable[[], str], in_list: Callable[[], str]) -> Items:
    pairs: list[tuple[str, Any]] = []
    size, has_list, problem = Size(), False, None
    for number, _ in enumerate(_members(text, "{}")):
        if number == _MAX_KEYS:
            text.leave()
            problem = f"it has more than the limit of {_MAX_KEYS:,} keys"
            break
        if text.peek() != '"':
            raise text.damaged("expecting a key")
        key = _item(text, "")
        size.characters += key.size
        text.take(":")
        if key.value in _LIST_KEYS and text.peek() == "[":
            has_list = True
            yield from (_item(text, in_list(), is_listed=True) for _ in _members(text, "[]"))
            continue
        try:
            value = text.value(size, is_part=True)
        except Unreadable as error:
            problem = problem or str(error)
        if not (problem := problem or key.problem or size.excess):
            pairs.append((key.value, value))
    try:
        fields = unique(pairs)
    except Unreadable as error:
        fields, problem = dict(pairs), str(error)
    if problem or not has_list:
        yield Item(fields, "the header" if has_list else alone(), size.characters, problem=problem)
    if has_list:
        yield Header(fields)


def _then(start: str, read: Callable[[int], str]) -> Callable[[int], str]:
    pending = [start]
    return lambda size: pending.pop() if pending else read(size)


class _Line:
    """One line of any length, as a text of its own."""

    def __init__(self, file: TextIO, start: str) -> None:
        self._read = _then(start, file.readline)
        self.is_whole = False

    def read(self, size: int) -> str:
        piece = "" if self.is_whole else self._read(size)
        self.is_whole |= piece.endswith("\n")
        return piece.replace("\n", " ")
