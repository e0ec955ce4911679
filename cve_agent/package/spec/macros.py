"""rpm's macro language. Shell and Lua are never run: they give unknowns."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec import foreign, syntax
from cve_agent.package.spec.expression import Undecided, as_text, calculate
from cve_agent.package.spec.options import Options, parse_options
from cve_agent.package.spec.unknown import PLACEHOLDER, Unknowns, shown

MAX_DEPTH = 64
"""rpm's own limit."""
# A spec's allowance grows with its length, so that a short one cannot be costly. The costliest of Fedora's
# specs uses about half of it.
BASE_STEPS, CHARACTERS_PER_STEP = 80_000, 16
BASE_CHARACTERS, GROWTH = 8 * 2**20, 6
"""Read and written by all expansions together."""
MAX_EXPANSION_STEPS = 20_000
_IDIOM_STEPS = 200

QUOTE = "\x1f"
_BARE = re.compile(r"([!?]*)(-?\w*(?:\*\*?|#)?)", re.ASCII)
_BRACED = re.compile(r"([!?]*)([^ :}]*)")
_ARGUMENT = re.compile(f"(?:{QUOTE}[^{QUOTE}]*{QUOTE}|[^ \t{QUOTE}])+")
_REST_OF_LINE = re.compile(r"[^\n]*")
_PLAIN_USE = re.compile(r"(?<![%:])%\{?(\w+)")
_DEFINING = ("define", "global")
# Build roots define many of these, so `%{?name}` cannot be taken for empty.
_MAYBE_PROVIDED = re.compile(
    r"_[a-z0-9_]*dir|__(?!with)\w+|\w+_arches|(?:python[23]?|perl|php|ruby|lua|ghc|nodejs|_?qt[56]|_?kf[56])_"
    r"(?:version\w*|site\w+|vendor\w+|pkgversion|api|abi)|rpmversion"
)


@dataclass(frozen=True, slots=True)
class Macro:
    body: str = ""
    options: str | None = None
    """Its getopt letters if it takes arguments; "-" takes them all as operands."""
    native: "Callable[[Macros, Options], str] | None" = None
    line: int = 0
    doubtful: bool = False
    """It may not be defined at all."""


@dataclass
class _Call:
    arguments: dict[str, str]
    defined: list[str] = field(default_factory=list)


