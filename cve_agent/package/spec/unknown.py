"""Values that only running something could tell, carried through text as placeholder characters."""

import re
from dataclasses import dataclass

from cve_agent.base.errors import Unsupported

# Lone high surrogates, which decoding never produces, so a spec cannot forge one.
_FIRST, _COUNT = 0xD800, 0x400
PLACEHOLDER = re.compile("[\ud800-\udbff]")
# rpm leaves an undefined macro as it was written. The build system may well define it.
_LEFT_OVER = re.compile(r"%(?:\{[!?]*[A-Za-z_]\w*|(?![0-9A-F]{2})[A-Za-z_]\w{2,})", re.ASCII)
_SHOWN_CHARACTERS = 200


@dataclass(frozen=True)
class Unknown:
    reason: str
    may_patch: bool
    """The text behind it speaks of patches, sources or unpacking, so it may add some."""


class Unknowns:
    def __init__(self) -> None:
        self._places: dict[Unknown, int] = {}
        self._all: list[Unknown] = []

    def add(self, reason: str, *, may_patch: bool = False) -> str:
        unknown = Unknown(reason, may_patch)
        if unknown not in self._places:
            if len(self._all) == _COUNT:
                raise Unsupported(f"more than {_COUNT} values cannot be known")
            self._places[unknown] = len(self._all)
            self._all.append(unknown)
        return chr(_FIRST + self._places[unknown])

    def within(self, text: str) -> list[Unknown]:
        return [self._all[ord(found) - _FIRST] for found in PLACEHOLDER.findall(text)]

    def why(self, text: str) -> str | None:
        """What keeps this expanded text from being known, if anything does."""
        if found := PLACEHOLDER.search(text):
            return self._all[ord(found[0]) - _FIRST].reason
        if found := _LEFT_OVER.search(text):
            return f"the undefined macro %{shown(found[0].lstrip('%{!?'))}"
        return None

    def require(self, text: str, what: str) -> str:
        if reason := self.why(text):
            raise Unsupported(f"{what} depends on {reason}")
        return text


def is_known(text: str) -> bool:
    return not (PLACEHOLDER.search(text) or _LEFT_OVER.search(text))


def shown(text: str) -> str:
    """Spec text as one short line that is safe to print."""
    line = " ".join(text[: 2 * _SHOWN_CHARACTERS].split())[:_SHOWN_CHARACTERS]
    return line if line.isprintable() else "".join(c if c.isprintable() else "?" for c in line)


def refusal(line: int, text: str, reason: object) -> Unsupported:
    return Unsupported(f"spec line {line}: {reason}: {shown(text)}")
