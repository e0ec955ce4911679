"""Shares a new version out among the lines that the old one is written in."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cve_agent.base.versions import tokens
from cve_agent.package.spec.holders import Holder, definition_of, holders_of, macro_spans
from cve_agent.package.spec.macros import Macros

_USE = re.compile(r"%(\w+)|%\{(\??)(\w+)\}")
_TEST = re.compile(r"%\{(!?\?|\?!)(\w+):(.*)\}")
_CORE = re.compile(r"[0-9A-Za-z](?:.*[0-9A-Za-z])?")
_TOKEN = re.compile(r"([0-9]+|[A-Za-z]+)")
_WORD = re.compile(r"(?<![\w.%{])v?([0-9][0-9A-Za-z._~+-]*)")
_MAX_PARTS = 16


class _Part(NamedTuple):
    text: str
    holder: Holder | None = None
    """Where it is written. None if it is computed, or is a separator."""
    start: int = 0
    switch: Holder | None = None
    """The definition without which the version lacks this part."""


def rewrites(lines: list[str], macros: Macros, line: int, old: str, new: str) -> Iterator[dict[int, str]]:
    """Edits that may give the tag at that line the new version, the likeliest first."""
    holders = holders_of(lines, macros, line)
    reading = _Reading(lines, macros, line)
    parts = [part for tag in holders[:1] for part in reading.parts(tag, 0, len(tag.text), None)]
    if len(parts) <= _MAX_PARTS and "".join(part.text for part in parts) == old:
        written = [index for index, part in enumerate(parts) if part.holder and not part.switch]
        for elastic in (None, *written[-1:]):
            if found := re.fullmatch(_pattern(parts, elastic), new):
                yield _filled(parts, found, lines)
    # The version is computed from another spelling, as by `%(echo %{upstream} | tr - .)`.
    for holder in holders:
        for word in _WORD.finditer(holder.text):
            if tokens(word[1]) == tokens(old):
                for text in (spelled_like(word[1], old, new), new):
                    start, end = word.span(1)
                    yield dict([holder.rewritten(holder.text[:start] + text + holder.text[end:])])


def spelled_like(model: str, old: str, new: str) -> str:
    """The new version with the separators that `model` has in place of the old version's."""
    theirs, ours, parts = _TOKEN.split(model), _TOKEN.split(old), _TOKEN.split(new)
    swaps = dict(zip(ours[::2][1:-1], theirs[::2][1:-1], strict=False))
    for index in range(2, len(parts) - 1, 2):
        is_same_place = index < len(ours) - 1 and parts[index] == ours[index]
        parts[index] = theirs[index] if is_same_place else swaps.get(parts[index], parts[index])
    return "".join(parts)


class _Reading:
    def __init__(self, lines: list[str], macros: Macros, tag: int) -> None:
        self._lines, self._macros, self._tag = lines, macros, tag
        self._open: set[int] = set()

    def parts(self, holder: Holder, start: int, end: int, switch: Holder | None) -> Iterator[_Part]:
        position = start
        for first, last in macro_spans(holder.text[start:end]):
            yield from _literal(holder, position, start + first, switch)
            yield from self._of_macro(holder, start + first, start + last, switch)
            position = start + last
        yield from _literal(holder, position, end, switch)

    def _of_macro(self, holder: Holder, start: int, end: int, switch: Holder | None) -> Iterator[_Part]:
        text = holder.text[start:end]
        use, test = _USE.fullmatch(text), _TEST.fullmatch(text)
        name = (use[1] or use[3]) if use else test[2] if test else ""
        defined = definition_of(name, self._lines, self._macros, holder.line, self._tag) if name else None
        if use and defined and defined.line not in self._open:
            self._open.add(defined.line)
            yield from self.parts(defined, 0, len(defined.text), switch or (defined if use[2] else None))
            self._open.remove(defined.line)
        elif (value := self._macros.expand(text)) and test:
            yield from self.parts(holder, start + test.start(3), end - 1, switch or defined)
        elif value:
            yield _Part(value, switch=switch)


def _literal(holder: Holder, start: int, end: int, switch: Holder | None) -> Iterator[_Part]:
    text = holder.text[start:end]
    core = _CORE.search(text)
    if core and any(map(str.isdigit, text)):
        middle = _Part(core[0], holder, start + core.start(), switch)
        parts = [_Part(text[: core.start()], switch=switch), middle, _Part(text[core.end() :], switch=switch)]
    else:
        parts = [_Part(text, switch=switch)]
    yield from (part for part in parts if part.text)


def _pattern(parts: list[_Part], elastic: int | None) -> str:
    """Each written part keeps its shape, but for the elastic one. Parts with a switch may be missing."""
    pattern = ""
    for index, part in enumerate(parts):
        before, after = (parts[i].switch if 0 <= i < len(parts) else None for i in (index - 1, index + 1))
        shape = (
            "[0-9][^^]*?" if index == elastic else _shape(part.text) if part.holder else re.escape(part.text)
        )
        pattern += "(?:" * bool(part.switch and part.switch != before) + f"({shape})"
        pattern += ")?" * bool(part.switch and part.switch != after)
    return pattern


def _shape(text: str) -> str:
    if re.fullmatch(r"(?=.*[a-f])[0-9a-f]{7,40}", text):
        return "[0-9a-f]+"
    pieces = _TOKEN.split(text)
    return "".join("[0-9]+" if p.isdigit() else "[A-Za-z]+" if p.isalpha() else re.escape(p) for p in pieces)


def _filled(parts: list[_Part], found: re.Match[str], lines: list[str]) -> dict[int, str]:
    texts: dict[Holder, str] = {}
    off: dict[int, str] = {}
    # From the right, so that each part is still where it was read.
    for part, value in sorted(zip(parts, found.groups(), strict=True), key=lambda pair: -pair[0].start):
        if value is None and part.switch:
            # The usual way to switch a definition off, since rpm expands macros in comments.
            off[part.switch.line] = re.sub(r"%(?=global|define)", "#", lines[part.switch.line - 1], count=1)
        elif part.holder:
            text = texts.get(part.holder, part.holder.text)
            texts[part.holder] = text[: part.start] + value + text[part.start + len(part.text) :]
    return dict(holder.rewritten(text) for holder, text in texts.items()) | off
