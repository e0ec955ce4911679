"""Compiles %setup, %patch and %autopatch into steps."""

import glob
import posixpath
import re
import shlex
from dataclasses import dataclass

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.builtin import DIRECTIVE
from cve_agent.package.spec.files import as_rpm_unpacks
from cve_agent.package.spec.macros import Macros
from cve_agent.package.spec.options import Options, number, parse_options
from cve_agent.package.spec.plan import ApplyPatch, Engine, Enter, MakeDirectory, Remove, Step, Unpack
from cve_agent.package.spec.tags import Tags, plain_name
from cve_agent.package.spec.unknown import shown

_ENGINES: dict[str, Engine] = {"patch": "patch", "gendiff": "patch", "git": "git_apply", "git_am": "git_am"}
_NUMBERED_PATCH = re.compile(r"%patch([0-9]+)(?=\s|$)")
_USUAL_FLAGS = {"--no-backup-if-mismatch", "-f", "-s", "--force", "--silent"}
_MAX_ARGUMENTS = 4000


@dataclass(frozen=True)
class PrepLine:
    line: int
    text: str
    shell: str = ""
    steps: tuple[Step, ...] | None = None
    """What a directive does. A patch's directory is still relative to the working directory."""
    starts_repository: bool = False
    doubt: str | None = None
    """Why the line may not be part of the script."""


def prep_line(expanded: str, written: str, macros: Macros, tags: Tags) -> PrepLine:
    line, text = macros.line, shown(written)
    if old := _NUMBERED_PATCH.match(expanded):
        expanded = f"{DIRECTIVE}patch -P {old[1]}{expanded[old.end() :]}"
    before, marked, directive = expanded.partition(DIRECTIVE)
    if not marked:
        return PrepLine(line, text, expanded, doubt=macros.doubt)
    if before.strip():
        raise Unsupported(
            "rpm 4.20 and later run %setup and %patch even in a comment or in mid-line; write %%"
        )
    if macros.doubt:
        raise Unsupported(f"unpacking or patching depends on {macros.doubt}")
    if len(directive) > _MAX_ARGUMENTS:
        raise Unsupported("the line is too long")
    try:
        name, *words = shlex.split(macros.unknowns.require(directive, "unpacking or patching"))
    except ValueError:
        raise Unsupported("a quote is never closed") from None
    if name == "scm":
        return PrepLine(line, text, steps=(), starts_repository=_backend(macros).startswith("git"))
    compiler = _Compiler(line, text, macros, tags)
    steps = {"setup": compiler.setup, "patch": compiler.patch, "autopatch": compiler.autopatch}[name](words)
    macros.spend(4 * len(steps))
    return PrepLine(line, text, steps=tuple(steps))


def _backend(macros: Macros) -> str:
    backend = macros.value("__scm")
    if backend not in _ENGINES:
        raise Unsupported(f"the %autosetup backend '{shown(backend)}' is not modelled")
    if any(macros.find(f"__scm_{stage}_{backend}") for stage in ("setup", "apply")):
        raise Unsupported(f"the spec redefines the %autosetup backend '{backend}'")
    return backend


@dataclass(frozen=True)
class _Compiler:
    line: int
    text: str
    macros: Macros
    tags: Tags

    def _file(self, kind: str, digits: str) -> str:
        declared = self.tags.files[kind].get(number(digits, f"'{shown(digits)}'"))
        if declared is None:
            raise Unsupported(f"{kind} {digits} is not declared")
        return plain_name(self.macros.unknowns.require(declared.file, f"the name of {kind} {digits}"))

    def setup(self, words: list[str]) -> list[Step]:
        options = parse_options(words, "a:b:cCDn:Tq")
        name = options.last("n") or self.macros.expand("%{NAME}-%{VERSION}")
        normal = posixpath.normpath(self.macros.unknowns.require(name, "the source directory"))
        if normal.startswith(("/", "..")) or not normal.isprintable() or set(name) & set("'$`"):
            raise Unsupported("the source directory is not a plain path in the build directory")
        if normal == "." and not options.has("D"):
            raise Unsupported("the source directory is the build directory itself")
        self.macros.define("buildsubdir", name)
        target, at = glob.escape(normal), (self.line, self.text)
        steps: list[Step] = [] if options.has("D") else [Remove(*at, (target,))]
        steps += [step for digits in options.all("b") for step in self._unpack(digits, ".")]
        if options.has("cC"):
            steps.append(MakeDirectory(*at, target))
        if not options.has("T"):
            into = target if options.has("cC") else "."
            steps += self._unpack("0", into, strip_single_top=options.has("C"))
        steps.append(Enter(*at, target))
        return steps + [step for digits in options.all("a") for step in self._unpack(digits, target)]

    def _unpack(self, digits: str, directory: str, *, strip_single_top: bool = False) -> list[Step]:
        file = self._file("source", digits)
        if strip_single_top and file.endswith(".gem"):
            raise Unsupported("%setup -C of a gem is not modelled")
        return as_rpm_unpacks(
            Unpack(self.line, self.text, file, directory, strip_single_top=strip_single_top)
        )

    def _fuzz(self, options: Options) -> int:
        if not set(self.macros.value("_default_patch_flags").split()) <= _USUAL_FLAGS:
            raise Unsupported("%_default_patch_flags holds a flag that is not modelled")
        if self.macros.value("__patch") not in ("/usr/bin/patch", "patch"):
            raise Unsupported("the spec redefines %__patch")
        return number(options.last("F") or self.macros.value("_default_patch_fuzz"), "the fuzz")

    def patch(self, words: list[str]) -> list[Step]:
        options = parse_options(words, "P:p:F:REZd:b:z:s")
        numbers = options.all("P") + options.operands
        if not numbers:
            raise Unsupported("%patch names no patch, which rpm 4.19 and later refuse")
        directory = options.last("d") or "."
        if not re.fullmatch(r"[\w./+@=,~-]+", directory):
            raise Unsupported("the directory of %patch -d is not a plain path")
        return [
            ApplyPatch(
                self.line,
                self.text,
                self._file("patch", digits),
                directory,
                strip=number(options.last("p") or "0", "the -p level"),
                fuzz=self._fuzz(options),
                reverse=options.has("R"),
                remove_empty=options.has("E"),
                backup_suffix=_suffix(options.last("b") or options.last("z")),
            )
            for digits in numbers
        ]

    def autopatch(self, words: list[str]) -> list[Step]:
        options = parse_options(words, "vqp:m:M:")
        backend, level = _backend(self.macros), options.last("p")
        engine = _ENGINES[backend]
        lowest = number(options.last("m") or "0", "the -m bound")
        highest = number(options.last("M") or "9999999999", "the -M bound")
        numbers = options.operands or [str(n) for n in self.tags.files["patch"] if lowest <= n <= highest]
        return [
            ApplyPatch(
                self.line,
                self.text,
                self._file("patch", digits),
                ".",
                engine,
                strip=number(level, "the -p level") if level else None if engine == "patch" else 1,
                fuzz=self._fuzz(options) if engine == "patch" else 0,
                backup_suffix=f".{index}" if backend == "gendiff" else None,
            )
            for index, digits in enumerate(numbers, 1)
        ]


def _suffix(suffix: str | None) -> str | None:
    if suffix and (not suffix.isprintable() or set(suffix) & set("/ $`;&|<>()")):
        raise Unsupported("the backup suffix is not plain text")
    return suffix
