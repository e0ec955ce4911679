"""The tags of a spec's preambles."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cve_agent.base.errors import Unsupported
from cve_agent.package.pins import read_pins
from cve_agent.package.spec.macros import Macros
from cve_agent.package.spec.options import number
from cve_agent.package.spec.plan import Declared, Dependency
from cve_agent.package.spec.profiles import SOURCE_DIRECTORY
from cve_agent.package.spec.unknown import PLACEHOLDER, is_known, shown

TAG = re.compile(r"([A-Za-z]+)([0-9]*)[ \t]*(?:\(([^)]*)\)[ \t]*)?:(.*)", re.DOTALL)
_DEFINES_MACRO = ("name", "version", "release", "epoch", "summary", "license", "url")
_DEPENDENCY = re.compile(r"([^\s,<>=]+)(?:\s*([<>=]+)\s*([^\s,]+))?")
_BRACKET = re.compile(r"[()]")
_ORDINARY_NAME = re.compile(r"\w[\w.+~^-]{0,254}", re.ASCII)
_MAX_FILES = 5000
_MAX_NAME = 255


@dataclass(frozen=True)
class Value:
    text: str
    line: int


class Tags:
    def __init__(self, macros: Macros, directory: Path | None) -> None:
        self._macros = macros
        self._directory = directory
        self.notes: list[str] = []
        self.main: dict[str, Value] = {}
        self.releases: list[Value] = []
        """The main package's, then those of subpackages that have their own."""
        self.files: dict[str, dict[int, Declared]] = {"source": {}, "patch": {}}
        self.dependencies: dict[str, list[Dependency]] = {"provides": [], "requires": [], "buildrequires": []}
        self.subpackages: list[str] = []
        self.own: dict[str, dict[str, Value]] = {}
        """By subpackage, the Epoch, Version and Release that it sets itself."""
        self.architectures: dict[str, str] = {}
        self.prep_options: list[str] = []
        self._highest = {"source": -1, "patch": -1}
        self._numbering_doubt: str | None = None

    def add(self, found: re.Match[str], written: str) -> None:
        name, value = found[1].lower(), found[4].strip()
        if name in self.files:
            self.declare(name, found[2], value)
        elif name in self.dependencies:
            self._depend(self.dependencies[name], value, written)
        elif name in ("exclusivearch", "excludearch"):
            if not self._macros.doubt and not self.subpackages:
                self.architectures[name] = f"{self.architectures.get(name, '')} {value}"
        elif name == "buildoption":
            if found[3] == "prep":
                self.prep_options.append(self._doubted(value))
        else:
            self._single(name, value)

    def _doubted(self, value: str) -> str:
        return self._macros.unknowns.add(self._macros.doubt) if self._macros.doubt else value

    def _single(self, name: str, value: str) -> None:
        known = Value(self._doubted(value), self._macros.line)
        if name in _DEFINES_MACRO:
            self._macros.define(name, value)
        if name == "release":
            self.releases.append(known)
        if not self.subpackages:
            self.main[name] = known
            if name in _DEFINES_MACRO:
                self._macros.define(name.upper(), value)
        elif name in ("epoch", "version", "release"):
            self.own.setdefault(self.subpackages[-1], {})[name] = known

    def declare(self, kind: str, digits: str, location: str) -> None:
        macros, files = self._macros, self.files[kind]
        if not location or len(files) == _MAX_FILES:
            raise Unsupported(f"a {kind} has no name, or there are more than {_MAX_FILES}")
        file = self._doubted(_file_name(location))
        if kind == "patch":
            macros.unknowns.require(file, "a patch")
            plain_name(file)
        elif macros.doubt:
            self._numbering_doubt = macros.doubt
        elif self._numbering_doubt and not digits:
            file = macros.unknowns.add(self._numbering_doubt)
        elif PLACEHOLDER.search(file):
            file = self._only_candidate(file) or file
        index = number(digits, f"the {kind}'s number") if digits else self._highest[kind] + 1
        if index in files and not (kind == "source" and self._numbering_doubt):
            raise Unsupported(f"{kind} {index} is declared twice")
        self._highest[kind] = max(index, self._highest[kind])
        files[index] = Declared(index, file, location, macros.line)
        macros.define(f"{kind.upper()}{index}", f"{SOURCE_DIRECTORY}/{file}")
        macros.define(f"{kind.upper()}URL{index}", location)

    def _only_candidate(self, file: str) -> str | None:
        """A source has to exist, so if one file of the package ends as its name does, it is that one."""
        ending = PLACEHOLDER.split(file)[-1]
        if not (ending and self._directory) or any(u.may_patch for u in self._macros.unknowns.within(file)):
            return None
        self._macros.spend(len(self._package_files))
        fitting = [name for name in self._package_files if name.endswith(ending)]
        if len(fitting) != 1 or not _ORDINARY_NAME.fullmatch(fitting[0]):
            return None
        self.notes.append(f"Line {self._macros.line} is taken to name {fitting[0]}, the only file that fits")
        return fitting[0]

    @cached_property
    def _package_files(self) -> set[str]:
        assert self._directory
        return {*read_pins(self._directory), *(path.name for path in self._directory.glob("*"))}

    def _depend(self, found: list[Dependency], value: str, written: str) -> None:
        package = self.subpackages[-1] if self.subpackages else self._macros.value("name")
        self._macros.spend(len(value) // 8)
        position = 0
        while item := _DEPENDENCY.search(value, position):
            name, constraint, position = item[1], f"{item[2]} {item[3]}" if item[2] else "", item.end()
            if name.startswith("("):
                position = _rich_end(value, item.start())
                name, constraint = value[item.start() : position], ""
            if is_known(name):
                constraint = shown(constraint) if is_known(constraint) else ""
                found.append(
                    Dependency(shown(name), constraint, shown(package), self._macros.line, shown(written))
                )


def _rich_end(value: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(value, start):
        depth += 1 if bracket[0] == "(" else -1
        if not depth:
            return bracket.end()
    return len(value)


def _file_name(location: str) -> str:
    _, slash, name = location.rpartition("/")
    return name.rpartition("=")[2] if slash and is_known(name) else name


def plain_name(file: str) -> str:
    if file in ("", ".", "..") or "/" in file or len(file) > _MAX_NAME or not file.isprintable():
        raise Unsupported(f"'{shown(file)}' is not a plain file name")
    return file
