"""Turns the words of a shell command into the paths of steps."""

import posixpath
from dataclasses import dataclass

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.plan import Step, Taint
from cve_agent.package.spec.profiles import BUILD_DIRECTORY, BUILD_ROOT, SOURCE_DIRECTORY
from cve_agent.package.spec.tags import plain_name
from cve_agent.package.spec.unknown import Unknowns, is_known
from cve_agent.package.spec.words import UNSET, has_wildcard, literal, pattern

_MAX_PATH = 1000


@dataclass(frozen=True)
class Place:
    """Where a command stands, in the spec and in the tree."""

    line: int
    text: str
    directory: str
    unknowns: Unknowns

    @property
    def at(self) -> tuple[int, str]:
        return self.line, self.text

    def known(self, word: str) -> str:
        if UNSET in word:
            raise Unsupported("it uses a shell variable whose value is not known")
        return self.unknowns.require(literal(word), "it") and word

    def path(self, word: str) -> str:
        """The step's path for a word that must name something in the build directory."""
        text = pattern(self.known(word))
        if not text or not text.isprintable() or "[[:" in text or "[^" in text:
            raise Unsupported("a path is empty or uses a pattern that is not modelled")
        inside = f"{text}/".startswith(f"{BUILD_DIRECTORY}/")
        joined = f".{text.removeprefix(BUILD_DIRECTORY)}" if inside else posixpath.join(self.directory, text)
        if f"{posixpath.normpath(joined)}/".startswith(("/", "../")) or len(joined) > _MAX_PATH:
            raise Unsupported("a path lies outside the build directory or is too long")
        return "/".join(part for part in joined.split("/") if part not in ("", ".")) or "."

    def paths(self, words: list[str]) -> tuple[str, ...]:
        """The paths of all words but those for the install root and the null device, which hold no source."""
        elsewhere = (BUILD_ROOT, "/dev/null", "/dev/stdout", "/dev/stderr")
        return tuple(self.path(word) for word in words if not word.startswith(elsewhere))

    def taint(self, words: list[str], names: tuple[str, ...] = ()) -> list[Step]:
        paths = self.paths(words)
        return [Taint(*self.at, paths, names)] if paths else []

    def is_outside(self, word: str) -> bool:
        return word.startswith("/") and not f"{word}/".startswith(f"{BUILD_DIRECTORY}/")

    def is_apart(self, word: str) -> bool:
        """Whether it surely lies beside the build directory and the sources, as a GOPATH may."""
        is_plain = is_known(word) and UNSET not in word and not has_wildcard(word)
        is_source = f"{word}/".startswith(f"{SOURCE_DIRECTORY}/")
        inside = (
            word.startswith(f"{posixpath.dirname(BUILD_DIRECTORY)}/") and posixpath.normpath(word) == word
        )
        return is_plain and inside and self.is_outside(word) and not is_source

    def source_file(self, word: str) -> str | None:
        """The package's file that the word names, if it names one."""
        name = word.removeprefix(f"{SOURCE_DIRECTORY}/")
        if name == word or "/" in name or has_wildcard(name) or UNSET in name or not is_known(name):
            return None
        return plain_name(literal(name))
