"""The lines in which a tag's value is written: the tag, and the definitions of the macros that it uses."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cve_agent.package.spec.macros import Macros
from cve_agent.package.spec.syntax import closing

MACRO = re.compile(r"%%|%\{?[!?]*(\w+)")
MAX_LENGTH = 400
_TAG = re.compile(r"\s*(?:Release|Version|Source[0-9]*)\s*:\s*(.*\S)", re.IGNORECASE)
# The group is the value. A definition may stand inside a test, as in `%{!?rel:%global rel 3}`.
_DEFINITION = (
    r"\s*(?:%\{{[!?]+\w+:\s*%(?:global|define)\s+{0}\s+(.*\S)\s*\}}\s*$|%(?:global|define)\s+{0}\s+(.*\S))"
)
_MAX_HOLDERS = 40


class Holder(NamedTuple):
    """A line that gives the value, or a part of it."""

    line: int
    macro: str
    """Empty for a tag."""
    before: str
    text: str
    after: str

    def rewritten(self, text: str) -> tuple[int, str]:
        return self.line, self.before + text + self.after


def holders_of(lines: list[str], macros: Macros, line: int) -> list[Holder]:
    """The tag, then the live definitions of the macros that it is made of, nearest first."""
    holders = list(filter(None, [_holder(lines, line, "")]))
    for holder in holders:
        for name in filter(None, dict.fromkeys(MACRO.findall(holder.text))):
            found = definition_of(name, lines, macros, holder.line, line)
            if found and len(holders) < _MAX_HOLDERS and all(each.line != found.line for each in holders):
                holders.append(found)
    return holders


def definition_of(name: str, lines: list[str], macros: Macros, used: int, tag: int) -> Holder | None:
    """Of a macro that the line `used` names on behalf of the line `tag`."""
    macros.spend(1)
    # A %global is expanded where it stands, and a %define where the tag does.
    defined = macros.line_of(name, before=used) or macros.line_of(name, before=tag)
    return _holder(lines, defined, name) or _holder(lines, defined, "") if defined else None


def _holder(lines: list[str], line: int, macro: str) -> Holder | None:
    written = lines[line - 1]
    if len(written) > MAX_LENGTH or written.rstrip().endswith("\\"):
        return None
    found = re.match(_DEFINITION.format(macro), written) if macro else _TAG.match(written)
    if not found or not found.lastindex:
        return None
    start, end = found.span(found.lastindex)
    return Holder(line, macro, written[:start], written[start:end], written[end:])


def macro_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each macro stands that is outside the brackets of all others."""
    end = 0
    while (start := text.find("%", end)) >= 0:
        if text.startswith(("%{", "%(", "%["), start):
            end = closing(text, start + 1) + 1
        else:
            end = bare.end() if (bare := MACRO.match(text, start)) else start + 1
        yield start, end
