"""Reads YAML as the JSON that it stands for. Scalars stay text, so that version 1.10 does not become 1.1."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

import yaml

from cve_agent.base.http import MIB
from cve_agent.services.feeds import json_stream, json_text
from cve_agent.services.feeds.advisory import Malformed
from cve_agent.services.feeds.items import Item, Items
from cve_agent.services.feeds.json_text import Unreadable

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS = {"": "null", "~": "null", "null": "null", "true": "true", "false": "false"}
_BRACKETS: dict[type, str] = {
    yaml.MappingStartEvent: "{",
    yaml.MappingEndEvent: "}",
    yaml.SequenceStartEvent: "[",
    yaml.SequenceEndEvent: "]",
}
_DOCUMENT_START = re.compile(r"---\s")
_CONTENT = re.compile(rb"(?m)^(?!---\s*$|\.\.\.\s*$)[ \t]*[^\s#]")
# The parser's time grows with the square of the depth.
_MAX_DEPTH = 200
# Aliases of aliases grow a few lines into gigabytes.
_MAX_REPEATED = 200_000
# The parser gives up on the whole document at a control character, or half a character, escaped or not.
_REFUSED = re.compile(
    r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff](?<!\0\0)|\\u[dD][89a-fA-F][0-9a-fA-F]{2}"
)
_MARK = "\U0010fffd"
_quoted = json.JSONEncoder(ensure_ascii=False).encode


def items(file: TextIO) -> Items:
    """As `json_stream.items`. A damaged document is an odd record, unless the file may be cut within it."""
    for line, data, is_last in _documents(file):
        try:
            text = _as_json(data, line) if _CONTENT.search(data) else io.BytesIO()
        except (Malformed, Unreadable) as error:
            if is_last and isinstance(error, Malformed):
                raise
            yield Item(None, f"line {line}", problem=str(error))
            continue
        source = json_text.JsonText(io.TextIOWrapper(text, "utf-8").read, pairs=json_stream.unique)
        yield from json_stream.documents(source, f"line {line}")


def _documents(file: TextIO) -> Iterator[tuple[int, bytes, bool]]:
    """Each with its first line, and whether it is the last. Little is kept beyond the limit."""
    data, first, number, is_line_start = io.BytesIO(), 1, 1, True
    while piece := file.readline(json_text.CHUNK):
        if is_line_start and _DOCUMENT_START.match(piece):
            yield first, data.getvalue(), False
            data, first = io.BytesIO(), number
        if data.tell() <= json_text.MAX_RECORD_CHARACTERS:
            data.write(b"\n" if piece.startswith("%YAML ") else piece.encode(errors="surrogateescape"))
        is_line_start = piece.endswith("\n")
        number += is_line_start
    yield first, data.getvalue(), True


def _as_json(data: bytes, line: int, *, may_mark: bool = True) -> io.BytesIO:
    if len(data) > json_text.MAX_RECORD_CHARACTERS:
        limit = json_text.MAX_RECORD_CHARACTERS // MIB
        raise Unreadable(f"it is larger than the limit of {limit} MiB for a YAML document")
    text = io.BytesIO()
    try:
        text.writelines(piece.encode() for piece in _punctuated(_tokens(yaml.parse(data, _LOADER))))
    except yaml.YAMLError as error:
        if may_mark and (marked := _REFUSED.subn(_MARK, data.decode(errors="surrogateescape")))[1]:
            return _as_json(marked[0].encode(), line, may_mark=False)
        mark = getattr(error, "problem_mark", None)
        where = f"at line {line + mark.line}" if mark else "or is not UTF-8 text"
        raise Malformed(f"the YAML is damaged {where}") from None
    text.seek(0)
    return text


def _token(event: Any) -> str:
    if type(event) is not yaml.ScalarEvent:
        return _BRACKETS[type(event)]
    word = None if event.style else _WORDS.get(event.value[:6].lower())
    # As half a character in JSON, it makes only its own record odd.
    return word or _quoted(event.value).replace(_MARK, "\\ud800")


def _tokens(events: Iterator[Any]) -> Iterator[str]:
    """Brackets and scalars, with each alias spelled out. Only what has an anchor is kept."""
    kept: list[str] = []
    opened: list[tuple[str, int, int]] = []
    anchored: dict[str, slice] = {}
    depth = repeated = characters = 0
    for event in events:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise Malformed("the YAML is damaged: an alias has no anchor")
            tokens = kept[anchored[event.anchor]]
            repeated, characters = repeated + len(tokens), characters + sum(map(len, tokens))
        elif isinstance(event, yaml.NodeEvent | yaml.CollectionEndEvent):
            tokens = [token := _token(event)]
            if anchor := getattr(event, "anchor", None):
                opened.append((anchor, len(kept), depth))
            depth += (token in "[{") - (token in "]}")
        else:
            continue
        if opened:
            kept += tokens
            if opened[-1][2] == depth:
                anchor, start, _ = opened.pop()
                anchored[anchor] = slice(start, len(kept))
        if len(kept) > _MAX_REPEATED or repeated > _MAX_REPEATED or characters > 8 * MIB:
            raise Unreadable(f"its aliases repeat more than the limit of {_MAX_REPEATED:,} values or 8 MiB")
        if depth > _MAX_DEPTH:
            raise Unreadable(f"it is nested too deeply: the limit is {_MAX_DEPTH} levels")
        yield from tokens


def _punctuated(tokens: Iterator[str]) -> Iterator[str]:
    around: list[tuple[bool, int]] = []
    is_map, members = False, 0
    for token in tokens:
        if token in "]}":
            is_map, members = around.pop()
            yield token
            continue
        is_key = is_map and not members % 2
        if is_key and token in "[{":
            raise Unreadable("it has a key that is no text")
        yield ":" if is_map and not is_key else "," if members and around else " "
        yield f'"{token}"' if is_key and token[0] != '"' else token
        members += 1
        if token in "[{":
            around.append((is_map, members))
            is_map, members = token == "{", 0
