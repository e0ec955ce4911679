"""Which code may load a file by a computed path. It matches too much, as a match only raises doubt."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from cve_agent.package.shipping.build_file import kind_of
from cve_agent.package.shipping.files import Files, directory_of, is_below, joined, name_of, stem_of, text_of
from cve_agent.package.shipping.names import is_prose, suggested_role, suggestive_directory
from cve_agent.package.shipping.references import C_SUFFIXES, SCRIPT_SUFFIXES


class _Language(NamedTuple):
    suffixes: tuple[str, ...]
    load: str
    """Matches up to the argument."""
    data: tuple[str, ...] = ()
    """The other files that it can load, or take a path from."""


_NO_LITERAL = r"""(?!\s*+(?:'[^'\n]*+'|"[^"\n$#]*+"|`[^`\n$]*+`)\s*+(?:[),;]|$|if\b|unless\b|or\b|#))"""
_LANGUAGES = (
    _Language(
        SCRIPT_SUFFIXES,
        rf"\b(?:require|import)\s*+\({_NO_LITERAL}|\b(?:require\.context|import\.meta\.glob|fork|Worker)\(",
        (".json",),
    ),
    _Language(
        (".py",),
        r"\b(?:import_module|__import__|spec_from_file_location|SourceFileLoader|load_source|run_path"
        r"|run_module|iter_modules|walk_packages|execfile|exec|sys\.path\.(?:insert|append))\(",
        (".json", ".yaml", ".yml"),
    ),
    _Language((".rb",), rf"\brequire(?:_relative)?[ (]{_NO_LITERAL}|\b(?:auto)?load[ (]"),
    _Language((".php",), rf"\b(?:require|include)(?:_once)?[ (]++{_NO_LITERAL}"),
    _Language((".pm", ".pl"), r"""\b(?:require|do|use lib|load)[ (]++(?=["'$]|q|File::)"""),
    _Language((".lua",), r"\b(?:require|dofile|loadfile)\b"),
    _Language((".sh", ".bash"), r"(?:^|[;&|]|\bthen|\bdo)[ \t]*+(?:\.|source)[ \t]"),
    _Language((".rs",), r"\binclude(?:_str|_bytes|_dir)?!\s*+\((?!\s*+\"[^\"\n$]*+\"\s*+\))"),
)
_LITERAL = re.compile(r"""(["'`])([^"'`\n]{1,300}?)\1""")
_OWN_PLACE = re.compile(r"__dirname|__file__|__dir__|__path__|__package__|import\.meta\.url|_relative", re.I)
# Where the computed part of a path stands, or a suffix that follows it.
_HOLE = re.compile(r"[$#]?\{|[$*%]|(?<![^/])\.\w+$")
_VENDORED_ROOT = re.compile(r"(?:.*/)?(?:node_modules|_?vendor)/[^/]+(?=/)")
_MACRO_LINE = re.compile(r"""#[ \t]*+(?:define[ \t]|include[ \t]++(?!["<]))(?:\\\n|[^\n])*+""")
_MACRO_OPTION = re.compile(r"""(?:-D|_definitions\([^()]{0,200}?)\w++=\S++""")
# Its scripts are run to build a package, and name the tests in order to leave them out.
_PACKAGING_SCRIPTS = ("setup.py",)


class Loaders:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._loads: dict[_Language, dict[str, list[str]]] = {}
        self._literals: dict[str, set[str]] = {}

    def of(self, path: str) -> Iterator[str]:
        """The files that may load it, or that give its path to one that may. May raise Unsupported."""
        if path.endswith(C_SUFFIXES):
            yield from self._by_macro(path)
        for language in () if is_prose(path) else _LANGUAGES:
            if path.endswith((*language.suffixes, *language.data)):
                yield from self._by_call(language, path)

    @cached_property
    def _sources(self) -> list[str]:
        return [path for path in self._files.paths() if suggested_role(path) == "source"]

    def _by_macro(self, path: str) -> Iterator[str]:
        """`#include MACRO` takes its path from a definition, in the code or among the compiler's options."""
        name, folder = name_of(path), name_of(suggestive_directory(path) or "")
        own = rf"(?<![\w.-]){re.escape(name)}\b"
        # Tokens can be pasted to a folder's name, but not strings.
        pasted = rf"""|(?<![\w"./-])(?:\.\./)*{re.escape(folder)}/""" if folder else ""
        clues = [each.encode(errors="surrogateescape") for each in (name, f"{folder or name}/")]
        for user in self._sources:
            is_code = user.endswith(C_SUFFIXES)
            if (is_code or kind_of(user)) and self._files.may_hold(user, *clues):
                form, sought = (_MACRO_LINE, own + pasted) if is_code else (_MACRO_OPTION, own)
                if any(re.search(sought, each) for each in form.findall(text_of(self._files, user))):
                    yield user

    def _by_call(self, language: _Language, path: str) -> Iterator[str]:
        loaders = {user: calls for user, calls in self._loads_in(language).items() if _is_near(user, path)}
        folder, stem = name_of(suggestive_directory(path) or ""), stem_of(path)
        for user, calls in loaders.items():
            is_named = any(_has_part(each, folder or stem) for each in self._literals_in(user))
            if is_named or any(_reaches(user, call, path) for call in calls):
                yield user
        # The path may be kept in another file, where a word such as "test" alone says too little.
        for user in self._sources if loaders else ():
            if (
                user.endswith((*language.suffixes, *language.data))
                and not kind_of(user)
                and name_of(user) not in (*_PACKAGING_SCRIPTS, "package.json")
                and _is_near(user, path)
                and self._files.may_hold(user, stem.encode(errors="surrogateescape"))
                and any(_has_part(each, stem) and _has_part(each, folder) for each in self._literals_in(user))
            ):
                yield user

    def _loads_in(self, language: _Language) -> dict[str, list[str]]:
        """The lines that load by a computed path, by file."""
        if language not in self._loads:
            form = re.compile(rf"(?m)(?:{language.load})\s*+[^\n]{{0,300}}")
            users = (each for each in self._sources if each.endswith(language.suffixes))
            found = {
                user: form.findall(text_of(self._files, user))
                for user in users
                if name_of(user) not in _PACKAGING_SCRIPTS
            }
            self._loads[language] = {user: calls for user, calls in found.items() if calls}
        return self._loads[language]

    def _literals_in(self, path: str) -> set[str]:
        if path not in self._literals:
            text = text_of(self._files, path)
            # In these a string needs no quotes.
            is_bare = path.endswith((".sh", ".bash", ".yaml", ".yml"))
            found = re.findall(r"\S*[/.]\S*", text) if is_bare else []
            self._literals[path] = {*found, *(each for _, each in _LITERAL.findall(text) if " " not in each)}
        return self._literals[path]


def _is_near(user: str, path: str) -> bool:
    """A vendored component does not know the files of what vendors it."""
    root = _VENDORED_ROOT.match(user)
    return not root or is_below(path, root[0])


def _has_part(literal: str, name: str) -> bool:
    return not name or name in re.split(r"[^\w-]+", literal)


def _reaches(user: str, call: str, path: str) -> bool:
    """Whether the call starts from its own file's place, and leaves the way to the path open."""
    literals = [each for _, each in _LITERAL.findall(call) if re.search(r"^[./]|^[\w-]+/?$", each)]
    steps = list(takewhile(lambda each: not each.strip("./"), literals))
    literal = "".join([*(f"{each}/" for each in steps), *literals[len(steps) : len(steps) + 1]])
    if not (literal.startswith(("./", "../")) or _OWN_PLACE.search(call)):
        return False
    fixed = _HOLE.split(literal)[0].lstrip("/")
    return path.startswith(joined(directory_of(user), f"{fixed}_")[:-1])
