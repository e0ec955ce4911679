"""The macros that rpm itself provides."""

import re
from collections.abc import Callable

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec import syntax
from cve_agent.package.spec.macros import QUOTE, Macro, Macros
from cve_agent.package.spec.options import Options
from cve_agent.package.spec.unknown import PLACEHOLDER, is_known, shown

DIRECTIVE = "\x01"
"""Marks %setup, %patch and %autopatch in expanded text, where an escaped `%%patch` would look the same."""

_LUA_LITERAL = re.compile(r"(\^?)((?:%[^A-Za-z0-9]|[^\^$()%.\[\]*+?-])+|-)(\$?)")


def pure(function: Callable[[list[str]], str | None]) -> Macro:
    """A macro whose result depends on its arguments alone. The function gives None for what it cannot do."""

    def call(macros: Macros, options: Options) -> str:
        reason = macros.unknowns.why(" ".join(options.operands))
        result = None if reason else function(options.operands or [""])
        if result is None:
            return macros.unknowns.add(reason or f"a string function on line {macros.line}")
        return result

    return Macro(options="-", native=call)


def _on_text(function: Callable[[Macros, str], str]) -> Macro:
    return Macro(options="-", native=lambda macros, options: function(macros, " ".join(options.operands)))


def _sub(words: list[str]) -> str | None:
    text, *bounds = words
    if not 1 <= len(bounds) <= 2 or not all(re.fullmatch(r"-?[0-9]{1,9}", bound) for bound in bounds):
        return None
    first, last = (n if n >= 0 else len(text) + n + 1 for n in map(int, [*bounds, "-1"][:2]))
    return text[max(first, 1) - 1 : max(last, 0)] if text.isascii() else None


def _gsub(words: list[str]) -> str | None:
    literal = _LUA_LITERAL.fullmatch(words[1]) if len(words) == 3 else None
    if not literal or "%" in words[2] or len(words[0]) * len(words[2]) > 2**16:
        return None
    pattern = literal[1] + re.escape(re.sub("%(.)", r"\1", literal[2])) + literal[3]
    return re.sub(pattern, lambda _: words[2], words[0])


def _url_path(words: list[str]) -> str:
    return re.sub(r"^(?:https?|ftp|file|hkp)://[^/]*", "", words[0]) or "/"


def _error(macros: Macros, message: str) -> str:
    if macros.doubt:
        return ""
    raise Unsupported(f"the spec stops with the error '{shown(message)}'")


def _undefine(macros: Macros, name: str) -> str:
    macros.undefine(macros.unknowns.require(name.strip(), "%undefine"))
    return ""


def _load(macros: Macros, path: str) -> str:
    for _, _, line in syntax.logical_lines(macros.read_file(path.strip())):
        macros.spend(1 + len(line) // 64)
        if line.lstrip().startswith("%"):
            found = syntax.definition(line, line.index("%") + 1)
            macros.define(found.name, found.body, found.options)
    return ""


def _bcond(default: str | None) -> Macro:
    def call(macros: Macros, options: Options) -> str:
        if len(options.operands) < (1 if default else 2):
            raise Unsupported("%bcond needs a name and a default")
        name = macros.unknowns.require(options.operands[0], "the name of a %bcond")
        enabled = macros.calculate(f"({default or options.operands[1]}) ? 1 : 0")
        if PLACEHOLDER.search(enabled):
            macros.cloud(f"with_{name}", macros.unknowns.why(enabled) or "")
            return ""
        switch = f"!?_without_{name}" if enabled == "1" else f"?_with_{name}"
        macros.expand(f"%{{{switch}:%global with_{name} 1}}")
        return ""

    return Macro(options="-", native=call)


def _is_defined(prefix: str, yes: int) -> Macro:
    def call(macros: Macros, options: Options) -> str:
        name = prefix + "".join(options.operands[:1])
        if not is_known(name):
            return macros.unknowns.add(macros.unknowns.why(name) or "")
        return macros.expand(f"%{{?{name}:{yes}}}%{{!?{name}:{1 - yes}}}")

    return Macro(options="-", native=call)


def _directive(name: str) -> Macro:
    return _on_text(lambda _, arguments: f"{DIRECTIVE}{name} {arguments}")


def _autosetup(macros: Macros, options: Options) -> str:
    if options.operands and not is_known(" ".join(options.operands)):
        macros.unknowns.require(" ".join(options.operands), "%autosetup")
    if backend := options.last("S"):
        macros.define("__scm", backend)
    # Like every macro, it sees only the last of a repeated option.
    passed = " ".join(
        f"-{letter} {value}" for letter, value in dict(options.given).items() if letter in "abcCDnT"
    )
    strip = f"-p {options.last('p')}" if options.has("p") else ""
    patching = "" if options.has("N") else f"{DIRECTIVE}autopatch {strip}"
    return f"\n{DIRECTIVE}setup {passed}\n{DIRECTIVE}scm\n{patching}"


def _unknowable(what: str) -> Macro:
    return _on_text(lambda macros, _: macros.unknowns.add(what))


BUILTIN = {
    "expand": _on_text(Macros.expand),
    "expr": _on_text(Macros.calculate),
    "shrink": _on_text(lambda _, text: " ".join(text.split())),
    "quote": _on_text(lambda _, text: f"{QUOTE}{text}{QUOTE}"),
    "shescape": _on_text(lambda _, text: "'" + text.replace("'", "'\\''") + "'"),
    "S": _on_text(lambda macros, text: macros.expand(f"%SOURCE{text}")),
    "P": _on_text(lambda macros, text: macros.expand(f"%PATCH{text}")),
    "uncompress": _on_text(lambda _, path: f"zcat {path}"),
    "basename": pure(lambda words: words[0].rpartition("/")[2]),
    "dirname": pure(lambda words: words[0].rpartition("/")[0] if "/" in words[0][1:] else None),
    "suffix": pure(lambda words: words[0].rpartition(".")[2] if "." in words[0] else ""),
    "url2path": pure(_url_path),
    "u2p": pure(_url_path),
    "len": pure(lambda words: str(len(words[0].encode(errors="replace")))),
    "lower": pure(lambda words: words[0].lower() if words[0].isascii() else None),
    "upper": pure(lambda words: words[0].upper() if words[0].isascii() else None),
    "sub": pure(_sub),
    "gsub": pure(_gsub),
    "echo": _on_text(lambda *_: ""),
    "warn": _on_text(lambda *_: ""),
    "error": _on_text(_error),
    "undefine": _on_text(_undefine),
    "load": _on_text(_load),
    "getenv": _unknowable("the build's environment"),
    "exists": _unknowable("a file of the build system"),
    "macrobody": _unknowable("%{macrobody}"),
    "bcond": _bcond(None),
    "bcond_with": _bcond("0"),
    "bcond_without": _bcond("1"),
    "with": _is_defined("with_", 1),
    "without": _is_defined("with_", 0),
    "defined": _is_defined("", 1),
    "undefined": _is_defined("", 0),
    "setup": _directive("setup"),
    "patch": _directive("patch"),
    "autopatch": _directive("autopatch"),
    "autosetup": Macro(options="a:b:cCDn:TvNS:p:", native=_autosetup),
}
