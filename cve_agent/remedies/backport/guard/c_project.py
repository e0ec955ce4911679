"""A C project's files with the fix applied, and the headers that each of them sees."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from cve_agent.package.syntax.conditionals import conditionals_of
from cve_agent.package.syntax.languages import C, suffix_of
from cve_agent.package.syntax.text import Text, has_word
from cve_agent.remedies.backport.guard.c_chunks import Unit
from cve_agent.remedies.backport.guard.patched import Patched

_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*(["<])([^">\n]{1,300})[">]')
_TEMPLATES = ("", ".in", ".cmake", ".cmake.in", ".cmakein", ".meson")


class Include(NamedTuple):
    name: bytes
    is_quoted: bool
    offset: int


def includes_in(data: bytes) -> list[Include]:
    return [Include(found[2], found[1] == b'"', found.start()) for found in _INCLUDE.finditer(data)]


class Project:
    def __init__(self, patched: Patched) -> None:
        self.patched = patched
        self._units: dict[tuple[str, bool], Unit] = {}
        self._resolved: dict[tuple[str, bytes], list[str]] = {}
        self._views: dict[str, View] = {}

    def unit(self, path: str, *, old: bool = False) -> Unit:
        if (path, old) not in self._units:
            overlay = self.patched.before if old else self.patched.overlay
            text = overlay.text(path)
            # Prototypes and tables are included under any suffix, such as `.pro` or `.def`.
            is_fragment = not text.language and suffix_of(path) and not path.endswith(_TEMPLATES[1:])
            self._units[path, old] = Unit(Text(text.lines, C) if is_fragment else text)
        return self._units[path, old]

    def view(self, path: str) -> "View":
        if path not in self._views:
            self._views[path] = View(self, path)
        return self._views[path]

    def mentions(self, path: str, name: bytes) -> list[int]:
        """The lines that had the name before the fix, and those on which the fix declares it."""
        added, unit = self.patched.added.get(path, set()), self.unit(path)
        return [row for row in unit.rows(name) if row not in added or unit.declares_at(row, name)]

    def defines(self, path: str, name: bytes) -> bool:
        return any(self.unit(path).declarations(name))

    def resolve(self, path: str, included: bytes) -> list[str]:
        """The include path is unknown, so every file that the name could mean counts."""
        key = (path.rpartition("/")[0], included)
        if key not in self._resolved:
            self._resolved[key] = self._candidates(key[0], included.decode(errors="replace"))
        return [found for found in self._resolved[key] if found != path]

    @cached_property
    def _names(self) -> set[str]:
        overlay = self.patched.overlay
        return {*overlay.base.by_name, *map(posixpath.basename, overlay.changed)}

    def _candidates(self, directory: str, name: str) -> list[str]:
        if not any(name.rpartition("/")[2] + template in self._names for template in _TEMPLATES):
            return []
        beside = posixpath.normpath(posixpath.join(directory, name))
        if self.patched.overlay.exists(beside):
            return [beside]
        tail = "/" + posixpath.normpath(name).rpartition("../")[2]
        named = [
            (found, f"/{found}".endswith(tail + template))
            for template in _TEMPLATES
            for found in self.patched.overlay.named(posixpath.basename(name) + template)
        ]
        return [found for found, whole in named if whole] or [found for found, _ in named]


class View:
    """What one file includes, under any condition. Headers are read only as far as a question needs."""

    def __init__(self, project: Project, path: str) -> None:
        self._project = project
        self.path = path
        self._data: dict[str, bytes] = {}
        self._includes: dict[str, list[Include]] = {}
        self._order = [path]
        self._includers: dict[str, list[tuple[str, Include]]] = {path: []}
        self._heads: dict[str, Text] = {}
        self._reached = {path}

    def files(self) -> Iterator[tuple[str, bytes]]:
        """With their content: the file, then its headers, nearest first."""
        for current in self._order:
            if current not in self._data:
                self._read(current)
            yield current, self._data[current]

    def _read(self, path: str) -> None:
        self._data[path] = self._project.patched.overlay.read(path) or b""
        self._includes[path] = includes_in(self._data[path])
        for include in self._includes[path]:
            for found in self._project.resolve(path, include.name):
                if found not in self._includers:
                    self._order.append(found)
                self._includers.setdefault(found, []).append((path, include))

    def with_word(self, name: bytes) -> Iterator[str]:
        return (path for path, data in self.files() if has_word(data, name))

    def includes(self) -> Iterator[tuple[str, Include]]:
        return ((path, include) for path, _ in self.files() for include in self._includes[path])

    @cached_property
    def outside(self) -> list[tuple[str, Include]]:
        """The includes of files that the tree does not have."""
        return [each for each in self.includes() if not self._project.resolve(each[0], each[1].name)]

    def is_reached(self, path: str) -> bool:
        """Whether includes that a Linux build can compile lead to it."""
        if not self._leads_to(path, {path}):
            # A header further on may include it too.
            list(self.files())
        return self._leads_to(path, {path})

    def _leads_to(self, path: str, tried: set[str]) -> bool:
        for includer, include in [] if path in self._reached else self._includers[path]:
            if includer not in tried and self._is_live(includer, include):
                tried.add(includer)
                if self._leads_to(includer, tried):
                    self._reached.add(path)
                    break
        return path in self._reached

    def is_certain(self, path: str) -> bool:
        """Whether the file itself includes that header, by a name that can mean no other."""
        return any(
            includer == self.path
            and len(self._project.resolve(includer, include.name)) == 1
            and self._is_live(includer, include)
            for includer, include in self._includers[path]
        )

    def is_compiled(self, path: str, include: Include) -> bool:
        return self._is_live(path, include) and self.is_reached(path)

    def _is_live(self, path: str, include: Include) -> bool:
        data = self._data[path]
        if path not in self._heads:  # What follows the last include need not be parsed.
            end = data.find(b"\n", self._includes[path][-1].offset) + 1 or len(data)
            self._heads[path] = Text.of(f"{path}.h", data[:end])
        head, row = self._heads[path], data.count(b"\n", 0, include.offset)
        return b"include" in head.bare[row] and not conditionals_of(head).excluding(row)
