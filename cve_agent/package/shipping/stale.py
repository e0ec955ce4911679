"""Finds generated files that the tarball ships and that a change to their input leaves behind."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from cve_agent.base.errors import Unsupported
from cve_agent.package.shipping.build_file import BuildFile
from cve_agent.package.shipping.files import (
    Files,
    ancestors,
    as_text,
    directory_of,
    joined,
    name_of,
    stem_of,
    text_of,
)
from cve_agent.package.shipping.names import suggested_role
from cve_agent.package.shipping.patterns import matches
from cve_agent.package.spec.scripts import Scripts

_C = (".c", ".cc", ".cpp", ".cxx")
_PARSERS = (*_C, *(f".tab{each}" for each in _C), "y.tab.c")
_SCANNERS = (*_C, ".yy.c", "lex.yy.c")
_SCRIPTS = (".js", ".mjs", ".cjs")
# For each kind of input: the names of its outputs (a suffix, or a whole name), and the tools that make them.
_GENERATORS: dict[str, tuple[tuple[str, ...], str]] = {
    **dict.fromkeys((".y", ".yy", ".ypp"), (_PARSERS, "bison|b?yacc|lemon")),
    **dict.fromkeys((".l", ".ll", ".lex", ".lpp"), (_SCANNERS, "f?lex")),
    **dict.fromkeys((".pyx", ".py"), (_C, r"cython\w*")),
    ".rl": ((*_C, ".h", ".hh", ".go", ".rb", ".java"), "ragel"),
    ".re": ((*_C, ".h"), "re2c"),
    ".gperf": ((*_C, ".h"), "gperf"),
    ".vala": ((".c",), "valac"),
    ".proto": ((".pb.cc", ".pb.h", ".pb.go", ".pb-c.c", ".pb-c.h", "_pb2.py", "_pb.js", "_pb.rb"), "protoc"),
    **dict.fromkeys((".ts", ".tsx", ".mts", ".coffee"), (_SCRIPTS, "tsc|coffee|esbuild")),
    **dict.fromkeys(_SCRIPTS, ((".min.js", "-min.js", ".min.mjs"), "uglifyjs|terser|esbuild|webpack|rollup")),
}
_BUNDLERS = r"webpack|rollup|esbuild|tsc|browserify|grunt|gulp|(?:npm|yarn|pnpm)(?: run)? build"
_PUBLISHED_BUILDS = ("dist", "build", "lib", "cjs", "esm", "umd")
_AUTORECONF = r"autoreconf|(?:autogen|bootstrap|buildconf)(?:\.sh)?"
_BUILDS = re.compile(r"(?<![\w-])(?:configure|g?make|make_build|make_install|makeinstall)\b")
_GENERATED = re.compile(r"(?i)generated|do not (?:edit|modify)|made by|produced by|created by")
_HEADER_BYTES = 1500


@dataclass(frozen=True)
class Stale:
    input: str
    output: str
    used: bool
    """False if the build has no use for it, as it never runs configure or make."""


def stale_outputs(files: Files, scripts: Scripts, changed: Collection[str]) -> list[Stale]:
    """Those that are not among `changed`, and that the spec neither regenerates nor deletes."""
    finder = _Finder(files, scripts)
    return [each for path in changed for each in finder.outputs(path) if each.output not in changed]


def _is_installed(path: str) -> bool:
    """npm installs a dependency as it was built, and the project's own build leaves it so."""
    return "/node_modules/" in f"/{path}"


