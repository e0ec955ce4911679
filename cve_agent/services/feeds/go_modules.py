"""Reads go.mod and vendor/modules.txt."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from cve_agent.services.feeds.advisory import Malformed

_DIRECTIVES = frozenset(
    {"module", "go", "toolchain", "godebug", "require", "replace", "exclude", "retract", "tool", "ignore"}
)
_VENDORED = re.compile(r"# (\S+)(?: v(\S+))?(?: => (\S+)(?: v(\S+))?)?")
_LANGUAGE = re.compile(r"##.*\bgo ([0-9.]+)")
_TOOLCHAIN = re.compile(r"go([0-9]+(?:\.[0-9]+)+)(?:(beta|rc)([0-9]+))?")


@dataclass(frozen=True)
class Module:
    path: str
    """As it is imported."""
    source: str
    """The module whose code stands under that path, or a folder."""
    version: str | None
    """Of `source`, without the `v`. None for a folder."""
    packages: tuple[str, ...] = ()
    """The import paths that are vendored."""
    language: str | None = None
    """The version of Go whose features its code may use."""


@dataclass(frozen=True)
class GoMod:
    modules: list[Module]
    toolchain: str | None
    """As a semantic version. The `go` line gives only the oldest that would do."""
    has_go_line: bool


def read_go_mod(text: str) -> GoMod:
    """Raises Malformed, or ValueError for a directive with the wrong number of words."""
    lines = list(_lines(text))
    replaced = {
        tuple(words[: words.index("=>")]): words[words.index("=>") + 1 :]
        for directive, words in lines
        if directive == "replace"
    }
    modules = []
    for name, version in (words for directive, words in lines if directive == "require"):
        source, *versions = replaced.get((name, version)) or replaced.get((name,)) or [name, version]
        modules.append(Module(name, source, versions[0].removeprefix("v") if versions else None))
    named = (release_of(words[0]) for directive, words in lines if directive == "toolchain")
    return GoMod(modules, next(named, None), any(directive == "go" for directive, _ in lines))


def release_of(toolchain: str) -> str | None:
    """`go1.22rc1` as advisories spell it: 1.22.0-rc.1."""
    if not (found := _TOOLCHAIN.match(toolchain)):
        return None
    return found[1] + ".0" * (2 - found[1].count(".")) + (f"-{found[2]}.{found[3]}" if found[2] else "")


def read_modules_txt(text: str) -> list[Module]:
    entries: list[tuple[Module, bool, list[str]]] = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if found := _VENDORED.fullmatch(line):
            module = Module(found[1], found[3] or found[1], found[4] if found[3] else found[2])
            entries.append((module, bool(found[2]), []))
        elif entries and (language := _LANGUAGE.match(line)):
            entries[-1] = (replace(entries[-1][0], language=language[1]), *entries[-1][1:])
        elif line and not line.startswith("#"):
            if not entries or " " in line:
                raise Malformed(f"line {number} is neither a module nor one of its packages")
            entries[-1][2].append(line)
    # The file ends with go.mod's replacements once more, which vendor nothing.
    return [
        replace(module, packages=tuple(packages))
        for module, is_required, packages in entries
        if is_required or packages
    ]


def _lines(text: str) -> Iterator[tuple[str, list[str]]]:
    block = None
    for number, line in enumerate(text.splitlines(), 1):
        words = [word.strip('"`') for word in line.partition("//")[0].replace("(", " ( ").split()]
        if not words:
            continue
        if block is None and words[0] not in _DIRECTIVES:
            raise Malformed(f"line {number} is not a go.mod directive")
        if words == [")"]:
            block = None
        elif block is not None:
            yield block, words
        elif words[-1] == "(":
            block = words[0]
        elif words[1:] != ["(", ")"]:
            yield words[0], words[1:]
    if block is not None:
        raise Malformed(f"it ends inside a {block} block")