class Macros:
    def __init__(self, provided: Mapping[str, Macro], read_file: Callable[[str], str], length: int) -> None:
        """`length` is the spec's, in characters."""
        self.unknowns = Unknowns()
        self.read_file = read_file
        self.line = 0
        self.doubt: str | None = None
        """While set, what is being expanded may not be reached, for this reason."""
        self.consulted: set[str] = set()
        """The names looked up among the provided macros."""
        self._provided = provided
        self._defined: dict[str, list[Macro | None]] = {}
        self._calls: list[_Call] = []
        self._depth = self._steps = self._characters = self._steps_before_expansion = 0
        self._max_steps = BASE_STEPS + length // CHARACTERS_PER_STEP
        self._max_characters = BASE_CHARACTERS + length * GROWTH
        self._lua_may_patch = False

    def find(self, name: str) -> Macro | None:
        if stack := self._defined.get(name):
            return stack[-1]
        self.consulted.add(name)
        return self._provided.get(name)

    def line_of(self, name: str, *, before: int) -> int | None:
        """Where the spec last defined the macro above that line."""
        stack = self._defined.get(name, ())
        return next((each.line for each in reversed(stack) if each and 0 < each.line < before), None)

    def numbered(self, stem: str) -> list[str]:
        """The numbers with which `stem` has been defined, earliest first."""
        self.spend(len(self._defined) // 10)
        suffixes = (name[len(stem) :] for name in self._defined if name.startswith(stem))
        return [suffix for suffix in suffixes if suffix.isdecimal() and len(suffix) < 11]

    def define(self, name: str, body: str, options: str | None = None) -> None:
        if self.doubt:
            self.cloud(name, self.doubt, body)
        else:
            self._defined.setdefault(name, []).append(Macro(body, options, line=self.line))

    def cloud(self, name: str, reason: str, body: str = "") -> None:
        """Record that the macro may have been given a new value."""
        before = self.find(name)
        may_patch = self._may_patch(body + (before.body if before else ""))
        unknown = self.unknowns.add(reason, may_patch=may_patch)
        self._defined.setdefault(name, []).append(Macro(unknown, doubtful=not before or before.doubtful))

    def undefine(self, name: str) -> None:
        stack = self._defined.setdefault(name, [])
        top = self.find(name)
        if top and (self.doubt or (not top.line and PLACEHOLDER.fullmatch(top.body))):
            reason = self.doubt or self.unknowns.within(top.body)[0].reason
            stack.append(Macro(self.unknowns.add(reason), doubtful=True))
        elif stack and stack[-1]:
            stack.pop()
        else:
            stack.append(None)

    def value(self, name: str) -> str:
        return self.expand(f"%{{?{name}}}")

    @contextmanager
    def doubting(self, reason: str | None) -> Iterator[None]:
        before, self.doubt = self.doubt, self.doubt or reason
        try:
            yield
        finally:
            self.doubt = before

    def spend(self, steps: int, characters: int = 0) -> None:
        self._steps += steps
        self._characters += characters
        if not self._depth:
            self._steps_before_expansion = self._steps
        elif self._steps - self._steps_before_expansion > MAX_EXPANSION_STEPS:
            raise Unsupported(f"one line takes more than {MAX_EXPANSION_STEPS:,} steps to expand")
        if self._steps > self._max_steps:
            raise Unsupported(f"evaluation takes more than {self._max_steps:,} steps")
        if self._characters > self._max_characters:
            raise Unsupported(f"macros expand to more than {self._max_characters // 2**20} MiB")

    def expand(self, text: str) -> str:
        if "%" not in text:
            return text
        if self._depth >= MAX_DEPTH:
            raise Unsupported(f"macros are nested or recurse more than {MAX_DEPTH} deep")
        self.spend(0, len(text))
        self._depth += 1
        pieces = []
        position = 0
        while (percent := text.find("%", position)) >= 0:
            pieces.append(text[position:percent])
            piece, position = self._macro_at(text, percent + 1)
            self.spend(1, len(piece))
            pieces.append(piece)
        self._depth -= 1
        pieces.append(text[position:])
        return "".join(pieces)

    def _macro_at(self, text: str, start: int) -> tuple[str, int]:
        opener = text[start : start + 1]
        if opener in ("%", ""):
            return "%", start + 1
        if opener not in "{([":
            return self._bare(text, start)
        end = syntax.closing(text, start)
        inner = text[start + 1 : end]
        self.spend(len(inner) // 64)
        if opener == "(":
            return self._shell(self.expand(inner)), end + 1
        if opener == "[":
            return self.calculate(inner, self.expand), end + 1
        result = self._braced(inner)
        return ("%", start) if result is None else (result, end + 1)

    def _bare(self, text: str, start: int) -> tuple[str, int]:
        found = _BARE.match(text, start)
        assert found
        marks, name, end = found[1], found[2], found.end()
        if name in _DEFINING and not marks:
            return "", self._definition(text, end, name)
        if "?" in marks or name.startswith("-"):
            return self._test(marks, name, None), end
        macro = self._lookup(name)
        if name != "dnl" and (macro is None or macro.options is None):
            return ("%", start) if macro is None else (self._call(name, macro, []), end)
        rest = _REST_OF_LINE.match(text, end)
        assert rest
        if macro is None:
            return "", rest.end() + 1
        if not rest[0].startswith((" ", "\t")):
            return self._call(name, macro, []), end
        if rest[0].endswith("\\") and name in ("setup", "autosetup", "patch", "autopatch"):
            raise Unsupported(f"%{name} is continued on the next line")
        return self._call(name, macro, self._split(rest[0])), rest.end() + rest[0].endswith("\\")

    def _braced(self, inner: str) -> str | None:
        found = _BRACED.match(inner)
        assert found
        marks, name = found[1], found[2]
        separator, rest = inner[found.end() : found.end() + 1], inner[found.end() + 1 :]
        if PLACEHOLDER.search(name):
            return self.unknowns.add(self.unknowns.within(name)[0].reason, may_patch=self._may_patch(inner))
        if name == "lua":
            return self._lua(rest)
        if name in _DEFINING and separator:
            self._definition(rest, 0, name)
            return ""
        if name == "dnl":
            return ""
        if "?" in marks or name.startswith("-"):
            return self._test(marks, name, rest if separator == ":" else None, rest * (separator == " "))
        macro = self._lookup(name)
        if macro is None:
            return None
        if macro.options is None or not separator:
            return self._call(name, macro, [])
        return self._call(name, macro, [self.expand(rest)] if separator == ":" else self._split(rest))

    def _lookup(self, name: str) -> Macro | None:
        if name[:1].isalpha() or name[:1] == "_":
            return self.find(name)
        if self._calls and name in self._calls[-1].arguments:
            return Macro(self._calls[-1].arguments[name].replace("%", "%%"))
        return None

    def _test(self, marks: str, name: str, then: str | None, arguments: str = "") -> str:
        macro = self._lookup(name)
        if macro is None and _MAYBE_PROVIDED.fullmatch(name):
            reason = f"whether the build system defines %{shown(name)}"
            macro = Macro(self.unknowns.add(reason), doubtful=True)
        if macro and macro.doubtful:
            unknown = self.unknowns.within(macro.body)[0]
            with self.doubting(unknown.reason):
                outcome = self.expand(then or macro.body)
            return outcome.strip() and self.unknowns.add(unknown.reason, may_patch=self._may_patch(outcome))
        if (macro is None) != bool(marks.count("!") % 2):
            return ""
        if then:
            return self.expand(then)
        if macro is None:
            return ""
        if name == "load":
            raise Unsupported("%{?load} is not modelled")
        return self._call(name, macro, self._split(arguments) if macro.options is not None else [])

    def _split(self, arguments: str) -> list[str]:
        words = _ARGUMENT.findall(self.expand(arguments))
        self.spend(len(words))
        return [word.replace(QUOTE, "") for word in words]

    def _call(self, name: str, macro: Macro, words: list[str]) -> str:
        if macro.options is None:
            return macro.native(self, Options()) if macro.native else self.expand(macro.body)
        options = Options(operands=words) if macro.options == "-" else parse_options(words, macro.options)
        self.spend(len(options.given))
        if macro.native:
            return macro.native(self, options)
        arguments = {"0": name, "**": " ".join(words), "*": " ".join(options.operands)}
        arguments["#"] = str(len(options.operands))
        arguments.update((str(index), word) for index, word in enumerate(options.operands, 1))
        for letter, value in options.given:
            arguments[f"-{letter}"] = f"-{letter} {value}".rstrip()
            if f"{letter}:" in macro.options:
                arguments[f"-{letter}*"] = value
        # An unknown argument may be several, none or an option, which a body that asks could tell apart.
        unknown = next((word for word in words if PLACEHOLDER.match(word)), None)
        asks = unknown and re.search(r"%\{?[!?]*[-#]|%\{[!?]+[0-9*]", macro.body)
        self._calls.append(_Call(arguments))
        with self.doubting(self.unknowns.why(unknown) if unknown and asks else None):
            result = self.expand(macro.body)
            if asks and self.doubt and result.strip():
                result = self.unknowns.add(self.doubt, may_patch=self._may_patch(macro.body + result))
        for local in self._calls.pop().defined:
            del self._defined[local][-1:]
        return result

    def _definition(self, text: str, start: int, kind: str) -> int:
        found = syntax.definition(text, start)
        self.spend((found.end - start) // 64)
        if kind == "global":
            if not self.find(found.name) and found.name in _PLAIN_USE.findall(found.body):
                # It extends a macro that only the build system has.
                self.cloud(found.name, f"the undefined macro %{found.name}")

            self.define(found.name, self.expand(found.body), found.options)
        else:
            self.define(found.name, found.body, found.options)
            if self._calls:
                self._calls[-1].defined.append(found.name)
        return found.end

    def calculate(self, text: str, expand: Callable[[str], str] = str) -> str:
        self.spend(len(text) // 4)
        # The parser's own frames count, so that Python's stack outlasts the limit.
        self._depth += 12
        value = calculate(text, expand)
        self._depth -= 12
        if isinstance(value, Undecided):
            return self.unknowns.add(self.unknowns.why(value.text) or "", may_patch=self._may_patch(text))
        return as_text(value)

    def _may_patch(self, text: str) -> bool:
        self.spend(len(text) // 64)
        return foreign.may_patch(text) or any(unknown.may_patch for unknown in self.unknowns.within(text))

    def _shell(self, script: str) -> str:
        self.spend(_IDIOM_STEPS)
        output = foreign.shell_output(script)
        if output is not None:
            return output
        return self._foreign(script, f"the shell code on line {self.line}", self._may_patch(script))

    def _lua(self, code: str) -> str:
        if equivalent := foreign.lua_as_macros(code):
            return self.expand(equivalent)
        code = foreign.without_lua_comments(code)
        # A function that one block defines can be called by any later one.
        may_patch = self._lua_may_patch or self._may_patch(code)
        self._lua_may_patch = self._lua_may_patch or (may_patch and "function" in code)
        return self._foreign(code, f"the Lua code on line {self.line}", may_patch)

    def _foreign(self, code: str, reason: str, may_patch: bool) -> str:
        for name in foreign.defined_names(code):
            self.cloud(name, reason, code[:1000])
        return self.unknowns.add(reason, may_patch=may_patch)
