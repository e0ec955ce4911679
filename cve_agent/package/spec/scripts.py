"""The text of a spec's scripts and file lists. It is read apart from evaluation, which it cannot fail."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec import syntax
from cve_agent.package.spec.builtin import DIRECTIVE
from cve_agent.package.spec.conditions import CONDITIONAL
from cve_agent.package.spec.evaluate import same_reading
from cve_agent.package.spec.plan import Spec
from cve_agent.package.spec.reader import SECTION, Reader

BUILDING = ("conf", "build", "install")
_KEPT = ("prep", *BUILDING, "check", "files")
_LATER_SECTION = re.compile(rf"\n%(?:{'|'.join(_KEPT)}|include)\b", re.IGNORECASE)


class Line(NamedTuple):
    number: int
    text: str
    """Expanded. A macro that only the build system has stays as written; see also `unknown.PLACEHOLDER`."""


@dataclass(frozen=True)
class Section:
    name: str
    """Without its `%`."""
    lines: tuple[Line, ...]


@dataclass(frozen=True)
class Scripts:
    spec: Spec

    @cached_property
    def sections(self) -> tuple[Section, ...]:
        """One that differs between architectures is there once for each of its forms."""
        readers: dict[str, _ScriptReader] = {}
        for build in self.spec.builds:
            for name in build.architectures:
                readers[name] = same_reading(readers, name) or _ScriptReader(self.spec, name)
        return tuple(dict.fromkeys(section for reader in readers.values() for section in reader.sections()))

    def lines(self, *names: str) -> Iterator[Line]:
        return (line for section in self.sections if section.name in names for line in section.lines)

    def text(self, *names: str) -> str:
        return "\n".join(line.text for line in self.lines(*names))


def scripts_of(spec: Spec) -> Scripts:
    """Nothing is read until it is asked for."""
    return Scripts(spec)


def mentions(scripts: Scripts, word: str) -> bool:
    """Whether a script before %check holds the word, outside comment lines."""
    return (
        re.search(rf"(?:(?<!\w)|(?<=-[DU])){re.escape(word)}(?!\w)", scripts.text("prep", *BUILDING))
        is not None
    )


def build_defines(scripts: Scripts) -> set[bytes]:
    """Each NAME of a `-DNAME`, whether a compiler or CMake takes it."""
    names = re.findall(r"(?<![\w-])-D ?([A-Za-z_]\w*)", scripts.text("prep", *BUILDING), re.ASCII)
    return {name.encode() for name in names}


class _ScriptReader(Reader):
    """After a line that cannot be evaluated, it takes every branch of every condition."""

    def __init__(self, spec: Spec, architecture: str) -> None:
        self._kept: list[tuple[str, list[Line]]] = []
        self._is_lost = False
        self._reached = 0
        text = syntax.decode(spec.content)
        # A changelog is most of a spec, and nearly always its end.
        before, _, after = text.partition("\n%changelog")
        text = text if _LATER_SECTION.search(after) else before
        with suppress(Unsupported):
            super().__init__(text, spec.directory, spec.settings, architecture)
        # A bracket that is never closed ends the reading early.
        for number, line in enumerate(text.split("\n")[self._reached :], self._reached + 1):
            self.macros.line = number
            self._take_unconditionally(line)

    def sections(self) -> Iterator[Section]:
        yield from (Section(name, tuple(lines)) for name, lines in self._kept)
        if system := self.tags.main.get("buildsystem"):
            macro = "configure" if system.text == "autotools" else system.text
            yield Section("conf", (Line(system.line, f"%{macro}"),))

    def _read_all(self, text: str) -> None:
        self._kept.clear()
        self._last_line = len(text)
        super()._read_all(text)

    def _default_prep(self, line: int, system: str) -> None:
        """It only unpacks and patches."""

    def _read(self, line: str) -> None:
        if not self._includes:
            self._reached = self.macros.line + line.count("\n")
        if not self._is_lost:
            try:
                return super()._read(line)
            except Unsupported:
                self._is_lost = True
        return self._take_unconditionally(line)

    def _take_unconditionally(self, line: str) -> None:
        if self._section == "changelog" and not line.startswith("%"):
            return
        with suppress(Unsupported):
            line = self.macros.expand(line)
        for piece in line.split("\n"):
            if section := SECTION.match(piece):
                self._open(section[1].lower())
            elif not CONDITIONAL.match(piece):
                self._keep(piece)

    def _take(self, line: str) -> None:
        is_plain = not (CONDITIONAL.match(line) or SECTION.match(line) or "%include" in line)
        if is_plain and self._conditions.reading and self._section in _KEPT:
            self._keep(line)
            if self._section != "prep":
                return
        super()._take(line)

    def _start_section(self, name: str, arguments: str) -> None:
        super()._start_section(name, arguments)
        self._open(name)

    def _outside_prep(self, line: str) -> None:
        if line.lower().startswith("buildoption"):
            self._kept.insert(0, ("conf", [Line(self.macros.line, f": {line.partition(':')[2]}")]))
        super()._outside_prep(line)

    def _open(self, name: str) -> None:
        self._section = name
        if name == "files":
            # Here it marks a file, and is not the tag's value.
            self.macros.define("license", "%%license")
        if name in _KEPT:
            self._kept.append((name, []))

    def _keep(self, line: str) -> None:
        if self._section in _KEPT and not line.lstrip().startswith("#"):
            self._kept[-1][1].append(Line(self.macros.line, line.replace(DIRECTIVE, "%")))
