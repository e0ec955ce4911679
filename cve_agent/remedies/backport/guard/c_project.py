"""A C project's files with the fix applied, and the headers that each of them sees."""

import posixpath
import re

from cve_agent.package.syntax.text import has_word
from cve_agent.remedies.backport.guard.c_chunks import Unit
from cve_agent.remedies.backport.guard.patched import Patched

_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*["<]([^">\n]{1,300})[">]')
_TEMPLATES = ("", ".in", ".cmake", ".cmake.in", ".cmakein")


class Project:
    def __init__(self, patched: Patched) -> None:
        self.patched = patched
        self._units: dict[str, Unit] = {}
        self._visible: dict[str, dict[str, bytes]] = {}

    def unit(self, path: str) -> Unit:
        if path not in self._units:
            self._units[path] = Unit(path, self.patched.overlay.text(path))
        return self._units[path]

    def visible(self, path: str) -> dict[str, bytes]:
        """The file and all that it includes from the tree, under any condition, with their content."""
        if path not in self._visible:
            seen: dict[str, bytes] = {}
            pending = [path]
            for current in pending:
                if current not in seen:
                    seen[current] = self.patched.overlay.read(current) or b""
                    for name in _INCLUDE.findall(seen[current]):
                        pending += self.resolve(current, name.decode(errors="replace"))
            self._visible[path] = seen
        return self._visible[path]

    def visible_with(self, path: str, name: bytes) -> list[str]:
        return [other for other, data in self.visible(path).items() if has_word(data, name)]

    def resolve(self, path: str, included: str) -> list[str]:
        """The include path is unknown, so every file that the name could mean counts."""
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), included))
        if self.patched.overlay.exists(beside):
            return [beside]
        tail = "/" + posixpath.normpath(included).rpartition("../")[2]
        named = [
            (found, f"/{found}".endswith(tail + template))
            for template in _TEMPLATES
            for found in self.patched.overlay.named(posixpath.basename(included) + template)
        ]
        return [found for found, whole in named if whole] or [found for found, _ in named]
