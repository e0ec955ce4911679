"""Which code includes, imports or embeds a file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from cve_agent.package.shipping.files import Files, ancestors, as_text, directory_of, joined, name_of, stem_of
from cve_agent.package.shipping.names import is_program, is_prose, suggested_role
from cve_agent.package.shipping.patterns import covers

C_SUFFIXES = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".inc", ".def", ".S", ".s", ".y", ".l", ".m")
SCRIPT_SUFFIXES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".mts")


@dataclass(frozen=True)
class _Language:
    suffixes: tuple[str, ...]
    forms: tuple[bytes, ...]
    """Each begins with a literal, which makes the search fast, and captures what is referred to."""
    embeds: bool = True
    """It can take in a file of another kind."""


_C = _Language(
    C_SUFFIXES,
    (rb'#[ \t]*+(?:include|embed)[ \t]*+["<]([^">\n]++)', rb'\.incbin[ \t\\]*+"([^"\\\n]++)'),
)
_GO = _Language((".go",), (rb"//go:embed ([^\n]++)", rb'\n(?:import|\t)[ \w.]*+"([^"\n ]++)"\r?(?=\n)'))
_PYTHON = _Language((".py",), (rb"import ([\w., ]++)", rb"from ([\w.]++ import \(?[\w, ]*+)"), embeds=False)
_LANGUAGES = (
    _C,
    _GO,
    _PYTHON,
    _Language(
        (".rs",),
        (
            rb'include(?<!doc = include)(?:_str|_bytes)?!\s*+\([^;]{0,80}?"([^"\n]*[./][^"\n]*)"',
            rb'#\[path = "([^"\n]++)',
        ),
    ),
    _Language(
        SCRIPT_SUFFIXES,
        tuple(word + rb"""[ (]*+['"](\.[^'"\n]++)""" for word in (b"require", b"from", b"import")),
    ),
    _Language((".rb",), (rb"""require(?:_relative)?[ (]*+['"]([^'"\n]++)""",), embeds=False),
    _Language((".php",), (rb"""(?:require|include)[^'";\n]{0,40}+['"]([^'"\n]++)""",), embeds=False),
    _Language((".qrc", ".gresource.xml"), (rb"<file[^<>]*+>([^<]++)",)),
)


class References:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._found: dict[str, bytes] = {}
        self._holders: dict[tuple[_Language, tuple[bytes, ...]], list[str]] = {}

    def to(self, path: str) -> Iterator[str]:
        """The files that refer to it. May raise Unsupported."""
        for language in _LANGUAGES:
            is_own = path.endswith(language.suffixes)
            if not is_own and not (language.embeds and (language is not _C or not is_program(path))):
                continue
            # A package or an embedded tree is named by its directory.
            names = [stem_of(path), *(("*", *map(stem_of, ancestors(path))) if language is not _C else ())]
            keys = [name.encode(errors="surrogateescape") for name in names if name]
            # Only these can take prose into C, and a search for them is cheaper than one for every name.
            clues = (b"embed", b".incbin") if language is _C and is_prose(path) else tuple(keys)
            for user in self._holding(language, clues):
                found = self._references(language, user)
                lines = found.split(b"\n") if user != path and any(key in found for key in keys) else ()
                near = (as_text(line) for line in lines if any(key in line for key in keys))
                if any(
                    self._leads_to(language, user, word, path)
                    for line in near
                    for word in _words(language, line)
                ):
                    yield user

    @cached_property
    def _paths(self) -> list[str]:
        return self._files.paths()

    def _sources(self, language: _Language) -> list[str]:
        return [path for path in self._paths if path.endswith(language.suffixes)]

    def _holding(self, language: _Language, clues: tuple[bytes, ...]) -> list[str]:
        if (language, clues) not in self._holders:
            self._holders[language, clues] = [
                path for path in self._sources(language) if self._files.may_hold(path, *clues)
            ]
        return self._holders[language, clues]

    def _references(self, language: _Language, path: str) -> bytes:
        """What the file refers to, one a line."""
        if path not in self._found:
            data = self._files.read(path) or b""
            self._found[path] = b"\n".join(each for form in language.forms for each in re.findall(form, data))
        return self._found[path]

    def _leads_to(self, language: _Language, user: str, word: str, path: str) -> bool:
        beside = joined(directory_of(user), word.lstrip("/"))
        module = path.rpartition(".")[0] if language is not _C else path
        forms = {path, module, directory_of(path) if stem_of(path) in ("index", "__init__") else path}
        if language is _GO:
            is_imported = (
                path.endswith(".go") and not path.endswith("_test.go") and "." in word.partition("/")[0]
            )
            return (
                covers(beside, path)
                if "." not in word.partition("/")[0] or "/" not in word
                else is_imported and word.endswith(f"/{directory_of(path)}")
            )
        if beside in forms or (word.startswith(".") and beside.rpartition(".")[0] == module):
            return True
        if self._files.exists(beside) or (word.startswith(".") and language is not _C):
            return False
        # It is found on a search path, unless a file that surely ships answers to the name too.
        tail = "/" + re.sub(r"^(?:\.{0,2}/)+", "", word)
        if language is _PYTHON:
            return tail[1:] in forms or any(form == f"src{tail}" for form in forms)
        rivals = (other for other in self._files.named(name_of(path)) if f"/{other}".endswith(tail))
        return any(f"/{form}".endswith(tail) for form in forms) and all(
            suggested_role(other) != "source" for other in rivals
        )


def _words(language: _Language, found: str) -> list[str]:
    if language is _GO:
        return [word.strip('"`').removeprefix("all:") for word in found.split()]
    if language is not _PYTHON:
        return [found.strip()]
    package, is_from, names = found.partition(" import ")
    modules = re.findall(r"[\w.]+", names if is_from else found)
    if is_from:
        modules = [package, *(f"{package.removesuffix('.')}.{name}" for name in modules)]
    return [_module_path(module) for module in modules]


def _module_path(module: str) -> str:
    name = module.lstrip(".")
    return "../" * (len(module) - len(name) - 1) + name.replace(".", "/")