class _Finder:
    def __init__(self, files: Files, scripts: Scripts) -> None:
        self._files = files
        self._scripts = scripts
        self._headers: dict[str, str] = {}

    def outputs(self, path: str) -> Iterator[Stale]:
        autotools = dict(self._autotools(path))
        for output, tools in (dict(self._by_header(path)) | dict(self._by_name(path)) | autotools).items():
            if output != path and self._files.exists(output) and not self._is_renewed(path, output, tools):
                yield Stale(path, output, output not in autotools or bool(_BUILDS.search(self._script)))

    def _autotools(self, path: str) -> Iterator[tuple[str, str]]:
        name = name_of(path)
        if name in ("configure.ac", "configure.in") or name.endswith(".m4"):
            scripts = (joined(directory, "configure") for directory in ancestors(path))
            yield from [(each, f"{_AUTORECONF}|autoconf") for each in scripts if self._files.exists(each)][:1]
        elif name.lower().endswith("makefile.am"):
            yield f"{path.removesuffix('.am')}.in", f"{_AUTORECONF}|automake"
        elif name.endswith((".am", ".inc", ".mk")) or name.lower().startswith("make"):
            for each in self._files.named("Makefile.am"):
                file = BuildFile(self._files, each, "automake", text_of(self._files, each))
                if name in file.text and path in file.fragments:
                    yield f"{each.removesuffix('.am')}.in", f"{_AUTORECONF}|automake"

    def _by_name(self, path: str) -> Iterator[tuple[str, str]]:
        base, dot, suffix = path.rpartition(".")
        if suffix == "in" and name_of(base) != "configure":
            # configure writes its own outputs anew, whatever the tarball holds.
            if not self._is_configured(base):
                yield base, ""
            return
        endings, tools = _GENERATORS.get(dot + suffix, ((), ""))
        for ending in endings:
            name = name_of(base) + ending if ending[0] in "._-" else ending
            for output in self._files.named(name):
                is_beside = directory_of(output) == directory_of(path)
                if suffix == "py" or not (is_beside or ending.endswith("js") or suffix == "proto"):
                    is_output = name_of(path) in self._header(output)
                else:
                    is_output = is_beside or self._package(output) == self._package(path)
                if is_output:
                    yield output, tools
        if dot + suffix in (*_SCRIPTS, ".ts", ".tsx", ".coffee"):
            yield from ((each, _BUNDLERS) for each in self._bundles(path))

    def _package(self, path: str) -> str | None:
        return next(
            (each for each in ancestors(path) if self._files.exists(joined(each, "package.json"))), None
        )

    def _bundles(self, path: str) -> Iterator[str]:
        package = self._package(path) or ""
        inner = path.removeprefix(package).lstrip("/")
        if inner.startswith("dist/") or suggested_role(inner) != "source":
            return
        folders = _PUBLISHED_BUILDS if inner.startswith("src/") and _is_installed(path) else ("dist",)
        tops = tuple(f"{joined(package, folder)}/" for folder in folders)
        built = [each for each in self._paths if each.startswith(tops) and each.endswith(_SCRIPTS)]
        # Either each module is compiled to one of its name, or all go into bundles.
        yield from [each for each in built if stem_of(each) == stem_of(path)] or built

    def _by_header(self, path: str) -> Iterator[tuple[str, str]]:
        """The neighbours that say that they were generated from it."""
        name = name_of(path)
        is_code = name.endswith((*_C, ".h", ".go", ".java", ".rs"))
        if is_code:
            # Reading every neighbour of every C file would cost more than the rest of a backport.
            base = path.rpartition(".")[0]
            neighbours = [base + each for each in (*_C, ".h", ".inc") if self._files.exists(base + each)]
        else:
            neighbours = (
                self._by_directory.get(directory_of(path), []) if suggested_role(path) == "source" else []
            )
        named = re.compile(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)")
        for other in neighbours:
            header = self._header(other) if other != path and not name.endswith((".am", ".ac", ".in")) else ""
            lines = header.split("\n") if name in header else []
            for at, line in enumerate(lines):
                if named.search(line) and _GENERATED.search(" ".join(lines[max(0, at - 2) : at + 1])):
                    yield other, ""

    @cached_property
    def _paths(self) -> list[str]:
        return self._files.paths()

    @cached_property
    def _by_directory(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._paths:
            found.setdefault(directory_of(path), []).append(path)
        return found

    def _header(self, path: str) -> str:
        if path not in self._headers:
            try:
                self._headers[path] = as_text((self._files.read(path) or b"")[:_HEADER_BYTES])
            except Unsupported:
                self._headers[path] = ""
        return self._headers[path]

    def _is_configured(self, output: str) -> bool:
        if not self._files.exists(output) or not re.search(r"configure|cmake|meson", self._script):
            return False
        inputs = (
            joined(each, name) for each in ancestors(output) for name in ("configure.ac", "configure.in")
        )
        lists = (
            found
            for each in inputs
            for found in re.findall(r"A[CM]_(?:CONFIG_\w+|OUTPUT)\(([^)]*)", text_of(self._files, each))
        )
        return any(
            name_of(word) == name_of(output) for found in lists for word in re.findall(r"[\w./+-]+", found)
        )

    @cached_property
    def _script(self) -> str:
        return self._scripts.text("prep", "conf", "build", "install").replace("\\\n", " ")

    def _is_renewed(self, path: str, output: str, tools: str) -> bool:
        for command in re.split(r"[\n;]|&&|\|\|", self._script):
            program, *words = [
                each.strip("'\"")
                for each in re.sub(r"^\s*(?:(?:\w+=\S*|env|sh|bash|npx)\s+)*", "", command).split()
            ] or [""]
            program = name_of(program).strip("%{}_")
            names_output = any(matches(f"**/{word.removeprefix('./')}", output) for word in words)
            if names_output and (
                program == "rm" or (program == "find" and re.search(r"-delete|\brm\b", command))
            ):
                return True
            if tools and re.match(rf"(?:{tools})(?:-[\d.]+)?(?: |$)", " ".join([program, *words])):
                builds_project = (tools == _BUNDLERS or program == "tsc") and not _is_installed(path)
                takes_all = "autoreconf" in tools or builds_project
                if takes_all or any(matches(name_of(word), name_of(path)) for word in words):
                    return True
        return False
